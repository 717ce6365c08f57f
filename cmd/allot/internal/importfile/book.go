package importfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// book has what the tables of one file share, and settles what depends on other rows.
type book struct {
	*reader
	sawHeader bool
	kept      map[identity]int
	// inferred lists the rows that did not state their kind.
	inferred []int
	prefixes []prefixRow
	declared map[identity]declaration
	implied  map[netip.Prefix]bool
	// ranged counts the addresses that came from ranges.
	ranged int
}

type identity struct {
	kind, space, name string
	prefix            netip.Prefix
}

type prefixRow struct {
	space   string
	prefix  netip.Prefix
	row     int
	literal bool
}

// declaration is how a space or network was spelled where it first came up.
type declaration struct {
	text, rd string
	at       place
}

func newBook(r *reader) *book {
	return &book{reader: r, kept: map[identity]int{}, declared: map[identity]declaration{}, implied: map[netip.Prefix]bool{}}
}

// keep adds a record unless it repeats another, and returns false if it contradicts one.
func (b *book) keep(record *allotv1.Record, space string, prefix netip.Prefix, literal bool) bool {
	_, kind := resourceOf(record)
	id := identity{kind, space, record.GetBlock().GetName(), prefix}
	if i, again := b.kept[id]; again {
		if first := b.rows[i]; !proto.Equal(first.Record, record) {
			what := prefix.String()
			if prefix.IsSingleIP() {
				what = prefix.Addr().String()
			}
			b.problem("%s is also on %s, with other details: keep one, or give each its own space", what, place{first.File, first.Line}.from(b.place))
			return false
		}
		b.noteRow("repeated rows passed over")
		return true
	}
	b.kept[id] = len(b.rows)
	if kind == "subnet" || kind == "block" {
		b.prefixes = append(b.prefixes, prefixRow{space, prefix, len(b.rows), literal})
	} else if !literal {
		b.inferred = append(b.inferred, len(b.rows))
	}
	b.add(record)
	return true
}

func (b *book) addTitleSubnet(prefix netip.Prefix, line int) {
	b.notes.add("subnets taken from title rows", prefix.String())
	if _, listed := b.kept[identity{kind: "subnet", prefix: prefix}]; !listed {
		line, b.line = b.line, line
		b.keep(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: &allotv1.Subnet{Cidr: prefix.String()}}}, "", prefix, false)
		b.line = line
	}
}

func (b *book) imply(subnet netip.Prefix) {
	if !b.implied[subnet] {
		b.implied[subnet] = true
		b.notes.add("an address does not create its subnet, so these must exist or be imported too", subnet.String())
	}
}

func (b *book) declareSpace(text, rd string, literal bool) string {
	name, fresh := b.declare("space", "", text, rd, literal)
	if fresh && name != "default" && name != "public" {
		b.add(&allotv1.Record{Kind: &allotv1.Record_Space{Space: &allotv1.Space{Name: name}}})
	}
	if rd != "" {
		b.notes.add("route distinguishers not used", quote(rd))
	}
	return name
}

func (b *book) declareNetwork(space, text string, literal bool) string {
	name, fresh := b.declare("network", space, text, "", literal)
	if fresh {
		b.add(&allotv1.Record{Kind: &allotv1.Record_Network{Network: &allotv1.Network{Name: name, Space: space}}})
	}
	return name
}

// declare refuses names that differ only in case or a closing dot, which are more likely a
// slip than two things, unless the row is literal.
func (b *book) declare(kind, space, text, rd string, literal bool) (name string, fresh bool) {
	if name = toName(text); name == "" {
		b.problem("%s cannot name a %s: use letters from a to z, digits, '.', '_' and '-'", quote(text), kind)
		return "", false
	}
	id := identity{kind: kind, space: space, name: name}
	if !literal {
		id.name = strings.ToLower(strings.TrimRight(name, "."))
	}
	first, known := b.declared[id]
	switch {
	case !known || first.text == text && first.rd == "" && rd != "":
		if b.declared[id] = (declaration{text, rd, b.place}); name != text {
			b.notes.add("names respelled to fit", quote(text)+" as "+name)
		}
	case first.text != text || rd != "" && rd != first.rd:
		b.problem("%s here and %s on %s may or may not be one %s: spell them alike, or rename one",
			quote(trim(text+" "+rd)), quote(trim(first.text+" "+first.rd)), first.at.from(b.place), kind)
	}
	return name, !known
}

func (b *book) finish() {
	if b.line = 0; !b.sawHeader {
		b.notes = notebook{}
		b.problem(`no row names the columns: add a header with "CIDR" for subnets or "Address" for addresses, parted by commas, semicolons, tabs or '|'`)
	} else if len(b.rows) == 0 && len(b.report.Problems) == 0 {
		b.notes.add("it has a header, but nothing to import", "")
	}
	b.findBlocks()
	b.nameInterfaces()
}

// findBlocks turns the subnets that contain others into blocks.
func (b *book) findBlocks() {
	slices.SortFunc(b.prefixes, func(x, y prefixRow) int {
		return cmp.Or(strings.Compare(x.space, y.space), x.prefix.Addr().Compare(y.prefix.Addr()), x.prefix.Bits()-y.prefix.Bits(), x.row-y.row)
	})
	for i, outer := range b.prefixes {
		row := &b.rows[outer.row]
		subnet := row.Record.GetSubnet()
		if subnet == nil || outer.literal {
			continue
		}
		next := i + 1
		for next < len(b.prefixes) && b.prefixes[next].space == outer.space && b.prefixes[next].prefix == outer.prefix {
			next++
		}
		if next == len(b.prefixes) || b.prefixes[next].space != outer.space || !outer.prefix.Contains(b.prefixes[next].prefix.Addr()) {
			continue
		}
		b.place = place{row.File, row.Line}
		if !proto.Equal(subnet, &allotv1.Subnet{Name: subnet.GetName(), Cidr: subnet.GetCidr(), Space: subnet.GetSpace(), Labels: subnet.GetLabels()}) {
			inner := b.rows[b.prefixes[next].row]
			b.problem("%s contains %s on %s, yet has a subnet's settings, such as a gateway: correct the overlap, or remove them to make it a block",
				outer.prefix, b.prefixes[next].prefix, place{inner.File, inner.Line}.from(b.place))
			continue
		}
		b.noteRow("prefixes that became blocks, since they contain others")
		row.Record.Kind = &allotv1.Record_Block{Block: &allotv1.Block{
			Name: cmp.Or(subnet.GetName(), blockName(outer.prefix)), Cidrs: []string{subnet.GetCidr()}, Space: subnet.GetSpace(), Labels: subnet.GetLabels(),
		}}
	}
}

// nameInterfaces keeps apart the addresses of an owner that has several. Those with one
// MAC stay together, since on a network a MAC belongs to one interface.
func (b *book) nameInterfaces() {
	type holder struct{ space, owner, mac string }
	each := func(visit func(h holder, line int, address string, iface *string)) {
		for _, i := range b.inferred {
			row := b.rows[i]
			if a := row.Record.GetAllocation(); a != nil && a.GetInterface() == "" {
				visit(holder{a.GetSpace(), a.GetOwner(), a.GetMac()}, row.Line, a.GetAddress(), &a.Interface)
			} else if pin := row.Record.GetReservation(); pin.GetOwner() != "" && pin.GetInterface() == "" {
				visit(holder{pin.GetSpace(), pin.GetOwner(), ""}, row.Line, pin.GetAddress(), &pin.Interface)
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
		b.notes.countRow("an owner has several rows and no interface, so the address is the interface", line)
	})
}
