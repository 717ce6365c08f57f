package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has what an [Allocate] does for an interface that holds something already.

// repeat extends what the request asks for, or adds a family that the interface lacks. It returns what the request speaks of.
func (op *Allocate) repeat(t *txn, held []*record.Allocation, named *state.Subnet) ([]*record.Allocation, *record.Error) {
	own := held
	if t.HasFormat(2) {
		if own = op.concerned(t, held, named); op.addsFamily(t, held, own) {
			return op.addFamily(t, held, named)
		}
	}
	if !op.satisfiedBy(t, own, named) {
		anyHost := *op
		if anyHost.Host = ""; op.Network == "" && t.HasFormat(2) && anyHost.satisfiedBy(t, own, named) {
			_, unknown := t.hostLabels(op.Host)
			return nil, cmp.Or(unknown, record.Precondition.Errorf(record.ReasonNoSubnetForHost,
				"host %q cannot reach %s; see the hostSelector of its subnet", op.Host, t.nameHolders(slices.Values(own))))
		}
		wayOut := "release that first, or name another interface"
		if t.HasFormat(2) {
			wayOut = "renumber or " + wayOut + ", or ask for a family that it lacks"
		}
		return nil, record.Exists.Errorf(record.ReasonHoldsOther,
			"this request differs from what its owner and interface hold already: %s; %s", t.nameHolders(slices.Values(held)), wayOut)
	}
	if err := op.checkKeepsLeases(t, own); err != nil {
		return nil, err
	}
	op.extend(t, own)
	return own, nil
}

func (op *Allocate) extend(t *txn, held []*record.Allocation) {
	term := t.lease(op.TTL)
	t.extendAll(held, op.InUseFor, func(*record.Allocation) *record.Lease { return term })
}

// checkGuard compares IfRevision with the addresses that the request speaks of, or with all if it adds a family. Families are
// added at different revisions, so no one number might fit them all.
func (op *Allocate) checkGuard(t *txn, held []*record.Allocation, named *state.Subnet) *record.Error {
	if op.IfRevision == 0 {
		return nil
	}
	if len(held) == 0 {
		return record.Aborted.Errorf(record.ReasonRevisionMismatch,
			"%s holds nothing, and so nothing at revision %d; decide afresh", t.HolderOf(op.Owner, op.Interface), op.IfRevision)
	}
	if own := op.concerned(t, held, named); len(own) > 0 {
		held = own
	}
	return checkRevisions(held, op.IfRevision)
}

func without(held []*record.Allocation, drop func(*record.Allocation) bool) []*record.Allocation {
	if !slices.ContainsFunc(held, drop) {
		return held
	}
	return slices.DeleteFunc(slices.Clone(held), drop)
}

func holdsFamilyOf(held []*record.Allocation, addr netip.Addr) bool {
	return len(held) > 0 && (held[0].Address.Is4() == addr.Is4() || held[len(held)-1].Address.Is4() == addr.Is4())
}

// concerned returns those of held that are of the request's families. Of a renumbering it keeps the side that the request asks for.
func (op *Allocate) concerned(t *txn, held []*record.Allocation, named *state.Subnet) []*record.Allocation {
	var wanted [2]bool
	want := func(addr netip.Addr) { wanted[record.FamilyOf(addr)/6] = true }
	switch {
	case len(op.Addresses) > 0:
		want(op.Addresses[0])
		want(op.Addresses[len(op.Addresses)-1])
	case named != nil:
		want(named.Prefix.Addr())
	case op.Family != 0:
		wanted[op.Family/6] = true
	default: // A family that was added from elsewhere is not the network's.
		for _, a := range held {
			if t.SubnetContaining(a.Space, a.Address).Network == op.Network {
				want(a.Address)
			}
		}
		if wanted == [2]bool{} {
			return held
		}
	}
	own := without(held, func(a *record.Allocation) bool { return !wanted[record.FamilyOf(a.Address)/6] })
	if slices.ContainsFunc(own, (*record.Allocation).Leaving) {
		for _, other := range []func(*record.Allocation) bool{(*record.Allocation).Leaving, (*record.Allocation).Arriving} {
			if side := without(own, other); op.satisfiedBy(t, side, named) {
				return side
			}
		}
	}
	return own
}

// addsFamily reports whether the request asks for a family that is not held, and for nothing else but own.
func (op *Allocate) addsFamily(t *txn, held, own []*record.Allocation) bool {
	if len(op.Addresses) == 0 {
		return len(own) == 0 || op.Address.IsValid() && !holdsFamilyOf(held, op.Address)
	}
	rest := *op
	rest.Addresses = slices.DeleteFunc(slices.Clone(op.Addresses), func(addr netip.Addr) bool { return !holdsFamilyOf(held, addr) })
	return len(rest.Addresses) < len(op.Addresses) && (len(rest.Addresses) == 0 || rest.satisfiedBy(t, own, nil))
}

