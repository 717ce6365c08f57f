package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	formatTable = "table"
	formatJSON  = "json"
)

// format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if text != formatTable && text != formatJSON {
		return errors.New("use table or json")
	}
	*f = format(text)
	return nil
}

// writeMessage prints a response as the API's JSON has it, zero values included.
func writeMessage(w io.Writer, message proto.Message) error {
	return writeJSON(w, apiJSON{message}) // protojson varies its spacing on purpose
}

// apiJSON lets a message be part of a larger JSON value.
type apiJSON struct{ proto.Message }

func (m apiJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// A table is a response as people see it.
type table struct {
	rows [][]string
	// note is a remark for stderr, which keeps it out of pipes.
	note string
}

// columns makes a table with a row for each item, under headings that are
// separated by spaces.
func columns[Item any](headings string, items []Item, row func(Item) []any) table {
	t := table{rows: [][]string{strings.Fields(headings)}}
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		t.rows = append(t.rows, cells)
	}
	return t
}

// dropEmpty removes those of the named columns that have no value in any row.
func (t table) dropEmpty(headings ...string) table {
	for _, heading := range headings {
		i := slices.Index(t.rows[0], heading)
		if !slices.ContainsFunc(t.rows[1:], func(row []string) bool { return row[i] != emptyCell }) {
			for r, row := range t.rows {
				t.rows[r] = slices.Delete(row, i, i+1)
			}
		}
	}
	return t
}

// A property is one line of the table that describes a single thing.
type property struct {
	name  string
	value any
}

// properties makes a table of those that have a value.
func properties(all []property) table {
	var t table
	for _, p := range all {
		if text := cell(p.value); text != emptyCell {
			t.rows = append(t.rows, []string{p.name + ":", text})
		}
	}
	return t
}

// ifSet hides a zero that stands for "not set".
func ifSet[T comparable](value T) any {
	var zero T
	if value == zero {
		return ""
	}
	return value
}

// sentence makes a table that is one line of text.
func sentence(format string, args ...any) table {
	return table{rows: [][]string{{cell(fmt.Sprintf(format, args...))}}}
}

// noting adds a note if condition holds.
func (t table) noting(condition bool, note string) table {
	if condition {
		t.note = note
	}
	return t
}

func (t table) write(stdout, stderr io.Writer) error {
	if err := writeAligned(stdout, t.rows); err != nil {
		return err
	}
	if t.note != "" {
		fmt.Fprintln(stderr, t.note)
	}
	return nil
}

// formatDuration writes what parseDuration reads, without the units that are zero.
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

const emptyCell = "-"

// cell renders a value. Text that others wrote is quoted if it could break the
// table or steer the terminal.
func cell(value any) string {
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
	case protoreflect.Enum:
		text = spell(value.Descriptor(), value.Number())
	default:
		text = fmt.Sprint(value)
	}
	switch {
	case text == "":
		return emptyCell
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return text
}
