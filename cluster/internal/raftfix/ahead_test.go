package raftfix

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const testTrip = 80 * time.Millisecond

// distantPair is a leader's transport in term 1, which has committed entry 1, and a follower that has that entry. The follower
// refuses what does not follow its log. It belongs in a synctest bubble.
type distantPair struct {
	*Transport
	t *testing.T

	mu         sync.Mutex
	trip       time.Duration
	term, last uint64
	// slowed is the entry whose first append takes a trip longer to arrive.
	slowed  uint64
	arrived []string // the letters of each append, with "!" if it was refused
	commits []uint64 // the commit index of each empty append that has one
}

func newDistantPair(t *testing.T, trip time.Duration) *distantPair {
	ctx, cancel := context.WithCancel(t.Context())
	p := &distantPair{t: t, trip: trip, term: 1, last: 1}
	open := func(id raft.ServerID, dial func(raft.ServerID) (net.Conn, error)) *Transport {
		config := &raft.Config{LocalID: id, Logger: hclog.NewNullLogger()}
		return newTransport(ctx, config, dial, newInbox(func() uint64 { return 0 }, anySpace))
	}
	callee := open("b", nil)
	p.Transport = open("a", func(raft.ServerID) (net.Conn, error) {
		near, far := net.Pipe()
		context.AfterFunc(ctx, func() { _ = far.Close() })
		callee.Deliver(far)
		return near, nil
	})
	p.leads, p.follows = func(uint64) bool { return true }, func(raft.ServerID) bool { return true }
	p.synced, p.committed = func(uint64) error { return nil }, func() uint64 { return 1 }
	go func() {
		for {
			select {
			case call := <-callee.Consumer():
				go p.serve(call)
			case <-ctx.Done():
				return
			}
		}
	}()
	t.Cleanup(func() {
		time.Sleep(time.Second)
		_, _ = p.Close(), callee.Close()
		cancel()
	})
	p.send(0, "") // a heartbeat
	p.send(1, "")
	return p
}

func (p *distantPair) serve(call raft.RPC) {
	request := call.Command.(*raft.AppendEntriesRequest)
	p.mu.Lock()
	trip, way := p.trip, p.trip/2
	if len(request.Entries) > 0 && request.Entries[0].Index == p.slowed {
		way, p.slowed = way+trip, 0
	}
	p.mu.Unlock()
	time.Sleep(way)

	p.mu.Lock()
	response := &raft.AppendEntriesResponse{Term: p.term, Success: request.Term >= p.term && request.PrevLogEntry <= p.last}
	var letters strings.Builder
	for _, entry := range request.Entries {
		if letters.WriteByte(entry.Data[0]); response.Success {
			p.last = max(p.last, entry.Index)
		}
	}
	if letters.Len() == 0 && request.LeaderCommitIndex > 0 {
		p.commits = append(p.commits, request.LeaderCommitIndex)
	} else if letters.Len() > 0 {
		p.arrived = append(p.arrived, letters.String()+map[bool]string{false: "!"}[response.Success])
	}
	p.mu.Unlock()
	time.Sleep(trip / 2)
	call.Respond(response, nil)
}

// send plays Raft, and returns how many of the entries it then takes for stored.
func (p *distantPair) send(previous uint64, letters string) (stored int, response raft.AppendEntriesResponse) {
	request := &raft.AppendEntriesRequest{RPCHeader: header(), Term: 1, PrevLogEntry: previous, Entries: commands(previous+1, 1, letters)}
	if err := p.AppendEntries("b", "b", request, &response); err != nil || !response.Success {
		return 0, response
	}
	return len(request.Entries), response
}

func (p *distantPair) wantArrived(want ...string) {
	p.t.Helper()
	time.Sleep(time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.arrived, want) {
		p.t.Errorf("the follower got %q, want %q", p.arrived, want)
	}
}

func TestAnEntryWaitsNeitherForAnEmptyAppendNorForAnotherEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newDistantPair(t, testTrip), time.Now()
		time.AfterFunc(10*time.Millisecond, func() { p.sendAhead(commands(2, 1, "a")) })
		time.AfterFunc(30*time.Millisecond, func() { p.sendAhead(commands(3, 1, "b")) })
		p.send(1, "")
		first, _ := p.send(1, "ab")
		firstAt := time.Since(began)
		second, _ := p.send(2, "b")
		if got := fmt.Sprint(first, firstAt, second, time.Since(began)); got != "1 90ms 1 110ms" {
			t.Errorf("the entries stored, and when: %s", got)
		}
		p.wantArrived("a", "b")
	})
}

