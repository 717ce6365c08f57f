package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Changes shows changes in the order given, field by field, under a heading for each write.
// What has no time, as in a dry run, has no heading.
func Changes(changes []*allotv1.Change) Table { return ChangesOfRegions(changes, nil) }

// ChangesOfRegions is [Changes] with the region of each in its heading.
func ChangesOfRegions(changes []*allotv1.Change, regions map[*allotv1.Change]string) (t Table) {
	var lastHeading, lastComment string
	for _, c := range changes {
		heading := writeHeading(c)
		if region := regions[c]; region != "" {
			heading = "[" + word(region) + "] " + heading
		}
		if heading != lastHeading {
			if t.Rows != nil {
				t.Rows = append(t.Rows, nil)
			}
			t.Rows, lastHeading, lastComment = append(t.Rows, []string{heading}), heading, ""
		}
		if c.GetComment() != lastComment && heading != "" { // Each step of a transaction may have its own.
			t.Rows, lastComment = append(t.Rows, []string{"Comment: " + Cell(c.GetComment())}), c.GetComment()
		}
		t.Rows = append(t.Rows, []string{"  " + changeTitle(c)})
		for _, line := range differences(c) {
			t.Rows = append(t.Rows, []string{"    " + line})
		}
	}
	return t
}

func writeHeading(c *allotv1.Change) string {
	if c.GetTime() == nil {
		return ""
	}
	line := fmt.Sprintf("Revision %d at %s", c.GetRevision(), Cell(c.GetTime()))
	if c.GetKind() == "member" { // It takes no revision.
		line = "After r" + line[1:]
	}
	if c.GetSubject() != "" {
		line += " by " + word(c.GetSubject())
	}
	if c.GetSource() != "" && c.GetSource() != c.GetSubject() {
		line += " from " + word(c.GetSource())
	}
	if c.GetRequestId() != "" {
		line += ", request " + word(c.GetRequestId())
	}
	if c.GetUndoes() != 0 {
		line += fmt.Sprint(", undoing revision ", c.GetUndoes())
	}
	return line
}

func changeTitle(c *allotv1.Change) string {
	title := word(c.GetAction()) + " " + word(c.GetKind())
	if c.GetName() != "" {
		title += " " + inSpace(word(c.GetName()), word(cmp.Or(c.GetSpace(), "default")), "default")
	}
	if c.GetTenant() != "" && c.GetTenant() != "default" && c.GetKind() != "tenant" {
		title += " of tenant " + word(c.GetTenant())
	}
	if c.GetOperation() != "" {
		title += " (" + word(c.GetOperation()) + ")"
	}
	return title
}

// word is [Cell] for text among other words, none of which it must be able to pose as.
func word(value any) string {
	text := Cell(value)
	if raw, ok := value.(string); ok && text == raw && (raw == EmptyCell || strings.ContainsAny(raw, ` "`)) {
		return strconv.Quote(raw)
	}
	return text
}

// differences has a line for each field of what was created or deleted, and else for each that differs.
func differences(c *allotv1.Change) (lines []string) {
	var before, after fieldList
	before.addRecord(c.GetBefore())
	after.addRecord(c.GetAfter())
	inTitle := map[string]string{"name": c.GetName(), "address": c.GetName(), "space": c.GetSpace(), "tenant": c.GetTenant()}
	whole := func(sign string, fields fieldList) []string {
		for _, name := range fields.names {
			if text := fields.values[name]; inTitle[name] != text {
				lines = append(lines, fmt.Sprintf("%s %s: %s", sign, name, text))
			}
		}
		return lines
	}
	switch {
	case c.GetBefore() == nil:
		return whole("+", after)
	case c.GetAfter() == nil:
		return whole("-", before)
	}
	onlyAfter := slices.DeleteFunc(after.names, func(name string) bool { return before.values[name] != "" })
	for _, name := range slices.Concat(before.names, onlyAfter) {
		if was, is := before.values[name], after.values[name]; was != is {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", name, cmp.Or(was, EmptyCell), cmp.Or(is, EmptyCell)))
		}
	}
	if lines == nil && c.GetAction() == "updated" {
		return []string{"(only what the log does not show, such as a secret)"}
	}
	return lines
}

