package traffic

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// One visit to a pool makes every sort of call that the pool's check needs, so a short
// run proves something. It leaves entries behind, for the faults to lose. A later visit
// finds the oldest in a listing and ends them, along with what open writes have made.

const (
	// kept is how many entries of a listing a visit leaves alone.
	kept = 4
	// importedAddresses is small enough that imports now and then meet each other's rows.
	importedAddresses = 200
)

// newName returns a name that no other owner or scope has.
func (v visit) newName() string { return fmt.Sprint(v.pool, v.traffic.lastID.Add(1)) }

// surplus lists the pool, and returns its oldest entries beyond those that are kept.
func (v visit) surplus(ctx context.Context, verb history.PoolVerb) []history.Entry {
	entries := slices.SortedFunc(slices.Values(v.list(ctx, verb, true)), func(a, b history.Entry) int {
		return cmp.Compare(a.Revision, b.Revision)
	})
	return entries[:max(0, len(entries)-kept)]
}

func (v visit) tidy(ctx context.Context, verb history.PoolVerb) {
	for _, e := range v.surplus(ctx, verb) {
		if !v.end(ctx, e) {
			return // Another caller is at it, or the cluster is in trouble.
		}
	}
}

// reserve reserves an address, which strangers ask for before and after its owner has had it.
func (v visit) reserve(ctx context.Context) {
	defer v.tidy(ctx, history.ListReservations)
	defer v.tidy(ctx, history.ListHolds)
	pin, ok := v.get(ctx, &history.PoolCall{Verb: history.Reserve, Owner: v.newName()})
	if !ok {
		return
	}
	v.send(ctx, &history.PoolCall{Verb: history.Hold, Owner: v.newName(), Address: pin.Address})
	if held, ok := v.get(ctx, &history.PoolCall{Verb: history.Hold, Owner: pin.Owner}); ok {
		v.end(ctx, held)
	}
	if other, ok := v.get(ctx, &history.PoolCall{Verb: history.Hold, Owner: v.newName()}); ok && v.coinFlip() {
		v.send(ctx, &history.PoolCall{Verb: history.Reserve, Owner: v.newName(), Address: other.Address})
	}
}

// cool releases an address, which a stranger asks for at once, and at times its last owner too.
func (v visit) cool(ctx context.Context) {
	defer v.tidy(ctx, history.ListHolds)
	held, ok := v.get(ctx, &history.PoolCall{Verb: history.Hold, Owner: v.newName()})
	if !ok || !v.send(ctx, &history.PoolCall{
		Verb: history.Free, Owner: held.Owner, IfRevision: held.Revision, Quarantine: oneOf(v.caller, 0, 0, quarantine),
	}) {
		return
	}
	v.send(ctx, &history.PoolCall{Verb: history.Hold, Owner: v.newName(), Address: held.Address})
	if v.coinFlip() {
		v.send(ctx, &history.PoolCall{Verb: history.Hold, Owner: held.Owner, Address: held.Address})
	}
}

// reconcile fills a new scope, and reconciles it with a grace that spares all, or one that
// some may have outlived, and then with none. The owner that it names alive stays.
func (v visit) reconcile(ctx context.Context) {
	defer func() {
		var done []string
		for _, e := range v.surplus(ctx, history.ListHolds) {
			if !slices.Contains(done, e.Scope) && !v.send(ctx, &history.PoolCall{Verb: history.Reconcile, Scope: e.Scope}) {
				return
			}
			done = append(done, e.Scope)
		}
	}()
	scope, began := v.newName(), v.traffic.now()
	alive, dead := v.newName(), v.newName()
	// The second request for what dead holds makes it young again.
	for _, owner := range []string{dead, alive, dead}[:oneOf(v.caller, 2, 3)] {
		if !v.send(ctx, &history.PoolCall{Verb: history.Hold, Owner: owner, Scope: scope}) {
			return
		}
	}
	near := time.Duration(1 + v.rand.Int64N(int64(v.traffic.now()-began+1)))
	for _, grace := range []time.Duration{oneOf(v.caller, time.Hour, time.Minute, near), 0} {
		if !v.send(ctx, &history.PoolCall{Verb: history.Reconcile, Scope: scope, Live: []string{alive}, Grace: grace}) {
			return
		}
	}
}

// drive takes two addresses through the driver.
func (v visit) drive(ctx context.Context) {
	defer v.tidy(ctx, history.ListHolds)
	for range 2 {
		if !v.send(ctx, &history.PoolCall{Verb: history.Hold, Owner: v.newName()}) {
			return
		}
	}
}

// load imports a reservation and two allocations, and imports them again: as they are,
// after one was released, or for another owner.
func (v visit) load(ctx context.Context) {
	defer v.tidy(ctx, history.ListReservations)
	defer v.tidy(ctx, history.ListHolds)
	anywhere := func() netip.Addr { return nth(poolCIDR(v.pool), v.rand.IntN(importedAddresses)) }
	rows := []history.Row{
		{Assignment: history.Assignment{Address: anywhere(), Owner: v.newName(), Reserved: true}},
		{Assignment: history.Assignment{Address: anywhere(), Owner: v.newName()}},
		{Assignment: history.Assignment{Address: anywhere(), Owner: v.newName()}},
	}
	load := func(rows ...history.Row) bool {
		call := &history.PoolCall{Verb: history.Import, Rows: slices.Clone(rows)}
		return v.send(ctx, call) && call.Written
	}
	// The second try finishes what an interrupted import began.
	if written := load(rows...); !load(rows...) && !written {
		return
	}
	last := rows[len(rows)-1].Assignment
	load(history.Row{Assignment: history.Assignment{Address: last.Address, Owner: v.newName()}})
	if v.rand.IntN(3) == 0 {
		held := v.list(ctx, history.ListHolds, true)
		if i := slices.IndexFunc(held, func(e history.Entry) bool { return e.Assignment == last }); i >= 0 && v.end(ctx, held[i]) {
			load(rows...)
		}
	}
}
