package planfile

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file has the rules that files show by themselves. The cluster checks the rest in a dry run.

// Prefixes returns the CIDRs of a block or a subnet, and none for one that is carved or for another kind.
func Prefixes(record any) (prefixes []netip.Prefix) {
	var cidrs []string
	switch record := record.(type) {
	case *allotv1.Block:
		cidrs = record.GetCidrs()
	case *allotv1.Subnet:
		cidrs = []string{record.GetCidr()}
	}
	for _, cidr := range cidrs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// Grown returns the prefixes that a block has grown.
func Grown(block *allotv1.Block) []netip.Prefix {
	return Prefixes(&allotv1.Block{Cidrs: block.GetGrownCidrs()})
}

// OwnPrefixes is [Prefixes] without those.
func OwnPrefixes(record any) []netip.Prefix {
	if block, ok := record.(*allotv1.Block); ok && len(block.GetGrownCidrs()) > 0 {
		return alloc.Merge(Prefixes(block), Grown(block))
	}
	return Prefixes(record)
}

// Covers reports whether all of inner lies in outer, which is merged.
func Covers(outer, inner []netip.Prefix) bool {
	return !slices.ContainsFunc(inner, func(p netip.Prefix) bool {
		return !slices.ContainsFunc(outer, func(o netip.Prefix) bool { return o.Bits() <= p.Bits() && o.Contains(p.Addr()) })
	})
}

// Texts returns the CIDRs of prefixes.
func Texts(prefixes []netip.Prefix) (cidrs []string) {
	for _, p := range prefixes {
		cidrs = append(cidrs, p.String())
	}
	return cidrs
}

// ParentOf returns the name of the block that a block or a subnet says that it lies in.
func ParentOf(record any) string {
	if block, ok := record.(*allotv1.Block); ok {
		return cmp.Or(block.GetParent(), block.GetGrowth().GetGrowFrom())
	}
	subnet, _ := record.(*allotv1.Subnet)
	return subnet.GetBlock()
}

// place puts an item into the one that lists it, and sees that it says where it lies.
func (r *reader) place(item, outer *Item) {
	name, own, around := NameOf(item.Record), Prefixes(item.Record), Prefixes(outer.Record)
	var parent *string
	var bits uint32
	switch record := item.Record.(type) {
	case *allotv1.Block:
		parent, bits, record.Cidrs = &record.Parent, record.GetPrefixLength(), Texts(alloc.Merge(own, nil))
	case *allotv1.Subnet:
		parent, bits = &record.Block, record.GetPrefixLength()
	case *allotv1.Allocation:
		if record.GetOwner() == "" {
			r.failAt(item.Place, "this address needs an owner")
		}
	}
	if parent != nil && outer.Kind == Block {
		if *parent != "" && *parent != NameOf(outer.Record) {
			r.failAt(item.Place, "%s is listed in block %s, and names %s: keep one", name, NameOf(outer.Record), *parent)
		}
		*parent = NameOf(outer.Record)
	}
	span, _ := alloc.ParseRange(name)
	switch {
	case name == "":
		r.failAt(item.Place, "this %s needs %s", item.Kind, map[bool]string{true: "a name", false: "an address"}[item.Kind.IsNamed()])
	case parent != nil && own == nil && ParentOf(item.Record) == "":
		r.failAt(item.Place, "%s %s needs a CIDR, or a block to be carved from", item.Kind, name)
	case own != nil && bits != 0 && (len(own) > 1 || own[0].Bits() != int(bits)):
		r.failAt(item.Place, "%s %s has a CIDR and another prefixLength: keep one", item.Kind, name)
	case around != nil && !Covers(around, own),
		around != nil && !item.Kind.IsNamed() && (!around[0].Contains(span.First) || !around[0].Contains(span.Last)):
		r.failAt(item.Place, "%s %s lies outside %s %s, in which it is listed", item.Kind, name, outer.Kind, NameOf(outer.Record))
	}
}

// check refuses two items for one record. A space may come up again with only its name.
func (r *reader) check() {
	type identity struct {
		kind        Kind
		space, what string
	}
	first := map[identity]*Item{}
	claim := func(item *Item, what string) {
		id := identity{item.Kind, item.Space, what}
		if other := first[id]; other != nil {
			r.failAt(item.Place, "%s %s is also at %s: keep one", item.Kind, what, other.Place)
		}
		first[id] = cmp.Or(first[id], item)
	}
	var bare []*Item
	r.plan.Items = slices.DeleteFunc(r.plan.Items, func(item *Item) bool {
		if item.IsBareSpace() {
			bare = append(bare, item)
			return true
		}
		if claim(item, NameOf(item.Record)); item.RenamedFrom != "" {
			claim(item, renamedFromKey+" "+item.RenamedFrom)
		}
		if subnet, ok := item.Record.(*allotv1.Subnet); ok && subnet.GetCidr() != "" {
			claim(item, subnet.GetCidr())
		}
		return false
	})
	for _, item := range bare {
		if id := (identity{Space, "", NameOf(item.Record)}); first[id] == nil {
			first[id], r.plan.Items = item, append(r.plan.Items, item)
		}
	}
}

// IsBareSpace reports whether it is a space that has only its name.
func (item *Item) IsBareSpace() bool {
	space, ok := item.Record.(*allotv1.Space)
	return ok && item.RenamedFrom == "" && space.GetDescription() == "" && len(space.GetLabels()) == 0
}