// addFamily describes the new addresses as the interface is described already, where the request does not.
func (op *Allocate) addFamily(t *txn, held []*record.Allocation, named *state.Subnet) ([]*record.Allocation, *record.Error) {
	request, like := *op, held[0]
	request.MAC, request.Hostname = cmp.Or(op.MAC, like.MAC), cmp.Or(op.Hostname, like.Hostname)
	request.Notes = cmp.Or(op.Notes, like.Notes)
	if request.Host = cmp.Or(op.Host, t.knownHost(like)); op.Labels == nil {
		request.Labels = like.Labels
	}
	if op.Members == nil {
		request.Members = like.Members()
	}
	if len(op.Addresses) > 0 {
		return request.addTo(t, held)
	}
	if op.Address.IsValid() && op.Family == 0 {
		request.Family = record.FamilyOf(op.Address)
	}
	if err := cmp.Or(checkBeside(held, op.count(), op.Floating), checkCopies(op.count(), &request.Details, maxCopiedBytes)); err != nil {
		return nil, err
	}
	t.result.Created = true
	return request.grant(t, named, 0)
}

// knownHost returns a's host, unless that has been deleted.
func (t *txn) knownHost(a *record.Allocation) string {
	if t.Hosts.Named(0, a.Host) == nil {
		return ""
	}
	return a.Host
}

// checkBeside says whether an interface may have more addresses, floating or fixed, beside those that it holds.
func checkBeside(held []*record.Allocation, more int, floating bool) *record.Error {
	switch {
	case len(held) == 0:
	case len(held)+more > 2*record.MaxCount:
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%s would hold more than %d addresses; name another interface", held[0].Holder, 2*record.MaxCount)
	case slices.ContainsFunc(held, func(a *record.Allocation) bool { return a.Floating != floating }):
		return record.Exists.Errorf(record.ReasonHoldsOther,
			"%s would hold both floating and fixed addresses; name another interface", held[0].Holder)
	}
	return nil
}

// checkKeepsLeases refuses a repeat that would make a lease permanent.
func (op *Allocate) checkKeepsLeases(t *txn, held []*record.Allocation) *record.Error {
	if !t.HasFormat(2) || op.TTL != 0 || !slices.ContainsFunc(held, (*record.Allocation).IsLease) {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonIsLease,
		"%s is a lease, and this request has no ttl; to extend it, give a ttl or renew it; "+
			"to make it permanent, update it and clear its ttl",
		t.nameHolders(seq.Filter(slices.Values(held), (*record.Allocation).IsLease)))
}

// satisfiedBy reports whether held is what the request asks for.
func (op *Allocate) satisfiedBy(t *txn, held []*record.Allocation, named *state.Subnet) bool {
	if len(op.Addresses) > 0 {
		return slices.EqualFunc(held, op.Addresses, func(a *record.Allocation, addr netip.Addr) bool {
			return a.Address == addr && a.Floating == op.Floating && (!t.HasFormat(2) || op.reaches(t, a))
		})
	}
	var perFamily [2]int
	hasAddress := !op.Address.IsValid()
	for _, a := range held {
		n := t.SubnetContaining(a.Space, a.Address)
		elsewhere := named != nil && n.Prefix != named.Prefix || named == nil && n.Network != op.Network
		if elsewhere || !op.Family.Includes(a.Address) || a.Floating != op.Floating || !op.reaches(t, a) {
			return false
		}
		perFamily[record.FamilyOf(a.Address)/6]++
		hasAddress = hasAddress || a.Address == op.Address
	}
	if !hasAddress || slices.ContainsFunc(perFamily[:], func(count int) bool { return count != 0 && count != op.count() }) {
		return false
	}
	if named != nil || op.Family != 0 || !slices.Contains(perFamily[:], 0) {
		return true
	}
	// One family is all of it if the network had no other at the grant, or has none now.
	if held[0].SoleFamily {
		return true
	}
	for i, family := range bothFamilies {
		if perFamily[i] == 0 && !t.wholeSupply(op.Network, family).empty() {
			return false
		}
	}
	return true
}

// reaches reports whether the request's host, if it names one, can use what is held.
func (op *Allocate) reaches(t *txn, a *record.Allocation) bool {
	if op.Host == "" || op.Host == a.Host {
		return true
	}
	host, err := t.hostLabels(op.Host)
	return err == nil && host.Match(t.SubnetContaining(a.Space, a.Address).HostSelector)
}

// addTo gives an interface those of op.Addresses that it lacks, and extends the others. What
// else it holds stays as it is. It returns op.Addresses as they are held, in order.
func (op *Allocate) addTo(t *txn, held []*record.Allocation) (listed []*record.Allocation, err *record.Error) {
	holder, lacking := held[0].Holder, *op
	lacking.Addresses = nil
	for _, addr := range op.Addresses {
		if a := t.AllocationAt(t.SpaceID, addr); a != nil && a.Holder == holder {
			if listed = append(listed, a); !op.reaches(t, a) {
				return nil, record.Precondition.Errorf(record.ReasonNoSubnetForHost,
					"host %q cannot reach %s; see its subnet's hostSelector", op.Host, a)
			}
		} else {
			lacking.Addresses = append(lacking.Addresses, addr)
		}
	}
	if err := cmp.Or(checkBeside(held, len(lacking.Addresses), op.Floating),
		checkCopies(len(held)+len(lacking.Addresses), &op.Details, maxCopiedBytes), op.checkKeepsLeases(t, listed)); err != nil {
		return nil, err
	}
	var granted []*record.Allocation
	if len(lacking.Addresses) > 0 {
		if granted, err = lacking.grant(t, nil, 0); err != nil {
			return nil, err
		}
		t.result.Created = true
	}
	op.extend(t, listed)
	listed = append(listed, granted...)
	slices.SortFunc(listed, record.CompareAddresses)
	return listed, nil
}
