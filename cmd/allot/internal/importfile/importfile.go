// Package importfile reads and writes the files of "allot import" and "allot export": JSON Lines,
// spreadsheets, and what other IPAMs, clouds, and DHCP and DNS servers write. sources.go lists those.
//
// It judges only what a file shows by itself: spelling, ambiguity, and rows that contradict
// each other. What depends on other files or on the cluster, it leaves to package transfer as [Hints].
// The cluster's rules are the server's to check.
package importfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cmd/allot/internal/delimited"
	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// Formats are those that can be read. "csv" stands for any delimiter.
var Formats = append([]string{FormatJSONL, "csv", "xlsx"}, textFormats()...)

// Options say how to read a file.
type Options struct {
	// Format is one of Formats. Default: recognise it by content.
	Format string
	// Encoding is that of text without a byte-order mark.
	Encoding textfile.Encoding
	// Columns says what the columns of a sheet are that have other titles than ours. It may be nil.
	Columns *ColumnMap
	// DateOrder is "dmy" or "mdy", for a sheet whose dates do not show which. Zone is that of times without one, or nil.
	DateOrder string
	Zone      *time.Location
	// Now decides which leases have ended.
	Now time.Time
}

// Place is a line of a file, or with Line 0 all of it. In a workbook, File is "path[worksheet]", and in
// an earlier part of a Kea journal it is that part's path.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Row is a record and where it was read.
type Row struct {
	Place
	Record *allotv1.Record
}

// Problem is a reason not to import a file.
type Problem struct {
	Place
	Message string `json:"message"`
	// Reason is the API's, if a cluster found the problem.
	Reason string `json:"reason,omitempty"`
}

func (p Problem) String() string { return p.Place.String() + ": " + p.Message }

// File is one that has been read. If it has problems, its records are incomplete.
type File struct {
	// Format is one of Formats, or empty if the file is none of them.
	Format string
	// Tenant is whose export it is, if it is one.
	Tenant   string
	Problems []Problem
	// Parts are the worksheets, or the files of a journal, in order and named as in a [Place].
	Parts []string
	Hints

	options Options
	at      Place
	take    func(Place, packed.Record)
	packer  packed.Packer
	leases  []*lease
	// names and cloud wait for [Join].
	names []naming
	cloud []*awsResource
	// taken counts its records, and passed the rows that gave none, ended leases aside.
	taken, passed int
	notes         noteList
}

// Read calls take for each record in r, in file order, with each space and network before its
// first use. Leases wait for [File.Finish]. path is where r is from, or "-". A record is nil if it has text that is not UTF-8.
func Read(path string, r io.Reader, o Options, take func(Place, packed.Record)) *File {
	f := &File{options: o, at: Place{File: path}, Hints: newHints()}
	f.take = func(at Place, record packed.Record) {
		f.taken++
		take(at, record)
	}
	err := f.read(bufio.NewReader(r))
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		f.at.Line = bad.Line
		f.problem("the line %s", bad.Cause)
	} else if err != nil {
		f.problem("%v", err)
	}
	return f
}

func (f *File) read(r *bufio.Reader) error {
	format, encoding := f.options.Format, &f.options.Encoding
	start, err := r.Peek(1024)
	if errors.Is(err, io.EOF) { // A terminal says so only once.
		r = bufio.NewReader(bytes.NewReader(start))
	}
	opening, _ := textfile.Read(bytes.NewReader(start), encoding) // Any error comes again below.
	switch {
	case format == FormatJSONL || format == "" && jsonlStart.MatchString(opening) && sourceOf("", opening) == nil && !foreignJSON(opening):
		f.Format = FormatJSONL
		return f.readJSONL(textfile.NewReader(r, encoding))
	case bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("it is a binary .xls workbook, or one with a password: open it, and save it as .xlsx without a password")
	case format == "xlsx" || format == "" && bytes.HasPrefix(start, []byte("PK\x03\x04")):
		f.Format = "xlsx"
		return f.readWorkbook(r)
	case format == "" && binaryKind(start) != "":
		return errUnread(binaryKind(start))
	}
	return f.readText(r)
}

// readText recognises a text by its start. It streams a sheet, which can be as large as its records.
func (f *File) readText(r io.Reader) (err error) {
	pull, stop := iter.Pull2(textfile.Pieces(r, &f.options.Encoding, delimited.SniffedBytes))
	defer stop()
	next := func() (string, bool) {
		piece, failure, more := pull()
		err = cmp.Or(err, failure)
		return piece, more
	}
	var text strings.Builder
	readUntil := func(enough func(piece string) bool) string {
		for piece, more := next(); more; piece, more = next() {
			if text.WriteString(piece); enough(piece) {
				break
			}
		}
		return text.String()
	}
	format := f.options.Format
	start := readUntil(func(piece string) bool { return text.Len() >= delimited.SniffedBytes && strings.TrimSpace(piece) != "" })
	source := sourceOf(format, start)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(start) == "":
		return errors.New("it is empty")
	case source == nil && format == "" && textKind(start) != "":
		return errUnread(textKind(start))
	case source == nil:
		records := f.readDelimited(start, next)
		if err != nil { // Nothing else is said of a file that is no text.
			f.Problems, f.notes, f.at.Line = nil, nil, 0
			return err
		}
		f.Format = "csv"
		records.finishSheets()
		return nil
	}
	whole := readUntil(func(string) bool { return text.Len() > source.maxBytes })
	switch {
	case err != nil:
		return err
	case len(whole) > source.maxBytes:
		return fmt.Errorf("it is larger than %d MiB, which is the limit for the format %s; split it", source.maxBytes>>20, source.format)
	}
	f.Format = source.format
	records := newRecordSet(f)
	if err := source.read(records, whole); err != nil {
		return err
	}
	records.finish()
	return nil
}

// Finish emits the leases, and refuses a file that had rows and gave nothing. subnetOf returns the subnet that an address will be in,
// or the zero prefix.
func (f *File) Finish(subnetOf func(netip.Addr) netip.Prefix) {
	Join(f)
	path := f.at.File
	if f.emitLeases(subnetOf); f.taken == 0 && f.passed > 0 && len(f.Problems) == 0 {
		f.at = Place{File: path}
		f.problem("it has rows, but none gives a record: %s", strings.Join(f.Notes(), "; "))
	}
}

// emit is how a reader hands over a record.
func (f *File) emit(row Row) { f.take(row.Place, f.packer.Pack(row.Record)) }

func (f *File) beginPart(name string) { f.at, f.Parts = Place{File: name}, append(f.Parts, name) }

func (f *File) problem(format string, args ...any) {
	f.Problems = append(f.Problems, Problem{Place: f.at, Message: fmt.Sprintf(format, args...)})
}

// noteRow counts the current row under a topic.
func (f *File) noteRow(topic string) { f.notes.countRow(topic, f.at.Line) }

// passOver is noteRow for a row that gives no record.
func (f *File) passOver(topic string) {
	f.passed++
	f.noteRow(topic)
}

// relativeTo names another row, as seen from this one.
func (p Place) relativeTo(here Place) string {
	if p.File == here.File {
		return fmt.Sprintf("line %d", p.Line)
	}
	return p.String()
}
