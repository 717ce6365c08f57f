package importfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// defaultOwner begins the owner of an address whose row names nobody.
const defaultOwner = "imported:"

var freeWords = strings.Fields("free available unused unassigned notinuse notused spare vacant")

// row reads one row of data.
type row struct {
	*sheet
	h     *header
	cells []string
	// explicit says that the row states its kind, so nothing in it is a guess or gets a default.
	explicit bool
	record   *allotv1.Record
	resource protoreflect.Message
	labels   map[string]string
	// subnet is what the sheet says that the row's address lies in, if anything.
	subnet netip.Prefix
}

var subnetKinds, addressKinds = []string{"subnet", "block"}, []string{"allocation", "reservation"}

// newRecord takes one of those kinds.
func newRecord(kind string) *allotv1.Record {
	if kind == "allocation" {
		return &allotv1.Record{Kind: &allotv1.Record_Allocation{Allocation: new(allotv1.Allocation)}}
	}
	record := new(allotv1.Record)
	record.ProtoReflect().Mutable(record.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(kind)))
	return record
}

func (r *row) cell(i int) string {
	text := cellAt(r.cells, i)
	switch {
	case r.explicit:
		return unescapeFormula(text)
	case text == "" || len(text) <= maxPlaceholderBytes && slices.Contains(placeholders, text):
		return ""
	}
	return norm.NFC.String(unescapeFormula(text))
}

func (r *row) cellProblem(i int, err error) { r.problem("column %s: %v", quote(r.h.titles[i]), err) }

func (r *row) read() {
	h := r.h
	kinds := subnetKinds
	if h.addresses {
		kinds = addressKinds
	}
	kind, status := strings.ToLower(r.cell(h.kind)), strings.ToLower(r.cell(h.status))
	r.explicit = kind != ""
	switch {
	case r.explicit && !slices.Contains(kinds, kind):
		r.problem("column %s: %s is no kind of this sheet; write %s or %s", quote(h.titles[h.kind]), quote(kind), kinds[0], kinds[1])
		return
	case r.cell(h.key) == "":
		r.problem("column %s is empty: fill it in, or remove the row", quote(h.titles[h.key]))
		return
	case r.explicit:
	case slices.Contains(freeWords, fold(status)):
		r.noteRow("rows passed over, since their status says that they are free")
		return
	case h.addresses && (status == "reserved" || h.end != none) || !h.addresses && status == "container":
		kind = kinds[1]
	default:
		kind = kinds[0]
	}
	before := len(r.Problems)
	r.record = newRecord(kind)
	r.resource, _ = resourceOf(r.record)
	r.readFields(kind)
	space := r.readSpace()
	if h.addresses {
		r.readAddress(space, before)
	} else {
		r.readPrefix(space, before)
	}
}

func (r *row) readFields(kind string) {
	for i := range r.cells {
		text := r.cell(i)
		if text == "" {
			continue
		}
		var u columnUse
		if i < len(r.h.uses) {
			u = r.h.uses[i]
		}
		if u.column != nil {
			if m, field := r.locate(i); field != nil {
				r.readField(i, m, field, text)
				continue
			} else if r.explicit {
				r.problem("column %s does not apply to a %s: empty it", quote(r.h.titles[i]), kind)
				continue
			}
		}
		switch {
		case i == r.h.within:
		case u.label != "":
			if u.label == "vlan" || u.label == "vlan-id" {
				text = zeroFraction.ReplaceAllString(text, "") // A column with gaps is often saved as 10.0.
			}
			r.label(u.label, oneLine(text))
			r.notes.add("columns that became labels", u.label)
		case u.taken:
		case cellAt(r.h.titles, i) == "":
			r.notes.add("columns not used, for lack of a title", columnLetters(i))
		default:
			r.notes.add("columns not used", r.h.titles[i])
		}
	}
}

// locate is that of column i. It remembers the fields of an allocation, since most rows are one.
func (r *row) locate(i int) (protoreflect.Message, protoreflect.FieldDescriptor) {
	u, isAllocation := &r.h.uses[i], r.record.GetAllocation() != nil
	if isAllocation && u.ofAllocation != nil {
		return r.resource, u.ofAllocation
	}
	m, field := u.column.locate(r.record, r.resource, true)
	if isAllocation && m == r.resource {
		u.ofAllocation = field
	}
	return m, field
}

