package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkClaims requires a claim to have no address until it is bound, and then one
// for good, from the subnet of a host that a binding named.
func checkClaims(c *Check, r *run) {
	// The first sight of each claim's address, and the revision at which it was created.
	addresses, created := map[string]history.Record{}, map[string]uint64{}
	judged := map[history.Record]bool{}
	for _, v := range r.life.views {
		if v.call.Op != nil && v.call.Outcome == history.OK {
			checkClaimReply(c, v.call)
		}
		for _, e := range v.events() {
			if owner := e.Record.Owner; e.Change == history.Created && !e.Record.IsClaim() && r.life.claims(owner) {
				if at, seen := created[owner]; seen && at != v.revision {
					c.violate("%s got an address at revision %d, and again: %s", owner, at, v)
				}
				created[owner] = v.revision
			}
		}
		for _, held := range v.shown {
			if judged[held] || !r.life.claims(held.Owner) || held.IsClaim() && held.Timed {
				continue
			}
			judged[held] = true
			if !slices.ContainsFunc(r.life.byOwner[held.Owner], func(c lifeCall) bool {
				return c.Verb == history.BindClaim && c.Host == held.Host && c.mayHaveLanded()
			}) {
				c.violate("no binding explains %s: %s", held, v)
			}
			if held.IsClaim() {
				continue
			}
			if !r.Lifecycle.Racks[held.Host].Contains(held.Address) {
				c.violate("%s lies outside its host's subnet: %s", held, v)
			}
			if first, seen := addresses[held.Owner]; !seen {
				addresses[held.Owner] = held
			} else if first.Address != held.Address {
				c.violate("one claim got both %s and %s: %s", first, held, v)
			}
		}
	}
	for _, v := range r.life.views {
		for _, held := range v.shown {
			if bound, seen := addresses[held.Owner]; seen && held.IsClaim() && held.Timed && v.revision >= bound.Revision {
				c.violate("a claim was pending after it got %s: %s", bound, v)
			} else if seen && held.IsClaim() && !held.Timed && !r.Lifecycle.Racks[held.Host].Contains(bound.Address) {
				c.violate("a claim took %s to a host that cannot reach it: %s", bound, v)
			}
		}
	}
	r.life.least.need(c, len(addresses), "claims were bound")
	c.summarize("%d claims bound", len(addresses))
}

// claims reports whether an owner is that of a claim.
func (l *life) claims(owner string) bool {
	return len(l.byOwner[owner]) > 0 && l.byOwner[owner][0].Verb == history.CreateClaim
}

// checkClaimReply requires each claim in a reply to be whole.
func checkClaimReply(c *Check, call lifeCall) {
	if call.Verb == history.BindClaim && (len(call.Records) == 0 || call.Records[0].Timed || call.Records[0].Host != call.Host) {
		c.violate("a binding did not bind: %s", call)
	}
	for i, claim := range call.Records {
		if !claim.IsClaim() {
			continue
		}
		rest := call.Records[i+1:]
		count := slices.IndexFunc(rest, history.Record.IsClaim)
		if count < 0 {
			count = len(rest)
		}
		if claim.Timed && count != 0 || !claim.Timed && count != 1 {
			c.violate("%s has %d addresses: %s", claim, count, call)
		}
	}
}
