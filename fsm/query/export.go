package query

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Exported is one of a tenant's records, and the name of its space.
type Exported struct {
	Space string
	// Record points at a type of package record.
	Record any
	// Subnet is that of an allocation or a reservation.
	Subnet *record.SubnetInfo
	// Last is the address that a subnet's strategy chose last, if any.
	Last netip.Addr
}

// Export yields the tenant's plan and holdings in some spaces, or with none named everything.
// A record follows those that it needs. Call it on a frozen state.
func (v *View) Export(names []string) (iter.Seq[Exported], *record.Error) {
	whole := len(names) == 0
	spaces, _ := v.ListSpaces(Page{Limit: v.Spaces.Len() + 1})
	for _, name := range names {
		if _, err := v.GetSpace(name); err != nil {
			return nil, err
		}
	}
	spaces = slices.DeleteFunc(spaces, func(s *record.Space) bool { return !whole && !slices.Contains(names, s.Name) })
	return func(yield func(Exported) bool) {
		e := &exporter{View: v, yield: yield}
		if whole {
			exportAll(e, v.Hosts.All())
		}
		stages := []func(*record.Space){e.plan, e.allocations(false), e.allocations(true), e.reservationsAndClaims, e.cooldowns}
		for _, stage := range stages {
			for _, space := range spaces {
				e.name = space.Name
				stage(space)
			}
		}
		// Quotas come last: they name blocks, and may be below what is held.
		if tenant := v.Tenants.Named(0, v.Tenant); whole && tenant != nil && v.Limits == nil {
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

func (e *exporter) emit(r any, subnet *record.SubnetInfo) bool {
	return e.emitItem(Exported{Record: r, Subnet: subnet})
}

func (e *exporter) emitItem(item Exported) bool {
	item.Space = e.name
	e.stopped = e.stopped || e.ReachesRecord(item.Record) && !e.yield(item)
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
func (e *exporter) concerns(m *record.Meta) bool {
	return (m.Shared || e.owns(m)) && (m.Tenant == "" || m.Tenant == e.Tenant)
}

func (e *exporter) plan(space *record.Space) {
	if space.Name != record.Public {
		e.emit(space, nil)
	}
	var blocks []*state.Block
	var subnets []*state.Subnet
	var regions []*record.Region
	for _, r := range e.PlanOf(space.ID, e.concerns) {
		switch r := r.(type) {
		case *state.Block:
			blocks = append(blocks, r)
		case *state.Subnet:
			subnets = append(subnets, r)
		case *record.Region:
			regions = append(regions, r)
		default:
			e.emit(r, nil)
		}
	}
	depth := func(b *state.Block) (levels int) {
		for ; b != nil; b = e.Blocks.Named(b.Space, b.Parent) {
			levels++
		}
		return levels
	}
	slices.SortStableFunc(blocks, func(a, b *state.Block) int { return depth(a) - depth(b) })
	for _, b := range blocks {
		out := b.Block
		if parent := e.Blocks.Named(b.Space, b.Parent); parent != nil && (!e.concerns(&parent.Meta) || !e.reaches(parent)) {
			out.Parent = ""
		}
		e.emit(&out, nil)
	}
	// A network tries its older subnets first, so their order is part of the plan.
	slices.SortFunc(subnets, func(a, b *state.Subnet) int {
		return cmp.Or(a.CompareAge(&b.Subnet), a.Prefix.Compare(b.Prefix))
	})
	for _, n := range subnets {
		item := Exported{Record: &n.Subnet}
		if e.owns(&n.Meta) && n.Prefix.Contains(n.Last) { // In a shared subnet it may be another tenant's address.
			item.Last = n.Last
		}
		e.emitItem(item)
	}
	exportAll(e, slices.Values(regions))
}

func (e *exporter) allocations(floating bool) func(*record.Space) {
	return func(space *record.Space) {
		for a := range e.AllocationsOfSpace(space.ID) {
			if a.Tenant == e.Tenant && a.Floating == floating && !e.emit(a, e.SubnetContaining(a.Space, a.Address).Info) {
				return
			}
		}
	}
}

func (e *exporter) reservationsAndClaims(space *record.Space) {
	for _, ranges := range []bool{false, true} { // A range would keep others from pinning addresses in it.
		e.Reservations.Walk(&record.Reservation{Space: space.ID}, func(r *record.Reservation) bool {
			return r.Space == space.ID &&
				(r.IsRange() != ranges || r.Tenant != e.Tenant || e.emit(r, e.SubnetContaining(r.Space, r.Address).Info))
		})
	}
	exportAll(e, e.Claims.Span(&record.Claim{Space: space.ID, Holder: record.Holder{Tenant: e.Tenant}}, func(c *record.Claim) bool {
		return c.Space == space.ID && c.Tenant == e.Tenant
	}))
}

// cooldowns leaves out those in the public space whose subnet is gone, or has passed to another tenant.
func (e *exporter) cooldowns(space *record.Space) {
	for c := range e.CooldownsOfTenantIn(space.ID, e.Tenant) {
		n := e.SubnetContaining(c.Space, c.Address)
		if (c.Space != record.PublicSpace || n != nil && e.concerns(&n.Meta)) && !e.emit(c, nil) {
			return
		}
	}
}
