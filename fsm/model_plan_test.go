package fsm

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func nameOf(b *record.Block) string {
	if b == nil {
		return ""
	}
	return b.Name
}

func (s *modelSpace) depth(b *record.Block) int {
	if b == nil {
		return 0
	}
	return 1 + s.depth(s.blocks[b.Parent])
}

func (s *modelSpace) innermost(addresses set) (found *record.Block) {
	for _, b := range s.blocks {
		if addresses.within(setOf(b.Prefixes...)) && s.depth(b) > s.depth(found) {
			found = b
		}
	}
	return found
}

// free is what neither a subnet nor a child block covers: of b, or with nil of the space.
func (s *modelSpace) free(b *record.Block) set {
	free := universe
	if b != nil {
		free = setOf(b.Prefixes...)
	}
	for _, n := range s.subnets {
		free = free.minus(setOf(n.Prefix))
	}
	for _, child := range s.blocks {
		if child.Parent == nameOf(b) {
			free = free.minus(setOf(child.Prefixes...))
		}
	}
	return free
}

// carve takes the start of the smallest free piece that fits, the lowest among equals.
func (m *model) carve(block string, bits uint8) (netip.Prefix, bool) {
	var best netip.Prefix
	if b := m.blocks[block]; b != nil {
		for _, p := range m.free(b).pieces() {
			if p.Bits() <= int(bits) && p.Bits() > best.Bits() {
				best = p
			}
		}
	}
	best = netip.PrefixFrom(best.Addr(), int(bits))
	return best, best.IsValid()
}

func (m *model) mayOccupy(b *record.Block, prefixes ...netip.Prefix) bool {
	return m.mayCarve(b) && !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return b != nil && p.Bits() < int(b.MinBits) })
}

func (m *model) createBlock(op *command.CreateBlock) bool {
	b := op.Block
	b.Access, b.Prefixes = m.access(b.Access), setOf(b.Prefixes...).pieces()
	if old := m.blocks[b.Name]; old != nil {
		if b.Prefixes == nil && len(old.Prefixes) == 1 && old.Prefixes[0].Bits() == int(op.Bits) {
			b.Prefixes = old.Prefixes
		}
		b.Parent = cmp.Or(b.Parent, old.Parent)
		return reflect.DeepEqual(&b, old)
	}
	if b.Prefixes == nil {
		p, found := m.carve(b.Parent, op.Bits)
		if !found {
			return false
		}
		b.Prefixes = []netip.Prefix{p}
	}
	parent := m.innermost(setOf(b.Prefixes...))
	// Only by naming its parent can a block be made the same as that parent.
	if b.Parent != nameOf(parent) && (b.Parent != "" || slices.Equal(b.Prefixes, parent.Prefixes)) {
		return false
	}
	b.Parent, m.created = nameOf(parent), true
	return m.placeBlock(&b, nil)
}

func (m *model) updateBlock(op *command.UpdateBlock) bool {
	old := m.blocks[op.Block.Name]
	if old == nil || !m.edits(old.Access) || !oneFamily(slices.Concat(old.Prefixes, op.Add, op.Remove)) {
		return false
	}
	b := *old
	b.Prefixes = setOf(slices.Concat(old.Prefixes, op.Add)...).minus(setOf(op.Remove...)).pieces()
	had := setOf(old.Prefixes...)
	for _, p := range b.Prefixes {
		if !slices.Contains(old.Prefixes, p) && !m.mayOccupy(m.blocks[b.Parent], p) {
			return false
		}
	}
	if !had.within(setOf(b.Prefixes...)) && !m.mayCarve(m.blocks[b.Parent]) {
		return false
	}
	return had.minus(setOf(b.Prefixes...)).within(m.free(old)) && m.placeBlock(&b, had)
}

func oneFamily(prefixes []netip.Prefix) bool {
	return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool {
		return p.Addr().Is4() != prefixes[0].Addr().Is4()
	})
}

func (m *model) placeBlock(b *record.Block, had set) bool {
	all, parent := setOf(b.Prefixes...), m.blocks[b.Parent]
	added := all.minus(had)
	switch {
	case !oneFamily(b.Prefixes), int(b.MinBits) > all[0].BitLen(),
		parent != nil && !all.within(setOf(parent.Prefixes...)),
		len(added) > 0 && !m.mayOccupy(parent, added.pieces()...),
		m.confined() && !added.within(m.free(parent)),
		m.anySubnet(func(n *record.Subnet) bool { return setOf(n.Prefix).meets(all) && !setOf(n.Prefix).within(all) }):
		return false
	}
	var adopted []*record.Block
	for _, other := range m.blocks {
		if theirs := setOf(other.Prefixes...); other.Name != b.Name && other.Parent == b.Parent && theirs.meets(all) {
			if !theirs.within(all) {
				return false
			}
			adopted = append(adopted, other)
		}
	}
	for _, child := range adopted {
		child.Parent = b.Name
	}
	return remember(m.blocks, b.Name, b)
}

func usable(n *record.Subnet) set {
	switch all := setOf(n.Prefix); {
	case len(all) <= 2 || n.UseEnds:
		return all
	case all[0].Is4():
		return all[1 : len(all)-1]
	default:
		return all[1:]
	}
}

func defaultGateway(p netip.Prefix) netip.Addr {
	if all := setOf(p); len(all) > 2 {
		return all[1]
	}
	return netip.Addr{}
}

func excluded(n *record.Subnet, policy *record.Policy, a netip.Addr) bool {
	if own := slices.Contains(n.Exclude, alloc.Range{First: a, Last: a}); own || policy == nil {
		return own
	}
	all := setOf(n.Prefix)
	at, size := int64(slices.Index(all, a)), int64(len(all))
	for _, r := range policy.Offsets {
		from := r.Offset
		if assignIf(from < 0, &from, size+from); from <= at && at < from+int64(r.Length) {
			return true
		}
	}
	return slices.Contains(policy.LastOctets, a.As16()[15])
}

