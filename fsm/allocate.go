package fsm

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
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
	Owner     string
	Interface string
	// Subnet is zero if Network is given, and may be if Address is.
	Subnet  Ref
	Address netip.Addr
	// Count is how many addresses of each family to choose. Zero means one.
	Count uint16
	Details
	AllowGateway bool
	Network      string
	Family       Family
	Host         string
	Contiguous   bool
	// TTL is zero for a permanent allocation.
	TTL      time.Duration
	Floating bool
	// InUseFor is as in [Renew].
	InUseFor time.Duration
	// Addresses, in order and each once, asks for exactly these, in any subnets. It takes
	// the place of Subnet, Network, Address, Count and Family.
	Addresses []netip.Addr
	// Add lets the interface hold others beside Addresses.
	Add bool `since:"2"`

	// binds says that it stands for a pending claim, which holds its MAC already.
	binds bool
}

func (op *Allocate) count() int {
	if op.Address.IsValid() {
		return 1
	}
	return max(1, int(op.Count))
}

func checkCopiedLabels(copies int, labels Labels, limit int) *Error {
	if copies*labels.size() > limit {
		return refuse(Invalid, "TOO_MANY", "%d addresses with these labels are over %d KiB; ask for fewer, or shorten the labels", copies, limit>>10)
	}
	return nil
}

func (op *Allocate) apply(t *txn) *Error {
	if err := checkCopiedLabels(max(op.count(), len(op.Addresses)), op.Labels, maxCopiedLabelBytes); err != nil {
		return err
	}
	named, err := op.namedSubnet(t)
	if err != nil {
		return err
	}
	holder := t.holder(op.Owner, op.Interface)
	held := t.collectHeld(t.space, holder)
	t.work += 4 * len(held)
	switch claim := t.claimBy(t.space, holder); {
	case len(held) == 0 && claim != nil:
		return refuse(Precondition, "CLAIM_PENDING", "%s waits for a host; bind it or delete it", claim)
	case len(held) == 0:
		held, err = op.grant(t, named, 0)
		t.result.Created = true
	case op.Add:
		held, err = op.addTo(t, held)
	case !op.satisfiedBy(t, held, named):
		anyHost := *op
		if anyHost.Host = ""; op.Network == "" && t.format > firstFormat && anyHost.satisfiedBy(t, held, named) {
			_, unknown := t.hostLabels(op.Host)
			return cmp.Or(unknown, refuse(Precondition, "NO_SUBNET_FOR_HOST", "host %q cannot reach %s; see the hostSelector of its subnet",
				op.Host, t.nameHolders(slices.Values(held))))
		}
		return refuse(Exists, "HOLDS_OTHER",
			"this request differs from what its owner and interface hold already: %s; release that first, or name another interface",
			t.nameHolders(slices.Values(held)))
	default:
		if err := op.checkKeepsLeases(t, held); err != nil {
			return err
		}
		term := t.lease(op.TTL)
		for i, a := range held {
			held[i] = t.extend(a, term, op.InUseFor)
		}
	}
	t.result.Holdings = t.holdings(held...)
	return err
}

// checkKeepsLeases refuses a repeat that would make a lease permanent.
func (op *Allocate) checkKeepsLeases(t *txn, held []*Allocation) *Error {
	if t.format == firstFormat || op.TTL != 0 || !slices.ContainsFunc(held, (*Allocation).isLease) {
		return nil
	}
	return refuse(Precondition, "IS_LEASE",
		"%s is a lease, and this request has no ttl; to extend it, give a ttl or renew it; to make it permanent, update it and clear its ttl",
		t.nameHolders(filter(slices.Values(held), (*Allocation).isLease)))
}

// grant gives an interface addresses that it does not hold, and returns them in order.
// Of the tenant's quota, pledged addresses are set aside for it already.
func (op *Allocate) grant(t *txn, named *subnet, pledged int, edits ...func(*Allocation)) ([]*Allocation, *Error) {
	families, err := op.sources(t, named)
	if err != nil {
		return nil, err
	}
	holder := t.holder(op.Owner, op.Interface)
	like := Allocation{Holder: holder, Details: op.Details, Host: op.Host}
	if err := cmp.Or(op.checkMAC(t, families), t.checkBudget(int64(len(families)*op.count())*like.bytes())); err != nil {
		return nil, err
	}
	picks, err := op.pick(t, families, pledged)
	if err != nil {
		return nil, err
	}

	revision, term := t.change(), t.lease(op.TTL)
	granted := make([]*Allocation, len(picks))
	for i, p := range picks {
		granted[i] = &Allocation{
			Space: t.space, Address: p.addr, Holder: holder, Details: op.Details, Host: op.Host, Lease: term, Floating: op.Floating,
			Revision: revision, Since: revision, Created: t.wall, Touched: t.now, By: t.actor, InUseUntil: t.after(op.InUseFor),
			SoleFamily:   op.Network != "" && op.Family == 0 && len(families) == 1,
			AllowGateway: t.format > firstFormat && op.AllowGateway && (p.addr == op.Address || len(op.Addresses) > 0),
		}
		for _, edit := range edits {
			edit(granted[i])
		}
		if p.subnet == nil {
			p.subnet = t.mutableAt(t.space, p.addr)
			if r := t.restAt(t.space, p.addr); r != nil {
				granted[i].InUseUntil = max(granted[i].InUseUntil, r.InUseUntil)
			}
		}
		if t.hold(p.subnet, granted[i]); p.chosen {
			p.subnet.last = p.addr
		}
		t.emit(Change{Type: Created, Subject: granted[i], Link: p.subnet.link})
	}
	slices.SortFunc(granted, compareAddresses)
	return granted, nil
}

