package converge

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file decides what becomes of each record: whose it is, what it keeps, and whether it can be changed in place.

// settleSpace takes a space that has only its name for a mere reference, unless the files make or own it.
func (k *comparison) settleSpace(it *item) {
	own, bare := it.old != nil && managerOf(it.old) == k.plan.ManagedBy, it.source == nil || it.source.IsBareSpace()
	switch {
	case isBuiltIn(it.name()) && bare && own && (it.source != nil || k.Prune): // It cannot be deleted, so it is left blank.
		it.want = &allotv1.Space{Name: it.name()}
	case bare && !own && it.old != nil:
		it.want = nil
	default:
		k.claim(it)
	}
}

func (k *comparison) settle(items map[planfile.Kind][]*item) {
	followRenames(items)
	k.keepPlaces(items)
	for _, it := range items[planfile.Pool] {
		want, _ := it.want.(*allotv1.Pool)
		if old, _ := it.old.(*allotv1.Pool); want != nil && old != nil && want.GetKind() != old.GetKind() {
			k.replace(items, it, "is of another kind")
		}
	}
	if len(k.mistakes) > 0 {
		return
	}
	for _, kind := range planfile.Kinds[1:] {
		for _, it := range items[kind] {
			fillDefaults(it, items[planfile.Pool])
			k.claim(it)
		}
	}
	markRemadeBlocks(items[planfile.Block])
	markRemadeHolders(items)
	poolsChange := slices.ContainsFunc(items[planfile.Pool], func(it *item) bool {
		return get(cmp.Or(it.want, it.old), "kind").String() != "mac" &&
			(it.doomed || it.isMade() || slices.Contains(it.differences(), "ranges"))
	})
	for _, it := range slices.Concat(items[planfile.Network], items[planfile.Subnet]) {
		it.untagged = it.old != nil && hasTags(it.old) && (it.doomed && it.kind == planfile.Network ||
			it.want != nil && (poolsChange || slices.ContainsFunc(it.differences(), isTagField)))
	}
}

// claim marks a record as the files' own. One that another name manages is left alone, and must agree.
func (k *comparison) claim(it *item) {
	manager := ""
	if it.old != nil {
		manager = managerOf(it.old)
	}
	if it.want == nil {
		if own := manager == k.plan.ManagedBy && (it.kind != planfile.Space || !isBuiltIn(it.name())); own && k.Prune {
			it.doomed = true
		} else if own {
			k.kept++
		}
		return
	}
	if manager != "" && manager != k.plan.ManagedBy && !k.TakeOver {
		if setManager(it.want, manager); it.isRenamed() || len(it.differences()) > 0 {
			k.fail(it, "is managed by %s, which has it otherwise: change it there, or add --take-over", manager)
		}
		it.want = nil
		return
	}
	if it.space == planfile.PublicSpace && it.old != nil && manager == "" && !it.isRenamed() && len(it.differences()) == 0 {
		it.want = nil // It may be only shared with this tenant.
		return
	}
	want, _ := it.want.(*allotv1.Allocation)
	switch old, _ := it.old.(*allotv1.Allocation); {
	case old == nil:
	case old.GetExpireTime() != nil:
		k.fail(it, "is leased to %s: release it, or make it permanent", old.GetOwner())
	case manager != k.plan.ManagedBy && (old.GetOwner() != want.GetOwner() || old.GetInterface() != want.GetInterface()):
		k.fail(it, "is held by owner %q, interface %q: choose another, or release it first", old.GetOwner(), old.GetInterface())
	}
	setManager(it.want, k.plan.ManagedBy)
}

// replace parts an item into one to delete and one to make.
func (k *comparison) replace(items map[planfile.Kind][]*item, it *item, why string) {
	switch {
	case managerOf(it.old) != k.plan.ManagedBy:
		k.fail(it, "%s in the cluster, where these files do not own it: give it another name, or make the two agree", why)
	case !k.Prune:
		k.fail(it, "%s, so it would be deleted and made again: add --prune", why)
	default:
		items[it.kind] = append(items[it.kind], &item{kind: it.kind, space: it.space, old: it.old})
		it.old = nil
	}
}

// byDepth puts blocks after the parents that the files name.
func byDepth(blocks []*item) []*item {
	const maxDepth = 256 // which ends a cycle; the cluster then finds a parent missing
	parents, depths := map[string]string{}, map[*item]int{}
	for _, it := range blocks {
		if it.want != nil {
			parents[it.name()] = planfile.ParentOf(it.want)
		}
	}
	for _, it := range blocks {
		for name := parents[it.name()]; name != "" && depths[it] < maxDepth; name = parents[name] {
			depths[it]++
		}
	}
	return slices.SortedStableFunc(slices.Values(blocks), func(a, b *item) int { return depths[a] - depths[b] })
}

