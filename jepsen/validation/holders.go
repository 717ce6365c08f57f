package validation

import (
	"math/big"
	"net/netip"
	"slices"
	"sort"
	"strconv"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/model"
)

// The checks here place every answer, stale local reads included, by the
// revision that it shows. checkOrder ties those revisions to real time.

// checkOneHolder requires a release between any two grants of an address.
func checkOneHolder(c *Check, r *run) {
	grants, regrants := 0, 0
	for _, s := range r.subnets {
		grants += len(s.holdings)
		for i := 1; i < len(s.holdings); i++ {
			before, after := s.holdings[i-1], s.holdings[i]
			if before.Address != after.Address {
				continue
			}
			regrants++
			if before.heldAt >= after.Revision || !s.mayHaveEnded(before, after.Revision-1, after.source().End) {
				c.violate("%s was granted while %s stood: %s; then %s", after.Holding, before.Holding, before.witness, after.source())
			}
		}
	}
	c.summarize("%d grants, %d of them of an address used before", grants, regrants)
}

// checkNothingLost requires each answer to show every grant that no release has
// ended, and none that one has.
func checkNothingLost(c *Check, r *run) {
	reads := 0
	for _, s := range r.subnets {
		for _, t := range s.holdings {
			if len(t.releases) > 0 && (len(t.releases) > 1 || t.heldAt >= t.releases[0].Revision) {
				c.violate("%s outlived its release: %s; then %s", t.Holding, t.releases[0], t.witness)
			}
		}
		for _, read := range s.answered {
			if read.Write {
				continue
			}
			reads++
			for _, t := range s.missingFrom(read) {
				c.violate("%s is missing: %s; then %s", t.Holding, t.source(), read)
			}
		}
	}
	c.summarize("%d reads and final listings compared with the grants and releases before them", reads)
}

func (s *subnet) missingFrom(read call) []*holding {
	shown := make(map[netip.Addr]history.Holding, len(read.Holdings))
	for _, h := range read.Holdings {
		shown[h.Address] = h
	}
	var missing []*holding
	examine := func(holdings []*holding) {
		if begun := sort.Search(len(holdings), func(i int) bool { return holdings[i].Revision > read.Revision }); begun > 0 {
			t := holdings[begun-1]
			if shown[t.Address] != t.Holding && model.Selects(read.AddressCall, t.Holding) && !s.mayHaveEnded(t, read.Revision, read.End) {
				missing = append(missing, t)
			}
		}
	}
	if read.Verb == history.Lookup {
		examine(s.byAddress[read.Address])
		return missing
	}
	for rest := s.holdings; len(rest) > 0; {
		holdings := s.byAddress[rest[0].Address]
		examine(holdings)
		rest = rest[len(holdings):]
	}
	return missing
}

// checkNothingLeaked requires a request behind every holding, and usage counts
// that agree with the listings.
func checkNothingLeaked(c *Check, r *run) {
	for _, s := range r.subnets {
		s.traceHoldings(c)
	}
	listings := 0
	for _, replica := range r.Final {
		for name, u := range replica.Subnets {
			listings++
			if u.Used != strconv.Itoa(len(u.Holdings)) || !addsUp(u.Total, u.Used, u.Cooling, u.Reserved, u.Free) {
				c.violate("%s lists %d holders in %s, but counts %q used, %q cooling, %q reserved and %q free of %q",
					replica.Node, len(u.Holdings), name, u.Used, u.Cooling, u.Reserved, u.Free, u.Total)
			}
		}
		// These subnets reserve the gateway alone, so no address can hide in another count.
		for _, s := range r.subnets {
			if u := replica.Subnets[s.Name]; replica.Failure == "" && !addsUp(u.Total, u.Used, u.Free, "1") {
				c.violate("%s counts %q used and %q free of %q in %s, which reserves one address",
					replica.Node, u.Used, u.Free, u.Total, s.Name)
			}
		}
	}
	c.summarize("every holding traced to its request, and %d final listings compared with their usage", listings)
}

func (s *subnet) traceHoldings(c *Check) {
	requests := map[uint64]call{}
	for _, request := range slices.Concat(s.answered, s.open) {
		if request.Verb == history.Allocate {
			requests[request.ID] = request
		}
	}
	granted := map[uint64][]*holding{}
	for _, t := range s.holdings {
		request, found := requests[t.Request]
		siblings := append(granted[t.Request], t)
		granted[t.Request] = siblings
		switch {
		case !found || !model.Selects(request.AddressCall, t.Holding) || !s.Prefix.Contains(t.Address):
			c.violate("no request that may have been applied asked for %s: %s", t.Holding, t.witness)
		case request.Acknowledged() && t.grant != request.Op:
			c.violate("%s is not what its request was told: %s; then %s", t.Holding, request, t.witness)
		case t.Revision != siblings[0].Revision || len(siblings) > max(1, int(request.Count)):
			c.violate("one request was applied twice, for %s and %s: %s", siblings[0].Holding, t.Holding, request)
		}
	}
	for _, answer := range s.answered {
		for _, h := range answer.Holdings {
			if h.Revision > answer.Revision {
				c.violate("%s is shown before it was granted: %s", h, answer)
			}
		}
	}
}

func addsUp(total string, parts ...string) bool {
	sum := new(big.Int)
	for _, part := range parts {
		n, ok := new(big.Int).SetString(part, 10)
		if !ok || n.Sign() < 0 {
			return false
		}
		sum.Add(sum, n)
	}
	return sum.String() == total
}