// namedSubnet returns the one subnet that the request points at, or nil for a network or a list.
func (op *Allocate) namedSubnet(t *txn) (*subnet, *Error) {
	switch {
	case len(op.Addresses) > 0:
		return nil, nil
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
// For a list, it returns each address's subnet.
func (op *Allocate) sources(t *txn, named *subnet) ([][]*subnet, *Error) {
	host, err := t.hostLabels(op.Host)
	switch {
	case err != nil:
		return nil, err
	case len(op.Addresses) > 0:
		return op.listSources(t)
	case named == nil:
		return op.networkSources(t, host)
	case !t.uses(&named.Meta):
		return nil, refuse(Precondition, "ASSIGNED_ELSEWHERE", "%s is assigned to tenant %q; act as that tenant", named, named.Tenant)
	case named.Delegation != Delegation{}:
		return nil, named.checkNotDelegated("allocate there")
	case !op.Family.admits(named.Prefix.Addr()):
		return nil, refuse(Invalid, "INVALID_FIELD", "family: %s is not IPv%d", named, op.Family)
	}
	return [][]*subnet{{named}}, named.checkServes(op.Host, host)
}

func (op *Allocate) listSources(t *txn) (each [][]*subnet, err *Error) {
	for _, addr := range op.Addresses {
		one := &Allocate{Address: addr, Host: op.Host}
		n, err := one.namedSubnet(t)
		if err == nil {
			_, err = one.sources(t, n)
		}
		if err != nil {
			return nil, err
		}
		each = append(each, []*subnet{n})
	}
	return each, nil
}

func (op *Allocate) networkSources(t *txn, host Labels) (families [][]*subnet, err *Error) {
	var byFamily [2][]*subnet
	var has [2]bool
	addressFound := !op.Address.IsValid()
	for n := range visiting(t, t.subnetsOn(t.space, op.Network)) {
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
		return nil, t.emptyNetwork(op.Network)
	case !addressFound:
		return nil, refuse(Invalid, "ADDRESS_OUTSIDE_SUBNET", "%s is in no subnet of network %q that serves this request", op.Address, op.Network)
	}
	return families, nil
}

func (v *View) emptyNetwork(name string) *Error {
	return refuse(Precondition, "NETWORK_EMPTY", "network %q has no subnet of the family wanted that tenant %q may use; add one", name, v.Tenant)
}

// satisfiedBy reports whether held is what the request asks for.
func (op *Allocate) satisfiedBy(t *txn, held []*Allocation, named *subnet) bool {
	if len(op.Addresses) > 0 {
		return slices.EqualFunc(held, op.Addresses, func(a *Allocation, addr netip.Addr) bool {
			return a.Address == addr && a.Floating == op.Floating && (t.format == firstFormat || op.reaches(t, a))
		})
	}
	var perFamily [2]int
	hasAddress := !op.Address.IsValid()
	for _, a := range held {
		n := t.subnetContaining(a.Space, a.Address)
		if named != nil && n != named || named == nil && n.Network != op.Network || !op.Family.admits(a.Address) || a.Floating != op.Floating {
			return false
		}
		if !op.reaches(t, a) {
			return false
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
	return held[0].SoleFamily || !slices.ContainsFunc(slices.Collect(visiting(t, t.subnetsOn(t.space, op.Network))), func(n *subnet) bool {
		return t.uses(&n.Meta) && perFamily[familyOf(n.Prefix.Addr())/6] == 0
	})
}

// reaches reports whether the request's host, if it names one, can use what is held.
func (op *Allocate) reaches(t *txn, a *Allocation) bool {
	if op.Host == "" || op.Host == a.Host {
		return true
	}
	host, err := t.hostLabels(op.Host)
	return err == nil && host.match(t.subnetContaining(a.Space, a.Address).HostSelector)
}
