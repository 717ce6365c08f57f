package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// pick is an address that is marked in its subnet's pool, but not yet recorded.
type pick struct {
	addr netip.Addr
	// subnet is mutable. It is nil if the address was marked already: as pinned, resting or a gateway.
	subnet *subnet
	// chosen is true if a strategy chose it.
	chosen bool
}

// picker gathers the addresses of one request.
type picker struct {
	*txn
	op    *Allocate
	picks []pick
}

// pick finds all of a request's addresses within the tenant's quota, of which
// pledged are set aside for it already, or leaves every pool as it was.
func (op *Allocate) pick(t *txn, families [][]*subnet, pledged int) ([]pick, *Error) {
	p := picker{txn: t, op: op}
	var err, asking *Error
	for i := 0; i < len(families) && err == nil; i++ {
		if len(op.Addresses) > 0 {
			// An earlier pick may have replaced the subnet with a mutable copy.
			err = p.exactly(t.subnetContaining(t.space, op.Addresses[i]), op.Addresses[i])
		} else {
			err = p.fromFamily(families[i])
		}
		if err == errAsking { // One intent takes all the questions.
			err, asking = nil, err
		}
	}
	if err = cmp.Or(t.checkAddressQuota(len(families)*op.count()-pledged-t.countCharged(p.picks)), err, asking); err == nil {
		return p.picks, nil
	}
	for _, undone := range p.picks {
		if undone.subnet != nil {
			undone.subnet.pool.Free(undone.addr)
		}
	}
	return nil, err
}

func (t *txn) countPinned(picks []pick) (pinned int) {
	for _, p := range picks {
		if p.subnet == nil && t.reservationAt(t.space, p.addr) != nil {
			pinned++
		}
	}
	return pinned
}

// countCharged counts the picks that count toward the tenant's quota already.
func (t *txn) countCharged(picks []pick) int {
	charged := t.countPinned(picks)
	for _, p := range picks {
		if p.subnet == nil && t.format > firstFormat && t.reservationAt(t.space, p.addr) == nil {
			if r := t.restAt(t.space, p.addr); r != nil && r.Tenant == t.Tenant {
				charged++
			}
		}
	}
	return charged
}

func (p *picker) add(n *subnet, addr netip.Addr, chosen bool) {
	if !n.pool.Take(addr) {
		panic("fsm: " + n.String() + " offered " + addr.String() + ", which is taken")
	}
	p.work += 4 + n.pool.Spans()/4
	p.picks = append(p.picks, pick{subnet: n, addr: addr, chosen: chosen})
}

func subnetWith(subnets []*subnet, addr netip.Addr) *subnet {
	if i := slices.IndexFunc(subnets, func(n *subnet) bool { return n.Prefix.Contains(addr) }); i >= 0 {
		return subnets[i]
	}
	return nil
}

// keptFor returns up to limit addresses of subnets that wait for a client: those
// pinned to it, then those that it was the last to hold. It refuses if one that is
// pinned cannot be had, since another address would be the wrong one.
func (t *txn) keptFor(holder Holder, mac MAC, subnets []*subnet, limit int) (kept []pick, err *Error) {
	if t.reservationsByAddr.empty() && t.restsByAddr.empty() {
		return nil, nil
	}
	for _, pins := range []iter.Seq[*Reservation]{
		t.reservationsFor(t.space, holder, MAC{}), t.reservationsFor(t.space, Holder{Tenant: holder.Tenant}, mac),
	} {
		for r := range visiting(t, pins) {
			t.work += len(subnets) / 8
			if len(kept) == limit || subnetWith(subnets, r.Address) == nil {
				continue
			}
			if busy := t.checkVacant(r.Address, holder, mac); busy != nil {
				err = cmp.Or(err, busy)
			} else {
				kept = append(kept, pick{addr: r.Address})
			}
		}
	}
	if err != nil && len(kept) < limit {
		return nil, err
	}
	// One holder may have left any number at rest, and taking them back is only a courtesy.
	resting, _ := take(t.restsOf(t.space, holder), 2*MaxCount)
	t.work += len(resting) * (1 + len(subnets)/8)
	for _, r := range resting {
		if n := subnetWith(subnets, r.Address); len(kept) < limit && n != nil && !n.Draining && n.Strategy != strategyEUI64 &&
			n.pool.Classify(r.Address) == alloc.Automatic && r.yieldsTo(holder, mac, false, t.now) &&
			t.reservationAt(r.Space, r.Address) == nil && t.routedBy(r.Space, r.Address) == nil {
			kept = append(kept, pick{addr: r.Address})
		}
	}
	return kept, nil
}

