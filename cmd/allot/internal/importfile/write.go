package importfile

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// SheetWriter writes records as CSV that Read turns into the same records, less what a
// server derives.
type SheetWriter struct {
	out     *csv.Writer
	kinds   []string
	columns []*column
	cells   []string
}

// WriteSubnets starts a sheet of subnets and blocks.
func WriteSubnets(w io.Writer) *SheetWriter { return newSheetWriter(w, subnetColumns, subnetKinds) }

// WriteAddresses starts a sheet of allocations, reservations and cooldowns.
func WriteAddresses(w io.Writer) *SheetWriter { return newSheetWriter(w, addressColumns, addressKinds) }

func newSheetWriter(w io.Writer, columns []*column, kinds []string) *SheetWriter {
	s := &SheetWriter{out: csv.NewWriter(w), kinds: kinds, columns: columns, cells: []string{"Kind"}}
	for _, c := range columns {
		s.cells = append(s.cells, c.title)
	}
	_ = s.out.Write(s.cells) // It is buffered, and Close reports any error.
	return s
}

// Write adds a record, if it is of a kind that belongs on the sheet.
func (s *SheetWriter) Write(record *allotv1.Record) error {
	resource, kind := resourceOf(record)
	if !slices.Contains(s.kinds, kind) {
		return nil
	}
	s.cells = append(s.cells[:0], kind)
	for _, c := range s.columns {
		text := ""
		if m, field := c.locate(record, resource, false); field != nil {
			text = escapeFormula(formatField(m, field))
		}
		s.cells = append(s.cells, text)
	}
	return s.out.Write(s.cells)
}

// Close writes what is buffered. It does not close the underlying writer.
func (s *SheetWriter) Close() error {
	s.out.Flush()
	return s.out.Error()
}

// formulaStarts has the characters that begin a formula, with their full-width forms.
const formulaStarts = "=+-@＝＋－＠"

// splitFormula is a formula in a spreadsheet that parts cells at semicolons, and so misses the quotes.
var splitFormula = regexp.MustCompile(`[;\n][\s"]*[=+\-@＝＋－＠]`)

// escapeFormula puts an apostrophe before text that could run as a formula. Text that this does not
// make safe, or that would not be read back as it is, follows the apostrophe as a Go string.
func escapeFormula(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case text != trim(text) || strings.ContainsFunc(text, isControlButNewline) ||
		strings.ContainsAny(text, ";\n") && splitFormula.MatchString(text):
		return "'" + strings.ReplaceAll(strconv.Quote(text), ";", `\x3b`)
	case first == '\'' || strings.ContainsRune(formulaStarts, first):
		return "'" + text
	}
	return text
}

func isControlButNewline(r rune) bool { return unicode.IsControl(r) && r != '\n' }

// unescapeFormula undoes escapeFormula, and the ways in which people keep a spreadsheet from changing digits.
func unescapeFormula(text string) string {
	if len(text) > 2 && strings.HasPrefix(text, `="`) && strings.Count(text, `"`) == 2 && strings.HasSuffix(text, `"`) {
		return text[2 : len(text)-1]
	}
	rest, marked := strings.CutPrefix(text, "'")
	if !marked {
		return text
	}
	first, _ := utf8.DecodeRuneInString(rest)
	if first == '"' {
		if plain, err := strconv.Unquote(rest); err == nil && utf8.ValidString(plain) {
			return plain
		}
	}
	if first == '\'' || strings.ContainsRune(formulaStarts, first) || rest != "" && strings.Trim(rest, "0123456789abcdefABCDEF.:/") == "" {
		return rest
	}
	return text
}

// Omitted counts, by kind, the records that an export as CSV leaves out.
type Omitted map[string]int

// Note reports whether a record goes on sheet, or with "" on either. It counts one that no sheet takes.
func (o Omitted) Note(r *allotv1.Record, sheet string) (carried bool) {
	switch _, kind := resourceOf(r); {
	case slices.Contains(subnetKinds, kind):
		return sheet != "addresses"
	case slices.Contains(addressKinds, kind):
		return sheet != "subnets"
	case proto.Equal(r.GetSpace(), &allotv1.Space{Name: "default"}): // Every tenant has it.
	case kind != "tenant" || !proto.Equal(r.GetTenant(), &allotv1.Tenant{Name: r.GetTenant().GetName()}):
		o[kind]++
	}
	return false
}

func (o Omitted) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(o)) {
		if kind == "tenant" {
			parts = append(parts, "the tenant's labels and quotas")
		} else {
			parts = append(parts, fmt.Sprintf("%s records (%d)", kind, o[kind]))
		}
	}
	return strings.Join(parts, ", ")
}
