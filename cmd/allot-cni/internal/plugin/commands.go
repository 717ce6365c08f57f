package plugin

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE

func (c *call) owner() string { return owner(c.Name, c.getenv(envContainer), c.getenv(envInterface)) }

func (c *call) add(ctx context.Context) error {
	if err := c.checkNamespace(); err != nil {
		return err
	}
	args, err := parseArgs(c.getenv(envArgs))
	if err != nil {
		return err
	}
	request := c.request(c.owner())
	request.Interface, request.Labels = c.getenv(envInterface), c.labels(c.getenv(envContainer), args)
	switch requested, err := c.requested(args); {
	case err != nil:
		return err
	case len(requested) == 1:
		request.Address = requested[0].String()
	case len(requested) > 1:
		request.Network, request.Subnet, request.Family = "", "", allotv1.Family_FAMILY_UNSPECIFIED
		for _, address := range requested {
			if err := c.checkInScope(ctx, address); err != nil {
				return err
			}
			request.Addresses = append(request.Addresses, address.String())
		}
	}
	reply, err := c.allocate(ctx, request)
	if err != nil {
		return err
	}
	if err := c.checkNode(reply.GetAllocations()); err != nil {
		return err
	}
	result, err := c.IPAM.result(reply.GetAllocations())
	if err != nil {
		return err
	}
	converted, err := result.GetAsVersion(c.CNIVersion)
	if err != nil {
		return err
	}
	return converted.PrintTo(c.stdout)
}

func (c *call) request(owner string) *allotv1.AllocateRequest {
	return &allotv1.AllocateRequest{
		Owner: owner, Network: c.IPAM.Network, Subnet: c.IPAM.Subnet, Family: c.family, Host: cmp.Or(c.IPAM.Host, c.node.name),
	}
}

// allocate does without a host if none was configured and the node is not registered as one.
func (c *call) allocate(ctx context.Context, request *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error) {
	reply, err := c.api.Allocate(ctx, request)
	// To a repeat, an unknown host is a difference from what is held.
	reason := client.Reason(err)
	if c.IPAM.Host != "" || reason != allotv1.ReasonHostNotFound && reason != allotv1.ReasonHoldsOther {
		return reply, err
	}
	if reason == allotv1.ReasonHostNotFound {
		if err := c.checkNoSelector(ctx, request); err != nil {
			return nil, err
		}
	}
	request.Host = ""
	return c.api.Allocate(ctx, request)
}

// checkNoSelector is for a request that will name no host. The cluster then passes over the
// selective subnets of a network, but takes a subnet or a list of addresses as the caller's choice.
func (c *call) checkNoSelector(ctx context.Context, request *allotv1.AllocateRequest) error {
	addresses := request.GetAddresses()
	if c.IPAM.Subnet != "" {
		addresses = []string{""}
	}
	for _, address := range addresses {
		subnets, err := c.subnetsFor(ctx, address)
		if err != nil {
			return err
		}
		for _, subnet := range subnets {
			if len(subnet.GetHostSelector()) > 0 {
				return invalid("subnet %q has a hostSelector, and node %q is not a registered host; "+
					`see "allot host put" (NO_SUBNET_FOR_HOST)`, subnet.GetName(), c.node.name)
			}
		}
	}
	return nil
}

// subnetsFor returns the configured subnet, or else that of the network which contains an address.
func (c *call) subnetsFor(ctx context.Context, address string) ([]*allotv1.Subnet, error) {
	if c.IPAM.Subnet != "" {
		reply, err := c.api.GetSubnet(ctx, &allotv1.GetSubnetRequest{Name: c.IPAM.Subnet, Consistency: linearizable})
		return []*allotv1.Subnet{reply.GetSubnet()}, err
	}
	reply, err := c.api.ListSubnets(ctx, &allotv1.ListSubnetsRequest{Network: c.IPAM.Network, Contains: address, Consistency: linearizable})
	return reply.GetSubnets(), err
}

// checkInScope does for a list of addresses what the cluster does for a single one.
// Without it, a container could ask for any address of the space.
func (c *call) checkInScope(ctx context.Context, address netip.Addr) error {
	subnets, err := c.subnetsFor(ctx, address.String())
	if err != nil {
		return err
	}
	wrongFamily := c.family != allotv1.Family_FAMILY_UNSPECIFIED && address.Is4() != (c.family == allotv1.Family_FAMILY_IPV4)
	if wrongFamily || !slices.ContainsFunc(subnets, func(subnet *allotv1.Subnet) bool {
		prefix, err := netip.ParsePrefix(subnet.GetCidr())
		return err == nil && prefix.Contains(address)
	}) {
		return types.NewError(codeRefused, "the requested address is not available",
			fmt.Sprintf("%s is in no subnet that network %q takes from", address, c.Name))
	}
	return nil
}

// checkNode keeps two nodes whose containers have the same id from sharing an address.
func (c *call) checkNode(held []*allotv1.Allocation) error {
	for _, a := range held {
		// One without the label was made or edited by hand, for whoever has this key.
		if node := a.GetLabels()[labelNode]; node != "" && !c.node.owns(a.GetLabels()) {
			return types.NewError(codeConflict, "the attachment belongs to another node",
				fmt.Sprintf("%s holds %s on node %q, which is not this one, %q", a.GetOwner(), a.GetAddress(), node, c.node.name))
		}
	}
	return nil
}

