package lease

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file is about the addresses that the cluster puts beside a machine's own: a new one in a renumbering, and one of the
// other family.

// reservedLabel marks a reserved address that has joined a holder, with its family. Nothing else would tell it from one
// that was added, once its reservation is gone.
const reservedLabel = "dhcp-reserved"

func familyName(addr netip.Addr) string {
	if addr.Is4() {
		return "ipv4"
	}
	return "ipv6"
}

// wasAdded reports whether one of ours is of another family than the lease that began its holder, and so was not our choice.
func wasAdded(a *allotv1.Allocation, addr netip.Addr) bool {
	text, _, _ := strings.Cut(strings.TrimLeft(a.GetInterface(), "+"), "/")
	first, err := netip.ParseAddr(text)
	return err == nil && first.Is4() != addr.Is4() && a.GetLabels()[reservedLabel] != familyName(addr)
}

// renumbering reports whether it is either address of one.
func (r *record) renumbering() bool { return r.replacedBy.IsValid() || r.replaces.IsValid() }

// moveOn takes from the machine each leaving address whose replacement it can have here. It stays held, and in use
// until the machine's lease is over.
func (v *view) moveOn() {
	all := slices.Concat(v.fixed, v.leases)
	replaced := func(b binding) bool {
		if b.held == nil {
			return false
		}
		next := find(all, b.held.replacedBy)
		if next == nil || next.held == nil || next.held.awaitsHandover(v.Machine) {
			return false
		}
		v.left = append(v.left, b)
		return true
	}
	v.fixed, v.leases = slices.DeleteFunc(v.fixed, replaced), slices.DeleteFunc(v.leases, replaced)
}

// keepAdded extends what was added to a lease's holder along with that lease. The machine may not ask for it for a long time.
func (lm *Manager) keepAdded(ctx context.Context, lease *record, t lifetimes) error {
	for _, r := range lm.addedTo(lease) {
		if _, err := lm.renew(ctx, r, lifetimes{ttl: t.ttl}); err != nil && !stale(staleIfChanged(err)) {
			return err
		}
	}
	return nil
}

func (c *Cache) addedTo(lease *record) (added []*record) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, r := range c.state.byOwner[lease.owner] {
		if r.added && !lease.added && r.iface == lease.iface {
			added = append(added, r)
		}
	}
	return added
}

// vacatedInterface returns the interface on whose network only an added address is left of the machine's last lease, or "".
// That holder has the MAC, so the next lease must join it.
func (v *view) vacatedInterface(n *Subnet) string {
	for _, b := range v.macHolders(n) {
		r := b.held
		if r.added && r.owner == v.Owner && !n.sameFamily(r.addr) && v.leased(r) &&
			!slices.ContainsFunc(v.owned, func(other *record) bool { return other.iface == r.iface && n.sameFamily(other.addr) }) {
			return r.iface
		}
	}
	return ""
}
