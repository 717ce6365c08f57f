package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/url"
	"slices"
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
func TooOld(err error) bool { return Reason(err) == reasonWatchTooOld }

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
	var round watchRound
	for endpoint := c.endpoints.preferred(); ; {
		end := f.stream(ctx, endpoint)
		f.renewed = f.renewed && end.messages <= 1
		switch {
		case end.err == nil:
			return nil
		case dial.Ended(ctx) != nil:
			return interrupted(dial.Ended(ctx), round.obstacle())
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
			round, backoff = watchRound{}, firstBackoff
		}
		round = append(round, end)
		if endpoint = round.untried(c.endpoints.list()); endpoint != nil {
			continue
		}

		pause := backoff/2 + rand.N(backoff/2)
		impatient := time.Until(lastRound) < pause || c.config.FailFast && !round.reached()
		if round.hopeless() || !f.started && impatient {
			return round.obstacle()
		}
		if !dial.Sleep(ctx, pause) {
			return interrupted(dial.Ended(ctx), round.obstacle())
		}
		endpoint, round, backoff = c.endpoints.preferred(), nil, min(2*backoff, maxBackoff)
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

// streamEnd tells how one stream went.
type streamEnd struct {
	endpoint  *url.URL
	err       error // nil if the caller left its loop
	messages  int
	connected bool
	token     *string // nil if none was sent
}

// stream yields what one node sends, for as long as that node is worth hearing.
func (f *follower) stream(ctx context.Context, endpoint *url.URL) (end streamEnd) {
	e := &exchange{endpoint: endpoint, clusterID: f.clusterID}
	defer func() { end.endpoint, end.connected, end.token = endpoint, e.connected.Load(), e.token.Load() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := f.client.config.AttemptTimeout
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()

	stream, err := f.client.Watch(e.attach(ctx), proto.CloneOf(f.request))
	if err == nil {
		defer func() {
			cancel() // or Close would wait for the stream's end
			_ = stream.Close()
		}()
		var staleSince time.Time
		for stream.Receive() {
			silence.Stop() // The caller's time is not the node's silence.
			message := stream.Msg()
			stale := message.GetHeader().GetStale()
			end.messages++
			if !f.deliver(message) {
				return end
			}
			switch {
			case !stale || len(f.client.endpoints.list()) == 1:
				staleSince = time.Time{}
			case staleSince.IsZero():
				staleSince = time.Now()
			case time.Since(staleSince) > patience/2:
				end.err = unavailablef("%s may be cut off from its cluster", endpoint)
				return end
			}
			silence.Reset(heartbeat + patience)
		}
		err = stream.Err()
	}

	switch {
	case Detail(err) != nil:
		end.err = explain(err, e)
	case ctx.Err() != nil && e.connected.Load():
		end.err = unavailablef("%s fell silent", endpoint)
	case err == nil || end.messages > 0: // whatever a proxy or a cut connection made of it
		end.err = unavailablef("the stream from %s broke off", endpoint)
	default:
		end.err = explain(err, e)
	}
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
	return f.yield(message, nil)
}

// A watchRound is how the streams to consecutive endpoints ended.
type watchRound []streamEnd

// untried returns the first of endpoints that the round has not had, or nil.
func (r watchRound) untried(endpoints []*url.URL) *url.URL {
	for _, endpoint := range endpoints {
		if !slices.ContainsFunc(r, func(end streamEnd) bool { return end.endpoint == endpoint }) {
			return endpoint
		}
	}
	return nil
}

func (r watchRound) reached() bool {
	return slices.ContainsFunc(r, func(end streamEnd) bool { return end.connected })
}

// hopeless reports whether a whole round shows that another would be in vain. Nodes
// keep different amounts of the past, so one WATCH_TOO_OLD counts only once the
// others have been asked. Those that are down are not waited for: they come back
// with less.
func (r watchRound) hopeless() bool {
	return TooOld(r.obstacle()) || !slices.ContainsFunc(r, func(end streamEnd) bool { return transient(end.err) })
}

// obstacle is the failure that says most, or nil if there was none.
func (r watchRound) obstacle() error {
	var (
		answer  error
		silence []error
	)
	for _, end := range r {
		switch {
		case TooOld(end.err):
			return end.err
		case Detail(end.err) == nil:
			silence = append(silence, end.err)
		case answer == nil || transient(end.err):
			answer = end.err
		}
	}
	if answer != nil || len(silence) == 0 {
		return answer
	}
	return connect.NewError(connect.CodeUnavailable, summarize(silence))
}

func unavailablef(format string, args ...any) error {
	return connect.NewError(connect.CodeUnavailable, fmt.Errorf(format, args...))
}