func (r *row) readField(i int, m protoreflect.Message, field protoreflect.FieldDescriptor, text string) {
	c := r.h.uses[i].column
	if !r.explicit && !c.multiline {
		text = oneLine(text)
	}
	if c.field != "labels" {
		if err := parseField(m, field, text); err != nil {
			r.cellProblem(i, err)
		}
		return
	}
	pairs, err := parsePairs(text)
	switch {
	case err == nil && r.labels == nil && len(pairs) > 0:
		r.labels = pairs
	case err == nil:
		for key, value := range pairs {
			r.label(key, value)
		}
	case r.explicit || strings.Contains(text, "="):
		r.cellProblem(i, err)
	default: // Someone else's tags.
		r.label("labels", text)
		r.notes.add("columns that became labels", "labels")
	}
}

func (r *row) label(key, value string) {
	if old, set := r.labels[key]; set && old != value {
		r.problem("the label %s is both %s and %s: keep one", quote(key), quote(old), quote(value))
	}
	if r.labels == nil {
		r.labels = map[string]string{}
	}
	r.labels[key] = value
}

func (r *row) readSpace() string {
	text, rd := r.resource.Interface().(interface{ GetSpace() string }).GetSpace(), ""
	if r.h.vrf != none {
		text, rd = splitVRF(r.cell(r.h.vrf))
	}
	if text == "" {
		return ""
	}
	name := r.declareSpace(text, rd, r.explicit)
	r.resource.Set(r.resource.Descriptor().Fields().ByName("space"), protoreflect.ValueOfString(name))
	return name
}

// readPrefix finishes a subnet or block, and keeps it if no problem has come up since before.
func (r *row) readPrefix(space string, before int) {
	texts := []string{r.cell(r.h.key)}
	block, subnet := r.record.GetBlock(), r.record.GetSubnet()
	if block != nil && r.explicit {
		texts = strings.FieldsFunc(texts[0], func(r rune) bool { return r == ',' || r == ';' })
	}
	var prefix netip.Prefix
	var cidrs []string
	for _, text := range texts {
		var err error
		if prefix, err = parsePrefix(text, r.cell(r.h.mask)); err != nil {
			r.cellProblem(r.h.key, err)
		}
		cidrs = append(cidrs, prefix.String())
	}
	if block != nil {
		block.Name = cmp.Or(r.readName(block.GetName()), blockName(prefix))
		block.Cidrs, block.Labels = cidrs, r.labels
	} else {
		subnet.Name = r.readName(subnet.GetName())
		subnet.Cidr, subnet.Labels = cidrs[0], r.labels
		if subnet.GetNetwork() != "" {
			subnet.Network = r.declareNetwork(space, subnet.GetNetwork(), r.explicit)
		}
	}
	if len(r.Problems) == before {
		r.keep(r.record, space, prefix, r.explicit)
	}
}

func (r *row) readName(text string) string {
	name := toName(text)
	if name != text {
		r.label("name", text)
		r.noteRow(`names respelled to fit, with the original in the label "name"`)
	}
	return name
}

// readAddress is readPrefix for an allocation or reservation.
func (r *row) readAddress(space string, before int) {
	if span, ok := r.reservedRange(); ok {
		r.record.GetReservation().Address, r.record.GetReservation().Labels = r.cell(r.h.key), r.labels
		if len(r.Problems) == before {
			r.keep(r.record, space, netip.PrefixFrom(span.First, span.First.BitLen()), true)
		}
		return
	}
	addr, ok := r.address(r.h.key)
	if !ok {
		return
	}
	if a := r.record.GetAllocation(); a != nil {
		a.Address, a.Labels = addr.String(), r.labels
		if !r.explicit && a.GetMac() == "" && slices.Contains(freeWords, fold(a.GetOwner()+a.GetHostname())) {
			r.noteRow("rows passed over, since their owner or hostname says that they are free")
			return
		}
		if a.GetOwner() == "" {
			a.Owner = r.fallbackOwner(a.GetHostname(), cmp.Or(a.GetMac(), a.GetAddress()))
		}
	} else {
		reservation := r.record.GetReservation()
		if reservation.GetMac() != "" && !r.explicit { // It can be kept for only one of the two.
			r.moveToLabel("owner", &reservation.Owner)
			r.moveToLabel("interface", &reservation.Interface)
		}
		if reservation.GetMac() == "" && reservation.GetOwner() == "" && !r.explicit && r.h.end == none {
			reservation.Owner = r.fallbackOwner("", addr.String())
		}
		reservation.Address, reservation.Labels = addr.String(), r.labels
	}
	switch {
	case len(r.Problems) > before:
	case r.h.end != none:
		r.keepRange(space, addr)
	default:
		r.keep(r.record, space, netip.PrefixFrom(addr, addr.BitLen()), r.explicit)
		r.readGatewayMark(space, addr)
	}
}

