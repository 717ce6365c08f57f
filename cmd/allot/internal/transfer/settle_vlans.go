package transfer

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// settleVLANs gives subnets the VLANs that their rows name. Where that would be a guess, only the label says it.
func (s *settler) settleVLANs(in *space) {
	subnets := slices.DeleteFunc(slices.Clone(in.sorted), func(p *prefix) bool {
		return !p.isLoose() || p.hint.VLAN == 0 || p.oldSubnet != nil && (!s.Update || p.oldSubnet.GetVlan() == p.hint.VLAN)
	})
	if len(subnets) == 0 {
		return
	}
	networks := map[string]*allotv1.Network{}
	for _, e := range in.networks {
		if old := networks[e.GetNetwork().GetName()]; old.GetVlan() == 0 {
			networks[e.GetNetwork().GetName()] = e.GetNetwork()
		}
	}
	for _, old := range list(s, s.Networks, in) {
		if planned := networks[old.GetName()]; planned == nil || planned.GetVlan() == 0 && (old.GetVlan() != 0 || !s.Update) {
			networks[old.GetName()] = old
		}
	}
	carriers := map[uint32][]string{}
	for name, network := range networks {
		carriers[network.GetVlan()] = append(carriers[network.GetVlan()], name)
	}
	pools, given := slices.Concat(in.pools, list(s, s.Pools, in)), map[uint32]bool{}
	for _, p := range subnets {
		e, vlan := p.subnets[0], p.hint.VLAN
		subnet, network := e.GetSubnet(), networks[e.GetSubnet().GetNetwork()]
		switch covering := poolsWith(pools, vlan); {
		case network.GetVlan() == vlan:
		case network == nil && p.oldSubnet.GetNetwork() == "" && len(carriers[vlan]) == 1:
			subnet.Network = carriers[vlan][0]
			s.count(e.file, "subnets that joined the network of their VLAN")
		case network.GetVlan() != 0 || network == nil && p.oldSubnet.GetNetwork() != "" || covering > 1 ||
			covering == 1 && (given[vlan] || len(carriers[vlan]) > 0):
			s.count(e.file, "subnets whose VLAN is only a label, since it is another's, is in several pools, or is not their network's")
		case network != nil:
			network.Vlan, given[vlan] = vlan, true
		default:
			subnet.Vlan, given[vlan] = vlan, true
		}
	}
}

func poolsWith(pools []*allotv1.Pool, vlan uint32) int {
	names := map[string]bool{}
	for _, pool := range pools {
		for _, span := range pool.GetRanges() {
			numbers, err := record.ParseNumberRange(span)
			if err == nil && pool.GetKind() == "vlan" && numbers.First <= uint64(vlan) && uint64(vlan) <= numbers.Last {
				names[pool.GetName()] = true
			}
		}
	}
	return len(names)
}
