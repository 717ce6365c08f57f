package fsm

import (
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

// This file has the questions that operations put to drivers.

func (p *picker) want(n *subnet) Want {
	return Want{
		Driver: n.Driver, Within: []netip.Prefix{n.Prefix}, Bits: uint8(n.Prefix.Addr().BitLen()),
		Name: p.op.Owner, Hostname: p.op.Hostname, MAC: p.op.MAC,
	}
}

// fromDriver adds what n's driver grants, until there are goal picks. The driver's choice
// may lie outside the ranges, like any exact request.
func (p *picker) fromDriver(n *subnet, goal int) *Error {
	if p.op.Contiguous && p.op.count() > 1 {
		return refuse(Precondition, "DRIVER_DECIDES", "the driver of %s grants addresses one by one; ask for exact addresses, or leave out contiguous", n)
	}
	n = p.mutable(n)
	return p.consult(p.want(n), goal-len(p.picks), func(granted netip.Prefix) string {
		addr := granted.Addr()
		switch class := n.pool.Classify(addr); {
		case n.pool.Taken(addr):
			return "is in use here"
		case addr == n.Gateway || class == alloc.Excluded || n.pool.Excluded(addr) || !n.pool.Usable().Contains(addr):
			return "is the gateway, excluded or unusable here"
		}
		p.add(n, addr, false)
		return ""
	})
}

// confirm has n's driver, if it has one, grant an address that is free here.
func (p *picker) confirm(n *subnet, addr netip.Addr) *Error {
	if n.Driver == "" {
		return nil
	}
	w := p.want(n)
	derived, err := alloc.EUI64(n.Prefix, p.op.MAC)
	w.Exact, w.Gateway, w.EUI64 = AddressLot(addr).Prefix, addr == n.Gateway, err == nil && derived == addr && n.Strategy == strategyEUI64
	return p.consult(w, 1, func(netip.Prefix) string { return "" })
}

func (b *block) want(name string) Want {
	return Want{Driver: b.Driver, Block: b.Name, Within: b.Prefixes, Name: name}
}

// carveByDriver returns the prefix that b's driver grants, in some part of b.
func (t *txn) carveByDriver(b *block, within []netip.Prefix, bits uint8, name string) (prefix netip.Prefix, err *Error) {
	w := b.want(name)
	w.Within, w.Bits = within, bits
	err = t.consult(w, 1, func(granted netip.Prefix) string {
		if prefix = granted; !b.free.Contains(granted) {
			return "is in use here"
		}
		return ""
	})
	return prefix, err
}

// confirmCarve has b's driver, if there is one, grant exact prefixes.
func (t *txn) confirmCarve(b *block, prefixes []netip.Prefix, name string) (err *Error) {
	if b == nil || b.Driver == "" {
		return nil
	}
	for _, p := range prefixes {
		w := b.want(name)
		w.Exact, w.Bits = p, uint8(p.Bits())
		switch refusal := t.consult(w, 1, func(netip.Prefix) string { return "" }); {
		case refusal == errAsking:
			err = refusal
		case refusal != nil:
			return refusal
		}
	}
	return err
}

// checkResizable refuses to change the prefixes of what lies in a driver's block.
func (t *txn) checkResizable(r described, in *block) *Error {
	if in == nil || in.Driver == "" {
		return nil
	}
	return refuse(Precondition, "DRIVER_DECIDES", "%s was granted as it is by the driver of %s; make another beside it", r, t.describe(in))
}
