package lease

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// reservedInterface ends the interface of a lease on a reserved address.
const reservedInterface = "/reserved"

// Machine is who asks: one interface in IPv4, and one identity association in IPv6.
type Machine struct {
	Link Link
	IPv6 bool
	// MAC is from dhcpowner.MAC, and empty if it is not known.
	MAC string
	// Owner is from package dhcpowner, and holds the machine's dynamic leases.
	Owner string
	// IAID tells apart the leases of one owner on a link. It is empty in IPv4.
	IAID string
	// Index is which of the addresses that are kept for the MAC it is offered.
	Index int
	// Avoid has the addresses of the server and the relay, which are never lent.
	Avoid []netip.Addr
	// Received is when its packet arrived.
	Received time.Time
}

// leased reports whether one of its owner's records is m's dynamic lease, in the subnet that it
// lies in. How the interface begins does not count, so a lease outlives any edit of that subnet.
func (m *Machine) leased(r *record) bool {
	return !r.floating && !r.wasReserved() && (m.IAID == "" || strings.HasSuffix(r.iface, "/"+m.IAID))
}

// kind is why an address is a machine's.
type kind int

const (
	// allocated: someone else, such as a cloud, allocated it to the MAC.
	allocated kind = iota
	// reserved: it is pinned to the MAC, and we hold it while the machine uses it.
	reserved
	// dynamic: we allocated it to the machine's identifier.
	dynamic
	// added: the cluster gave it to the holder of the MAC's lease in the other family.
	added
)

// binding is an address that a machine may use.
type binding struct {
	kind   kind
	addr   netip.Addr
	subnet *Subnet
	// held is nil if nobody is known to hold it for the machine.
	held *record
}

// view is what the cache knew of one machine at one moment.
type view struct {
	*Machine
	// segment has the link's subnets of the machine's family.
	segment Segment
	// fixed are kept for its MAC. If there are any, it gets no other address.
	fixed []binding
	// leases are its dynamic ones.
	leases []binding
	// left are those that a renumbering has moved it away from.
	left []binding
	// sameMAC is all that is held under its MAC, with each one's subnet.
	sameMAC []binding
	// owned is all that its owner holds.
	owned []*record
	// current says that a quorum has just confirmed the cache.
	current bool
}

func (c *Cache) view(m *Machine) *view {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.state
	v := &view{Machine: m, owned: slices.Clone(s.byOwner[m.Owner])}
	v.segment = slices.DeleteFunc(s.segment(m.Link), func(n *Subnet) bool { return n.Prefix.Addr().Is6() != m.IPv6 })

	var besides []binding
	for _, r := range s.byMAC[m.MAC] {
		v.sameMAC = append(v.sameMAC, binding{addr: r.addr, subnet: s.containing(r.addr), held: r})
		switch n := v.segment.Containing(r.addr); {
		case n == nil || r.floating:
		case !r.madeByDHCP():
			v.fixed = append(v.fixed, binding{kind: allocated, addr: r.addr, subnet: n, held: r})
		case s.reservations[r.addr] == m.MAC, s.reservations[r.replaces] == m.MAC: // The reservation follows at the end.
			v.fixed = append(v.fixed, binding{kind: reserved, addr: r.addr, subnet: n, held: r})
		case r.added:
			besides = append(besides, binding{kind: added, addr: r.addr, subnet: n, held: r})
		case n.Dynamic && r.wasReserved(): // Its reservation was deleted.
			v.leases = append(v.leases, binding{kind: dynamic, addr: r.addr, subnet: n, held: r})
		}
	}
	for _, addr := range s.reservedByMAC[m.MAC] {
		if n := v.segment.Containing(addr); n != nil && find(v.fixed, addr) == nil {
			v.fixed = append(v.fixed, binding{kind: reserved, addr: addr, subnet: n})
		}
	}
	for _, r := range v.owned {
		if n := v.segment.Containing(r.addr); n != nil && n.Dynamic && m.leased(r) {
			v.leases = append(v.leases, binding{kind: dynamic, addr: r.addr, subnet: n, held: r})
		}
	}
	if len(v.leases) > 0 { // An address that was added takes none away.
		v.leases = append(v.leases, besides...)
	} else if len(v.fixed) == 0 {
		v.fixed = besides
	}
	v.moveOn()
	// Every server must choose alike, whatever order it learnt things in.
	order := func(a, b binding) int { return cmp.Or(int(a.kind-b.kind), a.addr.Compare(b.addr)) }
	slices.SortFunc(v.fixed, order)
	slices.SortFunc(v.leases, order)
	return v
}

// currentView is for a caller that has just caught up.
func (c *Cache) currentView(m *Machine) *view {
	v := c.view(m)
	v.current = true
	return v
}

// record returns nil if the cache keeps none for addr.
func (c *Cache) record(addr netip.Addr) *record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.records[addr]
}

func (c *Cache) isReserved(addr netip.Addr) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, found := c.state.reservations[addr]
	return found
}

func find(bindings []binding, addr netip.Addr) *binding {
	for i := range bindings {
		if bindings[i].addr == addr {
			return &bindings[i]
		}
	}
	return nil
}

// bindings are the addresses that the machine may use.
func (v *view) bindings() []binding {
	if len(v.fixed) > 0 {
		return v.fixed
	}
	return v.leases
}

// iface is the interface for a new dynamic lease in n. It only keeps apart the leases of one
// owner, and has all servers ask alike.
func (v *view) iface(n *Subnet) string {
	if name := v.vacatedInterface(n); name != "" {
		return name
	}
	name := n.Prefix.String()
	if v.IAID != "" {
		name += "/" + v.IAID
	}
	// A reserved address that was added to an earlier lease may have outlived it.
	for slices.ContainsFunc(v.owned, func(r *record) bool { return r.iface == name && !n.Prefix.Contains(r.addr) }) {
		name = "+" + name
	}
	return name
}

// macHolders returns what is held under the MAC where it can have only one holder: on n's
// network, or in n if that is on none.
func (v *view) macHolders(n *Subnet) []binding {
	return slices.DeleteFunc(slices.Clone(v.sameMAC), func(b binding) bool {
		return b.subnet != n && (n.network == "" || b.subnet == nil || b.subnet.network != n.network)
	})
}

// macConflicts returns what keeps a holder from recording the MAC in n.
func (v *view) macConflicts(n *Subnet, owner, iface string) []binding {
	return slices.DeleteFunc(v.macHolders(n), func(b binding) bool { return b.held.owner == owner && b.held.iface == iface })
}
