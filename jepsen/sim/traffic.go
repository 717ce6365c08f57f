package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

const (
	// Callers fight over the addresses of one small subnet. Leases in another keep the clock in the log.
	contested, leased = "fought", "leased"
	addresses         = 6
	owners            = 3
	// retryFor, with giveUpAfter, stays within the time for which the cluster remembers requests.
	retryFor = 10 * time.Second
)

func scope() query.Scope { return query.Scope{Tenant: record.Default, Space: record.Default} }

func address(number int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(1 + number)}) }

// traffic calls the nodes, and keeps the history.
type traffic struct {
	*world
	requests atomic.Uint64

	historyMu sync.Mutex
	history   []*call
	// reshapes counts the planners' writes that have had their effect, by kind.
	reshapes map[string]int
}

// createSubnets reports whether it could.
func (t *traffic) createSubnets() bool {
	for name, prefix := range map[string]string{contested: "10.0.0.0/29", leased: "10.0.1.0/24"} {
		c := &call{verb: other, first: t.hosts[0]}
		t.write(c, &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: netip.MustParsePrefix(prefix)}})
		if !c.answered || c.refusal != "" {
			t.fail("the subnet %s cannot be created: %v", name, c)
		}
	}
	return t.ctx.Err() == nil
}

// run is one caller, who pauses for up to so long between calls.
func (t *traffic) run(ctx context.Context, pause time.Duration) {
	for wait.Sleep(ctx, upTo(pause)) {
		t.call(pick(t.hosts...), pick(allocate, allocate, allocateNext, release, release, release, lookup, lookup, other))
		t.readLocally(pick(t.hosts...))
	}
}

func (t *traffic) call(first *host, v verb) {
	c := &call{first: first, verb: v, address: address(rand.IntN(addresses)), owner: fmt.Sprint("owner-", rand.IntN(owners))}
	switch v {
	case allocate:
		t.write(c, &command.Allocate{Owner: c.owner, Interface: c.address.String(), Address: c.address})
	case allocateNext:
		c.address = netip.Addr{}
		t.write(c, &command.Allocate{
			Owner: c.owner, Interface: fmt.Sprint("next-", t.requests.Add(1)), Subnet: record.Ref{Name: contested},
		})
	case release:
		t.write(c, &command.Release{Owner: c.owner, Address: c.address})
	case lookup:
		t.lookUp(c)
	case other:
		t.write(c, &command.Allocate{Owner: c.owner, Subnet: record.Ref{Name: leased}, TTL: time.Second})
	}
}

func (t *traffic) record(c *call) {
	c.ended = t.trace.note("caller", "ends %v", c)
	t.historyMu.Lock()
	defer t.historyMu.Unlock()
	t.history = append(t.history, c)
}

// write repeats a request through any node until it has an answer, or the caller gives up.
func (t *traffic) write(c *call, operation command.Operation) {
	c.request = t.requests.Add(1)
	caller := command.Caller{Scope: scope(), RequestID: fmt.Sprint(c.request)}
	if c.verb == reshape {
		caller.Scope = planScope()
	}
	c.command = command.Command{Caller: caller, Operation: operation}.Encode()
	c.began = t.trace.note("caller", "begins request %d", c.request)
	defer t.record(c)
	floor := t.invariants.floor()
	ctx, cancel := context.WithTimeout(t.ctx, retryFor)
	defer cancel()
	for h, pause := c.first, time.Duration(0); wait.Sleep(ctx, pause); h, pause = pick(t.hosts...), 50*time.Millisecond {
		p := h.process.Load()
		if p == nil {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, between(100*time.Millisecond, 5*time.Second))
		outcome, err := p.node.Propose(attempt, c.command)
		cancel()
		var unavailable *cluster.UnavailableError
		switch {
		case err == nil:
			c.answered, c.via = true, p.host.config.Name
			t.invariants.acknowledged(c, c.command, outcome)
			if err := c.take(outcome); err != nil {
				t.fail("%v: %v", c, err)
			}
			t.invariants.saw(c, floor, c.revision)
			return
		case !errors.As(err, &unavailable):
			t.fail("%v: %v", c, err)
		case unavailable.MaybeApplied:
			c.maybeApplied = true
		}
		if c.verb != other && chance(0.1) {
			return
		}
	}
}

// lookUp is a linearizable read, which leaves no mark in the history if it fails.
func (t *traffic) lookUp(c *call) {
	p := c.first.process.Load()
	if p == nil {
		return
	}
	c.request, c.via = t.requests.Add(1), c.first.config.Name
	c.began = t.trace.note("caller", "begins request %d", c.request)
	floor := t.invariants.floor()
	ctx, cancel := context.WithTimeout(t.ctx, time.Second)
	defer cancel()
	if p.node.ReadLinearizable(ctx) != nil {
		return
	}
	c.answered, c.owner = true, ""
	p.View(func(state *query.State) {
		c.revision = state.Revision()
		if view, err := state.In(scope()); err == nil {
			if held, err := view.Lookup(c.address); err == nil {
				c.owner = held.Allocations[0].Owner
			}
		}
	})
	t.invariants.saw(c, floor, c.revision)
	t.record(c)
}

// readLocally checks that a node's answers never go back in time, across restarts too.
func (t *traffic) readLocally(h *host) {
	p, before := h.process.Load(), h.shown.Load()
	ctx, cancel := context.WithTimeout(t.ctx, 10*time.Millisecond)
	defer cancel()
	if p == nil {
		return
	}
	if _, err := p.node.ReadLocal(ctx); err != nil || p.running.Err() != nil {
		return
	}
	revision := p.Revision()
	if revision < before {
		t.fail("a local read on %s went back from revision %d to %d", h.config.Name, before, revision)
	}
	h.shown.CompareAndSwap(before, revision)
}
