package fsm

import (
	"net/netip"
	"slices"
)

// MaxCount is the most addresses of one family that one Allocate may ask for.
const MaxCount = 1024

// maxCopiedLabelBytes bounds the labels of one holding, which each of its
// addresses carries, and so the size of an outcome.
const maxCopiedLabelBytes = 256 << 10

// Family is 4 or 6, or zero for either.
type Family uint8

func familyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return 4
	}
	return 6
}

func (f Family) admits(addr netip.Addr) bool { return f == 0 || f == familyOf(addr) }

// Allocate ensures that an owner's interface holds addresses. It sets
// Result.Holdings and Result.Created.
type Allocate struct {
	Owner     string `cbor:"1,keyasint"`
	Interface string `cbor:"2,keyasint,omitzero"`
	// Subnet is zero if Network is given, and may be if Address is.
	Subnet  Ref        `cbor:"3,keyasint,omitzero"`
	Address netip.Addr `cbor:"4,keyasint,omitzero"`
	// Count is how many addresses of each family to choose. Zero means one.
	Count uint16 `cbor:"5,keyasint,omitzero"`
	Details
	AllowGateway bool   `cbor:"9,keyasint,omitzero"`
	Network      string `cbor:"10,keyasint,omitzero"`
	Family       Family `cbor:"11,keyasint,omitzero"`
	Host         string `cbor:"12,keyasint,omitzero"`
	Contiguous   bool   `cbor:"13,keyasint,omitzero"`
}

func (op *Allocate) count() int {
	if op.Address.IsValid() {
		return 1
	}
	return max(1, int(op.Count))
}

func (op *Allocate) apply(t *txn) *Error {
	if op.count()*op.Labels.size() > maxCopiedLabelBytes {
		return refuse(Invalid, "TOO_MANY", "%d addresses with these labels are over %d KiB; ask for fewer, or shorten the labels",
			op.count(), maxCopiedLabelBytes>>10)
	}
	named, err := op.namedSubnet(t)
	if err != nil {
		return err
	}
	holder := Holder{Tenant: t.Tenant, Owner: op.Owner, Interface: op.Interface}
	if held := slices.Collect(t.heldBy(t.space, holder)); len(held) > 0 {
		if !op.satisfiedBy(t, held, named) {
			return refuse(Exists, "HOLDS_OTHER",
				"this request differs from what its owner and interface hold already: %s; release that first, or name another interface",
				t.nameHolders(slices.Values(held)))
		}
		t.result.Holdings = t.holdings(held...)
		return nil
	}
	families, err := op.sources(t, named)
	if err != nil {
		return err
	}
	if err := t.checkAddressQuota(len(families) * op.count()); err != nil {
		return err
	}
	picks, err := op.pick(t, families)
	if err != nil {
		return err
	}

	revision := t.change()
	granted := make([]*Allocation, len(picks))
	for i, p := range picks {
		granted[i] = &Allocation{
			Space: t.space, Address: p.addr, Holder: holder, Details: op.Details, Host: op.Host,
			Revision: revision, Since: revision, Created: t.wall, SoleFamily: named == nil && op.Family == 0 && len(families) == 1,
		}
		if t.hold(p.subnet, granted[i]); p.chosen {
			p.subnet.last = p.addr
		}
	}
	slices.SortFunc(granted, compareAddresses)
	t.result.Holdings, t.result.Created = t.holdings(granted...), true
	return nil
}

// namedSubnet returns the one subnet that the request points at, or nil for a network.
func (op *Allocate) namedSubnet(t *txn) (*subnet, *Error) {
	switch {
	case op.Network != "":
		_, err := t.networks.find(t.View, t.space, op.Network)
		return nil, err
	case op.Subnet == Ref{}:
		if n := t.subnetContaining(t.space, op.Address); n != nil && t.sees(&n.Meta) {
			return n, nil
		}
		return nil, t.subnetsByName.missing(t.View, t.space, "that contains "+op.Address.String())
	}
	n, err := t.findSubnet(op.Subnet)
	if err == nil && op.Address.IsValid() && !n.Prefix.Contains(op.Address) {
		return nil, refuse(Invalid, "ADDRESS_OUTSIDE_SUBNET", "%s is outside %s; ask for an address in it", op.Address, n)
	}
	return n, err
}