func TestAnEmptyAppendLeavesWhatWasSentAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		p.sendAhead(commands(2, 1, "a"))
		p.send(1, "")
		if stored, _ := p.send(1, "a"); stored != 1 {
			t.Errorf("%d entries are stored", stored)
		}
		p.wantArrived("a")
	})
}

func TestAnEntryThatOvertakesAnotherIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		p.slowed = 2
		p.sendAhead(commands(2, 1, "a"))
		p.sendAhead(commands(3, 1, "b"))
		first, _ := p.send(1, "ab")
		if second, _ := p.send(2, "b"); first != 1 || second != 1 {
			t.Errorf("%d and %d entries are stored", first, second)
		}
		p.wantArrived("b!", "a", "b")
	})
}

func TestALaterTermIsNotHiddenBySendingAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		p.term = 2
		p.sendAhead(commands(2, 1, "a"))
		if stored, response := p.send(1, "a"); stored != 0 || response.Term != 2 {
			t.Errorf("%d entries are stored, by the answer %+v", stored, response)
		}
		p.sendAhead(commands(3, 1, "b"))
		p.wantArrived("a!", "a!")
	})
}

func TestAnEarlyAnswerCountsOnlyOnceTheLeaderHasSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		var awaited uint64
		p.synced = func(index uint64) error { awaited = index; return errors.New("disk full") }
		p.sendAhead(commands(2, 1, "a"))
		if stored, _ := p.send(1, "a"); stored != 0 || awaited != 2 {
			t.Errorf("%d entries are stored, after a wait for entry %d", stored, awaited)
		}
	})
}

func TestAnEarlyAnswerDoesNotServeAnotherTerm(t *testing.T) {
	a := ahead{trip: testTrip}
	a.claim("b", &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1})
	if call, _ := a.begin(commands(2, 1, "X"), 9); call == nil || call.request.LeaderCommitIndex != 2 {
		t.Fatalf("sent ahead: %+v", call)
	}
	if call := a.claim("b", &raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 1, Entries: commands(2, 2, "a")}); call != nil {
		t.Error("the answer for one entry was taken for that of another")
	}
}

func TestWhatIsNotSentAhead(t *testing.T) {
	for name, c := range map[string]struct {
		near    bool
		prepare func(*distantPair)
		entries []*raft.Log
	}{
		"to a near follower": {near: true, entries: commands(2, 1, "a")},
		"after a gap":        {entries: commands(3, 1, "a")},
		"in a new term":      {entries: commands(2, 2, "a")},
		"a large entry":      {entries: []*raft.Log{{Index: 2, Term: 1, Data: make([]byte, maxAheadBytes+1)}}},
		"by a former leader": {
			entries: commands(2, 1, "a"), prepare: func(p *distantPair) { p.leads = func(uint64) bool { return false } },
		},
		"to a former member": {
			entries: commands(2, 1, "a"), prepare: func(p *distantPair) { p.follows = func(raft.ServerID) bool { return false } },
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newDistantPair(t, map[bool]time.Duration{false: testTrip, true: time.Millisecond}[c.near])
				if c.prepare != nil {
					c.prepare(p)
				}
				p.sendAhead(c.entries)
				p.wantArrived()
			})
		})
	}
}

func TestACommitIsAnnouncedOnceAndNoFurtherThanWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		p.sendAhead(commands(2, 1, "a"))
		p.committed = func() uint64 { return 9 }
		for _, term := range []uint64{2, 1, 1} {
			p.AnnounceCommit(term)
		}
		p.wantArrived("a")
		p.mu.Lock()
		defer p.mu.Unlock()
		if !slices.Equal(p.commits, []uint64{2}) {
			t.Errorf("the follower was told of %v", p.commits)
		}
	})
}

func TestOnlySoManyEntriesAreSentAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDistantPair(t, testTrip)
		for _, entry := range commands(2, 1, strings.Repeat("a", 2*MaxAhead)) {
			p.sendAhead([]*raft.Log{entry})
			time.Sleep(time.Millisecond)
		}
		p.wantArrived(slices.Repeat([]string{"a"}, MaxAhead)...)
	})
}
