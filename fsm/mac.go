package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"net/netip"

	"go4.org/netipx"
)

// segment is where a MAC has one holder: a network, or a subnet that is on none.
type segment struct {
	network string
	// subnet is the one on no network, or one that is about to join the network. It may be zero.
	subnet netip.Prefix
}

func (n *subnet) segment() segment {
	if n.Network == "" {
		return segment{subnet: n.Prefix}
	}
	return segment{network: n.Network}
}

func (g segment) has(n *subnet) bool {
	return n.Prefix == g.subnet || g.network != "" && n.Network == g.network
}

func (g segment) String() string {
	if g.network == "" {
		return "in " + g.subnet.String()
	}
	return fmt.Sprintf("on network %q", g.network)
}

func claimMACOrder(a, b *Claim) bool {
	if order := cmp.Or(bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), cmp.Compare(a.Network, b.Network)); order != 0 {
		return order < 0
	}
	return claimOrder(a, b)
}

func (s *State) withMAC(space SpaceID, mac MAC, from netip.Addr) iter.Seq[*Allocation] {
	return s.allocationsByMAC.span(&Allocation{Space: space, Address: from, Details: Details{MAC: mac}}, func(a *Allocation) bool {
		return a.Space == space && a.MAC == mac
	})
}

// otherWithMAC returns an allocation on a segment that has mac and is not holder's, or nil. It adds to work.
func (s *State) otherWithMAC(space SpaceID, on segment, holder Holder, mac MAC, work *int) *Allocation {
	var from netip.Addr
	if on.network == "" {
		from = on.subnet.Addr()
	}
	// One MAC may have any number of addresses elsewhere, so whole subnets are passed over.
	for other := first(s.withMAC(space, mac, from)); other != nil; {
		*work += recordWork
		switch n := s.subnetContaining(space, other.Address); {
		case !on.has(n) && on.network == "":
			return nil
		case !on.has(n):
			last := netipx.PrefixLastIP(n.Prefix)
			other = first(filter(s.withMAC(space, mac, last), func(a *Allocation) bool { return a.Address != last }))
		case other.Holder == holder:
			other = first(filter(s.withMAC(space, mac, other.Address), func(a *Allocation) bool { *work++; return a.Holder != holder }))
		default:
			return other
		}
	}
	return nil
}

// otherClaimWithMAC is otherWithMAC for pending claims.
func (s *State) otherClaimWithMAC(space SpaceID, network string, holder Holder, mac MAC) *Claim {
	return first(filter(s.claimsByMAC.span(&Claim{Space: space, Network: network, Details: Details{MAC: mac}}, func(c *Claim) bool {
		return c.MAC == mac && c.Space == space && c.Network == network
	}), func(c *Claim) bool { return c.Holder != holder }))
}

// checkMAC says whether holder may use mac on a segment.
func (t *txn) checkMAC(on segment, holder Holder, mac MAC) *Error {
	if err := t.checkMACHeld(on, holder, mac); err != nil || t.format == firstFormat || t.claimsByMAC.empty() {
		return err
	}
	if c := t.otherClaimWithMAC(t.space, on.network, holder, mac); c != nil {
		return t.excuse(t.macInUse(on, mac, c.Tenant, c))
	}
	return nil
}

// checkMACHeld is checkMAC without the pending claims.
func (t *txn) checkMACHeld(on segment, holder Holder, mac MAC) *Error {
	if mac == (MAC{}) || on.network == "" && t.format == firstFormat {
		return nil
	}
	switch other := t.otherWithMAC(t.space, on, holder, mac, &t.work); {
	case other == nil:
		return nil
	case on.network == "":
		return t.excuse(t.macInUse(on, mac, other.Tenant, other))
	default:
		return t.macInUse(on, mac, other.Tenant, other)
	}
}

func (v *View) macInUse(on segment, mac MAC, tenant string, user fmt.Stringer) *Error {
	if tenant != v.Tenant && !v.Admin {
		return refuse(Exists, "MAC_IN_USE", "%s, MAC %s belongs to another tenant; use another MAC", on, mac)
	}
	return refuse(Exists, "MAC_IN_USE", "%s, MAC %s belongs to %s; release that, or use another MAC", on, mac, user)
}

// checkMAC says whether the request's MAC is free in the subnets that it would take from.
func (op *Allocate) checkMAC(t *txn, families [][]*subnet) *Error {
	check := t.checkMAC
	if op.binds { // Of two stored claims with one MAC, the first to be bound gets it.
		check = t.checkMACHeld
	}
	for i, subnets := range families {
		if on := subnets[0].segment(); i == 0 || on != families[i-1][0].segment() {
			if err := check(on, t.holder(op.Owner, op.Interface), op.MAC); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkJoin says whether the MACs of n's holders may appear on a network.
func (t *txn) checkJoin(n *subnet, network string) *Error {
	if network == "" {
		return nil
	}
	checked := map[MAC]bool{}
	for a := range visiting(t, t.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr())) {
		if !checked[a.MAC] {
			if err := t.checkMAC(segment{network: network, subnet: n.Prefix}, a.Holder, a.MAC); err != nil {
				return err
			}
			checked[a.MAC] = true
		}
	}
	return nil
}
