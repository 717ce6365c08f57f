package traffic

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	recyclingName = "recycling"

	// A team moves to a new subnet after so many operations, or so many open
	// writes. The cost of a search for a linearization grows steeply with both.
	opsPerSubnet  = 2000
	openPerSubnet = 4
	teamSize      = 4
)

// recycling has teams of callers fight over subnets of five or six addresses,
// which fill and empty all the time. A subnet that a team leaves keeps its
// holders to the end of the run.
type recycling struct {
	teams   []*team
	subnets atomic.Uint32
}

type team struct {
	teamSubnet atomic.Pointer[teamSubnet]
	moving     atomic.Bool
}

// A teamSubnet is a subnet with what its team shares.
type teamSubnet struct {
	history.Subnet
	addresses []netip.Addr
	owners    []string
	// granted is a recent grant, for releases that mean to name the right holder.
	granted   atomic.Pointer[history.Holding]
	ops, open atomic.Int32
}

func (*recycling) kinds() []history.Kind {
	return refusals{
		"allocate-next":       {allotv1.ReasonHoldsOther, allotv1.ReasonSubnetFull},
		"allocate-count":      {allotv1.ReasonHoldsOther, allotv1.ReasonSubnetFull},
		"allocate-exact":      {allotv1.ReasonHoldsOther, allotv1.ReasonAddressTaken},
		"release-owner":       nil,
		"release-address":     {allotv1.ReasonWrongHolder, allotv1.ReasonRevisionMismatch},
		"release-force":       nil,
		"lookup-local":        {allotv1.ReasonAddressNotHeld},
		"lookup-linearizable": {allotv1.ReasonAddressNotHeld},
		"list-local":          {allotv1.ReasonSubnetNotFound}, // on a node that has yet to hear of it
		"list-linearizable":   nil,
	}.of(recyclingName)
}

func (w *recycling) setup(ctx context.Context, c *caller, callers int) error {
	for len(w.teams)*teamSize < callers {
		t := &team{}
		if err := w.move(ctx, c, t); err != nil {
			return err
		}
		w.teams = append(w.teams, t)
	}
	return nil
}

// move gives a team a new subnet. Families and strategies take turns.
func (w *recycling) move(ctx context.Context, c *caller, t *team) error {
	number := w.subnets.Add(1)
	a := &teamSubnet{Subnet: history.Subnet{Name: fmt.Sprintf("s%d", number), Lowest: number%3 == 0}}
	if number%2 == 0 {
		base := [16]byte{0xfd}
		binary.BigEndian.PutUint32(base[4:], number)
		a.Prefix = netip.PrefixFrom(netip.AddrFrom16(base), 125)
	} else {
		var base [4]byte
		binary.BigEndian.PutUint32(base[:], 10<<24|number<<3)
		a.Prefix = netip.PrefixFrom(netip.AddrFrom4(base), 29)
	}
	// All but the first address, the gateway and the broadcast address.
	for address := a.Prefix.Addr().Next().Next(); a.Prefix.Contains(address); address = address.Next() {
		if address.Is6() || a.Prefix.Contains(address.Next()) {
			a.addresses = append(a.addresses, address)
		}
	}
	for _, letter := range "abcde" {
		a.owners = append(a.owners, fmt.Sprintf("%s%c", a.Name, letter))
	}
	if err := c.createSubnet(ctx, recyclingName, &a.Subnet); err != nil {
		return err
	}
	t.teamSubnet.Store(a)
	return nil
}

func (w *recycling) step(ctx context.Context, c *caller, index int) {
	t := w.teams[index/teamSize]
	a := t.teamSubnet.Load()
	if (a.ops.Add(1) > opsPerSubnet || a.open.Load() >= openPerSubnet) && t.moving.CompareAndSwap(false, true) {
		if t.teamSubnet.Load() == a {
			_ = w.move(ctx, c, t) // The history has the failure, and the next step tries again.
		}
		t.moving.Store(false)
		return
	}
	if c.rand.IntN(5) == 0 {
		a.read(ctx, c, c.coinFlip())
		return
	}
	kind, call := a.chooseWrite(c)
	abandoned := false
	op := c.change(ctx, recyclingName, kind, call, func() bool {
		abandoned = c.coinFlip() && a.open.Add(1) <= openPerSubnet
		return abandoned
	})
	if op.Outcome == history.Unknown && !abandoned {
		a.open.Add(1)
	}
	if abandoned && c.coinFlip() {
		again := *call // as a new request, which races the open one
		c.change(ctx, recyclingName, kind, &again, never)
	}
	if op.Changed && call.Verb == history.Allocate && len(call.Holdings) > 0 {
		a.granted.Store(&call.Holdings[0])
	}
}

func (a *teamSubnet) chooseWrite(c *caller) (kind string, call *history.AddressCall) {
	call = &history.AddressCall{Subnet: &a.Subnet, Owner: oneOf(c, a.owners...), Interface: oneOf(c, "eth0", "eth1")}
	address := oneOf(c, a.addresses...)
	switch roll := c.rand.IntN(100); {
	case roll < 28:
		return "allocate-next", call
	case roll < 36:
		call.Count = oneOf[uint8](c, 2, 3)
		return "allocate-count", call
	case roll < 50:
		call.Address = address
		return "allocate-exact", call
	case roll < 74:
		call.Verb, call.Interface = history.Release, oneOf(c, "", call.Interface)
		return "release-owner", call
	case roll < 88:
		call.Verb, call.Address, call.Interface = history.Release, address, oneOf(c, "", call.Interface)
		if h := a.granted.Load(); h != nil && c.rand.IntN(3) != 0 {
			call.Address, call.Owner, call.IfRevision = h.Address, h.Owner, oneOf(c, 0, h.Revision, h.Revision-1)
		}
		return "release-address", call
	default:
		return "release-force", &history.AddressCall{Subnet: &a.Subnet, Verb: history.Release, Address: address, Force: true}
	}
}

func (w *recycling) read(ctx context.Context, c *caller, linearizable bool) {
	oneOf(c, w.teams...).teamSubnet.Load().read(ctx, c, linearizable)
}

func (a *teamSubnet) read(ctx context.Context, c *caller, linearizable bool) {
	call := &history.AddressCall{Subnet: &a.Subnet, Verb: oneOf(c, history.Lookup, history.List)}
	if call.Verb == history.Lookup {
		call.Address = oneOf(c, a.addresses...)
	} else if c.rand.IntN(4) == 0 {
		call.Owner = oneOf(c, a.owners...)
	}
	c.query(ctx, recyclingName, call, linearizable)
}

func oneOf[T any](c *caller, choices ...T) T { return choices[c.rand.IntN(len(choices))] }
