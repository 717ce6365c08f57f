package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The shapes in this file grow in subnets.

const wideNetwork, narrowNetwork = "wide", "narrow"

func subnetName(i int) string { return fmt.Sprintf("net-%06d", i) }

func createSubnet(subnet *allotv1.Subnet) *allotv1.Operation {
	return &allotv1.Operation{Request: &allotv1.Operation_CreateSubnet{CreateSubnet: &allotv1.CreateSubnetRequest{Subnet: subnet}}}
}

// addFullSubnets makes count subnets on a new network, from the number first on, and takes the one usable address of each.
func (n *sizedNode) addFullSubnets(ctx context.Context, network string, first, count int, labels map[string]string) error {
	if _, err := n.system.API().CreateNetwork(ctx, &allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: network}}); err != nil {
		return err
	}
	_, err := n.transact(ctx, nil, count, func(i int) *allotv1.Operation {
		cidr := netip.PrefixFrom(system.NthAddress(uint32(4*(first+i))), 30)
		return createSubnet(&allotv1.Subnet{Name: subnetName(first + i), Cidr: cidr.String(), Network: network, Labels: labels})
	})
	if err != nil {
		return err
	}
	return keepMany(ctx, n.target, count, func(i int, request *allotv1.AllocateRequest) { request.Subnet = subnetName(first + i) })
}

func fullNetwork() shape {
	const last = "10.255.0.0/16"
	return shape{
		name: "network", title: "A network whose earlier subnets are all full", small: 1000, units: "subnets", cidr: asideSubnet,
		build: func(ctx context.Context, n *sizedNode) error {
			if err := n.addFullSubnets(ctx, wideNetwork, 0, n.size-1, nil); err != nil {
				return err
			}
			subnet := &allotv1.Subnet{Name: subnetName(n.size), Cidr: last, Network: wideNetwork}
			_, err := n.system.API().CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: subnet})
			return err
		},
		steps: []step{{"Allocating on a network", allocateOnNetwork}},
	}
}

func allocateOnNetwork(_ context.Context, n *sizedNode) (job, error) {
	var held []holding
	return job{do: func(ctx context.Context) (err error) {
		held, err = allocateBatch(ctx, n.target, stepsAtOnce, func(_ int, request *allotv1.AllocateRequest) {
			request.Subnet, request.Network = "", wideNetwork
		})
		for _, h := range held {
			err = errors.Join(err, n.Borrow(h.address, h.owner))
		}
		return err
	}, undo: func(ctx context.Context) error {
		return giveAllBack(ctx, n.target, held)
	}}, nil
}

func widePlan() shape {
	common, rare := map[string]string{"site": "old"}, map[string]string{"site": "new"}
	subnetsBy := func(labels map[string]string) lister {
		return func(ctx context.Context, n *sizedNode, size int, token string) (int, string, error) {
			request := &allotv1.ListSubnetsRequest{Labels: labels, PageSize: uint32(size), PageToken: token}
			page, err := n.system.API().ListSubnets(ctx, request)
			return len(page.GetSubnets()), page.GetNextPageToken(), err
		}
	}
	wide := allocationsBy(&allotv1.ListAllocationsRequest{Network: wideNetwork})
	narrow := allocationsBy(&allotv1.ListAllocationsRequest{Network: narrowNetwork})
	return shape{
		name: "plan", title: "Pages of a large plan", small: 1000, units: "subnets", cidr: asideSubnet,
		build: func(ctx context.Context, n *sizedNode) error {
			if err := n.addFullSubnets(ctx, wideNetwork, 0, n.size, common); err != nil {
				return err
			}
			return n.addFullSubnets(ctx, narrowNetwork, n.size, pageSize, rare)
		},
		steps: []step{
			firstPage("A network's first page of allocations", wide),
			latePage("A network's late page of allocations", wide),
			firstPage("The allocations of a network of the last ten subnets", narrow),
			latePage("A late page of subnets by a common label", subnetsBy(common)),
			firstPage("Subnets by a label of the last ten", subnetsBy(rare)),
		},
	}
}

// A carver is a tenant that takes subnets from a public block, and the prefixes that it has been given.
type carver struct {
	*sizedNode
	given map[string]string // names by prefix
}

const (
	publicBlock  = "internet"
	carvedLength = 28
)

var publicScope = &allotv1.TransactRequest{Tenant: "carver", Space: "public"}

