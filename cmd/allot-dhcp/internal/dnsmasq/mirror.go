package dnsmasq

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const pageSize = 1000

// Cluster is the part of [client.Client] that the back end uses.
type Cluster interface {
	GetIdentity(context.Context, *allotv1.GetIdentityRequest) (*allotv1.GetIdentityResponse, error)
	ListSubnets(context.Context, *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error)
	ListAllocations(context.Context, *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error)
	ListReservations(context.Context, *allotv1.ListReservationsRequest) (*allotv1.ListReservationsResponse, error)
	Batch(context.Context, *allotv1.BatchRequest) (*allotv1.BatchResponse, error)
	Follow(context.Context, *allotv1.WatchRequest) iter.Seq2[*allotv1.WatchResponse, error]
}

// mirror is a copy of one space.
type mirror struct {
	origin       origin
	subnets      map[string]*allotv1.Subnet      // by name
	allocations  map[string]*allotv1.Allocation  // by address
	reservations map[string]*allotv1.Reservation // by address
	// edits has, by address, the revision of the last change that was no renewal.
	edits map[string]uint64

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
		subnets:      map[string]*allotv1.Subnet{},
		allocations:  map[string]*allotv1.Allocation{},
		reservations: map[string]*allotv1.Reservation{},
		edits:        map[string]uint64{},
	}
}

// list copies the space. A quorum confirms the subnets and the rest is no older,
// so a node that is behind cannot bring back what was released.
func list(ctx context.Context, cluster Cluster, tenant, space string) (*mirror, error) {
	identity, err := cluster.GetIdentity(ctx, &allotv1.GetIdentityRequest{})
	if err != nil {
		return nil, fmt.Errorf("get the token's tenant: %w", err)
	}
	m := newMirror()
	m.origin = origin{tenant: cmp.Or(tenant, identity.GetTenant()), space: cmp.Or(space, "default")}
	m.writes, m.current = identity.GetRole() >= allotv1.Role_ROLE_ALLOCATOR, time.Now()
	first := true
	subnets := &allotv1.ListSubnetsRequest{PageSize: pageSize, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	for page, err := range client.Pages(ctx, cluster.ListSubnets, subnets) {
		if err != nil {
			return nil, fmt.Errorf("list subnets: %w", err)
		}
		if first {
			m.origin.cluster, m.position, first = page.GetHeader().GetClusterId(), page.GetHeader().GetRevision(), false
		}
		m.newest = max(m.newest, page.GetHeader().GetRevision())
		for _, subnet := range page.GetSubnets() {
			m.subnets[subnet.GetName()] = subnet
		}
	}
	allocations := &allotv1.ListAllocationsRequest{PageSize: pageSize, MinRevision: m.position}
	for page, err := range client.Pages(ctx, cluster.ListAllocations, allocations) {
		if err != nil {
			return nil, fmt.Errorf("list allocations: %w", err)
		}
		m.newest = max(m.newest, page.GetHeader().GetRevision())
		for _, allocation := range page.GetAllocations() {
			if allocation.GetOwner() != standIn {
				m.allocations[allocation.GetAddress()] = allocation
				m.edit(allocation.GetAddress(), allocation.GetRevision())
			}
		}
	}
	reservations := &allotv1.ListReservationsRequest{PageSize: pageSize, MinRevision: m.position}
	for page, err := range client.Pages(ctx, cluster.ListReservations, reservations) {
		if err != nil {
			return nil, fmt.Errorf("list reservations: %w", err)
		}
		m.newest = max(m.newest, page.GetHeader().GetRevision())
		for _, reservation := range page.GetReservations() {
			m.reservations[reservation.GetAddress()] = reservation
			m.edit(reservation.GetAddress(), reservation.GetRevision())
		}
	}
	return m, nil
}

// coherent reports whether the copy shows the space as it was at one revision.
// Pages are not one snapshot, so it does not until the events have caught up with them.
func (m *mirror) coherent() bool { return m.position >= m.newest }

// apply reports whether anything has changed that the files or the marks depend on. Marks come back
// as events, ours and those of other back ends, and must not call for more marks.
func (m *mirror) apply(message *allotv1.WatchResponse) (edited bool) {
	m.position = message.GetHeader().GetRevision()
	for _, event := range message.GetEvents() {
		if event.GetType() == allotv1.EventType_EVENT_TYPE_RENEWED || event.GetAllocation().GetOwner() == standIn {
			continue
		}
		edited = true
		gone := event.GetType() == allotv1.EventType_EVENT_TYPE_DELETED || event.GetType() == allotv1.EventType_EVENT_TYPE_EXPIRED
		switch subject := event.GetSubject().(type) {
		case *allotv1.Event_Subnet:
			record(m.subnets, subject.Subnet.GetName(), subject.Subnet, gone)
		case *allotv1.Event_Allocation:
			record(m.allocations, subject.Allocation.GetAddress(), subject.Allocation, gone)
			m.edit(subject.Allocation.GetAddress(), m.position)
		case *allotv1.Event_Reservation:
			record(m.reservations, subject.Reservation.GetAddress(), subject.Reservation, gone)
			m.edit(subject.Reservation.GetAddress(), m.position)
		}
	}
	if m.coherent() && !message.GetHeader().GetStale() {
		m.current = time.Now()
	}
	return edited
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
