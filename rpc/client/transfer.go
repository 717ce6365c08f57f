package client

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"net/url"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// importTimePerRecord is what each record adds to the time that a node has for an Import. A
	// full batch still leaves a call the time to try a second node.
	importTimePerRecord = 10 * time.Millisecond
	maxImportRecords    = 1000

	// maxDryRunAttempts ends the contest of two dry runs that keep displacing each other.
	maxDryRunAttempts = 3
)

func importTime(request *allotv1.ImportRequest) time.Duration {
	if request.GetPrepared() != "" {
		return maxImportRecords * importTimePerRecord
	}
	return time.Duration(len(request.GetRecords())) * importTimePerRecord
}

// Exported is Export with failover. Until the first message it tries the endpoints as
// any read does. After that it cannot move, since no other node has that revision at hand, so
// a stream that breaks or falls silent ends in an error, and what came before is not a whole
// export. An error is the last thing that it yields.
func (c *Client) Exported(ctx context.Context, request *allotv1.ExportRequest) iter.Seq2[*allotv1.ExportResponse, error] {
	return func(yield func(*allotv1.ExportResponse, error) bool) {
		own := &allotv1.ExportRequest{}
		proto.Merge(own, request)
		own.Tenant = cmp.Or(own.Tenant, c.config.Tenant)
		if err := c.export(ctx, own, yield); err != nil {
			yield(nil, err)
		}
	}
}

func (c *Client) export(ctx context.Context, request *allotv1.ExportRequest, yield func(*allotv1.ExportResponse, error) bool) error {
	if err := checkEncodable(request); err != nil {
		return err
	}
	lastRound := time.Now().Add(c.config.RetryFor)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		var tried round
		for _, endpoint := range c.endpoints.list() {
			end := c.exportFrom(ctx, endpoint, proto.CloneOf(request), yield)
			switch {
			case end.err == nil:
				return nil
			case dial.Ended(ctx) != nil:
				return interrupted(dial.Ended(ctx), tried.bestError())
			case !transient(end.err) && !misdirected(end.err):
				return end.err
			}
			if c.endpoints.leave(endpoint); end.messages > 0 {
				return end.err
			}
			tried = append(tried, end.failure)
		}
		pause := backoff/2 + rand.N(backoff/2)
		if tried.final() || time.Until(lastRound) < pause || c.config.FailFast && tried.unreachable() {
			return tried.bestError()
		}
		if !dial.Sleep(ctx, pause) {
			return interrupted(dial.Ended(ctx), tried.bestError())
		}
	}
}

// exportFrom yields what one node sends. The end has no error if that was all, or all that was wanted.
func (c *Client) exportFrom(
	ctx context.Context, endpoint *url.URL, request *allotv1.ExportRequest, yield func(*allotv1.ExportResponse, error) bool,
) (end streamEnd) {
	e := &exchange{endpoint: endpoint}
	if request.GetConsistency() == allotv1.Consistency_CONSISTENCY_LOCAL {
		var floor uint64
		e.clusterID, floor = c.revisions.floor()
		request.MinRevision = max(request.GetMinRevision(), floor)
	}
	end = receive(ctx, e, c.config.AttemptTimeout, "export", request, c.Export, func(message *allotv1.ExportResponse) time.Duration {
		if !yield(message, nil) {
			return 0
		}
		return max(c.config.AttemptTimeout, MaxRetry) // There is no other node to turn to now, so this one gets longer.
	})
	if end.complete {
		end.err = nil
	}
	return end
}

// Rehearse checks an import of several batches as one dry run, in which each batch meets what
// those before it would have made. It takes batch(0) to batch(batches-1), sends them with call,
// which is a client's Import, and passes each reply to checked, in order. Two calls may be under way
// at once, so that the node reads one batch while it tries another.
//
// A dry run lives on one node. If it is lost, Rehearse begins again, twice at most, so a later
// reply for a batch replaces an earlier one.
func Rehearse(
	ctx context.Context, call func(context.Context, *allotv1.ImportRequest) (*allotv1.ImportResponse, error),
	batches int, batch func(int) *allotv1.ImportRequest, checked func(int, *allotv1.ImportResponse),
) error {
	for begun := 1; ; begun++ {
		err := rehearse(ctx, call, batches, batch, checked)
		if Reason(err) != allotv1.ReasonRehearsalLost || begun == maxDryRunAttempts {
			return err
		}
	}
}

func rehearse(
	ctx context.Context, call func(context.Context, *allotv1.ImportRequest) (*allotv1.ImportResponse, error),
	batches int, batch func(int) *allotv1.ImportRequest, checked func(int, *allotv1.ImportResponse),
) error {
	type reply struct {
		response *allotv1.ImportResponse
		err      error
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var sent []chan reply
	send := func(token string) {
		request, replied := proto.CloneOf(batch(len(sent))), make(chan reply, 1)
		sent = append(sent, replied)
		request.DryRun, request.Rehearsal, request.More = true, token, len(sent) < batches
		calls.Go(func() {
			response, err := call(ctx, request)
			replied <- reply{response, err}
		})
	}
	var last reply
	for i := range batches {
		if len(sent) == i {
			send(last.response.GetRehearsal())
		}
		if token := last.response.GetNextRehearsal(); token != "" && len(sent) < batches {
			send(token)
		}
		if last = <-sent[i]; last.err != nil {
			return last.err
		}
		checked(i, last.response)
	}
	return nil
}
