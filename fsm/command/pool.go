package command

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has the rules of pools of numbers, and of the MACs in them. tags.go has those of VLANs and VNIs.

// A space may have so many pools of each kind. Those of MACs are looked through at each write of a record that has one.
const (
	maxTagPools = 4096
	maxMACPools = 64
)

func (t *txn) validatePool(p, old *record.Pool) *record.Error {
	if err := t.checkMayShapePool(); err != nil {
		return err
	}
	if len(p.Ranges) == 0 || len(p.Ranges) > record.MaxPoolRanges {
		return record.Invalid.Errorf(record.ReasonInvalidField, "ranges: %s needs 1 to %d", p, record.MaxPoolRanges)
	}
	for _, r := range p.Ranges {
		if err := p.Kind.Check(r); err != nil {
			return record.Invalid.Errorf(record.ReasonInvalidField, "%s: %v", p, err)
		}
	}
	p.Ranges = record.MergeNumbers(p.Ranges)
	if err := t.checkBesideOthers(p); err != nil {
		return err
	}
	if old != nil {
		if err := t.checkUnused(old, old.Without(p)); err != nil {
			return err
		}
	}
	// It takes in the numbers that are in use already.
	for u := range t.UsesIn(p, &t.work, p.Without(old)...) {
		if other := t.rivalOf(p, u); other != nil {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s cannot take in %s, which both %s and %s have; change one of them first",
				p, p.Kind.Describe(u.Number), t.nameUser(u), t.nameUser(other))
		}
	}
	return nil
}

// checkMayShapePool keeps a tenant from laying a pool over the numbers of others.
func (t *txn) checkMayShapePool() *record.Error {
	if t.Restricted() {
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin can make or change a pool of the public space")
	}
	return nil
}

func (t *txn) checkBesideOthers(p *record.Pool) *record.Error {
	room := maxTagPools
	if p.Kind == record.MACs {
		room = maxMACPools
	}
	others := 0
	for other := range countWork(t, t.PoolsOf(p.Space, p.Kind)) {
		if other.Name == p.Name {
			continue
		}
		if others++; others == room {
			return record.Invalid.Errorf(record.ReasonTooMany,
				"space %q has %d %s pools, which is the limit; add ranges to one of them", t.Space, room, p.Kind.Title())
		}
		if p.Kind == record.MACs && !slices.Equal(p.Without(other), p.Ranges) {
			return record.Exists.Errorf(record.ReasonOverlap, "%s overlaps %s; choose other MACs, or another space", p, t.describe(other))
		}
	}
	return nil
}

func (t *txn) validateDeletePool(p *record.Pool) *record.Error {
	if err := t.checkMayShapePool(); err != nil {
		return err
	}
	return t.checkUnused(p, p.Ranges)
}

func (t *txn) checkUnused(p *record.Pool, ranges []record.NumberRange) *record.Error {
	used := nameSome(t.UsesIn(p, &t.work, ranges...), func(u *query.NumberUse) string {
		return fmt.Sprintf("%s for %s", p.Kind.Describe(u.Number), t.nameUser(u))
	})
	if used != "" {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has %s; free those first", p, used)
	}
	return nil
}

// rivalOf returns another holder of u's number in a pool, or nil. A reservation is none: it waits for whoever has its MAC.
func (t *txn) rivalOf(p *record.Pool, u *query.NumberUse) *query.NumberUse {
	isRival := func(other *query.NumberUse) bool { return other.By != "reservation" && !other.SameHolder(u) }
	if u.By == "reservation" {
		return nil
	}
	uses := t.UsesIn(p, &t.work, record.NumberRange{First: u.Number, Last: u.Number})
	if u.Record == nil {
		return seq.Find(uses, isRival)
	}
	// Of a MAC's stored records each is compared with the first, since one holder may have thousands.
	if first := seq.First(uses); isRival(first) {
		return first
	}
	return nil
}

// checkSole refuses a number that has another holder in a pool.
func (t *txn) checkSole(p *record.Pool, u *query.NumberUse) *record.Error {
	other := t.rivalOf(p, u)
	if other == nil {
		return nil
	}
	reason := record.ReasonNumberTaken
	if p.Kind == record.MACs {
		reason = record.ReasonMACInUse
	}
	where := ""
	if t.Sees(p) {
		where = " of " + p.String()
	}
	return record.Exists.Errorf(reason, "%s%s belongs to %s; free it there, or take another",
		p.Kind.Describe(u.Number), where, t.nameUser(other))
}

func (t *txn) nameUser(u *query.NumberUse) string {
	switch {
	case !t.SeesUse(u):
		return "someone else"
	case u.Record != nil:
		return fmt.Sprint(u.Record)
	}
	return fmt.Sprintf("%s %q", u.By, u.Name)
}

// poolToUse returns a pool that a request names.
func (t *txn) poolToUse(kind record.NumberKind, name string) (*record.Pool, *record.Error) {
	p, err := query.Find(t.View, t.Pools, name)
	switch {
	case err != nil:
		return nil, err
	case p.Kind != kind:
		return nil, record.Invalid.Errorf(record.ReasonInvalidField, "%sPool: %s has %ss; name one of %ss", kind, p, p.Kind.Title(),
			kind.Title())
	case !t.MayUse(p):
		return nil, record.Precondition.Errorf(record.ReasonAssignedElsewhere, "%s is assigned to tenant %q; act as that tenant", p,
			p.Tenant)
	}
	return p, nil
}

