package tide

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// reopen takes the operator's steps in a restored region whose backup has holders in another region's prefixes. It counts the subnets
// that drained, and the lost holders.
func (r *region) reopen(ctx context.Context) (drained, registered int, err error) {
	if err := r.resume(ctx); client.Reason(err) != pb.ReasonRegionNotSynced {
		return 0, 0, errors.Join(errors.New("a resume was not refused for want of a sync"), err)
	}
	if err := await(ctx, func(ctx context.Context) error {
		found, err := r.SyncDriver(ctx, &pb.SyncDriverRequest{Name: driverName, Repair: true})
		if err != nil {
			return err
		}
		deleted, err := r.deleteDrained(ctx)
		drained += deleted
		for _, d := range found.GetDrift() {
			if d.GetKind() == pb.DriftKind_DRIFT_KIND_MISSING && !d.GetRepaired() {
				err = errors.Join(err, fmt.Errorf("%s: %s", d.GetResource(), d.GetDetail()))
			}
		}
		return err
	}); err != nil {
		return 0, 0, fmt.Errorf("sync: %w", err)
	}
	r.calling.Lock()
	defer r.calling.Unlock()
	lost, err := r.keepOnly(ctx, r.inventory(r.name))
	if err != nil {
		return 0, 0, fmt.Errorf("release what is stale: %w", err)
	}
	for _, h := range lost {
		if err := r.register(ctx, h); err != nil {
			return 0, 0, fmt.Errorf("register again, though %s: %w", h, err)
		}
	}
	return drained, len(lost), await(ctx, r.resume)
}

func (r *region) deleteDrained(ctx context.Context) (deleted int, err error) {
	subnets, err := r.subnets(ctx)
	if err != nil {
		return 0, err
	}
	for _, n := range subnets {
		if !n.GetDraining() {
			continue
		}
		holders, err := r.allocations(ctx, n.GetName())
		for _, a := range holders {
			err = errors.Join(err, r.giveUp(ctx, Address, a.GetOwner()))
		}
		if err := errors.Join(err, r.giveUp(ctx, Subnet, n.GetName())); err != nil {
			return deleted, err
		}
		deleted++
	}
	return deleted, nil
}

// keepOnly gives up the addresses and carved subnets that are not in an inventory, and returns what of that the cluster lacks. It
// deletes a grown subnet only if a carved one has taken its place.
func (r *region) keepOnly(ctx context.Context, inventory []Holding) (lost []Holding, err error) {
	lost = slices.Clone(inventory)
	keep := func(kind Kind, name, cidr string) error {
		if i := slices.IndexFunc(lost, func(h Holding) bool { return h.Name == name && h.CIDR.String() == cidr }); i >= 0 {
			lost = slices.Delete(lost, i, i+1)
			return nil
		}
		return r.giveUp(ctx, kind, name)
	}
	holders, err := r.allocations(ctx, "")
	for _, a := range holders {
		err = errors.Join(err, keep(Address, a.GetOwner(), a.GetAddress()+"/32"))
	}
	if err != nil {
		return nil, err
	}
	subnets, err := r.subnets(ctx)
	for _, n := range subnets {
		displaced := func(h Holding) bool { return h.Kind == Subnet && h.CIDR.Overlaps(netip.MustParsePrefix(n.GetCidr())) }
		if n.GetNetwork() == "" || slices.ContainsFunc(inventory, displaced) {
			err = errors.Join(err, keep(Subnet, n.GetName(), n.GetCidr()))
		}
	}
	return lost, err
}

// register tells the cluster of a lost holding. An address may need its subnet first.
func (r *region) register(ctx context.Context, h Holding) error {
	if h.Kind == Subnet {
		_, err := r.CreateSubnet(ctx, &pb.CreateSubnetRequest{Subnet: &pb.Subnet{Name: h.Name, Cidr: h.CIDR.String()}})
		return err
	}
	subnets, err := r.subnets(ctx)
	around := netip.PrefixFrom(h.CIDR.Addr(), subnetBits).Masked().String()
	if err == nil && !slices.ContainsFunc(subnets, func(n *pb.Subnet) bool { return n.GetCidr() == around }) {
		subnet := &pb.Subnet{Name: "for-" + h.Name, Cidr: around, Network: networkName, Grown: true}
		_, err = r.CreateSubnet(ctx, &pb.CreateSubnetRequest{Subnet: subnet})
	}
	if err == nil {
		_, err = r.Allocate(ctx, &pb.AllocateRequest{Owner: h.Name, Network: networkName, Address: h.CIDR.Addr().String()})
	}
	return err
}
