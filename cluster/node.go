// Package cluster replicates a state machine with Raft. Commands and outcomes
// are opaque bytes: nothing here knows about addresses.
//
// A write enters at [Node.Propose] and waits in the queue of the current route,
// the way to the leader. On a follower, workers forward what has gathered as
// one frame; on the leader they stamp it with the cluster time and commit it as
// one log entry. A read is served from the local state machine, after
// [Node.ReadLocal] or [Node.ReadLinearizable] has said how current that is.
//
// Gossip only finds nodes and carries their addresses. The leader decides who
// is a member, through the log. Raft, forwarding and read-index calls share one
// port, where a handshake checks the cluster and the recipient.
//
// Where to look:
//
//	a node      node.go, config.go, identity.go, disk.go, and package store
//	writes      propose.go, queue.go, route.go, forward.go, leader.go, raft_fsm.go
//	reads       read.go, readindex.go
//	changes     changes.go, and package changelog
//	members     bootstrap.go, admission.go, membership.go, certificates.go, command_format.go
//	operators   admin*.go, handover.go, status.go, verify.go, restore_recover.go, replay.go, succession.go, and package backup
//	peers       handshake.go, calls.go, and packages gossip, wire and raftfix in internal
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/cluster/store"
)

// retryInterval is the wait between attempts when no event says to try sooner.
const retryInterval = 20 * time.Millisecond

// Node is one member of a cluster, or a blank node that waits to be one. Its
// methods are safe for concurrent use.
type Node struct {
	config    Config
	logger    *slog.Logger
	store     *store.Store
	fsm       *raftFSM
	listener  net.Listener // the Raft port
	gossip    *gossip.Gossip
	directory gossip.Directory
	warned    sync.Map // see warnOnce

	identityMu    wait.Mutex // held to enter a cluster
	identity      atomic.Pointer[gossip.Peer]
	consensus     atomic.Pointer[raftfix.Consensus] // nil while blank
	bootstrapMu   wait.Mutex                        // held while bootstrapping is set
	bootstrapping atomic.Bool
	successor     atomic.Pointer[successor] // nil unless the cluster has been replaced
	strangers     strangers

	route        atomic.Pointer[route] // nil while no leader is known
	routeChanged wait.Broadcast
	transferring atomic.Pointer[time.Time] // when Raft began to refuse entries because of a transfer, or nil
	linksMu      sync.Mutex
	links        map[raft.ServerID]*wire.Link

	pending       atomic.Int64   // commands in calls of Propose
	pendingByFlow flowCounts     // those of them that came while it was busy
	acknowledged  wait.Watermark // the last entry with a write that this node has answered
	disk          atomic.Int32   // a diskLevel
	rounds        rounds
	freshness     freshness
	statuses      atomic.Value // []memberStatus, from pollMembers

	requestTimer, localReadTimer, retryTimer wait.SharedTimer
	elections                                atomic.Uint64

	ctx        context.Context // ends when the node stops
	cancel     context.CancelCauseFunc
	tasks      sync.WaitGroup
	draining   atomic.Bool // no new work is taken
	leaving    atomic.Bool // the stop is orderly, so gossip is told
	released   chan struct{}
	releaseErr error
}

