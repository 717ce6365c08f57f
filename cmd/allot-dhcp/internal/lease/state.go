package lease

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// record is what a decision needs of an allocation. It is never changed.
type record struct {
	addr                        netip.Addr
	owner, iface, mac, hostname string
	floating                    bool
	revision                    uint64
	// added is as wasAdded says.
	added bool
	// replacedBy and replaces are zero outside a renumbering.
	replacedBy, replaces netip.Addr
	// handover is nil unless a machine that had it under another MAC may still use it.
	handover *allotv1.Handover
	// expires is zero if it is permanent.
	expires time.Time
	// firstSeen is when this process first saw this revision of it.
	firstSeen time.Time
}

func parseRecord(a *allotv1.Allocation) (*record, error) {
	addr, err := netip.ParseAddr(a.GetAddress())
	if err != nil {
		return nil, fmt.Errorf("an allocation of %s: %w", a.GetOwner(), err)
	}
	r := &record{
		addr: addr, owner: a.GetOwner(), iface: a.GetInterface(), mac: a.GetMac(), hostname: a.GetHostname(),
		floating: a.GetFloating(), handover: a.GetHandover(), revision: a.GetRevision(), firstSeen: time.Now(),
	}
	r.added = r.madeByDHCP() && wasAdded(a, addr)
	r.replacedBy, _ = netip.ParseAddr(a.GetReplacedBy())
	r.replaces, _ = netip.ParseAddr(a.GetReplaces())
	if a.GetExpireTime() != nil {
		r.expires = a.GetExpireTime().AsTime()
	}
	return r, nil
}

// madeByDHCP reports whether a DHCP server made it.
func (r *record) madeByDHCP() bool { return strings.HasPrefix(r.owner, dhcpowner.Prefix) }

// wasReserved reports whether one of ours was taken under a reservation. Even once that is
// deleted, its machine is known by the MAC alone, which must therefore stay on it.
func (r *record) wasReserved() bool { return strings.HasSuffix(r.iface, reservedInterface) }

// awaitsHandover reports whether a machine must wait for another to stop using the address.
// One that holds it under its own identifier is that other machine, with a new MAC.
func (r *record) awaitsHandover(m *Machine) bool { return r.handover != nil && r.owner != m.Owner }

// index lists values by a key that few share. The empty key lists nothing.
type index[T comparable] map[string][]T

func (x index[T]) add(key string, value T) {
	if key != "" {
		x[key] = append(x[key], value)
	}
}

func (x index[T]) remove(key string, value T) {
	if x[key] = slices.DeleteFunc(x[key], func(other T) bool { return other == value }); len(x[key]) == 0 {
		delete(x, key)
	}
}

// state is a copy of a space's subnets and reservations, and of the allocations
// that have a MAC, are being handed over or are ours.
type state struct {
	clusterID string
	// revision is how far the copy is complete. Single records may be newer.
	revision uint64
	subnetIndex
	subnets        listwatch.Subnets
	records        map[netip.Addr]*record
	byMAC, byOwner index[*record]
	// reservations has each reservation's MAC, which is empty if it is for an owner.
	reservations  map[netip.Addr]string
	reservedByMAC index[netip.Addr]
}

func newState(names *listwatch.Names) *state {
	return &state{
		subnetIndex: subnetIndex{names: names, byName: map[string]*Subnet{}, byNetwork: map[string]Segment{}}, subnets: listwatch.Subnets{},
		records: map[netip.Addr]*record{}, byMAC: index[*record]{}, byOwner: index[*record]{},
		reservations: map[netip.Addr]string{}, reservedByMAC: index[netip.Addr]{},
	}
}

// advance applies one revision. Subnets may overlap until it returns.
func (s *state) advance(message *allotv1.WatchResponse) (err error) {
	revision := message.GetHeader().GetRevision()
	s.names.Follow(message, s.subnets)
	s.subnets.Replay(message, func(event *allotv1.Event) { err = cmp.Or(err, s.apply(event, revision)) })
	if err == nil {
		s.revision = revision
	}
	return err
}

func (s *state) apply(event *allotv1.Event, revision uint64) error {
	s.subnets.Set(event)
	switch gone := listwatch.Removed(event); {
	case event.GetAllocation() != nil:
		r, err := parseRecord(event.GetAllocation())
		if err != nil {
			return err
		}
		s.setRecord(r, gone, revision)
	case event.GetReservation() != nil:
		return s.setReservation(event.GetReservation(), gone)
	case event.GetSubnet() != nil && gone:
		s.remove(event.GetSubnet().GetName())
	case event.GetSubnet() != nil:
		n, err := ParseSubnet(event.GetSubnet())
		if err != nil {
			return err
		}
		s.put(n)
	}
	return nil
}

func (s *state) setReservation(in *allotv1.Reservation, gone bool) error {
	if !listwatch.IsPin(in) {
		return nil
	}
	addr, err := netip.ParseAddr(in.GetAddress())
	if err != nil {
		return fmt.Errorf("a reservation: %w", err)
	}
	s.reservedByMAC.remove(s.reservations[addr], addr)
	delete(s.reservations, addr)
	if !gone {
		s.reservations[addr] = in.GetMac()
		s.reservedByMAC.add(in.GetMac(), addr)
	}
	return nil
}

// setRecord takes in what was true at a revision, unless something newer is known.
func (s *state) setRecord(r *record, gone bool, revision uint64) {
	if old := s.records[r.addr]; old != nil {
		if old.revision > revision || old.revision == revision && !gone {
			return
		}
		delete(s.records, old.addr)
		s.byMAC.remove(old.mac, old)
		s.byOwner.remove(old.owner, old)
	}
	if gone || r.mac == "" && r.handover == nil && !r.madeByDHCP() {
		return
	}
	s.records[r.addr] = r
	s.byMAC.add(r.mac, r)
	if r.madeByDHCP() {
		s.byOwner.add(r.owner, r)
	}
}