// sound reports whether n is valid, and keeps all who hold an address of old.
func (s *modelSpace) sound(n, old *record.Subnet, policy *record.Policy) bool {
	if g := n.Gateway; g.IsValid() && g.Is4() != n.Prefix.Addr().Is4() || g.Is4() && n.Prefix.Contains(g) && !usable(n).has(g) {
		return false
	}
	if slices.ContainsFunc(n.Exclude, func(r alloc.Range) bool { return !n.Prefix.Contains(r.First) }) {
		return false
	}
	return !slices.ContainsFunc(setOf(old.Prefix).where(s.isTaken), func(a netip.Addr) bool {
		if !n.Prefix.Contains(a) || excluded(n, policy, a) {
			return true
		}
		return a == n.Gateway && a != old.Gateway && !s.held[a].AllowGateway || a != n.Gateway && !usable(n).has(a)
	})
}

func (m *model) createSubnet(op *command.CreateSubnet) bool {
	n, old := op.Subnet, m.subnets[op.Subnet.Name]
	n.Access = m.access(n.Access)
	switch {
	case n.Prefix.IsValid():
	case old == nil:
		n.Prefix, _ = m.carve(op.Block, op.Bits)
	case old.Prefix.Bits() == int(op.Bits):
		n.Prefix = old.Prefix
	}
	if !n.Prefix.IsValid() || op.Block != "" && op.Block != nameOf(m.innermost(setOf(n.Prefix))) {
		return false
	}
	if op.DefaultGateway {
		n.Gateway = defaultGateway(n.Prefix)
	}
	if old != nil {
		n.Since = old.Since
		return reflect.DeepEqual(&n, old)
	}
	n.Since, m.created = m.step, true
	return m.placeSubnet(&n, new(record.Subnet))
}

func (m *model) updateSubnet(op *command.UpdateSubnet) bool {
	old := m.subnets[op.Subnet.Name]
	if old == nil || !m.edits(old.Access) {
		return false
	}
	n, given := *old, func(field string) bool { return slices.Contains(op.Fields, field) }
	if given("prefix_length") {
		n.Prefix = netip.PrefixFrom(n.Prefix.Addr(), int(op.Bits)).Masked()
	}
	assignIf(given("cidr"), &n.Prefix, op.Spec.Prefix)
	assignIf(given("gateway"), &n.Gateway, op.Spec.Gateway)
	assignIf(given("policy"), &n.Policy, op.Spec.Policy)
	assignIf(given("network"), &n.Network, op.Spec.Network)
	assignIf(given("priority"), &n.Priority, op.Spec.Priority)
	assignIf(given("strategy"), &n.Strategy, op.Spec.Strategy)
	assignIf(given("draining"), &n.Draining, op.Spec.Draining)
	assignIf(given("use_first_and_last"), &n.UseEnds, op.Spec.UseEnds)
	if !n.Prefix.IsValid() {
		return false
	}
	assignIf(given("gateway") && op.DefaultGateway, &n.Gateway, defaultGateway(n.Prefix))
	leavesGateway := !given("gateway") && old.Prefix.Contains(n.Gateway) && !n.Prefix.Contains(n.Gateway)
	return !leavesGateway && m.innermost(setOf(n.Prefix)) == m.innermost(setOf(old.Prefix)) && m.placeSubnet(&n, old)
}

func assignIf[T any](condition bool, field *T, value T) {
	if condition {
		*field = value
	}
}

func (m *model) placeSubnet(n, old *record.Subnet) bool {
	b, network, policy := m.innermost(setOf(n.Prefix)), m.networks[n.Network], m.policies[n.Policy]
	switch {
	case cmp.Or(n.Network, old.Network) != old.Network && (network == nil || !m.sees(network.Access)),
		cmp.Or(n.Policy, old.Policy) != old.Policy && (policy == nil || !m.sees(policy.Access)),
		n.Prefix != old.Prefix && !m.mayOccupy(b, n.Prefix),
		!setOf(n.Prefix).minus(setOf(old.Prefix)).within(m.free(b)):
		return false
	}
	return m.sound(n, old, policy) && (n.Gateway == old.Gateway || m.mayRouteBy(n.Gateway, old)) && remember(m.subnets, n.Name, n)
}

// mayRouteBy reports whether an address may become a gateway, as far as the other subnets go.
func (m *model) mayRouteBy(g netip.Addr, old *record.Subnet) bool {
	return !m.anySubnet(func(home *record.Subnet) bool {
		switch {
		case home == old || !home.Prefix.Contains(g):
			return false
		case m.isHeld(g), m.isReserved(g) && !m.isGateway(g):
			return !m.sees(home.Access) || !m.held[g].AllowGateway && g != home.Gateway
		}
		return !m.edits(home.Access) && (!m.sees(home.Access) || !m.isGateway(g))
	})
}

func (m *model) putPolicy(p record.Policy) bool {
	p.Access = m.access(p.Access)
	if old := m.policies[p.Name]; old != nil {
		if p.Access = old.Access; slices.Equal(p.Offsets, old.Offsets) && slices.Equal(p.LastOctets, old.LastOctets) {
			return m.edits(p.Access)
		}
	}
	objects := func(n *record.Subnet) bool { return n.Policy == p.Name && (!m.edits(n.Access) || !m.sound(n, n, &p)) }
	return m.edits(p.Access) && !m.anySubnet(objects) && remember(m.policies, p.Name, &p)
}
