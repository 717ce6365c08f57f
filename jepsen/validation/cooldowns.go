package validation

import (
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// checkCooldowns holds cooldowns to the harness's monotonic clock. The cluster stamps a
// release after it was sent, and its time never runs faster than real time. So nobody may
// learn of the next holder until the cooldown has passed since the sending of the release.
func checkCooldowns(c *Check, r *run) {
	p := r.pools[history.Cooled]
	p.checkLifetimes(c)
	var handedOn, takenBack int
	last := map[netip.Addr]*lifetime{}
	for _, next := range p.lifetimes {
		before := last[next.Address]
		if last[next.Address] = next; before == nil || len(before.enders()) == 0 {
			continue // Without a release, checkLifetimes has found two holders.
		}
		var cooldown time.Duration
		if next.Owner == before.Owner {
			takenBack++
		} else {
			handedOn, cooldown = handedOn+1, r.Pools.Cooldown
		}
		due, release := never, poolCall{}
		for _, w := range before.enders() {
			if at := w.Start + max(cooldown, w.Quarantine); at < due {
				due, release = at, w
			}
		}
		if next.first.End < due {
			c.violate("%s was given out %v early: %s; then %s",
				next.Address, (due - next.first.End).Round(time.Microsecond), release, next.first)
		}
	}
	refused := countOf(p.writes, func(w poolCall) bool { return w.Reason() == allotv1.ReasonAddressCooling })
	p.least.need(c, handedOn, "cooled addresses went to another holder")
	p.least.need(c, refused, "requests met a cooling address")
	c.summarize("%d addresses went to another holder and %d back to their last; %d requests met a cooldown",
		handedOn, takenBack, refused)
}
