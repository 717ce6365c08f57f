package importfile

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file is how the reader of a source adds records, at the current line. A space is "" for the import's own, or comes from
// declareSpace. Leases go through keepLease.

// addSubnet adds one that may yet become a block or a reserved range, unless hint.Holds. Its name may be any text, or none.
func (s *recordSet) addSubnet(subnet *allotv1.Subnet, prefix netip.Prefix, hint LoosePrefix) {
	subnet.Cidr = prefix.String()
	subnet.Name, subnet.Labels = s.nameFor(subnet.GetSpace(), subnet.GetName(), prefix, subnet.GetLabels())
	if s.keep(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}}, subnet.GetSpace(), prefix, false) {
		s.Loose[Located{subnet.GetSpace(), prefix}] = hint
	}
}

// addBlock adds one of one prefix. Its name may be any text, or none.
func (s *recordSet) addBlock(block *allotv1.Block, prefix netip.Prefix) {
	block.Name, block.Labels = s.nameFor(block.GetSpace(), block.GetName(), prefix, block.GetLabels())
	block.Name, block.Cidrs = cmp.Or(block.GetName(), BlockName(prefix)), []string{prefix.String()}
	s.keep(&allotv1.Record{Kind: &allotv1.Record_Block{Block: block}}, block.GetSpace(), prefix, false)
}

// nameFor returns a valid name that no other prefix of the file has, or "". Where that is not the text, a label keeps the text.
func (s *recordSet) nameFor(space, text string, prefix netip.Prefix, labels map[string]string) (string, map[string]string) {
	name := toName(text)
	if _, err := netip.ParseAddr(name); err == nil { // It would be taken for an address.
		name = ""
	}
	id := identity{kind: "name", space: space, name: name}
	if first, taken := s.named[id]; !taken {
		s.named[id] = prefix
	} else if name != "" && first != prefix {
		place := "-" + nameOfPrefix.Replace(prefix.String())
		name = name[:min(len(name), maxNameBytes-len(place))] + place
	}
	if name != text {
		if labels == nil {
			labels = map[string]string{}
		}
		labels["name"] = oneLine(text)
		s.noteRow(`names respelled to fit, with the original in the label "name"`)
	}
	return name, labels
}

// addAllocation adds a permanent one. Without an owner, its hostname or its MAC stands in.
func (s *recordSet) addAllocation(a *allotv1.Allocation, addr netip.Addr) {
	a.Address = addr.String()
	a.Owner = cmp.Or(a.GetOwner(), a.GetHostname(), apitext.UnknownOwner(cmp.Or(a.GetMac(), a.GetAddress())))
	s.keep(&allotv1.Record{Kind: &allotv1.Record_Allocation{Allocation: a}}, a.GetSpace(), netip.PrefixFrom(addr, addr.BitLen()), false)
}

// addReservation keeps an address for a MAC or an owner, or with neither from everybody.
func (s *recordSet) addReservation(r *allotv1.Reservation, addr netip.Addr) {
	r.Address = addr.String()
	s.keep(&allotv1.Record{Kind: &allotv1.Record_Reservation{Reservation: r}}, r.GetSpace(), netip.PrefixFrom(addr, addr.BitLen()), false)
}

// addReservedRange keeps a part of one subnet from automatic choice. Addresses in it may have holders and reservations.
func (s *recordSet) addReservedRange(r *allotv1.Reservation, span alloc.Range) {
	r.Address = span.First.String() + "-" + span.Last.String()
	s.keep(&allotv1.Record{Kind: &allotv1.Record_Reservation{Reservation: r}}, r.GetSpace(),
		netip.PrefixFrom(span.First, span.First.BitLen()), true)
}

// ChooseNothing keeps a subnet from choosing any address by itself, as one without ranges would. It gets a range that has none to
// give, or where there is no such range it drains.
func ChooseNothing(subnet *allotv1.Subnet, prefix netip.Prefix) {
	subnet.Ranges = []string{prefix.Addr().String()}
	subnet.Draining = subnet.GetDraining() || subnet.GetUseFirstAndLast() || alloc.Usable(prefix).Contains(prefix.Addr())
}

// setRouters makes the first a subnet's gateway, and keeps the others from being given.
func setRouters(subnet *allotv1.Subnet, prefix netip.Prefix, routers []netip.Addr) {
	for i, router := range routers {
		if i == 0 {
			subnet.Gateway = router.String()
		} else if prefix.Contains(router) && router != routers[0] {
			subnet.Exclude = append(subnet.Exclude, router.String())
		}
	}
}
