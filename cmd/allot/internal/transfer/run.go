package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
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
	// RequestID is that of all its writes.
	RequestID string
}

// batches divides the wanted rows, by index, into what one call takes.
func (p *Plan) batches(wanted func(*row) bool) (batches [][]int32, total int) {
	size := 0
	for i := range p.rows {
		if !wanted(&p.rows[i]) {
			continue
		}
		n := len(p.rows[i].data)
		if size += n; total == 0 || len(batches[len(batches)-1]) == maxBatchRecords || size > maxBatchBytes {
			batches, size = append(batches, nil), n
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], int32(i))
		total++
	}
	return batches, total
}

func (p *Plan) request(t Target, batch []int32) *allotv1.ImportRequest {
	request := &allotv1.ImportRequest{Update: t.Update, SkipDrivers: t.SkipDrivers, Space: p.space, Comment: t.Comment}
	for _, i := range batch {
		request.Records = append(request.Records, p.rows[i].record())
	}
	return request
}

// call refuses a reply that would leave a record unaccounted for.
func (t Target) call(ctx context.Context, request *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
	response, err := t.Import(ctx, request)
	if err == nil && len(response.GetResults()) != len(request.GetRecords()) {
		return nil, fmt.Errorf("the server gave %d results for %d records", len(response.GetResults()), len(request.GetRecords()))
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
	batches, total := p.batches(func(*row) bool { return true })
	return client.Rehearse(ctx, t.call, len(batches),
		func(i int) *allotv1.ImportRequest { return p.request(t, batches[i]) },
		func(i int, response *allotv1.ImportResponse) {
			if p.note(batches[i], response); i == 0 {
				p.firstCheck = response.GetHeader()
			}
			t.Progress("Checking", int(slices.Max(batches[i]))+1, total)
		})
}

// Write sends the records that Check found to be new or changed, and returns how many are known
// to be written. It needs a plan without problems. If another writer's change has made one
// since, it stops there, and the plan has that problem.
func (p *Plan) Write(ctx context.Context, t Target) (written int, err error) {
	batches, total := p.batches(func(r *row) bool { return r.is(created) || r.is(updated) })
	for part, batch := range batches {
		request := p.request(t, batch)
		request.RequestId, request.Part = t.RequestID, uint32(part)
		response, err := t.call(ctx, request)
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
	for i := range p.rows {
		r := &p.rows[i]
		if i == 0 || r.rank/2 != p.rows[i-1].rank/2 {
			counts = append(counts, Counts{Kind: string(identify(r.record(), p.space).kind.Name())})
		}
		switch t := &counts[len(counts)-1]; {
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

// Change is what an import does with a record that is not there as it should be.
type Change struct {
	importfile.Place
	// Action is "create", "update" or "skip".
	Action string `json:"action"`
	Record string `json:"record"`
	// Note has the fields that are updated, or why it is skipped.
	Note string `json:"note,omitempty"`
}

func (c Change) String() string {
	text := fmt.Sprintf("%s: %s %s", c.Place, c.Action, c.Record)
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}

// Changes yields them in the order in which they are made.
func (p *Plan) Changes() iter.Seq[Change] {
	actions := map[allotv1.ImportOutcome]string{created: "create", updated: "update", skipped: "skip"}
	return func(yield func(Change) bool) {
		for i := range p.rows {
			r := &p.rows[i]
			action := actions[allotv1.ImportOutcome(r.outcome)]
			if action != "" && !yield(Change{
				Place: p.place(r), Action: action, Record: identify(r.record(), p.space).label(p.space), Note: p.results[i].GetNote(),
			}) {
				return
			}
		}
	}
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