func (c *call) held(ctx context.Context) (held []*allotv1.Allocation, err error) {
	request := &allotv1.ListAllocationsRequest{Owner: c.owner(), Consistency: linearizable}
	for a, err := range client.Items(ctx, c.api.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err != nil {
			return nil, ignoreNotFound(err)
		}
		if a.GetOwner() == c.owner() { // The list also has what the owner only shares.
			held = append(held, a)
		}
	}
	return held, nil
}

// ignoreNotFound is for calls that look for holdings: a space that does not exist has none.
func ignoreNotFound(err error) error {
	if connect.CodeOf(err) == connect.CodeNotFound && client.Reason(err) != "" {
		return nil
	}
	return err
}

// del releases by owner and never by prevResult, whose addresses may be another's by now.
func (c *call) del(ctx context.Context) error {
	held, err := c.held(ctx)
	if err != nil || len(held) == 0 {
		return err
	}
	// A DEL follows every failed ADD, so also one that checkNode refused.
	foreign := slices.DeleteFunc(slices.Clone(held), func(a *allotv1.Allocation) bool {
		return c.checkNode([]*allotv1.Allocation{a}) == nil || c.wasGiven(held, a.GetLabels()[labelNode])
	})
	if len(foreign) == 0 {
		_, err = c.api.Release(ctx, &allotv1.ReleaseRequest{Owner: c.owner()})
		return err
	}
	// Two nodes with the same container id may each have got one family.
	own := slices.DeleteFunc(held, func(a *allotv1.Allocation) bool {
		return a.GetLabels()[labelNode] == "" || slices.Contains(foreign, a)
	})
	for _, a := range own {
		if _, err := c.api.Release(ctx, &allotv1.ReleaseRequest{Owner: c.owner(), Address: a.GetAddress()}); err != nil {
			return err
		}
	}
	what := "nothing"
	if len(own) > 0 {
		what = "only this node's addresses"
	}
	fmt.Fprintf(c.stderr, "allot-cni: released %s: %v\n", what, c.checkNode(foreign))
	return nil
}

// wasGiven reports whether prevResult has one of the addresses that name a node. Then the runtime got them from an
// ADD of this attachment, whatever its node was called at the time.
func (c *call) wasGiven(held []*allotv1.Allocation, node string) bool {
	if c.PrevResult == nil {
		return false
	}
	for _, ip := range c.PrevResult.IPs {
		address, ok := parseAddress(ip.Address)
		if ok && slices.ContainsFunc(held, func(a *allotv1.Allocation) bool {
			return a.GetAddress() == address.String() && a.GetLabels()[labelNode] == node
		}) {
			return true
		}
	}
	return false
}

// mayLack reports whether a container is sound without an address: it has the other side of a renumbering,
// or the address's family was added since its ADD.
func mayLack(a *allotv1.Allocation, has []*allotv1.Allocation) bool {
	sameFamily := func(b *allotv1.Allocation) bool {
		return strings.Contains(a.GetAddress(), ":") == strings.Contains(b.GetAddress(), ":")
	}
	return slices.ContainsFunc(has, func(b *allotv1.Allocation) bool {
		return b.GetAddress() == cmp.Or(a.GetReplaces(), a.GetReplacedBy()) ||
			a.GetCreateTime().AsTime().After(b.GetCreateTime().AsTime()) && !slices.ContainsFunc(has, sameFamily)
	})
}

// check allows further addresses in prevResult, which other plugins of the chain may have added.
func (c *call) check(ctx context.Context) error {
	if c.PrevResult == nil {
		return invalid("CHECK needs prevResult")
	}
	listed := map[string]bool{}
	for _, ip := range c.PrevResult.IPs {
		address, ok := parseAddress(ip.Address)
		if !ok {
			return types.NewError(types.ErrDecodingFailure, "cannot decode prevResult", fmt.Sprintf("%q is not an IP address", ip.Address))
		}
		listed[address.String()] = true
	}
	held, err := c.held(ctx)
	if err != nil {
		return err
	}
	lost := func(format string, args ...any) error {
		return types.NewError(codeNotHeld, "the container's addresses differ from the cluster's record", fmt.Sprintf(format, args...))
	}
	if len(held) == 0 {
		return lost("%s holds no address", c.owner())
	}
	has := slices.DeleteFunc(slices.Clone(held), func(a *allotv1.Allocation) bool { return !listed[a.GetAddress()] })
	for _, a := range held {
		if !listed[a.GetAddress()] && !mayLack(a, has) {
			return lost("%s holds %s, which prevResult lacks", c.owner(), a.GetAddress())
		}
		delete(listed, a.GetAddress())
	}
	for text := range listed {
		switch err := c.checkInScope(ctx, netip.MustParseAddr(text)); {
		case err == nil:
			return lost("%s does not hold %s", c.owner(), text)
		case toCNIError(err).Code != codeRefused:
			return err
		}
	}
	return nil
}

// status makes a dry run of an ADD. It never answers 51: containers keep working without the cluster.
func (c *call) status(ctx context.Context) error {
	probe := c.request("cni/status")
	probe.DryRun = true
	// A dry run does not ask an outside driver, so nothing is known against that.
	if _, err := c.allocate(ctx, probe); err != nil && client.Reason(err) != allotv1.ReasonDriverNotAsked {
		return types.NewError(codeNotAvailable, "allot cannot give out addresses", toCNIError(err).Details)
	}
	return nil
}
