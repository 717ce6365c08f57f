package query

import (
	"cmp"
	"iter"
	"math/big"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says which growth rules are short of room, and what they can spare. The leader looks for those, and Apply checks again.

// OwnerView returns the view of whoever a record belongs to: its tenant, or for the rest of the public space a cluster admin.
func (s *State) OwnerView(m *record.Meta) *View {
	owner := s.OwnerOf(m)
	scope := Scope{Tenant: cmp.Or(owner, record.Default), Space: s.SpaceWithID(m.Space).Name, Admin: owner == ""}
	return &View{State: s, Scope: scope, SpaceID: m.Space}
}

// Rule is a growth rule with what it is for. One of Block and Network is set.
type Rule struct {
	*record.Growth
	For     record.Grower
	Block   *state.Block
	Network *record.Network
	state   *State
	// Work counts the records that its methods have visited.
	Work int
}

// RuleOf returns nil if there is none.
func (s *State) RuleOf(g record.Grower) *Rule {
	if b := s.Blocks.Named(g.Space, g.Block); b != nil && b.Growth != nil && b.Parent != "" {
		return &Rule{Growth: b.Growth, For: g, Block: b, state: s}
	}
	if n := s.Networks.Named(g.Space, g.Network); n != nil && (g.Family == 4 || g.Family == 6) && n.GrowthOf(g.Family) != nil {
		return &Rule{Growth: &n.GrowthOf(g.Family).Growth, For: g, Network: n, state: s}
	}
	return nil
}

// AtLimit reports whether it has grown as much as it may.
func (r *Rule) AtLimit() bool {
	if r.Block != nil {
		return len(r.Block.Grown) >= int(cmp.Or(r.Max, record.MaxGrown))
	}
	if r.Max == 0 {
		return false
	}
	_, full := seq.Take(seq.Filter(r.state.GrownFor(r.For), func(n *state.Subnet) bool {
		r.Work++
		return n.Tenant == "" || n.Tenant == r.Network.Tenant // No tenant uses up the limit of a shared network with its own.
	}), int(r.Max)-1)
	return full
}

// abandoned reports whether a network's rule is asked about subnets that it would not make any more.
func (r *Rule) abandoned() bool {
	return r.Network.GrowthOf(r.For.Family).PerHost != (r.For.Host != "") || r.For.Host != "" && r.state.Hosts.Named(0, r.For.Host) == nil
}

// Short reports whether it has less free than it should keep.
func (r *Rule) Short() bool {
	if r.Block != nil {
		return r.Block.Free.Size().Cmp(r.KeepFree.In(r.Block.Family())) < 0
	}
	return r.KeepFree != record.Amount{} && !r.abandoned() && !r.hasFree(r.KeepFree.In(r.For.Family), netip.Prefix{})
}

// hasFree reports whether a network's subnets, but for one, can give so many addresses beside those that claims wait for.
func (r *Rule) hasFree(wanted *big.Int, except netip.Prefix) bool {
	s, n, lack := r.state, r.Network, new(big.Int).Set(wanted)
	var labels record.Labels
	if host := s.Hosts.Named(0, r.For.Host); host != nil {
		labels = host.SelectorLabels()
	} else {
		demand := s.DemandOn(n.Space, n.Name, "")[r.For.Family/6]
		if owner := s.OwnerOf(&n.Meta); owner != "" {
			demand += s.DemandOn(n.Space, n.Name, owner)[r.For.Family/6]
		}
		lack.Add(lack, big.NewInt(int64(demand)))
	}
	for _, g := range s.AppendGroupsServing(nil, s.SideOf(n.Space, n.Name, r.For.Family, n.Access), labels, &r.Work) {
		for seat := s.OpenSeats.First(&g.Group); seat != nil && lack.Sign() > 0; seat = s.OpenSeats.After(seat) {
			if r.Work++; seat.Prefix != except {
				lack.Sub(lack, s.SubnetContaining(n.Space, seat.Prefix.Addr()).Pool.Available())
			}
		}
	}
	return lack.Sign() <= 0
}

// Idle reports whether it has grown a prefix, and nothing is held, reserved, cooling or carved in that.
func (r *Rule) Idle(prefix netip.Prefix) bool {
	s, space := r.state, r.For.Space
	if r.Block != nil {
		_, grown := slices.BinarySearchFunc(r.Block.Grown, prefix, netip.Prefix.Compare)
		return grown && r.Block.Free.Contains(prefix) && seq.First(s.CooldownsIn(space, prefix)) == nil &&
			seq.First(s.SubnetsWithGatewayIn(space, prefix)) == nil
	}
	n := s.SubnetContaining(space, prefix.Addr())
	return n != nil && n.Prefix == prefix && n.Grown && n.Network == r.For.Network && GrowerOf(&n.Subnet) == r.For && s.IsEmpty(n)
}

// IsEmpty reports whether nothing is held, reserved or cooling in a subnet.
func (s *State) IsEmpty(n *state.Subnet) bool {
	return !n.Pool.HasTaken() && seq.First(s.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr())) == nil
}

