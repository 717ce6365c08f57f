package raftfix

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Raft has one append at a time on its way to a follower, and fills that slot with empty ones while it is idle. So a
// new entry would wait for up to a round trip before it left. To a distant follower the transport sends it ahead, on
// another connection, as soon as the leader logs it. When Raft comes to send that entry, it gets the answer to that
// call. Whatever held the slot left earlier, so it is back earlier. News of a commit goes the same way, as an empty append
// whose answer nobody needs.
//
// This is safe because nothing is made up, on either side:
//
//   - The follower gets an append that Raft could have sent. It has a leader's new entries, under their own term,
//     after an entry that the same leader has sent in that term, and a leader never rewrites its log. Its commit index
//     goes through limitCommit. The leader may yet have to sync the entries, as with any append; see overlappedLog.
//   - Connections may reorder appends, and one may come twice. Raft bears both: a follower refuses an append whose
//     previous entry it lacks, skips entries that it has, and never lowers its commit index.
//   - Raft is told only of a success that the follower has given, in that term and for those very entries, and only once
//     the leader's own copy is on disk. So commitment and a transfer of the lead count what they always did.
//   - A refusal is not passed on, since the append may only have come too early. Raft's own request is sent instead,
//     and brings back a conflict or a later term.
//   - An answer waits only behind an earlier call to that follower, and is dropped unless that succeeds. So it renews
//     the leader's lease no later than that call has. Read indexes use neither the lease nor appends.
const (
	// distantTrip is the round trip from which entries are sent ahead. A nearer follower does better to sync once for several.
	distantTrip = 5 * time.Millisecond
	// MaxAhead is how many such appends a follower may have under way.
	MaxAhead = 4
	// maxNotices is how many empty ones. Raft's own make up for any that are left out.
	maxNotices = 2
	// maxAheadBytes bounds an append that is sent ahead or followed by one. A larger one is likely to be overtaken.
	maxAheadBytes = 32 << 10
)

// earlyCall is an append that was sent ahead. The outcome is set once done is closed.
type earlyCall struct {
	request  raft.AppendEntriesRequest
	done     chan struct{}
	response raft.AppendEntriesResponse
	err      error
}

// ahead is what has been sent to one follower before Raft asked for it.
type ahead struct {
	mu   sync.Mutex
	trip time.Duration
	// next is an empty append that follows all that has been sent. Its term is zero if nothing may follow.
	next    raft.AppendEntriesRequest
	target  raft.ServerAddress
	calls   []*earlyCall // in the log's order
	notices int
}

// noteTrip takes the time of a heartbeat. The estimate falls at once and rises slowly, since a busy follower answers late.
func (a *ahead) noteTrip(took time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.trip = min(took, a.trip+(took-a.trip)/8)
}

// moveTo needs the lock.
func (a *ahead) moveTo(sent *raft.AppendEntriesRequest) {
	a.next, a.next.Entries = *sent, nil
	if n := len(sent.Entries); n > 0 {
		a.next.PrevLogEntry, a.next.PrevLogTerm = sent.Entries[n-1].Index, sent.Entries[n-1].Term
	}
	if sizeOf(sent.Entries) > maxAheadBytes {
		a.next.Term = 0
	}
}

// begin returns the call to make for a leader's new entries, or nil if they must wait for Raft.
func (a *ahead) begin(entries []*raft.Log, committed uint64) (*earlyCall, raft.ServerAddress) {
	a.mu.Lock()
	defer a.mu.Unlock()
	follows := a.next.Term == entries[0].Term && a.next.PrevLogEntry+1 == entries[0].Index
	if !follows || a.trip < distantTrip || len(a.calls) == MaxAhead || sizeOf(entries) > maxAheadBytes {
		return nil, ""
	}
	call := &earlyCall{request: a.next, done: make(chan struct{})}
	call.request.Entries, call.request.LeaderCommitIndex = entries, committed
	limitCommit(&call.request)
	a.moveTo(&call.request)
	a.calls = append(a.calls, call)
	return call, a.target
}

// beginNotice returns an empty append with a later commit index than has been sent, or nil. Call endNotice once it is answered.
func (a *ahead) beginNotice(term, committed uint64) (*raft.AppendEntriesRequest, raft.ServerAddress) {
	a.mu.Lock()
	defer a.mu.Unlock()
	notice := a.next
	notice.LeaderCommitIndex = committed
	limitCommit(&notice)
	if notice.Term != term || a.trip < distantTrip || a.notices == maxNotices || notice.LeaderCommitIndex <= a.next.LeaderCommitIndex {
		return nil, ""
	}
	a.next, a.notices = notice, a.notices+1
	return new(notice), a.target
}

func (a *ahead) endNotice() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.notices--
}

// claim returns the call that has the first entries of Raft's request. If there is none, the caller must send the request.
func (a *ahead) claim(target raft.ServerAddress, request *raft.AppendEntriesRequest) *earlyCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.calls) > 0 && a.calls[0].request.Term == request.Term && a.calls[0].request.PrevLogEntry == request.PrevLogEntry {
		switch call := a.calls[0]; {
		case len(request.Entries) == 0: // Raft has yet to notice the entries.
			return nil
		case len(request.Entries) >= len(call.request.Entries):
			a.calls[0], a.calls = nil, a.calls[1:]
			return call
		}
	}
	a.calls, a.target = nil, target
	a.moveTo(request)
	return nil
}

// drop forgets all that was sent ahead, and sends no more until Raft has sent something.
func (a *ahead) drop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls, a.next.Term = nil, 0
}

// sendAhead is called by Raft's main loop with the entries that it logs as a leader. It does not wait.
func (t *Transport) sendAhead(entries []*raft.Log) {
	t.eachMember(entries[0].Term, func(id raft.ServerID, a *ahead, committed uint64) {
		if call, target := a.begin(entries, committed); call != nil {
			go func() {
				defer close(call.done)
				call.err = t.call(id, target, &call.request, &call.response)
			}()
		}
	})
}

// AnnounceCommit tells distant followers how far the leader of a term has committed. It does not wait.
func (t *Transport) AnnounceCommit(term uint64) {
	t.eachMember(term, func(id raft.ServerID, a *ahead, committed uint64) {
		if notice, target := a.beginNotice(term, committed); notice != nil {
			go func() {
				defer a.endNotice()
				_ = t.call(id, target, notice, new(raft.AppendEntriesResponse))
			}()
		}
	})
}

// eachMember visits the followers, if this node leads in the term.
func (t *Transport) eachMember(term uint64, visit func(id raft.ServerID, a *ahead, committed uint64)) {
	// It is read first. One that came from a successor could cover entries of this term that never stood.
	committed := t.committed()
	if !t.leads(term) {
		return
	}
	for id, f := range t.followers.Range {
		if id := id.(raft.ServerID); t.follows(id) {
			visit(id, &f.(*follower).ahead, committed)
		}
	}
}

// replicate gets the follower's answer to a request, or to its start, to which it then cuts the request. It reports
// whether that was sent ahead.
func (t *Transport) replicate(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) (early bool, err error) {
	a := &t.follower(id).ahead
	for call := a.claim(target, request); call != nil; call = a.claim(target, request) {
		if <-call.done; call.err == nil && call.response.Success {
			request.Entries, *response = request.Entries[:len(call.request.Entries)], call.response
			return true, nil
		}
		if a.drop(); call.err != nil {
			return true, call.err
		}
	}
	if err = t.call(id, target, request, response); err != nil || !response.Success {
		a.drop()
	}
	return false, err
}
