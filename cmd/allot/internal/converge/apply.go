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

// A RefusalError is the cluster's, of one write.
type RefusalError struct {
	// About is the record, and where the files have it.
	About string
	Err   error
}

func (r *RefusalError) Error() string { return r.About + ": " + client.Message(r.Err) }
func (r *RefusalError) Unwrap() error { return r.Err }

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
		return nil, &RefusalError{writes[step-1].about, err}
	} else if err == nil && len(response.GetResults()) != len(writes) {
		return nil, fmt.Errorf("the server gave %d results for %d writes", len(response.GetResults()), len(writes))
	}
	return response, err
}

// Try makes a dry run of the first transaction. If that is the only one and would change nothing, it empties the proposal.
func (p *Proposal) Try(ctx context.Context, c *client.Client) error {
	if p.IsEmpty() {
		return nil
	}
	all := transactions(p.writes)
	response, err := transact(ctx, c, all[0], &allotv1.TransactRequest{DryRun: true})
	if err != nil {
		return err
	}
	changes, err := client.DryRunChanges(response.GetHeader())
	if err == nil && len(all) == 1 && len(changes) == 0 {
		p.writes, p.Changes, p.Adopted = nil, []Change{}, 0
	}
	return err
}

// Apply returns the request ids of the transactions that stand, oldest first. If one of several is refused, it undoes those before.
func (p *Proposal) Apply(ctx context.Context, c *client.Client, comment string) (ids []string, _ error) {
	for _, writes := range transactions(p.writes) {
		id := rand.Text()
		_, err := transact(ctx, c, writes, &allotv1.TransactRequest{RequestId: id, Comment: comment})
		if err == nil {
			ids = append(ids, id)
			continue
		}
		for len(ids) > 0 && errors.As(err, new(*RefusalError)) {
			undo := &allotv1.UndoRequest{OfRequestId: ids[len(ids)-1], Comment: "the rest of the plan was refused"}
			if _, failure := c.Undo(ctx, undo); failure != nil {
				break
			}
			ids = ids[:len(ids)-1]
		}
		return ids, err
	}
	return ids, nil
}