// numberFrom returns the exact number if the pool has it, or for zero the lowest that is free.
func (t *txn) numberFrom(p *record.Pool, exact uint64) (uint64, *record.Error) {
	if exact != 0 && !p.Contains(exact) {
		return 0, query.OutsidePool(p, exact)
	} else if exact != 0 {
		return exact, nil
	}
	if err := t.checkNotPaused("give the exact " + p.Kind.Title()); err != nil {
		return 0, err
	}
	if number := t.LowestFree(p, 0, &t.work); number != 0 {
		return number, nil
	}
	return 0, record.Exhausted.Errorf(record.ReasonPoolFull, "%s has no free %s; free one, or add to its ranges", p, p.Kind.Title())
}

// macFrom returns the MAC of a request that names a pool. has is that of its interface, or nil if the interface is new.
// The request may take addresses from subnets.
func (t *txn) macFrom(
	pool string, holder record.Holder, asked record.MAC, has *record.MAC, subnets iter.Seq[*state.Subnet],
) (record.MAC, *record.Error) {
	p, err := t.poolToUse(record.MACs, pool)
	switch {
	case err != nil:
		return asked, err
	case has != nil && !p.Contains(has.Number()):
		return asked, record.Exists.Errorf(record.ReasonHoldsOther,
			"this owner and interface are there already, without a MAC of %s; update or release that, or name another interface", p)
	case has != nil:
		asked = cmp.Or(asked, *has)
	}
	number, err := t.numberFrom(p, asked.Number())
	if err == nil && asked == (record.MAC{}) {
		number = t.skipBlockedMACs(p, number, holder, subnets)
	}
	return record.MACOf(number), err
}

// maxDerivedTries bounds the addresses that skipBlockedMACs looks at.
const maxDerivedTries = 4096

// skipBlockedMACs returns the lowest free MAC whose EUI-64 addresses the holder can have, or else the lowest of all. A MAC is
// free before the address that it gave has cooled down, and would be chosen for every request until then.
func (t *txn) skipBlockedMACs(p *record.Pool, lowest uint64, holder record.Holder, subnets iter.Seq[*state.Subnet]) uint64 {
	deriving := slices.Collect(seq.Filter(countWork(t, subnets), func(n *state.Subnet) bool {
		return n.Strategy == record.StrategyEUI64 && t.MayUse(n)
	}))
	for number, tries := lowest, 0; number != 0 && tries < maxDerivedTries; number = t.LowestFree(p, number+1, &t.work) {
		mac := record.MACOf(number)
		if !slices.ContainsFunc(deriving, func(n *state.Subnet) bool {
			tries, t.work = tries+1, t.work+4
			addr, err := alloc.EUI64(n.Prefix, mac)
			return err == nil && t.checkVacant(addr, holder, mac) != nil
		}) {
			return number
		}
	}
	return lowest
}

// withPooledMAC returns the request with the MAC that its pool has for it.
func (op *Allocate) withPooledMAC(t *txn, held []*record.Allocation, named *state.Subnet) (request *Allocate, err *record.Error) {
	if op.MACPool == "" {
		return op, nil
	}
	var has *record.MAC
	for _, a := range held {
		if p := t.PoolOfMAC(a.Space, a.MAC); has == nil || p != nil && p.Name == op.MACPool {
			has = &a.MAC
		}
	}
	subnets := slices.Values([]*state.Subnet(nil))
	if named != nil {
		subnets = seq.Of(named)
	} else if op.Network != "" {
		subnets = t.DerivingSubnetsOn(t.SpaceID, op.Network)
	}
	request = new(*op)
	request.MAC, err = t.macFrom(op.MACPool, t.HolderOf(op.Owner, op.Interface), op.MAC, has, subnets)
	return request, err
}

// takeMAC gives a claim its MAC, if the request names a pool, and checks one that lies in any.
func (op *CreateClaim) takeMAC(t *txn, c *record.Claim) (err *record.Error) {
	var has *record.MAC
	old := t.ClaimOf(c.Space, c.Holder)
	if old != nil {
		has = &old.MAC
	}
	if op.MACPool != "" {
		c.MAC, err = t.macFrom(op.MACPool, c.Holder, c.MAC, has, t.DerivingSubnetsOn(c.Space, c.Network))
	}
	if err != nil || old != nil {
		return err
	}
	return t.checkPooledMAC(c.Holder, c.MAC)
}

// checkPooledMAC keeps a MAC that lies in a pool to one interface in the whole space.
func (t *txn) checkPooledMAC(holder record.Holder, mac record.MAC) *record.Error {
	if p := t.PoolOfMAC(t.SpaceID, mac); p != nil {
		return t.checkSole(p, &query.NumberUse{Kind: record.MACs, Number: mac.Number(), Holder: holder})
	}
	return nil
}
