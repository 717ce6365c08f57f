package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

var operationKinds = new(pb.Operation).ProtoReflect().Descriptor().Oneofs().ByName("request")

// stepKind is a handler that can serve an operation of a transaction: see [call.Step].
type stepKind struct {
	procedure string
	request   protoreflect.MessageDescriptor
	handle    func(handlers, context.Context, proto.Message) (proto.Message, error)
}

func stepOf[Q, R proto.Message](handle func(handlers, context.Context, Q) (R, error)) stepKind {
	var none Q
	request := none.ProtoReflect().Descriptor()
	return stepKind{
		procedure: "/" + allotv1connect.IpamServiceName + "/" + strings.TrimSuffix(string(request.Name()), "Request"), request: request,
		handle: func(s handlers, ctx context.Context, req proto.Message) (proto.Message, error) {
			return handle(s, ctx, req.(Q))
		},
	}
}

// stepKinds has one for each kind of operation, by its request.
var stepKinds = func() map[protoreflect.MessageDescriptor]stepKind {
	kinds := map[protoreflect.MessageDescriptor]stepKind{}
	for _, k := range []stepKind{
		stepOf(handlers.lookupInStep),
		stepOf(handlers.CreatePool), stepOf(handlers.UpdatePool), stepOf(handlers.DeletePool),
		stepOf(handlers.Allocate), stepOf(handlers.Release), stepOf(handlers.Renew),
		stepOf(handlers.UpdateAllocation), stepOf(handlers.AttachFloating), stepOf(handlers.DetachFloating),
		stepOf(handlers.CreateClaim), stepOf(handlers.BindClaim), stepOf(handlers.DeleteClaim),
		stepOf(handlers.CreateReservation), stepOf(handlers.DeleteReservation), stepOf(handlers.CreateSubnet),
		stepOf(handlers.UpdateSubnet), stepOf(handlers.DeleteSubnet), stepOf(handlers.CreateBlock),
		stepOf(handlers.UpdateBlock), stepOf(handlers.DeleteBlock), stepOf(handlers.CreateNetwork),
		stepOf(handlers.UpdateNetwork), stepOf(handlers.DeleteNetwork), stepOf(handlers.CreatePolicy),
		stepOf(handlers.UpdatePolicy), stepOf(handlers.DeletePolicy), stepOf(handlers.CreateSpace),
		stepOf(handlers.UpdateSpace), stepOf(handlers.DeleteSpace), stepOf(handlers.CreateTenant),
		stepOf(handlers.UpdateTenant), stepOf(handlers.DeleteTenant), stepOf(handlers.PutHost),
		stepOf(handlers.DeleteHost), stepOf(handlers.CreateDriver), stepOf(handlers.UpdateDriver),
		stepOf(handlers.DeleteDriver), stepOf(handlers.Rename), stepOf(handlers.SplitSubnet),
		stepOf(handlers.MergeSubnets), stepOf(handlers.MoveSubnet), stepOf(handlers.MoveBlock),
		stepOf(handlers.TransferAddresses), stepOf(handlers.Renumber), stepOf(handlers.AddFamily),
	} {
		kinds[k.request] = k
	}
	return kinds
}()

// transactionStep is one operation on its way.
type transactionStep struct {
	call.Step
	kind    stepKind
	field   protoreflect.FieldDescriptor
	request proto.Message
}

func (s handlers) Transact(ctx context.Context, req *pb.TransactRequest) (*pb.TransactResponse, error) {
	c := s.Begin(ctx, req)
	if admitOperations(c, req); c.Err != nil {
		return nil, c.Err
	}
	steps, op := make([]transactionStep, len(req.GetOperations())), new(command.Transact)
	for i, operation := range req.GetOperations() {
		steps[i].Scope = c.Scope
		if err := s.parseStep(ctx, c, &steps[i], operation); !errors.Is(err, call.ErrTaken) {
			f := *apierr.Classify(err)
			f.Message, f.Step = record.StepMessage(i, len(steps), f.Message), uint32(i+1)
			return nil, &f
		}
		op.Steps = append(op.Steps, steps[i].Step.Step)
	}
	if slices.ContainsFunc(req.GetOperations(), func(o *pb.Operation) bool { return o.GetUpdatePolicy() != nil }) {
		done, err := s.awaitPolicyTurn(ctx, c)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	c.Scope.Space = record.Default // Its own may be made by a step.
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &pb.TransactResponse{Header: c.Header, Results: make([]*pb.OperationResult, len(steps))}
	for i := range steps {
		if response.Results[i], err = s.answerStep(ctx, c, &steps[i], result.Steps[i]); err != nil {
			return nil, err
		}
		if rule := rules[steps[i].kind.procedure]; rule.role >= record.TenantAdmin && !req.GetDryRun() {
			s.audit(&call.Call{Origin: c.Origin, Formatter: convert.Formatter{Scope: steps[i].Scope}},
				steps[i].kind.procedure, rule.resourceIn(steps[i].request))
		}
	}
	return response, nil
}

// parseStep does what the guard and the interceptor do for a call by itself, and runs the handler for the first time.
func (s handlers) parseStep(ctx context.Context, c *call.Call, st *transactionStep, operation *pb.Operation) error {
	m := operation.ProtoReflect()
	if st.field = m.WhichOneof(operationKinds); st.field == nil || len(m.GetUnknown()) > 0 {
		return cmp.Or(checkKnown(m), apierr.Invalid("operations", "this one is empty; give a request, such as allocate"))
	}
	st.kind, st.request = stepKinds[st.field.Message()], m.Get(st.field).Message().Interface()
	rule := rules[st.kind.procedure]
	if f := cmp.Or(c.Origin.CheckRole(rule.role, st.kind.procedure), checkDecoded(st.request.ProtoReflect()),
		rule.checkOneSpace(st.request, rule.resourceIn(st.request), c.Scope.Space)); f != nil {
		return f
	}
	_, err := s.runStep(ctx, c, st)
	return err
}

func (s handlers) answerStep(ctx context.Context, c *call.Call, st *transactionStep, outcome []byte) (_ *pb.OperationResult, err error) {
	if st.Result, err = command.DecodeResult(outcome); err != nil {
		return nil, err
	}
	response, err := s.runStep(ctx, c, st)
	if err != nil {
		return nil, err
	}
	result := new(pb.OperationResult)
	m := result.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByNumber(st.field.Number()), protoreflect.ValueOfMessage(response.ProtoReflect()))
	return result, nil
}

func (s handlers) runStep(ctx context.Context, c *call.Call, st *transactionStep) (proto.Message, error) {
	c.Origin.Step = &st.Step
	defer func() { c.Origin.Step = nil }()
	return st.kind.handle(s, ctx, st.request)
}

// lookupInStep reads at its place among the writes.
func (s handlers) lookupInStep(ctx context.Context, req *pb.LookupRequest) (*pb.LookupResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, keyed{}, parseLookup(c, req))
	if err != nil {
		return nil, err
	}
	return formatLookup(c, result.Holdings, result.Attached), nil
}
