package fsm

import (
	"fmt"
	"iter"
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
	names := map[SpaceID]string{}
	for space := range s.spaces.all() {
		names[space.ID] = space.Name
	}
	return take(func(yield func(Violation) bool) {
		going := true
		report := func(reason string, space SpaceID, holder Holder, format string, args ...any) bool {
			going = going && yield(Violation{Reason: reason, Tenant: holder.Tenant, Space: names[space], Message: fmt.Sprintf(format, args...)})
			return going
		}
		s.heldGateways(report)
		s.sharedMACs(report)
		s.missingHosts(report)
	}, limit)
}

// reporter takes one violation, and says whether to go on.
type reporter func(reason string, space SpaceID, holder Holder, format string, args ...any) bool

func (s *State) heldGateways(report reporter) {
	for n := range s.subnetsByGateway.all() {
		a, pin := s.allocationAt(n.Space, n.Gateway), s.reservationAt(n.Space, n.Gateway)
		switch {
		case a != nil && !s.isRouter(a):
			report("GATEWAY_HELD", a.Space, a.Holder,
				"%s is the gateway of %s; if that is the router, update it with allowGateway, or else release it", a, n)
		case a == nil && pin != nil && s.subnetContaining(n.Space, n.Gateway).Gateway != n.Gateway:
			report("GATEWAY_HELD", pin.Space, pin.Holder, "%s pins the gateway of %s; delete it", pin, n)
		}
	}
}

func (s *State) sharedMACs(report reporter) {
	const message = "%s, MAC %s belongs to both %s and %s; give one of them another, or release it"
	for run := range s.runsOfOneMAC() {
		firstOn := map[segment]*Allocation{}
		for _, a := range run {
			on := s.subnetContaining(a.Space, a.Address).segment()
			if other := firstOn[on]; other == nil {
				firstOn[on] = a
			} else if other.Holder != a.Holder && !report("MAC_IN_USE", a.Space, a.Holder, message, on, a.MAC, a, other) {
				return
			}
		}
	}
	var before *Claim
	for c := range s.claimsByMAC.all() {
		on := segment{network: c.Network}
		if a := s.otherWithMAC(c.Space, on, c.Holder, c.MAC, new(int)); a != nil {
			report("MAC_IN_USE", c.Space, c.Holder, message, on, c.MAC, c, a)
		} else if before != nil && before.MAC == c.MAC && before.Space == c.Space && before.Network == c.Network {
			report("MAC_IN_USE", c.Space, c.Holder, message, on, c.MAC, c, before)
		}
		before = c
	}
}

// runsOfOneMAC yields the allocations of a space that share a MAC, where there are several.
func (s *State) runsOfOneMAC() iter.Seq[[]*Allocation] {
	return func(yield func([]*Allocation) bool) {
		var run []*Allocation
		for a := range s.allocationsByMAC.all() {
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
	for c := range s.claimsByHost.all() {
		if s.hosts.named(0, c.Host) == nil &&
			!report("HOST_NOT_FOUND", c.Space, c.Holder, "%s is bound to host %q, which does not exist; add the host, or bind it to another", c, c.Host) {
			return
		}
	}
}
