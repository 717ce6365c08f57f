package command

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// What one command selects is its outcome, which must fit a snapshot's frame.
const (
	maxSelectedBytes = 4 << 20
	// stepRecords is how much one step of a larger job takes.
	stepRecords = 2048
)

func (t *txn) owned(owner string, iface *string) iter.Seq[*record.Allocation] {
	if iface != nil {
		return t.withinLimits(countWork(t, t.HeldBy(t.SpaceID, t.HolderOf(owner, *iface))))
	}
	return t.withinLimits(countWork(t, t.OwnedBy(t.SpaceID, t.HolderOf(owner, ""))))
}

func (t *txn) withinLimits(held iter.Seq[*record.Allocation]) iter.Seq[*record.Allocation] {
	if t.Limits == nil {
		return held
	}
	return seq.Filter(held, func(a *record.Allocation) bool { return t.ReachesRecord(a) })
}

// selectOwned returns what an owner holds on one interface or, with nil, on all,
// in address order.
func (t *txn) selectOwned(owner string, iface *string) (selected []*record.Allocation, err *record.Error) {
	var more bool
	if t.HasFormat(2) {
		selected, more = t.selectUpTo(t.owned(owner, iface), query.MaxSelected, maxSelectedBytes)
	} else {
		selected, more = seq.Take(t.owned(owner, iface), query.MaxSelected)
		slices.SortFunc(selected, record.CompareAddresses)
		more = more || len(selected) > 64 && len(codec.Encode(t.HoldingsOf(selected...))) > maxSelectedBytes
	}
	if more {
		return nil, record.Invalid.Errorf(record.ReasonTooMany,
			"owner %q holds more than %d addresses or %d MiB of records; name an interface or an address",
			owner, query.MaxSelected, maxSelectedBytes>>20)
	}
	return selected, nil
}

// selectUpTo returns the first of held that make a reply of about that size, in address order.
func (t *txn) selectUpTo(held iter.Seq[*record.Allocation], limit, bytes int) (selected []*record.Allocation, more bool) {
	var n *state.Subnet
	options := 0
	for a := range held {
		if more = len(selected) == limit || bytes < 0; more {
			break
		}
		if n == nil || !n.Prefix.Contains(a.Address) {
			n = t.SubnetContaining(a.Space, a.Address)
			options = n.Info.OptionBytes()
			bytes -= options
		}
		// An outcome has a subnet's options once, and a reply once for each address, but briefly.
		bytes -= a.Weight() - record.BaseWeight + options/4
		selected = append(selected, a)
	}
	slices.SortFunc(selected, record.CompareAddresses)
	return selected, more
}

// requireHeld is selectOwned narrowed by an address, which alone selects whoever
// in the tenant holds it. It refuses to select nothing.
func (t *txn) requireHeld(owner string, iface *string, addr netip.Addr) ([]*record.Allocation, *record.Error) {
	holder := record.Holder{Owner: owner}
	if iface != nil {
		holder.Interface = *iface
	}
	if !addr.IsValid() {
		held, err := t.selectOwned(owner, iface)
		if other := seq.First(t.withinLimits(t.OwnedBy(t.SpaceID, t.HolderOf(owner, "")))); err == nil && len(held) == 0 && other != nil {
			err = record.NotFound.Errorf(record.ReasonAddressNotHeld,
				"owner %q holds nothing on interface %q, but holds %s; name that interface or address",
				owner, holder.Interface, other)
		} else if err == nil && len(held) == 0 {
			err = record.NotFound.Errorf(record.ReasonAddressNotHeld,
				"%s holds nothing in space %q; a lease may have ended, so allocate afresh", holder, t.Space)
		}
		return held, err
	}
	switch a := t.AllocationAt(t.SpaceID, addr); {
	case a != nil && a.Tenant == t.Tenant && t.ReachesRecord(a) && (owner == "" || a.Is(owner, iface)):
		return []*record.Allocation{a}, nil
	case owner == "":
		return nil, t.NotHeldError(addr)
	}
	return nil, record.NotFound.Errorf(record.ReasonAddressNotHeld,
		"%s does not hold %s; a lease may have ended, so stop using it and allocate afresh", holder, addr)
}
