package command

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// checkAddressQuota says whether the caller's tenant may take more addresses.
func (t *txn) checkAddressQuota(more int) *record.Error {
	n := t.Tenants.Named(0, t.Tenant)
	if more <= 0 || n == nil || n.MaxAddresses == nil && n.MaxPublicAddresses == nil {
		return nil
	}
	before := t.QuotaUsageOf(t.Tenant)
	after := before
	after.Add(t.SpaceID, more)
	return t.checkQuotas(n, before, after)
}

// checkQuotas says whether a tenant's usage may go from one to another.
func (t *txn) checkQuotas(n *record.Tenant, before, after record.QuotaUsage) *record.Error {
	check := func(limit *uint64, before, after uint64, what string) *record.Error {
		if limit == nil || after <= max(*limit, before) {
			return nil
		}
		advice := "release some, or have it raised"
		if cooling := t.FootprintOf(n.Name).Cooling; cooling > 0 {
			advice += fmt.Sprintf("; %d are resting, and count until that ends or an admin runs `allot tenant end-cooling`", cooling)
		}
		return record.Exhausted.Errorf(record.ReasonQuotaExceeded,
			"%s holds, reserves, claims or rests %d %s and asks for %d more, but its quota is %d; %s",
			n, before, what, after-before, *limit, advice)
	}
	return cmp.Or(check(n.MaxAddresses, before.Addresses, after.Addresses, "addresses"),
		check(n.MaxPublicAddresses, before.Public, after.Public, "public addresses"))
}

// checkCarveQuota says whether a restricted caller may also have prefixes, which
// lie in b. The quotas of b and of every block around it apply.
func (t *txn) checkCarveQuota(b *state.Block, prefixes []netip.Prefix) *record.Error {
	n := t.Tenants.Named(0, t.Tenant)
	for ; b != nil; b = t.Blocks.Named(b.Space, b.Parent) {
		limit := b.TenantQuota
		if n != nil && n.BlockQuota(b.Name) != nil {
			limit = n.BlockQuota(b.Name)
		}
		if limit == nil {
			continue
		}
		t.work += 4 * (len(b.Prefixes) + len(prefixes))
		before, after := t.CarvedFrom(b, t.Tenant, prefixes)
		if after.Cmp(limit) > 0 && after.Cmp(before) > 0 {
			return record.Exhausted.Errorf(record.ReasonQuotaExceeded,
				"tenant %q would have %s addresses of %s, but its quota is %s; delete a subnet, or have it raised", t.Tenant, after, b,
				limit)
		}
	}
	return nil
}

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
