package transfer

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file deals with addresses that a file names, and that automatic choice could give.

type located struct {
	in   *space
	addr netip.Addr
}

type mention struct {
	importfile.Mention
	located
	file int
	// server is what a subnet's options call it, if it is from there.
	server string
}

// mentions returns those of the files, in the order of their lines.
func (s *settler) mentions() (all []mention) {
	for i, file := range s.files {
		for at, m := range file.Mentions {
			m.Place = s.shown(i, m.Place)
			all = append(all, mention{Mention: m, located: located{s.space(at.Space), at.Prefix.Addr()}, file: i})
		}
	}
	slices.SortFunc(all, func(a, b mention) int { return cmp.Or(a.file-b.file, a.Line-b.Line, a.addr.Compare(b.addr)) })
	return all
}

// servers returns those that the options of new subnets name.
func (s *settler) servers() (all []mention) {
	for _, in := range s.allSpaces() {
		for _, p := range in.sorted {
			if !p.isLoose() {
				continue
			}
			e, options := p.subnets[0], p.subnets[0].GetSubnet().GetOptions()
			named := map[string][]string{
				"DNS server": options.GetDnsServers(), "NTP server": options.GetNtpServers(), "Boot server": {options.GetBootServer()},
			}
			for _, role := range slices.Sorted(maps.Keys(named)) {
				for _, text := range named[role] {
					// In a subnet of the cluster it may have a holder or a reservation by now.
					if addr, err := netip.ParseAddr(text); err == nil && in.subnetOf(addr) != nil && in.subnetOf(addr).oldSubnet == nil {
						all = append(all, mention{importfile.Mention{Place: e.at}, located{in, addr}, e.file, role})
					}
				}
			}
		}
	}
	return all
}

// settleMentions reserves servers, tells of what remarks name, and asks once about each column that is not understood.
func (s *settler) settleMentions() {
	all, free := append(s.servers(), s.mentions()...), map[located]bool{}
	for _, in := range s.spaces {
		in.ranges = nil
	}
	for _, m := range all {
		if subnet := m.in.subnetOf(m.addr); subnet != nil && subnet.chooses(m.addr) && !m.in.isInRange(m.addr) {
			free[m.located] = true
		}
	}
	if len(free) == 0 {
		return
	}
	for a := range s.addresses() {
		delete(free, located{a.in, a.addr})
	}
	asked := map[[2]string]bool{}
	for _, m := range all {
		switch column := [2]string{m.File, m.Column}; {
		case !free[m.located]:
		case m.server != "":
			reservation := &allotv1.Reservation{Space: m.in.name, Address: m.addr.String(), Description: m.server}
			record := &allotv1.Record{Kind: &allotv1.Record_Reservation{Reservation: reservation}}
			s.edited = append(s.edited, &entry{Record: record, file: m.file, at: m.Place})
			s.name(m.file, "servers that options name, and that are reserved since no row holds them", m.addr)
			delete(free, m.located)
		case m.Remark:
			s.name(m.file, "addresses that are free, though a description names them", m.addr)
		case !asked[column]:
			asked[column] = true
			s.plan.addProblem(m.Place, m.Question(m.addr.String()))
		}
	}
}

// isInRange reports whether one of the files' reserved ranges has an address.
func (in *space) isInRange(a netip.Addr) bool {
	ranges := in.sortedRanges()
	next, found := slices.BinarySearchFunc(ranges, a, startsAt)
	return found || next > 0 && ranges[next-1].Contains(a)
}

func startsAt(r alloc.Range, a netip.Addr) int { return r.First.Compare(a) }

// chooses reports whether a subnet would give an address if nobody held it.
func (p *prefix) chooses(a netip.Addr) bool {
	has := func(texts []string) bool {
		return slices.ContainsFunc(texts, func(text string) bool {
			span, err := alloc.ParseRange(text)
			return err == nil && span.Contains(a)
		})
	}
	gateway, _ := p.findGateway()
	return p.isUsable(a) && a != gateway && !p.any(func(n *allotv1.Subnet) bool {
		return n.GetDraining() || has(n.GetExclude()) || len(n.GetRanges()) > 0 && !has(n.GetRanges())
	})
}
