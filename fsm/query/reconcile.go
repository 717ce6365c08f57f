package query

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// MaxSelected bounds the records that one command acts on. They are its outcome, which must fit a snapshot's frame.
const MaxSelected = 10_000

// LeakCandidate is an allocation whose owner was not listed as alive.
type LeakCandidate struct {
	_        struct{} `cbor:",toarray"`
	Address  netip.Addr
	Revision uint64
}

// LeakCandidates returns the oldest allocations that pass f and whose owners are not
// alive, and whether there are more. Call it on a frozen state.
func (v *View) LeakCandidates(f Filter, alive map[string]bool) (candidates []LeakCandidate, more bool, err *record.Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	found := slices.SortedStableFunc(seq.Filter(v.candidates(&f, areas, netip.Addr{}), func(a *record.Allocation) bool {
		return f.matches(v, a) && !alive[a.Owner]
	}), func(a, b *record.Allocation) int { return cmp.Compare(v.LastSeen(a), v.LastSeen(b)) })
	for _, a := range found[:min(len(found), MaxSelected)] {
		candidates = append(candidates, LeakCandidate{Address: a.Address, Revision: a.Revision})
	}
	return candidates, len(found) > MaxSelected, nil
}
