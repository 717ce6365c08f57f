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
	outcomes, err := n.ProposeAll(ctx, [][]byte{command})
	if err != nil {
		return nil, err
	}
	return outcomes[0], nil
}

// ProposeAll is Propose for commands that go into one log entry, in order. The limit on
// size is for all of them together.
func (n *Node) ProposeAll(ctx context.Context, commands [][]byte) ([][]byte, error) {
	return n.ProposeFor(ctx, "", commands)
}

// ProposeFor is ProposeAll for a party, such as a tenant. Parties take turns when writes queue up.
// The one without a name is the cluster and its operators, whom a short disk does not stop.
func (n *Node) ProposeFor(ctx context.Context, party string, commands [][]byte) ([][]byte, error) {
	size := 0
	for _, command := range commands {
		size += len(command)
	}
	if size > MaxCommandBytes {
		return nil, fmt.Errorf("%w: its %d bytes are over the limit of %d", ErrCommandRefused, size, MaxCommandBytes)
	}
	// Counted before draining is read, so that Shutdown misses no call.
	all, own := n.pending.add(party, len(commands))
	defer n.pending.add(party, -len(commands))
	switch {
	case n.draining.Load():
		return nil, &UnavailableError{Cause: errShuttingDown}
	case all > n.config.MaxPending && own > n.config.MaxPending/fairShare:
		return nil, ErrOverloaded
	case party != "" && n.disk.refuses(commands):
		return nil, n.diskShortage()
	case ctx.Err() != nil:
		return nil, &UnavailableError{Cause: ctx.Err()}
	}

	expired := n.requestTimer.start()
	unknown := false // once true, no later refusal can undo it
	for {
		routeChanged := n.routeChanged.next()
		attempt := n.attempt(ctx, party, commands, expired)
		if attempt.err == nil {
			n.acknowledged.raise(attempt.index)
			return attempt.outcomes, nil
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

// pendingCommands counts those in calls of Propose.
type pendingCommands struct {
	mu      sync.Mutex
	all     int
	byParty map[string]int
}

func (p *pendingCommands) add(party string, commands int) (all, own int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byParty == nil {
		p.byParty = map[string]int{}
	}
	p.all += commands
	if p.byParty[party] += commands; p.byParty[party] == 0 {
		delete(p.byParty, party)
	}
	return p.all, p.byParty[party]
}

func (p *pendingCommands) total() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int64(p.all)
}

// unavailable hides a cause that would let errors.Is take an unknown outcome
// for a sure refusal.
func unavailable(maybeApplied bool, cause error) error {
	if errors.Is(cause, ErrOverloaded) || errors.Is(cause, ErrCommandRefused) {
		cause = errors.New(cause.Error())
	}
	return &UnavailableError{MaybeApplied: maybeApplied, Cause: cause}
}

func (n *Node) attempt(ctx context.Context, party string, commands [][]byte, expired <-chan struct{}) result {
	r, err := n.currentRoute()
	if err != nil {
		return result{err: err}
	}
	if err := n.checkFormat(r, commands); err != nil {
		return result{err: err}
	}
	done := make(chan result, 1)
	p := &proposal{party: party, commands: commands, finish: func(res result) { done <- res }}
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
