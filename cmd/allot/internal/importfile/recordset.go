package importfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// recordSet has what the tables of one file share, and decides what depends on other rows.
type recordSet struct {
	*File
	// rows wait for the end of the file, since a later one can change an earlier one.
	rows      []Row
	sawHeader bool
	kept      map[identity]int
	// inferred lists the rows that did not state their kind.
	inferred []int
	prefixes []prefixRow
	declared map[identity]declaration
	implied  map[netip.Prefix]bool
}

type identity struct {
	kind, space, name string
	prefix            netip.Prefix
}

type prefixRow struct {
	space    string
	prefix   netip.Prefix
	row      int
	explicit bool
}

// declaration is how a space or network was spelled where it first came up.
type declaration struct {
	text, rd string
	at       Place
}

func newRecordSet(f *File) *recordSet {
	return &recordSet{File: f, kept: map[identity]int{}, declared: map[identity]declaration{}, implied: map[netip.Prefix]bool{}}
}

func (s *recordSet) add(record *allotv1.Record) { s.rows = append(s.rows, Row{s.at, record}) }

// keep adds a record unless it repeats another, and returns false if it contradicts one.
func (s *recordSet) keep(record *allotv1.Record, space string, prefix netip.Prefix, explicit bool) bool {
	_, kind := resourceOf(record)
	id := identity{kind, space, cmp.Or(record.GetBlock().GetName(), record.GetReservation().GetAddress()), prefix}
	if i, again := s.kept[id]; again {
		if first := s.rows[i]; !proto.Equal(first.Record, record) {
			if !explicit && share(first.Record.GetAllocation(), record.GetAllocation()) {
				s.noteRow("rows that joined an earlier one as members of a shared address, which keeps the details that all agree on")
				return true
			}
			what := prefix.String()
			if prefix.IsSingleIP() {
				what = prefix.Addr().String()
			}
			s.problem("%s is also on %s, with other details: keep one, or give each its own space", what, first.relativeTo(s.at))
			return false
		}
		s.noteRow("repeated rows passed over")
		return true
	}
	s.kept[id] = len(s.rows)
	if kind == "subnet" || kind == "block" {
		s.prefixes = append(s.prefixes, prefixRow{space, prefix, len(s.rows), explicit})
	} else if !explicit {
		s.inferred = append(s.inferred, len(s.rows))
	}
	s.add(record)
	return true
}

func (s *recordSet) addTitleSubnet(prefix netip.Prefix, line int) {
	s.notes.add("subnets taken from title rows", prefix.String())
	if _, listed := s.kept[identity{kind: "subnet", prefix: prefix}]; !listed {
		line, s.at.Line = s.at.Line, line
		s.keep(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: &allotv1.Subnet{Cidr: prefix.String()}}}, "", prefix, false)
		s.at.Line = line
	}
}

func (s *recordSet) noteImpliedSubnet(subnet netip.Prefix) {
	if !s.implied[subnet] {
		s.implied[subnet] = true
		s.notes.add("an address does not create its subnet, so these must exist or be imported too", subnet.String())
	}
}

func (s *recordSet) declareSpace(text, rd string, explicit bool) string {
	name, fresh := s.declare("space", "", text, rd, explicit)
	if fresh && name != "default" && name != "public" {
		s.add(&allotv1.Record{Kind: &allotv1.Record_Space{Space: &allotv1.Space{Name: name}}})
	}
	if rd != "" {
		s.notes.add("route distinguishers not used", quote(rd))
	}
	return name
}

func (s *recordSet) declareNetwork(space, text string, explicit bool) string {
	name, fresh := s.declare("network", space, text, "", explicit)
	if fresh {
		s.add(&allotv1.Record{Kind: &allotv1.Record_Network{Network: &allotv1.Network{Name: name, Space: space}}})
	}
	return name
}

// declare refuses names that differ only in case or a closing dot, which are more likely a
// slip than two things, unless the row states its kind.
func (s *recordSet) declare(kind, space, text, rd string, explicit bool) (name string, fresh bool) {
	if name = toName(text); name == "" {
		s.problem("%s cannot name a %s: use letters from a to z, digits, '.', '_' and '-'", quote(text), kind)
		return "", false
	}
	id := identity{kind: kind, space: space, name: name}
	if !explicit {
		id.name = strings.ToLower(strings.TrimRight(name, "."))
	}
	first, known := s.declared[id]
	switch {
	case !known || first.text == text && first.rd == "" && rd != "":
		if s.declared[id] = (declaration{text, rd, s.at}); name != text {
			s.notes.add("names respelled to fit", quote(text)+" as "+name)
		}
	case first.text != text || rd != "" && rd != first.rd:
		s.problem("%s here and %s on %s may or may not be one %s: spell them alike, or rename one",
			quote(trim(text+" "+rd)), quote(trim(first.text+" "+first.rd)), first.at.relativeTo(s.at), kind)
	}
	return name, !known
}

