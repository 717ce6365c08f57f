// Package listwatch has what both back ends need to keep a copy of a space: they list
// it, and then watch it from the revision at which the listing began.
package listwatch

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// Lister is the part of [client.Client] that [List] uses.
type Lister interface {
	ListSubnets(context.Context, *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error)
	ListAllocations(context.Context, *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error)
	ListReservations(context.Context, *allotv1.ListReservationsRequest) (*allotv1.ListReservationsResponse, error)
}

// List gives each subnet, allocation and reservation to apply, as a watch would. It returns the first
// page's header and the latest page's revision. A quorum confirms the subnets and the rest is no
// older, so a node that is behind cannot bring back what was released.
func List(ctx context.Context, c Lister, apply func(*allotv1.Event, uint64) error) (first *allotv1.ResponseHeader, last uint64, _ error) {
	const pageSize = 1000
	var failure error
	add := func(event *allotv1.Event, revision uint64) { failure = cmp.Or(failure, apply(event, revision)) }
	subnets := &allotv1.ListSubnetsRequest{PageSize: pageSize, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	for page, err := range client.Pages(ctx, c.ListSubnets, subnets) {
		if err != nil {
			return nil, 0, fmt.Errorf("list subnets: %w", err)
		}
		first, last = cmp.Or(first, page.GetHeader()), max(last, page.GetHeader().GetRevision())
		for _, n := range page.GetSubnets() {
			add(&allotv1.Event{Subject: &allotv1.Event_Subnet{Subnet: n}}, n.GetRevision())
		}
	}
	allocations := &allotv1.ListAllocationsRequest{PageSize: pageSize, MinRevision: first.GetRevision()}
	for page, err := range client.Pages(ctx, c.ListAllocations, allocations) {
		if err != nil {
			return nil, 0, fmt.Errorf("list allocations: %w", err)
		}
		last = max(last, page.GetHeader().GetRevision())
		for _, a := range page.GetAllocations() {
			add(&allotv1.Event{Subject: &allotv1.Event_Allocation{Allocation: a}}, a.GetRevision())
		}
	}
	reservations := &allotv1.ListReservationsRequest{PageSize: pageSize, MinRevision: first.GetRevision()}
	for page, err := range client.Pages(ctx, c.ListReservations, reservations) {
		if err != nil {
			return nil, 0, fmt.Errorf("list reservations: %w", err)
		}
		last = max(last, page.GetHeader().GetRevision())
		for _, r := range page.GetReservations() {
			add(&allotv1.Event{Subject: &allotv1.Event_Reservation{Reservation: r}}, r.GetRevision())
		}
	}
	return first, last, failure
}

// Removed reports whether an event ends its subject.
func Removed(event *allotv1.Event) bool {
	return event.GetType() == allotv1.EventType_EVENT_TYPE_DELETED || event.GetType() == allotv1.EventType_EVENT_TYPE_EXPIRED
}

// Transient reports whether waiting and listing again may cure an error.
func Transient(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || code == connect.CodeResourceExhausted ||
		client.TooOld(err)
}

// IsPin reports whether a reservation keeps one address for a client. Any other has no MAC, and the nodes keep leases out of it.
func IsPin(r *allotv1.Reservation) bool {
	return r.GetOwner()+r.GetMac() != "" && !strings.ContainsAny(r.GetAddress(), "-/")
}
