package server

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// A rehearsal takes as much memory as its import would, so a node has few, and drops them soon.
	maxRehearsals           = 8
	maxRehearsedBytes int64 = 4 << 30
	// bytesPerRecord is what a record takes in a state beyond its size on the wire.
	bytesPerRecord = 256
	rehearsalLife  = time.Minute
)

// rehearsal is a dry run of an import that spans several calls.
type rehearsal struct {
	expiry   *time.Timer
	finished atomic.Bool
	// grown is what its records have added to the scratch state.
	grown atomic.Int64

	mu      sync.Mutex // held by the call that works on it
	scratch fsm.Scratch
	bytes   int64
	// next is the token of the next call. last is that of the one before, which gets reply again.
	next, last string
	reply      *allotv1.ImportResponse
}

// rehearsals has at most one for each tenant.
type rehearsals struct {
	mu       sync.Mutex
	byTenant map[string]*rehearsal
}

func (all *rehearsals) begin(tenant string, scratch fsm.Scratch) (*rehearsal, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byTenant[tenant] == nil && len(all.byTenant) == maxRehearsals && !all.dropFinished() {
		return nil, fail(connect.CodeResourceExhausted, "OVERLOADED", "this node is checking %d other imports; try again shortly", maxRehearsals)
	}
	if all.byTenant == nil {
		all.byTenant = map[string]*rehearsal{}
	}
	if old := all.byTenant[tenant]; old != nil {
		old.expiry.Stop()
	}
	r := &rehearsal{scratch: scratch}
	r.expiry, all.byTenant[tenant] = time.AfterFunc(rehearsalLife, func() { all.end(tenant, r) }), r
	return r, nil
}

// checkRoom keeps the dry runs of all tenants together within the state's budget. Each by itself is kept there by Apply.
func (all *rehearsals) checkRoom(own *rehearsal, use fsm.MemoryUse) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	total := use.Records
	for _, r := range all.byTenant {
		total += r.grown.Load()
	}
	if use.Budget > 0 && total > use.Budget && own != nil && own.grown.Load() > use.Budget/256 {
		return fail(connect.CodeResourceExhausted, "OVERLOADED", "this node has no memory for more of this dry run beside the others; try again shortly")
	}
	return nil
}

// dropFinished makes room, if a rehearsal is kept only for a repeat of its last call.
func (all *rehearsals) dropFinished() bool {
	for tenant, r := range all.byTenant {
		if r.finished.Load() {
			r.expiry.Stop()
			delete(all.byTenant, tenant)
			return true
		}
	}
	return false
}

func (all *rehearsals) end(tenant string, r *rehearsal) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byTenant[tenant] == r {
		delete(all.byTenant, tenant)
	}
}

func (all *rehearsals) resume(tenant string) *rehearsal {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.byTenant[tenant]
	if r != nil {
		r.expiry.Reset(rehearsalLife)
	}
	return r
}

// step has play check a call's records, unless the call is a repeat.
func (r *rehearsal) step(req *allotv1.ImportRequest, play func(fsm.Scratch) *allotv1.ImportResponse) (*allotv1.ImportResponse, error) {
	lost := fail(connect.CodeFailedPrecondition, "REHEARSAL_LOST",
		"this node does not have that dry run: it was on another node, has lapsed, or has given way to a newer one; begin it again")
	if r == nil {
		return nil, lost
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch token := req.GetRehearsal(); {
	case token == r.last && r.reply != nil:
		return r.reply, nil
	case token != r.next || r.scratch.State == nil:
		return nil, lost
	case r.bytes > maxRehearsedBytes:
		return nil, fail(connect.CodeInvalidArgument, "TOO_MANY", "a dry run takes at most %d GiB of records; split the import", maxRehearsedBytes>>30)
	}
	r.bytes += int64(proto.Size(req) + bytesPerRecord*len(req.GetRecords()))
	before := r.scratch.MemoryUse().Records
	r.reply, r.last = play(r.scratch), r.next
	r.grown.Add(r.scratch.MemoryUse().Records - before)
	if r.next = rand.Text(); req.GetMore() {
		r.reply.Rehearsal = r.next
	} else {
		r.scratch = fsm.Scratch{}
		r.finished.Store(true)
		r.grown.Store(0)
	}
	return r.reply, nil
}
