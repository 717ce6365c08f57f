package importfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	maxVLAN = 4094
	// vlanPool is that of the VLANs which a list puts in no group.
	vlanPool = "vlans"
)

// vlanCell matches "110", "VLAN 110" and NetBox's "Office (110)".
var vlanCell = regexp.MustCompile(`^(?i:vlan)?[\s-]*(\d+)(?:[.,]00?)?$|\((\d+)\)$`)

// parseVLAN returns zero for what is none.
func parseVLAN(text string) uint32 {
	if match := vlanCell.FindStringSubmatch(text); match != nil {
		if vlan, err := parseWhole(match[1]+match[2], 1, maxVLAN); err == nil {
			return uint32(vlan)
		}
	} else if vlan, err := parseWhole(text, 1, maxVLAN); err == nil {
		return uint32(vlan)
	}
	return 0
}

// readVLAN returns that of a subnet's row. The column stays a label too, since it may have the VLAN's name.
func (r *row) readVLAN() uint32 {
	text := cmp.Or(r.under("vlanid"), r.under("vlan"))
	vlan := parseVLAN(text)
	if vlan == 0 && text != "" {
		r.noteRow("VLANs that are only a label, since they are no number from 1 to 4094")
	}
	return vlan
}

// vlanList reads a table of VLANs without prefixes. Each becomes a network that has its number from a pool: one for each group or site.
var vlanList = &tableSource{
	titles: [][]string{
		{"vlanid", "name"}, {"vlanid", "vlanname"}, {"vlanid", "description"}, {"vlanid", "vlan"}, {"vlanid", "status"},
		{"vlan", "name"}, {"vlan", "vlanname"}, {"vlan", "description"}, {"number", "name", "domain"},
	},
	read: func(s *recordSet, cell func(...string) string) {
		text := cell("vlanid", "vlan", "number")
		vlan, title := parseVLAN(text), cell("name", "vlanname")
		if title == "" && cell("vlanid") != "" {
			title = cell("vlan")
		}
		switch {
		case vlan == 0:
			s.problem("%s is no VLAN: write a number from 1 to %d", quote(text), maxVLAN)
			return
		case slices.Contains(freeWords, fold(cell("status"))):
			s.passOver("rows passed over, since their status says that they are free")
			return
		}
		network := &allotv1.Network{Vlan: vlan, Labels: map[string]string{}}
		network.Description, _ = cutAt(asDescription(cell("description")+"\n\n"+cell(remarkTitles...)), maxDescriptionBytes)
		for key, titles := range map[string][]string{
			"vlan-group": {"vlangroup", "group", "vlangroupname", "vlandomain", "l2domain", "domain"},
			"site":       {"site", "location", "scope"},
			"status":     {"status"}, "role": {"role"}, "tenant": {"tenant"},
		} {
			if value := cell(titles...); value != "" {
				network.Labels[key] = oneLine(value)
			}
		}
		if title != toName(title) {
			network.Labels["name"] = oneLine(title)
		}
		s.addVLAN(network, toName(title))
	},
}

func (s *recordSet) addVLAN(network *allotv1.Network, name string) {
	group := toName(cmp.Or(network.GetLabels()["vlan-group"], network.GetLabels()["site"]))
	network.VlanPool, _ = cutAt(cmp.Or(group, vlanPool), maxNameBytes)
	pool := identity{kind: "pool", name: network.GetVlanPool()}
	if _, known := s.declared[pool]; !known {
		s.declared[pool] = declaration{}
		s.add(&allotv1.Record{Kind: &allotv1.Record_Pool{Pool: &allotv1.Pool{
			Name: network.GetVlanPool(), Kind: "vlan", Ranges: []string{fmt.Sprint("1-", maxVLAN)},
		}}})
		s.notes.add("VLAN pools, each with a network for every VLAN in it", network.GetVlanPool())
	}
	number := strconv.Itoa(int(network.GetVlan()))
	place := identity{kind: "vlan", space: network.GetVlanPool(), name: number}
	if first, again := s.declared[place]; again && first.text == name {
		s.noteRow("repeated rows passed over")
		return
	} else if again {
		s.problem("VLAN %s is also on %s: keep one, or give each a Site or a VLAN group", number, first.at.relativeTo(s.at))
		return
	}
	s.declared[place] = declaration{text: name, at: s.at}
	network.Name = cmp.Or(name, "vlan-"+number)
	if _, taken := s.declared[identity{kind: "vlan name", name: network.GetName()}]; taken {
		mark := toName(fmt.Sprintf("%.24s %s", group, number))
		network.Name, _ = cutAt(network.GetName(), maxNameBytes-len(mark)-1)
		network.Name += "-" + mark
	}
	s.declared[identity{kind: "vlan name", name: network.GetName()}] = declaration{}
	s.add(&allotv1.Record{Kind: &allotv1.Record_Network{Network: network}})
}
