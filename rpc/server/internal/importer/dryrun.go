package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

const (
	// A dry run takes as much memory as its import would, so a node has few, and drops them soon.
	maxDryRuns           = 8
	maxDryRunBytes int64 = 4 << 30
	// bytesPerRecord is what a record takes in a state beyond its size on the wire.
	bytesPerRecord = 256
	dryRunLife     = time.Minute
)

// dryRun is a check of an import that spans several calls.
type dryRun struct {
	expiry   *time.Timer
	finished atomic.Bool
	// grown is what its records have added to the scratch state.
	grown atomic.Int64

	// prepared has the commands of its calls, by their tokens. The importer's lock guards both of these.
	prepared      map[string]*prepared
	preparedBytes int64

	mu      sync.Mutex // held by the call that works on it
	scratch fsm.Scratch
	bytes   int64
	// next is the token of the next call, and afterNext that of the one which must wait for it.
	next, afterNext string
	// advanced is closed and replaced with each call.
	advanced chan struct{}
	// answered has the last two calls, which may be repeated.
	answered [2]answer
}

type answer struct {
	token string
	reply *pb.ImportResponse
}

// Importer serves one node's imports, and keeps at most one dry run for each tenant. The zero value is ready for use.
type Importer struct {
	mu      sync.Mutex
	dryRuns map[string]*dryRun
}

func (s *Importer) begin(tenant string, scratch fsm.Scratch) (*dryRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dryRuns[tenant] == nil && len(s.dryRuns) == maxDryRuns && !s.dropFinished() {
		return nil, apierr.New(connect.CodeResourceExhausted, record.ReasonOverloaded,
			"this node is checking %d other imports; try again shortly", maxDryRuns)
	}
	if s.dryRuns == nil {
		s.dryRuns = map[string]*dryRun{}
	}
	if old := s.dryRuns[tenant]; old != nil {
		old.expiry.Stop()
	}
	r := &dryRun{scratch: scratch, prepared: map[string]*prepared{}, afterNext: rand.Text(), advanced: make(chan struct{})}
	r.expiry, s.dryRuns[tenant] = time.AfterFunc(dryRunLife, func() { s.end(tenant, r) }), r
	return r, nil
}

// checkRoom keeps the dry runs of all tenants together within the state's budget. Each by itself is kept there by Apply.
func (s *Importer) checkRoom(own *dryRun, use record.MemoryUse) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	total, spare := use.Records, int64(0)
	for _, r := range s.dryRuns {
		total, spare = total+r.grown.Load(), spare+r.preparedBytes
	}
	if total+spare > cmp.Or(use.Budget, maxDryRunBytes) { // Prepared commands only save time, so they go first.
		for _, r := range s.dryRuns {
			clear(r.prepared)
			r.preparedBytes = 0
		}
	}
	if use.Budget > 0 && total > use.Budget && own != nil && own.grown.Load() > use.Budget/256 {
		return apierr.New(connect.CodeResourceExhausted, record.ReasonOverloaded,
			"this node has no memory for more of this dry run beside the others; try again shortly")
	}
	return nil
}

// dropFinished makes room, if a dry run is kept only for a repeat of its last call.
func (s *Importer) dropFinished() bool {
	for tenant, r := range s.dryRuns {
		if r.finished.Load() {
			r.expiry.Stop()
			delete(s.dryRuns, tenant)
			return true
		}
	}
	return false
}

func (s *Importer) end(tenant string, r *dryRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dryRuns[tenant] == r {
		delete(s.dryRuns, tenant)
	}
}

func (s *Importer) resume(tenant string) *dryRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.dryRuns[tenant]
	if r != nil {
		r.expiry.Reset(dryRunLife)
	}
	return r
}

// step runs check on a call's records, unless the call is a repeat.
func (r *dryRun) step(ctx context.Context, req *pb.ImportRequest, check func(fsm.Scratch) *pb.ImportResponse) (*pb.ImportResponse, error) {
	lost := apierr.New(connect.CodeFailedPrecondition, record.ReasonRehearsalLost,
		"this node does not have that dry run: it was on another node, has lapsed, or has given way to a newer one; begin it again")
	if r == nil {
		return nil, lost
	}
	token, size := req.GetRehearsal(), sizeOf(req)
	if err := r.awaitTurn(ctx, token); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.answered {
		if a.token == token && a.reply != nil {
			return a.reply, nil
		}
	}
	switch {
	case token != r.next || r.scratch.State == nil:
		return nil, lost
	case r.bytes > maxDryRunBytes:
		return nil, apierr.New(connect.CodeInvalidArgument, record.ReasonTooMany,
			"a dry run takes at most %d GiB of records; split the import", maxDryRunBytes>>30)
	}
	r.bytes += size
	before := r.scratch.MemoryUse().Records
	reply := check(r.scratch)
	r.grown.Add(r.scratch.MemoryUse().Records - before)
	r.answered, r.next, r.afterNext = [2]answer{r.answered[1], {token, reply}}, r.afterNext, rand.Text()
	close(r.advanced)
	if r.advanced = make(chan struct{}); req.GetMore() {
		reply.Rehearsal, reply.NextRehearsal = r.next, r.afterNext
	} else {
		r.scratch = fsm.Scratch{}
		r.finished.Store(true)
		r.grown.Store(0)
	}
	return reply, nil
}

func sizeOf(req *pb.ImportRequest) int64 {
	return int64(proto.Size(req) + bytesPerRecord*len(req.GetRecords()))
}

// awaitTurn holds a call that has overtaken the one before it, for as long as that may still come.
func (r *dryRun) awaitTurn(ctx context.Context, token string) error {
	r.mu.Lock()
	early, advanced := token == r.afterNext, r.advanced
	r.mu.Unlock()
	if early {
		select {
		case <-advanced:
		case <-time.After(dryRunLife):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
