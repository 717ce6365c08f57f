package client

import (
	"context"
	"errors"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// maxMergedCalls is half of what a batch may hold, so that a thousand callers keep one
	// batch at the disk while the next is being parsed.
	maxMergedCalls = 512
	// maxHold is the longest that calls wait for the request before theirs. On a long
	// link, several are under way at once.
	maxHold = 10 * time.Millisecond
	// sendAlone tells a call that the batcher was idle, and that it goes by itself.
	sendAlone = -1
)

// batcher merges one kind of call. Calls gather while the request before them is under way;
// no timer holds them back to fill a batch.
type batcher struct {
	client *Client
	writes bool

	mu sync.Mutex
	// latest was sent last, and filling is sent next. Either may be nil.
	latest, filling *sharedBatch
	dispatching     bool
}

// sharedBatch is one request, and the calls on it.
type sharedBatch struct {
	opened time.Time
	wire   []byte       // the operations of a BatchRequest
	calls  atomic.Int32 // changed under the batcher's lock
	// left counts the calls that no longer wait for it.
	left     atomic.Int32
	endpoint atomic.Pointer[url.URL]

	done    chan struct{} // closed once the rest is set
	attempt attempt
	results []*allotv1.OperationResult
}

func (shared *sharedBatch) isDone() bool {
	select {
	case <-shared.done:
		return true
	default:
		return false
	}
}

// await reports whether the batch was answered before ctx ended.
func (shared *sharedBatch) await(ctx context.Context) bool {
	defer shared.left.Add(1)
	select {
	case <-shared.done:
		return true
	case <-ctx.Done():
		return false
	}
}

// join returns an operation's batch and its index there. With sendAlone, the caller must close done.
func (b *batcher) join(field protowire.Number, request []byte) (shared *sharedBatch, index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.dispatching && (b.latest == nil || b.latest.isDone()) {
		b.latest = &sharedBatch{done: make(chan struct{})}
		return b.latest, sendAlone
	}
	if b.filling == nil {
		b.filling = &sharedBatch{opened: time.Now(), done: make(chan struct{}), wire: make([]byte, 0, 4<<10)}
	}
	shared = b.filling
	shared.wire = protowire.AppendTag(shared.wire, fieldOperations, protowire.BytesType)
	shared.wire = protowire.AppendVarint(shared.wire, uint64(protowire.SizeTag(field)+protowire.SizeBytes(len(request))))
	shared.wire = protowire.AppendBytes(protowire.AppendTag(shared.wire, field, protowire.BytesType), request)
	if index = int(shared.calls.Add(1)) - 1; index == maxMergedCalls-1 {
		b.flush()
	}
	if !b.dispatching {
		b.dispatching = true
		go b.dispatch(b.latest)
	}
	return shared, index
}

// flush needs the lock.
func (b *batcher) flush() {
	b.latest, b.filling = b.filling, nil
	go b.send(b.latest)
}

// dispatch sends a batch after each one that is answered, until nobody is waiting.
func (b *batcher) dispatch(ahead *sharedBatch) {
	hold := time.NewTimer(maxHold)
	defer hold.Stop()
	for {
		select {
		case <-ahead.done:
			ahead.letCallersReturn()
		case <-hold.C:
		}
		b.mu.Lock()
		switch {
		case b.latest != ahead: // A full one was sent meanwhile.
		case b.filling != nil:
			b.flush()
		default:
			b.dispatching = false
			b.mu.Unlock()
			return
		}
		ahead = b.latest
		b.mu.Unlock()
		hold.Reset(maxHold)
	}
}

// letCallersReturn yields to the calls that a batch has just answered, since many callers
// make their next call at once. Otherwise they would travel as two half-empty batches for good.
func (shared *sharedBatch) letCallersReturn() {
	for began := time.Now(); shared.left.Load() < shared.calls.Load() && time.Since(began) < maxHold; {
		runtime.Gosched()
	}
	runtime.Gosched()
}

func (b *batcher) send(shared *sharedBatch) {
	defer close(shared.done)
	c := b.client
	e := &exchange{endpoint: c.endpoints.preferred()}
	shared.endpoint.Store(e.endpoint)
	ctx, cancel := context.WithTimeout(context.Background(), c.config.AttemptTimeout)
	defer cancel()
	request := &allotv1.BatchRequest{Tenant: c.config.Tenant, Space: c.config.Space, SkipDriverWaits: true}
	request.ProtoReflect().SetUnknown(shared.wire)
	response, err := c.batches.Batch(e.attach(ctx), request)
	if shared.results = response.GetResults(); err == nil && len(shared.results) != int(shared.calls.Load()) {
		err = connect.NewError(connect.CodeUnknown, errors.New("its answer to a batch has the wrong number of results"))
	}
	shared.attempt = attempt{header: response.GetHeader(), connected: e.connected.Load()}
	if err != nil {
		shared.attempt.header, shared.attempt.err = Detail(err).GetHeader(), explain(err, e)
	}
	c.revisions.observe(shared.attempt.header, b.writes)
}
