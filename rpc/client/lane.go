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
	// flightSeats is half of what a batch may hold, so that a thousand callers keep one
	// batch at the disk while the next is being parsed.
	flightSeats = 512
	// maxHold is the longest that calls wait for the request before theirs. On a long
	// link, several are under way at once.
	maxHold = 10 * time.Millisecond
	// soloSeat tells a call that the lane was idle, and that it goes by itself.
	soloSeat = -1
)

// lane merges one kind of call. Calls gather while the request before them is under way;
// no timer holds them back in the hope of company.
type lane struct {
	client *Client
	writes bool

	mu sync.Mutex
	// latest left last, and boarding leaves next. Either may be nil.
	latest, boarding *flight
	dispatching      bool
}

// flight is one request, and the calls on it.
type flight struct {
	opened time.Time
	wire   []byte       // the operations of a BatchRequest
	seats  atomic.Int32 // changed under the lane's lock
	// left counts the calls that no longer wait for it.
	left     atomic.Int32
	endpoint atomic.Pointer[url.URL]

	landed  chan struct{} // closed once the rest is set
	attempt attempt
	results []*allotv1.OperationResult
}

func (f *flight) land() { close(f.landed) }

func (f *flight) hasLanded() bool {
	select {
	case <-f.landed:
		return true
	default:
		return false
	}
}

// await reports whether the flight landed before ctx ended.
func (f *flight) await(ctx context.Context) bool {
	defer f.left.Add(1)
	select {
	case <-f.landed:
		return true
	case <-ctx.Done():
		return false
	}
}

// blame moves on from the node that has kept a call waiting past its deadline.
func (f *flight) blame(e *endpoints) {
	if endpoint := f.endpoint.Load(); endpoint != nil {
		e.leave(endpoint)
	}
}

// board returns an operation's flight and seat. With soloSeat, the caller must land the flight.
func (l *lane) board(field protowire.Number, request []byte) (f *flight, seat int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dispatching && (l.latest == nil || l.latest.hasLanded()) {
		l.latest = &flight{landed: make(chan struct{})}
		return l.latest, soloSeat
	}
	if l.boarding == nil {
		l.boarding = &flight{opened: time.Now(), landed: make(chan struct{}), wire: make([]byte, 0, 4<<10)}
	}
	f = l.boarding
	f.wire = protowire.AppendTag(f.wire, fieldOperations, protowire.BytesType)
	f.wire = protowire.AppendVarint(f.wire, uint64(protowire.SizeTag(field)+protowire.SizeBytes(len(request))))
	f.wire = protowire.AppendBytes(protowire.AppendTag(f.wire, field, protowire.BytesType), request)
	if seat = int(f.seats.Add(1)) - 1; seat == flightSeats-1 {
		l.depart()
	}
	if !l.dispatching {
		l.dispatching = true
		go l.dispatch(l.latest)
	}
	return f, seat
}

// depart needs the lock.
func (l *lane) depart() {
	l.latest, l.boarding = l.boarding, nil
	go l.fly(l.latest)
}

// dispatch sends a flight after each one that lands, until nobody is waiting.
func (l *lane) dispatch(ahead *flight) {
	hold := time.NewTimer(maxHold)
	defer hold.Stop()
	for {
		select {
		case <-ahead.landed:
			l.letCallersReturn(ahead)
		case <-hold.C:
		}
		l.mu.Lock()
		switch {
		case l.latest != ahead: // A full one has left meanwhile.
		case l.boarding != nil:
			l.depart()
		default:
			l.dispatching = false
			l.mu.Unlock()
			return
		}
		ahead = l.latest
		l.mu.Unlock()
		hold.Reset(maxHold)
	}
}

// letCallersReturn yields to the calls that a flight has just answered, since many callers
// make their next call at once. Otherwise they would travel as two half-empty flights for good.
func (l *lane) letCallersReturn(landed *flight) {
	for began := time.Now(); landed.left.Load() < landed.seats.Load() && time.Since(began) < maxHold; {
		runtime.Gosched()
	}
	runtime.Gosched()
}

func (l *lane) fly(f *flight) {
	defer f.land()
	c := l.client
	e := &exchange{endpoint: c.endpoints.preferred()}
	f.endpoint.Store(e.endpoint)
	ctx, cancel := context.WithTimeout(context.Background(), c.config.AttemptTimeout)
	defer cancel()
	request := &allotv1.BatchRequest{Tenant: c.config.Tenant, Space: c.config.Space, SkipDriverWaits: true}
	request.ProtoReflect().SetUnknown(f.wire)
	response, err := c.batches.Batch(e.attach(ctx), request)
	if f.results = response.GetResults(); err == nil && len(f.results) != int(f.seats.Load()) {
		err = connect.NewError(connect.CodeUnknown, errors.New("its answer to a batch has the wrong number of results"))
	}
	f.attempt = attempt{header: response.GetHeader(), connected: e.connected.Load()}
	if err != nil {
		f.attempt.header, f.attempt.err = Detail(err).GetHeader(), explain(err, e)
	}
	c.revisions.observe(f.attempt.header, l.writes)
}
