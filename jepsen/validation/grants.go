package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// checkWholeGrants requires every reply to show all of a request's addresses or
// none, a refused request to leave none, and a grant to last until its release.
func checkWholeGrants(c *Check, r *run) {
	for _, f := range r.plan.impossibleHoldings {
		c.violate("%s was shown before it was granted or after it was released: %s", f.value, f.witness)
	}
	granted, refused := 0, 0
	for _, call := range r.plan.answered {
		for request, count := range byFamily(call.Holdings) {
			if grant, known := r.plan.grants[request]; !known || !grant.Changed && grant.Outcome != history.Unknown {
				c.violate("request #%d was granted nothing, but has addresses in %s", request, call)
			} else if count != grant.Want {
				c.violate("%d IPv4 and %d IPv6 addresses in %s; are not the whole of %s", count[0], count[1], call, grant)
			}
		}
		var due []history.Placement
		switch {
		case call.lists(history.ListHoldings):
			due = r.plan.holdings.at(call.Revision)
		case call.Outcome == history.OK && (call.Verb == history.Grant || call.Verb == history.Revoke):
			due = r.plan.holdings.of(call.Name, call.before())
		}
		if lost := missing(due, call.Holdings); len(lost) > 0 {
			c.violate("%v should be in %s", lost, call)
		}
		if call.Verb == history.Grant && call.Outcome == history.OK && !call.fulfilled() {
			c.violate("the reply is not what was asked for: %s", call)
		}
		if dual := call.Want[0] > 0 && call.Want[1] > 0; dual && call.Changed {
			granted++
		} else if dual && call.Reason() == allotv1.ReasonSubnetFull {
			refused++
		}
	}
	c.summarize("%d dual-stack requests granted, and %d refused for want of room", granted, refused)
}

// byFamily counts each request's IPv4 and IPv6 addresses.
func byFamily(holdings []history.Placement) map[uint64][2]int {
	counts := map[uint64][2]int{}
	for _, h := range holdings {
		count := counts[h.Request]
		if h.Address.Is4() {
			count[0]++
		} else {
			count[1]++
		}
		counts[h.Request] = count
	}
	return counts
}

// fulfilled reports whether the reply to a Grant has what it asked for.
func (c planCall) fulfilled() bool {
	counts := byFamily(c.Holdings)
	return len(counts) == 1 && counts[c.Holdings[0].Request] == c.Want && !slices.ContainsFunc(c.Holdings, func(h history.Placement) bool {
		return h.Owner != c.Name || c.Changed && (h.Request != c.ID || h.Revision != c.Revision)
	})
}

// checkNoneStranded requires, at the revision of every answer, each held address
// to have one holder and to lie in its subnet.
func checkNoneStranded(c *Check, r *run) {
	sameAddress := func(a, b history.Placement) bool { return a.Address == b.Address }
	judged := map[uint64]bool{}
	resizes := 0
	for _, call := range r.plan.answered {
		if a, b, found := clash(call.Holdings, sameAddress); found {
			c.violate("%s and %s are both in %s", a, b, call)
		}
		if judged[call.Revision] && !call.Changed {
			continue
		}
		judged[call.Revision] = true
		held := r.plan.holdings.at(call.Revision)
		if a, b, found := clash(held, sameAddress); found {
			c.violate("%s and %s are both held at the revision of %s", a, b, call)
		}
		for _, h := range held {
			subnet := r.plan.subnets.of(h.Subnet, call.Revision)
			deleted := call.Verb == history.Delete && call.Changed && call.Name == h.Subnet
			if deleted || len(subnet) == 0 && r.plan.subnets.complete(call.Revision) {
				c.violate("%s has no subnet at the revision of %s", h, call)
			} else if len(subnet) > 0 && !subnet[0].Prefix.Contains(h.Address) {
				c.violate("%s is outside %s at the revision of %s", h, subnet[0], call)
			}
		}
		if call.Verb == history.Resize && call.Changed &&
			slices.ContainsFunc(held, func(h history.Placement) bool { return h.Subnet == call.Name }) {
			resizes++
		}
	}
	c.summarize("%d revisions, with %d resizes of subnets that had holders", len(judged), resizes)
}
