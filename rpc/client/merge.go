package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
	"github.com/allot-ipam/allot/rpc/internal/fastpb"
)

// The cost of a call is mostly that of its HTTP request. So the first attempt at one of
// the calls below joins others in a Batch, unless the client is idle. If that attempt
// fails, the usual loop takes over, and counts it as its own first.

// The numbers of the fields that a merged call writes by hand.
const (
	fieldOperations  = 1 // of BatchRequest
	fieldAllocate    = 1 // of Operation
	fieldRelease     = 2
	fieldRenew       = 3
	fieldLookup      = 4
	fieldRequestID   = 103
	fieldMinRevision = 105
)

// Larger calls gain little from merging, and could take a batch past its limits.
const (
	maxMergedBytes     = 2 << 10
	maxMergedAddresses = 16
)

// Allocate ensures that an owner's interface holds addresses.
func (c *Client) Allocate(ctx context.Context, req *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error) {
	if int(req.GetCount())+len(req.GetAddresses()) > maxMergedAddresses {
		return c.IpamServiceClient.Allocate(ctx, req)
	}
	return merged(ctx, &c.writes, fieldAllocate, req, c.IpamServiceClient.Allocate, (*allotv1.OperationResult).GetAllocate)
}

// Release frees addresses after checking their holder.
func (c *Client) Release(ctx context.Context, req *allotv1.ReleaseRequest) (*allotv1.ReleaseResponse, error) {
	return merged(ctx, &c.writes, fieldRelease, req, c.IpamServiceClient.Release, (*allotv1.OperationResult).GetRelease)
}

// Renew extends leases.
func (c *Client) Renew(ctx context.Context, req *allotv1.RenewRequest) (*allotv1.RenewResponse, error) {
	return merged(ctx, &c.writes, fieldRenew, req, c.IpamServiceClient.Renew, (*allotv1.OperationResult).GetRenew)
}

// Lookup tells who holds an address.
func (c *Client) Lookup(ctx context.Context, req *allotv1.LookupRequest) (*allotv1.LookupResponse, error) {
	b := &c.localReads
	switch {
	case req.GetMinRevision() != 0: // It may wait, and would hold the others up.
		return c.IpamServiceClient.Lookup(ctx, req)
	case req.GetConsistency() == allotv1.Consistency_CONSISTENCY_LINEARIZABLE:
		b = &c.quorumReads
	}
	return merged(ctx, b, fieldLookup, req, c.IpamServiceClient.Lookup, (*allotv1.OperationResult).GetLookup)
}

type withHeader interface {
	GetHeader() *allotv1.ResponseHeader
}

func merged[Request proto.Message, Response withHeader](ctx context.Context, b *batcher, field protowire.Number, req Request,
	alone func(context.Context, Request) (Response, error), pick func(*allotv1.OperationResult) Response,
) (none Response, err error) {
	c := b.client
	trial, mayBeTried := any(req).(interface{ GetDryRun() bool })
	if c.config.NoMerge || mayBeTried && trial.GetDryRun() || dial.Ended(ctx) != nil {
		return alone(ctx, req)
	}
	wire, ok := fastpb.TryAppend(make([]byte, 0, usualRequestBytes), req)
	if !ok || len(wire) > maxMergedBytes {
		return alone(ctx, req)
	}
	// A field that is written again overrides, so the caller's request needs no copy.
	var requestID, assumed string
	if write, ok := any(req).(interface{ GetRequestId() string }); !ok {
		var floor uint64
		assumed, floor = c.revisions.floor()
		wire = protowire.AppendVarint(protowire.AppendTag(wire, fieldMinRevision, protowire.VarintType), floor)
	} else if requestID = write.GetRequestId(); requestID == "" {
		requestID = rand.Text()
		wire = protowire.AppendString(protowire.AppendTag(wire, fieldRequestID, protowire.BytesType), requestID)
	}

	shared, index := b.join(field, wire)
	if index == sendAlone {
		defer close(shared.done)
		return alone(ctx, req)
	}
	if !shared.await(ctx) {
		if endpoint := shared.endpoint.Load(); endpoint != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.endpoints.leave(endpoint) // It has kept a call waiting past its deadline.
		}
		return none, &callError{cause: interrupted(ctx.Err(), nil), maybeApplied: requestID != "", requestID: requestID}
	}
	result := shared.attempt
	if id := result.header.GetClusterId(); assumed != "" && id != "" && id != assumed && c.revisions.pin() == "" {
		return alone(ctx, req) // The floor was another cluster's.
	}
	if result.err == nil {
		if response := pick(shared.results[index]); response.GetHeader() != nil {
			complete(response.GetHeader(), result.header)
			return response, nil
		}
		result.err = explainCutShort(operationError(shared.results[index].GetError(), result.header), shared.endpoint.Load())
	}
	first := &firstAttempt{attempt: result, endpoint: shared.endpoint.Load(), began: shared.opened, requestID: requestID}
	return alone(context.WithValue(ctx, firstAttemptKey{}, first), req)
}

// complete adds to an operation's header what its batch's says.
func complete(header, batch *allotv1.ResponseHeader) {
	header.ClusterId, header.Node = batch.GetClusterId(), batch.GetNode()
}

// OperationError returns the failure of one operation of a Batch as an error that
// [Reason], [Detail] and connect.CodeOf understand, or nil if the operation succeeded.
func OperationError(result *allotv1.OperationResult) error {
	if result.GetError() == nil {
		return nil
	}
	return operationError(result.GetError(), nil)
}

func operationError(failure *allotv1.OperationError, batch *allotv1.ResponseHeader) error {
	var code connect.Code
	if code.UnmarshalText([]byte(failure.GetCode())) != nil {
		return connect.NewError(connect.CodeUnknown, errors.New("the node's answer to a batch lacks this call's result"))
	}
	if header := failure.GetDetail().GetHeader(); header != nil && batch != nil {
		complete(header, batch)
	}
	err := connect.NewWireError(code, errors.New(failure.GetMessage()))
	if detail, packing := connect.NewErrorDetail(failure.GetDetail()); packing == nil {
		err.AddDetail(detail)
	}
	return err
}

// firstAttempt is a merged attempt that failed, on its way to the retry loop.
type firstAttempt struct {
	attempt
	endpoint  *url.URL
	began     time.Time
	requestID string
}

type firstAttemptKey struct{}

// prepareBatch does for each operation of a caller's own Batch what is done for a call.
func (c *Client) prepareBatch(batch *allotv1.BatchRequest) (readOnly bool) {
	_, floor := c.revisions.floor()
	readOnly = true
	for _, operation := range batch.GetOperations() {
		m := operation.ProtoReflect()
		if lookup := operation.GetLookup(); lookup != nil {
			lookup.MinRevision = max(lookup.GetMinRevision(), floor)
		} else if field := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); field != nil {
			fill(m.Mutable(field).Message(), "request_id", rand.Text())
			readOnly = false
		}
	}
	return readOnly
}

// markUnknown marks a batch's failed writes as unknown, since an earlier attempt may have applied them.
func markUnknown(batch *allotv1.BatchResponse) {
	for _, result := range batch.GetResults() {
		if detail := result.GetError().GetDetail(); detail.GetOutcome() == allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED {
			detail.Outcome = allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN
		}
	}
}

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
		room := max(4<<10, len(b.latest.wire)*9/8) // It is likely to be as large as the last.
		b.filling = &sharedBatch{opened: time.Now(), done: make(chan struct{}), wire: make([]byte, 0, room)}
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
