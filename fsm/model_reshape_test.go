package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// The model's methods in this file may refuse after they have written, so they run on a copy: see world.

func (m *model) subnetToEdit(ref record.Ref) *record.Subnet {
	if n := m.subnets[ref.Name]; n != nil && m.edits(n.Access) {
		return n
	}
	return nil
}

func (m *model) rename(op *command.Rename) bool {
	from, to := op.Record.Name, op.NewName
	for _, n := range m.subnets {
		assignIf(op.Kind == "network" && n.Network == from, &n.Network, to)
		assignIf(op.Kind == "policy" && n.Policy == from, &n.Policy, to)
	}
	switch op.Kind {
	case "network":
		return renameIn(m, m.networks, from, to)
	case "policy":
		return renameIn(m, m.policies, from, to)
	case "block":
		for _, b := range m.blocks {
			assignIf(b.Parent == from, &b.Parent, to)
		}
		return renameIn(m, m.blocks, from, to)
	}
	last := m.last[from]
	return renameIn(m, m.subnets, from, to) && forget(m.last, from) && remember(m.last, to, last)
}

func renameIn[T any](m *model, records map[string]*T, from, to string) bool {
	r := records[from]
	if r == nil || !m.edits(record.MetaOf(r).Access) || from != to && records[to] != nil {
		return false
	}
	record.MetaOf(r).Name = to
	return forget(records, from) && remember(records, to, r)
}

func (m *model) split(op *command.SplitSubnet) bool {
	old := m.subnetToEdit(op.Subnet)
	if old == nil || int(op.Bits) <= old.Prefix.Bits() || int(op.Bits) > old.Prefix.Addr().BitLen() {
		return false
	}
	var parts []*record.Subnet
	for addresses := range slices.Chunk(setOf(old.Prefix), 1<<(old.Prefix.Addr().BitLen()-int(op.Bits))) {
		n := *old
		n.Prefix = addresses.pieces()[0]
		assignIf(len(parts) > 0, &n.Name, fmt.Sprint(old.Name, "-", len(parts)+1))
		n.Gateway = gatewayOfPart(old, n.Prefix)
		mark := record.Holder{Tenant: m.keeper(old), Owner: "gateway:" + n.Prefix.String()}
		former := addresses.where(func(a netip.Addr) bool { return m.reserved[a] == mark })
		for _, a := range slices.Backward(former) {
			assignIf(!addresses.has(old.Gateway), &n.Gateway, a)
		}
		for _, a := range op.Gateways {
			assignIf(addresses.has(a), &n.Gateway, a)
		}
		if assignIf(op.NoGateways, &n.Gateway, netip.Addr{}); former.has(n.Gateway) {
			delete(m.reserved, n.Gateway)
		}
		parts = append(parts, &n)
	}
	if !set(op.Gateways).within(setOf(old.Prefix)) || op.Names != nil && len(op.Names) != len(parts) {
		return false
	}
	for i, name := range op.Names {
		parts[i].Name = name
	}
	return m.reshape([]*record.Subnet{old}, parts)
}

func (m *model) keeper(n *record.Subnet) string { return cmp.Or(n.Tenant, m.Tenant) }

// gatewayOfPart is as far from the same end as the old one, if that is an address for it.
func gatewayOfPart(old *record.Subnet, part netip.Prefix) netip.Addr {
	whole, own := setOf(old.Prefix), setOf(part)
	if own.has(old.Gateway) || !whole.has(old.Gateway) {
		return old.Gateway
	}
	at := slices.Index(whole, old.Gateway)
	assignIf(at >= len(whole)/2, &at, at-len(whole)+len(own))
	if len(own) > 2 && at >= 0 && at < len(own) &&
		(own[at].Is6() || usable(&record.Subnet{Prefix: part, UseEnds: old.UseEnds}).has(own[at])) {
		return own[at]
	}
	return defaultGateway(part)
}

