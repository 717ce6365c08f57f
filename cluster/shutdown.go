package cluster

import (
	"context"
	"errors"
)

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
	ctx, cancel := untilEither(ctx, n.ctx)
	defer cancel()
	if !poll(ctx, func() bool { return n.pending.total() == 0 }) || ctx.Err() != nil {
		return
	}
	if r := n.route.Load(); r != nil && r.local {
		if err := n.handOver(ctx, r); err != nil {
			n.logger.Warn("stopping without handing leadership over", "error", err)
		}
	}
	n.leaving.Store(ctx.Err() == nil)
}

// release runs once the node's context has ended. The network goes first, so
// that a leader whose disk is stuck stops sending heartbeats.
func (n *Node) release() {
	defer close(n.released)
	n.network.close()
	storageErr := n.closeStorage()
	if n.leaving.Load() {
		_ = n.gossip.list.Leave(broadcastWait) // the peers find out anyway
	}
	n.releaseErr = errors.Join(storageErr, n.gossip.list.Shutdown())
}

// closeStorage ends all that uses the store, and then the store.
func (n *Node) closeStorage() (err error) {
	// Wait out a founding or an adoption. None begins while the node drains.
	n.identityMu.Lock()
	c := n.consensus.Load()
	n.identityMu.Unlock()
	if c != nil {
		err = c.Shutdown().Error()
	}
	n.tasks.Wait()
	if n.store != nil {
		err = errors.Join(err, n.store.Close())
	}
	return err
}
