package command

import (
	"cmp"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

func (t *txn) validateTenant(n *record.Tenant, old *record.Tenant) *record.Error {
	for _, quota := range n.BlockQuotas {
		if t.Blocks.Named(record.PublicSpace, quota.Block) == nil && (old == nil || old.BlockQuota(quota.Block) == nil) {
			return record.NotFound.Errorf(record.ReasonBlockNotFound,
				`blockQuotas: space "public" has no block %q; check the name`, quota.Block)
		}
	}
	if known := t.Tenants.Named(0, n.Name); known != nil { // It is old, or it is the caller.
		n.DefaultSpace = known.DefaultSpace
	}
	return nil
}

func (t *txn) validateDeleteTenant(n *record.Tenant) *record.Error {
	if n.Name == record.Default {
		return record.Precondition.Errorf(record.ReasonBuiltIn, "%s is built in, and stays", n)
	}
	if held := t.HeldByTenant(n.Name).Addresses; held > 0 {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still holds %d addresses; release them first", n, held)
	}
	if t.QuotaUsageOf(n.Name).Addresses > 0 {
		return record.Precondition.Errorf(record.ReasonInUse,
			"%s still has reservations, pending claims or resting addresses; end those first, the last with `allot tenant end-cooling`", n)
	}
	if k := seq.First(t.TokensOf(n.Name)); k != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has %s; revoke its tokens first", n, k)
	}
	content := cmp.Or(
		t.FirstInSpace(n.DefaultSpace, func(*record.Meta) bool { return true }),
		t.FirstInSpace(record.PublicSpace, func(m *record.Meta) bool { return m.Tenant == n.Name }))
	if space := seq.Find(t.Spaces.After(n.DefaultSpace, ""), func(s *record.Space) bool { return s.Name != record.Default }); space != nil {
		content = space
	}
	if content != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has %s; delete that first", n, content)
	}
	t.Spaces.Delete(t.SpaceWithID(n.DefaultSpace))
	t.DropAliases(n.DefaultSpace)
	t.SetEndings(n.Name, 0)
	return nil
}

func (t *txn) validateSpace(s *record.Space, old *record.Space) *record.Error {
	switch {
	case old == nil && s.Name == record.Default:
		return record.Exists.Errorf(record.ReasonNameTaken, `every tenant has the space "default" already; use it, or choose another name`)
	case old != nil && s.Access != old.Access:
		return unknownField("shared")
	case old == nil:
		s.ID = t.NewSpaceID()
	}
	return nil
}

func (t *txn) validateDeleteSpace(s *record.Space) *record.Error {
	if s.Name == record.Default || s.Name == record.Public {
		return record.Precondition.Errorf(record.ReasonBuiltIn, "%s is built in, and stays", s)
	}
	if content := t.FirstInSpace(s.ID, func(*record.Meta) bool { return true }); content != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has %s; delete what is in it first", s, content)
	}
	t.DropAliases(s.ID)
	return nil
}
