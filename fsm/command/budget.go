package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// checkBudget says whether the caller's tenant may add bytes. It may have four times what is then
// free, so the largest are refused first. One that has next to nothing may overdraw the budget a little.
func (t *txn) checkBudget(more int64) *record.Error {
	use := t.MemoryUse()
	budget, free := use.Budget, use.Budget-use.Records-more
	if budget == 0 || more <= 0 || free > budget/5 {
		return nil
	}
	if own := t.FootprintOf(t.Tenant).Bytes + more; own <= 4*free || own <= budget/256 && free > -budget/8 {
		return nil
	}
	remedy := "give the nodes more memory"
	if t.Settings().StateBudget != 0 {
		remedy = "raise the setting stateBudgetMib"
	}
	return record.Exhausted.Errorf(record.ReasonStateFull,
		"the cluster's records take %d MiB of a memory budget of %d MiB, which leaves no room for %d KiB more of tenant %q, which has %d "+
			"KiB; "+
			"release or delete some, or have an operator %s", use.Records>>20, budget>>20, (more+1023)>>10, t.Tenant,
		t.FootprintOf(t.Tenant).Bytes>>10, remedy)
}

// checkGrowth is checkBudget for a record that takes the place of old, which may be nil.
func checkGrowth[T any](t *txn, r, old *T) *record.Error {
	more := record.AsNamed(r).Bytes()
	if old != nil {
		more -= record.AsNamed(old).Bytes()
	}
	return t.checkBudget(more)
}

// cutBytes is the most that a prefix can add to its block, by cutting that into free pieces.
func cutBytes(prefixes ...netip.Prefix) (bytes int64) {
	for _, p := range prefixes {
		bytes += record.FreePrefixBytes * int64(p.Bits())
	}
	return bytes
}