// keepPlaces gives what was carved the prefix that it has, while that is of the size asked for, in its block, and no sibling's CIDR.
func (k *comparison) keepPlaces(items map[planfile.Kind][]*item) {
	extents, builders, siblings := map[string][]netip.Prefix{}, map[string]*netipx.IPSetBuilder{}, map[string]*netipx.IPSet{}
	listed := having(slices.Concat(byDepth(items[planfile.Block]), items[planfile.Subnet]), func(it *item) bool { return it.want != nil })
	for _, it := range items[planfile.Block] {
		if it.want == nil && extents[it.name()] == nil {
			extents[it.name()] = planfile.Prefixes(it.old)
		}
	}
	for _, it := range listed {
		parent := planfile.ParentOf(it.want)
		if builders[parent] == nil {
			builders[parent] = new(netipx.IPSetBuilder)
		}
		for _, p := range planfile.Prefixes(it.want) {
			builders[parent].AddPrefix(p)
		}
	}
	for parent, builder := range builders {
		siblings[parent], _ = builder.IPSet() // The prefixes are valid.
	}
	var builder netipx.IPSetBuilder
	for _, it := range slices.Concat(items[planfile.Block], items[planfile.Subnet]) {
		if it.kind == planfile.Subnet || it.source != nil && planfile.Prefixes(it.source.Record) == nil {
			for _, p := range planfile.Prefixes(it.old) {
				builder.AddPrefix(p)
			}
		}
	}
	taken, _ := builder.IPSet()
	for _, it := range listed {
		want, had, parent := planfile.Prefixes(it.want), planfile.OwnPrefixes(it.old), planfile.ParentOf(it.want)
		bits := int(it.want.(interface{ GetPrefixLength() uint32 }).GetPrefixLength())
		if it.kind == planfile.Subnet && had != nil && want == nil && bits != 0 { // It is resized where it is, if it can be.
			resized := netip.PrefixFrom(had[0].Addr(), bits)
			if resized.IsValid() && resized == resized.Masked() &&
				!slices.ContainsFunc(alloc.Merge([]netip.Prefix{resized}, had), taken.OverlapsPrefix) {
				had = []netip.Prefix{resized}
			}
		}
		switch {
		case it.old == nil:
		case want != nil:
			if it.kind == planfile.Subnet && !want[0].Overlaps(had[0]) {
				k.replace(items, it, "has another CIDR")
			}
		case bits != 0 && (len(had) != 1 || had[0].Bits() != bits):
			k.replace(items, it, "has a size that does not fit where it is")
		case !planfile.Covers(extents[parent], had) || slices.ContainsFunc(had, siblings[parent].OverlapsPrefix):
			k.replace(items, it, "has lost its place to a CIDR, or its block has changed")
		default:
			want = had
		}
		if old, ok := it.old.(*allotv1.Block); ok {
			want = alloc.Merge(append(want, planfile.Grown(old)...), nil)
		}
		if setPrefixes(it.want, want); it.kind == planfile.Block {
			extents[it.name()] = want
		}
	}
}

// setPrefixes leaves a record to be carved if there are none.
func setPrefixes(record proto.Message, prefixes []netip.Prefix) {
	if block, ok := record.(*allotv1.Block); ok && len(prefixes) > 0 {
		block.Cidrs, block.PrefixLength = planfile.Texts(prefixes), 0
	} else if subnet, ok := record.(*allotv1.Subnet); ok && len(prefixes) > 0 {
		subnet.Cidr, subnet.PrefixLength = prefixes[0].String(), 0
	}
}

// markRemadeBlocks finds those that give up room or outgrow their parent, which no update may do over what lies in them.
func markRemadeBlocks(blocks []*item) {
	byOldName := map[string]*item{}
	for _, it := range blocks {
		if it.old != nil {
			byOldName[planfile.NameOf(it.old)] = it
		}
	}
	for _, it := range blocks {
		old, _ := it.old.(*allotv1.Block)
		if !slices.Contains(it.differences(), "cidrs") || len(old.GetGrownCidrs()) > 0 || old.GetDriver() != "" {
			continue
		}
		want := planfile.Prefixes(it.want)
		it.remade = !planfile.Covers(want, planfile.Prefixes(old))
		for parent := byOldName[old.GetParent()]; parent != nil; parent = byOldName[parent.old.(*allotv1.Block).GetParent()] {
			it.remade = it.remade || !planfile.Covers(planfile.Prefixes(parent.old), want) || parent.doomed ||
				slices.Contains(parent.differences(), "cidrs")
		}
	}
}

// markRemadeHolders finds the reservations and addresses that no update can change, or that are in the way of their subnet's change.
func markRemadeHolders(items map[planfile.Kind][]*item) {
	going, shrunk := map[string]bool{}, map[string]netip.Prefix{}
	for _, it := range items[planfile.Subnet] {
		if it.doomed {
			going[planfile.NameOf(it.old)] = true
		} else if slices.Contains(it.differences(), "cidr") {
			shrunk[planfile.NameOf(it.old)] = planfile.Prefixes(it.want)[0]
		}
	}
	var builder, reserved netipx.IPSetBuilder
	var coming *netipx.IPSet
	for _, it := range slices.Concat(items[planfile.Address], items[planfile.Reservation]) {
		span, _ := alloc.ParseRange(it.name())
		if it.kind == planfile.Reservation && coming == nil {
			coming, _ = builder.IPSet() // The addresses are valid.
		}
		if it.want != nil && it.old != nil {
			subnet, differences := it.old.(interface{ GetSubnet() string }).GetSubnet(), it.differences()
			left, resized := shrunk[subnet]
			it.remade = going[subnet] || resized && (!left.Contains(span.First) || !left.Contains(span.Last)) ||
				slices.ContainsFunc(differences, isFixedField) ||
				it.kind == planfile.Reservation && (len(differences) > 0 || coming.OverlapsRange(netipx.IPRangeFrom(span.First, span.Last)))
		}
		if it.kind == planfile.Address && it.isMade() {
			builder.Add(span.First)
		} else if it.isMade() {
			reserved.Add(span.First)
		}
	}
	coming, _ = builder.IPSet()
	reserved.AddSet(coming)
	coming, _ = reserved.IPSet()
	for _, it := range items[planfile.Subnet] {
		subnet, _ := it.want.(*allotv1.Subnet)
		it.drainsLater = subnet.GetDraining() && slices.ContainsFunc(planfile.Prefixes(subnet), coming.OverlapsPrefix)
	}
}

func isFixedField(name string) bool {
	return name == "owner" || name == "interface" || name == "floating"
}
