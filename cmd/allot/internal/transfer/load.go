// Package transfer runs an import. [Load] reads files into a [Plan], in an order that a cluster
// can take; [Plan.Check] makes a dry run of it all; and [Plan.Write] then sends what would change.
// The files' formats are package importfile's.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Progress is told how many records a stage has done. total is zero while it is unknown.
type Progress func(stage string, done, total int)

// Source says what to read.
type Source struct {
	// Paths name files, and "-" Stdin.
	Paths []string
	Stdin io.Reader
	// Options are those of all files. Load sets the time.
	importfile.Options
	// Space is that of records that name none.
	Space string
	// Update says that the import may change what is there already.
	Update bool
	Cluster
	Progress Progress
}

// Load reads files. What is wrong with one is no error, but one of the plan's problems.
func Load(ctx context.Context, source Source) (*Plan, error) {
	plan := &Plan{space: source.Space, order: map[string]int{}, results: map[int]*allotv1.ImportResult{}}
	l := &loader{Source: source, plan: plan, seed: maphash.MakeSeed()}
	// Neither a pipe nor a spreadsheet's reader can be interrupted, so they are left behind.
	loaded := make(chan error, 1)
	go func() { loaded <- l.load() }()
	select {
	case err := <-loaded:
		return plan, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type loader struct {
	Source
	plan *Plan
	seed maphash.Seed
	// runs has the rows, each run of one rank and one file, so that they are neither moved as more come nor sorted one by one.
	runs [][]row
	// open has, for each rank, one more than the index of its last run.
	open [math.MaxUint8 + 1]int
	read int
}

func (l *loader) load() (err error) {
	l.Now = time.Now()
	files := make([]*importfile.File, len(l.Paths))
	for i, path := range l.Paths {
		if l.plan.Files = append(l.plan.Files, File{Name: path}); path == "-" {
			l.plan.Files[i].Name = "stdin"
		}
		files[i] = l.readFile(i)
	}
	importfile.Join(files...)
	err = l.settle(files)
	position := 0
	for i, file := range files {
		summary := &l.plan.Files[i]
		summary.Format, summary.Tenant, summary.Notes = file.Format, file.Tenant, append(append([]string{}, file.Notes()...),
			summary.Notes...)
		for _, problem := range file.Problems {
			l.plan.addProblem(l.shown(i, problem.Place), problem.Message)
		}
		for _, name := range append([]string{l.Paths[i]}, file.Parts...) {
			l.plan.order[l.shown(i, importfile.Place{File: name}).File] = position
			position++
		}
	}
	if l.Columns != nil && len(l.plan.problems) == 0 {
		for _, title := range l.Columns.Unmet() {
			l.plan.addProblem(importfile.Place{File: "--map"}, fmt.Sprintf("no file has a column %q: correct the title", title))
		}
	}
	slices.SortStableFunc(l.runs, func(a, b []row) int { return cmp.Or(cmp.Compare(a[0].rank, b[0].rank), l.fileOf(a[0])-l.fileOf(b[0])) })
	l.plan.rows, l.runs = slices.DeleteFunc(slices.Concat(l.runs...), func(r row) bool { return r.data == nil }), nil
	l.plan.orderBlocks()
	l.plan.dedupe()
	return err
}

func (l *loader) readFile(index int) *importfile.File {
	path, r := l.Paths[index], l.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			l.plan.addProblem(importfile.Place{File: path}, errors.Unwrap(err).Error()) // without the path
			return new(importfile.File)
		}
		defer file.Close()
		r = file
	}
	return importfile.Read(path, r, l.Options, func(at importfile.Place, r packed.Record) { l.add(index, l.shown(index, at), r) })
}

// shown puts the name by which a file is shown in place of its path.
func (l *loader) shown(file int, at importfile.Place) importfile.Place {
	if l.Paths[file] == "-" {
		at.File = l.plan.Files[file].Name + at.File[1:]
	}
	return at
}

func (l *loader) add(file int, at importfile.Place, data packed.Record) {
	switch {
	case data == nil:
		l.plan.addProblem(at, "the record has text that is not UTF-8")
		return
	case len(data) > maxBatchBytes:
		l.plan.addProblem(at, fmt.Sprintf("the record is larger than %d MiB", maxBatchBytes>>20))
		return
	}
	if in := (part{at.File, file}); len(l.plan.parts) == 0 || l.plan.parts[len(l.plan.parts)-1] != in {
		l.plan.parts = append(l.plan.parts, in)
	}
	r := row{data: data, part: int32(len(l.plan.parts) - 1), line: int32(at.Line)}
	r.hash, r.rank = l.classify(data)
	last := l.open[r.rank] - 1
	if last < 0 || len(l.runs[last]) == maxRunRows || l.fileOf(l.runs[last][0]) != file {
		l.runs, last = append(l.runs, nil), len(l.runs)
		l.open[r.rank] = len(l.runs)
	}
	l.runs[last] = append(l.runs[last], r)
	l.plan.Files[file].Records++
	if l.read++; l.read%maxBatchRecords == 0 {
		l.Progress("Reading", l.read, 0)
	}
}

const maxRunRows = 512

func (l *loader) fileOf(r row) int { return l.plan.parts[r.part].file }

// classify returns the hash of a record's identity, and its rank.
func (l *loader) classify(data packed.Record) (hash uint64, _ uint8) {
	if a, ok := data.Allocation(); ok {
		return l.classifyAllocation(a)
	}
	record := data.Unpack()
	return maphash.Comparable(l.seed, identify(record, l.Space)), rank(record)
}

func (l *loader) classifyAllocation(a packed.Allocation) (hash uint64, rank uint8) {
	var buffer [128]byte
	id := append(buffer[:0], a.Space...)
	if len(id) == 0 {
		id = append(id, l.Space...)
	}
	if address, err := netip.ParseAddr(string(a.Address)); err == nil {
		id = address.AppendTo(append(id, 0))
	} else {
		id = append(append(id, 0), a.Address...)
	}
	if rank = allocationRank; a.Floating {
		rank++
	}
	return maphash.Bytes(l.seed, id), rank
}
