package query

import (
	"fmt"
	"net/netip"

	"go4.org/netipx"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Segment is where a MAC has one holder: a network, or a subnet that is on none.
type Segment struct {
	Network string
	// Subnet is the one on no network, or one that is about to join the network. It may be zero.
	Subnet netip.Prefix
}

// SegmentOf returns the segment that a subnet is on.
func SegmentOf(n *state.Subnet) Segment {
	if n.Network == "" {
		return Segment{Subnet: n.Prefix}
	}
	return Segment{Network: n.Network}
}

func (g Segment) has(n *state.Subnet) bool {
	return n.Prefix == g.Subnet || g.Network != "" && n.Network == g.Network
}

func (g Segment) String() string {
	if g.Network == "" {
		return "in " + g.Subnet.String()
	}
	return fmt.Sprintf("on network %q", g.Network)
}

// OtherWithMAC returns an allocation on a segment that has mac and is not holder's, or nil.
// It adds to work about as much as visiting that many records in a row takes.
func (s *State) OtherWithMAC(space record.SpaceID, on Segment, holder record.Holder, mac record.MAC, work *int) *record.Allocation {
	const searchWork = 16
	if !s.UsesMAC(space, mac) {
		return nil
	}
	var from netip.Addr
	if on.Network == "" {
		from = on.Subnet.Addr()
	}
	// One MAC may have any number of addresses elsewhere, so whole subnets are passed over.
	for other := seq.First(s.WithMAC(space, mac, from)); other != nil; {
		*work += searchWork
		switch n := s.SubnetContaining(space, other.Address); {
		case !on.has(n) && on.Network == "":
			return nil
		case !on.has(n):
			last := netipx.PrefixLastIP(n.Prefix)
			other = seq.Find(s.WithMAC(space, mac, last), func(a *record.Allocation) bool { return a.Address != last })
		case other.Holder == holder:
			other = seq.Find(s.WithMAC(space, mac, other.Address), func(a *record.Allocation) bool { *work++; return a.Holder != holder })
		default:
			return other
		}
	}
	return nil
}

// OtherClaimWithMAC is OtherWithMAC for pending claims.
func (s *State) OtherClaimWithMAC(space record.SpaceID, network string, holder record.Holder, mac record.MAC) *record.Claim {
	pivot := &record.Claim{Space: space, Network: network, Details: record.Details{MAC: mac}}
	alike := s.ClaimsByMAC.Span(pivot, func(c *record.Claim) bool { return c.MAC == mac && c.Space == space && c.Network == network })
	return seq.Find(alike, func(c *record.Claim) bool { return c.Holder != holder })
}
