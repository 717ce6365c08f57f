package call

import (
	"context"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// catchUpTimeout is how long a read waits for its minRevision.
const catchUpTimeout = time.Second

type FreshnessRequest interface {
	GetConsistency() pb.Consistency
	GetMinRevision() uint64
}

// Linearizable stands in for the request of a call that must read the latest state.
var Linearizable FreshnessRequest = &pb.LookupRequest{Consistency: pb.Consistency_CONSISTENCY_LINEARIZABLE}

// View runs a query that touches only a few records.
func (c *Call) View(ctx context.Context, req FreshnessRequest, run func(*query.View) *record.Error) error {
	return c.read(ctx, req, c.Backend.Machine.View, run)
}

// Scan runs a query that may take long, on a frozen state.
func (c *Call) Scan(ctx context.Context, req FreshnessRequest, run func(*query.View) *record.Error) error {
	return c.read(ctx, req, func(read func(*query.State)) { read(c.Backend.Machine.Freeze()) }, run)
}

// Fetch is [Call.View] for a query that returns one thing.
func Fetch[T any](ctx context.Context, c *Call, req FreshnessRequest, find func(*query.View) (T, *record.Error)) (found T, err error) {
	err = c.View(ctx, req, func(v *query.View) (refusal *record.Error) {
		found, refusal = find(v)
		return refusal
	})
	return found, err
}

// FetchPage scans for one page of a list. If more follow, it returns a token with the key of the last item.
func FetchPage[T, M any](ctx context.Context, c *Call, req FreshnessRequest, pg convert.Page,
	find func(*query.View) (found []T, more bool, err *record.Error), format func(T) M, key func(T) string,
) (items []M, nextToken string, err error) {
	err = c.Scan(ctx, req, func(v *query.View) *record.Error {
		found, more, refusal := find(v)
		for _, item := range found {
			items = append(items, format(item))
		}
		if more {
			nextToken = pg.Token(key(found[len(found)-1]))
		}
		return refusal
	})
	return items, nextToken, err
}

func (c *Call) read(ctx context.Context, req FreshnessRequest, open func(func(*query.State)), run func(*query.View) *record.Error) error {
	if c.Err != nil {
		return c.Err
	}
	catchUp := c.Backend.catchUp
	if c.batch != nil {
		catchUp = c.batch.catchUp
	}
	stale, err := catchUp(ctx, req)
	if err != nil {
		return err
	}
	var refusal *record.Error
	open(func(now *query.State) {
		c.SetHeader(now.Revision(), stale)
		if refusal = now.CheckToken(c.Origin.Identity.Token); refusal != nil {
			return
		}
		var view *query.View
		if view, refusal = now.In(c.Scope); refusal == nil && c.inSpace {
			refusal = view.CheckSpace()
		}
		if refusal == nil {
			refusal = run(view)
		}
	})
	if refusal != nil {
		return apierr.Refused(refusal, c.Header)
	}
	return nil
}

// catchUp waits until this node's state is as fresh as the request demands.
func (b *Backend) catchUp(ctx context.Context, req FreshnessRequest) (stale bool, err error) {
	if f := b.RequireCluster(); f != nil {
		return false, f
	}
	switch level := req.GetConsistency(); level {
	case pb.Consistency_CONSISTENCY_LINEARIZABLE:
		if err := b.Node.ReadLinearizable(ctx); err != nil {
			return false, err
		}
	case pb.Consistency_CONSISTENCY_UNSPECIFIED, pb.Consistency_CONSISTENCY_LOCAL:
		if stale, err = b.Node.ReadLocal(ctx); err != nil {
			return false, apierr.New(connect.CodeUnavailable, record.ReasonNotCaughtUp,
				"node %s has not caught up with its cluster since it started, so its answer could lack "+
					"what it had before; ask another node, or retry once a majority of the voters is running", b.Node.Name())
		}
	default:
		return false, apierr.Invalid("consistency", "%d is no level; use CONSISTENCY_LOCAL or CONSISTENCY_LINEARIZABLE", level)
	}
	return stale, b.AwaitRevision(ctx, req.GetMinRevision())
}

func (b *Backend) AwaitRevision(ctx context.Context, revision uint64) error {
	if revision == 0 || b.Machine.Revision() >= revision {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if b.Machine.Await(ctx, func(now *query.State) bool { return now.Revision() >= revision }) != nil {
		return apierr.New(connect.CodeUnavailable, record.ReasonBehind,
			"node %s is at revision %d and has not reached minRevision %d; retry, or ask another node",
			b.Node.Name(), b.Machine.Revision(), revision)
	}
	return nil
}
