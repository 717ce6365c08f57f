package command

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says how an undo finds and compares a record of each kind, and puts back the plan. undo_holders.go has the rest.

// recordKey tells a record from all others, through its changes.
type recordKey struct {
	kind    string
	space   record.SpaceID
	name    string
	address netip.Addr
	// last is that of a reserved range.
	last   netip.Addr
	holder record.Holder
}

func keyOf(r any) recordKey {
	key := recordKey{kind: query.KindOf(r)}
	switch r := r.(type) {
	case *record.Allocation:
		key.space, key.address = r.Space, r.Address
	case *record.Reservation:
		key.space, key.address, key.last = r.Space, r.Address, r.Last
	case *record.Cooldown:
		key.space, key.address = r.Space, r.Address
	case *record.Claim:
		key.space, key.holder = r.Space, r.Holder
	case *record.Token:
		key.name, key.holder.Tenant = r.Name, r.Tenant
	case record.Named:
		key.space, key.name = r.GetMeta().Space, r.GetMeta().Name
	}
	return key
}

// SameRecord reports whether two changes are to one record, or to one address.
func SameRecord(a, b *record.Change) bool {
	x, y := keyOf(a.Record()), keyOf(b.Record())
	return x == y || x.address.IsValid() && x.address == y.address && x.space == y.space
}

// SameSpace reports whether the records of two changes lie in one space.
func SameSpace(a, b *record.Change) bool { return keyOf(a.Record()).space == keyOf(b.Record()).space }

func nameOf(r any) string {
	switch r := r.(type) {
	case *record.Allocation:
		return r.Address.String()
	case fmt.Stringer:
		return r.String()
	}
	return "the " + query.KindOf(r) + " of " + query.NameOf(r)
}

// undoable is the rules of one of the kinds in allRules.
type undoable interface {
	governs(r any) bool
	role() record.Role
	current(t *txn, r any) any
	restore(t *txn, now, was any) *record.Error
}

func rulesFor(r any) undoable {
	for _, k := range allRules {
		if k, ok := k.(undoable); ok && k.governs(r) {
			return k
		}
	}
	return nil
}

// roleFor returns the role of the call that would reverse a change, or zero if there is none.
func (u *reversal) roleFor(c *record.Change) record.Role {
	switch r := c.Record().(type) {
	case *record.Allocation, *record.Reservation, *record.Claim:
		return record.Allocator
	case *record.Cooldown:
		if c.Before == nil && (r.QuarantineUntil > u.Now || !u.touchesHolder(r)) {
			return record.TenantAdmin
		}
		return record.Allocator
	case *record.Subnet, *record.Block, *record.Token:
		return record.TenantAdmin
	case *record.Settings:
		return record.ClusterAdmin
	}
	if k := rulesFor(c.Record()); k != nil {
		return k.role()
	}
	return 0
}

// orNil keeps a nil pointer from becoming a value.
func orNil[T any](r *T) any {
	if r == nil {
		return nil
	}
	return r
}

// current returns the record that has r's key, whoever may see it, or nil.
func (t *txn) current(r any) any {
	switch r := r.(type) {
	case *record.Allocation:
		return orNil(t.AllocationAt(r.Space, r.Address))
	case *record.Reservation:
		return orNil(t.Reservations.Get(r))
	case *record.Claim:
		return orNil(t.ClaimOf(r.Space, r.Holder))
	case *record.Token:
		return orNil(t.TokensByName.Get(r))
	case *record.Settings:
		return t.Settings()
	case *record.Subnet:
		if n := t.Subnets.Named(r.Space, r.Name); n != nil {
			return &n.Subnet
		}
	case *record.Block:
		if b := t.Blocks.Named(r.Space, r.Name); b != nil {
			return &b.Block
		}
	default:
		if k := rulesFor(r); k != nil {
			return k.current(t, r)
		}
	}
	return nil
}

// sameContent leaves out what a renewal, a timer, a restore or an undo changes, so that one undo can follow another.
// The time of creation counts: it tells a record from a later one that looks alike.
func sameContent(a, b any) bool { return bytes.Equal(contentOf(a), contentOf(b)) }

