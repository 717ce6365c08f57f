package fsm

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has the model's rules for handing over, renumbering and adding a family. They work on a copy, so they may stop halfway.

func (s *modelSpace) subnetOf(a netip.Addr) *record.Subnet {
	for _, n := range s.subnets {
		if n.Prefix.Contains(a) {
			return n
		}
	}
	return nil
}

func (s *modelSpace) peerOf(a netip.Addr) netip.Addr {
	return cmp.Or(s.held[a].Renumbering, new(record.Renumbering)).Peer
}

func (s *modelSpace) isLeaving(a netip.Addr) bool  { return new(s.held[a]).Leaving() }
func (s *modelSpace) isArriving(a netip.Addr) bool { return new(s.held[a]).Arriving() }

func (s *modelSpace) edit(a netip.Addr, change func(*record.Allocation)) {
	held := s.held[a]
	change(&held)
	s.held[a] = held
}

// end leaves the other address of a renumbering by itself.
func (s *modelSpace) end(a netip.Addr) {
	if peer := s.peerOf(a); peer.IsValid() {
		s.edit(peer, func(p *record.Allocation) { p.Renumbering = nil })
	}
	delete(s.held, a)
}

// side returns what a repeat speaks of during a renumbering: the new addresses if it asks for those, or else the old.
func (m *model) side(op *command.Allocate, targets []*record.Subnet, count int) set {
	both := m.addresses
	for _, other := range []func(netip.Addr) bool{m.isLeaving, m.isArriving} {
		if m.addresses = both.minus(both.where(other)); len(m.addresses) > 0 && m.repeats(op, targets, count) {
			return m.addresses
		}
	}
	return both
}

func (m *model) transfer(op *command.TransferAddresses) bool {
	from := record.Holder{Tenant: m.Tenant, Owner: op.Owner}
	assignIf(m.Admin && m.isHeld(op.Address), &from.Tenant, m.held[op.Address].Tenant)
	to := record.Holder{Tenant: cmp.Or(op.ToTenant, from.Tenant), Owner: op.ToOwner}
	if m.addresses = universe.where(func(a netip.Addr) bool { return m.held[a].Holder == from }); op.Address.IsValid() {
		if m.held[op.Address].Holder == to {
			m.addresses = set{op.Address}
			return true
		}
		m.addresses = m.addresses.where(func(a netip.Addr) bool { return a == op.Address || m.peerOf(a) == op.Address })
	}
	has := universe.where(func(a netip.Addr) bool { return m.held[a].Holder == to })
	for _, a := range m.addresses {
		if !op.Add && len(has.ofFamily(record.FamilyOf(a))) > 0 {
			return false
		}
		if n := m.subnetOf(a); to.Tenant != from.Tenant && n.Tenant != to.Tenant && n.Tenant != "" {
			return false
		}
		m.edit(a, func(held *record.Allocation) { held.Holder = to })
	}
	return len(m.addresses) > 0 && from != to
}

func (m *model) renumber(op *command.Renumber) bool {
	from, to := m.subnets[op.From.Name], m.subnets[op.To.Name]
	hidden := func(ref record.Ref, n *record.Subnet) bool { return ref.Name != "" && (n == nil || !m.sees(n.Access)) }
	all := universe.where(func(a netip.Addr) bool {
		return m.held[a].Tenant == m.Tenant && (op.Owner == "" || m.held[a].Owner == op.Owner)
	})
	switch {
	case hidden(op.From, from), hidden(op.To, to), op.Owner != "" && len(all) == 0,
		from != nil && to != nil && !oneFamily([]netip.Prefix{from.Prefix, to.Prefix}),
		from != nil && from == to && op.Stage == command.Begin && (op.Owner == "" || op.KeepOffset):
		return false
	}
	old := all.where(func(a netip.Addr) bool { return from == nil || from.Prefix.Contains(a) })
	if op.Stage != command.Begin {
		for _, a := range old.where(m.isLeaving) {
			if peer := m.peerOf(a); to == nil || to.Prefix.Contains(peer) {
				m.end(map[command.Stage]netip.Addr{command.Finish: a, command.Abort: peer}[op.Stage])
			}
		}
		return op.Stage == command.Abort || op.Owner == "" || to == nil || all.meets(setOf(to.Prefix))
	}
	old = old.ofFamily(record.FamilyOf(to.Prefix.Addr())).where(func(a netip.Addr) bool {
		return !to.Prefix.Contains(a) || from == to && !m.isArriving(a)
	})
	if op.Owner != "" && len(old) == 0 {
		return all.meets(setOf(to.Prefix))
	}
	settled := old.minus(old.where(m.isArriving))
	if len(settled) > 0 && !settled.within(setOf(m.subnetOf(settled[0]).Prefix)) {
		return false
	}
	return !slices.ContainsFunc(old, func(a netip.Addr) bool { return !m.pair(op, a, to) })
}

// pair reports whether the renumbering can go on after one old address.
func (m *model) pair(op *command.Renumber, a netip.Addr, to *record.Subnet) bool {
	switch {
	case m.peerOf(a).IsValid():
		return op.Owner == "" || m.isLeaving(a) && to.Prefix.Contains(m.peerOf(a))
	case op.Owner == "" && m.isGateway(a):
		return true
	}
	request := new(command.Allocate)
	if op.KeepOffset {
		offset, there := slices.Index(setOf(m.subnetOf(a).Prefix), a), setOf(to.Prefix)
		if offset >= len(there) {
			return false
		}
		request.Address = there[offset]
	}
	picked := m.pick(request, []*record.Subnet{to}, 1, m.last)
	if len(picked) == 0 || !m.uses(to.Access) {
		return false
	}
	m.held[picked[0]] = m.held[a]
	m.edit(picked[0], func(next *record.Allocation) {
		next.AllowGateway, next.Renumbering = false, &record.Renumbering{Peer: a}
	})
	m.edit(a, func(old *record.Allocation) { old.Renumbering = &record.Renumbering{Peer: picked[0], Leaving: true} })
	return true
}

func (m *model) addFamily(op *command.AddFamily) bool {
	subnetsOf := func(f record.Family) []*record.Subnet {
		return slices.DeleteFunc(m.targets(&command.Allocate{Network: op.Network, Family: f}),
			func(n *record.Subnet) bool { return !m.uses(n.Access) })
	}
	if len(subnetsOf(cmp.Or(op.Family, 4))) == 0 || len(subnetsOf(cmp.Or(op.Family, 6))) == 0 {
		return false
	}
	for _, a := range universe {
		like, lacking := m.held[a], 10-record.FamilyOf(a)
		if like.Tenant != m.Tenant || !slices.Contains(subnetsOf(0), m.subnetOf(a)) || cmp.Or(op.Family, lacking) != lacking {
			continue
		}
		held := m.heldBy(like.Owner)
		if len(held.ofFamily(lacking)) > 0 {
			continue
		}
		count := len(held) - len(held.where(m.isLeaving))
		picked := m.pick(new(command.Allocate), subnetsOf(lacking), count, m.last)
		if len(picked) < count {
			return false
		}
		for _, added := range picked {
			m.held[added] = record.Allocation{Holder: like.Holder, Lease: like.Lease}
		}
		m.addresses = append(m.addresses, picked...)
	}
	slices.SortFunc(m.addresses, netip.Addr.Compare)
	return true
}
