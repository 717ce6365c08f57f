// Package importer ensures that the records of an Import call exist. It tries each on a copy of the state, where it is compared
// with what is there (ensure.go), and commits the commands only if no record has a problem. A dry run can span calls (dryrun.go),
// and keep its commands for the write (prepared.go).
package importer

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

const (
	maxImportRecords = 1000

	created   = pb.ImportOutcome_IMPORT_OUTCOME_CREATED
	updated   = pb.ImportOutcome_IMPORT_OUTCOME_UPDATED
	unchanged = pb.ImportOutcome_IMPORT_OUTCOME_UNCHANGED
	skipped   = pb.ImportOutcome_IMPORT_OUTCOME_SKIPPED
	problem   = pb.ImportOutcome_IMPORT_OUTCOME_PROBLEM
)

// batch is the records of one call. It finds the commands that they need by trying
// them on a copy of the state, where they meet the very rules that they will meet in the log.
type batch struct {
	writes
	call    *call.Call
	request *pb.ImportRequest
	scratch fsm.Scratch
	now     time.Time
	items   []item
	// id begins those of its commands.
	id string
	// keeps says that the commands may be committed.
	keeps bool
	// number is the place that the record being tried has in the write, and tries counts its commands.
	number, tries int
	refused       bool
}

// item is one record of a batch.
type item struct {
	call.Call
	*batch
	// ensure is what is left to do once the batch has a state.
	ensure func() error
	result *pb.ImportResult
}

func (s *Importer) Import(ctx context.Context, c *call.Call, req *pb.ImportRequest) (*pb.ImportResponse, error) {
	machine := c.Backend.Machine
	c.RequestID(req)
	c.CheckItems("records", len(req.GetRecords()), maxImportRecords)
	c.Check(req.GetDryRun() || req.GetRehearsal() == "" && !req.GetMore(), "rehearsal", "and more need dryRun")
	c.Check(req.GetPrepared() == "" || !req.GetDryRun() && len(req.GetRecords()) == 0, "prepared", "goes with neither dryRun nor records")
	if req.GetPrepared() != "" {
		c.ReserveReply(maxImportRecords)
	}
	if c.ReserveReply(len(req.GetRecords())); req.GetSkipDrivers() {
		c.RequireRole(record.ClusterAdmin, "skipDrivers")
	}
	if err := c.Ready(); err != nil {
		return nil, err
	}
	if err := c.Backend.ConfirmToken(ctx); err != nil {
		return nil, err
	}
	c.SetHeader(machine.Revision(), false)
	switch {
	case req.GetRehearsal() != "" || req.GetMore():
		return s.continueDryRun(ctx, c, req)
	case req.GetPrepared() != "":
		w, results, err := s.takePrepared(c, req)
		if err != nil {
			return nil, err
		}
		return commit(ctx, c, req, w, results)
	}
	b := parse(c, req, !req.GetDryRun())
	response := b.plan(newScratch(c))
	if req.GetDryRun() || b.refused {
		return response, nil
	}
	return commit(ctx, c, req, &b.writes, response.GetResults())
}

func newScratch(c *call.Call) fsm.Scratch {
	scratch := c.Backend.Machine.Scratch(c.Backend.Node.Format())
	scratch.StopListing()
	return scratch
}

func commit(ctx context.Context, c *call.Call, req *pb.ImportRequest, w *writes, results []*pb.ImportResult) (*pb.ImportResponse, error) {
	var err error
	written := true
	if whole := w.asTransaction(c, req); whole != nil {
		written, err = w.commitWhole(ctx, c, whole, results)
	} else {
		err = w.commit(ctx, c, results)
	}
	if err != nil {
		return nil, err
	}
	return &pb.ImportResponse{Header: c.Header, Results: results, Written: written}, nil
}

