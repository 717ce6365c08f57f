package fsm

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// MaxCount is the most addresses that one Allocate may ask for.
const MaxCount = 1024

// maxCopiedLabelBytes bounds the labels of one holding, which each of its
// addresses carries, and so the size of an outcome.
const maxCopiedLabelBytes = 256 << 10

// Allocate ensures that an owner's interface holds addresses. It sets
// Result.Holdings and Result.Created.
type Allocate struct {
	Owner     string `cbor:"1,keyasint"`
	Interface string `cbor:"2,keyasint,omitzero"`
	// Subnet may be zero if Address is given.
	Subnet  Ref        `cbor:"3,keyasint,omitzero"`
	Address netip.Addr `cbor:"4,keyasint,omitzero"`
	// Count is how many addresses to choose when Address is zero. Zero means one.
	Count uint16 `cbor:"5,keyasint,omitzero"`
	Details
	AllowGateway bool `cbor:"9,keyasint,omitzero"`
}

func (op *Allocate) count() int { return max(1, int(op.Count)) }

func (op *Allocate) apply(t *txn) *Error {
	if op.count()*op.Labels.size() > maxCopiedLabelBytes {
		return refuse(Invalid, "TOO_MANY", "%d addresses with these labels are over %d KiB; ask for fewer, or shorten the labels",
			op.count(), maxCopiedLabelBytes>>10)
	}
	n, err := op.target(t)
	if err != nil {
		return err
	}
	holder := Holder{Tenant: t.Tenant, Owner: op.Owner, Interface: op.Interface}
	if held := slices.Collect(t.heldBy(n.Space, holder)); len(held) > 0 {
		if !op.satisfiedBy(held, n) {
			return refuse(Exists, "HOLDS_OTHER",
				"this request differs from what its owner and interface hold already: %s; release that first, or name another interface",
				nameSome(slices.Values(held)))
		}
		t.result.Holdings = t.holdings(held...)
		return nil
	}

	addresses := []netip.Addr{op.Address}
	if op.Address.IsValid() {
		err = op.checkExact(t, n)
	} else if !n.pool.HasAvailable(uint64(op.count())) {
		err = refuse(Exhausted, "SUBNET_FULL", "%s has %s free addresses, and the request needs %d; release some or use another subnet",
			n, n.pool.Available(), op.count())
	}
	if err != nil {
		return err
	}

	revision := t.change()
	n = t.mutable(n)
	if !op.Address.IsValid() {
		addresses = n.choose(op.count())
	}
	granted := make([]*Allocation, len(addresses))
	for i, addr := range addresses {
		granted[i] = &Allocation{
			Space: n.Space, Address: addr, Holder: holder, Details: op.Details, Revision: revision, Created: t.wall,
		}
		t.hold(n, granted[i])
	}
	t.result.Holdings, t.result.Created = t.holdings(granted...), true
	return nil
}

// target finds the subnet to take from.
func (op *Allocate) target(t *txn) (*subnet, *Error) {
	if op.Subnet == (Ref{}) {
		space, err := t.spaceID(t.Scope)
		if err != nil {
			return nil, err
		}
		if n := t.subnetContaining(space, op.Address); n != nil {
			return n, nil
		}
		return nil, refuse(NotFound, "SUBNET_NOT_FOUND", "no subnet of space %q contains %s; create one first", t.Space, op.Address)
	}
	n, err := t.findSubnet(t.Scope, op.Subnet)
	if err == nil && op.Address.IsValid() && !n.Prefix.Contains(op.Address) {
		return nil, refuse(Invalid, "ADDRESS_OUTSIDE_SUBNET", "%s is outside %s; ask for an address in it", op.Address, n)
	}
	return n, err
}

// satisfiedBy reports whether held is what the request asks for.
func (op *Allocate) satisfiedBy(held []*Allocation, n *subnet) bool {
	if op.Address.IsValid() {
		return len(held) == 1 && held[0].Address == op.Address
	}
	return len(held) == op.count() &&
		!slices.ContainsFunc(held, func(a *Allocation) bool { return !n.Prefix.Contains(a.Address) })
}

// checkExact says why the requested address cannot be had, if it cannot.
func (op *Allocate) checkExact(t *txn, n *subnet) *Error {
	if other := t.allocationAt(n.Space, op.Address); other != nil {
		by := "another tenant"
		if other.Tenant == t.Tenant {
			by = other.Holder.String()
		}
		return refuse(Exists, "ADDRESS_TAKEN", "%s is held by %s; ask for another address", op.Address, by)
	}
	excluded := slices.ContainsFunc(n.Exclude, func(r alloc.Range) bool { return r.Contains(op.Address) })
	switch class := n.pool.Classify(op.Address); {
	case excluded || class == alloc.Excluded:
		return refuse(Precondition, "ADDRESS_EXCLUDED", "%s is excluded in %s; ask for another address", op.Address, n)
	case op.Address == n.Gateway: // In IPv6 it may be the otherwise unusable first address.
		if !op.AllowGateway {
			return refuse(Precondition, "ADDRESS_IS_GATEWAY", "%s is the gateway of %s; set allowGateway if this is the router", op.Address, n)
		}
	case class == alloc.Unusable:
		return refuse(Precondition, "ADDRESS_UNUSABLE", "%s is not usable by a host in %s; ask for an address in %s",
			op.Address, n, alloc.Usable(n.Prefix))
	}
	return nil
}

// choose takes count addresses from the pool of a mutable subnet that has that
// many free, and returns them in address order.
func (n *subnet) choose(count int) []netip.Addr {
	addresses := make([]netip.Addr, count)
	for i := range addresses {
		addr, found := n.strategy.Pick(n.pool, alloc.Hint{Last: n.last})
		if !found || !n.pool.Take(addr) {
			panic("fsm: the free count of " + n.String() + " disagrees with its bitmap")
		}
		addresses[i], n.last = addr, addr
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}
