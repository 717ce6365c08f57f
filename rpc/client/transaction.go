package client

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A Transaction gathers requests that take effect together, under one revision, or not at all. Each sees what those
// before it did. It is not safe for concurrent use.
type Transaction struct {
	// Request is what is sent. Its comment, requestId, tenant and space may be set.
	Request *allotv1.TransactRequest

	client *Client
	err    error
}

// Transaction begins an empty one. Nothing is sent, and nothing is locked, before [Transaction.Commit].
func (c *Client) Transaction() *Transaction {
	return &Transaction{Request: new(allotv1.TransactRequest), client: c}
}

// Add appends a copy of each request as a step. It takes the requests that an [allotv1.Operation] can hold, such as
// [allotv1.AllocateRequest]; any other fails the transaction before it is sent.
func (t *Transaction) Add(requests ...proto.Message) *Transaction {
	for _, request := range requests {
		operation := new(allotv1.Operation)
		if field := operationField(request); field != nil {
			operation.ProtoReflect().Set(field, protoreflect.ValueOfMessage(proto.Clone(request).ProtoReflect()))
		} else if t.err == nil {
			t.err = connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(
				"step %d, a %T, is nil or cannot be part of a transaction; make that call by itself", len(t.Request.Operations)+1, request))
		}
		t.Request.Operations = append(t.Request.Operations, operation)
	}
	return t
}

// operationField returns the field of an Operation that holds such a request, or nil.
func operationField(request proto.Message) protoreflect.FieldDescriptor {
	if request == nil || !request.ProtoReflect().IsValid() {
		return nil
	}
	fields := new(allotv1.Operation).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if fields.Get(i).Message() == request.ProtoReflect().Descriptor() {
			return fields.Get(i)
		}
	}
	return nil
}

// Commit carries out all steps, and returns a result for each. After a refusal, [Step] says which one it was.
func (t *Transaction) Commit(ctx context.Context) (*allotv1.TransactResponse, error) {
	if t.err != nil {
		return nil, t.err
	}
	return t.client.Transact(ctx, t.Request)
}

// DryRun answers as Commit would, and changes nothing. [DryRunChanges] reads what it would change.
func (t *Transaction) DryRun(ctx context.Context) (*allotv1.TransactResponse, error) {
	trial := *t
	trial.Request = new(allotv1.TransactRequest)
	proto.Merge(trial.Request, t.Request)
	trial.Request.DryRun = true
	return trial.Commit(ctx)
}

// Step returns which step of a transaction was refused with err, counted from 1. It is 0 for any other error.
func Step(err error) int { return int(Detail(err).GetStep()) }
