// Package model says what one small subnet must answer to calls that come one
// at a time. It follows the manual in the plainest way, and shares no code with
// the server, so that a mistake there is not repeated here.
package model

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Fits reports whether a subnet is small enough to be modelled by plain lists.
func Fits(subnet *history.Subnet) bool {
	hostBits := subnet.Prefix.Addr().BitLen() - subnet.Prefix.Bits()
	return hostBits >= 2 && hostBits <= 8
}

// State is a subnet's holders. It is immutable, and its zero value is empty.
type State struct {
	held []history.Holding // in address order
	last netip.Addr        // the latest automatic choice
}

// Equal reports whether two states answer every call alike.
func (s State) Equal(other State) bool {
	return s.last == other.last && slices.Equal(s.held, other.held)
}

func (s State) String() string { return fmt.Sprint(s.held) }

// Answer is the reply to a call.
type Answer struct {
	// Reason is empty unless the call is refused.
	Reason   string
	Holdings []history.Holding
	Changed  bool
}

// Apply returns the state after a call, and its answer. What the call grants
// carries the given request and revision. It ignores call.Holdings.
func (s State) Apply(call *history.AddressCall, request, revision uint64) (State, Answer) {
	switch call.Verb {
	case history.Allocate:
		return s.allocate(call, history.Holding{Owner: call.Owner, Interface: call.Interface, Request: request, Revision: revision})
	case history.Release:
		return s.release(call)
	case history.Lookup:
		if found := s.at(call.Address); len(found) > 0 {
			return s, Answer{Holdings: found}
		}
		return s, Answer{Reason: allotv1.ReasonAddressNotHeld}
	default:
		return s, Answer{Holdings: s.where(func(h history.Holding) bool { return Selects(call, h) })}
	}
}

// Selects reports whether a Release, Lookup or List refers to a holding. It
// leaves IfRevision aside.
func Selects(call *history.AddressCall, h history.Holding) bool {
	return (!call.Address.IsValid() || call.Address == h.Address) &&
		(call.Owner == "" || call.Owner == h.Owner) &&
		(call.Interface == "" || call.Interface == h.Interface)
}

func (s State) allocate(call *history.AddressCall, grant history.Holding) (State, Answer) {
	count, exact := max(1, int(call.Count)), call.Address.IsValid()
	if own := s.where(func(h history.Holding) bool { return h.Owner == call.Owner && h.Interface == call.Interface }); len(own) > 0 {
		if len(own) != count || exact && own[0].Address != call.Address {
			return s, Answer{Reason: allotv1.ReasonHoldsOther}
		}
		return s, Answer{Holdings: own}
	}

	chosen := []netip.Addr{call.Address}
	if !exact {
		if chosen = s.free(call.Subnet); len(chosen) < count {
			return s, Answer{Reason: allotv1.ReasonSubnetFull}
		}
		chosen, s.last = chosen[:count], chosen[count-1]
	} else if len(s.at(call.Address)) > 0 {
		return s, Answer{Reason: allotv1.ReasonAddressTaken}
	}
	var granted []history.Holding
	for _, grant.Address = range chosen {
		granted = append(granted, grant)
	}
	s.held = sorted(slices.Concat(s.held, granted))
	return s, Answer{Holdings: sorted(granted), Changed: true}
}

// free lists the free addresses in the order that the strategy takes them.
func (s State) free(subnet *history.Subnet) []netip.Addr {
	var ahead, behind []netip.Addr
	gateway := subnet.Prefix.Addr().Next()
	for address := gateway.Next(); subnet.Prefix.Contains(address); address = address.Next() {
		broadcast := address.Is4() && !subnet.Prefix.Contains(address.Next())
		switch {
		case broadcast || len(s.at(address)) > 0:
		case subnet.Lowest || s.last.Less(address):
			ahead = append(ahead, address)
		default:
			behind = append(behind, address)
		}
	}
	return append(ahead, behind...)
}

func (s State) release(call *history.AddressCall) (State, Answer) {
	freed := s.where(func(h history.Holding) bool { return Selects(call, h) })
	if len(freed) == 0 && len(s.at(call.Address)) > 0 {
		return s, Answer{Reason: allotv1.ReasonWrongHolder}
	}
	if call.IfRevision != 0 && slices.ContainsFunc(freed, func(h history.Holding) bool { return h.Revision != call.IfRevision }) {
		return s, Answer{Reason: allotv1.ReasonRevisionMismatch}
	}
	s.held = s.where(func(h history.Holding) bool { return !Selects(call, h) })
	return s, Answer{Holdings: freed, Changed: len(freed) > 0}
}

func (s State) at(address netip.Addr) []history.Holding {
	return s.where(func(h history.Holding) bool { return h.Address == address })
}

func (s State) where(keep func(history.Holding) bool) []history.Holding {
	var kept []history.Holding
	for _, h := range s.held {
		if keep(h) {
			kept = append(kept, h)
		}
	}
	return kept
}

func sorted(holdings []history.Holding) []history.Holding {
	slices.SortFunc(holdings, func(a, b history.Holding) int { return a.Address.Compare(b.Address) })
	return holdings
}
