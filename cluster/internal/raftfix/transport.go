package raftfix

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

const (
	// CallTimeout is the time that a small call gets.
	CallTimeout = 5 * time.Second
	// snapshotBytesPerTimeout is how much of a snapshot earns one more CallTimeout, in
	// which to restore it. The time to send it is added by callingConn.
	snapshotBytesPerTimeout = 2 << 20
	// noPipelining as MaxRPCsInFlight: Raft's pipeline can block for good
	// after a rejection, while heartbeats make the follower look healthy. It would
	// also bypass all that AppendEntries does here for safety.
	noPipelining = 1
	// pooledConns are enough for a heartbeat, Raft's append, and all that is sent beside it.
	pooledConns        = 2 + MaxAhead + maxNotices
	preVotesPerTimeout = 3
)

// streams is Raft's view of the network. A node's Raft address is its id, which
// is resolved at each dial, so addresses may change with no quorum to record it.
type streams struct {
	ctx      context.Context
	id       nodeAddr
	dial     func(raft.ServerID) (net.Conn, error)
	incoming chan net.Conn
}

type nodeAddr string

func (nodeAddr) Network() string  { return "allot" }
func (a nodeAddr) String() string { return string(a) }

func (s *streams) Addr() net.Addr { return s.id }

// Close has nothing to release: the connections end with ctx.
func (s *streams) Close() error { return nil }

func (s *streams) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.dial(raft.ServerID(id))
	if err != nil {
		return nil, err
	}
	return &callingConn{Conn: conn}, nil
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return &servingConn{Conn: conn}, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Deliver hands Raft a connection that another node has dialed.
func (t *Transport) Deliver(conn net.Conn) {
	select {
	case t.streams.incoming <- conn:
	case <-t.streams.ctx.Done():
		_ = conn.Close()
	}
}

// Transport corrects Raft's. It embeds the concrete type, because the
// interface would hide pre-vote and Close.
type Transport struct {
	*raft.NetworkTransport
	streams *streams
	inbox   *inbox
	// leads reports whether this node leads in a term. If so, follows reports whether a peer is a member.
	leads   func(term uint64) bool
	follows func(id raft.ServerID) bool

	// synced waits until this node's own log is on disk up to an index; see overlappedLog.
	synced    func(index uint64) error
	committed func() uint64 // the commit index
	installs

	electionTimeout time.Duration
	followers       sync.Map // a *follower by id
}

func newTransport(ctx context.Context, config *raft.Config, dial func(raft.ServerID) (net.Conn, error), in *inbox) *Transport {
	s := &streams{ctx: ctx, id: nodeAddr(config.LocalID), dial: dial, incoming: make(chan net.Conn)}
	inner := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  s,
		Logger:                  config.Logger,
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         noPipelining,
		Timeout:                 CallTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	inner.TimeoutScale = snapshotBytesPerTimeout
	go in.run(ctx, inner.Consumer())
	return &Transport{NetworkTransport: inner, streams: s, inbox: in, electionTimeout: config.ElectionTimeout}
}

func (t *Transport) Consumer() <-chan raft.RPC { return t.inbox.corrected }

// SetHeartbeatHandler declines the fast path, so that heartbeats go through
// Raft's main loop. The fast path changes the term behind that loop's back, and
// a deposed leader can then log its own entry under its successor's term.
func (*Transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	// Raft's replication outlives the lead by a moment, and may then have built the request
	// from a log that a successor was rewriting.
	if !t.leads(request.Term) {
		return raft.ErrNotLeader
	}
	trim(request)
	limitCommit(request)
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 {
		return t.heartbeat(id, target, request, response)
	}
	early, err := t.replicate(id, target, request, response)
	if err != nil {
		t.holdFailureUntilPeerReturns(id, request.Term)
	} else if n := len(request.Entries); n > 0 && response.Success {
		if err = t.synced(request.Entries[n-1].Index); !early {
			t.pace(t.streams.ctx, id, request.Entries)
		}
	}
	return err
}

func (t *Transport) heartbeat(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	began := time.Now()
	err := t.call(id, target, request, response)
	if err == nil {
		t.follower(id).ahead.noteTrip(time.Since(began))
	}
	return err
}

