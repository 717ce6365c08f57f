package server

import (
	"cmp"
	"context"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/internal/fastpb"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// step is one operation of a batch.
type step struct {
	call.Call
	operation *pb.Operation
	procedure string
	allocate  *command.Allocate // if that is the operation
	result    pb.OperationResult
	err       error
}

// operationList is a batch or a transaction.
type operationList interface {
	proto.Message
	GetOperations() []*pb.Operation
}

func operationLimit(list proto.Message) int {
	if _, ok := list.(*pb.TransactRequest); ok {
		return maxSteps
	}
	return maxOperations
}

// admitOperations checks the limits of a list, and makes room for it. It counts as no more calls than the largest batch.
func admitOperations(c *call.Call, list operationList) {
	operations, addresses := list.GetOperations(), 0
	for _, operation := range operations {
		addresses += int(min(operation.GetAllocate().GetCount(), record.MaxCount)) + len(operation.GetAllocate().GetAddresses())
	}
	c.CheckItems("operations", len(operations), operationLimit(list))
	c.Check(addresses <= maxBatchAddresses, "operations", "ask for %d addresses, and the limit is %d", addresses, maxBatchAddresses)
	if c.ReserveReply(len(operations)); c.Err == nil && len(operations) > 1 {
		c.Err = c.Origin.Take(limit.Calls, min(len(operations), maxOperations)-1)
	}
}

func (s handlers) Batch(ctx context.Context, req *pb.BatchRequest) (*pb.BatchResponse, error) {
	began, c, operations := time.Now(), s.Begin(ctx, req), req.GetOperations()
	if admitOperations(c, req); c.Err != nil {
		return nil, c.Err
	}

	c.BeginBatch()
	steps, writes := make([]step, len(operations)), make([]call.BatchWrite, 0, len(operations))
	for i, operation := range operations {
		st := &steps[i]
		st.Call, st.operation = *c, operation
		var encoded []byte
		if encoded, st.err = st.prepare(); encoded != nil {
			writes = append(writes, call.BatchWrite{Call: &st.Call, Command: encoded, Index: i})
		}
	}
	wait := call.DriverWait
	if req.GetSkipDriverWaits() {
		wait = 0
	}
	if err := c.WriteBatch(ctx, writes, wait, func(i int, result *command.Result, err error) {
		if steps[i].err = err; err == nil {
			steps[i].err = steps[i].finish(ctx, result)
		}
	}); err != nil {
		return nil, err
	}
	var revision uint64
	lookupBytes := 0
	response := &pb.BatchResponse{Results: make([]*pb.OperationResult, len(operations))}
	for i := range steps {
		st := &steps[i]
		if req := st.operation.GetLookup(); req != nil && st.err == nil {
			var found *pb.LookupResponse
			if lookupBytes < call.MaxBatchReplyBytes {
				found, st.err = lookup(ctx, &st.Call, req)
			} else {
				st.err = call.BatchTooLarge()
			}
			lookupBytes += fastpb.Size(found)
			st.result.Result = &pb.OperationResult_Lookup{Lookup: found}
		}
		s.closeStep(ctx, st, time.Since(began))
		response.Results[i], revision = &st.result, max(revision, st.Header.GetRevision())
	}
	response.Header = s.CurrentHeader()
	response.Header.Revision = cmp.Or(revision, response.Header.GetRevision())
	return response, nil
}

// prepare returns a write's command, and nil for a lookup.
func (st *step) prepare() ([]byte, error) {
	switch request := st.operation.GetRequest().(type) {
	case *pb.Operation_Allocate:
		st.open(allotv1connect.IpamServiceAllocateProcedure, request.Allocate)
		st.allocate = parseAllocate(&st.Call, request.Allocate)
		return st.Encode(request.Allocate, st.allocate)
	case *pb.Operation_Release:
		st.open(allotv1connect.IpamServiceReleaseProcedure, request.Release)
		return st.Encode(request.Release, parseRelease(&st.Call, request.Release))
	case *pb.Operation_Renew:
		st.open(allotv1connect.IpamServiceRenewProcedure, request.Renew)
		return st.Encode(request.Renew, parseRenew(&st.Call, request.Renew))
	case *pb.Operation_Lookup:
		st.open(allotv1connect.IpamServiceLookupProcedure, request.Lookup)
		return nil, nil
	case nil:
		return nil, cmp.Or(checkKnown(st.operation.ProtoReflect()),
			apierr.Invalid("operations", "one is empty; give allocate, release, renew or lookup"))
	}
	return nil, apierr.Invalid("operations", "a batch takes only allocate, release, renew and lookup; send %s in a transaction",
		st.operation.ProtoReflect().WhichOneof(operationKinds).JSONName())
}

// open does what the guard, the interceptor and [call.Backend.Begin] do for a call by itself.
func (st *step) open(procedure string, req proto.Message) {
	st.procedure = procedure
	st.RequireRole(rules[procedure].role, procedure)
	st.Err = cmp.Or(st.Err, checkKnown(st.operation.ProtoReflect()), checkKnown(req.ProtoReflect()))
	st.Check(!call.IsDryRun(req), "dryRun", "cannot be part of a batch; make that call by itself, or try a transaction")
	st.EnterScope(req)
}

func (st *step) finish(ctx context.Context, result *command.Result) error {
	switch st.operation.GetRequest().(type) {
	case *pb.Operation_Allocate:
		st.result.Result = &pb.OperationResult_Allocate{Allocate: formatAllocate(&st.Call, st.allocate, result)}
	case *pb.Operation_Release:
		released, err := finishRelease(ctx, &st.Call, st.operation.GetRelease(), result)
		st.result.Result = &pb.OperationResult_Release{Release: released}
		return err
	default:
		st.result.Result = &pb.OperationResult_Renew{Renew: formatRenew(&st.Call, result)}
	}
	return nil
}

// closeStep puts an error in place of the result, and counts the step as a call of its own.
func (s *Server) closeStep(ctx context.Context, st *step, took time.Duration) {
	var coded error
	if st.err != nil {
		f, detail := s.describe(ctx, st.err, st.operation.GetLookup() == nil)
		st.result.Result, coded = &pb.OperationResult_Error{Error: f.OperationError(detail)}, connect.NewError(f.Code, f)
	}
	if st.procedure != "" {
		s.metrics.ObserveCall(st.procedure, coded, took)
	}
}
