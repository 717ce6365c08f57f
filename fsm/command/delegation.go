package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func checkNotDelegated(n *state.Subnet, wayOut string) *record.Error {
	if n.Delegation == (record.Delegation{}) {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonDelegated, "%s was handed to the driver client %q; %s", n, n.Delegation.Client, wayOut)
}

// checkNoClient refuses to replace a subnet that a driver client draws addresses from, since it asks for those by the prefix.
func (t *txn) checkNoClient(n *state.Subnet) *record.Error {
	a := seq.First(t.DelegatedFrom(n.Space, n.Prefix.Addr()))
	if a == nil || !n.Prefix.Contains(a.Address) {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonDelegated,
		"%s was handed to a driver client, which knows %s by its prefix; make another subnet in both clusters, and renumber there",
		a.Address, n)
}

// Delegate ensures that a client's key holds a prefix of a block. It sets Result.Subnet.
type Delegate struct {
	To record.Delegation `cbor:"1,keyasint"`
	// Exact is zero for any prefix of Bits in Within.
	Exact  netip.Prefix   `cbor:"2,keyasint,omitzero"`
	Within []netip.Prefix `cbor:"3,keyasint,omitempty"`
	Bits   uint8          `cbor:"4,keyasint,omitzero"`
	Labels record.Labels  `cbor:"5,keyasint,omitempty"`
	// AsRegion keeps it to the blocks of the region that the client is.
	AsRegion bool `cbor:"6,keyasint,omitzero" since:"2"`
}

func (op *Delegate) apply(t *txn) *record.Error {
	if err := t.checkNotRegion(op.To.Client); err != nil {
		return err
	}
	if n := t.DelegatedSubnet(op.To); n != nil {
		return t.reportSubnet(n)
	}
	create := &CreateSubnet{Subnet: record.Subnet{
		Meta: record.Meta{Name: t.DelegatedName(op.To), Labels: op.Labels}, Prefix: op.Exact, Strategy: "next", Delegation: op.To,
	}}
	areas := op.Within
	if op.Exact.IsValid() {
		areas = []netip.Prefix{op.Exact}
	}
	if op.AsRegion {
		return op.carveForRegion(t, create, areas)
	}
	var err *record.Error
	for _, area := range areas {
		b := t.BlockContaining(t.SpaceID, area)
		if b == nil || !t.Sees(b) {
			continue
		}
		create.Block, create.Bits, create.within = b.Name, op.Bits, area
		if err = create.apply(t); err == nil || err.Reason != record.ReasonBlockFull {
			return err
		}
	}
	if err == nil {
		err = query.NotFound(t.View, t.Blocks, "that contains "+prefixList(areas))
	}
	return err
}

// checkDelegable refuses a prefix with addresses that machines or routers may still be using.
func (t *txn) checkDelegable(n *state.Subnet) *record.Error {
	if n.Delegation == (record.Delegation{}) {
		return nil
	}
	if r := seq.First(t.CooldownsIn(t.SpaceID, n.Prefix)); r != nil {
		return t.coolingError(r)
	}
	if other := seq.First(t.SubnetsWithGatewayIn(t.SpaceID, n.Prefix)); other != nil {
		return t.allowImport(record.Exists.Errorf(record.ReasonOverlap,
			"%s contains the gateway of %s; ask for another prefix", n.Prefix, t.describe(other)))
	}
	return nil
}

// Undelegate takes back what a client's key holds, if anything.
type Undelegate struct {
	From record.Delegation `cbor:"1,keyasint"`
}

func (op *Undelegate) apply(t *txn) *record.Error {
	if err := t.checkNotRegion(op.From.Client); err != nil {
		return err
	}
	if n := t.DelegatedSubnet(op.From); n != nil {
		return (&DeleteSubnet{Subnet: record.Ref{Name: n.Name}, Revoke: true}).apply(t)
	}
	return nil
}
