package converge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file finds each record of the files its counterpart in the cluster.

func isBuiltIn(space string) bool {
	return space == planfile.DefaultSpace || space == planfile.PublicSpace
}

func (k *comparison) pairAll(ctx context.Context) (*allotv1.ResponseHeader, error) {
	listed := map[string]map[planfile.Kind][]*planfile.Item{}
	for _, it := range k.plan.Items {
		if listed[it.Space] == nil {
			listed[it.Space] = map[planfile.Kind][]*planfile.Item{}
		}
		listed[it.Space][it.Kind] = append(listed[it.Space][it.Kind], it)
	}
	spaces, header, err := k.listSpaces(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(spaces, func(space proto.Message) bool { return planfile.NameOf(space) == planfile.DefaultSpace }) {
		spaces = append(spaces, &allotv1.Space{Name: planfile.DefaultSpace}) // of a tenant that has nothing yet
	}
	k.spaces = pair(planfile.Space, "", listed[""][planfile.Space], spaces)
	for _, space := range k.spaces {
		name, items := space.name(), map[planfile.Kind][]*item{}
		for _, kind := range planfile.Kinds[1:] {
			var old []proto.Message
			if space.old != nil {
				if old, err = k.listKind(ctx, planfile.NameOf(space.old), kind, listed[name][kind]); err != nil {
					return nil, err
				}
			}
			items[kind] = pair(kind, name, listed[name][kind], old)
		}
		k.items[name] = items
		k.settleSpace(space)
		k.settle(items)
		if err := k.checkAttachments(ctx, space, items[planfile.Address]); err != nil {
			return nil, err
		}
	}
	return header, nil
}

// placeOf returns the CIDRs by which a block or a subnet is known under any name, or "".
func placeOf(record proto.Message) string {
	return strings.Join(planfile.Texts(planfile.OwnPrefixes(record)), " ")
}

// pair goes by CIDR, then by renamedFrom, then by name. What is left of the cluster's records follows those of the files.
func pair(kind planfile.Kind, space string, listed []*planfile.Item, records []proto.Message) (items []*item) {
	byName, byPlace, taken := map[string]proto.Message{}, map[string][]proto.Message{}, map[proto.Message]bool{}
	for _, old := range records {
		labels := planfile.LabelsOf(old)
		if a, ok := old.(*allotv1.Allocation); ok && labels[apitext.InstanceLabel] != a.GetOwner() && !strings.Contains(managerOf(a), ":") {
			delete(labels, apitext.ManagedByLabel) // It has been transferred, with its labels.
		}
		delete(labels, apitext.InstanceLabel)
		byName[planfile.NameOf(old)] = old
		if place := placeOf(old); place != "" {
			byPlace[place] = append(byPlace[place], old)
		}
	}
	places, carved := map[string]int{}, map[string]bool{}
	for _, source := range listed {
		items = append(items, &item{kind: kind, space: space, source: source, want: proto.Clone(source.Record)})
		places[placeOf(source.Record)]++
		carved[planfile.NameOf(source.Record)] = placeOf(source.Record) == ""
	}
	for _, find := range []func(*item) proto.Message{
		func(it *item) proto.Message {
			// A block and its child may have the same prefixes. Only their names tell those apart.
			place := placeOf(it.want)
			if len(byPlace[place]) != 1 || places[place] != 1 {
				return nil
			}
			// A CIDR that looks free in the files must not take what was carved there for another.
			if name := planfile.NameOf(byPlace[place][0]); carved[name] && name != it.source.RenamedFrom {
				return nil
			}
			return byPlace[place][0]
		},
		func(it *item) proto.Message {
			if byName[it.name()] != nil || kind == planfile.Space && isBuiltIn(it.source.RenamedFrom) {
				return nil
			}
			return byName[it.source.RenamedFrom]
		},
		func(it *item) proto.Message { return byName[it.name()] },
	} {
		for _, it := range items {
			if it.old != nil {
				continue
			}
			if old := find(it); old != nil && !taken[old] {
				it.old, taken[old] = old, true
			}
		}
	}
	for _, old := range records {
		if !taken[old] {
			items = append(items, &item{kind: kind, space: space, old: old})
		}
	}
	return items
}

// followRenames has the cluster's records refer to others as they will once those are renamed.
func followRenames(items map[planfile.Kind][]*item) {
	names := map[planfile.Kind]map[string]string{}
	for kind, list := range items {
		names[kind] = map[string]string{}
		for _, it := range having(list, (*item).isRenamed) {
			names[kind][planfile.NameOf(it.old)] = it.name()
		}
	}
	follow := func(kind planfile.Kind, references ...*string) {
		for _, name := range references {
			*name = cmp.Or(names[kind][*name], *name)
		}
	}
	for _, it := range slices.Concat(items[planfile.Network], items[planfile.Block], items[planfile.Subnet]) {
		switch old := it.old.(type) {
		case *allotv1.Subnet:
			follow(planfile.Policy, &old.Policy)
			follow(planfile.Network, &old.Network)
			follow(planfile.Pool, &old.VlanPool, &old.VniPool)
			dropNetworksTags(old)
		case *allotv1.Network:
			follow(planfile.Pool, &old.VlanPool, &old.VniPool)
			for _, rule := range growthRules(old) {
				follow(planfile.Block, &rule.GrowFrom)
				follow(planfile.Policy, &rule.GrowPolicy)
			}
		case *allotv1.Block:
			if old.GetGrowth() != nil {
				follow(planfile.Block, &old.Growth.GrowFrom)
			}
		}
	}
}

// dropNetworksTags takes from a subnet the numbers that it only shows.
func dropNetworksTags(subnet *allotv1.Subnet) {
	if subnet.GetNetwork() != "" {
		subnet.Vlan, subnet.VlanPool, subnet.Vni, subnet.VniPool = 0, "", 0, ""
	}
}

func growthRules(record proto.Message) (rules []*allotv1.NetworkGrowth) {
	network, _ := record.(*allotv1.Network)
	for _, rule := range []*allotv1.NetworkGrowth{network.GetIpv4Growth(), network.GetIpv6Growth()} {
		if rule != nil {
			rules = append(rules, rule)
		}
	}
	return rules
}
