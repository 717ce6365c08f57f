package query

import (
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// PoolStatus is a pool with its usage.
type PoolStatus struct {
	*record.Pool
	Usage record.PoolUsage
}

// NumberUse is a record that has a number.
type NumberUse = state.NumberUse

// GetPool returns a pool that the caller sees.
func (v *View) GetPool(name string) (PoolStatus, *record.Error) {
	p, err := Find(v, v.Pools, name)
	if err != nil {
		return PoolStatus{}, err
	}
	return PoolStatus{Pool: p, Usage: v.UsageOfPool(p)}, nil
}

// ListPools returns a page of the pools that the caller sees, and whether more follow.
func (v *View) ListPools(page Page) (pools []PoolStatus, more bool) {
	found, more := List[record.Pool](v, page)
	for _, p := range found {
		pools = append(pools, PoolStatus{Pool: p, Usage: v.UsageOfPool(p)})
	}
	return pools, more
}

// HolderOfNumber returns nil if the number is free. If the caller may not see its holder, only the number is set.
func (v *View) HolderOfNumber(p *record.Pool, number uint64) (*NumberUse, *record.Error) {
	if !p.Contains(number) {
		return nil, OutsidePool(p, number)
	}
	u := seq.First(v.UsesIn(p, new(int), record.NumberRange{First: number, Last: number}))
	if u != nil && !v.SeesUse(u) {
		u = &NumberUse{Kind: u.Kind, Number: number}
	}
	return u, nil
}

// OutsidePool refuses a number that a pool lacks.
func OutsidePool(p *record.Pool, number uint64) *record.Error {
	return record.Invalid.Errorf(record.ReasonOutsidePool,
		"%s is not in %s; give one of its numbers, or add to its ranges", p.Kind.Describe(number), p)
}

// SeesUse reports whether the caller may know who has a number.
func (v *View) SeesUse(u *NumberUse) bool {
	switch r := u.Record.(type) {
	case *record.Allocation:
		return v.SeesHolding(r.Space, r.Address, r.Holder)
	case *record.Reservation:
		return v.SeesHolding(r.Space, r.Address, r.Holder)
	case *record.Claim:
		return (r.Tenant == v.Tenant || v.Admin) && v.ReachesRecord(r)
	}
	if u.By == v.Subnets.Kind {
		return v.Sees(v.Subnets.Named(u.Space, u.Name))
	}
	return v.Sees(v.Networks.Named(u.Space, u.Name))
}
