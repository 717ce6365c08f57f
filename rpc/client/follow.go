package client

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"net/url"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

// heartbeat is the longest that a healthy node leaves a watch without a message.
const heartbeat = 2 * time.Second

// Follow is Watch that outlives its connection. It yields messages in revision
// order with no gap and no repeated event, among them the empty ones, whose
// revision is a position to resume from. An error is the last thing that it yields.
// A message has the whole of its revision. The request's names follow each rename.
//
// It moves to the next endpoint when a stream breaks, falls silent or stays stale.
// Until the first message it gives up as any call does; after that it tries for as
// long as ctx lasts. It ends early only on a refusal that waiting cannot cure, such
// as one for which [TooOld] is true. Unauthenticated is one, unless Config.TokenSource
// has another token by then, which gets one try.
//
// A revision means something in one cluster only. So Follow keeps to
// Config.ClusterID, or else with an afterRevision to the cluster that last answered
// this client, or else to the one that sends the first message.
func (c *Client) Follow(ctx context.Context, request *allotv1.WatchRequest) iter.Seq2[*allotv1.WatchResponse, error] {
	return func(yield func(*allotv1.WatchResponse, error) bool) {
		f := &follower{client: c, yield: yield, request: &allotv1.WatchRequest{}, clusterID: c.revisions.pin()}
		proto.Merge(f.request, request)
		f.request.Tenant, f.request.Space = cmp.Or(f.request.Tenant, c.config.Tenant), cmp.Or(f.request.Space, c.config.Space)
		if f.request.AfterRevision != nil {
			f.clusterID, _ = c.revisions.floor()
		}
		if err := f.run(ctx); err != nil {
			yield(nil, err)
		}
	}
}

// TooOld reports whether a watch ended because the changes that it needs are no
// longer kept. The caller must list again, and watch from the list's revision.
func TooOld(err error) bool { return Reason(err) == allotv1.ReasonWatchTooOld }

// A follower is one use of Follow, over all of its streams.
type follower struct {
	client    *Client
	yield     func(*allotv1.WatchResponse, error) bool
	request   *allotv1.WatchRequest // its AfterRevision is that of the last message yielded
	clusterID string

	started bool // a message has been yielded
	broken  bool // a stream has ended, and no other has answered since
	renewed bool // a refused token was replaced, and no stream has lasted since
}

// run returns nil if the caller leaves its loop.
func (f *follower) run(ctx context.Context) error {
	if err := checkEncodable(f.request); err != nil {
		return err
	}
	c := f.client
	lastRound := time.Now().Add(c.config.RetryFor)
	backoff := firstBackoff
	var tried round
	for endpoint := c.endpoints.preferred(); ; {
		end := f.stream(ctx, endpoint)
		f.renewed = f.renewed && end.messages <= 1
		switch {
		case end.err == nil:
			return nil
		case dial.Ended(ctx) != nil:
			return interrupted(dial.Ended(ctx), tried.bestError())
		case transient(end.err):
			c.endpoints.leave(endpoint)
		case f.renew(ctx, end):
			continue
		case !TooOld(end.err) && !misdirected(end.err):
			return end.err
		}
		if f.started && !f.broken {
			f.broken = true
			c.config.Logger.Warn("watch interrupted", "revision", f.request.GetAfterRevision(), "cause", Message(end.err))
		}
		// The first message proves little: a node may refuse right after it.
		if end.messages > 1 {
			tried, backoff = nil, firstBackoff
		}
		tried = append(tried, end.failure)
		if endpoint = tried.untried(c.endpoints.list()); endpoint != nil {
			continue
		}

		pause := backoff/2 + rand.N(backoff/2)
		impatient := time.Until(lastRound) < pause || c.config.FailFast && tried.unreachable()
		if tried.final() || !f.started && impatient {
			return tried.bestError()
		}
		if !dial.Sleep(ctx, pause) {
			return interrupted(dial.Ended(ctx), tried.bestError())
		}
		endpoint, tried, backoff = c.endpoints.preferred(), nil, min(2*backoff, maxBackoff)
	}
}

// renew reports whether a stream ended for its token, and another is worth a try.
func (f *follower) renew(ctx context.Context, end streamEnd) bool {
	if f.renewed || end.token == nil || connect.CodeOf(end.err) != connect.CodeUnauthenticated {
		return false
	}
	token, err := f.client.token(ctx)
	f.renewed = err == nil && token != *end.token
	return f.renewed
}

// stream yields what one node sends, for as long as that node is worth hearing.
func (f *follower) stream(ctx context.Context, endpoint *url.URL) streamEnd {
	e, timeout := &exchange{endpoint: endpoint, clusterID: f.clusterID}, f.client.config.AttemptTimeout
	var staleSince time.Time
	var cutOff error
	end := receive(ctx, e, timeout, "stream", proto.CloneOf(f.request), f.client.Watch, func(message *allotv1.WatchResponse) time.Duration {
		switch stale := message.GetHeader().GetStale(); {
		case !f.deliver(message):
			return 0
		case !stale || len(f.client.endpoints.list()) == 1:
			staleSince = time.Time{}
		case staleSince.IsZero():
			staleSince = time.Now()
		case time.Since(staleSince) > timeout/2:
			cutOff = unavailablef("%s may be cut off from its cluster", endpoint)
			return 0
		}
		return heartbeat + timeout
	})
	end.err = cmp.Or(cutOff, explainCutShort(end.err, endpoint))
	return end
}

// deliver moves the position past message, and reports whether the caller wants more.
func (f *follower) deliver(message *allotv1.WatchResponse) bool {
	header := message.GetHeader()
	revision := header.GetRevision()
	if f.broken {
		f.broken = false
		f.client.config.Logger.Info("watch resumed", "revision", f.request.GetAfterRevision(), "node", header.GetNode())
	}
	f.started, f.clusterID, f.request.AfterRevision = true, header.GetClusterId(), &revision
	if names := message.GetNames(); names != nil {
		r := f.request
		r.Space, r.Subnet, r.Network, r.Host = names.GetSpace(), names.GetSubnet(), names.GetNetwork(), names.GetHost()
	}
	return f.yield(message, nil)
}