func contentOf(r any) []byte {
	if r == nil {
		return nil
	}
	own := reflect.New(reflect.TypeOf(r).Elem())
	own.Elem().Set(reflect.ValueOf(r).Elem())
	anyTerm := func(l *record.Lease) *record.Lease {
		if l == nil {
			return nil
		}
		return new(record.Lease)
	}
	if space, ok := own.Interface().(*record.Space); ok {
		space.FormerNames = nil // They outlast the undoing of a rename.
	}
	switch r := own.Interface().(type) {
	case *record.Allocation:
		r.Continues = 0
		r.Revision, r.By, r.Since, r.Touched, r.InUseUntil, r.Handover, r.Lease = 0, "", 0, 0, 0, nil, anyTerm(r.Lease)
	case *record.Reservation:
		r.Revision, r.By, r.CoolUntil = 0, "", 0
	case *record.Claim:
		r.Revision, r.By, r.Lease = 0, "", anyTerm(r.Lease)
	case *record.Token:
		*r = record.Token{Role: r.Role, Created: r.Created}
	case *record.Settings:
		r.Revision, r.By = 0, ""
	case record.Named:
		r.GetMeta().Revision, r.GetMeta().By = 0, ""
	}
	switch r := own.Interface().(type) {
	case *record.Driver:
		if r.Rejections = nil; r.Token != "" {
			r.Token = query.HiddenSecret
		}
	case *record.Subnet:
		r.Doubts = nil
	case *record.Block:
		r.Doubts, r.Prefixes, r.Grown = nil, alloc.Merge(r.Prefixes, r.Grown), nil
	}
	return codec.Encode(own.Interface())
}

// restore makes a record what it was before a change.
func (u *reversal) restore(c *record.Change) *record.Error {
	switch c.Record().(type) {
	case *record.Claim, *record.Cooldown:
		return nil
	}
	if err := u.enter(c); err != nil {
		return err
	}
	now := u.current(c.Record())
	if now == nil && c.Before == nil {
		return nil
	}
	switch r := c.Record().(type) {
	case *record.Allocation:
		return u.restoreAllocation(c, as[record.Allocation](now), as[record.Allocation](c.Before))
	case *record.Reservation:
		return u.restoreReservation(as[record.Reservation](now), as[record.Reservation](c.Before))
	case *record.Subnet:
		return u.restoreSubnet(as[record.Subnet](now), as[record.Subnet](c.Before))
	case *record.Block:
		if c.Before != nil && c.After != nil && as[record.Block](c.Before).Parent != r.Parent {
			return nil // It follows the block that came or went around it.
		}
		return u.restoreBlock(as[record.Block](now), as[record.Block](c.Before))
	case *record.Token:
		return (&RevokeToken{Name: r.Name}).apply(u.txn)
	case *record.Settings:
		was := cmp.Or(as[record.Settings](c.Before), r)
		return (&UpdateSettings{Spec: *was, Fields: codec.MaskNames[record.Settings]()}).apply(u.txn)
	}
	return rulesFor(c.Record()).restore(u.txn, now, c.Before)
}

func as[T any](r any) *T {
	typed, _ := r.(*T)
	return typed
}

func (rules[T]) governs(r any) bool { return as[T](r) != nil }

func (k rules[T]) role() record.Role {
	if k.adminOnly {
		return record.ClusterAdmin
	}
	return record.TenantAdmin
}

func (rules[T]) current(t *txn, r any) any {
	m := record.MetaOf(as[T](r))
	return orNil(state.CatalogOf[T](t.State.State).Named(m.Space, m.Name))
}

func (rules[T]) restore(t *txn, now, was any) *record.Error {
	if was == nil {
		return (&Delete[T]{Name: record.MetaOf(as[T](now)).Name}).apply(t)
	}
	fields := codec.MaskNames[T]()
	if d := as[record.Driver](was); d != nil {
		hidden := d.Token != ""
		if hidden && (now == nil || as[record.Driver](now).Token == "" || sameContent(now, was)) {
			return cannotUndo("that needs the token of %s, and the change log keeps no secrets; create or update the driver yourself", d)
		}
		fields = slices.DeleteFunc(fields, func(field string) bool { return field == "rejections" || field == "token" && hidden })
	}
	if now != nil {
		return (&Update[T]{Spec: *as[T](was), Fields: fields}).apply(t)
	}
	// A tenant or a space gets its id back, which no other has had: its cooldowns and its past changes go by that.
	switch was := was.(type) {
	case *record.Tenant:
		return t.restoreTenant(*was)
	case *record.Space:
		return t.restoreSpace(*was)
	}
	return (&Create[T]{Spec: *as[T](was)}).apply(t)
}

