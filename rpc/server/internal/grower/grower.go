// Package grower does the leader's share of the growth rules: it grows what keeps too little free, and gives back what has stayed empty.
//
// It only proposes. Apply checks each proposal against the state as it is by then, so nothing here needs to be exact, or to outlast
// a leader: the next one begins the waits afresh, which makes them longer.
package grower

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// A survey is followed by a rest of leastRest, or of restRatio times its own length.
	leastRest = 100 * time.Millisecond
	restRatio = 50
	// maxRunning bounds the proposals under way, and maxShrinks what one rule gives back between two surveys.
	maxRunning = 64
	maxShrinks = 64
	// The pause after a failure doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 4 * time.Second
	// importRest keeps a rule from taking the prefixes that an import has yet to bring.
	importRest = 5 * time.Second
	// maxOwed stops the calls to a driver that is cut off, each of which leaves a release to make.
	maxOwed   = 8
	warnEvery = time.Minute
	actor     = "growth"
)

// Grower works for one node.
type Grower struct {
	machine *fsm.Machine
	drivers *driver.Worker
	log     *slog.Logger
}

func New(machine *fsm.Machine, drivers *driver.Worker, log *slog.Logger) *Grower {
	return &Grower{machine: machine, drivers: drivers, log: log}
}

// term is the work of one leadership.
type term struct {
	*Grower
	running  sync.WaitGroup
	slots    chan struct{}
	attempts map[record.Grower]*attempt
	idle     map[place]idleness
	// resting says until when a space is left alone.
	resting map[record.SpaceID]time.Time
}

// attempt is the last proposal for a rule. Whoever holds busy may use the rest.
type attempt struct {
	busy         sync.Mutex
	pause        time.Duration
	next, warned time.Time
}

type place struct {
	space  record.SpaceID
	prefix netip.Prefix
}

type idleness struct {
	since   time.Time
	version any
}

// Lead works until ctx ends.
func (g *Grower) Lead(ctx context.Context) {
	t := &term{Grower: g, slots: make(chan struct{}, maxRunning), resting: map[record.SpaceID]time.Time{}}
	defer t.running.Wait()
	var surveyed uint64
	var short []record.Grower
	var idle []query.IdlePrefix
	for rest := time.Duration(0); dial.Sleep(ctx, max(leastRest, rest)); {
		var active bool
		var seen uint64
		if g.machine.Await(ctx, func(s *query.State) bool {
			active, seen = s.HasGrowthRules() && !s.Paused, s.Revision()
			return len(short)+len(idle) > 0 || s.Revision() != surveyed
		}) != nil {
			return
		}
		if !active {
			surveyed, short, idle, t.idle, rest = seen, nil, nil, nil, 0
			continue
		}
		began, s := time.Now(), g.machine.Freeze()
		for _, space := range g.machine.TakeImported() {
			t.resting[space] = began.Add(importRest)
		}
		if s.Revision() != surveyed {
			surveyed = s.Revision()
			short, idle = s.SurveyGrowth()
		}
		t.propose(ctx, s, short, t.due(s, idle, began))
		rest = restRatio * time.Since(began)
	}
}

// due notes what is idle, and returns what has been so for long enough and can be spared.
func (t *term) due(s *query.State, idle []query.IdlePrefix, now time.Time) map[record.Grower][]netip.Prefix {
	due, still := map[record.Grower][]netip.Prefix{}, make(map[place]idleness, len(idle))
	for i := len(idle) - 1; i >= 0; i-- { // The highest go first, which keeps the rest together.
		p := idle[i]
		at := place{p.For.Space, p.Prefix}
		known, seen := t.idle[at]
		if !seen || known.version != p.Version {
			known = idleness{since: now, version: p.Version}
		}
		still[at] = known
		if now.Sub(known.since) >= p.Patience && len(due[p.For]) < maxShrinks && s.RuleOf(p.For).Spares(p.Prefix) {
			due[p.For] = append(due[p.For], p.Prefix)
		}
	}
	t.idle = still
	return due
}

func (t *term) propose(ctx context.Context, s *query.State, short []record.Grower, due map[record.Grower][]netip.Prefix) {
	attempts := map[record.Grower]*attempt{}
	start := func(g record.Grower, work func() error) {
		if attempts[g] = t.attempts[g]; attempts[g] == nil {
			attempts[g] = new(attempt)
		}
		if !time.Now().Before(t.resting[g.Space]) {
			t.start(ctx, g, attempts[g], work)
		}
	}
	for _, g := range short {
		start(g, func() error { return t.grow(ctx, s, g) })
	}
	for g, prefixes := range due {
		start(g, func() error { return t.shrink(ctx, g, prefixes) })
	}
	t.attempts = attempts
}

func (t *term) start(ctx context.Context, g record.Grower, a *attempt, work func() error) {
	if len(t.slots) == maxRunning || !a.busy.TryLock() {
		return
	}
	if time.Now().Before(a.next) {
		a.busy.Unlock()
		return
	}
	t.slots <- struct{}{}
	t.running.Go(func() {
		defer a.busy.Unlock()
		err := work()
		if <-t.slots; err == nil || ctx.Err() != nil {
			a.pause = 0
			return
		}
		a.pause = min(max(firstPause, 2*a.pause), longestPause)
		if a.next = time.Now().Add(a.pause); time.Since(a.warned) > warnEvery {
			a.warned = time.Now()
			t.log.Warn("a growth rule could not do its work", "for", g.String(), "error", err)
		}
	})
}

// grow tries on a copy first, so that a rule which cannot grow writes nothing to the log.
func (t *term) grow(ctx context.Context, s *query.State, g record.Grower) error {
	c := driver.Own(actor, &command.Grow{For: g})
	switch refusal := t.machine.Scratch(s.Format()).Try(c, time.Now()).Err; {
	case refusal == nil:
	case refusal.Reason != record.ReasonDriverNotAsked:
		return refusal
	case len(s.PendingReleases(s.DriverBehind(g), "", maxOwed)) == maxOwed:
		return record.Unavailable.Errorf(record.ReasonDriverUnavailable, "its driver has yet to confirm earlier releases")
	}
	_, err := t.drivers.Do(ctx, c)
	return err
}

func (t *term) shrink(ctx context.Context, g record.Grower, prefixes []netip.Prefix) error {
	for _, prefix := range prefixes {
		if result, err := t.drivers.Do(ctx, driver.Own(actor, &command.Shrink{For: g, Prefix: prefix})); err != nil || result.Repeated {
			return err
		}
	}
	return nil
}
