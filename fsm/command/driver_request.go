package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has the questions that operations put to drivers.

func (p *picker) driverRequest(n *state.Subnet) record.DriverRequest {
	return record.DriverRequest{
		Driver: n.Driver, Within: []netip.Prefix{n.Prefix}, Bits: uint8(n.Prefix.Addr().BitLen()),
		Name: p.op.Owner, Hostname: p.op.Hostname, MAC: p.op.MAC,
	}
}

// fromDriver adds what n's driver grants, until there are goal picks. The driver's choice
// may lie outside the ranges, like any exact request.
func (p *picker) fromDriver(n *state.Subnet, goal int) *record.Error {
	if p.op.Contiguous && p.op.count() > 1 {
		return record.Precondition.Errorf(record.ReasonDriverDecides,
			"the driver of %s grants addresses one by one; ask for exact addresses, or leave out contiguous", n)
	}
	n = p.Mutable(n)
	return p.askDriver(p.driverRequest(n), goal-len(p.picks), func(granted netip.Prefix) string {
		addr := granted.Addr()
		switch class := n.Pool.Classify(addr); {
		case n.Pool.Taken(addr):
			return "is in use here"
		case addr == n.Gateway || class == alloc.Excluded || n.Pool.Excluded(addr) || !n.Pool.Usable().Contains(addr):
			return "is the gateway, excluded or unusable here"
		}
		p.add(n, addr, false)
		return ""
	})
}

// confirm has n's driver, if it has one, grant an address that is free here.
func (p *picker) confirm(n *state.Subnet, addr netip.Addr) *record.Error {
	if n.Driver == "" {
		return nil
	}
	req := p.driverRequest(n)
	derived, err := alloc.EUI64(n.Prefix, p.op.MAC)
	req.Exact, req.Gateway = record.AddressRange(addr).Prefix, addr == n.Gateway
	req.EUI64 = err == nil && derived == addr && n.Strategy == record.StrategyEUI64
	return p.askDriver(req, 1, func(netip.Prefix) string { return "" })
}

func blockRequest(b *state.Block, name string) record.DriverRequest {
	return record.DriverRequest{Driver: b.Driver, Block: b.Name, Within: b.Prefixes, Name: name}
}

// carveByDriver returns the prefix that b's driver grants, in some part of b.
func (t *txn) carveByDriver(b *state.Block, within []netip.Prefix, bits uint8, name string) (prefix netip.Prefix, err *record.Error) {
	req := blockRequest(b, name)
	req.Within, req.Bits, req.For = within, bits, t.growing
	err = t.askDriver(req, 1, func(granted netip.Prefix) string {
		if prefix = granted; !b.Free.Contains(granted) {
			return "is in use here"
		}
		return ""
	})
	return prefix, err
}

// confirmCarve has b's driver, if there is one, grant exact prefixes.
func (t *txn) confirmCarve(b *state.Block, prefixes []netip.Prefix, name string) (err *record.Error) {
	if b == nil || b.Driver == "" {
		return nil
	}
	for _, p := range prefixes {
		req := blockRequest(b, name)
		req.Exact, req.Bits = p, uint8(p.Bits())
		switch refusal := t.askDriver(req, 1, func(netip.Prefix) string { return "" }); {
		case refusal == errDriverPending:
			err = refusal
		case refusal != nil:
			return refusal
		}
	}
	return err
}

// checkResizable refuses to change the prefixes of what lies in a driver's block.
func (t *txn) checkResizable(r record.Named, in *state.Block) *record.Error {
	if in == nil || in.Driver == "" {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonDriverDecides,
		"%s was granted as it is by the driver of %s; make another beside it", r, t.describe(in))
}

// askDriver takes up to count of a driver's replies to req. Each must pass check, which says
// what is wrong with it, and takes it if nothing is. If there are too few, it returns why:
// the driver's refusal, or errDriverPending.
func (t *txn) askDriver(req record.DriverRequest, count int, check func(netip.Prefix) string) (refusal *record.Error) {
	if req.Space = t.SpaceID; t.skipDrivers && req.Exact.IsValid() {
		return nil
	}
	for i := 0; i < len(t.calls) && count > 0; i++ {
		a := &t.calls[i]
		if a.Used || a.Reply == nil || a.Reply.Shared || !a.Request.Equals(&req) {
			continue
		}
		if a.Reply.Refusal != nil {
			refusal = a.Reply.Refusal
			continue
		}
		switch p := a.Reply.Prefix; {
		case a.Rejected != "":
		case p.Bits() != int(req.Bits) || req.Exact.IsValid() && p != req.Exact:
			a.Rejected = "is not what was asked for"
		case !state.Covers(req.Within, []netip.Prefix{p}):
			a.Rejected = "lies outside " + prefixList(req.Within)
		default:
			a.Rejected = check(p)
		}
		if a.Used = a.Rejected == ""; a.Used {
			count--
		} else {
			refusal = record.Precondition.Errorf(record.ReasonDriverDrift,
				"driver %q granted something that %s; a cluster admin can run `allot driver sync`", req.Driver, a.Rejected)
		}
	}
	switch {
	case count == 0:
		return nil
	case refusal != nil:
		return refusal
	case len(t.calls)+count > maxDriverCalls:
		return record.Invalid.Errorf(record.ReasonTooMany,
			"this request needs more than %d answers from drivers; ask for fewer addresses", maxDriverCalls)
	}
	for range count {
		t.calls = append(t.calls, record.DriverCall{Request: req})
	}
	return errDriverPending
}
