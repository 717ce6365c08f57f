// Package intake turns spreadsheets and lease files into records, and records into CSV.
package intake

import (
	"errors"
	"io"
	"net/netip"
	"time"

	allotv1 "github.com/allot-ipam/allot/rpc/allotv1"
)

// Row is a record and where it was read.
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
	// Format is one of Formats. Empty: recognise it by content.
	Format string
	// Now decides which leases have expired.
	Now time.Time
	// SubnetName, if set, names the subnet that holds an address, or returns "".
	SubnetName func(space string, a netip.Addr) string
}

// Formats are the values of Options.Format.
var Formats = []string{"csv", "xlsx", "xls", "kea", "dnsmasq"}

// Report is what there is to say about a file.
type Report struct {
	Format   string
	Problems []Problem
	Notes    []string
}

var errUnfinished = errors.New("intake: not written yet")

// Read calls emit for each record of a file, in file order.
func Read(path string, o Options, emit func(Row)) (Report, error) { return Report{}, errUnfinished }

// SheetWriter writes records as CSV.
type SheetWriter struct{}

// WriteSubnets starts a sheet of subnets and blocks.
func WriteSubnets(w io.Writer) *SheetWriter { return &SheetWriter{} }

// WriteAddresses starts a sheet of allocations and reservations.
func WriteAddresses(w io.Writer) *SheetWriter { return &SheetWriter{} }

// Write adds a record, if it is of a kind that belongs on the sheet.
func (s *SheetWriter) Write(*allotv1.Record) error { return errUnfinished }

// Close finishes the sheet.
func (s *SheetWriter) Close() error { return errUnfinished }
