package fsm

// Resource is a named record that needs nothing but the generic operations in
// this file. Subnets and blocks, which take up address space, have their own.
type Resource[T any] interface {
	named[T]
	hooks[T]
}

// The kinds of resource.
var (
	_ hooks[Tenant]  = (*Tenant)(nil)
	_ hooks[Space]   = (*Space)(nil)
	_ hooks[Network] = (*Network)(nil)
	_ hooks[Policy]  = (*Policy)(nil)
	_ hooks[Host]    = (*Host)(nil)
	_ hooks[Driver]  = (*Driver)(nil)
)

type hooks[T any] interface {
	// home returns the index that the record belongs in, and its Meta.Space there.
	home(v *View) (index[T], SpaceID)
	// patchOwn is Meta.patch for the record's other fields.
	patchOwn(from *T, field string) bool
	// inherit copies the record's own fields that no request sets.
	inherit(old *T)
	// admit checks the record as the successor of old, which is nil for a new one.
	// It may return work to do once the change is certain.
	admit(t *txn, old *T) (commit func(), err *Error)
	// retire is admit for a deletion.
	retire(t *txn) (commit func(), err *Error)
	report(*Result)
	kind() string
}

// plain supplies the hooks that a resource has no use for.
type plain[T any] struct{}

func (plain[T]) patchOwn(*T, string) bool        { return false }
func (plain[T]) inherit(*T)                      {}
func (plain[T]) admit(*txn, *T) (func(), *Error) { return nil, nil }

// shelf returns where a record of that name is kept.
func shelf[T any, P Resource[T]](v *View, name string) (*catalog[T, P], SpaceID) {
	probe := P(new(T))
	probe.meta().Name = name
	records, space := probe.home(v)
	return &catalog[T, P]{index: records, kind: probe.kind()}, space
}

// Get returns a tenant, space, network, policy, host or driver.
func Get[T any, P Resource[T]](v *View, name string) (*T, *Error) {
	c, space := shelf[T, P](v, name)
	return c.find(v, space, name)
}

// List returns a page of tenants, networks, policies, hosts or drivers, and whether more follow.
func List[T any, P Resource[T]](v *View, page Page) (records []*T, more bool) {
	c, space := shelf[T, P](v, "")
	return take(filter(c.after(space, page.After), func(r *T) bool { return page.admits(v, P(r).meta()) }), page.Limit)
}

// Create adds a resource. It sets the Result's field for that kind.
type Create[T any, P Resource[T]] struct {
	Spec T `cbor:"1,keyasint"`
}

func (op *Create[T, P]) apply(t *txn) *Error {
	spec := op.Spec
	m := P(&spec).meta()
	c, space := shelf[T, P](t.View, m.Name)
	m.Space = space
	if old := op.existing(t, c, space); old != nil && t.format > firstFormat && op.repeats(t, spec, old) {
		t.result.Repeated = true
		return report(t, P(old))
	}
	if err := c.vacant(t.View, space, m.Name); err != nil {
		return err
	}
	return store(t, P(&spec), nil)
}

// existing also finds the default space of a tenant that has no record yet.
func (op *Create[T, P]) existing(t *txn, c *catalog[T, P], space SpaceID) *T {
	name := P(&op.Spec).meta().Name
	if _, isSpace := any(op.Spec).(Space); isSpace {
		old, _ := any(t.spaceNamed(name)).(*T)
		return old
	}
	return c.named(space, name)
}

// repeats reports whether old is what spec asks for.
func (*Create[T, P]) repeats(t *txn, spec T, old *T) bool {
	m, was := P(&spec).meta(), P(old).meta()
	if !t.edits(was) || t.settleAccess(m, nil) != nil {
		return false
	}
	m.Revision, m.Created, m.By = was.Revision, was.Created, was.By
	P(&spec).inherit(old)
	return same(&spec, old)
}

// Update changes the listed fields of the resource that Spec names. It sets the
// Result's field for that kind.
type Update[T any, P Resource[T]] struct {
	Spec       T        `cbor:"1,keyasint"`
	Fields     []string `cbor:"2,keyasint,omitempty"`
	IfRevision uint64   `cbor:"3,keyasint,omitzero"`
	// OrCreate adds the resource if there is none of that name.
	OrCreate bool `cbor:"4,keyasint,omitzero"`
}

func (op *Update[T, P]) apply(t *txn) *Error {
	old, err := Get[T, P](t.View, P(&op.Spec).meta().Name)
	if err != nil && op.OrCreate && op.IfRevision == 0 {
		return (&Create[T, P]{Spec: op.Spec}).apply(t)
	}
	if err != nil {
		return err
	}
	if err := t.mayChange(P(old), op.IfRevision); err != nil {
		return err
	}
	next := *old
	for _, field := range op.Fields {
		if !P(&next).meta().patch(P(&op.Spec).meta(), field) && !P(&next).patchOwn(&op.Spec, field) {
			return unknownField(field)
		}
	}
	if same(old, &next) {
		return report(t, P(old))
	}
	return store(t, P(&next), old)
}

func unknownField(field string) *Error {
	return refuse(Invalid, "INVALID_FIELD", "updateMask: %q cannot be changed", field)
}

func store[T any, P Resource[T]](t *txn, r P, old *T) *Error {
	var before *Meta
	if old != nil {
		before = P(old).meta()
	}
	if err := t.settleAccess(r.meta(), before); err != nil {
		return err
	}
	// What only a cluster admin can store is few, and may be the way out of a full state.
	if kind := r.kind(); kind != "tenant" && kind != "host" && kind != "driver" {
		if err := checkGrowth[T, P](t, r, old); err != nil {
			return err
		}
	}
	commit, err := r.admit(t, old)
	if err != nil {
		return err
	}
	t.stamp(r.meta())
	records, space := r.home(t.View) // Only now is the tenant sure to have a record.
	r.meta().Space = space
	if commit != nil {
		commit()
	}
	records.put(r)
	return report(t, r)
}

// Delete removes a resource that nothing needs. It sets the Result's field for that kind.
type Delete[T any, P Resource[T]] struct {
	Name       string `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
}

func (op *Delete[T, P]) apply(t *txn) *Error {
	r, err := Get[T, P](t.View, op.Name)
	if err != nil {
		return t.unlessGone(err)
	}
	if err := t.mayChange(P(r), op.IfRevision); err != nil {
		return err
	}
	commit, err := P(r).retire(t)
	if err != nil {
		return err
	}
	t.change()
	records, _ := P(r).home(t.View)
	if records.remove(r); commit != nil {
		commit()
	}
	return report(t, P(r))
}

func report[T any, P Resource[T]](t *txn, r P) *Error {
	if r.report(&t.result); t.result.Tenant != nil {
		t.result.Tally, t.result.Footprint = t.TallyOf(t.result.Tenant.Name), t.FootprintOf(t.result.Tenant.Name)
	}
	return nil
}
