package fsm

import (
	"iter"
	"net/netip"
	"slices"
)

// What one command selects is its outcome, which must fit a snapshot's frame.
const (
	maxSelected      = 10_000
	maxSelectedBytes = 4 << 20
	// stepRecords is how much one step of a larger job takes.
	stepRecords = 2048
)

func compareAddresses(a, b *Allocation) int { return a.Address.Compare(b.Address) }

// is reports whether h is that owner's interface, where nil stands for any.
func (h Holder) is(owner string, iface *string) bool {
	return h.Owner == owner && (iface == nil || *iface == h.Interface)
}

func (t *txn) owned(owner string, iface *string) iter.Seq[*Allocation] {
	if iface != nil {
		return visiting(t, t.heldBy(t.space, t.holder(owner, *iface)))
	}
	return visiting(t, t.ownedBy(t.space, t.Tenant, owner))
}

// selectOwned returns what an owner holds on one interface or, with nil, on all,
// in address order.
func (t *txn) selectOwned(owner string, iface *string) (selected []*Allocation, err *Error) {
	var more bool
	if t.format > firstFormat {
		selected, more = t.selectUpTo(t.owned(owner, iface), maxSelected, maxSelectedBytes)
	} else {
		selected, more = take(t.owned(owner, iface), maxSelected)
		slices.SortFunc(selected, compareAddresses)
		more = more || len(selected) > 64 && len(encode(t.holdings(selected...))) > maxSelectedBytes
	}
	if more {
		return nil, refuse(Invalid, "TOO_MANY", "owner %q holds more than %d addresses or %d MiB of records; name an interface or an address",
			owner, maxSelected, maxSelectedBytes>>20)
	}
	return selected, nil
}

// selectUpTo returns the first of held that make a reply of about that size, in address order.
func (t *txn) selectUpTo(held iter.Seq[*Allocation], limit, bytes int) (selected []*Allocation, more bool) {
	var n *subnet
	options := 0
	for a := range held {
		if more = len(selected) == limit || bytes < 0; more {
			break
		}
		if n == nil || !n.Prefix.Contains(a.Address) {
			n = t.subnetContaining(a.Space, a.Address)
			options = n.link.OptionBytes()
			bytes -= options
		}
		// An outcome has a subnet's options once, and a reply once for each address, but briefly.
		bytes -= a.weight() - baseWeight + options/4
		selected = append(selected, a)
	}
	slices.SortFunc(selected, compareAddresses)
	return selected, more
}

// requireHeld is selectOwned narrowed by an address, which alone selects whoever
// in the tenant holds it. It refuses to select nothing.
func (t *txn) requireHeld(owner string, iface *string, addr netip.Addr) ([]*Allocation, *Error) {
	holder := Holder{Owner: owner}
	if iface != nil {
		holder.Interface = *iface
	}
	if !addr.IsValid() {
		held, err := t.selectOwned(owner, iface)
		if other := first(t.ownedBy(t.space, t.Tenant, owner)); err == nil && len(held) == 0 && other != nil {
			err = refuse(NotFound, "ADDRESS_NOT_HELD", "owner %q holds nothing on interface %q, but holds %s; name that interface or address",
				owner, holder.Interface, other)
		} else if err == nil && len(held) == 0 {
			err = refuse(NotFound, "ADDRESS_NOT_HELD", "%s holds nothing in space %q; a lease may have ended, so allocate afresh", holder, t.Space)
		}
		return held, err
	}
	switch a := t.allocationAt(t.space, addr); {
	case a != nil && a.Tenant == t.Tenant && (owner == "" || a.is(owner, iface)):
		return []*Allocation{a}, nil
	case owner == "":
		return nil, t.notHeld(addr)
	}
	return nil, refuse(NotFound, "ADDRESS_NOT_HELD", "%s does not hold %s; a lease may have ended, so stop using it and allocate afresh", holder, addr)
}

func (v *View) notHeld(addr netip.Addr) *Error {
	return refuse(NotFound, "ADDRESS_NOT_HELD", "%s is not allocated to tenant %q in space %q", addr, v.Tenant, v.Space)
}

func checkRevisions(selected []*Allocation, wanted uint64) *Error {
	for _, a := range selected {
		if err := checkRevision(a, a.Revision, wanted); err != nil {
			return err
		}
	}
	return nil
}
