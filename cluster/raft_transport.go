package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
)

const (
	raftCallTimeout = 5 * time.Second
	// snapshotBytesPerTimeout is how much of a snapshot earns one more raftCallTimeout, in
	// which to restore it. The time to send it is added by raftfix.Calling.
	snapshotBytesPerTimeout = 2 << 20
	// noPipelining as MaxRPCsInFlight: Raft's pipeline can block for good
	// after a rejection, while heartbeats make the follower look healthy. It would
	// also bypass all that AppendEntries does here for safety.
	noPipelining       = 1
	pooledConns        = 3
	preVotesPerTimeout = 3
)

// streams is Raft's view of the network. A node's Raft address is its id, which
// is resolved at each dial, so addresses may change with no quorum to record it.
type streams struct {
	ctx      context.Context
	id       nodeAddr
	connect  func(context.Context, hello) (net.Conn, welcome, error)
	incoming chan net.Conn
}

type nodeAddr string

func (nodeAddr) Network() string  { return "allot" }
func (a nodeAddr) String() string { return string(a) }

func (s *streams) Addr() net.Addr { return s.id }

// Close has nothing to release: the node ends ctx and closes the network.
func (s *streams) Close() error { return nil }

func (s *streams) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, _, err := s.connect(s.ctx, hello{Purpose: purposeRaft, To: string(id)})
	if err != nil {
		return nil, err
	}
	return raftfix.Calling(conn), nil
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return raftfix.Serving(conn), nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) deliver(conn net.Conn) {
	select {
	case s.incoming <- conn:
	case <-s.ctx.Done():
		_ = conn.Close()
	}
}

// transport corrects Raft's. It embeds the concrete type, because the
// interface would hide pre-vote and Close.
type transport struct {
	*raft.NetworkTransport
	streams *streams
	inbox   *raftfix.Inbox
	// leads reports whether this node leads in a term. If so, follows reports whether a peer is a member.
	leads   func(term uint64) bool
	follows func(id raft.ServerID) bool

	// synced waits until this node's own log is on disk up to an index; see overlappedLog.
	synced   func(index uint64) error
	pacer    pacer
	installs installs

	electionTimeout time.Duration

	mu       sync.Mutex
	answered map[raft.ServerID]time.Time
}

func newTransport(s *streams, logger hclog.Logger, snapshotIndex func() uint64, checkRoom func(snapshotBytes int64) error) *transport {
	inner := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  s,
		Logger:                  logger,
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         noPipelining,
		Timeout:                 raftCallTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	inner.TimeoutScale = snapshotBytesPerTimeout
	inbox := raftfix.NewInbox(snapshotIndex)
	inbox.CheckRoom = checkRoom
	go inbox.Run(s.ctx, inner.Consumer())
	return &transport{
		NetworkTransport: inner, streams: s, inbox: inbox, answered: map[raft.ServerID]time.Time{},
		synced: func(uint64) error { return nil },
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.inbox.Consumer() }

// SetHeartbeatHandler declines the fast path, so that heartbeats go through
// Raft's main loop. The fast path changes the term behind that loop's back, and
// a deposed leader can then log its own entry under its successor's term.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	// Raft's replication outlives the lead by a moment, and may then have built the request
	// from a log that a successor was rewriting.
	if !t.leads(request.Term) {
		return raft.ErrNotLeader
	}
	raftfix.Trim(request)
	raftfix.LimitCommit(request)
	err := t.NetworkTransport.AppendEntries(id, target, request, response)
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	if err == nil {
		t.mu.Lock()
		t.answered[id] = time.Now()
		t.mu.Unlock()
		if n := len(request.Entries); n > 0 && response.Success {
			err = t.synced(request.Entries[n-1].Index)
			t.pacer.pace(t.streams.ctx, id, request.Entries)
		}
	} else if !heartbeat {
		t.holdFailureUntilPeerReturns(id, request.Term)
	}
	return err
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader,
) error {
	ended := t.installs.begin()
	err := t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
	if ended(err == nil && response.Success); err != nil {
		t.holdFailureUntilPeerReturns(id, request.Term)
	}
	return err
}

// RequestPreVote asks again if the peer still believes in a leader, which it shows by not
// taking up the term. The first voter to miss a leader always hears that, and if its log is
// the longest, nobody else can win: Raft would wait for a whole election timeout.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	for asked := 1; ; asked++ {
		err := retryPastDeadConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
		if err != nil || response.Granted || response.Term >= request.Term || asked == preVotesPerTimeout {
			return err
		}
		// Long enough for the peer to have stood itself, so that the two do not split the vote.
		if !pause(t.streams.ctx, t.electionTimeout/preVotesPerTimeout, nil) {
			return nil
		}
	}
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress,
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
func (t *transport) holdFailureUntilPeerReturns(id raft.ServerID, term uint64) {
	failed := time.Now()
	poll(t.streams.ctx, func() bool { return t.lastAnswer(id).After(failed) || !t.leads(term) || !t.follows(id) })
}

// lastAnswer is when the peer last answered this node as its leader.
func (t *transport) lastAnswer(id raft.ServerID) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answered[id]
}
