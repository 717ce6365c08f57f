package importfile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// sharedRoles are those with which NetBox lets an address be listed once for each device.
var sharedRoles = strings.Fields("anycast vip vrrp hsrp glbp carp")

// share makes group a shared address with next's holder as a member, if both have the same one of those roles.
func share(group, next *allotv1.Allocation) bool {
	role := strings.ToLower(group.GetLabels()["role"])
	if !slices.Contains(sharedRoles, role) || next.GetLabels()["role"] != group.GetLabels()["role"] {
		return false
	}
	join := func(a *allotv1.Allocation) {
		member := &allotv1.Sharer{Owner: a.GetOwner(), Interface: a.GetInterface()}
		if !slices.ContainsFunc(group.GetMembers(), func(m *allotv1.Sharer) bool { return proto.Equal(m, member) }) {
			group.Members = append(group.Members, member)
		}
	}
	if len(group.GetMembers()) == 0 {
		join(group)
	}
	join(next)
	labels, members := group.GetLabels(), group.GetMembers()
	maps.DeleteFunc(labels, func(key, value string) bool { return next.GetLabels()[key] != value })
	for field, value := range group.ProtoReflect().Range {
		if !value.Equal(next.ProtoReflect().Get(field)) {
			group.ProtoReflect().Clear(field)
		}
	}
	group.Owner, group.Interface, group.Labels, group.Members = role+":"+group.GetAddress(), "", labels, members
	return true
}

// vlanCell matches "110", "VLAN 110" and NetBox's "Office (110)".
var vlanCell = regexp.MustCompile(`^(?i:vlan)?\s*(\d+)$|\((\d+)\)$`)

// readVLANs gives subnets, or their networks, the VLANs that their labels name. It follows findBlocks, since a block has none.
func (s *recordSet) readVLANs() {
	networks := map[identity]*allotv1.Network{}
	for _, row := range s.rows {
		if n := row.record.GetNetwork(); n != nil {
			networks[identity{space: n.GetSpace(), name: n.GetName()}] = n
		}
	}
	for _, p := range s.prefixes {
		subnet := s.rows[p.row].record.GetSubnet()
		text := cmp.Or(subnet.GetLabels()["vlan-id"], subnet.GetLabels()["vlan"])
		if text == "" || p.explicit {
			continue
		}
		if !s.options.VLANs {
			s.notes.add("the VLAN is only a label, which pools do not count; --vlans makes it the subnet's VLAN too", "")
			return
		}
		s.at = s.place(s.rows[p.row])
		var vlan uint64
		if match := vlanCell.FindStringSubmatch(text); match != nil {
			vlan, _ = strconv.ParseUint(match[1]+match[2], 10, 32) // One that is too long reads as the largest.
		}
		switch network := networks[identity{space: subnet.GetSpace(), name: subnet.GetNetwork()}]; {
		case vlan < 1 || vlan > 4094:
			s.problem(`%s is no VLAN: write a number from 1 to 4094, as "110" or "Office (110)", or empty the cell`, quote(text))
		case network == nil:
			subnet.Vlan = uint32(vlan)
		case network.GetVlan() != 0 && network.GetVlan() != uint32(vlan):
			s.problem("network %s has VLAN %d here and %d on another row: correct one, or give each its own network",
				quote(network.GetName()), vlan, network.GetVlan())
		default:
			network.Vlan = uint32(vlan)
		}
	}
}
