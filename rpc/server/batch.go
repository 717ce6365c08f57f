package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/limit"
)

// batch is one Batch call. Its writes go to the leader together, and its lookups
// share their waits.
type batch struct {
	server *Server
	steps  []step
	// replyBytes is what the replies to its writes take so far.
	replyBytes int
	// caughtUp has the outcome of the first wait at each level of consistency.
	caughtUp map[allotv1.Consistency]freshness
	// patience ends a second after the first wait for a minRevision began.
	patience time.Time
}

type freshness struct {
	stale bool
	err   error
}

// step is one operation of a batch.
type step struct {
	call
	operation *allotv1.Operation
	procedure string
	allocate  *fsm.Allocate // if that is the operation
	result    allotv1.OperationResult
	err       error
}

func (s ipamService) Batch(ctx context.Context, req *allotv1.BatchRequest) (*allotv1.BatchResponse, error) {
	began, c, operations := time.Now(), s.begin(ctx, req), req.GetOperations()
	addresses := 0
	for _, operation := range operations {
		addresses += int(min(operation.GetAllocate().GetCount(), fsm.MaxCount)) + len(operation.GetAllocate().GetAddresses())
	}
	c.check(len(operations) <= maxOperations, "operations", "has %d items, and the limit is %d", len(operations), maxOperations)
	c.check(addresses <= maxBatchAddresses, "operations", "ask for %d addresses, and the limit is %d", addresses, maxBatchAddresses)
	if c.expect(len(operations)); c.failure == nil && len(operations) > 1 {
		c.failure = c.origin.hold(limit.Calls, len(operations)-1)
	}
	if c.failure != nil {
		return nil, c.failure
	}

	b := &batch{server: s.Server, steps: make([]step, len(operations))}
	c.batch = b
	for i, operation := range operations {
		b.steps[i].call, b.steps[i].operation = *c, operation
	}
	wait := driverWait
	if req.GetSkipDriverWaits() {
		wait = 0
	}
	if err := b.write(ctx, wait); err != nil {
		return nil, err
	}
	var revision uint64
	lookupBytes := 0
	response := &allotv1.BatchResponse{Results: make([]*allotv1.OperationResult, len(operations))}
	for i := range b.steps {
		st := &b.steps[i]
		if req := st.operation.GetLookup(); req != nil && st.err == nil {
			var found *allotv1.LookupResponse
			if lookupBytes < maxBatchReplyBytes {
				found, st.err = st.lookup(ctx, req)
			} else {
				st.err = batchTooLarge()
			}
			lookupBytes += proto.Size(found)
			st.result.Result = &allotv1.OperationResult_Lookup{Lookup: found}
		}
		st.conclude(ctx, time.Since(began))
		response.Results[i], revision = &st.result, max(revision, st.header.GetRevision())
	}
	response.Header = s.currentHeader()
	response.Header.Revision = cmp.Or(revision, response.Header.GetRevision())
	return response, nil
}

// write carries out all steps but the lookups. If it fails, so does the whole call.
func (b *batch) write(ctx context.Context, driverWait time.Duration) error {
	commands, writers := make([][]byte, 0, len(b.steps)), make([]*step, 0, len(b.steps))
	for i := range b.steps {
		st := &b.steps[i]
		var command []byte
		if command, st.err = st.prepare(); command != nil {
			commands, writers = append(commands, command), append(writers, st)
		}
	}
	if len(commands) == 0 {
		return b.requireState(ctx)
	}
	for first := true; len(commands) > 0; first = false {
		outcomes, err := writers[0].propose(ctx, commands)
		if err != nil && first {
			return err
		} else if err != nil {
			outcomes = slices.Repeat([]outcome{abandoned(err)}, len(commands))
		}
		committed, waiting := time.Now(), 0
		for i, o := range outcomes {
			if o.result == nil && o.err == nil {
				commands[waiting], writers[waiting] = commands[i], writers[i]
				waiting++
			} else {
				writers[i].err = writers[i].finish(ctx, o, driverWait-time.Since(committed))
			}
		}
		commands, writers = commands[:waiting], writers[:waiting]
	}
	return nil
}

