package query

import (
	"math/big"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Usage counts each usable address of a subnet once.
type Usage struct {
	Total, Used, Cooling, Reserved, Free *big.Int
}

// SubnetStatus is a subnet and how full it is.
type SubnetStatus struct {
	*record.Subnet
	// Block is the name of the block that it lies in, if any.
	Block string
	Usage Usage
}

// FindSubnet returns a subnet that the caller may see.
func (v *View) FindSubnet(ref record.Ref) (*state.Subnet, *record.Error) {
	if !ref.Prefix.IsValid() {
		return Find(v, v.Subnets, ref.Name)
	}
	if n := v.SubnetContaining(v.SpaceID, ref.Prefix.Addr()); n != nil && n.Prefix == ref.Prefix && v.Sees(&n.Meta) {
		return n, nil
	}
	return nil, NotFound(v, v.Subnets, ref.String())
}

func subnetUsage(n *state.Subnet) Usage {
	return usageOf(n.Pool.Total(), n.Used, n.Cooling, n.Pool.Available())
}

func usageOf(total *big.Int, used, cooling uint64, free *big.Int) Usage {
	u := Usage{Total: total, Used: new(big.Int).SetUint64(used), Cooling: new(big.Int).SetUint64(cooling), Free: free}
	u.Reserved = new(big.Int).Sub(u.Total, u.Used)
	u.Reserved.Sub(u.Reserved, u.Cooling).Sub(u.Reserved, u.Free)
	return u
}

func (s *State) subnetStatus(n *state.Subnet) SubnetStatus {
	return SubnetStatus{Subnet: &n.Subnet, Block: s.BlockContaining(n.Space, n.Prefix).NameOrRoot(), Usage: subnetUsage(n)}
}

func (v *View) GetSubnet(ref record.Ref) (SubnetStatus, *record.Error) {
	n, err := v.FindSubnet(ref)
	if err != nil {
		return SubnetStatus{}, err
	}
	return v.subnetStatus(n), nil
}

// SubnetFilter narrows a list of subnets. A zero field lets everything pass.
type SubnetFilter struct {
	Labels           record.Labels
	Network, Block   string
	Contains, Within netip.Prefix
}

func (f *SubnetFilter) matches(v *View, n *state.Subnet) bool {
	return v.Sees(&n.Meta) && n.Labels.Match(f.Labels) &&
		(f.Network == "" || n.Network == f.Network) &&
		(!f.Contains.IsValid() || state.Contains(n.Prefix, f.Contains)) &&
		(!f.Within.IsValid() || state.Contains(f.Within, n.Prefix)) &&
		(f.Block == "" || v.BlockContaining(n.Space, n.Prefix).NameOrRoot() == f.Block)
}

// ListSubnets returns up to limit subnets that begin after an address (zero: from
// the start), in address order, and whether more follow.
func (v *View) ListSubnets(f SubnetFilter, after netip.Addr, limit int) (page []SubnetStatus, more bool, err *record.Error) {
	if f.Network != "" {
		_, err = Find(v, v.Networks, f.Network)
	}
	if f.Block != "" && err == nil {
		_, err = Find(v, v.Blocks, f.Block)
	}
	if err != nil {
		return nil, false, err
	}
	found := v.Subnets.Span(state.SubnetAt(v.SpaceID, later(after, f.Within.Addr())), func(n *state.Subnet) bool {
		return n.Space == v.SpaceID && (!f.Within.IsValid() || f.Within.Contains(n.Prefix.Addr()))
	})
	if f.Contains.IsValid() {
		found = v.SubnetsOverlapping(v.SpaceID, netip.PrefixFrom(f.Contains.Addr(), f.Contains.Addr().BitLen()))
	}
	found = seq.Filter(found, func(n *state.Subnet) bool { return after.Less(n.Prefix.Addr()) && f.matches(v, n) })
	subnets, more := seq.Take(found, limit)
	for _, n := range subnets {
		page = append(page, v.subnetStatus(n))
	}
	return page, more, nil
}
