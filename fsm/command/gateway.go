package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// checkGateway says whether n may have its gateway, if old (or nil) had another. For one that
// lies in old, the holder is layOut's concern.
func (t *txn) checkGateway(n, old *state.Subnet) *record.Error {
	addr := n.Gateway
	if !t.HasFormat(2) || !addr.IsValid() || old != nil && addr == old.Gateway {
		return nil
	}
	if r := t.CooldownAt(t.SpaceID, addr); r != nil && r.InUseUntil > t.Now {
		return t.allowImport(t.coolingError(r))
	}
	home := t.SubnetContaining(t.SpaceID, addr)
	if home == nil || old != nil && home.Prefix == old.Prefix ||
		t.IsGateway(home, addr) && t.Sees(home) && t.AllocationAt(t.SpaceID, addr) == nil {
		return nil
	}
	held, reserved := t.AllocationAt(t.SpaceID, addr), t.ReservationAt(t.SpaceID, addr)
	switch {
	case held != nil && t.IsRouter(held) && t.Sees(home):
		return nil
	case !t.MayEdit(home):
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"the gateway %s lies in %s, where only a cluster admin can set an address aside",
			addr, t.describe(home))
	case held != nil:
		return t.allowImport(record.Precondition.Errorf(record.ReasonGatewayHeld,
			"the gateway is held: %s; if that is the router, update it with allowGateway, or else choose another gateway",
			t.nameHolders(seq.Of(held))))
	case reserved != nil:
		return t.allowImport(record.Precondition.Errorf(record.ReasonGatewayHeld,
			"the gateway is reserved: %s; delete that reservation, or choose another gateway",
			t.nameReservations(seq.Of(reserved))))
	}
	return t.allowImport(checkNotDelegated(home, "that client could give the gateway out, so choose another"))
}

func (t *txn) gatewayError(addr netip.Addr, of *state.Subnet) *record.Error {
	return record.Precondition.Errorf(record.ReasonAddressIsGateway,
		"%s is the gateway of %s; set allowGateway if this is the router", addr, t.describe(of))
}
