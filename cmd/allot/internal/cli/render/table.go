// Package render shows results: as tables for people, as JSON for programs, and as a progress line.
// [Record] goes by the schema, so a record's new field is shown with no change here.
package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A Table is a response as people see it.
type Table struct {
	Rows [][]string
	// Note is a remark for stderr, which keeps it out of pipes.
	Note string
	// Failure is for a result that is bad news. The command ends with it after printing, in either format.
	Failure error
	// SuitsDryRun says that nothing in it speaks of a change as made, so that a dry run shows it after the changes.
	SuitsDryRun bool
	// below are further tables, each with columns of its own.
	below [][][]string
	// dropped has the headings of the columns that were left out for being empty.
	dropped []string
}

// Columns makes a table with a row for each item, under headings that are
// separated by spaces.
func Columns[Item any](headings string, items []Item, row func(Item) []any) Table {
	t := Table{Rows: [][]string{strings.Fields(headings)}}
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, Cell(value))
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// DropEmpty removes those of the named columns that have no value in any row.
func (t Table) DropEmpty(headings ...string) Table {
	for _, heading := range headings {
		i := slices.Index(t.Rows[0], heading)
		if !slices.ContainsFunc(t.Rows[1:], func(row []string) bool { return row[i] != EmptyCell }) {
			t.dropped = append(slices.Clip(t.dropped), heading)
			for r, row := range t.Rows {
				t.Rows[r] = slices.Delete(row, i, i+1)
			}
		}
	}
	return t
}

// Properties makes a table of names and values, which alternate. It leaves out the empty values.
func Properties(pairs ...any) (t Table) {
	for pair := range slices.Chunk(pairs, 2) {
		caption := fmt.Sprint(pair[0], ":")
		if text, ok := pair[1].(paragraph); ok {
			for line := range strings.Lines(string(text)) {
				if line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")); line != "" {
					t.Rows, caption = append(t.Rows, []string{caption, Cell(line)}), ""
				}
			}
		} else if text := Cell(pair[1]); text != EmptyCell {
			t.Rows = append(t.Rows, []string{caption, text})
		}
	}
	return t
}

// paragraph is text that [Properties] shows line by line.
type paragraph string

// IfSet hides a zero that stands for "not set".
func IfSet[T comparable](value T) any {
	var zero T
	if value == zero {
		return ""
	}
	return value
}

// Sentence makes a table that is one line of text.
func Sentence(format string, args ...any) (t Table) {
	t.AddSentence(format, args...)
	return t
}

// AddSentence adds a line of text, which widens no column.
func (t *Table) AddSentence(format string, args ...any) {
	t.Rows = append(t.Rows, []string{Cell(fmt.Sprintf(format, args...))})
}

// NoteIf adds a note if condition holds.
func (t Table) NoteIf(condition bool, note string) Table {
	if condition {
		t.Note = note
	}
	return t
}

func (t Table) WithNote(note string) Table { return t.NoteIf(true, note) }

func (t Table) ForDryRunToo() Table {
	t.SuitsDryRun = true
	return t
}

// Then adds another table after an empty line, with its note and its failure.
func (t Table) Then(next Table) Table {
	if len(next.Rows) > 0 && len(t.Rows) > 0 {
		t.below = append(slices.Clip(t.below), [][]string{nil})
	}
	t.below = slices.Concat(t.below, [][][]string{next.Rows}, next.below)
	t.Note, t.Failure = strings.TrimSpace(t.Note+"\n"+next.Note), cmp.Or(t.Failure, next.Failure)
	return t
}

// Count is a note that says how many there are of something, and whether all of them are shown.
func Count(what string, count uint64, shown int) string {
	if count > uint64(shown) {
		return fmt.Sprintf("%s: %d, of which the first %d are shown.", what, count, shown)
	}
	return fmt.Sprintf("%s: %d.", what, count)
}

