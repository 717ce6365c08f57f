package fsm

import (
	"math/big"
	"net/netip"

	"go4.org/netipx"
)

// mapBits makes a map 256 cells.
const mapBits = 8

// Cell is one part of a subnet.
type Cell struct {
	Prefix netip.Prefix
	Usage  Usage
}

// Map divides a subnet, or a part of it, into equal cells. It visits what is held there, so
// call it on a frozen state.
func (v *View) Map(ref Ref, area netip.Prefix) (cells []Cell, err *Error) {
	n, err := v.findSubnet(ref)
	switch {
	case err != nil:
		return nil, err
	case !area.IsValid():
		area = n.Prefix
	case !contains(n.Prefix, area):
		return nil, refuse(Invalid, "ADDRESS_OUTSIDE_SUBNET", "%s is not inside %s; name a part of it", area, n)
	}
	bits, usable := min(area.Bits()+mapBits, area.Addr().BitLen()), n.pool.Usable()
	for addr := area.Addr(); area.Contains(addr); {
		part := netip.PrefixFrom(addr, bits)
		var used, cooling uint64
		for a := range v.allocationsIn(n.Space, part, addr) {
			if usable.Contains(a.Address) {
				used++
			}
		}
		for r := range v.restsIn(n.Space, part) {
			if usable.Contains(r.Address) {
				cooling++
			}
		}
		total, free := n.pool.CountIn(part)
		cells = append(cells, Cell{Prefix: part, Usage: usageOf(total, used, cooling, free)})
		addr = netipx.PrefixLastIP(part).Next()
	}
	return cells, nil
}

func usageOf(total *big.Int, used, cooling uint64, free *big.Int) Usage {
	u := Usage{Total: total, Used: new(big.Int).SetUint64(used), Cooling: new(big.Int).SetUint64(cooling), Free: free}
	u.Reserved = new(big.Int).Sub(u.Total, u.Used)
	u.Reserved.Sub(u.Reserved, u.Cooling).Sub(u.Reserved, u.Free)
	return u
}
