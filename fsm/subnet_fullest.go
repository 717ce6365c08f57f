package fsm

import (
	"cmp"
	"slices"
)

// SubnetLoad is how full one subnet is, named for someone who sees all tenants.
type SubnetLoad struct {
	*Subnet
	// TenantName is empty for a public subnet that is assigned to no tenant.
	TenantName, SpaceName string
	Usage                 Usage
	// Fullness is the share of the used, cooling and free addresses that is not free.
	Fullness float64
}

// Fullest returns up to limit subnets of all tenants, the fullest first. It leaves
// out those whose running out is no news: draining ones, and links of one or two
// addresses. It visits every subnet, so call it on a frozen state.
func (s *State) Fullest(limit int) []SubnetLoad {
	type ranked struct {
		*subnet
		fullness float64
	}
	var all []ranked
	for n := range s.subnetsByName.all() {
		if total, _ := n.pool.Total().Float64(); n.Draining || total <= 2 {
			continue
		}
		taken := float64(n.used + n.cooling)
		free, _ := n.pool.Available().Float64()
		all = append(all, ranked{n, taken / max(1, taken+free)})
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.fullness, a.fullness), cmp.Compare(b.used, a.used), cmp.Compare(a.Since, b.Since))
	})

	tenants, spaces := map[SpaceID]string{}, map[SpaceID]*Space{}
	for tenant := range s.tenants.all() {
		tenants[tenant.Home] = tenant.Name
	}
	for space := range s.spaces.all() {
		spaces[space.ID] = space
	}
	loads := make([]SubnetLoad, min(limit, len(all)))
	for i, n := range all[:len(loads)] {
		space := spaces[n.Space]
		loads[i] = SubnetLoad{Subnet: &n.Subnet, TenantName: n.Tenant, SpaceName: space.Name, Usage: n.usage(), Fullness: n.fullness}
		if n.Space != publicSpace {
			loads[i].TenantName = tenants[space.Space]
		}
	}
	return loads
}