// Start binds the node's ports, opens its data directory and returns. Finding a
// cluster and catching up go on in the background; see [Node.Ready].
//
// A blank node founds a cluster by itself only if it has no seeds and its Raft
// address is a loopback one. Any other waits for a leader or for [Node.Init].
func Start(config Config, machine StateMachine) (*Node, error) {
	config = config.withDefaults()
	if config.changes == nil {
		config.changes, _ = machine.(ChangeSource)
	}
	if err := config.validate(); err != nil {
		return nil, Unfit(err)
	}
	n := newNode(config, machine)

	// Ports come first, so that one in use leaves the data directory alone.
	var err error
	if n.listener, err = config.Sockets.Listen(config.RaftAddr); err != nil {
		return nil, listenError("Raft", config.RaftAddr, err)
	}
	gossipTransport, gossipAddr, err := config.Sockets.ListenGossip(config.GossipAddr)
	if err != nil {
		_ = n.listener.Close()
		return nil, listenError("gossip", config.GossipAddr, err)
	}
	raftAddr := *n.listener.Addr().(*net.TCPAddr)
	alone := raftAddr.IP.IsLoopback() && len(config.Join) == 0 && !config.Replica && config.AdvertiseRaft == ""
	if raftAddr.IP.IsUnspecified() {
		raftAddr.IP = gossipAddr.IP
	}
	self := gossip.Peer{
		Name: config.Name, Region: config.Region, Version: config.Version, Replica: config.Replica,
		RaftAddr: cmp.Or(config.AdvertiseRaft, raftAddr.String()), GossipAddr: gossipAddr.String(), APIAddr: config.APIAddr,
		Format: config.format, Authenticates: config.Authenticates, MemoryMiB: config.Memory >> 20,
	}
	if err := n.open(self, gossipTransport); err != nil {
		n.fail(err)
		_ = n.listener.Close()
		gossip.CloseUnused(gossipTransport)
		return nil, errors.Join(classify(err), n.closeStorage())
	}

	n.tasks.Go(func() { wire.Serve(n.ctx, n.listener, config.ServerTLS, n.accept) })
	n.tasks.Go(func() { n.gossip.Rejoin(n.ctx) })
	n.tasks.Go(func() { n.rounds.run(n.ctx, n.fetchReadIndex) })
	n.tasks.Go(n.trackFreshness)
	n.tasks.Go(n.rememberPeers)
	n.tasks.Go(n.pollMembers)
	if n.ClusterID() == "" && alone {
		n.tasks.Go(n.bootstrapAlone)
	} else if n.ClusterID() == "" {
		n.logger.Info("waiting to join a cluster, or to be initialized", "seeds", config.Join)
	}
	context.AfterFunc(n.ctx, n.release)
	return n, nil
}

func newNode(config Config, machine StateMachine) *Node {
	n := &Node{
		config:         config,
		logger:         config.Logger,
		identityMu:     wait.NewMutex(),
		bootstrapMu:    wait.NewMutex(),
		links:          map[raft.ServerID]*wire.Link{},
		pendingByFlow:  flowCounts{counts: map[string]int{}},
		rounds:         rounds{wanted: wait.NewWakeup()},
		requestTimer:   wait.SharedTimer{Duration: config.RequestTimeout},
		localReadTimer: wait.SharedTimer{Duration: localReadWait},
		retryTimer:     wait.SharedTimer{Duration: retryInterval},
		released:       make(chan struct{}),
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.fsm = &raftFSM{machine: machine, node: n, knownFormat: config.format, growth: logGrowth{sampled: wait.NewWakeup()}}
	n.gossip = &gossip.Gossip{
		Self: n.self, Directory: &n.directory, Seeds: config.Join, Logger: n.logger, WarnOnce: n.warnOnce, OnStranger: n.strangers.note,
	}
	return n
}

func listenError(listener, address string, err error) error {
	return fmt.Errorf("the %s listener cannot use %s (free that address or choose another): %w", listener, address, err)
}

func (n *Node) open(self gossip.Peer, gossipTransport memberlist.Transport) (err error) {
	if err := gossip.CheckAdvertisable(self, newClusterID()); err != nil {
		return Unfit(err)
	}
	n.store, err = store.Open(n.config.DataDir, store.Options{
		Logger: n.logger, OnFatal: n.fail, OnSync: n.config.OnSync, AroundWrite: n.config.AroundWrite,
	})
	// A write that is denied to a running node is a fault of the disk, but a directory that cannot be entered is a wrong setting.
	if errors.Is(err, store.ErrWrongPlace) || errors.Is(err, os.ErrPermission) {
		return Unfit(classify(err))
	}
	if err == nil {
		err = n.loadIdentity(self)
	}
	if err == nil {
		n.fsm.changes, err = n.openChanges(n.config.changes)
	}
	if err == nil && n.ClusterID() != "" {
		err = n.startRaft()
	}
	if err != nil {
		return err
	}
	return n.gossip.Start(gossipTransport, n.config.GossipKeys, n.config.WAN, n.config.AdvertiseGossip != "")
}

func (n *Node) Name() string { return n.config.Name }

func (n *Node) Version() string { return n.config.Version }

// ClusterID is empty until the node has founded or joined a cluster.
func (n *Node) ClusterID() string { return n.self().ClusterID }

// RaftAddr returns the advertised Raft address, with its real port.
func (n *Node) RaftAddr() string { return n.self().RaftAddr }

// GossipAddr returns the advertised gossip address, which other nodes can join.
func (n *Node) GossipAddr() string { return n.self().GossipAddr }

// warnOnce logs a message once for each value of its first attribute.
func (n *Node) warnOnce(message, key, value string, args ...any) {
	if _, seen := n.warned.LoadOrStore(message+value, nil); !seen {
		n.logger.Warn(message, append([]any{key, value}, args...)...)
	}
}

// startRaft is called once, when the node has a cluster id.
func (n *Node) startRaft() error {
	c, err := raftfix.Start(n.ctx, raftfix.Options{
		Store: n.store, FSM: n.fsm, Logger: n.logger, CheckSpace: n.checkSpace,
		Dial:             func(id raft.ServerID) (net.Conn, error) { return n.dial(id, purposeRaft) },
		HeartbeatTimeout: n.config.HeartbeatTimeout, SnapshotInterval: n.config.SnapshotInterval, TrailingLogs: n.config.TrailingLogs,
	})
	if err != nil {
		return fmt.Errorf("data directory %s: %w", n.config.DataDir, cmp.Or(n.Err(), err)) // Raft does not say why a snapshot failed
	}
	n.consensus.Store(c)
	n.tasks.Go(func() { n.followLeader(c) })
	n.tasks.Go(func() { n.manageDisk(c) })
	n.tasks.Go(n.stopPredecessors)
	if n.Changes() != nil {
		n.tasks.Go(n.maintainChanges)
		n.tasks.Go(n.fetchChanges)
	}
	return nil
}

// Done is closed when the node stops, by Shutdown or because it cannot go on.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node could not go on: damage, a command that it does not
// know, a failed or stuck disk write, or the cluster's refusal to have it. The
// process should then exit; [ErrDamaged] and [ErrUnfit] say that a restart is
// of no use. Err is nil while the node runs and after Shutdown.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errShuttingDown) {
		return err
	}
	return nil
}

