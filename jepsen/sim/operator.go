package sim

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

// operate changes the members under the faults, one change at a time, until ctx ends. It finishes
// the change in hand: to lose one node's data is safe, but a second might take the quorum for good.
func (w *world) operate(ctx context.Context) {
	for w.awaitMoment(ctx, 30*time.Second) {
		pick(w.transfer, w.transfer, w.demote, w.demote, w.replace, w.remove)(w.victim())
	}
}

// retry waits with no limit of its own. The faults end, and the world ends if it is not whole then.
func (w *world) retry(attempt func() bool) {
	for !attempt() && wait.Sleep(w.ctx, 100*time.Millisecond) {
	}
}

// requestChange asks for a change of members once, through any node.
func (w *world) requestChange(action cluster.Action, member string) error {
	via := pick(w.hosts...)
	p := via.process.Load()
	if p == nil {
		return errCrashed
	}
	ctx, cancel := context.WithTimeout(w.ctx, between(5*time.Millisecond, 10*time.Second))
	defer cancel()
	deadline, _ := ctx.Deadline()
	via.note("is ordered to %s %s", action, member)
	_, err := p.node.Change(ctx, action, member)
	via.note("ends the order to %s %s: %v", action, member, err)
	if err != nil && p.running.Err() != nil {
		wait.Sleep(w.ctx, time.Until(deadline)) // A crash gives no answer, so the operator waits in vain.
	}
	return err
}

// member returns what a node with a quorum says of a host's node, which is zero if it is no member.
func (w *world) member(h *host) cluster.Member { return w.memberVia(pick(w.hosts...), h) }

// memberVia asks a given node first.
func (w *world) memberVia(via, h *host) (member cluster.Member) {
	w.retry(func() bool {
		p := via.process.Load()
		if via = pick(w.hosts...); p == nil || p.node.ReadLinearizable(w.ctx) != nil {
			return false
		}
		members := p.node.Status(w.ctx).Members
		if i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == h.config.Name }); i >= 0 {
			member = members[i]
		}
		return true
	})
	return member
}

func (w *world) transfer(h *host) { _ = w.requestChange(cluster.Transfer, pick("", h.config.Name)) }

// demote also checks the fence: whatever came of an order, nothing more does after it has ended.
func (w *world) demote(h *host) {
	for action := cluster.Demote; !h.config.Replica && w.ctx.Err() == nil; action = cluster.Promote {
		err := w.requestChange(action, h.config.Name)
		demoted := w.member(h).Demoted
		wait.Sleep(w.ctx, between(10*time.Millisecond, 5*time.Second))
		switch stays := w.member(h).Demoted == demoted; {
		case w.ctx.Err() != nil:
		case !stays:
			w.fail("the order to %s %s ended with %v, and then its role changed", action, h.config.Name, err)
		case err == nil && demoted != (action == cluster.Demote):
			w.fail("the order to %s %s was acknowledged, and has no effect", action, h.config.Name)
		case !demoted:
			return
		}
	}
}

// replace wipes a node, which then takes the place of its former self. That needs all the other votes.
func (w *world) replace(h *host) {
	w.retry(func() bool {
		return !slices.ContainsFunc(w.hosts, func(other *host) bool { return !other.config.Replica && !w.member(other).Voter })
	})
	w.wipe(h)
}

func (w *world) remove(h *host) {
	id := w.member(h).ID
	h.removed.Store(true)
	w.retry(func() bool { return w.requestChange(cluster.Remove, id) == nil })
	w.wipe(h)
}

func (w *world) wipe(h *host) {
	release := h.holdDown()
	w.retry(func() bool {
		h.crash()
		return !h.busy.Load()
	})
	h.note("is wiped")
	if err := os.RemoveAll(h.config.DataDir); err != nil && w.ctx.Err() == nil {
		w.fail("%v", err)
	}
	h.removed.Store(false)
	h.shown.Store(0)
	release()
	w.retry(h.ready)
}