func (s *Importer) continueDryRun(ctx context.Context, c *call.Call, req *pb.ImportRequest) (_ *pb.ImportResponse, err error) {
	r := s.resume(c.Scope.Tenant)
	if req.GetRehearsal() == "" {
		if r, err = s.begin(c.Scope.Tenant, newScratch(c)); err != nil {
			return nil, err
		}
	}
	var use record.MemoryUse
	c.Backend.Machine.View(func(now *query.State) { use = now.MemoryUse() })
	if err := s.checkRoom(r, use); err != nil {
		return nil, err
	}
	b := parse(c, req, req.GetRequestId() != "") // while the call before it is tried
	return r.step(ctx, req, func(scratch fsm.Scratch) *pb.ImportResponse {
		revision := scratch.Revision()
		response := b.plan(scratch)
		response.Prepared = s.prepare(r, b, revision)
		return response
	})
}

// parse does what needs no state.
func parse(c *call.Call, req *pb.ImportRequest, keep bool) *batch {
	// The change log leaves out what follows the line break.
	id := fmt.Sprintf("%s\n%d/", c.RequestID(req), req.GetPart())
	b := &batch{call: c, request: req, now: time.Now(), items: make([]item, len(req.GetRecords())), id: id, keeps: keep}
	results := make([]pb.ImportResult, len(b.items))
	for i, in := range req.GetRecords() {
		im := &b.items[i]
		im.Call, im.batch, im.result = *c, b, &results[i]
		// What was handed to a tenant in the public space, a cluster admin can put there again.
		im.Scope.Admin = c.IsClusterAdmin()
		im.ensure = im.parseRecord(in)
	}
	return b
}

func (b *batch) plan(scratch fsm.Scratch) *pb.ImportResponse {
	// Every import is checked first, so only one call of a long check pays for this.
	if b.scratch = scratch; b.request.GetDryRun() && b.request.GetRehearsal() == "" {
		b.scratch = b.call.Watch(scratch)
	}
	response := &pb.ImportResponse{Header: b.call.Header, Results: make([]*pb.ImportResult, len(b.items))}
	for i := range b.items {
		im, before := &b.items[i], len(b.commands)
		report(im.result, im.ensure())
		response.Results[i], b.tries = im.result, 0
		b.refused = b.refused || im.result.GetOutcome() == problem
		// The write that follows a dry run has only the records that change something, and must give its commands the same ids.
		if !b.request.GetDryRun() || isWritten(im.result) {
			b.number++
		} else if len(b.commands) > before {
			b.holdOnlyUntil(b.now)
		}
	}
	return response
}

func isWritten(r *pb.ImportResult) bool {
	return r.GetOutcome() == created || r.GetOutcome() == updated
}

// try applies an operation to the scratch state, and keeps it for the log.
func (im *item) try(op command.Operation) error {
	if im.Err != nil {
		return im.Err
	}
	caller := im.Caller(im.id + strconv.Itoa(im.number) + "\n" + strconv.Itoa(im.tries))
	caller.Importing, caller.SkipDrivers = true, im.request.GetSkipDrivers()
	cmd := command.Command{Operation: op, Caller: caller}
	if allocation, ok := op.(*command.ImportAllocation); ok && !im.inFirstFormat() {
		cmd.Operation = (*command.PackedImport)(allocation)
	}
	encoded := cmd.Encode()
	if err := im.Backend.Node.RequireFormat(command.FormatOf(encoded)); err != nil {
		return err
	}
	tried := im.scratch.Try(cmd, im.now)
	refusal := tried.Err
	if refusal == nil {
		if tried.Excused != nil {
			im.warn("%s", tried.Excused.Message)
		}
		if im.tries++; im.keeps {
			im.add(encoded, im.number)
		}
		return nil
	}
	f := apierr.Refused(refusal, nil)
	if f.Reason == record.ReasonDriverNotAsked {
		f.Message = "it lies in a driver's range, and an import asks no driver; " +
			"a cluster admin can set skipDrivers, and then run `allot driver sync --repair`"
	}
	return f
}

func report(result *pb.ImportResult, err error) {
	if err != nil {
		f := apierr.Classify(err)
		result.Outcome, result.Note, result.Error = problem, "", f.OperationError(&pb.ErrorDetail{Reason: f.Reason})
	}
}