func (t *txn) checkSpaceIDFree(id record.SpaceID) *record.Error {
	if id == 0 || id > t.LastSpace || t.SpaceWithID(id) != nil {
		return cannotUndo("it is not of this cluster's past")
	}
	return nil
}

func (t *txn) restoreTenant(n record.Tenant) *record.Error {
	// Its quotas may name blocks that were gone by then, so it is checked as its own successor.
	if err := cmp.Or(t.checkSpaceIDFree(n.DefaultSpace), t.validateTenant(&n, &n)); err != nil {
		return err
	}
	t.stamp(&n.Meta)
	t.PutTenant(&n)
	return nil
}

func (t *txn) restoreSpace(s record.Space) *record.Error {
	if err := cmp.Or(t.checkSpaceIDFree(s.ID), checkGrowth(t, &s, nil)); err != nil {
		return err
	}
	t.stamp(&s.Meta)
	t.Spaces.Put(&s)
	return nil
}

func (u *reversal) restoreSubnet(now, was *record.Subnet) *record.Error {
	admin := u.op.Role == record.ClusterAdmin
	switch {
	case was == nil:
		return (&DeleteSubnet{Subnet: record.Ref{Name: now.Name}}).apply(u.txn)
	case now != nil:
		fields := codec.MaskNames[record.Subnet]()
		return (&UpdateSubnet{Subnet: record.Ref{Name: now.Name}, Spec: *was, Fields: fields, MaySetDriver: admin}).apply(u.txn)
	}
	return (&CreateSubnet{Subnet: *was, MaySetDriver: admin, since: was.Since}).apply(u.txn)
}

func (u *reversal) restoreBlock(now, was *record.Block) *record.Error {
	admin := u.op.Role == record.ClusterAdmin
	if now == nil {
		return (&CreateBlock{Block: *was, MaySetDriver: admin}).apply(u.txn)
	}
	var op Operation = &DeleteBlock{Name: now.Name}
	lost := now.Prefixes
	if was != nil {
		was = new(*was)
		was.Prefixes = alloc.Merge(slices.Concat(alloc.Merge(was.Prefixes, was.Grown), now.Grown), nil)
		op = &UpdateBlock{Block: *was, Fields: codec.MaskNames[record.Block](), MaySetDriver: admin}
		lost = alloc.Merge(lost, was.Prefixes)
	}
	// No operation has a block give up what lies in it. So what it adopted is lifted out first, and then set down in its parent.
	blocks, prefixes := u.adoptedBy(now, lost)
	u.ChangeFree(u.Blocks.Named(now.Space, now.Name), prefixes, nil)
	parent := now.Parent
	if err := op.apply(u.txn); err != nil {
		return err
	}
	for _, child := range blocks {
		moved := *child
		moved.Parent = parent
		u.Blocks.Put(&moved)
	}
	u.ChangeFree(u.Blocks.Named(u.SpaceID, parent), nil, prefixes)
	return nil
}

// adoptedBy returns the blocks that the revision moved into some prefixes of b, and what those and the subnets
// that were there before it cover.
func (u *reversal) adoptedBy(b *record.Block, within []netip.Prefix) (blocks []*state.Block, prefixes []netip.Prefix) {
	if parent := u.Blocks.Named(b.Space, b.Parent); u.Restricted() || parent != nil && parent.Driver != "" {
		return nil, nil // Nothing is adopted there.
	}
	seen := map[string]bool{}
	for _, p := range within {
		for part := range countWork(u.txn, u.BlockPrefixesOverlapping(b.Space, b.Name, p)) {
			child := u.Blocks.Named(b.Space, part.Block)
			if !seen[child.Name] && u.net[keyOf(&child.Block)] != nil && state.Covers(within, child.Prefixes) {
				seen[child.Name], blocks, prefixes = true, append(blocks, child), append(prefixes, child.Prefixes...)
			}
		}
		for n := range countWork(u.txn, u.SubnetsOverlapping(b.Space, p)) {
			if n.Since <= u.revision.Revision && state.Contains(p, n.Prefix) &&
				u.BlockContaining(b.Space, n.Prefix).NameOrRoot() == b.Name {
				prefixes = append(prefixes, n.Prefix)
			}
		}
	}
	return blocks, prefixes
}