// call sends an append as it is.
func (t *Transport) call(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	err := t.NetworkTransport.AppendEntries(id, target, request, response)
	if err == nil {
		t.follower(id).answered.Store(time.Now())
	}
	return err
}

func (t *Transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader,
) error {
	ended := t.beginInstall()
	err := t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
	if ended(err == nil && response.Success); err != nil {
		t.holdFailureUntilPeerReturns(id, request.Term)
	}
	return err
}

// RequestPreVote asks again if the peer still believes in a leader, which it shows by not
// taking up the term. The first voter to miss a leader always hears that, and if its log is
// the longest, nobody else can win: Raft would wait for a whole election timeout.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	for asked := 1; ; asked++ {
		err := retryPastDeadConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
		if err != nil || response.Granted || response.Term >= request.Term || asked == preVotesPerTimeout {
			return err
		}
		// Long enough for the peer to have stood itself, so that the two do not split the vote.
		if !wait.Sleep(t.streams.ctx, t.electionTimeout/preVotesPerTimeout, nil) {
			return nil
		}
	}
}

func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return retryPastDeadConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

// retryPastDeadConns repeats a request for a vote. Connections between
// followers lie idle in Raft's pool, and die unnoticed when the peer restarts;
// Raft asks once, so each would cost a whole election timeout.
func retryPastDeadConns(call func() error) (err error) {
	for range pooledConns + 1 {
		err = call()
		if err == nil || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return err
}

// holdFailureUntilPeerReturns makes a whole outage count as one failure. Raft
// doubles its wait after each, up to ten seconds, and a returning follower
// would receive nothing but heartbeats for that long.
func (t *Transport) holdFailureUntilPeerReturns(id raft.ServerID, term uint64) {
	failed := time.Now()
	wait.Poll(t.streams.ctx, func() bool { return t.LastAnswer(id).After(failed) || !t.leads(term) || !t.follows(id) })
}

const (
	// pacingDelay is how long a follower that is slowed waits for more entries to gather.
	pacingDelay = 15 * time.Millisecond
	// backlogEntries in one append show a follower that is catching up.
	backlogEntries = 32
)

// follower is what the transport knows of another node.
type follower struct {
	called   wait.Wakeup
	answered atomic.Value // a time.Time
	ahead    ahead
}

func (t *Transport) follower(id raft.ServerID) *follower {
	known, ok := t.followers.Load(id)
	if !ok {
		known, _ = t.followers.LoadOrStore(id, &follower{called: wait.NewWakeup()})
	}
	return known.(*follower)
}

// LastAnswer is when the peer last answered this node as its leader.
func (t *Transport) LastAnswer(id raft.ServerID) time.Time {
	at, _ := t.follower(id).answered.Load().(time.Time)
	return at
}

// NoteCaller notes that a follower has forwarded a write or asked for a read index.
func (t *Transport) NoteCaller(id raft.ServerID) { t.follower(id).called.Signal() }

// pace holds back the news that a follower has stored entries, if it came after the quorum's. The follower then
// syncs its disk once for several entries, which leaves processors and disks to the nodes that a write is waiting for.
// One that has callers is not slowed. If the faster one fails, a write waits for at most one delay.
func (t *Transport) pace(ctx context.Context, id raft.ServerID, entries []*raft.Log) {
	if n := len(entries); n > 0 && n < backlogEntries && t.committed() >= entries[n-1].Index {
		wait.Sleep(ctx, pacingDelay, t.follower(id).called)
	}
}

// minCatchUp is the least time that a follower gets for the log that follows its snapshot.
const minCatchUp = 2 * time.Second

// installs tracks the snapshots that this node sends. If it cut its log meanwhile, a follower would
// need the next snapshot as soon as it had one, and under steady writes would never catch up.
type installs struct {
	mu      sync.Mutex
	sending int
	until   time.Time
}

// beginInstall notes a snapshot that is on its way. Its follower then gets as long again for the log.
func (i *installs) beginInstall() (ended func(installed bool)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sending++
	began := time.Now()
	return func(installed bool) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.sending--
		if until := time.Now().Add(max(minCatchUp, time.Since(began))); installed && until.After(i.until) {
			i.until = until
		}
	}
}

// FollowerNeedsLog reports whether one has yet to catch up from a snapshot.
func (i *installs) FollowerNeedsLog() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sending > 0 || time.Now().Before(i.until)
}
