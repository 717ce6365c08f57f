package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Formats returns the values of Source.Format.
func Formats() []string { return append([]string{FormatJSONL}, importfile.Formats...) }

// Progress is told how many records a stage has done. total is zero while it is unknown.
type Progress func(stage string, done, total int)

// Source says what to read.
type Source struct {
	// Paths name files, and "-" Stdin.
	Paths []string
	Stdin io.Reader
	// Format is that of all files. Empty: recognise each by its content.
	Format string
	// Space is that of records that name none.
	Space string
	// Subnets lists those that a space of the cluster has. It is called only if a file needs them.
	Subnets  func(space string) ([]*allotv1.Subnet, error)
	Progress Progress
}

// Load reads files. What is wrong with one is no error, but one of the plan's problems.
func Load(ctx context.Context, source Source) (*Plan, error) {
	dir := &spool{}
	defer dir.remove()
	l := &loader{Source: source, spool: dir, seed: maphash.MakeSeed(), now: time.Now(), subnets: subnetIndex{list: source.Subnets}, gateways: map[uint64]string{}}
	// Neither a pipe nor a spreadsheet's reader can be interrupted, so they are left behind.
	loaded := make(chan *Plan, 1)
	go func() { loaded <- l.load() }()
	select {
	case plan := <-loaded:
		return plan, l.subnets.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type loader struct {
	Source
	spool   *spool
	seed    maphash.Seed
	now     time.Time
	subnets subnetIndex
	done    int
	// gateways has what any record says of each subnet's, by its row's hash.
	gateways map[uint64]string
}

// An input is one reading of one file.
type input struct {
	File
	path     string
	rows     []row
	problems []Problem
	// asked says that its records depend on subnets, of which known had been read before it.
	asked bool
	known int
}

func (in *input) complain(line int, message string) {
	in.problems = append(in.problems, Problem{File: in.Name, Line: line, Message: message})
}

func (l *loader) load() *Plan {
	inputs := make([]*input, len(l.Paths))
	for i, name := range l.Paths {
		path, err := l.spool.plainFile(name, l.Stdin)
		if name == "-" {
			name = "stdin"
		}
		if inputs[i] = (&input{File: File{Name: name}, path: path}); err == nil {
			err = l.read(i, inputs[i])
		}
		inputs[i].fail(err)
	}
	plan := &Plan{space: l.Space, results: map[int]*allotv1.ImportResult{}}
	for i, in := range inputs {
		if in.asked && in.known != l.subnets.added { // so that the order of the files does not matter
			l.done -= in.Records
			*in = input{File: File{Name: in.Name}, path: in.path}
			in.fail(l.read(i, in))
		}
		in.Notes = append([]string{}, in.Notes...)
		plan.Files, plan.problems = append(plan.Files, in.File), append(plan.problems, in.problems...)
		if len(plan.rows) == 0 {
			plan.rows = in.rows
		} else {
			plan.rows = append(plan.rows, in.rows...)
		}
		in.rows = nil
	}
	l.shareGateways(plan)
	plan.arrange()
	return plan
}

// shareGateways gives a subnet the gateway that another file names for it, and says how
// many are left with the default, since that is a guess.
func (l *loader) shareGateways(plan *Plan) {
	guessed := make([]int, len(plan.Files))
	for i := range plan.rows {
		r := &plan.rows[i]
		gateway, isSubnet := l.gateways[r.hash]
		if !isSubnet {
			continue
		}
		if record := r.record(); gateway == "" {
			guessed[r.file]++
		} else if subnet := record.GetSubnet(); subnet != nil && subnet.GetGateway() == "" {
			subnet.Gateway = gateway
			r.data, _ = proto.MarshalOptions{Deterministic: true}.Marshal(record) // It has been encoded before.
		}
	}
	for i, count := range guessed {
		if count > 0 {
			plan.Files[i].Notes = append(plan.Files[i].Notes, fmt.Sprintf("subnets with no gateway given, which if new get their first usable address: %d", count))
		}
	}
}

func (in *input) fail(err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == in.Name {
		err = failure.Err
	}
	if err != nil {
		in.complain(0, err.Error())
	}
}

func (l *loader) read(index int, in *input) error {
	file, err := os.Open(in.path)
	if err != nil {
		return err
	}
	defer file.Close()
	in.known = l.subnets.added
	emit := func(line int, record *allotv1.Record) { l.add(index, in, line, record) }
	if l.Format == FormatJSONL || l.Format == "" && isJSONL(io.NewSectionReader(file, 0, 1<<20)) {
		in.Format, in.Tenant = FormatJSONL, readJSONL(file, emit, in.complain).Tenant
		return nil
	}
	options := importfile.Options{Format: l.Format, Now: l.now, Subnet: func(space string, a netip.Addr) netip.Prefix {
		in.asked = true
		return l.subnets.find(cmp.Or(space, l.Space), a)
	}}
	report, err := importfile.Read(in.path, options, func(r importfile.Row) { emit(r.Line, r.Record) })
	in.Format, in.Notes = report.Format, report.Notes
	for _, problem := range report.Problems {
		in.complain(problem.Line, problem.Message)
	}
	return err
}

func (l *loader) add(index int, in *input, line int, record *allotv1.Record) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(record)
	switch {
	case err != nil:
		in.complain(line, "the record has text that is not UTF-8")
		return
	case len(data) > maxBatchBytes:
		in.complain(line, fmt.Sprintf("the record is larger than %d MiB", maxBatchBytes>>20))
		return
	}
	id := identify(record, l.Space)
	if subnet := record.GetSubnet(); subnet != nil {
		l.subnets.add(id.space, subnet)
		hash := maphash.Comparable(l.seed, id)
		l.gateways[hash] = cmp.Or(l.gateways[hash], subnet.GetGateway())
	}
	in.rows = append(in.rows, row{data: data, hash: maphash.Comparable(l.seed, id), file: int32(index), line: int32(line), rank: rank(record)})
	in.Records++
	if l.done++; l.done%maxBatchRecords == 0 {
		l.Progress("Reading", l.done, 0)
	}
}