func (s *recordSet) finish() {
	if s.at.Line = 0; !s.sawHeader {
		s.notes = nil
		s.problem(`no row names the columns: ` +
			`add a header with "CIDR" for subnets or "Address" for addresses, parted by commas, semicolons, tabs or '|'`)
	} else if len(s.rows) == 0 && len(s.Problems) == 0 {
		s.notes.add("it has a header, but nothing to import", "")
	}
	s.findBlocks()
	s.readVLANs()
	s.nameInterfaces()
	for _, row := range s.rows {
		s.emit(row)
	}
}

// findBlocks turns the subnets that contain others into blocks.
func (s *recordSet) findBlocks() {
	slices.SortFunc(s.prefixes, func(x, y prefixRow) int {
		return cmp.Or(strings.Compare(x.space, y.space), x.prefix.Compare(y.prefix), x.row-y.row)
	})
	for i, outer := range s.prefixes {
		row := &s.rows[outer.row]
		subnet := row.Record.GetSubnet()
		if subnet == nil || outer.explicit {
			continue
		}
		next := i + 1
		for next < len(s.prefixes) && s.prefixes[next].space == outer.space && s.prefixes[next].prefix == outer.prefix {
			next++
		}
		if next == len(s.prefixes) || s.prefixes[next].space != outer.space || !outer.prefix.Contains(s.prefixes[next].prefix.Addr()) {
			continue
		}
		s.at = row.Place
		block, fits := asBlock(subnet)
		if !fits {
			inner := s.rows[s.prefixes[next].row]
			s.problem("%s contains %s on %s, yet has a subnet's settings, such as a gateway: "+
				"correct the overlap, or remove them to make it a block",
				outer.prefix, s.prefixes[next].prefix, inner.relativeTo(s.at))
			continue
		}
		s.noteRow("prefixes that became blocks, since they contain others")
		block.Name = cmp.Or(block.GetName(), blockName(outer.prefix))
		row.Record.Kind = &allotv1.Record_Block{Block: block}
	}
}

// asBlock copies the fields that the two kinds share, and reports whether the subnet has no others.
func asBlock(subnet *allotv1.Subnet) (*allotv1.Block, bool) {
	block := &allotv1.Block{Cidrs: []string{subnet.GetCidr()}}
	for field, value := range subnet.ProtoReflect().Range {
		shared := block.ProtoReflect().Descriptor().Fields().ByName(field.Name())
		if shared != nil && !slices.Contains(exportOnlyFields, string(field.Name())) {
			block.ProtoReflect().Set(shared, value)
		} else if field.Name() != "cidr" {
			return nil, false
		}
	}
	return block, true
}

// nameInterfaces keeps apart the addresses of an owner that has several. Those with one
// MAC stay together, since on a network a MAC belongs to one interface.
func (s *recordSet) nameInterfaces() {
	type holder struct{ space, owner, mac string }
	each := func(visit func(h holder, line int, address string, iface *string)) {
		for _, i := range s.inferred {
			row := s.rows[i]
			if a := row.Record.GetAllocation(); a != nil && a.GetInterface() == "" {
				visit(holder{a.GetSpace(), a.GetOwner(), a.GetMac()}, row.Line, a.GetAddress(), &a.Interface)
			} else if r := row.Record.GetReservation(); r.GetOwner() != "" && r.GetInterface() == "" {
				visit(holder{r.GetSpace(), r.GetOwner(), ""}, row.Line, r.GetAddress(), &r.Interface)
			}
		}
	}
	counts, byMAC := map[[2]string]int{}, map[holder]string{}
	each(func(h holder, _ int, _ string, _ *string) { counts[[2]string{h.space, h.owner}]++ })
	each(func(h holder, line int, address string, iface *string) {
		if counts[[2]string{h.space, h.owner}] == 1 {
			return
		}
		if *iface = cmp.Or(byMAC[h], address); h.mac != "" {
			byMAC[h] = *iface
		}
		s.notes.countRow("an owner has several rows and no interface, so the address is the interface", line)
	})
}
