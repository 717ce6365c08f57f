package fsm

import (
	"cmp"
	"iter"
	"slices"
)

// Exported is one of a tenant's records, and the name of its space.
type Exported struct {
	Space string
	// Record points at a Host, Space, Network, Policy, Block, Subnet, Allocation, Reservation,
	// Claim or Tenant.
	Record any
	// Link is that of an allocation's or a reservation's subnet.
	Link *Link
}

// Export yields the tenant's plan and holdings in some spaces, or with none named everything.
// A record follows those that it needs. Call it on a frozen state.
func (v *View) Export(names []string) (iter.Seq[Exported], *Error) {
	whole := len(names) == 0
	spaces, _ := v.Spaces(Page{Limit: v.spaces.len() + 1})
	for _, name := range names {
		if _, err := v.SpaceNamed(name); err != nil {
			return nil, err
		}
	}
	spaces = slices.DeleteFunc(spaces, func(s *Space) bool { return !whole && !slices.Contains(names, s.Name) })
	return func(yield func(Exported) bool) {
		e := &exporter{View: v, yield: yield}
		if whole {
			exportAll(e, v.hosts.all())
		}
		for _, stage := range []func(*Space){e.plan, e.allocations(false), e.allocations(true), e.pledges} {
			for _, space := range spaces {
				e.name = space.Name
				stage(space)
			}
		}
		// Quotas come last: they name blocks, and may be below what is held.
		if tenant := v.tenants.named(0, v.Tenant); whole && tenant != nil {
			e.emit(tenant, nil)
		}
	}, nil
}

type exporter struct {
	*View
	yield   func(Exported) bool
	name    string
	stopped bool
}

func (e *exporter) emit(record any, link *Link) bool {
	e.stopped = e.stopped || !e.yield(Exported{Space: e.name, Record: record, Link: link})
	return !e.stopped
}

func exportAll[T any](e *exporter, records iter.Seq[*T]) {
	for r := range records {
		if !e.emit(r, nil) {
			return
		}
	}
}

// concerns leaves out what a cluster admin sees of other tenants.
func (e *exporter) concerns(m *Meta) bool {
	return e.sees(m) && (m.Tenant == "" || m.Tenant == e.Tenant)
}

func concerning[T any, P named[T]](e *exporter, c *catalog[T, P], space *Space) iter.Seq[*T] {
	return filter(c.after(space.ID, ""), func(r *T) bool { return space.ID != 0 && e.concerns(P(r).meta()) })
}

func (e *exporter) plan(space *Space) {
	if space.Name != Public {
		e.emit(space, nil)
	}
	exportAll(e, concerning(e, &e.networks, space))
	exportAll(e, concerning(e, &e.policies, space))
	depth := func(b *block) (levels int) {
		for ; b != nil; b = e.blocks.named(b.Space, b.Parent) {
			levels++
		}
		return levels
	}
	for _, b := range slices.SortedStableFunc(concerning(e, &e.blocks, space), func(a, b *block) int { return depth(a) - depth(b) }) {
		out := b.Block
		if parent := e.blocks.named(b.Space, b.Parent); parent != nil && !e.concerns(&parent.Meta) {
			out.Parent = ""
		}
		e.emit(&out, nil)
	}
	// A network tries its older subnets first, so their order is part of the plan.
	for _, n := range slices.SortedFunc(concerning(e, &e.subnetsByName, space), func(a, b *subnet) int { return cmp.Compare(a.Since, b.Since) }) {
		e.emit(&n.Subnet, nil)
	}
}

func (e *exporter) allocations(floating bool) func(*Space) {
	return func(space *Space) {
		e.allocationsByAddr.walk(&Allocation{Space: space.ID}, func(a *Allocation) bool { return a.Space == space.ID }, func(a *Allocation) bool {
			return a.Tenant != e.Tenant || a.Floating != floating || e.emit(a, e.subnetContaining(a.Space, a.Address).link)
		})
	}
}

func (e *exporter) pledges(space *Space) {
	e.reservationsByAddr.walk(&Reservation{Space: space.ID}, func(r *Reservation) bool { return r.Space == space.ID }, func(r *Reservation) bool {
		return r.Tenant != e.Tenant || e.emit(r, e.subnetContaining(r.Space, r.Address).link)
	})
	exportAll(e, e.claims.span(&Claim{Space: space.ID, Holder: Holder{Tenant: e.Tenant}}, func(c *Claim) bool {
		return c.Space == space.ID && c.Tenant == e.Tenant
	}))
}
