package traffic

import (
	"context"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The calls in the space of the pools workload.

const scopeLabel = "scope"

func poolKind(verb history.PoolVerb) string {
	return map[history.PoolVerb]string{
		history.Hold: "allocate", history.Free: "release", history.Reserve: "reserve", history.Unreserve: "unreserve",
		history.Reconcile: "reconcile", history.Import: "import",
		history.ListHolds: "list-holdings", history.ListReservations: "list-reservations",
	}[verb]
}

// A visit is a caller's round of calls on one pool.
type visit struct {
	*caller
	pool history.Pool
}

// send makes a write, and reports whether it succeeded. Half of those whose outcome
// is lost are left open.
func (v visit) send(ctx context.Context, call *history.PoolCall) bool {
	op := v.newOp(string(v.pool), poolKind(call.Verb), call)
	call.Pool = v.pool
	op.Changed = notePool(call, v.write(ctx, op, poolRequest(call), v.coinFlip))
	return op.Outcome == history.OK
}

// get makes a write whose success shows one entry.
func (v visit) get(ctx context.Context, call *history.PoolCall) (history.Entry, bool) {
	if !v.send(ctx, call) || len(call.Entries) == 0 {
		return history.Entry{}, false
	}
	return call.Entries[0], true
}

// end releases an allocation, or deletes a reservation.
func (v visit) end(ctx context.Context, e history.Entry) bool {
	if e.Reserved {
		return v.send(ctx, &history.PoolCall{Verb: history.Unreserve, Address: e.Address, IfRevision: e.Revision})
	}
	return v.send(ctx, &history.PoolCall{Verb: history.Free, Owner: e.Owner, IfRevision: e.Revision})
}

// list returns nothing if the read fails.
func (v visit) list(ctx context.Context, verb history.PoolVerb, linearizable bool) []history.Entry {
	call := &history.PoolCall{Pool: v.pool, Verb: verb}
	_, response := v.read(ctx, poolsName, poolKind(verb), call, poolRequest(call), linearizable)
	notePool(call, response)
	return call.Entries
}

// A listing needs one page, since a pool has fewer addresses than pageSize.
func poolRequest(call *history.PoolCall) proto.Message {
	space, subnet, address := poolsName, string(call.Pool), text(call.Address)
	var labels map[string]string
	if call.Scope != "" {
		labels = map[string]string{scopeLabel: call.Scope}
	}
	switch call.Verb {
	case history.Hold:
		return &allotv1.AllocateRequest{Space: space, Subnet: subnet, Owner: call.Owner, Address: address, Labels: labels}
	case history.Free:
		return &allotv1.ReleaseRequest{Space: space, Owner: call.Owner, IfRevision: call.IfRevision, Quarantine: duration(call.Quarantine)}
	case history.Reserve:
		return &allotv1.CreateReservationRequest{
			Space: space, Reservation: &allotv1.Reservation{Subnet: subnet, Owner: call.Owner, Address: address},
		}
	case history.Unreserve:
		return &allotv1.DeleteReservationRequest{Space: space, Address: address, IfRevision: call.IfRevision}
	case history.Reconcile:
		live := &allotv1.LiveOwners{Owners: call.Live}
		return &allotv1.ReconcileRequest{Space: space, Labels: labels, Live: live, Grace: durationpb.New(call.Grace)}
	case history.ListHolds:
		return &allotv1.ListAllocationsRequest{Space: space, Subnet: subnet, PageSize: pageSize}
	case history.ListReservations:
		return &allotv1.ListReservationsRequest{Space: space, Subnet: subnet, PageSize: pageSize}
	default:
		// Update allows the most, and still no address may change its holder.
		request := &allotv1.ImportRequest{Space: space, Update: true}
		for _, row := range call.Rows {
			request.Records = append(request.Records, importRecord(row.Assignment))
		}
		return request
	}
}

func importRecord(s history.Assignment) *allotv1.Record {
	if s.Reserved {
		return &allotv1.Record{
			Kind: &allotv1.Record_Reservation{Reservation: &allotv1.Reservation{Address: s.Address.String(), Owner: s.Owner}},
		}
	}
	return &allotv1.Record{Kind: &allotv1.Record_Allocation{Allocation: &allotv1.Allocation{Address: s.Address.String(), Owner: s.Owner}}}
}

// notePool copies a reply, which may be nil, into call.
func notePool(call *history.PoolCall, response reply) (changed bool) {
	add := func(address, owner, scope string, pin bool, revision uint64) {
		e := history.Entry{Assignment: history.Assignment{Owner: intern(owner), Reserved: pin}, Scope: intern(scope), Revision: revision}
		e.Address, _ = netip.ParseAddr(address) // The checks reject one that is left zero.
		call.Entries = append(call.Entries, e)
	}
	held := func(allocations ...*allotv1.Allocation) {
		for _, a := range allocations {
			add(a.GetAddress(), a.GetOwner(), a.GetLabels()[scopeLabel], false, a.GetRevision())
		}
	}
	pinned := func(reservations ...*allotv1.Reservation) {
		for _, r := range reservations {
			add(r.GetAddress(), r.GetOwner(), "", true, r.GetRevision())
		}
	}
	switch response := response.(type) {
	case *allotv1.AllocateResponse:
		held(response.Allocations...)
		return response.Created
	case interface{ GetReleased() []*allotv1.Allocation }: // a Free or a Reconcile
		held(response.GetReleased()...)
		return len(call.Entries) > 0
	case *allotv1.CreateReservationResponse:
		pinned(response.Reservation)
		return response.Created
	case *allotv1.DeleteReservationResponse:
		if response.Deleted {
			pinned(response.Reservation)
		}
		return response.Deleted
	case *allotv1.ListAllocationsResponse:
		held(response.Allocations...)
	case *allotv1.ListReservationsResponse:
		pinned(response.Reservations...)
	case *allotv1.ImportResponse:
		call.Written = response.Written
		for i, result := range response.Results[:min(len(response.Results), len(call.Rows))] {
			outcome := strings.TrimPrefix(result.Outcome.String(), "IMPORT_OUTCOME_")
			call.Rows[i].Outcome = history.RowOutcome(intern(strings.ToLower(outcome)))
		}
		// Each row takes a revision, and the header has the last that was tried.
		return call.Written && call.Rows[len(call.Rows)-1].Outcome == history.RowCreated
	}
	return false
}