func (m *model) merge(op *command.MergeSubnets) bool {
	var olds []*record.Subnet
	var prefixes []netip.Prefix
	for _, ref := range op.Subnets {
		old := m.subnetToEdit(ref)
		if old == nil || slices.Contains(olds, old) {
			return false
		}
		olds, prefixes = append(olds, old), append(prefixes, old.Prefix)
	}
	whole, base := setOf(prefixes...), cmp.Or(m.subnets[op.SettingsFrom.Name], olds[0])
	if len(olds) < 2 || len(whole.pieces()) != 1 {
		return false
	}
	n := *base
	n.Name, n.Prefix = cmp.Or(op.Spec.Name, olds[0].Name), whole.pieces()[0]
	assignIf(whole.has(n.Gateway) && whole.has(olds[0].Gateway), &n.Gateway, olds[0].Gateway)
	chosen := slices.Contains(op.Fields, "gateway")
	assignIf(chosen, &n.Gateway, op.Spec.Gateway)
	settings := func(n *record.Subnet) any {
		return [...]any{n.Network, n.Policy, n.Priority, n.Strategy, n.Draining, n.UseEnds}
	}
	for _, old := range olds {
		alike := settings(old) == settings(base) && (chosen || old.Gateway == n.Gateway || whole.has(old.Gateway) && whole.has(n.Gateway))
		if old.Access != n.Access || !alike && op.SettingsFrom.Name == "" ||
			m.innermost(setOf(old.Prefix)) != m.innermost(setOf(base.Prefix)) {
			return false
		}
		n.Since = min(n.Since, old.Since)
	}
	if !m.reshape(olds, []*record.Subnet{&n}) {
		return false
	}
	for _, old := range olds {
		if g := old.Gateway; whole.has(g) && m.keeps(&n, g, false) && !m.isGateway(g) && !m.isReserved(g) {
			m.reserved[g] = record.Holder{Tenant: m.keeper(&n), Owner: "gateway:" + old.Prefix.String()}
			m.unmodelled = m.unmodelled || m.isHeld(g) // That is reserved for the router, whose next request would get it.
		}
	}
	return true
}

func (s *modelSpace) isReserved(a netip.Addr) bool { return s.reserved[a].Owner != "" }

func (s *modelSpace) isTaken(a netip.Addr) bool { return s.isHeld(a) || s.isReserved(a) }

// keeps reports whether an address of n may be held, by a router or by another.
func (s *modelSpace) keeps(n *record.Subnet, a netip.Addr, router bool) bool {
	return !excluded(n, s.policies[n.Policy], a) && (a == n.Gateway && router || a != n.Gateway && usable(n).has(a))
}

func (m *model) reshape(olds, news []*record.Subnet) bool {
	b, last := m.innermost(setOf(olds[0].Prefix)), maps.Clone(m.last)
	for _, old := range olds {
		forget(m.subnets, old.Name)
		forget(m.last, old.Name)
	}
	for _, n := range news {
		n.Exclude = m.inheritedExclusions(n, olds)
		if m.subnets[n.Name] != nil || !m.mayOccupy(b, n.Prefix) || !m.sound(n, new(record.Subnet), nil) {
			return false
		}
		for _, old := range slices.Backward(olds) {
			if n.Prefix.Contains(last[old.Name]) {
				m.last[n.Name] = last[old.Name]
			}
		}
		m.subnets[n.Name] = n
	}
	for _, n := range news {
		for _, a := range setOf(n.Prefix) {
			router := m.held[a].AllowGateway || slices.ContainsFunc(olds, func(old *record.Subnet) bool { return old.Gateway == a })
			routes := m.anySubnet(func(other *record.Subnet) bool { return other != n && other.Gateway == a })
			if (m.isTaken(a) || routes && !usable(n).has(a)) && !m.keeps(n, a, router) {
				return false
			}
		}
	}
	return true
}

// inheritedExclusions keeps excluded in n all that was in olds, but for what its policy now excludes.
func (m *model) inheritedExclusions(n *record.Subnet, olds []*record.Subnet) (ranges []alloc.Range) {
	offsets := &record.Policy{Offsets: cmp.Or(m.policies[n.Policy], new(record.Policy)).Offsets}
	byOffsets := func(s *record.Subnet, a netip.Addr) bool {
		return s.Policy == n.Policy && usable(s).has(a) && excluded(&record.Subnet{Prefix: s.Prefix}, offsets, a)
	}
	for _, a := range setOf(n.Prefix) {
		if slices.ContainsFunc(olds, func(old *record.Subnet) bool {
			return excluded(old, nil, a) || byOffsets(old, a) && !byOffsets(n, a)
		}) {
			ranges = append(ranges, alloc.Range{First: a, Last: a})
		}
	}
	return ranges
}

// ancestry returns b and the blocks around it.
func (s *modelSpace) ancestry(b *record.Block) (blocks []*record.Block) {
	for ; b != nil; b = s.blocks[b.Parent] {
		blocks = append(blocks, b)
	}
	return blocks
}

