package query

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// SubnetLoad is how full one subnet is, named for someone who sees all tenants.
type SubnetLoad struct {
	*record.Subnet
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
		*state.Subnet
		fullness float64
	}
	var all []ranked
	for n := range s.Subnets.All() {
		if total, _ := n.Pool.Total().Float64(); n.Draining || total <= 2 {
			continue
		}
		taken := float64(n.Used + n.Cooling)
		free, _ := n.Pool.Available().Float64()
		all = append(all, ranked{n, taken / max(1, taken+free)})
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.fullness, a.fullness), cmp.Compare(b.Used, a.Used), cmp.Compare(a.Since, b.Since))
	})

	loads := make([]SubnetLoad, min(limit, len(all)))
	for i, n := range all[:len(loads)] {
		loads[i] = SubnetLoad{
			Subnet: &n.Subnet.Subnet, TenantName: s.OwnerOf(&n.Meta), SpaceName: s.SpaceWithID(n.Space).Name,
			Usage: subnetUsage(n.Subnet), Fullness: n.fullness,
		}
	}
	return loads
}
