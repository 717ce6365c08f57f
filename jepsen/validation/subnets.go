package validation

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/model"
)

// A call is an operation on addresses.
type call struct {
	*history.Op
	*history.AddressCall
}

func (c call) String() string { return c.Op.String() }

// A holding is one grant of one address, with all that the replies say about it.
type holding struct {
	history.Holding
	// grant is the answered Allocate that made it, if there is one.
	grant *history.Op
	// witness shows it at the highest revision, which is heldAt.
	witness *history.Op
	heldAt  uint64
	// releases are the answered ones that claim to have ended it. One is right.
	releases []*history.Op
}

// subnet indexes the operations on one subnet.
type subnet struct {
	*history.Subnet
	// answered ends with the nodes' final listings. Open writes got no answer.
	answered, open []call
	// holdings are in the order of their addresses, and then of their revisions.
	holdings  []*holding
	byAddress map[netip.Addr][]*holding
	// openReleases are by owner, and under "" if they are forced.
	openReleases map[string][]call
}

func indexSubnets(h *history.History) []*subnet {
	byName := map[string]*subnet{}
	var end time.Duration
	for i := range h.Ops {
		op := &h.Ops[i]
		end = max(end, op.End)
		detail, ok := op.Detail.(*history.AddressCall)
		if !ok || op.Duplicate {
			continue
		}
		s := byName[detail.Subnet.Name]
		if s == nil {
			s = &subnet{Subnet: detail.Subnet, byAddress: map[netip.Addr][]*holding{}, openReleases: map[string][]call{}}
			byName[s.Name] = s
		}
		if op.Acknowledged() {
			s.answered = append(s.answered, call{op, detail})
		} else if op.Outcome == history.Unknown {
			s.open = append(s.open, call{op, detail})
			if detail.Verb == history.Release {
				s.openReleases[detail.Owner] = append(s.openReleases[detail.Owner], call{op, detail})
			}
		}
	}
	subnets := slices.SortedFunc(maps.Values(byName), func(a, b *subnet) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range subnets {
		for _, replica := range h.Final {
			if replica.Failure == "" {
				// The Op has no Detail, so that a violation does not print a whole ledger.
				op := finalOp(replica, "list-"+s.Name, nil)
				op.Start, op.End, op.Linearizable = end+1, end+2, true
				listing := &history.AddressCall{Subnet: s.Subnet, Verb: history.List, Holdings: replica.Subnets[s.Name].Holdings}
				s.answered = append(s.answered, call{op, listing})
			}
		}
		s.collectHoldings()
	}
	return subnets
}

func (s *subnet) collectHoldings() {
	known := map[history.Holding]*holding{}
	for _, c := range s.answered {
		for _, h := range c.Holdings {
			t := known[h]
			if t == nil {
				t = &holding{Holding: h}
				known[h], s.holdings = t, append(s.holdings, t)
			}
			heldAt := c.Revision
			if c.Verb == history.Release {
				t.releases, heldAt = append(t.releases, c.Op), max(c.Revision, 1)-1
			} else if c.Verb == history.Allocate && c.Changed {
				t.grant = c.Op
			}
			if t.witness == nil || heldAt > t.heldAt {
				t.witness, t.heldAt = c.Op, heldAt
			}
		}
	}
	slices.SortStableFunc(s.holdings, func(a, b *holding) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Revision, b.Revision))
	})
	for _, t := range s.holdings {
		s.byAddress[t.Address] = append(s.byAddress[t.Address], t)
	}
}

// mayHaveEnded reports whether some release explains that t is over in the
// state that an answer shows: an answered one at or before that revision, or an
// open one that had begun and that refers to t.
func (s *subnet) mayHaveEnded(t *holding, revision uint64, by time.Duration) bool {
	if len(t.releases) > 0 {
		return t.releases[0].Revision <= revision
	}
	frees := func(c call) bool {
		return c.Start <= by && model.Selects(c.AddressCall, t.Holding) && (c.IfRevision == 0 || c.IfRevision == t.Revision)
	}
	return t.heldAt < revision && (slices.ContainsFunc(s.openReleases[t.Owner], frees) || slices.ContainsFunc(s.openReleases[""], frees))
}

// source is the operation that best shows that t began.
func (t *holding) source() *history.Op { return cmp.Or(t.grant, t.witness) }
