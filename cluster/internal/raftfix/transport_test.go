package raftfix

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// pipedPair is two transports joined by in-memory pipes. The callee grants
// every request that reaches its main loop, unless there is an answer to give.
type pipedPair struct {
	caller, callee *Transport
	down, deposed  atomic.Bool
	served         atomic.Int64
	answers        chan any

	mu    sync.Mutex
	conns []net.Conn
}

func newPipedPair(t *testing.T) *pipedPair {
	ctx, cancel := context.WithCancel(t.Context())
	p := &pipedPair{answers: make(chan any, 8)}
	open := func(id raft.ServerID) *Transport {
		in := newInbox(func() uint64 { return 0 }, anySpace)
		t := newTransport(ctx, &raft.Config{LocalID: id, Logger: hclog.NewNullLogger()}, p.dial, in)
		t.synced = func(uint64) error { return nil }
		t.leads, t.follows = func(uint64) bool { return !p.deposed.Load() }, func(raft.ServerID) bool { return true }
		return t
	}
	p.caller, p.callee = open("a"), open("b")
	go func() {
		for {
			select {
			case rpc := <-p.callee.Consumer():
				p.served.Add(1)
				if len(p.answers) > 0 {
					rpc.Respond(<-p.answers, nil)
				} else {
					rpc.Respond(map[string]bool{"Success": true, "Granted": true}, nil)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	t.Cleanup(func() {
		_, _ = p.caller.Close(), p.callee.Close()
		cancel()
		p.breakConns()
	})
	return p
}

func (p *pipedPair) dial(raft.ServerID) (net.Conn, error) {
	if p.down.Load() {
		return nil, errors.New("down")
	}
	near, far := net.Pipe()
	p.mu.Lock()
	p.conns = append(p.conns, far)
	p.mu.Unlock()
	p.callee.Deliver(far)
	return near, nil
}

func (p *pipedPair) breakConns() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}

// appendAfter sends a heartbeat if previous is 0.
func (p *pipedPair) appendAfter(previous uint64) error {
	request := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{Addr: []byte("a")}, Term: 1, PrevLogEntry: previous}
	return p.caller.AppendEntries("b", "b", request, &raft.AppendEntriesResponse{})
}

func TestHeartbeatsGoThroughTheMainLoop(t *testing.T) {
	p := newPipedPair(t)
	p.callee.SetHeartbeatHandler(func(rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{}, nil) })
	if err := p.appendAfter(0); err != nil || p.served.Load() != 1 {
		t.Errorf("the main loop saw %d heartbeats, with error %v", p.served.Load(), err)
	}
}

func TestTransportKeepsPreVoteAndDropsPipelining(t *testing.T) {
	var transport raft.Transport = newPipedPair(t).caller
	if _, ok := transport.(raft.WithPreVote); !ok {
		t.Error("pre-vote is hidden")
	}
	if _, err := transport.AppendEntriesPipeline("b", "b"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("asking for a pipeline gave %v", err)
	}
}

func TestAnOutageCountsAsOneFailure(t *testing.T) {
	for name, end := range map[string]func(*pipedPair) error{
		"the peer returns": func(p *pipedPair) error { p.down.Store(false); return p.appendAfter(0) },
		"the lead is lost": func(p *pipedPair) error { p.deposed.Store(true); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPipedPair(t)
				p.down.Store(true)
				failed := make(chan error, 1)
				go func() { failed <- p.appendAfter(7) }()
				time.Sleep(time.Minute)
				if p.appendAfter(0) == nil || len(failed) > 0 {
					t.Fatal("during the outage, heartbeats must fail and the append must wait")
				}
				if err := end(p); err != nil {
					t.Fatal(err)
				}
				time.Sleep(2 * wait.PollInterval)
				if len(failed) == 0 || <-failed == nil {
					t.Error("the failure was not reported when the outage ended")
				}
			})
		})
	}
}

func TestVotesGetPastDeadPooledConnections(t *testing.T) {
	p := newPipedPair(t)
	for range 2 {
		preErr := p.caller.RequestPreVote("b", "b", &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{})
		p.breakConns()
		voteErr := p.caller.RequestVote("b", "b", &raft.RequestVoteRequest{}, &raft.RequestVoteResponse{})
		p.breakConns()
		if err := errors.Join(preErr, voteErr); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAPreVoteIsRepeatedOnlyWhileThePeerBelievesInALeader(t *testing.T) {
	const term, timeout = 5, 300 * time.Millisecond
	for name, c := range map[string]struct {
		refusals []uint64 // their terms
		granted  bool
		took     time.Duration
	}{
		"granted at once":           {nil, true, 0},
		"the peer notices later":    {[]uint64{term - 1}, true, timeout / 3},
		"the leader lives":          {[]uint64{term - 1, term - 1, term - 1}, false, 2 * timeout / 3},
		"the peer's log is longer":  {[]uint64{term}, false, 0},
		"the peer has a later term": {[]uint64{term + 1}, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPipedPair(t)
				p.caller.electionTimeout = timeout
				for _, refusal := range c.refusals {
					p.answers <- &raft.RequestPreVoteResponse{Term: refusal}
				}
				var response raft.RequestPreVoteResponse
				began := time.Now()
				err := p.caller.RequestPreVote("b", "b", &raft.RequestPreVoteRequest{Term: term}, &response)
				if took := time.Since(began); err != nil || response.Granted != c.granted || took != c.took {
					t.Errorf("got %v and granted=%v after %v, want %v after %v", err, response.Granted, took, c.granted, c.took)
				}
			})
		})
	}
}

func anySpace(int64) error { return nil }

func TestOnlyAnUnneededIdleFollowerIsSlowed(t *testing.T) {
	for name, test := range map[string]struct {
		last, entries int
		hasCallers    bool
		want          time.Duration
	}{
		"not needed":  {last: 100, entries: 1, want: pacingDelay},
		"needed":      {last: 101, entries: 2},
		"catching up": {last: 100, entries: backlogEntries},
		"has callers": {last: 100, entries: 1, hasCallers: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, began := &Transport{committed: func() uint64 { return 100 }}, time.Now()
			entries := make([]*raft.Log, test.entries)
			if entries[test.entries-1] = (&raft.Log{Index: uint64(test.last)}); test.hasCallers {
				p.NoteCaller("f")
			}
			if p.pace(t.Context(), "f", entries); time.Since(began) != test.want {
				t.Errorf("%s: waited %s, want %s", name, time.Since(began), test.want)
			}
		})
	}
}
