package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

const longestFault = 6 * time.Second

// fault begins to hurt the world, and says how. The lift ends that.
type fault func(w *world) (what string, lift func())

// faults lists the kinds. None knows of any defect: each picks its victims and measures at random.
func faults() []fault {
	return []fault{
		partition(shape{cut: true}), partition(shape{refuse: true}), slowLinks, lossyLinks,
		slowDisks, unevenDisks, failedSync, slowApply,
		kill, powerLoss, restart,
	}
}

// faultMix is how an episode goes about its faults.
type faultMix struct {
	kinds []fault
	// pause is the longest wait between one fault and the next.
	pause time.Duration
	// onLeader is the share of faults that go for the leader. atNewTerm is the share that begin,
	// and the share that end, in the first moments of a term.
	onLeader, atNewTerm float64
}

// injectFaults injects one fault after another until ctx ends. Several run at once, so faults overlap.
func (w *world) injectFaults(ctx context.Context, injected func()) {
	for w.awaitMoment(ctx, w.faultMix.pause) {
		what, lift := pick(w.faultMix.kinds...)(w)
		w.trace.note("fault", "begins: %s", what)
		injected()
		w.awaitMoment(ctx, longestFault)
		w.trace.note("fault", "ends: %s", what)
		lift()
	}
}

// awaitMoment waits for a random time, or for the first moments of the next term if one comes
// soon. It reports whether ctx still lives.
func (w *world) awaitMoment(ctx context.Context, most time.Duration) bool {
	if !chance(w.faultMix.atNewTerm) {
		return wait.Sleep(ctx, between(most/100, most))
	}
	select {
	case <-w.newTerm():
		return wait.Sleep(ctx, between(time.Millisecond, 300*time.Millisecond))
	case <-time.After(most / 4):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (w *world) victim() *host {
	if chance(w.faultMix.onLeader) {
		return w.leader.Load()
	}
	return pick(w.hosts...)
}

// victims is one node mostly, and otherwise some or all.
func (w *world) victims() []*host {
	if chance(0.7) {
		return []*host{w.victim()}
	}
	hosts := slices.Clone(w.hosts)
	rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	return hosts[:1+rand.IntN(len(hosts))]
}

// across shapes the traffic that leaves some hosts for the others, or comes to them, or both.
func across(hosts []*host, out, in shape) shaping {
	among := func(address string) bool {
		return slices.ContainsFunc(hosts, func(h *host) bool { return h.address == address })
	}
	return func(from, to string) shape {
		switch {
		case among(from) && !among(to):
			return out
		case among(to) && !among(from):
			return in
		}
		return shape{}
	}
}

// hurtLinks shapes the victims' links in both directions mostly, and otherwise in one, or to one peer.
func (w *world) hurtLinks(s shape) (string, func()) {
	hosts, peer := w.victims(), pick(w.hosts...)
	what, shapes := "to and from", across(hosts, s, s)
	switch rand.IntN(8) {
	case 0:
		what, shapes = "from", across(hosts, s, shape{})
	case 1:
		what, shapes = "to", across(hosts, shape{}, s)
	case 2:
		what, shapes = "between "+peer.config.Name+" and", func(from, to string) shape {
			if from != peer.address && to != peer.address {
				return shape{}
			}
			return across(hosts, s, s)(from, to)
		}
	}
	return fmt.Sprintf("links %s %v: %v", what, namesOf(hosts), s), w.network.impose(shapes)
}

func (s shape) String() string {
	switch {
	case s.cut:
		return "cut"
	case s.refuse:
		return "reset and refused"
	}
	return fmt.Sprintf("delay %v, jitter %v, loss %.2f, %d bytes a second", s.delay, s.jitter, s.loss, s.rate)
}

func partition(s shape) fault { return func(w *world) (string, func()) { return w.hurtLinks(s) } }

func slowLinks(w *world) (string, func()) {
	return w.hurtLinks(shape{
		delay: between(time.Millisecond, 200*time.Millisecond), jitter: between(time.Millisecond, time.Second),
		rate: pick(0, 4<<10, 64<<10),
	})
}

func lossyLinks(w *world) (string, func()) { return w.hurtLinks(shape{loss: rand.Float64() / 2}) }

// onEach hurts every one of the hosts.
func onEach(hosts []*host, what string, hurt func(*host) (lift func())) (string, func()) {
	var lifts []func()
	for _, h := range hosts {
		lifts = append(lifts, hurt(h))
	}
	return fmt.Sprintf("%s on %v", what, namesOf(hosts)), func() {
		for _, lift := range lifts {
			lift()
		}
	}
}

func (w *world) hurtDisks(s slowness) (string, func()) {
	what := fmt.Sprintf("%.0f%% of syncs take %v to %v", 100*s.share, s.least, s.most)
	return onEach(w.victims(), what, func(h *host) func() { return h.disk.slow(s) })
}

func slowDisks(w *world) (string, func()) {
	least := between(5*time.Millisecond, time.Second)
	return w.hurtDisks(slowness{share: 1, least: least, most: 2 * least})
}

func unevenDisks(w *world) (string, func()) {
	return w.hurtDisks(slowness{share: pick(0.1, 0.3, 0.5), least: 10 * time.Millisecond, most: time.Second})
}

func failedSync(w *world) (string, func()) {
	return onEach(w.victims(), "the next sync fails", func(h *host) func() {
		h.disk.failNext.Store(true)
		return func() { h.disk.failNext.Store(false) }
	})
}

func slowApply(w *world) (string, func()) {
	delay := between(time.Millisecond, time.Second)
	return onEach(w.victims(), fmt.Sprint("each entry is applied in ", delay), func(h *host) func() {
		h.applyDelay.Add(int64(delay))
		return func() { h.applyDelay.Add(-int64(delay)) }
	})
}

func (h *host) holdDown() (release func()) {
	h.heldDown.Add(1)
	return func() { h.heldDown.Add(-1) }
}

func kill(w *world) (string, func()) {
	return onEach(w.victims(), "a crash", func(h *host) func() {
		defer h.crash()
		return h.holdDown()
	})
}

// powerLoss is a crash of which the peers hear nothing.
func powerLoss(w *world) (string, func()) {
	return onEach(w.victims(), "a power loss", func(h *host) func() {
		defer h.crash()
		reconnect, release := w.network.impose(across([]*host{h}, shape{cut: true}, shape{cut: true})), h.holdDown()
		return func() {
			reconnect()
			release()
		}
	})
}

func restart(w *world) (string, func()) {
	return onEach([]*host{w.victim()}, "an orderly stop", func(h *host) func() {
		if p := h.process.Load(); p != nil {
			w.tasks.Go(func() { _ = p.node.Shutdown(p.running) })
		}
		return h.holdDown()
	})
}