// sources returns, for each family that the request gets, the subnets to try in order.
func (op *Allocate) sources(t *txn, named *subnet) ([][]*subnet, *Error) {
	host, err := t.hostLabels(op.Host)
	switch {
	case err != nil:
		return nil, err
	case named == nil:
		return op.networkSources(t, host)
	case !t.uses(&named.Meta):
		return nil, refuse(Precondition, "ASSIGNED_ELSEWHERE", "%s is assigned to tenant %q; act as that tenant", named, named.Tenant)
	case !op.Family.admits(named.Prefix.Addr()):
		return nil, refuse(Invalid, "INVALID_FIELD", "family: %s is not IPv%d", named, op.Family)
	case op.Host != "" && !host.match(named.HostSelector):
		return nil, refuse(Precondition, "NO_SUBNET_FOR_HOST", "%s does not serve host %q; see its hostSelector", named, op.Host)
	}
	return [][]*subnet{{named}}, nil
}

func (op *Allocate) networkSources(t *txn, host Labels) (families [][]*subnet, err *Error) {
	var byFamily [2][]*subnet
	var has [2]bool
	addressFound := !op.Address.IsValid()
	for n := range t.subnetsOn(t.space, op.Network) {
		if !t.uses(&n.Meta) || !op.Family.admits(n.Prefix.Addr()) {
			continue
		}
		i := familyOf(n.Prefix.Addr()) / 6
		if has[i] = true; host.match(n.HostSelector) {
			addressFound = addressFound || n.Prefix.Contains(op.Address)
			byFamily[i] = append(byFamily[i], n)
		}
	}
	for i, subnets := range byFamily {
		switch {
		case subnets != nil:
			families = append(families, subnets)
		case has[i] && op.Host == "":
			return nil, refuse(Precondition, "NO_SUBNET_FOR_HOST",
				"the IPv%d subnets of network %q serve only certain hosts; name the host, or another family", 4+2*i, op.Network)
		case has[i]:
			return nil, refuse(Precondition, "NO_SUBNET_FOR_HOST",
				"no IPv%d subnet of network %q serves host %q; see their hostSelectors, or name another family", 4+2*i, op.Network, op.Host)
		}
	}
	switch {
	case len(families) == 0:
		return nil, refuse(Precondition, "NETWORK_EMPTY", "network %q has no subnet of the family wanted that tenant %q may use; add one", op.Network, t.Tenant)
	case !addressFound:
		return nil, refuse(Invalid, "ADDRESS_OUTSIDE_SUBNET", "%s is in no subnet of network %q that serves this request", op.Address, op.Network)
	}
	return families, nil
}

// satisfiedBy reports whether held is what the request asks for.
func (op *Allocate) satisfiedBy(t *txn, held []*Allocation, named *subnet) bool {
	var perFamily [2]int
	hasAddress := !op.Address.IsValid()
	for _, a := range held {
		n := t.subnetContaining(a.Space, a.Address)
		if named != nil && n != named || named == nil && n.Network != op.Network || !op.Family.admits(a.Address) {
			return false
		}
		if op.Host != "" && op.Host != a.Host {
			if host, err := t.hostLabels(op.Host); err != nil || !host.match(n.HostSelector) {
				return false
			}
		}
		perFamily[familyOf(a.Address)/6]++
		hasAddress = hasAddress || a.Address == op.Address
	}
	if !hasAddress || slices.ContainsFunc(perFamily[:], func(count int) bool { return count != 0 && count != op.count() }) {
		return false
	}
	if named != nil || op.Family != 0 || !slices.Contains(perFamily[:], 0) {
		return true
	}
	// One family is all of it if the network had no other at the grant, or has none now.
	return held[0].SoleFamily || !slices.ContainsFunc(slices.Collect(t.subnetsOn(t.space, op.Network)), func(n *subnet) bool {
		return t.uses(&n.Meta) && perFamily[familyOf(n.Prefix.Addr())/6] == 0
	})
}
