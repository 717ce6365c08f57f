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
//	a node      node.go, config.go, identity.go, shutdown.go
//	writes      propose.go, queue.go, route.go, forward.go, leader.go, clock.go, apply.go
//	reads       read.go, readindex.go, freshness.go
//	the lead    route.go, handover.go, while_leading.go
//	members     founding.go, admission.go, membership.go, command_format.go
//	trust       certificates*.go, authentication.go
//	discovery   gossip*.go, directory.go
//	operators   operator*.go, fence.go, status*.go, verify.go, restore_recover.go, and package backup
//	the disk    disk.go, log_growth.go
//	the wire    sockets.go, network.go, handshake.go, link.go, calls.go, codec.go
//	Raft        raft*.go, snapshot.go, log_overlap.go, follower_pacing.go, and packages store and raftfix
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/raft"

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
	replica   *replica
	network   *network
	gossip    *gossip
	directory directory

	identityMu turn // held to enter a cluster
	identity   atomic.Pointer[peer]
	consensus  atomic.Pointer[consensus] // nil while blank
	foundingMu turn                      // held while founding is set
	founding   atomic.Bool

	route        atomic.Pointer[route] // nil while no leader is known
	routeChanged broadcast
	linksMu      sync.Mutex
	links        map[raft.ServerID]*link

	pending      pendingCommands
	acknowledged watermark // the last entry with a write that this node has answered
	disk         diskState
	rounds       rounds
	freshness    freshness
	pulses       atomic.Pointer[map[raft.ServerID]pulse] // of the latest survey

	requestTimer, localReadTimer, retryTimer sharedTimer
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
	if err := config.validate(); err != nil {
		return nil, Unfit(err)
	}
	n := newNode(config, machine)

	// Ports come first, so that one in use leaves the data directory alone.
	var err error
	if n.network, err = listenRaft(&config); err != nil {
		return nil, listenError("Raft", config.RaftAddr, err)
	}
	gossipTransport, gossipAddr, err := config.Sockets.ListenGossip(config.GossipAddr)
	if err != nil {
		n.network.close()
		return nil, listenError("gossip", config.GossipAddr, err)
	}
	raftAddr := *n.network.listener.Addr().(*net.TCPAddr)
	alone := raftAddr.IP.IsLoopback() && len(config.Join) == 0 && !config.Replica && config.AdvertiseRaft == ""
	if raftAddr.IP.IsUnspecified() {
		raftAddr.IP = gossipAddr.IP
	}
	self := peer{
		Name: config.Name, Region: config.Region, Version: config.Version, Replica: config.Replica,
		RaftAddr: cmp.Or(config.AdvertiseRaft, raftAddr.String()), GossipAddr: gossipAddr.String(), APIAddr: config.APIAddr,
		Format: config.format, Authenticates: config.Authenticates, MemoryMiB: config.Memory >> 20,
	}
	if err := n.open(self, gossipTransport); err != nil {
		n.fail(err)
		n.network.close()
		closeUnusedGossip(gossipTransport)
		return nil, errors.Join(classify(err), n.closeStorage())
	}

	n.tasks.Go(func() { n.network.serve(n.ctx, n.accept) })
	n.tasks.Go(func() { n.gossip.rejoin(n.ctx) })
	n.tasks.Go(func() { n.rounds.run(n.ctx, n.fetchReadIndex) })
	n.tasks.Go(n.trackFreshness)
	n.tasks.Go(n.rememberPeers)
	n.tasks.Go(n.survey)
	if n.ClusterID() == "" && alone {
		n.tasks.Go(n.foundAlone)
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
		identityMu:     newTurn(),
		foundingMu:     newTurn(),
		links:          map[raft.ServerID]*link{},
		rounds:         rounds{wanted: newWakeup()},
		requestTimer:   sharedTimer{duration: config.RequestTimeout},
		localReadTimer: sharedTimer{duration: localReadWait},
		retryTimer:     sharedTimer{duration: retryInterval},
		released:       make(chan struct{}),
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.replica = &replica{machine: machine, clusterID: n.ClusterID, onFatal: n.fail, onApply: config.OnApply, acceptFormat: n.acceptFormat}
	n.replica.growth.marked, n.replica.checkRoom = newWakeup(), n.checkSnapshotRoom
	n.gossip = &gossip{self: n.self, directory: &n.directory, seeds: config.Join, logger: n.logger}
	return n
}

func listenError(listener, address string, err error) error {
	return fmt.Errorf("the %s listener cannot use %s (free that address or choose another): %w", listener, address, err)
}

func (n *Node) open(self peer, gossipTransport memberlist.Transport) (err error) {
	if err := checkAdvertisable(self); err != nil {
		return Unfit(err)
	}
	n.store, err = store.Open(n.config.DataDir, store.Options{Logger: n.logger, OnFatal: n.fail, OnSync: n.config.OnSync, AroundWrite: n.config.AroundWrite})
	if err != nil {
		return classifyOpen(err)
	}
	if err := n.beginRun(self); err != nil {
		return err
	}
	if n.ClusterID() != "" {
		if err := n.startConsensus(); err != nil {
			return err
		}
	}
	return n.gossip.start(gossipTransport, &n.config)
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Version returns the release that the node advertises.
func (n *Node) Version() string { return n.config.Version }

// ClusterID is empty until the node has founded or joined a cluster.
func (n *Node) ClusterID() string { return n.identity.Load().ClusterID }

// RaftAddr returns the advertised Raft address, with its real port.
func (n *Node) RaftAddr() string { return n.identity.Load().RaftAddr }

// GossipAddr returns the advertised gossip address, which other nodes can join.
func (n *Node) GossipAddr() string { return n.identity.Load().GossipAddr }
