package call

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// MaxBatchReplyBytes ends a batch: no operation is begun once its replies take this much.
const MaxBatchReplyBytes = 8 << 20

// batch is what the operations of a Batch call share. Its writes go to the leader together, and its lookups
// share their waits.
type batch struct {
	backend *Backend
	// replyBytes is what the replies to its writes take so far.
	replyBytes int
	// caughtUp has the outcome of the first wait at each level of consistency.
	caughtUp map[pb.Consistency]freshness
	// deadline is a second after the first wait for a minRevision began.
	deadline time.Time
}

type freshness struct {
	stale bool
	err   error
}

func BatchTooLarge() *apierr.Error {
	return apierr.New(connect.CodeResourceExhausted, record.ReasonOverloaded,
		"the replies to the operations before this one take %d MiB, which is all that a batch has; send it in another",
		MaxBatchReplyBytes>>20)
}

// BeginBatch makes the call a batch. Each operation is then served by a copy of the call.
func (c *Call) BeginBatch() {
	c.batch = &batch{backend: c.Backend}
	c.ShareParts()
}

// BatchWrite is one write of a batch.
type BatchWrite struct {
	Call    *Call
	Command []byte
	// Index tells the caller which operation it is.
	Index int
}

// WriteBatch commits writes in order, and passes the result of each to finish. If it fails, so does the whole batch.
func (c *Call) WriteBatch(ctx context.Context, writes []BatchWrite, wait time.Duration, finish func(int, *command.Result, error)) error {
	if len(writes) == 0 && !c.Backend.Node.HasCaughtUp() {
		// The node can answer none of the lookups, so the caller should turn to another.
		_, err := c.batch.catchUp(ctx, new(pb.LookupRequest))
		return err
	}
	for first := true; len(writes) > 0; first = false {
		commands := make([][]byte, len(writes))
		for i, w := range writes {
			commands[i] = w.Command
		}
		outcomes, err := writes[0].Call.Propose(ctx, commands)
		if err != nil && first {
			return err
		} else if err != nil {
			outcomes = slices.Repeat([]outcome{abandoned(err)}, len(commands))
		}
		committed, waiting := time.Now(), writes[:0]
		for i, w := range writes {
			if o := outcomes[i]; o.result == nil && o.Err == nil {
				waiting = append(waiting, w)
			} else {
				result, err := w.Call.ResultOf(ctx, o, wait-time.Since(committed))
				finish(w.Index, result, err)
			}
		}
		writes = waiting
	}
	return nil
}

// catchUp is the backend's, but a batch waits for each thing only once.
func (b *batch) catchUp(ctx context.Context, req FreshnessRequest) (stale bool, err error) {
	level := req.GetConsistency()
	outcome, known := b.caughtUp[level]
	if !known {
		outcome.stale, outcome.err = b.backend.catchUp(ctx, &pb.LookupRequest{Consistency: level})
		if b.caughtUp == nil {
			b.caughtUp, b.deadline = map[pb.Consistency]freshness{}, time.Now().Add(catchUpTimeout)
		}
		b.caughtUp[level] = outcome
	}
	if outcome.err == nil && b.backend.Machine.Revision() < req.GetMinRevision() {
		ctx, cancel := context.WithDeadline(ctx, b.deadline)
		defer cancel()
		return outcome.stale, b.backend.AwaitRevision(ctx, req.GetMinRevision())
	}
	return outcome.stale, outcome.err
}
