package command

import (
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Reconcile releases the candidates that have not changed since they were found and
// are older than Grace. Finding them is a scan, so it is done ahead of Apply. It
// sets Result.Holdings, Result.Spared and Result.More.
type Reconcile struct {
	// Request digests what the caller asked for. A retry finds other candidates, and is
	// known by this alone.
	Request []byte `cbor:"1,keyasint"`
	// Candidates are oldest first.
	Candidates []query.LeakCandidate `cbor:"2,keyasint,omitempty"`
	More       bool                  `cbor:"3,keyasint,omitzero"`
	Grace      time.Duration         `cbor:"4,keyasint,omitzero"`
	// DryRun goes through the log too, since only there is cluster time current.
	DryRun bool `cbor:"5,keyasint,omitzero"`
}

func (op *Reconcile) identity() []byte { return op.Request }

func (op *Reconcile) apply(t *txn) *record.Error {
	var freed []*record.Allocation
	size, subnets := 0, map[netip.Prefix]bool{}
	t.result.More = op.More
	t.work += 4 * len(op.Candidates)
	for _, candidate := range op.Candidates {
		a := t.AllocationAt(t.SpaceID, candidate.Address)
		switch {
		case a == nil || a.Tenant != t.Tenant || !t.ReachesRecord(a):
		case a.Revision != candidate.Revision:
			t.result.Spared++
		case t.Now-t.LastSeen(a) < op.Grace:
			// Those that were left out are younger still.
			t.result.Spared++
			t.result.More = t.result.More && size > maxSelectedBytes
		case size > maxSelectedBytes:
			t.result.More = true
		default:
			freed = append(freed, a)
			size += a.Weight()
			if n := t.SubnetContaining(a.Space, a.Address); !subnets[n.Prefix] {
				size, subnets[n.Prefix] = size+len(codec.Encode(n.Info)), true
			}
		}
	}
	slices.SortFunc(freed, record.CompareAddresses)
	freed = slices.CompactFunc(freed, func(a, b *record.Allocation) bool { return a.Address == b.Address })
	if t.result.Holdings = t.HoldingsOf(freed...); !op.DryRun {
		t.endAll(freed, record.CauseReconciled, 0)
	}
	return nil
}