func (p *picker) fromFamily(subnets []*subnet) *Error {
	if n := subnetWith(subnets, p.op.Address); n != nil {
		return p.exactly(n, p.op.Address)
	}
	if err := p.checkNotPaused("ask for exact addresses"); err != nil {
		return err
	}
	goal := len(p.picks) + p.op.count()
	kept, err := p.keptFor(p.holder(p.op.Owner, p.op.Interface), p.op.MAC, subnets, p.op.count())
	if err != nil {
		return err
	}
	if !p.op.Contiguous || isRun(kept, p.op.count()) {
		if p.picks = append(p.picks, kept...); len(p.picks) == goal {
			return nil
		}
	}
	var refusal *Error
	for _, n := range subnets {
		switch {
		case n.Draining:
		case n.Strategy == strategyEUI64:
			if refusal = p.fromMAC(n); refusal == nil || refusal == errAsking {
				return refusal
			}
		case n.Driver != "":
			if refusal = p.fromDriver(n, goal); refusal == nil || refusal == errAsking {
				return refusal
			}
		case n.pool.HasAvailable(1):
			if p.choose(p.mutable(n), goal); len(p.picks) == goal {
				return nil
			}
		}
	}
	return cmp.Or(refusal, p.shortage(subnets, len(p.picks)+p.op.count()-goal))
}

// isRun reports whether picks are that many consecutive addresses.
func isRun(picks []pick, length int) bool {
	for i := 1; i < len(picks); i++ {
		if picks[i].addr != picks[i-1].addr.Next() {
			return false
		}
	}
	return len(picks) == length
}

// choose adds what n can give, until there are goal picks.
func (p *picker) choose(n *subnet, goal int) {
	hint := alloc.Hint{Last: n.last, Seed: p.seed + uint64(len(p.picks))}
	if p.op.Contiguous {
		p.work += int(n.used+n.cooling)/2 + n.pool.Spans() // It may pass every gap.
		addr, found := n.pool.PickRun(n.strategy, hint, p.op.count())
		for ; found && len(p.picks) < goal; addr = addr.Next() {
			p.add(n, addr, true)
		}
		return
	}
	for ; len(p.picks) < goal; hint.Seed++ {
		addr, found := n.strategy.Pick(n.pool, hint)
		if !found {
			return
		}
		p.add(n, addr, true)
		hint.Last = addr
	}
}

func (p *picker) fromMAC(n *subnet) *Error {
	addr, err := alloc.EUI64(n.Prefix, p.op.MAC)
	if err != nil || p.op.count() > 1 {
		return refuse(Invalid, "MAC_REQUIRED", "%s derives one address from the holder's MAC; give mac, and no count", n)
	}
	return p.exactly(n, addr)
}

// checkVacant says whether a holder, a reservation or a rest keeps a client from addr.
func (t *txn) checkVacant(addr netip.Addr, holder Holder, mac MAC) *Error {
	if other := t.allocationAt(t.space, addr); other != nil {
		by := "another tenant"
		if other.Tenant == t.Tenant {
			by = other.Holder.String()
		}
		return refuse(Exists, "ADDRESS_TAKEN", "%s is held by %s; ask for another address", addr, by)
	}
	pin, resting := t.reservationAt(t.space, addr), t.restAt(t.space, addr)
	switch {
	case pin != nil && pin.Tenant != t.Tenant:
		return refuse(Precondition, "ADDRESS_RESERVED", "%s is reserved by another tenant; ask for another address", addr)
	case pin != nil && !pin.isFor(holder, mac):
		return refuse(Precondition, "ADDRESS_RESERVED", "%s is reserved for %s; ask for another address, or delete the reservation", addr, pin.client())
	case resting != nil && !resting.yieldsTo(holder, mac, pin != nil, t.now):
		return t.cooling(resting)
	}
	return nil
}