// fieldList has the fields of a record that are set, named as their flags are, and their values as words.
type fieldList struct {
	names  []string
	values map[string]string
}

var (
	// redundant fields say what the heading of a write does, or a CIDR.
	redundant = []string{"revision", "changed_by", "create_time", "prefix_length"}
	// ofItsSubnet are the fields that an allocation only repeats.
	ofItsSubnet = []string{"cidr", "gateway", "network", "options"}
)

func (l *fieldList) addRecord(r *allotv1.Record) {
	l.values = map[string]string{}
	if record := Chosen(r); record != nil {
		l.addMessage("", record.ProtoReflect())
	}
	if r.GetTtl() != nil {
		l.add("ttl", r.GetTtl())
	}
}

func (l *fieldList) add(name string, value any) {
	if l.values[name] == "" {
		l.names = append(l.names, name)
	}
	l.values[name] = word(value)
}

func (l *fieldList) addMessage(prefix string, message protoreflect.Message) {
	_, isAllocation := message.Interface().(*allotv1.Allocation)
	for _, field := range orderedFields(message.Descriptor()) {
		f := message.Descriptor().Fields().ByName(protoreflect.Name(field))
		if f == nil || !message.Has(f) || slices.Contains(redundant, field) || isAllocation && slices.Contains(ofItsSubnet, field) {
			continue
		}
		name := prefix + strings.ReplaceAll(field, "_", "-")
		switch value := cellValue(f, message.Get(f)).(type) {
		case map[string]string:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				l.add(name+"."+word(key), value[key])
			}
		case []string:
			l.add(name, strings.Join(value, ","))
		case proto.Message:
			if f.Message().FullName().Parent() == "google.protobuf" {
				l.add(name, value)
			} else {
				l.addMessage(name+".", value.ProtoReflect())
			}
		default:
			l.add(name, value)
		}
	}
}

// Chosen returns the record in a message that holds one of several kinds, or nil if it has none that this program knows.
func Chosen(holder proto.Message) proto.Message {
	message := holder.ProtoReflect()
	if f := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); f != nil {
		return message.Get(f).Message().Interface()
	}
	return nil
}

var gapWords = map[string]string{
	"expired":   "note: the changes of %s are older than the log keeps",
	"displaced": "note: changes of %s have made room for newer ones",
	"missing":   "warning: this node lacks the changes of %s; another may have them, unless an upgrade came since",
	"restored":  "note: a restore has skipped %s; any changes among those are not on record",
}

// WarnOfGaps says once of each gap that an answer from the change log may be incomplete.
func WarnOfGaps(w io.Writer, gaps []*allotv1.Gap) {
	for _, gap := range DistinctGaps(gaps) {
		revisions := fmt.Sprintf("revisions %d to %d", gap.GetAfterRevision()+1, gap.GetLastRevision())
		if gap.GetAfterRevision()+1 == gap.GetLastRevision() {
			revisions = fmt.Sprint("revision ", gap.GetLastRevision())
		}
		fmt.Fprintf(w, cmp.Or(gapWords[gap.GetCause()], "warning: changes of %s may be lacking")+"\n", revisions)
	}
}

// DistinctGaps leaves out the repeats of a gap that several pages have passed.
func DistinctGaps(gaps []*allotv1.Gap) (distinct []*allotv1.Gap) {
	for _, gap := range gaps {
		if !slices.ContainsFunc(distinct, func(other *allotv1.Gap) bool { return proto.Equal(gap, other) }) {
			distinct = append(distinct, gap)
		}
	}
	return distinct
}
