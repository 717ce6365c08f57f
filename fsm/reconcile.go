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

// Suspects returns the oldest allocations that pass f and whose owners are not
// alive, and whether there are more. Call it on a frozen state.
func (v *View) Suspects(f Filter, alive map[string]bool) (suspects []Suspect, more bool, err *Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	found := slices.SortedStableFunc(filter(v.candidates(&f, areas, netip.Addr{}), func(a *Allocation) bool {
		return f.admits(v, a) && !alive[a.Owner]
	}), func(a, b *Allocation) int { return cmp.Compare(a.Since, b.Since) })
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
	size := 0
	t.result.More = op.More
	for _, suspect := range op.Suspects {
		a := t.allocationAt(t.space, suspect.Address)
		switch {
		case a == nil || a.Tenant != t.Tenant:
		case a.Revision != suspect.Revision:
			t.result.Spared++
		case t.now-a.Granted < op.Grace:
			// Those that were left out are younger still.
			t.result.Spared++
			t.result.More = t.result.More && size > maxSelectedBytes
		case size > maxSelectedBytes:
			t.result.More = true
		default:
			freed = append(freed, a)
			size += a.weight()
		}
	}
	slices.SortFunc(freed, compareAddresses)
	freed = slices.Compact(freed)
	if t.result.Holdings = t.holdings(freed...); !op.DryRun {
		t.endAll(freed, CauseReconciled, 0)
	}
	return nil
}
