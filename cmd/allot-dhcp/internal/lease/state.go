package lease

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// record is what a decision needs of an allocation. It is never changed.
type record struct {
	addr                        netip.Addr
	owner, iface, mac, hostname string
	floating                    bool
	revision                    uint64
	// handover is nil unless a machine that had it under another MAC may still use it.
	handover *allotv1.Handover
	// expires is zero if it is permanent.
	expires time.Time
	// learnt is when this process first saw this revision of it.
	learnt time.Time
}

func parseRecord(a *allotv1.Allocation) (*record, error) {
	addr, err := netip.ParseAddr(a.GetAddress())
	if err != nil {
		return nil, fmt.Errorf("an allocation of %s: %w", a.GetOwner(), err)
	}
	r := &record{
		addr: addr, owner: a.GetOwner(), iface: a.GetInterface(), mac: a.GetMac(), hostname: a.GetHostname(),
		floating: a.GetFloating(), handover: a.GetHandover(), revision: a.GetRevision(), learnt: time.Now(),
	}
	if a.GetExpireTime() != nil {
		r.expires = a.GetExpireTime().AsTime()
	}
	return r, nil
}

// ours reports whether a DHCP server made it.
func (r *record) ours() bool { return strings.HasPrefix(r.owner, dhcpowner.Prefix) }

// wasReserved reports whether one of ours was taken under a reservation. Even once that is
// deleted, its machine is known by the MAC alone, which must therefore stay on it.
func (r *record) wasReserved() bool { return strings.HasSuffix(r.iface, reservedInterface) }

// barredTo reports whether a machine must wait for another to stop using the address.
// One that holds it under its own identifier is that other machine, with a new MAC.
func (r *record) barredTo(m *Machine) bool { return r.handover != nil && r.owner != m.Owner }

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
	plan
	records        map[netip.Addr]*record
	byMAC, byOwner index[*record]
	// pins has each reservation's MAC, which is empty if it is for an owner.
	pins      map[netip.Addr]string
	pinsByMAC index[netip.Addr]
}

func newState() *state {
	return &state{
		plan:    plan{byName: map[string]*Subnet{}, byNetwork: map[string]Segment{}},
		records: map[netip.Addr]*record{}, byMAC: index[*record]{}, byOwner: index[*record]{},
		pins: map[netip.Addr]string{}, pinsByMAC: index[netip.Addr]{},
	}
}

func (s *state) apply(message *allotv1.WatchResponse) error {
	revision := message.GetHeader().GetRevision()
	for _, event := range message.GetEvents() {
		var err error
		gone := event.GetType() == allotv1.EventType_EVENT_TYPE_DELETED || event.GetType() == allotv1.EventType_EVENT_TYPE_EXPIRED
		switch subject := event.GetSubject().(type) {
		case *allotv1.Event_Allocation:
			err = s.setAllocation(subject.Allocation, gone, revision)
		case *allotv1.Event_Reservation:
			err = s.setReservation(subject.Reservation, gone)
		case *allotv1.Event_Subnet:
			err = s.setSubnet(subject.Subnet, gone)
		}
		if err != nil {
			return err
		}
	}
	s.revision = revision
	return nil
}

func (s *state) setSubnet(in *allotv1.Subnet, gone bool) error {
	if gone {
		s.remove(in.GetName())
		return nil
	}
	n, err := parseSubnet(in)
	if err == nil {
		s.put(n)
	}
	return err
}

func (s *state) setReservation(in *allotv1.Reservation, gone bool) error {
	addr, err := netip.ParseAddr(in.GetAddress())
	if err != nil {
		return fmt.Errorf("a reservation: %w", err)
	}
	s.pinsByMAC.remove(s.pins[addr], addr)
	delete(s.pins, addr)
	if !gone {
		s.pins[addr] = in.GetMac()
		s.pinsByMAC.add(in.GetMac(), addr)
	}
	return nil
}

func (s *state) setAllocation(in *allotv1.Allocation, gone bool, revision uint64) error {
	r, err := parseRecord(in)
	if err == nil {
		s.setRecord(r, gone, revision)
	}
	return err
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
	if gone || r.mac == "" && r.handover == nil && !r.ours() {
		return
	}
	s.records[r.addr] = r
	s.byMAC.add(r.mac, r)
	if r.ours() {
		s.byOwner.add(r.owner, r)
	}
}
