package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Propose commits a command through the leader and returns its outcome.
//
// The command may be sent, and logged, more than once: the state machine must
// recognise a repeat. It must not be changed afterwards, even if Propose fails.
//
// The error is ErrOverloaded, wraps ErrCommandRefused, as a *FormatError does, or
// is an *UnavailableError. Only the last can mean that the command was applied.
func (n *Node) Propose(ctx context.Context, command []byte) ([]byte, error) {
	outcomes, err := n.ProposeFor(ctx, "", [][]byte{command})
	if err != nil {
		return nil, err
	}
	return outcomes[0], nil
}

// ProposeFor is Propose for commands that go into one log entry, in order, and share its limit on
// size. They belong to a flow, such as a tenant's, and flows take turns when writes queue up.
// The one without a name is the cluster and its operators, whom a short disk does not stop.
func (n *Node) ProposeFor(ctx context.Context, flow string, commands [][]byte) ([][]byte, error) {
	if size := sizeOf(commands); size > MaxCommandBytes {
		return nil, fmt.Errorf("%w: its %d bytes are over the limit of %d", ErrCommandRefused, size, MaxCommandBytes)
	}
	// Counted before draining is read, so that Shutdown misses no call.
	all, own := int(n.pending.Add(int64(len(commands)))), 0
	defer n.pending.Add(-int64(len(commands)))
	if all > n.config.MaxPending/fairShare { // Until then every flow is within its share, and the lock is spared.
		own = n.pendingByFlow.add(flow, len(commands))
		defer n.pendingByFlow.add(flow, -len(commands))
	}
	switch {
	case n.draining.Load():
		return nil, &UnavailableError{Cause: errShuttingDown}
	case pastFairShare(load{commands: all - 1}, load{commands: own - 1}, n.config.MaxPending):
		return nil, ErrOverloaded
	case flow != "" && n.diskRefuses(commands):
		return nil, n.diskShortage()
	case ctx.Err() != nil:
		return nil, &UnavailableError{Cause: ctx.Err()}
	}

	expired := n.requestTimer.Start()
	unknown := false // once true, no later refusal can undo it
	for {
		routeChanged := n.routeChanged.Next()
		attempt := n.attempt(ctx, flow, commands, expired)
		if attempt.err == nil {
			n.acknowledged.Raise(attempt.index)
			return attempt.outcomes, nil
		}
		unknown = unknown || attempt.unknown
		if !unknown && isRefusal(attempt.err) {
			return nil, attempt.err
		}
		if err := n.awaitRetry(ctx, routeChanged, expired, attempt.err); err != nil {
			if isRefusal(err) {
				err = errors.New(err.Error()) // or errors.Is would take an unknown outcome for a sure refusal
			}
			return nil, &UnavailableError{MaybeApplied: unknown, Cause: err}
		}
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, ErrOverloaded) || errors.Is(err, ErrCommandRefused)
}

type flowCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (f *flowCounts) add(flow string, commands int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts[flow] += commands; f.counts[flow] == 0 {
		delete(f.counts, flow)
	}
	return f.counts[flow]
}

func (n *Node) attempt(ctx context.Context, flow string, commands [][]byte, expired <-chan struct{}) result {
	if err := n.CheckNotReplaced(); err != nil {
		return result{err: err}
	}
	r, err := n.currentRoute()
	if err != nil {
		return result{err: err}
	}
	if err := n.checkFormat(r, commands); err != nil {
		return result{err: err}
	}
	done := make(chan result, 1)
	p := &proposal{flow: flow, commands: commands, finish: func(res result) { done <- res }}
	r.queue.push(p)
	// The end of the route, or of the node, finishes every proposal.
	select {
	case res := <-done:
		return res
	case <-expired:
		err = errNoAnswer
	case <-ctx.Done():
		err = ctx.Err()
	}
	return result{err: err, unknown: !p.claim()}
}
