// Package importer ensures that the records of an Import call exist. It tries each on a copy of the state, where it is compared
// with what is there (ensure.go), and commits the commands only if no record has a problem. A dry run can span calls (dryrun.go).
package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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

// item is one record of an import. It finds the commands that the record needs by trying
// them on a copy of the state, where they meet the very rules that they will meet in the log.
type item struct {
	call.Call
	request  *pb.ImportRequest
	scratch  fsm.Scratch
	now      time.Time
	id       string
	commands [][]byte
	result   *pb.ImportResult
}

func (s *Importer) Import(ctx context.Context, c *call.Call, req *pb.ImportRequest) (*pb.ImportResponse, error) {
	machine := c.Backend.Machine
	c.RequestID(req)
	c.CheckItems("records", len(req.GetRecords()), maxImportRecords)
	c.Check(req.GetDryRun() || req.GetRehearsal() == "" && !req.GetMore(), "rehearsal", "and more need dryRun")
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
	if req.GetRehearsal() != "" || req.GetMore() {
		return s.continueDryRun(c, req)
	}
	items, response := plan(c, req, machine.Scratch(c.Backend.Node.Format()))
	if req.GetDryRun() || slices.ContainsFunc(response.GetResults(), func(r *pb.ImportResult) bool { return r.GetOutcome() == problem }) {
		return response, nil
	}
	if err := commit(ctx, c, items); err != nil {
		return nil, err
	}
	response.Header, response.Written = c.Header, true
	return response, nil
}

func (s *Importer) continueDryRun(c *call.Call, req *pb.ImportRequest) (_ *pb.ImportResponse, err error) {
	r := s.resume(c.Scope.Tenant)
	if req.GetRehearsal() == "" {
		if r, err = s.begin(c.Scope.Tenant, c.Backend.Machine.Scratch(c.Backend.Node.Format())); err != nil {
			return nil, err
		}
	}
	var use record.MemoryUse
	c.Backend.Machine.View(func(now *query.State) { use = now.MemoryUse() })
	if err := s.checkRoom(r, use); err != nil {
		return nil, err
	}
	return r.step(req, func(scratch fsm.Scratch) *pb.ImportResponse {
		_, response := plan(c, req, scratch)
		return response
	})
}

func plan(c *call.Call, req *pb.ImportRequest, scratch fsm.Scratch) ([]item, *pb.ImportResponse) {
	if req.GetDryRun() && req.GetRehearsal() == "" { // Every import is checked first, so only one call of a long check pays for this.
		scratch = c.Watch(scratch)
	}
	items, response := make([]item, len(req.GetRecords())), &pb.ImportResponse{Header: c.Header}
	// The change log leaves out what follows the line break.
	id, now := fmt.Sprintf("%s\n%d", c.RequestID(req), req.GetPart()), time.Now()
	for i, in := range req.GetRecords() {
		im := &items[i]
		*im = item{Call: *c, request: req, scratch: scratch, now: now, id: fmt.Sprintf("%s/%d", id, i), result: new(pb.ImportResult)}
		// What was handed to a tenant in the public space, a cluster admin can put there again.
		im.Scope.Admin = c.IsClusterAdmin()
		im.report(im.ensure(in))
		response.Results = append(response.Results, im.result)
	}
	return items, response
}

// try applies an operation to the scratch state, and keeps it for the log.
func (im *item) try(op command.Operation) error {
	if im.Err != nil {
		return im.Err
	}
	caller := im.Caller(fmt.Sprintf("%s\n%d", im.id, len(im.commands))) // The change log leaves out what follows a line break.
	caller.Importing, caller.SkipDrivers = true, im.request.GetSkipDrivers()
	cmd := command.Command{Operation: op, Caller: caller}
	if err := im.Backend.Node.RequireFormat(cmd.Format()); err != nil {
		return err
	}
	tried := im.scratch.Try(cmd, im.now)
	refusal := tried.Err
	if refusal == nil {
		if tried.Excused != nil {
			im.result.Warning = tried.Excused.Message
		}
		if !im.request.GetDryRun() {
			im.commands = append(im.commands, cmd.Encode())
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

func (im *item) report(err error) {
	if err != nil {
		f := apierr.Classify(err)
		im.result.Outcome, im.result.Note, im.result.Error = problem, "", f.OperationError(&pb.ErrorDetail{Reason: f.Reason})
	}
}

// commit commits the records' commands in order.
func commit(ctx context.Context, c *call.Call, items []item) error {
	var commands [][]byte
	var owners []*item
	for i := range items {
		for _, encoded := range items[i].commands {
			commands, owners = append(commands, encoded), append(owners, &items[i])
		}
	}
	if len(commands) == 0 {
		return nil
	}
	outcomes, err := c.Propose(ctx, commands)
	for i, outcome := range outcomes {
		if err = cmp.Or(err, outcome.Err); err == nil {
			_, refusal := c.ResultOf(ctx, outcome, 0)
			owners[i].report(refusal)
		}
	}
	return err
}
