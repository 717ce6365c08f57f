package cluster

import (
	"context"
	"errors"
	"fmt"
)

// Propose commits a command through the leader and returns its outcome.
//
// The command may be sent, and logged, more than once: the state machine must
// recognise a repeat. It must not be changed afterwards, even if Propose fails.
//
// The error is ErrOverloaded, wraps ErrCommandRefused, or is an
// *UnavailableError. Only the last can mean that the command was applied.
func (n *Node) Propose(ctx context.Context, command []byte) ([]byte, error) {
	if len(command) > MaxCommandBytes {
		return nil, fmt.Errorf("%w: its %d bytes are over the limit of %d", ErrCommandRefused, len(command), MaxCommandBytes)
	}
	// Counted before draining is read, so that Shutdown misses no call.
	pending := n.pending.Add(1)
	defer n.pending.Add(-1)
	switch {
	case n.draining.Load():
		return nil, &UnavailableError{Cause: errShuttingDown}
	case pending > int64(n.config.MaxPending):
		return nil, ErrOverloaded
	case ctx.Err() != nil:
		return nil, &UnavailableError{Cause: ctx.Err()}
	}

	expired := n.requestTimer.start()
	unknown := false // once true, no later refusal can undo it
	for {
		routeChanged := n.routeChanged.next()
		attempt := n.attempt(ctx, command, expired)
		if attempt.err == nil {
			n.acknowledged.raise(attempt.index)
			return attempt.outcomes[0], nil
		}
		unknown = unknown || attempt.unknown
		if !unknown && (errors.Is(attempt.err, ErrOverloaded) || errors.Is(attempt.err, ErrCommandRefused)) {
			return nil, attempt.err
		}
		if err := n.awaitRetry(ctx, routeChanged, expired, attempt.err); err != nil {
			return nil, unavailable(unknown, err)
		}
	}
}

// unavailable hides a cause that would let errors.Is take an unknown outcome
// for a sure refusal.
func unavailable(maybeApplied bool, cause error) error {
	if errors.Is(cause, ErrOverloaded) || errors.Is(cause, ErrCommandRefused) {
		cause = errors.New(cause.Error())
	}
	return &UnavailableError{MaybeApplied: maybeApplied, Cause: cause}
}

func (n *Node) attempt(ctx context.Context, command []byte, expired <-chan struct{}) result {
	r, err := n.currentRoute()
	if err != nil {
		return result{err: err}
	}
	if r.local {
		if err := n.checkFormat(command); err != nil {
			return result{err: fmt.Errorf("%w: %w", ErrCommandRefused, err)}
		}
	}
	done := make(chan result, 1)
	p := &proposal{commands: [][]byte{command}, finish: func(res result) { done <- res }}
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
