package transfer

import (
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file finds each address its subnet.

// An address is the row of an allocation or a reservation. Of a range, it has the first.
type address struct {
	*row
	in   *space
	addr netip.Addr
	// owner is that of an allocation.
	owner []byte
	// reservation is nil for an allocation.
	reservation *allotv1.Reservation
}

func (a address) isRange() bool { return strings.ContainsAny(a.reservation.GetAddress(), "-/") }

// edgeWords are the owners of the rows that a sheet has for a subnet's first and last address.
var edgeWords = regexp.MustCompile(`(?i)^(imported:|net$|network|subnet|broadcast|bcast|reserved|$)`)

// addresses yields those of all files but exports.
func (s *settler) addresses() iter.Seq[address] {
	return func(yield func(address) bool) {
		var in *space
		for r := range s.rows() {
			a, ok := r.data.Allocation()
			if !ok || s.isExport(s.fileOf(*r)) {
				continue
			}
			if in == nil || in.name != string(a.Space) && (len(a.Space) > 0 || in.name != s.Space) {
				in = s.space(string(a.Space))
			}
			if addr, err := netip.ParseAddr(string(a.Address)); err == nil && !yield(address{row: r, in: in, addr: addr, owner: a.Owner}) {
				return
			}
		}
		for _, in := range s.allSpaces() {
			for _, e := range in.reserved {
				span, err := alloc.ParseRange(e.GetReservation().GetAddress())
				if err == nil && e.row != nil && e.row.data != nil && !s.isExport(e.file) &&
					!yield(address{row: e.row, in: in, addr: span.First, reservation: e.GetReservation()}) {
					return
				}
			}
		}
	}
}

// placeAddresses makes the subnets that addresses need and no file lists.
func (s *settler) placeAddresses() {
	if !slices.ContainsFunc(s.allSpaces(), func(in *space) bool {
		return len(in.masks.values) > 0 || slices.ContainsFunc(in.sorted, func(p *prefix) bool { return p.wasSubnet })
	}) {
		return
	}
	for a := range s.addresses() {
		if a.in.subnetOf(a.addr) != nil {
			continue
		}
		var mask netip.Prefix
		for mask = range a.in.masks.around(a.addr) { // The last is the widest.
		}
		switch block := a.in.prefixes.innermost(a.addr); {
		case mask.IsValid() && (alloc.Usable(mask).Contains(a.addr) || a.isRange()):
			s.makeSubnet(a, mask)
		case !mask.IsValid() && block != nil && block.wasSubnet:
			s.makeSubnet(a, netip.PrefixFrom(a.addr, a.addr.BitLen()))
		}
	}
}

// makeSubnet takes as much of a mask as is free. Nothing says which of its other addresses are, so it chooses none.
func (s *settler) makeSubnet(a address, mask netip.Prefix) {
	free := mask
	for a.in.hasPrefixInside(free) {
		free, _ = a.addr.Prefix(free.Bits() + 1)
	}
	subnet := &allotv1.Subnet{
		Space: a.in.name, Cidr: free.String(), Gateway: apitext.NoGateway, GatewayAssumed: true, UseFirstAndLast: free != mask,
	}
	importfile.ChooseNothing(subnet, free)
	e := s.create(a.row, &allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}})
	a.in.subnets.put(free, &prefix{Prefix: free, subnets: []*entry{e}})
	s.count(e.file, "subnets made for addresses, which choose no address by themselves since no file lists them")
}

func (in *space) hasPrefixInside(outer netip.Prefix) bool {
	next, found := slices.BinarySearchFunc(in.sorted, outer, func(p *prefix, outer netip.Prefix) int { return p.Compare(outer) })
	if found {
		next++
	}
	return next < len(in.sorted) && outer.Contains(in.sorted[next].Addr())
}

