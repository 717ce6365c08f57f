package validation

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkNoOverlap requires subnets to be disjoint in each listing, and at the
// revision at which each version began. Any overlap begins at one of those.
func checkNoOverlap(c *Check, r *run) {
	overlap := func(a, b history.Version) bool { return a.Prefix.Overlaps(b.Prefix) }
	judged := map[history.Version]bool{}
	for _, call := range r.plan.answered {
		if a, b, found := clash(call.Subnets, overlap); found {
			c.violate("%s overlaps %s in %s", a, b, call)
		}
		for _, v := range call.Subnets {
			if judged[v] {
				continue
			}
			judged[v] = true
			for _, other := range r.plan.subnets.at(v.Revision) {
				if other != v && overlap(v, other) {
					c.violate("%s overlaps %s at revision %d: %s", v, other, v.Revision, call)
				}
			}
		}
	}
	c.summarize("%d versions of subnets, and %d listings", len(judged), len(r.plan.subnets.listed))
}

// checkCarves requires a carve or a resize to give what was asked for, a subnet to
// last until its next change, and a repeated carve to find the first.
func checkCarves(c *Check, r *run) {
	for _, f := range r.plan.impossibleSubnets {
		c.violate("%s was shown before it was made or after it was changed: %s", f.value, f.witness)
	}
	repeats := 0
	for _, call := range r.plan.answered {
		if call.lists(history.ListSubnets) {
			if lost := missing(r.plan.subnets.at(call.Revision), call.Subnets); len(lost) > 0 {
				c.violate("%v should be in %s", lost, call)
			}
		}
		if call.Verb != history.Carve && call.Verb != history.Resize {
			continue
		}
		if call.Outcome == history.OK &&
			(len(call.Subnets) != 1 || !call.asksFor(call.Subnets[0]) || call.Changed && call.Subnets[0].Revision != call.Revision) {
			c.violate("the reply is not what was asked for: %s", call)
		}
		for _, old := range r.plan.subnets.of(call.Name, call.before()) {
			switch {
			case call.Verb == history.Resize:
				if call.Changed &&
					!slices.ContainsFunc(call.Subnets, func(v history.Version) bool { return v.Prefix.Overlaps(old.Prefix) }) {
					c.violate("a resize moved %s: %s", old, call)
				}
			case call.Changed || call.asksFor(old) && !slices.Contains(call.Subnets, old):
				c.violate("a carve did not find %s: %s", old, call)
			case call.Outcome == history.OK:
				repeats++
			}
		}
	}
	c.summarize("%d repeated carves found their subnet", repeats)
}

// asksFor reports whether v answers c, which is a Carve or a Resize.
func (c planCall) asksFor(v history.Version) bool {
	return v.Name == c.Name && v.Prefix.Bits() == c.Bits && v.Prefix == v.Prefix.Masked() &&
		(!c.Exact.IsValid() || v.Prefix == c.Exact) && (!c.Block.IsValid() || c.Block.Contains(v.Prefix.Addr()))
}

// checkPlanUsage requires the counts of the block and of each subnet to add up,
// and to agree with what lies in them. After a gap, that is only a lower bound.
func checkPlanUsage(c *Check, r *run) {
	counts, exact := 0, 0
	judge := func(call planCall, name string, total, taken int, complete bool) {
		if counts++; complete {
			exact++
		}
		if u := call.Usage[name]; u.Total != total || u.Taken+u.Free != total || u.Free < 0 || u.Taken < taken ||
			complete && u.Taken != taken {
			c.violate("%s has usage %+v, but %d of its %d addresses are known to be taken: %s", name, u, taken, total, call)
		}
	}
	for _, call := range r.plan.answered {
		if call.lists(history.GetBlock) {
			carved := 0
			for _, v := range r.plan.subnets.at(call.Revision) {
				if call.Block.Overlaps(v.Prefix) {
					carved += size(v.Prefix)
				}
			}
			for name := range call.Usage {
				judge(call, name, size(call.Block), carved, r.plan.subnets.complete(call.Revision))
			}
		} else if call.lists(history.ListSubnets) {
			held := map[string]int{}
			for _, h := range r.plan.holdings.at(call.Revision) {
				held[h.Subnet]++
			}
			for _, v := range call.Subnets {
				total := size(v.Prefix) - 1
				if v.Prefix.Addr().Is4() {
					total-- // the broadcast address
				}
				judge(call, v.Name, total, held[v.Name], r.plan.holdings.complete(call.Revision))
			}
		}
	}
	c.summarize("%d usages of the block and its space's subnets, %d of them compared exactly", counts, exact)
}

// size counts the addresses of a small prefix.
func size(p netip.Prefix) int { return 1 << (p.Addr().BitLen() - p.Bits()) }
