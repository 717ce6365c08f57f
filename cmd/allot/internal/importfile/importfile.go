// Package importfile turns spreadsheets and lease files into records, and records into CSV.
//
// It judges only what a file shows by itself: spelling, ambiguity, and rows that contradict
// each other. The cluster's rules are the server's to check.
package importfile

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Row is a record and where it was read. In a workbook, File is "path[worksheet]".
type Row struct {
	File   string
	Line   int
	Record *allotv1.Record
}

// Problem is a reason not to import a file. Line 0 stands for the whole file.
type Problem struct {
	File    string
	Line    int
	Message string
}

// Options say how to read a file.
type Options struct {
	// Format is one of Formats. Default: recognise it by content.
	Format string
	// Now decides which leases have ended. Default: the clock.
	Now time.Time
	// Subnet, if set, returns the prefix of the subnet that holds an address, or the zero one. An
	// empty space is the import's own. Leases need it, or allot-dhcp will not renew them.
	Subnet func(space string, a netip.Addr) netip.Prefix
}

// Formats are the values of Options.Format. "csv" stands for any delimiter.
var Formats = []string{"csv", "xlsx", "kea", "dnsmasq"}

// Report is what there is to say about a file.
type Report struct {
	// Format is one of Formats, or empty if the file is none of them.
	Format   string
	Problems []Problem
	// Notes name the columns that became labels or were not used, and the rows passed over.
	Notes []string
}

// Read calls emit for each record of a file, in file order, with each space and network
// before its first use. What is wrong inside the file is in the report, and then the
// records are incomplete. An error means that the file could not be read at all.
func Read(path string, o Options, emit func(Row)) (Report, error) {
	if o.Format != "" && !slices.Contains(Formats, o.Format) {
		return Report{}, fmt.Errorf("there is no format %q: use %s", o.Format, strings.Join(Formats, ", "))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Report{}, err
	}
	r := newReader(path, o)
	text := r.recognise(data)
	var earlier []journalFile
	if r.report.Format == "kea" {
		if earlier, err = earlierJournals(path); err != nil {
			return Report{}, err
		}
	}
	r.read(data, text, earlier)
	for _, row := range r.rows {
		emit(row)
	}
	return r.report, nil
}

// reader holds one file's records until its end, since a later row can change an earlier one.
type reader struct {
	Options
	place
	rows   []Row
	report Report
	notes  notebook
}

type place struct {
	file string
	line int
}

func newReader(path string, o Options) *reader {
	if o.Now.IsZero() {
		o.Now = time.Now()
	}
	return &reader{Options: o, place: place{file: path}}
}

// recognise settles the format, and returns the file's text if it is text.
func (r *reader) recognise(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		r.problem("it is a binary .xls workbook, or one with a password: open it, and save it as .xlsx without a password")
		return ""
	case r.Format == "xlsx" || r.Format == "" && bytes.HasPrefix(data, []byte("PK\x03\x04")):
		r.report.Format = "xlsx"
		return ""
	}
	text := r.decode(data)
	switch {
	case strings.Contains(text, "\x00"):
		r.problem("it is not text, or is UTF-16 without a byte-order mark: save it as UTF-8 or .xlsx")
	case strings.TrimSpace(text) == "":
		r.problem("it is empty")
	case r.Format != "":
		r.report.Format = r.Format
	case keaStart.MatchString(text):
		r.report.Format = "kea"
	case dnsmasqStart.MatchString(text):
		r.report.Format = "dnsmasq"
	default:
		r.report.Format = "csv"
	}
	return text
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

func (r *reader) decode(data []byte) string {
	unmarked := unicode.UTF8.NewDecoder()
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked), data)
	if err != nil {
		r.problem("it is not text (%v): save it as UTF-8", err)
	}
	if len(text) > len(data) && text[0] == data[0] {
		r.notes.add("it is not UTF-8, so it was read as Windows-1252", "")
	}
	return lineEnds.Replace(strings.TrimSuffix(string(text), "\x1a"))
}

func (r *reader) read(data []byte, text string, earlier []journalFile) {
	switch r.report.Format {
	case "csv":
		r.readDelimited(text)
	case "xlsx":
		r.readWorkbook(data)
	case "kea":
		r.readKea(append(earlier, journalFile{r.file, text}))
	case "dnsmasq":
		r.readDnsmasq(text)
	}
	order := map[string]int{}
	for _, p := range r.report.Problems {
		order[p.File] = cmp.Or(order[p.File], len(order)+1)
	}
	slices.SortStableFunc(r.report.Problems, func(a, b Problem) int { return cmp.Or(order[a.File]-order[b.File], a.Line-b.Line) })
	r.report.Notes = r.notes.sentences()
}

func (r *reader) problem(format string, args ...any) {
	r.report.Problems = append(r.report.Problems, Problem{r.file, r.line, fmt.Sprintf(format, args...)})
}

func (r *reader) add(record *allotv1.Record) { r.rows = append(r.rows, Row{r.file, r.line, record}) }

// noteRow counts the current row under a topic.
func (r *reader) noteRow(topic string) { r.notes.countRow(topic, r.line) }

// from names another row, as seen from this one.
func (p place) from(here place) string {
	if p.file == here.file {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}
