package query

import (
	"net/netip"

	"go4.org/netipx"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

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
		for a := range v.AllocationsIn(n.Space, part, addr) {
			if usable.Contains(a.Address) {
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
