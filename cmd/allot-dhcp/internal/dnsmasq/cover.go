package dnsmasq

import (
	"fmt"
	"net/netip"
	"time"
)

// This file decides how long a lease dnsmasq may grant. An address is covered until some time if the
// cluster gives it to no other machine before then, whatever becomes of it. A host's line never
// allows a lease that ends later. Cluster time runs no faster than ours, so ours is safe to count on.

const (
	// checkEvery is the longest time between two looks at what is covered.
	checkEvery = 15 * time.Second
	// maxWatchSilence is how long the watch may say nothing before leases that rest on a cooldown get shorter.
	maxWatchSilence = 30 * time.Second
	// minMarkAhead is how far a mark reaches beyond a lease. It bounds the rate of writes, and is
	// twice the outage that goes unnoticed.
	minMarkAhead = time.Hour
	// reservedMarkAhead is longer, since each mark on a reservation takes a place in the history.
	reservedMarkAhead = 24 * time.Hour
)

// binding is what a host's line says.
type binding struct {
	addr netip.Addr
	mac  string
}

// mark is what came of telling the cluster that a binding is in use.
type mark struct {
	// until is when its cover ends, and again when to tell the cluster once more.
	until, again time.Time
	// revision is that of the last try. A later edit may have said "unused", which undoes a mark.
	revision uint64
	// refusal is the cluster's answer to the last try, unless that succeeded.
	refusal string
}

// marks outlive a mirror, as the cluster's word outlives a watch.
type marks map[binding]mark

func (h *host) binding() binding { return binding{h.addr, h.mac} }

// margin is how long after one look a lease may still begin, and how much later a slow clock may end it.
func margin(leaseTime, interval time.Duration) time.Duration {
	return 2*checkEvery + interval + leaseTime/1000
}

// leaseWithinCooldown is the longest lease that the subnet's cooldown covers by itself.
func (s *subnet) leaseWithinCooldown() time.Duration {
	return min(s.leaseTime, s.cooldown-s.margin-maxWatchSilence)
}

// minCooldown is what a token that cannot write needs.
func (s *subnet) minCooldown() time.Duration {
	return max(s.leaseTime, minLeaseTime+s.margin+maxWatchSilence+time.Second-1).Truncate(time.Second)
}

// needsMark reports whether the cooldown falls short. None follows the deletion of a reservation.
func (h *host) needsMark() bool {
	return h.reserved || h.subnet.leaseWithinCooldown() < h.subnet.leaseTime
}

// ahead is how far the host's mark reaches beyond a lease that begins with it.
func (h *host) ahead() time.Duration {
	if h.reserved {
		return max(h.subnet.leaseTime, reservedMarkAhead)
	}
	return max(h.subnet.leaseTime, minMarkAhead)
}

func (h *host) inUseFor() time.Duration { return h.subnet.leaseTime + h.subnet.margin + h.ahead() }

// leaseLimit says how long a lease a host may have, and zero for none, with the reason if it is worth a warning.
type leaseLimit func(*host) (time.Duration, string)

// fullLeases takes every address for covered.
func fullLeases(h *host) (time.Duration, string) { return h.subnet.leaseTime, "" }

// leaseLimit returns the one that holds from now until the next look.
func (k marks) leaseLimit(m *mirror, now time.Time) leaseLimit {
	return func(h *host) (time.Duration, string) {
		s, own := h.subnet, k[h.binding()]
		if !m.writes {
			if problem := h.readOnlyProblem(); problem != "" {
				return 0, problem
			}
		}
		marked, cooled := fit(s.leaseTime, own.until.Sub(now.Add(s.margin))), time.Duration(0)
		if !h.reserved { // A release that we have not heard of came after m.current.
			cooled = fit(s.leaseWithinCooldown(), m.current.Add(s.cooldown).Sub(now.Add(s.margin)))
		}
		switch length := max(marked, cooled); {
		case length == 0 && own.refusal != "":
			return 0, fmt.Sprintf("%s gets no DHCP, since the cluster does not record it as in use: %s", h.addr, own.refusal)
		case !own.until.IsZero() && length < s.leaseTime,
			!h.reserved && s.leaseWithinCooldown() >= minLeaseTime && length < s.leaseWithinCooldown():
			return length, fmt.Sprintf("%s: leases get shorter and then stop, until the cluster confirms their addresses again", s)
		default:
			return length, ""
		}
	}
}

// fit halves a lease until it fits in room, so that the files change seldom as room runs out. Taking
// the line out at once would be safe too, but dnsmasq would then refuse the machine's next renewal.
func fit(length, room time.Duration) time.Duration {
	if min(length, room) < minLeaseTime {
		return 0
	}
	for length > room {
		length = max(length/2, minLeaseTime)
	}
	return length
}

// readOnlyProblem says why a token that cannot write is not enough for the subnet, or returns "".
func (s *subnet) readOnlyProblem() string {
	if s.cooldown >= s.minCooldown() {
		return ""
	}
	return fmt.Sprintf("%s cannot have DHCP: its cooldown, %s, would let an address go to another while dnsmasq's lease runs, "+
		`and this token cannot record leases; use an allocator token, or run "allot subnet update %s --cooldown %s"`,
		s, s.cooldown, s.Name, s.minCooldown())
}

func (h *host) readOnlyProblem() string {
	if !h.reserved {
		return h.subnet.readOnlyProblem()
	}
	return fmt.Sprintf("%s cannot have DHCP: it is only reserved, so no cooldown would follow the reservation's deletion, and this token "+
		"cannot record leases; use an allocator token, or allocate the address", h.addr)
}

// checkReadOnly refuses to start with a token that would leave machines out of the files.
func checkReadOnly(r *rendering) error {
	const refusal = "%s. The files are unchanged"
	for _, s := range r.subnets {
		if problem := s.readOnlyProblem(); problem != "" {
			return fmt.Errorf(refusal, problem)
		}
	}
	for _, h := range r.bound {
		if problem := h.readOnlyProblem(); problem != "" {
			return fmt.Errorf(refusal, problem)
		}
	}
	return nil
}
