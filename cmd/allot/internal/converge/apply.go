package converge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// maxWrites is the limit of a transaction. A plan that has more goes in transactions of chunkWrites.
	maxWrites   = 4096
	chunkWrites = 2000
)

// A Refusal is the cluster's, of one write.
type Refusal struct {
	// About is the record, and where the files have it.
	About string
	Err   error
}

func (r *Refusal) Error() string { return r.About + ": " + client.Message(r.Err) }
func (r *Refusal) Unwrap() error { return r.Err }

// operationOf wraps a request, and does not copy it.
func operationOf(request proto.Message) *allotv1.Operation {
	operation := new(allotv1.Operation).ProtoReflect()
	fields := operation.Descriptor().Fields()
	for i := range fields.Len() {
		if fields.Get(i).Message() == request.ProtoReflect().Descriptor() {
			operation.Set(fields.Get(i), protoreflect.ValueOfMessage(request.ProtoReflect()))
		}
	}
	return operation.Interface().(*allotv1.Operation)
}

func transactions(writes []write) [][]write {
	if len(writes) <= maxWrites {
		return slices.Collect(slices.Chunk(writes, maxWrites))
	}
	return slices.Collect(slices.Chunk(writes, chunkWrites))
}

func transact(ctx context.Context, c *client.Client, writes []write, request *allotv1.TransactRequest) (*allotv1.TransactResponse, error) {
	for _, w := range writes {
		request.Operations = append(request.Operations, w.operation)
	}
	response, err := c.Transact(ctx, request)
	if step := client.Step(err); step > 0 && step <= len(writes) {
		return nil, &Refusal{writes[step-1].about, err}
	} else if err == nil && len(response.GetResults()) != len(writes) {
		return nil, fmt.Errorf("the server gave %d results for %d writes", len(response.GetResults()), len(writes))
	}
	return response, err
}

// Try makes a dry run of the first transaction.
func (p *Proposal) Try(ctx context.Context, c *client.Client) error {
	if p.IsEmpty() {
		return nil
	}
	_, err := transact(ctx, c, transactions(p.writes)[0], &allotv1.TransactRequest{DryRun: true})
	return err
}

// Apply returns the revisions that it has written and that stand, oldest first. If one of several transactions is refused, it undoes
// those before.
func (p *Proposal) Apply(ctx context.Context, c *client.Client, comment string) (revisions []uint64, _ error) {
	for _, writes := range transactions(p.writes) {
		response, err := transact(ctx, c, writes, &allotv1.TransactRequest{RequestId: rand.Text(), Comment: comment})
		if err == nil {
			revisions = append(revisions, response.GetHeader().GetRevision())
			continue
		}
		for len(revisions) > 0 && errors.As(err, new(*Refusal)) {
			last := len(revisions) - 1
			if _, failure := c.Undo(ctx, &allotv1.UndoRequest{Revision: revisions[last], Comment: "the rest of the plan was refused"}); failure != nil {
				break
			}
			revisions = revisions[:last]
		}
		return revisions, err
	}
	return revisions, nil
}
