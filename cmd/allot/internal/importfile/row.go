package importfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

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
	// unknown are the columns whose cells may have addresses, and were not understood. long are those that are too much for a label.
	unknown, long []int
	// routers are those of a gateway's cell.
	routers []netip.Addr
}

var subnetKinds, addressKinds = []string{"subnet", "block"}, []string{"allocation", "reservation", "cooldown"}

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
	if r.explicit {
		return unescapeFormula(cellAt(r.cells, i))
	}
	return cleanCell(cellAt(r.cells, i))
}

// cleanCell returns the text of a cell in someone else's sheet.
func cleanCell(text string) string {
	if text == "" || len(text) <= maxPlaceholderBytes && slices.Contains(placeholders, text) {
		return ""
	}
	return norm.NFC.String(unescapeFormula(text))
}

// under returns the cell under the first of some folded titles that the sheet has.
func (r *row) under(titles ...string) string {
	for _, title := range titles {
		if i := slices.Index(r.h.folded, title); i >= 0 {
			return r.cell(i)
		}
	}
	return ""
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
	case h.addresses && !r.explicit && r.hasNoAddress():
		r.passOver("rows passed over, since they have no address")
		r.mention("", "", strings.Join(r.cells, " "))
		return
	case r.cell(h.key) == "" && (h.addresses || r.under("parent", "block") == ""):
		r.problem("column %s is empty: fill it in, or remove the row", quote(h.titles[h.key]))
		return
	case r.explicit:
	case r.saysFree(status) && r.namesAUser():
		r.problem("the row says that it is free, yet names what uses it: empty one of the two, or add --map %s to take all rows as used",
			mapping(cmp.Or(cellAt(h.titles, h.status), "TITLE"), asLabel))
		return
	case r.saysFree(status):
		r.passOver("rows passed over, since their status says that they are free")
		return
	case h.addresses && (status == "reserved" || h.end != none || r.isRange()) || !h.addresses && r.isContainer(status):
		kind = kinds[1]
	default:
		kind = kinds[0]
	}
	before := len(r.Problems)
	r.record = newRecord(kind)
	r.resource, _ = resourceOf(r.record)
	r.readFields(kind)
	space := r.readSpace()
	r.readRemarks()
	for _, i := range r.unknown {
		m := Mention{Column: cmp.Or(cellAt(h.titles, i), columnLetters(i)), Gateway: h.addresses && isGatewayTitle(cellAt(h.folded, i))}
		r.mentionAs(m, space, r.cell(i))
	}
	r.mentionRemarks(space)
	if h.addresses {
		r.readAddress(space, before)
		r.readFurtherAddresses(space)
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
		if !r.explicit && (!u.taken || i == r.h.status) && u.column == nil && !r.h.isOnlyText(i) {
			r.checkUnknown(i, text)
		}
		switch {
		case i == r.h.within:
		case u.label != "" && !r.explicit && (len(text) > maxLabelValueBytes || strings.Contains(text, "\n") && len(text) > maxJoinedBytes):
			r.long = append(r.long, i)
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
	switch {
	case r.explicit:
	case c.field == "expire_time":
		set := func(end time.Time) { m.Set(field, protoreflect.ValueOfMessage(timestamppb.New(end).ProtoReflect())) }
		if r.readEnd(r.h.titles[i], text, set) {
			r.undated[r.record] = true
		}
		return
	case (c.field == "gateway" || c.field == "ranges" || c.field == "exclude") && shortAddress.MatchString(text):
		text = r.spellOut(text)
	case c.field == "gateway" && len(addressesIn(text)) > 1:
		r.routers = addressesIn(text)
		return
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
