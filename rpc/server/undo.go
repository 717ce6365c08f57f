package server

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// maxRehearsedSteps bounds how much of a run is tried before any of it is reversed.
const maxRehearsedSteps = 8

func (s handlers) Undo(ctx context.Context, req *pb.UndoRequest) (*pb.UndoResponse, error) {
	c := s.Begin(ctx, req)
	u := parseUndo(c, req)
	c.RequestID(req)
	c.ReserveReply(convert.MaxPageSize)
	asked := proto.CloneOf(req)
	asked.Tenant, asked.Comment = "", ""
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(asked)
	if err != nil {
		return nil, err
	}
	if u.log, err = c.ReadChanges(ctx, call.Linearizable); err != nil {
		return nil, err
	}
	if err := c.Backend.Node.RequireFormat(command.Command{Operation: new(command.Undo)}.Format()); err != nil {
		return nil, err
	}

	step := u.readStep(req.GetBeforeRevision())
	response := u.rehearse(c, step, req.GetBeforeRevision() == 0 || req.GetDryRun(), req.GetDryRun())
	switch {
	case u.log.Err != nil:
		return nil, u.log.Err
	case req.GetDryRun() && step.Refusal != nil:
		return nil, apierr.Refused(step.Refusal, c.Header)
	case !req.GetDryRun():
		digest := sha256.Sum256(wire)
		if step.Request = digest[:]; step.Refusal != nil {
			step.Revisions = nil
		}
		if response, err = commitUndo(ctx, c, req, step); err != nil {
			return nil, err
		}
	}
	response.Header = c.Header
	response.SkippedRevisions = slices.DeleteFunc(u.skipped, func(r uint64) bool { return r < response.GetNextBeforeRevision() })
	slices.Sort(response.SkippedRevisions)
	if response.SkippedRevisions = slices.Compact(response.SkippedRevisions); step.Run && response.GetNextBeforeRevision() == 0 {
		response.Gaps = formatGaps(u.gaps())
	}
	return response, nil
}

func parseUndo(c *call.Call, req *pb.UndoRequest) *undoSelection {
	u := &undoSelection{
		revision: req.GetRevision(), since: c.Moment("since", req.GetSince()), role: c.Origin.Identity.Role,
		filter: query.ChangeFilter{
			Subject:   c.TextWithin("subject", req.GetSubject(), convert.MaxCommentBytes),
			RequestID: c.TextWithin("ofRequestId", req.GetOfRequestId(), convert.MaxRequestIDBytes),
		},
		undone: map[uint64]bool{},
	}
	narrowed := u.since != 0 || u.filter.Subject != ""
	switch {
	case u.revision != 0:
		c.Check(!narrowed && u.filter.RequestID == "" && req.GetBeforeRevision() == 0,
			"revision", "names one write, so leave out ofRequestId, since, subject and beforeRevision")
	case u.filter.RequestID == "":
		c.Check(narrowed, "revision", "is required, or else ofRequestId, or since and subject")
		c.Check(u.since != 0, "since", "is required with subject")
		c.Check(u.filter.Subject != "", "subject", "is required with since")
	default:
		c.Check(u.filter.RequestID != req.GetRequestId(), "requestId", "is that of the writes to undo; give this call its own")
	}
	return u
}

// rehearse tries the first step on a copy of the state and, with onward, some that follow. It gives the first
// any refusal that it meets, and returns what it has tried as the response to a dry run.
func (u *undoSelection) rehearse(c *call.Call, first *command.Undo, onward, dryRun bool) *pb.UndoResponse {
	scratch, response, bytes := c.Backend.Machine.Scratch(c.Backend.Node.Format()), new(pb.UndoResponse), 0
	step := first
	for steps := 1; step.Refusal == nil; steps++ {
		result := tryUndo(scratch, command.Command{Caller: c.Caller(""), Operation: step}, func(change *record.Change) {
			if dryRun && query.IsLogged(change) && addChange(response, change, &bytes) {
				shown := response.Changes[len(response.Changes)-1]
				shown.Revision, shown.Time = 0, nil
			}
		})
		switch {
		case result.Err != nil:
			first.Refusal = u.explain(result.Err, step.Blocked())
			return response
		case result.Intent != 0 && dryRun:
			first.Refusal = record.Precondition.Errorf(record.ReasonDriverNotAsked,
				"a driver decides whether revision %d can be undone, and a dry run does not ask it", step.Revisions[0].Revision)
			return response
		case result.Intent != 0:
			return response
		}
		response.UndoneCount += result.Undone.Revisions
		response.ChangeCount += result.Undone.Changes
		if response.NextBeforeRevision = result.Undone.Next; result.Undone.Next == 0 || !onward || steps == maxRehearsedSteps {
			return response
		}
		step = u.readStep(result.Undone.Next)
	}
	first.Refusal = step.Refusal
	return response
}

func tryUndo(scratch fsm.Scratch, c command.Command, publish func(*record.Change)) *command.Result {
	runner := command.Runner{Publish: publish}
	result, _ := runner.Run(scratch.State, &command.Received{Command: c}, time.Now())
	return result
}

// addChange reports whether the response had room for the change.
func addChange(response *pb.UndoResponse, c *record.Change, bytes *int) bool {
	if len(response.Changes) == convert.MaxPageSize || *bytes >= call.MaxChangeBytes {
		return false
	}
	shown := convert.FormatChange(c)
	response.Changes, *bytes = append(response.Changes, shown), *bytes+proto.Size(shown)
	return true
}

func commitUndo(ctx context.Context, c *call.Call, req *pb.UndoRequest, step *command.Undo) (*pb.UndoResponse, error) {
	result, err := c.Write(ctx, req, step)
	if err != nil {
		return nil, err
	}
	done, header := result.Undone, c.Header
	response := &pb.UndoResponse{ChangeCount: done.Changes, UndoneCount: done.Revisions, NextBeforeRevision: done.Next}
	if done.Changes == 0 {
		return response, nil
	}
	// The write stands, so a node that cannot show its changes yet answers with their count alone.
	if log, err := c.ReadChanges(ctx, &pb.LookupRequest{MinRevision: result.Revision}); err == nil {
		bytes := 0
		for change := range changesAt(log, result.Revision) {
			if log.SeesChange(change) && !addChange(response, change, &bytes) {
				break
			}
		}
	}
	c.Header = header
	return response, nil
}
