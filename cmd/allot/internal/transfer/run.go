package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	maxBatchRecords = 1000
	maxBatchBytes   = 1 << 20

	created   = allotv1.ImportOutcome_IMPORT_OUTCOME_CREATED
	updated   = allotv1.ImportOutcome_IMPORT_OUTCOME_UPDATED
	unchanged = allotv1.ImportOutcome_IMPORT_OUTCOME_UNCHANGED
	skipped   = allotv1.ImportOutcome_IMPORT_OUTCOME_SKIPPED
	problem   = allotv1.ImportOutcome_IMPORT_OUTCOME_PROBLEM
)

// Target says where and how to import.
type Target struct {
	Import              func(context.Context, *allotv1.ImportRequest) (*allotv1.ImportResponse, error)
	Update, SkipDrivers bool
	Comment             string
	Progress            Progress
	// RequestID is that of all its writes. A check that has it lets the node prepare them.
	RequestID string
}

// A batch is the rows of one call, by index.
type batch struct {
	rows []int32
	size int
	// part is the number of the check's call that had its first row.
	part int
	// prepared is the token of its commands, if the node has kept them.
	prepared string
}

// batches divides all rows into what one call takes.
func (p *Plan) batches() (batches []batch) {
	for i := range p.rows {
		last, size := len(batches)-1, len(p.rows[i].data)
		if last < 0 || !batches[last].takes(1, size) {
			batches, last = append(batches, batch{part: last + 1}), last+1
		}
		batches[last].add(size, int32(i))
	}
	return batches
}

func (b *batch) takes(rows, size int) bool {
	return len(b.rows)+rows <= maxBatchRecords && b.size+size <= maxBatchBytes
}

func (b *batch) add(size int, rows ...int32) { b.rows, b.size = append(b.rows, rows...), b.size+size }

// writes returns the batches of the rows that would change. Those of a call that is prepared stay by themselves.
func (p *Plan) writes() (batches []batch, total int) {
	for _, checked := range p.checked {
		next := batch{part: checked.part, prepared: checked.prepared}
		for _, i := range checked.rows {
			if r := &p.rows[i]; r.is(created) || r.is(updated) {
				next.add(len(r.data), i)
			}
		}
		total += len(next.rows)
		switch last := len(batches) - 1; {
		case len(next.rows) == 0:
		case last >= 0 && batches[last].prepared+next.prepared == "" && batches[last].takes(len(next.rows), next.size):
			batches[last].add(next.size, next.rows...)
		default:
			batches = append(batches, next)
		}
	}
	return batches, total
}

func (p *Plan) request(t Target, part int, rows []int32) *allotv1.ImportRequest {
	request := &allotv1.ImportRequest{
		Update: t.Update, SkipDrivers: t.SkipDrivers, Space: p.space, Comment: t.Comment, RequestId: t.RequestID, Part: uint32(part),
		Records: make([]*allotv1.Record, len(rows)),
	}
	messages := make([]allotv1.Record, len(rows))
	for j, i := range rows {
		request.Records[j] = p.rows[i].data.Wrap(&messages[j])
	}
	return request
}

// call refuses a reply that would leave one of so many records unaccounted for.
func (t Target) call(ctx context.Context, request *allotv1.ImportRequest, records int) (*allotv1.ImportResponse, error) {
	response, err := t.Import(ctx, request)
	if err == nil && len(response.GetResults()) != records {
		return nil, fmt.Errorf("the server gave %d results for %d records", len(response.GetResults()), records)
	}
	return response, err
}

func (p *Plan) note(batch []int32, response *allotv1.ImportResponse) {
	for j, result := range response.GetResults() {
		i := int(batch[j])
		p.rows[i].outcome = uint8(result.GetOutcome())
		if delete(p.results, i); result.GetNote()+result.GetWarning() != "" || result.GetError() != nil {
			p.results[i] = result
		}
	}
}

// Foreseen returns, field by field, the first of the changes that Check has found.
func (p *Plan) Foreseen() ([]*allotv1.Change, error) { return client.DryRunChanges(p.firstCheck) }

// Check finds what the cluster would do with each record, and changes nothing.
func (p *Plan) Check(ctx context.Context, t Target) error {
	p.checked = p.batches()
	call := func(ctx context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
		return t.call(ctx, request, len(request.GetRecords()))
	}
	return client.Rehearse(ctx, call, len(p.checked),
		func(i int) *allotv1.ImportRequest { return p.request(t, i, p.checked[i].rows) },
		func(i int, response *allotv1.ImportResponse) {
			b := &p.checked[i]
			if p.note(b.rows, response); i == 0 {
				p.firstCheck = response.GetHeader()
			}
			b.prepared = response.GetPrepared()
			t.Progress("Checking", int(slices.Max(b.rows))+1, len(p.rows))
		})
}