// Spares reports whether it would have enough without an idle prefix. The last one is never spare.
func (r *Rule) Spares(prefix netip.Prefix) bool {
	keep := r.KeepFree.In(record.FamilyOf(prefix.Addr()))
	if r.Block != nil {
		return keep.Add(keep, alloc.Size(prefix)).Cmp(r.Block.Free.Size()) <= 0 && !slices.Equal(r.Block.Prefixes, []netip.Prefix{prefix})
	}
	if keep.Sign() == 0 {
		keep.SetInt64(1)
	}
	return r.abandoned() || r.hasFree(keep, prefix)
}

// DriverBehind returns the driver that a rule's growth ends at, or "".
func (s *State) DriverBehind(g record.Grower) string {
	r := s.RuleOf(g)
	if r == nil {
		return ""
	}
	b := cmp.Or(r.Block, s.Blocks.Named(g.Space, r.From))
	for b != nil && b.Growth != nil {
		b = s.Blocks.Named(b.Space, b.Parent)
	}
	return cmp.Or(b, new(state.Block)).Driver
}

// GrowerOf returns what a subnet would have been grown for.
func GrowerOf(n *record.Subnet) record.Grower {
	return record.Grower{Space: n.Space, Network: n.Network, Family: record.FamilyOf(n.Prefix.Addr()), Host: n.OwnHost()}
}

// IdlePrefix is one that a rule has grown, and that is empty.
type IdlePrefix struct {
	For      record.Grower
	Prefix   netip.Prefix
	Patience time.Duration
	// Version is comparable. It differs between two frozen states if a subnet was used in between.
	Version any
}

// HasGrowthRules reports whether anything has one.
func (s *State) HasGrowthRules() bool { return !s.GrowingNetworks.Empty() || !s.GrowingBlocks.Empty() }

// SurveyGrowth returns the rules that should grow, and what has been grown and is empty. Call it on a frozen state.
func (s *State) SurveyGrowth() (short []record.Grower, idle []IdlePrefix) {
	for r := range s.rules() {
		if r.Short() && !r.AtLimit() {
			short = append(short, r.For)
		}
		if r.Block == nil {
			for n := range seq.Filter(s.GrownFor(r.For), s.IsEmpty) {
				idle = append(idle, IdlePrefix{For: r.For, Prefix: n.Prefix, Patience: r.Patience(), Version: n.Pool})
			}
			continue
		}
		for prefix := range seq.Filter(slices.Values(r.Block.Grown), r.Idle) {
			idle = append(idle, IdlePrefix{For: r.For, Prefix: prefix, Patience: r.Patience()})
		}
	}
	return short, idle
}

// rules yields a network's once without a host, and once for each host that it has grown for.
func (s *State) rules() iter.Seq[*Rule] {
	var all []record.Grower
	for b := range s.GrowingBlocks.All() {
		all = append(all, record.Grower{Space: b.Space, Block: b.Name})
	}
	for network := range s.GrowingNetworks.All() {
		for _, family := range []record.Family{4, 6} {
			all = append(all, record.Grower{Space: network.Space, Network: network.Name, Family: family})
		}
		for n := range s.GrownOn(network.Space, network.Name) {
			if g := GrowerOf(&n.Subnet); g.Host != "" && g != all[len(all)-1] {
				all = append(all, g)
			}
		}
	}
	return func(yield func(*Rule) bool) {
		for _, g := range all {
			if r := s.RuleOf(g); r != nil && !yield(r) {
				return
			}
		}
	}
}
