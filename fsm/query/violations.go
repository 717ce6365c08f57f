package query

import (
	"fmt"
	"iter"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// Violation is something stored that no request could make today. An older release or an import let it in.
type Violation struct {
	// Reason is that of the refusal which such a request gets.
	Reason string
	// Tenant and Space say where the record lies that Message is about.
	Tenant, Space string
	// Message names the records, the rule and the way out.
	Message string
}

// Violations returns up to limit of them, and whether there are more. It visits every record that
// has a MAC or a host, so call it on a frozen state.
func (s *State) Violations(limit int) (found []Violation, more bool) {
	return seq.Take(func(yield func(Violation) bool) {
		going := true
		report := func(reason string, space record.SpaceID, holder record.Holder, format string, args ...any) bool {
			going = going && yield(Violation{
				Reason: reason, Tenant: holder.Tenant, Space: s.SpaceWithID(space).Name, Message: fmt.Sprintf(format, args...),
			})
			return going
		}
		s.heldGateways(report)
		s.sharedMACs(report)
		s.missingHosts(report)
	}, limit)
}

// reporter takes one violation, and says whether to go on.
type reporter func(reason string, space record.SpaceID, holder record.Holder, format string, args ...any) bool

func (s *State) heldGateways(report reporter) {
	for n := range s.SubnetsByGateway.All() {
		a, reserved := s.AllocationAt(n.Space, n.Gateway), s.ReservationAt(n.Space, n.Gateway)
		switch {
		case a != nil && !s.IsRouter(a):
			report(record.ReasonGatewayHeld, a.Space, a.Holder,
				"%s is the gateway of %s; if that is the router, update it with allowGateway, or else release it", a, n)
		case a == nil && reserved != nil && s.SubnetContaining(n.Space, n.Gateway).Gateway != n.Gateway:
			report(record.ReasonGatewayHeld, reserved.Space, reserved.Holder, "%s pins the gateway of %s; delete it", reserved, n)
		}
	}
}

func (s *State) sharedMACs(report reporter) {
	const message = "%s, MAC %s belongs to both %s and %s; give one of them another, or release it"
	for run := range s.runsOfOneMAC() {
		firstOn := map[Segment]*record.Allocation{}
		for _, a := range run {
			on := SegmentOf(s.SubnetContaining(a.Space, a.Address))
			if other := firstOn[on]; other == nil {
				firstOn[on] = a
			} else if other.Holder != a.Holder && !report(record.ReasonMACInUse, a.Space, a.Holder, message, on, a.MAC, a, other) {
				return
			}
		}
	}
	var before *record.Claim
	for c := range s.ClaimsByMAC.All() {
		on := Segment{Network: c.Network}
		if a := s.OtherWithMAC(c.Space, on, c.Holder, c.MAC, new(int)); a != nil {
			report(record.ReasonMACInUse, c.Space, c.Holder, message, on, c.MAC, c, a)
		} else if before != nil && before.MAC == c.MAC && before.Space == c.Space && before.Network == c.Network {
			report(record.ReasonMACInUse, c.Space, c.Holder, message, on, c.MAC, c, before)
		}
		before = c
	}
}

// runsOfOneMAC yields the allocations of a space that share a MAC, where there are several.
func (s *State) runsOfOneMAC() iter.Seq[[]*record.Allocation] {
	return func(yield func([]*record.Allocation) bool) {
		var run []*record.Allocation
		for a := range s.WithAnyMAC() {
			if len(run) > 0 && (a.MAC != run[0].MAC || a.Space != run[0].Space) {
				if len(run) > 1 && !yield(run) {
					return
				}
				run = run[:0]
			}
			run = append(run, a)
		}
		if len(run) > 1 {
			yield(run)
		}
	}
}

func (s *State) missingHosts(report reporter) {
	for c := range s.ClaimsByHost.All() {
		if s.Hosts.Named(0, c.Host) == nil &&
			!report(record.ReasonHostNotFound, c.Space, c.Holder,
				"%s is bound to host %q, which does not exist; add the host, or bind it to another", c, c.Host) {
			return
		}
	}
}
