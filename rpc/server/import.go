package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	maxImportRecords = 1000

	created   = allotv1.ImportOutcome_IMPORT_OUTCOME_CREATED
	updated   = allotv1.ImportOutcome_IMPORT_OUTCOME_UPDATED
	unchanged = allotv1.ImportOutcome_IMPORT_OUTCOME_UNCHANGED
	skipped   = allotv1.ImportOutcome_IMPORT_OUTCOME_SKIPPED
	problem   = allotv1.ImportOutcome_IMPORT_OUTCOME_PROBLEM
)

// importer is one record of an import. It finds the commands that the record needs by trying
// them on a copy of the state, where they meet the very rules that they will meet in the log.
type importer struct {
	call
	request  *allotv1.ImportRequest
	scratch  fsm.Scratch
	now      time.Time
	id       string
	commands [][]byte
	result   *allotv1.ImportResult
}

func (s ipamService) Import(ctx context.Context, req *allotv1.ImportRequest) (*allotv1.ImportResponse, error) {
	c := s.begin(ctx, req)
	c.text("requestId", req.GetRequestId(), maxRequestIDBytes)
	c.check(len(req.GetRecords()) <= maxImportRecords, "records", "has %d items, and the limit is %d", len(req.GetRecords()), maxImportRecords)
	c.check(req.GetDryRun() || req.GetRehearsal() == "" && !req.GetMore(), "rehearsal", "and more need dryRun")
	if c.expect(len(req.GetRecords())); req.GetSkipDrivers() {
		c.needs(fsm.ClusterAdmin, "skipDrivers")
	}
	if c.failure != nil {
		return nil, c.failure
	}
	if s.node.ClusterID() == "" {
		return nil, s.notInitialized()
	}
	if err := s.confirmToken(ctx); err != nil {
		return nil, err
	}
	c.stamp(s.machine.Revision(), false)
	if req.GetRehearsal() != "" || req.GetMore() {
		return c.rehearse(req)
	}
	importers, response := c.plan(req, s.machine.Scratch(s.node.Format()))
	if req.GetDryRun() || slices.ContainsFunc(response.GetResults(), func(r *allotv1.ImportResult) bool { return r.GetOutcome() == problem }) {
		return response, nil
	}
	if err := c.carryOut(ctx, importers); err != nil {
		return nil, err
	}
	response.Header, response.Written = c.header, true
	return response, nil
}

func (c *call) rehearse(req *allotv1.ImportRequest) (_ *allotv1.ImportResponse, err error) {
	r := c.server.rehearsals.resume(c.scope.Tenant)
	if req.GetRehearsal() == "" {
		if r, err = c.server.rehearsals.begin(c.scope.Tenant, c.server.machine.Scratch(c.server.node.Format())); err != nil {
			return nil, err
		}
	}
	var use fsm.MemoryUse
	c.server.machine.View(func(state *fsm.State) { use = state.MemoryUse() })
	if err := c.server.rehearsals.checkRoom(r, use); err != nil {
		return nil, err
	}
	return r.step(req, func(scratch fsm.Scratch) *allotv1.ImportResponse {
		_, response := c.plan(req, scratch)
		return response
	})
}

func (c *call) plan(req *allotv1.ImportRequest, scratch fsm.Scratch) ([]importer, *allotv1.ImportResponse) {
	importers, response := make([]importer, len(req.GetRecords())), &allotv1.ImportResponse{Header: c.header}
	id, now := cmp.Or(req.GetRequestId(), rand.Text()), time.Now()
	for i, record := range req.GetRecords() {
		im := &importers[i]
		*im = importer{call: *c, request: req, scratch: scratch, now: now, id: fmt.Sprintf("%s/%d", id, i), result: new(allotv1.ImportResult)}
		// What was handed to a tenant in the public space, a cluster admin can put there again.
		im.scope.Admin = c.isClusterAdmin()
		im.report(im.ensure(record))
		response.Results = append(response.Results, im.result)
	}
	return importers, response
}

// try applies an operation to the scratch state, and keeps it for the log.
func (im *importer) try(op fsm.Operation) error {
	if im.failure != nil {
		return im.failure
	}
	command := fsm.Command{Operation: op, Caller: fsm.Caller{
		Scope: im.scope, Actor: im.origin.identity.Subject, Token: im.origin.identity.Token,
		RequestID: fmt.Sprintf("%s/%d", im.id, len(im.commands)), Importing: true, SkipDrivers: im.request.GetSkipDrivers(),
	}}
	if err := im.server.node.RequireFormat(command.Format()); err != nil {
		return err
	}
	tried := im.scratch.Try(command, im.now)
	refusal := tried.Err
	if refusal == nil {
		if tried.Excused != nil {
			im.result.Warning = tried.Excused.Message
		}
		if !im.request.GetDryRun() {
			im.commands = append(im.commands, command.Encode())
		}
		return nil
	}
	f := refused(refusal, nil)
	if f.reason == "DRIVER_NOT_ASKED" {
		f.message = "it lies in a driver's range, and an import asks no driver; a cluster admin can set skipDrivers, and then run `allot driver sync --repair`"
	}
	return f
}

func (im *importer) report(err error) {
	if err != nil {
		f := classify(err)
		im.result.Outcome, im.result.Note, im.result.Error = problem, "", &allotv1.OperationError{
			Code: f.code.String(), Message: strings.ToValidUTF8(f.message, "?"), Detail: &allotv1.ErrorDetail{Reason: f.reason},
		}
	}
}

// carryOut commits the records' commands in order.
func (c *call) carryOut(ctx context.Context, importers []importer) error {
	var commands [][]byte
	var owners []*importer
	for i := range importers {
		for _, command := range importers[i].commands {
			commands, owners = append(commands, command), append(owners, &importers[i])
		}
	}
	if len(commands) == 0 {
		return nil
	}
	outcomes, err := c.propose(ctx, commands)
	for i, outcome := range outcomes {
		if err = cmp.Or(err, outcome.err); err == nil {
			_, refusal := c.settle(c.server.conclude(ctx, outcome, 0))
			owners[i].report(refusal)
		}
	}
	return err
}
