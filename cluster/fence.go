package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// An order whose sender has given up has taken effect by then, or never will:
//
//   - It carries a permit from the leader, which runs out, by the leader's own clock, before the
//     sender's time does. Another term or another order also voids it.
//   - Linearizable reads wait for an order that is being committed. A later leader commits or
//     overwrites its entry before it serves a read. So no read misses an order that lands later.

var errOrderLate = errors.New("the order came too late, and was not carried out")

// permit lets one order through the fence.
type permit struct {
	Term uint64 `json:"term"`
	// Orders is how many the leader had taken in that term.
	Orders uint64 `json:"orders"`
	// Until counts from the start of the fence. The leader gives the present time, and the
	// sender adds what is left of its own once the permit has arrived.
	Until time.Duration `json:"until"`
}

// fence guards the orders to one leader in one term.
type fence struct {
	term     uint64
	since    time.Time
	orders   atomic.Uint64
	deciding atomic.Pointer[chan struct{}] // closed when the latest decision has been made
	// deadline is that of the order in hand, and only the membership goroutine touches it.
	deadline time.Time
}

func (f *fence) issue() *permit {
	return &permit{Term: f.term, Orders: f.orders.Load(), Until: time.Since(f.since)}
}

// take starts an order. One from a release that asks for no permit is given the usual time.
func (f *fence) take(p *permit, usual time.Duration) error {
	if p == nil {
		p = f.issue()
		p.Until += usual
	}
	if f.deadline = f.since.Add(p.Until); p.Term != f.term || f.expired() || !f.orders.CompareAndSwap(p.Orders, p.Orders+1) {
		return errOrderLate
	}
	return nil
}

func (f *fence) expired() bool { return !time.Now().Before(f.deadline) }

// decide runs the commits that give the order its effect, unless it is too late for them.
func (f *fence) decide(commit func() error) error {
	decided := make(chan struct{})
	defer close(decided)
	f.deciding.Store(&decided) // first, so that a read after the deadline sees it
	if f.expired() {
		return errOrderLate
	}
	return commit()
}

// awaitDecision reports whether ctx still lives once no order is being committed.
func (f *fence) awaitDecision(ctx context.Context) bool {
	if decided := f.deciding.Load(); decided != nil {
		select {
		case <-*decided:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// getPermit returns one that ends no later than ctx, or nil from a leader that issues none.
func (n *Node) getPermit(ctx context.Context, r *route) (*permit, error) {
	var p *permit
	if r.local {
		p = r.fence.issue()
	} else {
		var answer pulse
		if err := n.ask(ctx, r.leader, kindPulse, struct{}{}, &answer); err != nil || answer.Permit == nil {
			return nil, err
		}
		p = answer.Permit
	}
	deadline, _ := ctx.Deadline()
	p.Until += time.Until(deadline)
	return p, nil
}

// handOverInTime is stepAside for an order, which must not begin after its deadline.
func (m *membership) handOverInTime(ctx context.Context, successor raft.ServerID) error {
	ctx, cancel := context.WithDeadline(ctx, m.route.fence.deadline)
	defer cancel()
	return m.stepAside(ctx, successor)
}
