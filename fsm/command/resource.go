package command

import (
	"cmp"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Create, Update and Delete serve every named record that takes up no address space. Subnets and blocks have their own.

// rules are what is particular to one such kind. Each may be left out.
type rules[T any] struct {
	// validate checks r as the successor of old, which is nil for a new one, and writes what goes with it.
	validate func(t *txn, r, old *T) *record.Error
	// validateDelete is validate for a deletion.
	validateDelete func(t *txn, r *T) *record.Error
	// inherit copies the record's own fields that no request sets.
	inherit func(r, old *T)
	// adjust makes the fields that an update leaves out go with those that it lists.
	adjust func(t *txn, r, old *T, fields []string)
	// adminOnly kinds are few, and may be the way out of a full state, so the memory budget does not hold them back.
	adminOnly bool
}

var allRules = []any{
	rules[record.Tenant]{
		validate: (*txn).validateTenant, validateDelete: (*txn).validateDeleteTenant, adminOnly: true,
		inherit: func(n, old *record.Tenant) { n.DefaultSpace = old.DefaultSpace },
	},
	rules[record.Space]{
		validate: (*txn).validateSpace, validateDelete: (*txn).validateDeleteSpace,
		inherit: func(s, old *record.Space) { s.ID, s.FormerNames = old.ID, old.FormerNames },
	},
	rules[record.Network]{
		validate: (*txn).validateNetwork, validateDelete: (*txn).validateDeleteNetwork,
		inherit: func(n, old *record.Network) {
			keepTags(&n.Tags, old.Tags)
			keepSteps(n, old)
		},
		adjust: func(t *txn, n, old *record.Network, fields []string) {
			t.retag(&n.Tags, old.Tags, fields)
			endClearedRules(n, fields)
		},
	},
	rules[record.Pool]{validate: (*txn).validatePool, validateDelete: (*txn).validateDeletePool},
	rules[record.Policy]{validate: (*txn).validatePolicy, validateDelete: (*txn).validateDeletePolicy},
	rules[record.Host]{validateDelete: (*txn).validateDeleteHost, adminOnly: true},
	rules[record.Driver]{
		validate: (*txn).validateDriver, validateDelete: (*txn).validateDeleteDriver, adminOnly: true,
		inherit: func(d, old *record.Driver) { d.Rejections, d.Joined = old.Rejections, old.Joined },
	},
	rules[record.Region]{
		validate: (*txn).validateRegion, validateDelete: (*txn).validateDeleteRegion, adminOnly: true,
		inherit: func(r, old *record.Region) { r.Cluster = cmp.Or(r.Cluster, old.Cluster) },
	},
}

// resource is one such kind as a command meets it.
type resource[T any] struct {
	*txn
	rules[T]
	catalog *state.Catalog[T]
}

func resourceOf[T any](t *txn) resource[T] {
	k := resource[T]{txn: t, catalog: state.CatalogOf[T](t.State.State)}
	for _, r := range allRules {
		if r, ok := r.(rules[T]); ok {
			k.rules = r
		}
	}
	return k
}

// Create adds a record. It sets the Result's field for that kind.
type Create[T any] struct {
	Spec T `cbor:"1,keyasint"`
}

func (op *Create[T]) apply(t *txn) *record.Error {
	k, spec := resourceOf[T](t), op.Spec
	m := record.MetaOf(&spec)
	m.Space = query.ScopeOf(t.View, k.catalog, m.Name)
	old := k.catalog.Named(m.Space, m.Name)
	if space, ok := any(&old).(**record.Space); ok {
		*space = t.SpaceNamed(m.Name) // The default one is there before its tenant has a record.
	}
	if old != nil && t.HasFormat(2) && k.repeats(spec, old) {
		t.result.Repeated = true
		return k.report(old)
	}
	if err := checkNameFree(t, k.catalog, m.Name); err != nil {
		return err
	}
	return k.store(&spec, nil)
}

// repeats reports whether old is what spec asks for.
func (k resource[T]) repeats(spec T, old *T) bool {
	m, was := record.MetaOf(&spec), record.MetaOf(old)
	if !k.MayEdit(was) || k.assignAccess(m, nil) != nil {
		return false
	}
	if m.Revision, m.Created, m.By = was.Revision, was.Created, was.By; k.inherit != nil {
		k.inherit(&spec, old)
	}
	return codec.Same(&spec, old)
}

// Update changes the listed fields of the record that Spec names. It sets the Result's field for that kind.
type Update[T any] struct {
	Spec       T        `cbor:"1,keyasint"`
	Fields     []string `cbor:"2,keyasint,omitempty"`
	IfRevision uint64   `cbor:"3,keyasint,omitzero"`
	// OrCreate adds the record if there is none of that name.
	OrCreate bool `cbor:"4,keyasint,omitzero"`
	LabelEdit
}

func (op *Update[T]) apply(t *txn) *record.Error {
	k := resourceOf[T](t)
	old, err := findToChange(t, k.catalog, record.MetaOf(&op.Spec).Name, op.IfRevision)
	if old == nil && op.OrCreate && op.IfRevision == 0 {
		create := &Create[T]{Spec: op.Spec}
		if err := op.edit(&record.MetaOf(&create.Spec).Labels); err != nil {
			return err
		}
		return create.apply(t)
	}
	if err != nil {
		return err
	}
	next := *old
	if err := cmp.Or(patch(&next, &op.Spec, op.Fields...), op.edit(&record.MetaOf(&next).Labels)); err != nil {
		return err
	}
	if k.adjust != nil {
		k.adjust(t, &next, old, op.Fields)
	}
	if codec.Same(old, &next) {
		return k.report(old)
	}
	return k.store(&next, old)
}

func (k resource[T]) store(r, old *T) *record.Error {
	m := record.MetaOf(r)
	var before *record.Meta
	if old != nil {
		before = record.MetaOf(old)
	}
	err := k.assignAccess(m, before)
	if err == nil && !k.adminOnly {
		err = checkGrowth(k.txn, r, old)
	}
	if err != nil {
		return err
	}
	k.stamp(m)
	m.Space = query.ScopeOf(k.View, k.catalog, m.Name) // Only now is the tenant sure to have a record.
	if k.validate != nil {
		if err := k.validate(k.txn, r, old); err != nil {
			return err
		}
	}
	if n, ok := any(r).(*record.Tenant); ok && k.Tenants.Named(0, n.Name) == nil {
		k.AddTenant(n)
	} else {
		k.catalog.Put(r)
	}
	return k.report(r)
}

// Delete removes a record that nothing needs. It sets the Result's field for that kind.
type Delete[T any] struct {
	Name       string `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
}

func (*Delete[T]) deletes() {}

func (op *Delete[T]) apply(t *txn) *record.Error {
	k := resourceOf[T](t)
	r, err := findToChange(t, k.catalog, op.Name, op.IfRevision)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	if t.change(); k.validateDelete != nil {
		if err := k.validateDelete(t, r); err != nil {
			return err
		}
	}
	k.catalog.Delete(r)
	return k.report(r)
}

func (k resource[T]) report(r *T) *record.Error {
	if *ResultField[T](&k.result) = r; k.result.Tenant != nil {
		k.result.QuotaUsage, k.result.Footprint = k.HeldByTenant(k.result.Tenant.Name), k.FootprintOf(k.result.Tenant.Name)
	}
	return nil
}