// requireState fails a batch that writes nothing on a node that can answer none of its lookups,
// so that the caller turns to another.
func (b *batch) requireState(ctx context.Context) error {
	if b.server.node.HasCaughtUp() {
		return nil
	}
	_, err := b.catchUp(ctx, new(allotv1.LookupRequest))
	return err
}

// prepare returns a write's command, and nil for a lookup.
func (st *step) prepare() ([]byte, error) {
	switch request := st.operation.GetRequest().(type) {
	case *allotv1.Operation_Allocate:
		st.open(allotv1connect.IpamServiceAllocateProcedure, request.Allocate)
		st.check(!request.Allocate.GetDryRun(), "dryRun", "cannot be part of a batch; call Allocate")
		st.allocate = st.parseAllocate(request.Allocate)
		return st.command(request.Allocate, st.allocate)
	case *allotv1.Operation_Release:
		st.open(allotv1connect.IpamServiceReleaseProcedure, request.Release)
		return st.command(request.Release, st.parseRelease(request.Release))
	case *allotv1.Operation_Renew:
		st.open(allotv1connect.IpamServiceRenewProcedure, request.Renew)
		return st.command(request.Renew, st.parseRenew(request.Renew))
	case *allotv1.Operation_Lookup:
		st.open(allotv1connect.IpamServiceLookupProcedure, request.Lookup)
		return nil, nil
	}
	return nil, cmp.Or(checkKnown(st.operation.ProtoReflect()), invalid("operations", "one is empty; give allocate, release, renew or lookup"))
}

// open does what the guard, the interceptor and [Server.begin] do for a call by itself.
func (st *step) open(procedure string, req proto.Message) {
	st.procedure = procedure
	st.needs(rules[procedure].role, procedure)
	st.failure = cmp.Or(st.failure, checkKnown(st.operation.ProtoReflect()), checkKnown(req.ProtoReflect()))
	st.enterScope(req)
}

func (st *step) finish(ctx context.Context, o outcome, driverWait time.Duration) error {
	result, err := st.settle(st.server.conclude(ctx, o, driverWait))
	if err != nil {
		return err
	}
	switch st.operation.GetRequest().(type) {
	case *allotv1.Operation_Allocate:
		st.result.Result = &allotv1.OperationResult_Allocate{Allocate: st.formatAllocate(st.allocate, result)}
	case *allotv1.Operation_Release:
		released, err := st.finishRelease(ctx, st.operation.GetRelease(), result)
		st.result.Result = &allotv1.OperationResult_Release{Release: released}
		return err
	default:
		st.result.Result = &allotv1.OperationResult_Renew{Renew: st.formatRenew(result)}
	}
	return nil
}

// conclude puts an error in place of the result, and counts the step as a call of its own.
func (st *step) conclude(ctx context.Context, took time.Duration) {
	var coded error
	if st.err != nil {
		f, detail := st.server.describe(ctx, st.err, st.operation.GetLookup() == nil)
		st.result.Result = &allotv1.OperationResult_Error{Error: &allotv1.OperationError{
			Code: f.code.String(), Message: strings.ToValidUTF8(f.message, "?"), Detail: detail,
		}}
		coded = connect.NewError(f.code, f)
	}
	if st.procedure != "" {
		st.server.metrics.ObserveCall(st.procedure, coded, took)
	}
}

// catchUp is [Server.catchUp], but a batch waits for each thing only once.
func (b *batch) catchUp(ctx context.Context, req freshnessRequest) (stale bool, err error) {
	level := req.GetConsistency()
	outcome, known := b.caughtUp[level]
	if !known {
		outcome.stale, outcome.err = b.server.catchUp(ctx, &allotv1.LookupRequest{Consistency: level})
		if b.caughtUp == nil {
			b.caughtUp, b.patience = map[allotv1.Consistency]freshness{}, time.Now().Add(catchUpTimeout)
		}
		b.caughtUp[level] = outcome
	}
	if outcome.err == nil && b.server.machine.Revision() < req.GetMinRevision() {
		ctx, cancel := context.WithDeadline(ctx, b.patience)
		defer cancel()
		return outcome.stale, b.server.awaitRevision(ctx, req.GetMinRevision())
	}
	return outcome.stale, outcome.err
}