// settleHolders runs once the leases are there too.
func (s *settler) settleHolders() {
	s.dropScattered()
	s.takeNamedGateways()
	pinned := map[netip.Addr]bool{}
	for _, e := range s.known("").reserved {
		if addr, err := netip.ParseAddr(e.GetReservation().GetAddress()); err == nil && addr.Is6() && e.GetReservation().GetMac() != "" {
			pinned[addr] = true
		}
	}
	for a := range s.addresses() {
		switch subnet := a.in.subnetOf(a.addr); {
		case subnet == nil:
			if a.in.masks.innermost(a.addr) {
				s.plan.addProblem(s.plan.place(a.row), fmt.Sprintf("%s is the network or broadcast address of its mask: "+
					"remove the row, or title its column CIDR if it lists subnets", a.addr))
				s.drop(a.row)
			}
		case !subnet.isUsable(a.addr) && !a.isRange() && edgeWords.MatchString(string(a.owner)+a.reservation.GetOwner()):
			s.name(s.fileOf(*a.row), "rows for network and broadcast addresses passed over", a.addr)
			s.drop(a.row)
		case pinned[a.addr] && strings.HasPrefix(string(a.owner), "dhcp:duid:"): // It has no MAC, so it would be taken for another's.
			s.count(s.fileOf(*a.row), "leases passed over, since their address is reserved for a MAC")
			s.drop(a.row)
		default:
			if subnet.weigh(a); strings.HasPrefix(string(a.owner), "dhcp:") && !subnet.isDynamic() {
				s.count(s.fileOf(*a.row), `leases that allot-dhcp renews only after "allot subnet update NAME --dhcp-dynamic"`)
			}
		}
	}
	for _, in := range s.allSpaces() {
		for _, cidr := range slices.SortedFunc(maps.Keys(in.subnets.values), netip.Prefix.Compare) {
			s.settleGateway(in, in.subnets.values[cidr])
		}
	}
	s.settleMentions()
}

func (p *prefix) isDynamic() bool {
	return p.any(func(n *allotv1.Subnet) bool { return n.GetOptions().GetDhcpDynamic() })
}

// any reports whether a row or the cluster says something of a subnet.
func (p *prefix) any(says func(*allotv1.Subnet) bool) bool {
	return says(p.oldSubnet) || slices.ContainsFunc(p.subnets, func(e *entry) bool { return says(e.GetSubnet()) })
}

func (p *prefix) isUsable(a netip.Addr) bool {
	return alloc.Usable(p.Prefix).Contains(a) || p.any((*allotv1.Subnet).GetUseFirstAndLast)
}

// dropScattered passes over the names of hosts files and zones that cannot or need not hold anything.
func (s *settler) dropScattered() {
	if !slices.ContainsFunc(s.files, func(f *importfile.File) bool { return f.Scattered }) {
		return
	}
	onlyNames := func(file int) bool { return s.files[file].Format == "hosts" || s.files[file].Format == "zone" }
	held := map[located]bool{}
	for a := range s.addresses() {
		if !onlyNames(s.fileOf(*a.row)) && (a.reservation == nil || a.reservation.GetMac()+a.reservation.GetOwner() != "") {
			held[located{a.in, a.addr}] = true
		}
	}
	for a := range s.addresses() {
		file := s.fileOf(*a.row)
		switch subnet := a.in.subnetOf(a.addr); {
		case !s.files[file].Scattered:
			continue
		case subnet == nil && s.plan.Files[file].Records == 1 && s.counts[topic{file, heldElsewhere}] == 0:
			s.plan.addProblem(importfile.Place{File: s.plan.Files[file].Name},
				"none of its addresses is in a known subnet: check --tenant and --space, or add a file of subnets to this command")
		case subnet == nil:
			s.name(file, "addresses passed over, since they are in no known subnet", a.addr)
		case onlyNames(file) && !subnet.isUsable(a.addr):
			s.count(file, "names of network and broadcast addresses passed over")
		case onlyNames(file) && held[located{a.in, a.addr}]:
			s.count(file, heldElsewhere)
		default:
			continue
		}
		s.drop(a.row)
	}
}

const heldElsewhere = "names passed over, since another file has a holder for their address"