// changeBlock moves prefixes that lie directly in from. moved is nil for a subnet's.
func (m *model) changeBlock(d command.Destination, moved, from *record.Block, prefixes ...netip.Prefix) bool {
	if d.Block == nil || *d.Block == nameOf(from) {
		return true
	}
	to := m.blocks[*d.Block]
	if to == nil && *d.Block != "" || m.confined() || !m.mayOccupy(to, prefixes...) || slices.Contains(m.ancestry(to), moved) {
		return false
	}
	for _, b := range m.blocks {
		switch left, entered := slices.Contains(m.ancestry(from), b), slices.Contains(m.ancestry(to), b); {
		case left && !entered:
			b.Prefixes = setOf(b.Prefixes...).minus(setOf(prefixes...)).pieces()
		case entered && !left && !d.Extend:
			return false
		case entered && !left:
			b.Prefixes = setOf(slices.Concat(b.Prefixes, prefixes)...).pieces()
		}
		if !oneFamily(b.Prefixes) {
			return false
		}
	}
	if moved != nil {
		moved.Parent = *d.Block
	}
	return true
}

func (m *model) moveSubnet(op *command.MoveSubnet, to *model) bool {
	old := m.subnetToEdit(op.Subnet)
	if old == nil {
		return false
	}
	n := *old
	if op.Network != nil {
		n.Network = *op.Network
	}
	if to.Space == m.Space && !m.placeSubnet(&n, old) ||
		to.Space != m.Space && !m.relocate(to, m.innermost(setOf(n.Prefix)), nil, []*record.Subnet{&n}, n.Prefix) {
		return false
	}
	return to.changeBlock(op.Destination, nil, to.innermost(setOf(n.Prefix)), n.Prefix)
}

func (m *model) moveBlock(op *command.MoveBlock, to *model) bool {
	top := m.blocks[op.Name]
	if top == nil || !m.edits(top.Access) {
		return false
	}
	blocks := slices.DeleteFunc(slices.Collect(maps.Values(m.blocks)),
		func(b *record.Block) bool { return !slices.Contains(m.ancestry(b), top) })
	subnets := slices.DeleteFunc(slices.Collect(maps.Values(m.subnets)), func(n *record.Subnet) bool {
		return !setOf(n.Prefix).within(setOf(top.Prefixes...))
	})
	slices.SortFunc(blocks, func(a, b *record.Block) int { return m.depth(a) - m.depth(b) })
	if to.Space != m.Space && !m.relocate(to, m.blocks[top.Parent], blocks, subnets, top.Prefixes...) {
		return false
	}
	top = to.blocks[op.Name]
	return to.changeBlock(op.Destination, top, to.blocks[top.Parent], top.Prefixes...)
}

// relocate moves to another space what covers some prefixes of from. The first of blocks is around the others.
func (m *model) relocate(to *model, from *record.Block, blocks []*record.Block, subnets []*record.Subnet, prefixes ...netip.Prefix) bool {
	all, around := setOf(prefixes...), to.innermost(setOf(prefixes[0]))
	if !m.mayCarve(from) || !all.within(to.free(around)) || !to.mayOccupy(around, prefixes...) {
		return false
	}
	var access record.Access
	assignIf(to.Space == record.Public, &access.Tenant, m.Tenant)
	routed := all.where(to.isGateway)
	for i, b := range blocks {
		if !m.edits(b.Access) || to.blocks[b.Name] != nil {
			return false
		}
		assignIf(i == 0, &b.Parent, nameOf(around))
		b.Access, to.blocks[b.Name] = access, b
		forget(m.blocks, b.Name)
	}
	for _, n := range subnets {
		network, policy := to.networks[n.Network], to.policies[n.Policy]
		if !m.edits(n.Access) || to.subnets[n.Name] != nil || !to.mayRouteBy(n.Gateway, nil) ||
			n.Network != "" && (network == nil || !to.sees(network.Access)) ||
			n.Policy != "" && (policy == nil || !to.sees(policy.Access)) {
			return false
		}
		for _, a := range setOf(n.Prefix).where(m.isTaken) {
			if cmp.Or(m.held[a].Tenant, m.reserved[a].Tenant) != m.Tenant || !to.keeps(n, a, true) ||
				routed.has(a) && a != n.Gateway && !m.held[a].AllowGateway {
				return false
			}
		}
	}
	for _, n := range subnets {
		n.Access, to.subnets[n.Name], to.last[n.Name] = access, n, m.last[n.Name]
		forget(m.subnets, n.Name)
		forget(m.last, n.Name)
	}
	moveEntries(m.held, to.held, all)
	moveEntries(m.reserved, to.reserved, all)
	return true
}

func moveEntries[T any](from, to map[netip.Addr]T, addresses set) {
	for a, r := range from {
		if addresses.has(a) {
			to[a] = r
			delete(from, a)
		}
	}
}
