package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// AddFamily gives the tenant's holders on a network the family that they lack. It sets Result.Holdings, Result.Progress and Result.More.
type AddFamily struct {
	Network string `cbor:"1,keyasint"`
	// Family is zero for whichever is lacking.
	Family record.Family `cbor:"2,keyasint,omitzero"`
	// After is where the step before has ended.
	After netip.Addr `cbor:"3,keyasint,omitzero"`
}

// unfitReasons are the refusals that are about one holder, which is then passed over.
var unfitReasons = []string{
	record.ReasonMACRequired, record.ReasonMACInUse, record.ReasonNoSubnetForHost, record.ReasonAddressTaken, record.ReasonAddressReserved,
	record.ReasonAddressCooling, record.ReasonAddressExcluded, record.ReasonAddressIsGateway, record.ReasonTooMany,
}

func (op *AddFamily) apply(t *txn) *record.Error {
	network, err := query.Find(t.View, t.Networks, op.Network)
	if err != nil {
		return err
	}
	subnets := slices.Collect(seq.Filter(countWork(t, t.SubnetsOn(t.SpaceID, op.Network)),
		func(n *state.Subnet) bool { return t.MayUse(n) }))
	has := [2]bool{network.Growth4 != nil, network.Growth6 != nil}
	var areas []netip.Prefix
	for _, n := range subnets {
		family := record.FamilyOf(n.Prefix.Addr())
		if has[family/6] = true; family != op.Family {
			areas = append(areas, n.Prefix)
		}
	}
	for i, found := range has {
		if family := record.Family(4 + 2*i); !found && cmp.Or(op.Family, family) == family {
			return record.Precondition.Errorf(record.ReasonNetworkEmpty,
				"%s has no IPv%d subnet that tenant %q may use; add one first", network, family, t.Tenant)
		}
	}
	slices.SortFunc(areas, netip.Prefix.Compare)

	t.beginPart(record.AddFamily)
	b, seen := &bulk{txn: t}, map[record.Holder]bool{}
	page := b.page(areas, op.After, stepLimit(subnets...), func(a *record.Allocation) bool {
		first := !seen[a.Holder] && !a.Floating && !a.IsDelegated()
		seen[a.Holder] = true
		return first && seq.Find(countWork(t, t.HeldBy(a.Space, a.Holder)), func(other *record.Allocation) bool {
			return other.Address.Is4() != a.Address.Is4()
		}) == nil
	})
	var added []*record.Allocation
	if err := b.each(page, "add a family to", func(a *record.Allocation) *record.Error {
		err := t.attempt(func() *record.Error {
			granted, err := op.addTo(t, a)
			added = append(added, granted...)
			return err
		})
		if err != nil && slices.Contains(unfitReasons, err.Reason) {
			b.skip(a.Address, a.Holder, err.Reason)
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	return b.finish(added)
}

// addTo gives a's holder as many addresses of the other family as it has of this one, so that its own request still fits.
func (op *AddFamily) addTo(t *txn, a *record.Allocation) ([]*record.Allocation, *record.Error) {
	held := t.CollectHeld(a.Space, a.Holder)
	count := min(len(without(held, (*record.Allocation).Leaving)), record.MaxCount)
	if err := cmp.Or(checkBeside(held, count, false), checkCopies(count, &a.Details, maxCopiedBytes)); err != nil {
		return nil, err
	}
	request := Allocate{Network: op.Network, Family: 4, Count: uint16(count)}
	if a.Address.Is4() {
		request.Family = 6
	}
	return t.grantBeside(a, request, nil, func(*record.Allocation) {})
}