// Write prints the rows on stdout and the note on stderr.
func (t Table) Write(stdout, stderr io.Writer) error {
	for _, rows := range append([][][]string{t.Rows}, t.below...) {
		if err := writeAligned(stdout, rows); err != nil {
			return err
		}
	}
	if t.Note != "" {
		fmt.Fprintln(stderr, t.Note)
	}
	return nil
}

// formatDuration writes what a duration flag reads, without the units that are zero.
func formatDuration(d time.Duration) string {
	var text strings.Builder
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			fmt.Fprintf(&text, "%d%s", int64(d/unit.size), unit.name)
			d %= unit.size
		}
	}
	if d != 0 || text.Len() == 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

const EmptyCell = "-"

// Cell renders a value. Text that others wrote is quoted if it could break the
// table or steer the terminal.
func Cell(value any) string {
	var text string
	switch value := value.(type) {
	case bool:
		text = "no"
		if value {
			text = "yes"
		}
	case []string:
		text = strings.Join(value, ",")
	case []uint32:
		text = strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ",")
	case *uint64:
		if value != nil {
			text = strconv.FormatUint(*value, 10)
		}
	case map[string]string:
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			pairs = append(pairs, key+"="+value[key])
		}
		text = strings.Join(pairs, ",")
	case *timestamppb.Timestamp:
		if value != nil {
			text = value.AsTime().Format(time.RFC3339)
		}
	case *durationpb.Duration:
		if value != nil {
			text = formatDuration(value.AsDuration())
		}
	case *allotv1.Route:
		text = strings.TrimSuffix(value.GetDestination()+"="+value.GetVia(), "=")
	case *allotv1.Sharer:
		text = Member(value)
	case *allotv1.FixedTarget:
		text = inSpace(value.GetAddress(), value.GetSpace(), "default")
	case protoreflect.Enum:
		text = Spell(value.Descriptor(), value.Number())
	default:
		text = fmt.Sprint(value)
	}
	switch {
	case text == "":
		return EmptyCell
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return text
}

// Spell writes an enum's value for people. It returns "" for the unspecified value, and the number of one that is newer
// than this program.
func Spell(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	value := enum.Values().ByNumber(number)
	switch {
	case number == 0:
		return ""
	case value == nil:
		return strconv.Itoa(int(number))
	}
	prefix := strings.TrimSuffix(string(enum.Values().Get(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(string(value.Name()), prefix), "_", "-"))
}

// WarnIfStale warns of an answer from a node that may be behind.
func WarnIfStale(w io.Writer, header *allotv1.ResponseHeader) {
	if header.GetStale() && header.GetClusterId() != "" {
		fmt.Fprintf(w, "warning: this answer may be stale: node %s is at revision %d and may be behind the cluster\n",
			header.GetNode(), header.GetRevision())
	}
}

const (
	columnGap = 2
	// emojiStyle asks for the character before it to be drawn as an emoji, which is wide.
	emojiStyle = '\ufe0f'
)

// writeAligned pads cells to their columns as a terminal draws them; text/tabwriter counts code
// points. A row's last cell widens no column, so a sentence can stand among the rows.
func writeAligned(w io.Writer, rows [][]string) error {
	var widths []int
	for _, row := range rows {
		for i := range len(row) - 1 {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displayWidth(row[i]))
		}
	}
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	for _, row := range rows {
		for i, text := range row {
			if i < len(row)-1 {
				text += strings.Repeat(" ", widths[i]-displayWidth(text)+columnGap)
			}
			_, _ = out.WriteString(text)
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// displayWidth returns how many of a terminal's columns a printable text takes.
func displayWidth(text string) (total int) {
	last := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r == emojiStyle && last == 1:
			last, total = 2, total+1
			continue
		// A Hangul vowel or final consonant joins its syllable, as a mark joins its letter.
		case unicode.In(r, unicode.Mn, unicode.Me), '\u1160' <= r && r <= '\u11ff':
			continue
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			last = 2
		default:
			last = 1
		}
		total += last
	}
	return total
}
