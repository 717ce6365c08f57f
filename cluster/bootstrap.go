package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// A blank node enters a cluster once, in one of two ways: it founds one with
// itself as the only member, or it takes the id of a leader that invites it.
// Every founding draws a new id and handshakes compare ids, so two logs can
// never meet.

// bootstrapDelay is how long a lone blank node waits to hear from the
// peers of a former self. They call its addresses several times in that span.
const bootstrapDelay = 750 * time.Millisecond

var errRivalBootstrap = errors.New("another node is being initialized")

func newClusterID() string { return strings.ToLower(rand.Text()) }

// Init founds a cluster of this node alone, and returns once it leads. Blank
// nodes in gossip then join. If this node or any that it sees has a cluster,
// the error wraps ErrAlreadyInitialized.
func (n *Node) Init(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	if err := n.tryBootstrap(ctx); err != nil {
		return err
	}
	if !wait.Poll(ctx, n.Ready) {
		return &UnavailableError{MaybeApplied: true, Cause: errNoLeader}
	}
	return nil
}

// bootstrapAlone is the start of a blank loopback node that has no seeds.
func (n *Node) bootstrapAlone() {
	for interval := bootstrapDelay; wait.Sleep(n.ctx, interval, nil); interval = gossip.RejoinInterval {
		if err := n.tryBootstrap(n.ctx); !errors.As(err, new(*UnavailableError)) {
			return
		}
	}
}

// tryBootstrap raises a flag and then asks every peer for its own, so of
// two nodes that see each other at least one notices the race. The one with the
// higher id gives way.
func (n *Node) tryBootstrap(ctx context.Context) error {
	n.bootstrapMu.Lock()
	defer n.bootstrapMu.Unlock()
	if err := alreadyInitialized(n.self()); err != nil {
		return err
	}
	if n.config.Replica {
		return fmt.Errorf("%w: a replica never votes, so it cannot found a cluster: initialize another node", ErrCommandRefused)
	}
	n.gossip.JoinSeeds()
	n.bootstrapping.Store(true)
	defer n.bootstrapping.Store(false)
	for {
		err := n.checkPeers(ctx)
		if err == nil {
			return n.bootstrap()
		}
		if errors.Is(err, ErrAlreadyInitialized) {
			return err
		}
		if !wait.Sleep(ctx, retryInterval, n.ctx.Done()) || n.ctx.Err() != nil {
			return &UnavailableError{Cause: err}
		}
	}
}

func alreadyInitialized(p gossip.Peer) error {
	if p.ClusterID == "" {
		return nil
	}
	return fmt.Errorf("%w: node %s belongs to cluster %s", ErrAlreadyInitialized, p.Name, p.ClusterID)
}

// checkPeers asks directly, since gossip may be a moment behind.
func (n *Node) checkPeers(ctx context.Context) (lastErr error) {
	for _, entry := range n.directory.List() {
		if err := alreadyInitialized(entry.Peer); err != nil {
			return err
		}
		// A peer that gossip does not show yet may have called to say that it is founding.
		switch got, err := n.probe(ctx, entry.ID); {
		case err != nil && !entry.Alive:
		case err != nil:
			lastErr = err
		case got.From.ClusterID != "":
			return alreadyInitialized(got.From)
		case got.Bootstrapping && entry.ID < n.self().ID:
			return fmt.Errorf("%w: node %s is founding it", ErrAlreadyInitialized, entry.Name)
		case got.Bootstrapping:
			lastErr = errRivalBootstrap
		}
	}
	return lastErr
}

func (n *Node) bootstrap() error {
	return n.enterCluster(newClusterID(), "founded a cluster", func() error {
		return n.store.Bootstrap(soleVoter(n.self().ID))
	})
}

func soleVoter(id raft.ServerID) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: id, Address: raft.ServerAddress(id)}}}
}

// finishBootstrap returns a cluster id if a crash came between the two writes of
// a founding. Nobody has heard of that cluster, so any id will do.
func (n *Node) finishBootstrap() (string, error) {
	hasState, err := n.store.HasState()
	if err != nil || !hasState {
		return "", err
	}
	last, err := n.store.Log().LastIndex()
	if err != nil {
		return "", err
	}
	if last != 1 {
		return "", damaged(fmt.Errorf("data directory %s has a log but no cluster id: wipe it and join the node again", n.config.DataDir))
	}
	return newClusterID(), nil
}

// join accepts an invitation, which a leader may repeat.
func (n *Node) join(clusterID string) error {
	err := n.enterCluster(clusterID, "joined a cluster", func() error { return nil })
	if errors.Is(err, ErrAlreadyInitialized) && n.ClusterID() == clusterID {
		return nil
	}
	return err
}

func (n *Node) enterCluster(clusterID, event string, prepare func() error) error {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	self := n.self()
	if err := alreadyInitialized(self); err != nil {
		return err
	}
	if n.draining.Load() {
		return &UnavailableError{Cause: errShuttingDown}
	}
	self.ClusterID = clusterID
	err := prepare()
	if err == nil {
		err = n.setIdentity(self)
	}
	if err == nil {
		err = n.startRaft()
	}
	if err != nil {
		n.fail(err)
		return err
	}
	n.logger.Info(event, "cluster", clusterID)
	n.directory.Changed.Notify() // the id is news to advertise, and the peers are now worth saving
	return nil
}
