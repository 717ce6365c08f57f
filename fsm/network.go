package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"math"
)

// Network is an L2 segment or a routed group of subnets.
type Network struct {
	Meta
	plain[Network] `cbor:"-"`
}

func (n *Network) String() string                       { return fmt.Sprintf("network %q", n.Name) }
func (*Network) kind() string                           { return "network" }
func (n *Network) report(r *Result)                     { r.Network = n }
func (*Network) home(v *View) (index[Network], SpaceID) { return v.networks.index, v.space }

func (n *Network) retire(t *txn) (func(), *Error) {
	if member := first(t.subnetsOn(n.Space, n.Name)); member != nil {
		return nil, refuse(Precondition, "IN_USE", "%s still has %s; delete or move its subnets first", n, t.describe(member))
	}
	if t.inDemand(n) {
		return nil, refuse(Precondition, "IN_USE", "%s still has pending claims; delete them, or let them expire", n)
	}
	return nil, nil
}

func subnetNetworkOrder(a, b *subnet) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Network, b.Network),
		cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Since, b.Since), cmp.Compare(a.Name, b.Name)) < 0
}

// subnetsOn yields a network's subnets in the order in which they are tried.
func (s *State) subnetsOn(space SpaceID, network string) iter.Seq[*subnet] {
	pivot := &subnet{Subnet: Subnet{Meta: Meta{Space: space}, Network: network, Priority: math.MinInt32}}
	return s.subnetsByNetwork.span(pivot, func(n *subnet) bool { return n.Space == space && n.Network == network })
}
