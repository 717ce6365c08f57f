package render

import (
	"cmp"
	"fmt"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A Layout is what a user has asked of a list.
type Layout struct {
	// Sort has headings, in any case. One that starts with "-" sorts downward.
	Sort []string
	// Labels has the keys that get a column each.
	Labels []string
}

// descriptionRunes is how much of a description a row has room for.
const descriptionRunes = 60

// Apply adds columns to a table that has a row for each record, and sorts it. It also returns the records' indexes in their new order.
func (l Layout) Apply(t Table, records []proto.Message) (Table, []int, error) {
	if len(t.Rows) != len(records)+1 {
		return t, nil, nil
	}
	t = t.addField("vlan", records, Cell).addField("vni", records, Cell)
	for _, key := range l.Labels {
		heading := Cell(strings.ToUpper(key))
		if t.has(heading) || heading == "DESCRIPTION" {
			heading = Cell("label:" + key)
		}
		t.addColumn(heading, records, func(r proto.Message) string { return Cell(labelOf(r, key)) })
	}
	return t.addField("description", records, summary).sortBy(l.Sort)
}

func (t Table) has(heading string) bool { return slices.Contains(t.Rows[0], heading) }

func (t Table) addColumn(heading string, records []proto.Message, cell func(proto.Message) string) {
	t.Rows[0] = append(t.Rows[0], heading)
	for i, r := range records {
		t.Rows[i+1] = append(t.Rows[i+1], cell(r))
	}
}

// addField adds a column for a field, unless the table has it, or no record does.
func (t Table) addField(name protoreflect.Name, records []proto.Message, cell func(any) string) Table {
	heading := strings.ToUpper(string(name))
	if t.has(heading) {
		return t
	}
	t.addColumn(heading, records, func(r proto.Message) string {
		m := r.ProtoReflect()
		if f := m.Descriptor().Fields().ByName(name); f != nil && m.Has(f) {
			return cell(cellValue(f, m.Get(f)))
		}
		return EmptyCell
	})
	return t.DropEmpty(heading)
}

func labelOf(record proto.Message, key string) string {
	if r, ok := record.(interface{ GetLabels() map[string]string }); ok {
		if value, own := r.GetLabels()[key]; own {
			return value
		}
	}
	if r, ok := record.(inheritor); ok {
		return r.GetInheritedLabels()[key].GetValue()
	}
	return ""
}

type inheritor interface {
	GetInheritedLabels() map[string]*allotv1.InheritedLabel
}

// summary is the start of a text, on one line.
func summary(text any) string {
	line := []rune(strings.Join(strings.Fields(fmt.Sprint(text)), " "))
	if len(line) > descriptionRunes {
		line = append(line[:descriptionRunes-1], '…')
	}
	return Cell(string(line))
}

func (t Table) sortBy(headings []string) (Table, []int, error) {
	rows := t.Rows[1:]
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	for _, heading := range slices.Backward(headings) {
		heading, downward := strings.CutPrefix(heading, "-")
		named := func(other string) bool { return strings.EqualFold(other, heading) }
		column := slices.IndexFunc(t.Rows[0], named)
		if column < 0 && slices.ContainsFunc(t.dropped, named) { // A script must not fail on the day that it is empty.
			continue
		}
		if column < 0 {
			return t, nil, fmt.Errorf("--sort: there is no column %q; use one of %s, or a key of --show-label",
				heading, strings.ToLower(strings.Join(t.Rows[0], ", ")))
		}
		keys := make([]sortKey, len(rows))
		for i, row := range rows {
			keys[i] = keyOf(row[column])
		}
		slices.SortStableFunc(order, func(a, b int) int {
			if downward && keys[a].class != emptyClass && keys[b].class != emptyClass {
				a, b = b, a
			}
			return keys[a].compare(keys[b])
		})
	}
	t.Rows = [][]string{t.Rows[0]}
	for _, i := range order {
		t.Rows = append(t.Rows, rows[i])
	}
	return t, order, nil
}

// The classes of cells, in their order.
const (
	numberClass = iota
	addressClass
	textClass
	emptyClass
)

type sortKey struct {
	class  int
	number *big.Rat
	prefix netip.Prefix
	text   string
}

// quantity matches a number, a count of /64s, and a bar with its percentage.
var quantity = regexp.MustCompile(`^(?:\[[#.]+\] +|<)?(-?\d+(?:\.\d+)?(?:e\+\d\d)?)(?:%|( /64s?))?$`)

func keyOf(cell string) sortKey {
	if cell == EmptyCell {
		return sortKey{class: emptyClass}
	}
	if parts := quantity.FindStringSubmatch(cell); parts != nil {
		if number, ok := new(big.Rat).SetString(parts[1]); ok {
			if parts[2] != "" {
				number.Mul(number, new(big.Rat).SetInt(sixtyFour))
			}
			return sortKey{class: numberClass, number: number}
		}
	}
	first := cell
	if end := strings.IndexAny(cell, ",-@"); end > 0 { // A list, a range, or ADDRESS@SPACE.
		first = cell[:end]
	}
	if addr, err := netip.ParseAddr(first); err == nil {
		return sortKey{class: addressClass, prefix: netip.PrefixFrom(addr, addr.BitLen())}
	}
	if prefix, err := netip.ParsePrefix(first); err == nil {
		return sortKey{class: addressClass, prefix: prefix}
	}
	return sortKey{class: textClass, text: strings.ToLower(cell)}
}

func (k sortKey) compare(other sortKey) int {
	if k.class == numberClass && other.class == numberClass {
		return k.number.Cmp(other.number)
	}
	return cmp.Or(cmp.Compare(k.class, other.class), k.prefix.Compare(other.prefix), strings.Compare(k.text, other.text))
}

// Reorder puts the records of a list's response in the order that [Layout.Apply] has returned.
func Reorder(response proto.Message, order []int) {
	records := Records(response)
	for to, from := range order {
		response.ProtoReflect().Mutable(RecordField(response)).List().Set(to, protoreflect.ValueOfMessage(records[from].ProtoReflect()))
	}
}
