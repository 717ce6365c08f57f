// Package importfile reads and writes the files of "allot import" and "allot export": JSON Lines,
// spreadsheets, and the lease files of DHCP servers.
//
// It judges only what a file shows by itself: spelling, ambiguity, and rows that contradict
// each other. The cluster's rules are the server's to check.
package importfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// Formats are those that can be read. "csv" stands for any delimiter.
var Formats = []string{FormatJSONL, "csv", "xlsx", "kea", "dnsmasq"}

// Options say how to read a file.
type Options struct {
	// Format is one of Formats. Default: recognise it by content.
	Format string
	// Encoding is that of text without a byte-order mark.
	Encoding textfile.Encoding
	// VLANs makes the VLAN column of a sheet without kinds more than a label.
	VLANs bool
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

	options Options
	at      Place
	emit    func(Row)
	leases  []lease
	notes   noteList
}

// Read calls emit for each record in r, in file order, with each space and network before its
// first use. Leases wait for [File.EmitLeases]. path is where r is from, or "-".
func Read(path string, r io.Reader, o Options, emit func(Row)) *File {
	f := &File{options: o, at: Place{File: path}, emit: emit}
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
	case format == FormatJSONL || format == "" && jsonlStart.MatchString(opening):
		f.Format = FormatJSONL
		return f.readJSONL(textfile.NewReader(r, encoding))
	case bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("it is a binary .xls workbook, or one with a password: open it, and save it as .xlsx without a password")
	case format == "xlsx" || format == "" && bytes.HasPrefix(start, []byte("PK\x03\x04")):
		f.Format = "xlsx"
		return f.readWorkbook(r)
	}
	switch text, err := textfile.Read(r, encoding); {
	case err != nil:
		return err
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty")
	case format == "kea" || format == "" && keaStart.MatchString(text):
		f.Format = "kea"
		return f.readKea(text)
	case format == "dnsmasq" || format == "" && dnsmasqStart.MatchString(text):
		f.Format = "dnsmasq"
		f.readDnsmasq(text)
	default:
		f.Format = "csv"
		f.readDelimited(text)
	}
	return nil
}

func (f *File) beginPart(name string) { f.at, f.Parts = Place{File: name}, append(f.Parts, name) }

func (f *File) problem(format string, args ...any) {
	f.Problems = append(f.Problems, Problem{Place: f.at, Message: fmt.Sprintf(format, args...)})
}

// noteRow counts the current row under a topic.
func (f *File) noteRow(topic string) { f.notes.countRow(topic, f.at.Line) }

// relativeTo names another row, as seen from this one.
func (p Place) relativeTo(here Place) string {
	if p.File == here.File {
		return fmt.Sprintf("line %d", p.Line)
	}
	return p.String()
}
