package query

import (
	"cmp"
	"iter"
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"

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
	// Inherited is empty in a watch.
	Inherited []InheritedLabel
	// Reported is set if a region has it, and has told of it at that wall time.
	Reported   *record.ReportedPrefix
	ReportTime int64
}

// FindSubnet returns a subnet that the caller may see.
func (v *View) FindSubnet(ref record.Ref) (*state.Subnet, *record.Error) {
	if !ref.Prefix.IsValid() {
		return Find(v, v.Subnets, ref.Name)
	}
	if n := v.SubnetContaining(v.SpaceID, ref.Prefix.Addr()); n != nil && n.Prefix == ref.Prefix && v.Sees(n) {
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

func (v *View) subnetStatus(n *state.Subnet) SubnetStatus {
	reported, when := v.ReportedOf(&n.Subnet)
	return SubnetStatus{
		Reported: reported, ReportTime: when,
		Subnet: v.AsShown(&n.Subnet), Block: v.BlockContaining(n.Space, n.Prefix).NameOrRoot(), Usage: subnetUsage(n),
		Inherited: v.SubnetLineage(&n.Subnet).Inherited(n.Labels),
	}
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
	// OwnLabels leaves inherited labels out of account, and Direct leaves out what lies in the children of Block.
	OwnLabels, Direct bool
}

func (f *SubnetFilter) matches(v *View, n *state.Subnet) bool {
	return v.Sees(n) &&
		(f.Network == "" || n.Network == f.Network) &&
		(!f.Contains.IsValid() || state.Contains(n.Prefix, f.Contains)) &&
		(!f.Within.IsValid() || state.Contains(f.Within, n.Prefix)) &&
		(!f.Direct || v.BlockContaining(n.Space, n.Prefix).NameOrRoot() == f.Block) &&
		(n.Labels.Match(f.Labels) || !f.OwnLabels && v.SubnetLineage(&n.Subnet).Match(n.Labels, f.Labels))
}

// ListSubnets returns up to limit subnets that begin after an address (zero: from
// the start), in address order, and whether more follow.
func (v *View) ListSubnets(f SubnetFilter, after netip.Addr, limit int) (page []SubnetStatus, more bool, err *record.Error) {
	if f.Network != "" {
		_, err = Find(v, v.Networks, f.Network)
	}
	areas := everywhere
	if f.Within.IsValid() {
		areas = []netip.Prefix{f.Within}
	}
	if f.Contains.IsValid() {
		areas = []netip.Prefix{netip.PrefixFrom(f.Contains.Addr(), f.Contains.Addr().BitLen())}
	}
	if err == nil {
		areas, err = v.withinBlock(f.Block, areas)
	}
	if err != nil {
		return nil, false, err
	}
	found := v.subnetsIn(areas, after)
	if f.Contains.IsValid() && len(areas) > 0 {
		found = v.SubnetsOverlapping(v.SpaceID, areas[0])
	} else if len(f.Labels) > 0 || f.Network != "" {
		found = v.likelySubnets(&f, areas, after)
	}
	found = seq.Filter(found, func(n *state.Subnet) bool { return after.Less(n.Prefix.Addr()) && f.matches(v, n) })
	subnets, more := seq.Take(found, limit)
	for _, n := range subnets {
		page = append(page, v.subnetStatus(n))
	}
	return page, more, nil
}

// subnetsIn yields the subnets that begin in areas, from an address on.
func (v *View) subnetsIn(areas []netip.Prefix, from netip.Addr) iter.Seq[*state.Subnet] {
	return func(yield func(*state.Subnet) bool) {
		for _, area := range areas {
			within := func(n *state.Subnet) bool { return n.Space == v.SpaceID && area.Contains(n.Prefix.Addr()) }
			for n := range v.Subnets.Span(state.SubnetAt(v.SpaceID, later(from, area.Addr())), within) {
				if !yield(n) {
					return
				}
			}
		}
	}
}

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
// out those whose running out is no news: draining ones, links of one or two addresses,
// and those whose network can grow another. It visits every subnet, so call it on a frozen state.
func (s *State) Fullest(limit int) []SubnetLoad {
	type ranked struct {
		*state.Subnet
		fullness float64
	}
	var all []ranked
	room := newHeadroom(s, func(Planned) bool { return true })
	for n := range s.Subnets.All() {
		if total, _ := n.Pool.Total().Float64(); n.Draining || total <= 2 || room.relieves(n) {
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

// mapBits makes a map 256 cells.
const mapBits = 8

// Cell is one part of a subnet.
type Cell struct {
	Prefix netip.Prefix
	Usage  Usage
}

// MapSubnet divides a subnet, or a part of it, into equal cells. It visits what is held there, so
// call it on a frozen state.
func (v *View) MapSubnet(ref record.Ref, area netip.Prefix) (cells []Cell, err *record.Error) {
	n, err := v.FindSubnet(ref)
	switch {
	case err != nil:
		return nil, err
	case !area.IsValid():
		area = n.Prefix
	case !state.Contains(n.Prefix, area):
		return nil, record.Invalid.Errorf(record.ReasonAddressOutsideSubnet, "%s is not inside %s; name a part of it", area, n)
	}
	bits, usable := min(area.Bits()+mapBits, area.Addr().BitLen()), n.Pool.Usable()
	for addr := area.Addr(); area.Contains(addr); {
		part := netip.PrefixFrom(addr, bits)
		var used, cooling uint64
		for held := range v.AddressesHeldIn(n.Space, part, addr) {
			if usable.Contains(held) {
				used++
			}
		}
		for r := range v.CooldownsIn(n.Space, part) {
			if usable.Contains(r.Address) {
				cooling++
			}
		}
		total, free := n.Pool.CountIn(part)
		cells = append(cells, Cell{Prefix: part, Usage: usageOf(total, used, cooling, free)})
		addr = netipx.PrefixLastIP(part).Next()
	}
	return cells, nil
}