// reservedRange reads a reservation's address as a range. Without a kind, a CIDR is an address and its mask.
func (r *row) reservedRange() (alloc.Range, bool) {
	if r.record.GetReservation() == nil || r.h.end != none {
		return alloc.Range{}, false
	}
	text := r.cell(r.h.key)
	span, err := alloc.ParseRange(text)
	return span, err == nil && (strings.Contains(text, "-") || r.explicit && span.First != span.Last)
}

// readGatewayMark follows phpIPAM, which marks a subnet's gateway among its addresses.
func (r *row) readGatewayMark(space string, addr netip.Addr) {
	mark := cmp.Or(r.labels["gateway"], r.labels["is-gateway"], "no")
	if marked, _ := parseBool(mark); !marked || r.explicit { // Other text is a mere label.
		return
	}
	if !r.subnet.IsValid() {
		r.problem("%s is marked as a gateway, but of which subnet is not said: give it a mask or a Subnet column", addr)
		return
	}
	r.noteRow("marked as the gateway, which makes or sets its subnet")
	subnet := &allotv1.Subnet{Space: space, Cidr: r.subnet.String(), Gateway: addr.String()}
	r.add(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}})
}

func (r *row) moveToLabel(key string, field *string) {
	if *field != "" {
		r.label(key, *field)
		*field = ""
		r.noteRow("reserved for the MAC, with owner and interface as labels")
	}
}

func (r *row) fallbackOwner(hostname, last string) string {
	for _, i := range r.h.devices {
		if device := r.cell(i); device != "" {
			r.noteRow("the device is the owner")
			return oneLine(device)
		}
	}
	if hostname != "" {
		r.noteRow("no owner, so the hostname is the owner")
		return hostname
	}
	r.noteRow(`no owner, so it is "` + defaultOwner + `" and the MAC or address`)
	return defaultOwner + last
}

// address reads a cell, and checks it against what the sheet says of its subnet.
func (r *row) address(i int) (netip.Addr, bool) {
	addr, bits, err := parseMasked(r.cell(i), r.cell(r.h.mask))
	if err != nil {
		r.cellProblem(i, err)
		return addr, false
	}
	var subnet netip.Prefix
	if bits != none && bits < addr.BitLen() {
		subnet = netip.PrefixFrom(addr, bits).Masked()
		if subnet.Addr() == addr && addr.Is4() && bits < 31 && !r.explicit && r.h.end == none {
			r.problem(`%s is a subnet, not an address in one: if the sheet lists subnets, call column %s "CIDR"`,
				subnet, quote(r.h.titles[i]))
		}
	}
	if text := r.cell(r.h.within); text != "" && strings.Contains(text, "/") {
		if subnet, err = parsePrefix(text, ""); err != nil {
			r.cellProblem(r.h.within, err)
			return addr, false
		}
	} else if text != "" {
		r.notes.add("columns not used", r.h.titles[r.h.within])
	}
	if subnet.IsValid() {
		r.noteImpliedSubnet(subnet)
	}
	if r.subnet = cmp.Or(subnet, r.tableSubnet); r.subnet.IsValid() && !r.subnet.Contains(addr) {
		r.problem("%s is not in its subnet, %s: correct one of them", addr, r.subnet)
	}
	return addr, true
}

func (r *row) keepRange(space string, first netip.Addr) {
	last, ok := r.address(r.h.end)
	if !ok {
		return
	}
	if last.Less(first) || last.Is4() != first.Is4() {
		r.problem("%s to %s is no range: give the lower address first, both of one family", first, last)
		return
	}
	r.noteRow("ranges that became a reservation each")
	r.record.GetReservation().Address = first.String() + "-" + last.String()
	r.keep(r.record, space, netip.PrefixFrom(first, first.BitLen()), true)
}