// fail stops the node without waiting, so it is safe from any goroutine. The
// first cause stands.
func (n *Node) fail(cause error) {
	n.draining.Store(true)
	n.cancel(classify(cause))
}

// Shutdown refuses new writes, lets those in flight finish, hands leadership
// over and stops. The node stays a member. If ctx ends first the node stops
// abruptly, and a further call waits for its files and ports to be released.
func (n *Node) Shutdown(ctx context.Context) error {
	if !n.draining.Swap(true) {
		n.drain(ctx)
		n.cancel(errShuttingDown)
	}
	select {
	case <-n.released:
		return n.releaseErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) drain(ctx context.Context) {
	ctx, cancel := wait.UntilEither(ctx, n.ctx)
	defer cancel()
	if !wait.Poll(ctx, func() bool { return n.pending.Load() == 0 }) || ctx.Err() != nil {
		return
	}
	if l := n.leading(); l != nil {
		if err := l.handOver(ctx); err != nil {
			n.logger.Warn("stopping without handing leadership over", "error", err)
		}
	}
	n.leaving.Store(ctx.Err() == nil)
}

// release runs once the node's context has ended. That has cut the connections, so that a
// leader whose disk is stuck sends no more heartbeats, and Raft has no calls to wait for.
func (n *Node) release() {
	defer close(n.released)
	_ = n.listener.Close()
	n.releaseErr = errors.Join(n.closeStorage(), n.gossip.Stop(n.leaving.Load()))
}

// closeStorage ends all that uses the store, and then the store.
func (n *Node) closeStorage() (err error) {
	// Wait out a bootstrap or a join. None begins while the node drains.
	n.identityMu.Lock()
	c := n.consensus.Load()
	n.identityMu.Unlock()
	if c != nil {
		err = c.Shutdown().Error()
	}
	n.tasks.Wait()
	if n.store != nil {
		err = errors.Join(err, n.fsm.changes.close(), n.store.Close())
	}
	return err
}
