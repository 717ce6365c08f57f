// Package raftfix runs hashicorp/raft v1.7.2 and corrects it from the outside, by standing between
// it and its transport, connections and stores. Each correction says what Raft would do without it.
// [Start] puts them together.
package raftfix

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/store"
)

// commitTimeout bounds how long an idle follower waits to hear of a commit, to
// between one and two of these: heartbeats do not carry the commit index.
const commitTimeout = 5 * time.Millisecond

// Options are what Raft needs of its node.
type Options struct {
	Store  *store.Store
	FSM    raft.FSM
	Logger *slog.Logger
	// Dial connects to a node's Raft, wherever that is now.
	Dial func(raft.ServerID) (net.Conn, error)
	// CheckSpace can refuse a snapshot of some size, or with zero new entries. The leader sends them again later.
	CheckSpace func(snapshotBytes int64) error

	HeartbeatTimeout, SnapshotInterval time.Duration
	TrailingLogs                       uint64
}

// Consensus is the running Raft library.
type Consensus struct {
	*raft.Raft
	ID        raft.ServerID
	Transport *Transport
	reloading sync.Mutex // held while the configuration is changed
}

// Start runs Raft, which takes snapshots only when told to. End ctx before its Shutdown.
func Start(ctx context.Context, o Options) (*Consensus, error) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(o.Store.NodeID())
	config.Logger = libraryLogger(o.Logger)
	config.HeartbeatTimeout, config.ElectionTimeout = o.HeartbeatTimeout, o.HeartbeatTimeout
	config.LeaderLeaseTimeout = o.HeartbeatTimeout - time.Nanosecond // see CheckLeaderNow
	config.CommitTimeout = commitTimeout
	config.SnapshotInterval, config.SnapshotThreshold = o.SnapshotInterval, math.MaxUint64
	config.TrailingLogs = o.TrailingLogs
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true

	var running atomic.Pointer[Consensus] // nil until Raft has started
	log := &overlappedLog{Log: o.Store.Log(), StableStore: o.Store.Stable(), needsFollower: func() bool {
		c := running.Load()
		return c != nil && c.State() == raft.Leader && len(c.Voters()) > 1
	}}
	t := newTransport(ctx, config, o.Dial, newInbox(o.Store.SnapshotIndex, o.CheckSpace))
	t.leads = func(term uint64) bool {
		c := running.Load()
		return c != nil && c.LeadsIn(term)
	}
	t.follows = func(id raft.ServerID) bool { return running.Load().IsMember(id) }
	t.synced, t.committed = log.await, func() uint64 { return running.Load().CommitIndex() }
	log.onOverlap = t.sendAhead
	r, err := newRaft(config, o.FSM, &installedLog{Log: log, snapshotIndex: o.Store.SnapshotIndex}, log, o.Store.Snapshots(), t)
	if err != nil {
		_ = t.Close()
		return nil, err
	}
	running.Store(&Consensus{Raft: r, ID: config.LocalID, Transport: t})
	return running.Load(), nil
}

// Servers is the latest configuration, committed or not. Do not change it.
func (c *Consensus) Servers() []raft.Server {
	return c.GetConfiguration().Configuration().Servers
}

// Voters returns the voters' ids in order.
func (c *Consensus) Voters() []raft.ServerID {
	var ids []raft.ServerID
	for _, server := range c.Servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, server.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (c *Consensus) IsVoter(id raft.ServerID) bool { return slices.Contains(c.Voters(), id) }

func (c *Consensus) IsMember(id raft.ServerID) bool {
	return slices.ContainsFunc(c.Servers(), func(s raft.Server) bool { return s.ID == id })
}

// LeadsIn is this node's own belief, and proves nothing about the others.
func (c *Consensus) LeadsIn(term uint64) bool {
	return c.State() == raft.Leader && c.CurrentTerm() == term
}

// ElectionDue reports whether this voter has waited long enough for a leader.
// Voters wait for different times, by rank, so that they do not split the vote.
func (c *Consensus) ElectionDue(timeout time.Duration) bool {
	contact := c.LastContact()
	if c.State() != raft.Follower || time.Since(contact) < timeout {
		return false
	}
	voters := c.Voters()
	rank := slices.Index(voters, c.ID)
	if rank < 0 || contact.IsZero() {
		return rank == 0 && len(voters) == 1 // a sole voter has nobody to wait for
	}
	return time.Since(contact) > timeout+time.Duration(rank)*timeout/10
}

// CheckLeaderNow makes Raft examine its heartbeat timeout at once, as it does
// whenever the timeout is lowered. By itself it looks so seldom that a dead
// leader goes unnoticed for up to three timeouts.
func (c *Consensus) CheckLeaderNow() error {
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

// Await starts a Raft operation and waits for it in a goroutine that can
// be abandoned: around a shutdown, a future may never be answered.
func Await(ctx context.Context, start func() raft.Future) error {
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

// Commit logs an entry, and returns its index once it is applied.
func (c *Consensus) Commit(ctx context.Context, data []byte) (uint64, error) {
	var future raft.ApplyFuture
	if err := Await(ctx, func() raft.Future {
		future = c.Apply(data, 0)
		return future
	}); err != nil {
		return 0, err
	}
	return future.Index(), nil
}

func (c *Consensus) SetTrailingLogs(entries uint64) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	if config := c.ReloadableConfig(); config.TrailingLogs != entries {
		config.TrailingLogs = entries
		_ = c.ReloadConfig(config) // Any number is valid.
	}
}

// libraryLogger logs at Debug, whatever Raft asks for. It reports every failed heartbeat as an
// error, several times a second; the node itself logs the events that an operator needs, once.
func libraryLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercept.RegisterSink(libraryLog{logger.With("library", "raft")})
	return intercept
}

type libraryLog struct{ logger *slog.Logger }

func (l libraryLog) Accept(_ string, level hclog.Level, message string, args ...any) {
	attributes := []any{"severity", level.String()}
	for _, arg := range args {
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		// As text, since a handler that reflects on a *raft.Raft would race with it.
		attributes = append(attributes, fmt.Sprint(arg))
	}
	l.logger.Debug(message, attributes...)
}
