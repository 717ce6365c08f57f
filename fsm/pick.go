package fsm

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// pick is an address that is marked in its mutable subnet's pool, but not yet recorded.
type pick struct {
	subnet *subnet
	addr   netip.Addr
	// chosen is true if a strategy chose it.
	chosen bool
}

// picker gathers the addresses of one request.
type picker struct {
	*txn
	op    *Allocate
	picks []pick
}

// pick finds all of a request's addresses, or leaves every pool as it was.
func (op *Allocate) pick(t *txn, families [][]*subnet) ([]pick, *Error) {
	p := picker{txn: t, op: op}
	for _, subnets := range families {
		if err := p.fromFamily(subnets); err != nil {
			for _, undone := range p.picks {
				undone.subnet.pool.Free(undone.addr)
			}
			return nil, err
		}
	}
	return p.picks, nil
}

func (p *picker) add(n *subnet, addr netip.Addr, chosen bool) {
	if !n.pool.Take(addr) {
		panic("fsm: " + n.String() + " offered " + addr.String() + ", which is taken")
	}
	p.picks = append(p.picks, pick{subnet: n, addr: addr, chosen: chosen})
}

func (p *picker) fromFamily(subnets []*subnet) *Error {
	if i := slices.IndexFunc(subnets, func(n *subnet) bool { return n.Prefix.Contains(p.op.Address) }); i >= 0 {
		return p.exactly(subnets[i], p.op.Address)
	}
	goal := len(p.picks) + p.op.count()
	var noEUI64 *Error
	for _, n := range subnets {
		switch {
		case n.Draining:
		case n.Strategy == strategyEUI64:
			if noEUI64 = p.fromMAC(n); noEUI64 == nil {
				return nil
			}
		case n.pool.HasAvailable(1):
			if p.choose(p.mutable(n), goal); len(p.picks) == goal {
				return nil
			}
		}
	}
	return cmp.Or(noEUI64, p.shortage(subnets, len(p.picks)+p.op.count()-goal))
}

// choose adds what n can give, until there are goal picks.
func (p *picker) choose(n *subnet, goal int) {
	hint := alloc.Hint{Last: n.last, Seed: p.seed + uint64(len(p.picks))}
	if p.op.Contiguous {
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

// exactly adds one address of n, or says why it cannot be had.
func (p *picker) exactly(n *subnet, addr netip.Addr) *Error {
	if other := p.allocationAt(n.Space, addr); other != nil {
		by := "another tenant"
		if other.Tenant == p.Tenant {
			by = other.Holder.String()
		}
		return refuse(Exists, "ADDRESS_TAKEN", "%s is held by %s; ask for another address", addr, by)
	}
	switch {
	case n.Draining:
		return draining(n.String())
	case n.pool.Excluded(addr):
		return refuse(Precondition, "ADDRESS_EXCLUDED", "%s is excluded in %s; ask for another address", addr, n)
	case addr == n.Gateway: // In IPv6 it may be the otherwise unusable first address.
		if !p.op.AllowGateway {
			return refuse(Precondition, "ADDRESS_IS_GATEWAY", "%s is the gateway of %s; set allowGateway if this is the router", addr, n)
		}
	case !n.pool.Usable().Contains(addr):
		return refuse(Precondition, "ADDRESS_UNUSABLE", "%s is not usable by a host in %s; ask for an address in %s", addr, n, n.pool.Usable())
	case n.pool.Classify(addr) == alloc.Excluded:
		return refuse(Precondition, "ADDRESS_EXCLUDED", "%s is an IPv4-mapped address; ask for another", addr)
	}
	p.add(p.mutable(n), addr, false)
	return nil
}

func draining(what string) *Error {
	return refuse(Precondition, "DRAINING", "%s is draining, and takes no new holders; use another subnet", what)
}

// shortage explains why subnets, which gave found addresses, could not give enough.
func (p *picker) shortage(subnets []*subnet, found int) *Error {
	what := subnets[0].String()
	if p.op.Network != "" {
		what = fmt.Sprintf("the IPv%d side of network %q", familyOf(subnets[0].Prefix.Addr()), p.op.Network)
	}
	if !slices.ContainsFunc(subnets, func(n *subnet) bool { return !n.Draining }) {
		return draining(what)
	}
	if p.op.Contiguous {
		return refuse(Exhausted, "SUBNET_FULL", "%s has no %d free addresses in a row; ask for fewer, or use another subnet", what, p.op.count())
	}
	return refuse(Exhausted, "SUBNET_FULL", "%s has %d free addresses, and the request needs %d; release some or use another subnet",
		what, found, p.op.count())
}
