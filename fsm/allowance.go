package fsm

import "github.com/allot-ipam/allot/fsm/command"

// spending is what the commands of the current entry have cost.
type spending struct {
	total    command.Cost
	byTenant map[string]command.Cost
}

func (s *spending) reset() {
	s.total = command.Cost{}
	clear(s.byTenant)
}

func (s *spending) add(tenant string, c command.Cost) {
	own := s.byTenant[tenant]
	s.byTenant[tenant] = command.Cost{Work: own.Work + c.Work, Bytes: own.Bytes + c.Bytes}
	s.total = command.Cost{Work: s.total.Work + c.Work, Bytes: s.total.Bytes + c.Bytes}
}

// exhausts spares the cluster's own commands, which have no tenant and nobody to send them again.
func (s *spending) exhausts(tenant string) bool {
	return tenant != "" && s.total.Reaches(command.TenantAllowance) &&
		(s.total.Reaches(command.EntryAllowance) || s.byTenant[tenant].Reaches(command.TenantAllowance))
}