// exactly adds one address of n, or says why it cannot be had.
func (p *picker) exactly(n *subnet, addr netip.Addr) *Error {
	if err := p.checkVacant(addr, p.holder(p.op.Owner, p.op.Interface), p.op.MAC); err != nil {
		return err
	}
	switch {
	case n.Draining && p.reservationAt(n.Space, addr) == nil && !p.admitsImport(n):
		return draining(n.String())
	case n.pool.Excluded(addr):
		return refuse(Precondition, "ADDRESS_EXCLUDED", "%s is excluded in %s; ask for another address", addr, n)
	case addr == n.Gateway: // In IPv6 it may be the otherwise unusable first address.
		if !p.op.AllowGateway {
			return p.gatewayRefusal(addr, n)
		}
	case !n.pool.Usable().Contains(addr):
		return refuse(Precondition, "ADDRESS_UNUSABLE", "%s is not usable by a host in %s; ask for an address in %s", addr, n, n.pool.Usable())
	case n.pool.Classify(addr) == alloc.Excluded:
		return refuse(Precondition, "ADDRESS_EXCLUDED", "%s is an IPv4-mapped address; ask for another", addr)
	}
	if other := p.routedBy(n.Space, addr); other != nil && !p.op.AllowGateway {
		return p.gatewayRefusal(addr, other)
	}
	marked := n.pool.Taken(addr)
	if !marked || !p.occupied(n.Space, addr) {
		if err := p.confirm(n, addr); err != nil {
			return err
		}
	}
	if marked {
		p.picks = append(p.picks, pick{addr: addr})
	} else {
		p.add(p.mutable(n), addr, false)
	}
	return nil
}

func draining(what string) *Error {
	return refuse(Precondition, "DRAINING", "%s is draining, and takes no new holders; use another subnet", what)
}

// shortage explains why subnets, which gave found addresses, could not give enough.
func (p *picker) shortage(subnets []*subnet, found int) *Error {
	what := subnets[0].String()
	if p.op.Network != "" {
		what = p.describePart(subnets)
	}
	if !slices.ContainsFunc(subnets, func(n *subnet) bool { return !n.Draining }) {
		return draining(what)
	}
	var resting uint64
	for _, n := range subnets {
		resting += n.cooling
	}
	wayOut := "release some or use another subnet"
	switch {
	case resting == 1:
		wayOut = "1 address is cooling down, so wait, " + wayOut
	case resting > 1:
		wayOut = fmt.Sprintf("%d addresses are cooling down, so wait, %s", resting, wayOut)
	}
	if p.op.Contiguous {
		return refuse(Exhausted, "SUBNET_FULL", "%s has no %d free addresses in a row; %s", what, p.op.count(), wayOut)
	}
	return refuse(Exhausted, "SUBNET_FULL", "%s has %d free addresses, and the request needs %d; %s", what, found, p.op.count(), wayOut)
}

// describePart names the subnets of one family that a request may take from on its network.
func (p *picker) describePart(subnets []*subnet) string {
	family := familyOf(subnets[0].Prefix.Addr())
	side, names := fmt.Sprintf("the IPv%d side of network %q", family, p.op.Network), nameSome(slices.Values(subnets), (*subnet).String)
	switch {
	case p.op.Host != "":
		return fmt.Sprintf("the part of %s that serves host %q, which is %s,", side, p.op.Host, names)
	case first(filter(p.subnetsOn(p.space, p.op.Network), func(n *subnet) bool {
		return len(n.HostSelector) > 0 && family.admits(n.Prefix.Addr()) && p.uses(&n.Meta)
	})) != nil:
		return fmt.Sprintf("the part of %s that needs no host, which is %s,", side, names)
	}
	return side
}
