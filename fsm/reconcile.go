package fsm

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Suspect is an allocation whose owner was not listed as alive.
type Suspect struct {
	_        struct{} `cbor:",toarray"`
	Address  netip.Addr
	Revision uint64
}

// sighting is when a holder last asked for what it held already. That changes no
// allocation and takes no revision, but shows Reconcile that the holder is alive.
type sighting struct {
	_       struct{} `cbor:",toarray"`
	Space   SpaceID
	Address netip.Addr
	At      time.Duration
}

func sightingOrder(a, b *sighting) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

func (s *State) lastSeen(a *Allocation) time.Duration {
	if seen := s.sightings.get(&sighting{Space: a.Space, Address: a.Address}); seen != nil {
		return max(seen.At, a.Touched)
	}
	return a.Touched
}

// Suspects returns the oldest allocations that pass f and whose owners are not
// alive, and whether there are more. Call it on a frozen state.
func (v *View) Suspects(f Filter, alive map[string]bool) (suspects []Suspect, more bool, err *Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	found := slices.SortedStableFunc(filter(v.candidates(&f, areas, netip.Addr{}), func(a *Allocation) bool {
		return f.admits(v, a) && !alive[a.Owner]
	}), func(a, b *Allocation) int { return cmp.Compare(v.lastSeen(a), v.lastSeen(b)) })
	for _, a := range found[:min(len(found), maxSelected)] {
		suspects = append(suspects, Suspect{Address: a.Address, Revision: a.Revision})
	}
	return suspects, len(found) > maxSelected, nil
}

// Reconcile releases the suspects that have not changed since they were found and
// are older than Grace. Finding them is a scan, so it is done ahead of Apply. It
// sets Result.Holdings, Result.Spared and Result.More.
type Reconcile struct {
	// Request digests what the caller asked for. A retry finds other suspects, and is
	// known by this alone.
	Request []byte `cbor:"1,keyasint"`
	// Suspects are oldest first.
	Suspects []Suspect     `cbor:"2,keyasint,omitempty"`
	More     bool          `cbor:"3,keyasint,omitzero"`
	Grace    time.Duration `cbor:"4,keyasint,omitzero"`
	// DryRun goes through the log too, since only there is cluster time current.
	DryRun bool `cbor:"5,keyasint,omitzero"`
}

func (op *Reconcile) identity() []byte { return op.Request }

func (op *Reconcile) apply(t *txn) *Error {
	var freed []*Allocation
	size, links := 0, map[*Link]bool{}
	t.result.More = op.More
	t.work += 4 * len(op.Suspects)
	for _, suspect := range op.Suspects {
		a := t.allocationAt(t.space, suspect.Address)
		switch {
		case a == nil || a.Tenant != t.Tenant:
		case a.Revision != suspect.Revision:
			t.result.Spared++
		case t.now-t.lastSeen(a) < op.Grace:
			// Those that were left out are younger still.
			t.result.Spared++
			t.result.More = t.result.More && size > maxSelectedBytes
		case size > maxSelectedBytes:
			t.result.More = true
		default:
			freed = append(freed, a)
			size += a.weight()
			if link := t.subnetContaining(a.Space, a.Address).link; !links[link] {
				size, links[link] = size+len(encode(link)), true
			}
		}
	}
	slices.SortFunc(freed, compareAddresses)
	freed = slices.Compact(freed)
	if t.result.Holdings = t.holdings(freed...); !op.DryRun {
		t.endAll(freed, CauseReconciled, 0)
	}
	return nil
}
