package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
)

// commitTimeout bounds how long an idle follower waits to hear of a commit, to
// between one and two of these: heartbeats do not carry the commit index.
const commitTimeout = 5 * time.Millisecond

// consensus is the running Raft library. A blank node has none.
type consensus struct {
	*raft.Raft
	id        raft.ServerID
	transport *transport
	// transferring is when Raft began to refuse entries because of a transfer, or nil.
	transferring atomic.Pointer[time.Time]
	stuck        func(since time.Duration)
	// reloading is held while the configuration is changed.
	reloading sync.Mutex
}

// startConsensus is called once, when the node has a cluster id.
func (n *Node) startConsensus() error {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(n.self().ID)
	config.Logger = raftLogger(n.logger)
	config.HeartbeatTimeout = n.config.HeartbeatTimeout
	config.ElectionTimeout = n.config.HeartbeatTimeout
	config.LeaderLeaseTimeout = n.config.HeartbeatTimeout - time.Nanosecond // see checkLeaderNow
	config.CommitTimeout = commitTimeout
	config.SnapshotInterval = n.config.SnapshotInterval
	config.SnapshotThreshold = math.MaxUint64 // see tendDisk
	config.TrailingLogs = n.config.TrailingLogs
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true

	s := &streams{ctx: n.ctx, id: nodeAddr(config.LocalID), connect: n.connect, incoming: make(chan net.Conn)}
	t := newTransport(s, config.Logger, n.store.SnapshotIndex, n.checkRoom)
	t.leads = func(term uint64) bool {
		c := n.consensus.Load()
		return c != nil && c.leadsIn(term)
	}
	t.follows = func(id raft.ServerID) bool { return n.consensus.Load().isMember(id) }
	t.pacer.committed = func() uint64 {
		if c := n.consensus.Load(); c != nil {
			return c.CommitIndex()
		}
		return 0
	}
	log := &overlappedLog{LogStore: n.store.Log(), stable: n.store.Stable(), needsFollower: func() bool {
		c := n.consensus.Load()
		return c != nil && c.State() == raft.Leader && len(c.voters()) > 1
	}}
	t.synced, t.electionTimeout = log.await, config.ElectionTimeout
	r, err := raftfix.Start(config, n.replica, raftfix.AfterInstall(log, n.store.SnapshotIndex), log, n.store.Snapshots(), t)
	if err != nil {
		_ = t.Close()
		if n.Err() != nil {
			err = n.Err() // Raft does not say why a snapshot failed
		}
		return fmt.Errorf("data directory %s: %w", n.config.DataDir, err)
	}
	c := &consensus{Raft: r, id: config.LocalID, transport: t, stuck: func(since time.Duration) {
		if since > raftCallTimeout+2*n.config.silenceLimit() {
			n.fail(errors.New("a transfer of leadership has got stuck and blocks all writes: start the node again"))
		}
	}}
	n.consensus.Store(c)
	n.tasks.Go(func() { n.followLeader(c) })
	n.tasks.Go(func() { n.tendDisk(c) })
	return nil
}

// servers is the latest configuration, committed or not. Do not change it.
func (c *consensus) servers() []raft.Server {
	return c.GetConfiguration().Configuration().Servers
}

// voters returns the voters' ids in order.
func (c *consensus) voters() []raft.ServerID {
	var ids []raft.ServerID
	for _, server := range c.servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, server.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (c *consensus) isVoter(id raft.ServerID) bool { return slices.Contains(c.voters(), id) }

func (c *consensus) isMember(id raft.ServerID) bool {
	return slices.ContainsFunc(c.servers(), func(s raft.Server) bool { return s.ID == id })
}

// leadsIn is this node's own belief, and proves nothing about the others.
func (c *consensus) leadsIn(term uint64) bool {
	return c.State() == raft.Leader && c.CurrentTerm() == term
}

// electionDue reports whether this voter has waited long enough for a leader.
// Voters wait for different times, by rank, so that they do not split the vote.
func (c *consensus) electionDue(timeout time.Duration) bool {
	contact := c.LastContact()
	if c.State() != raft.Follower || time.Since(contact) < timeout {
		return false
	}
	voters := c.voters()
	rank := slices.Index(voters, c.id)
	if rank < 0 || contact.IsZero() {
		return rank == 0 && len(voters) == 1 // a sole voter has nobody to wait for
	}
	return time.Since(contact) > timeout+time.Duration(rank)*timeout/10
}

// checkLeaderNow makes Raft examine its heartbeat timeout at once, as it does
// whenever the timeout is lowered. By itself it looks so seldom that a dead
// leader goes unnoticed for up to three timeouts.
func (c *consensus) checkLeaderNow() error {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	normal := c.ReloadableConfig()
	lowered := normal
	lowered.HeartbeatTimeout -= time.Nanosecond
	if err := c.ReloadConfig(lowered); err != nil {
		return err
	}
	return c.ReloadConfig(normal)
}

// awaitFuture starts a Raft operation and waits for it in a goroutine that can
// be abandoned: around a shutdown, a future may never be answered.
func awaitFuture(ctx context.Context, start func() raft.Future) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- start().Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitEntry logs one of this package's own entries, and returns its index once it is applied.
func (c *consensus) commitEntry(ctx context.Context, k kind, body []byte) (uint64, error) {
	var future raft.ApplyFuture
	if err := awaitFuture(ctx, func() raft.Future {
		future = c.Apply(seal(nil, k, body), 0)
		return future
	}); err != nil {
		return 0, err
	}
	return future.Index(), nil
}

func (c *consensus) barrier(ctx context.Context) error {
	return c.watchTransfer(awaitFuture(ctx, func() raft.Future { return c.Barrier(0) }))
}