// Write sends the records that Check found to be new or changed, and returns how many are known
// to be written. It needs a plan without problems. If another writer's change has made one
// since, it stops there, and the plan has that problem.
func (p *Plan) Write(ctx context.Context, t Target) (written int, err error) {
	batches, total := p.writes()
	lost := false // what the node has prepared
	for _, b := range batches {
		// Until something is known to be written, the caller needs the error of one call to tell whether anything may be.
		batch, prepared := b.rows, b.prepared != "" && !lost && written > 0
		var response *allotv1.ImportResponse
		if prepared {
			request := p.request(t, b.part, nil)
			request.Prepared = b.prepared
			response, err = t.call(ctx, request, len(batch))
			// A node of an older release does not know the field.
			lost = client.Reason(err) == allotv1.ReasonRehearsalLost || client.Reason(err) == allotv1.ReasonUnknownField
		}
		if !prepared || lost {
			request := p.request(t, b.part, batch)
			request.Whole = len(batches) == 1 && len(batch) > 1
			if response, err = t.call(ctx, request, len(batch)); request.GetWhole() && client.Reason(err) == allotv1.ReasonUnknownField {
				request.Whole = false
				response, err = t.call(ctx, request, len(batch))
			}
		}
		if err != nil {
			return written, err
		}
		p.note(batch, response)
		refused := 0
		for _, i := range batch {
			if p.rows[i].is(problem) {
				refused++
			}
		}
		if response.GetWritten() {
			written += len(batch) - refused
		}
		if refused > 0 || !response.GetWritten() {
			return written, ErrClusterChanged
		}
		t.Progress("Writing", written, total)
	}
	return written, nil
}

// ErrClusterChanged is the error of a write that met a problem which the check had not.
var ErrClusterChanged = errors.New("the cluster changed after the check")

// Problems returns all that are known, in the order of the files, their parts and their lines.
func (p *Plan) Problems() []importfile.Problem {
	all := append([]importfile.Problem{}, p.problems...)
	for i := range p.rows {
		r := &p.rows[i]
		if !r.is(problem) {
			continue
		}
		failure := p.results[i].GetError()
		message := identify(r.record(), p.space).label(p.space) + ": " + failure.GetMessage()
		if r.earlier != 0 {
			message += fmt.Sprintf(" (it is also at %s)", p.place(&p.rows[r.earlier-1]))
		}
		all = append(all, importfile.Problem{Place: p.place(r), Message: message, Reason: failure.GetDetail().GetReason()})
	}
	slices.SortStableFunc(all, func(a, b importfile.Problem) int { return cmp.Or(p.order[a.File]-p.order[b.File], a.Line-b.Line) })
	return all
}

// Counts has the outcomes of one kind of record.
type Counts struct {
	Kind      string `json:"kind"`
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	Unchanged int    `json:"unchanged"`
	Skipped   int    `json:"skipped"`
}

// Counts returns one for each kind that the plan has, and how many were skipped for each cause.
func (p *Plan) Counts() (counts []Counts, skips map[string]int) {
	counts, skips = []Counts{}, map[string]int{}
	var at int
	for i := range p.rows {
		r := &p.rows[i]
		if i == 0 || r.rank != p.rows[i-1].rank {
			kind := string(identify(r.record(), p.space).kind.Name())
			if at = slices.IndexFunc(counts, func(c Counts) bool { return c.Kind == kind }); at < 0 {
				at, counts = len(counts), append(counts, Counts{Kind: kind})
			}
		}
		switch t := &counts[at]; {
		case r.is(created):
			t.Created++
		case r.is(updated):
			t.Updated++
		case r.is(unchanged):
			t.Unchanged++
		case r.is(skipped):
			t.Skipped++
			skips[p.results[i].GetNote()]++
		}
	}
	return counts, skips
}

// Warnings returns a line for each record that breaks a rule and is imported all the same.
func (p *Plan) Warnings() []string {
	warnings := []string{}
	for _, i := range slices.Sorted(maps.Keys(p.results)) {
		if r, warning := &p.rows[i], p.results[i].GetWarning(); warning != "" {
			warnings = append(warnings, p.place(r).String()+": "+warning)
		}
	}
	return warnings
}