func carvedBlock() shape {
	carvers := map[*sizedNode]carver{}
	return shape{
		name: "quota", title: "A public block with a quota", small: 1000, units: "subnets", cidr: asideSubnet,
		build: func(ctx context.Context, n *sizedNode) error {
			carvers[n] = carver{n, map[string]string{}}
			return carvers[n].build(ctx)
		},
		steps: []step{{"A carve under a quota", func(_ context.Context, n *sizedNode) (job, error) {
			c := carvers[n]
			return job{do: func(ctx context.Context) error { return c.carve(ctx, n.size, stepsAtOnce) }, undo: c.deleteLatest}, nil
		}}},
		check: func(ctx context.Context, n *sizedNode) error { return carvers[n].checkSubnets(ctx) },
	}
}

// build leaves room in the quota for one job, and makes sure that the quota is in force.
func (c carver) build(ctx context.Context) error {
	api := c.system.API()
	if _, err := api.CreateTenant(ctx, &allotv1.CreateTenantRequest{Tenant: &allotv1.Tenant{Name: publicScope.Tenant}}); err != nil {
		return err
	}
	block := &allotv1.Block{Name: publicBlock, Cidrs: []string{"100.64.0.0/10"}, Shared: true}
	if _, err := api.CreateBlock(ctx, &allotv1.CreateBlockRequest{Space: publicScope.Space, Block: block}); err != nil {
		return err
	}
	if err := c.carve(ctx, 0, c.size); err != nil {
		return err
	}
	block = &allotv1.Block{Name: publicBlock, TenantQuota: fmt.Sprint((c.size + stepsAtOnce) << (32 - carvedLength))}
	if _, err := api.UpdateBlock(ctx, &allotv1.UpdateBlockRequest{Space: publicScope.Space, Block: block}); err != nil {
		return err
	}
	_, err := api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{
		Tenant: publicScope.Tenant, Space: publicScope.Space, Subnet: &allotv1.Subnet{Name: "excess", Block: publicBlock, PrefixLength: 16},
	})
	if connect.CodeOf(err) != connect.CodeResourceExhausted {
		return errors.Join(errors.New("the quota did not refuse a carve beyond it"), err)
	}
	return nil
}

func (c carver) carve(ctx context.Context, first, count int) error {
	results, err := c.transact(ctx, publicScope, count, func(i int) *allotv1.Operation {
		return createSubnet(&allotv1.Subnet{Name: subnetName(first + i), Block: publicBlock, PrefixLength: carvedLength})
	})
	for _, result := range results {
		subnet := result.GetCreateSubnet().GetSubnet()
		if other, taken := c.given[subnet.GetCidr()]; taken {
			return fmt.Errorf("%w: %s was given to %s and to %s", load.ErrDuplicate, subnet.GetCidr(), other, subnet.GetName())
		}
		c.given[subnet.GetCidr()] = subnet.GetName()
	}
	return err
}

// deleteLatest undoes one job.
func (c carver) deleteLatest(ctx context.Context) error {
	first := subnetName(c.size)
	maps.DeleteFunc(c.given, func(_, name string) bool { return name >= first })
	_, err := c.transact(ctx, publicScope, stepsAtOnce, func(i int) *allotv1.Operation {
		request := &allotv1.DeleteSubnetRequest{Name: subnetName(c.size + i)}
		return &allotv1.Operation{Request: &allotv1.Operation_DeleteSubnet{DeleteSubnet: request}}
	})
	return err
}

func (c carver) checkSubnets(ctx context.Context) error {
	listed := map[string]string{}
	request := &allotv1.ListSubnetsRequest{Tenant: publicScope.Tenant, Space: publicScope.Space, PageSize: 1000}
	for subnet, err := range client.Items(ctx, c.system.API().ListSubnets, request, (*allotv1.ListSubnetsResponse).GetSubnets) {
		if err != nil {
			return err
		}
		if _, twice := listed[subnet.Cidr]; twice {
			return fmt.Errorf("%w: %s is listed twice", load.ErrDuplicate, subnet.Cidr)
		}
		listed[subnet.Cidr] = subnet.Name
	}
	if !maps.Equal(listed, c.given) {
		return fmt.Errorf("%w: the %d subnets that are listed are not the %d that were carved", load.ErrLost, len(listed), len(c.given))
	}
	return nil
}
