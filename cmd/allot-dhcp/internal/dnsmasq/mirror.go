package dnsmasq

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Cluster is the part of [client.Client] that the back end uses.
type Cluster interface {
	listwatch.Lister
	GetIdentity(context.Context, *allotv1.GetIdentityRequest) (*allotv1.GetIdentityResponse, error)
	Batch(context.Context, *allotv1.BatchRequest) (*allotv1.BatchResponse, error)
	Follow(context.Context, *allotv1.WatchRequest) iter.Seq2[*allotv1.WatchResponse, error]
}

// mirror is a copy of one space.
type mirror struct {
	origin       origin
	subnets      listwatch.Subnets
	allocations  map[string]*allotv1.Allocation  // by address
	reservations map[string]*allotv1.Reservation // by address
	// edits has, by address, the revision of the last change that was no renewal.
	edits map[string]uint64

	// names outlives a mirror, and so does absorbed. That has, by tag, the subnets that have become part of a larger one.
	names    *listwatch.Names
	absorbed map[string]*lease.Subnet

	// writes is whether the token may.
	writes bool
	// current is when the copy was last known to lack nothing.
	current time.Time

	// position is the revision up to which events have been applied, and newest
	// that of the latest page listed.
	position, newest uint64
}

func newMirror() *mirror {
	return &mirror{
		subnets:      listwatch.Subnets{},
		absorbed:     map[string]*lease.Subnet{},
		allocations:  map[string]*allotv1.Allocation{},
		reservations: map[string]*allotv1.Reservation{},
		edits:        map[string]uint64{},
	}
}

// list copies the space.
func list(ctx context.Context, cluster Cluster, tenant, space string) (*mirror, error) {
	identity, err := cluster.GetIdentity(ctx, &allotv1.GetIdentityRequest{})
	if err != nil {
		return nil, fmt.Errorf("get the token's tenant: %w", err)
	}
	m := newMirror()
	m.origin = origin{tenant: cmp.Or(tenant, identity.GetTenant()), space: cmp.Or(space, "default")}
	m.writes, m.current = identity.GetRole() >= allotv1.Role_ROLE_ALLOCATOR, time.Now()
	first, last, err := listwatch.List(ctx, cluster, func(event *allotv1.Event, revision uint64) error {
		m.set(event, revision)
		return nil
	})
	m.origin.cluster, m.position, m.newest = first.GetClusterId(), first.GetRevision(), last
	return m, err
}

// consistent reports whether the copy shows the space as it was at one revision.
// Pages are not one snapshot, so it does not until the events have caught up with them.
func (m *mirror) consistent() bool { return m.position >= m.newest }

// apply reports whether anything has changed that the files or the marks depend on. Marks come back
// as events, ours and those of other back ends, and must not call for more marks.
func (m *mirror) apply(message *allotv1.WatchResponse) (edited bool) {
	m.position = message.GetHeader().GetRevision()
	m.names.Follow(message, m.subnets)
	m.noteAbsorbed(message)
	m.subnets.Replay(message, func(event *allotv1.Event) { edited = m.set(event, m.position) || edited })
	if m.consistent() && !message.GetHeader().GetStale() {
		m.current = time.Now()
	}
	return edited
}

// noteAbsorbed takes a message that has yet to be applied.
func (m *mirror) noteAbsorbed(message *allotv1.WatchResponse) {
	var olds, news []*lease.Subnet
	for _, event := range message.GetEvents() {
		if event.GetSubnet() == nil {
			continue
		}
		if old, err := lease.ParseSubnet(m.subnets[event.GetSubnet().GetName()]); err == nil {
			olds = append(olds, old)
		}
		if n, err := lease.ParseSubnet(event.GetSubnet()); err == nil && !listwatch.Removed(event) {
			news = append(news, n)
		}
	}
	for _, old := range olds {
		first := old.Prefix.Addr()
		if slices.ContainsFunc(news, func(n *lease.Subnet) bool { return n.Prefix.Contains(first) && n.Prefix.Addr() != first }) {
			m.absorbed[tag(old.Prefix)] = old
		}
	}
}

func (m *mirror) set(event *allotv1.Event, revision uint64) (edited bool) {
	if event.GetType() == allotv1.EventType_EVENT_TYPE_RENEWED || event.GetAllocation().GetOwner() == placeholderOwner {
		return false
	}
	gone := listwatch.Removed(event)
	switch subject := event.GetSubject().(type) {
	case *allotv1.Event_Subnet:
		m.subnets.Set(event)
	case *allotv1.Event_Allocation:
		record(m.allocations, subject.Allocation.GetAddress(), subject.Allocation, gone)
		m.edit(subject.Allocation.GetAddress(), revision)
	case *allotv1.Event_Reservation:
		if !listwatch.IsPin(subject.Reservation) {
			break
		}
		record(m.reservations, subject.Reservation.GetAddress(), subject.Reservation, gone)
		m.edit(subject.Reservation.GetAddress(), revision)
	}
	return true
}

func (m *mirror) edit(address string, revision uint64) {
	record(m.edits, address, max(m.edits[address], revision), m.allocations[address] == nil && m.reservations[address] == nil)
}

func record[T any](things map[string]T, key string, thing T, gone bool) {
	if gone {
		delete(things, key)
	} else {
		things[key] = thing
	}
}
