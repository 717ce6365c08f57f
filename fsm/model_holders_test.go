package fsm

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// available is what n may choose by itself.
func (s *modelSpace) available(n *record.Subnet) set {
	return usable(n).where(func(a netip.Addr) bool {
		return !s.isTaken(a) && !s.isGateway(a) && !excluded(n, s.policies[n.Policy], a)
	})
}

func (m *model) heldBy(owner string) set {
	return universe.where(func(a netip.Addr) bool { return m.held[a].Holder == record.Holder{Tenant: m.Tenant, Owner: owner} })
}

// targets returns the subnets that a request points at, in the order of trying.
func (m *model) targets(op *command.Allocate) (targets []*record.Subnet) {
	for _, n := range m.subnets {
		if op.Network != "" {
			if network := m.networks[op.Network]; n.Network == op.Network && m.sees(network.Access) {
				targets = append(targets, n)
			}
		} else if m.sees(n.Access) && (n.Name == op.Subnet.Name || op.Subnet.Name == "" && n.Prefix.Contains(op.Address)) {
			targets = append(targets, n)
		}
	}
	slices.SortFunc(targets, func(a, b *record.Subnet) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Since, b.Since), a.Prefix.Addr().Compare(b.Prefix.Addr()))
	})
	return slices.DeleteFunc(targets, func(n *record.Subnet) bool { return op.Family != 0 && n.Prefix.Addr().Is4() != (op.Family == 4) })
}

func (m *model) allocate(op *command.Allocate) bool {
	held := m.heldBy(op.Owner)
	if op.Add { // One address, whatever else its owner holds.
		op = &command.Allocate{Owner: op.Owner, Address: op.Addresses[0], TTL: op.TTL}
		held = held.where(func(a netip.Addr) bool { return a == op.Address })
	}
	targets, count := m.targets(op), max(1, int(op.Count))
	if len(held) > 0 && op.Address.IsValid() && len(held.ofFamily(record.FamilyOf(op.Address))) == 0 {
		one := *op // It adds that family, and speaks of no other.
		op, one.Family = &one, cmp.Or(op.Family, record.FamilyOf(op.Address))
		targets = m.targets(op)
	}
	if m.addresses = m.concerned(op, targets, held); len(m.addresses) > 0 {
		m.addresses = m.side(op, targets, count)
		leases := m.addresses.where(func(a netip.Addr) bool { return m.held[a].Lease != nil })
		return m.repeats(op, targets, count) && (op.TTL > 0 || len(leases) == 0)
	}
	last := maps.Clone(m.last)
	for _, is4 := range []bool{true, false} {
		subnets := slices.DeleteFunc(slices.Clone(targets), func(n *record.Subnet) bool {
			return n.Prefix.Addr().Is4() != is4 || !m.uses(n.Access)
		})
		picked := m.pick(op, subnets, count, last)
		if len(subnets) > 0 && len(picked) < count {
			return false
		}
		m.addresses = append(m.addresses, picked...)
	}
	slices.SortFunc(m.addresses, netip.Addr.Compare)
	if len(m.addresses) == 0 || op.Address.IsValid() && !m.addresses.has(op.Address) {
		return false
	}
	for _, a := range m.addresses {
		m.held[a] = record.Allocation{
			Holder: record.Holder{Tenant: m.Tenant, Owner: op.Owner}, SoleFamily: op.Network != "" && op.Family == 0 &&
				len(m.addresses) == count,
			AllowGateway: op.AllowGateway && a == op.Address, Lease: map[bool]*record.Lease{true: {}}[op.TTL > 0],
		}
	}
	m.last, m.created = last, true
	return true
}

func (s set) ofFamily(f record.Family) set { return s.where(f.Includes) }

// concerned returns those of held that are of the families that a request speaks of.
func (m *model) concerned(op *command.Allocate, targets []*record.Subnet, held set) set {
	if op.Network == "" && len(targets) > 0 {
		return held.ofFamily(record.FamilyOf(targets[0].Prefix.Addr()))
	}
	there := held.where(func(a netip.Addr) bool {
		return m.anySubnet(func(n *record.Subnet) bool { return n.Prefix.Contains(a) && n.Network == op.Network })
	})
	if op.Family != 0 || len(there) == 0 {
		return held.ofFamily(op.Family)
	}
	return held.where(func(a netip.Addr) bool { return len(there.ofFamily(record.FamilyOf(a))) > 0 })
}

// pick returns up to count addresses from the subnets of one family.
func (m *model) pick(op *command.Allocate, subnets []*record.Subnet, count int, last map[string]netip.Addr) (picked set) {
	if i := slices.IndexFunc(subnets, func(n *record.Subnet) bool { return n.Prefix.Contains(op.Address) }); i >= 0 {
		n, a := subnets[i], op.Address
		asRouter := (a == n.Gateway || m.isGateway(a) && usable(n).has(a)) && op.AllowGateway && !m.isTaken(a) &&
			!excluded(n, m.policies[n.Policy], a)
		if !n.Draining && (asRouter || m.available(n).has(a)) {
			return set{a}
		}
		return nil
	}
	for _, n := range subnets {
		order := m.available(n)
		if n.Strategy == "next" && n.Prefix.Contains(last[n.Name]) {
			later := order.where(last[n.Name].Less)
			order = slices.Concat(later, order.minus(later))
		}
		for _, a := range order {
			if len(picked) < count && !n.Draining {
				picked, last[n.Name] = append(picked, a), a
			}
		}
	}
	return picked
}

// repeats reports whether the request asks for just what its owner holds.
func (m *model) repeats(op *command.Allocate, targets []*record.Subnet, count int) bool {
	elsewhere, perFamily := m.addresses, map[bool]int{}
	for _, a := range m.addresses {
		if perFamily[a.Is4()] = len(m.addresses.where(func(b netip.Addr) bool { return b.Is4() == a.Is4() })); perFamily[a.Is4()] != count {
			return false
		}
	}
	for _, n := range targets {
		// A request for every family is not answered by a grant that asked for one.
		if perFamily[n.Prefix.Addr().Is4()] == 0 && m.uses(n.Access) && !m.held[m.addresses[0]].SoleFamily {
			return false
		}
		elsewhere = elsewhere.minus(setOf(n.Prefix))
	}
	return len(elsewhere) == 0 && (!op.Address.IsValid() || m.addresses.has(op.Address))
}

func (m *model) release(op *command.Release) bool {
	if m.addresses = m.heldBy(op.Owner); op.Address.IsValid() {
		h := m.held[op.Address]
		if h.Tenant != m.Tenant && m.anySubnet(func(n *record.Subnet) bool { return n.Prefix.Contains(op.Address) && !m.sees(n.Access) }) {
			m.addresses = nil // What it cannot see looks free.
			return true
		}
		m.addresses = set{op.Address}.where(m.isHeld)
		if m.isHeld(op.Address) && (h.Tenant != m.Tenant || h.Owner != op.Owner && !op.Force) {
			return false
		}
	}
	for _, a := range m.addresses {
		m.end(a)
	}
	return true
}
