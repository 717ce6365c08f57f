package provider

import (
	"context"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func reservation() *kind {
	key := []string{"address", "space"}
	get := func(ctx context.Context, s *session, state object) (object, error) {
		record, err := s.lookUp(ctx, "GetReservation", pick(state, key...), "reservation", pb.ReasonReservationNotFound)
		if !same("address", record["address"], state["address"]) { // It is a range around that address.
			return nil, err
		}
		return record, err
	}
	return &kind{
		name: "reservation", doc: "An address or a range that is kept for one client, or from everybody.", key: key, get: get,
		attributes: attributesOf(describe(&pb.Reservation{}), "",
			attribute{name: "address", mode: chosen, fixed: true},
			attribute{name: "subnet", mode: chosen, fixed: true, follows: "subnet"}, inSpace),
		find: func(ctx context.Context, s *session, plan object) (object, error) {
			if text(plan["address"]) != "" {
				return get(ctx, s, plan)
			}
			return s.first(ctx, "ListReservations", pick(plan, "subnet", "owner", "mac", "space"), "reservations", func(kept object) bool {
				client := []string{"owner", "interface", "mac"}
				return same("", pick(kept, client...), pick(plan, client...))
			})
		},
		create: func(ctx context.Context, s *session, plan object) (object, error) {
			return s.record(ctx, "CreateReservation", object{"reservation": plan, "space": plan["space"]}, "reservation")
		},
		// No call updates a reservation. In one transaction, there is no moment in which the address is free.
		update: func(ctx context.Context, s *session, record, plan object, _ []any) error {
			return s.do(ctx, "Transact", object{"space": record["space"], "operations": []any{
				object{"delete_reservation": guarded(record, key...)},
				object{"create_reservation": object{"reservation": with(plan, pick(record, "address", "subnet"))}},
			}})
		},
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "DeleteReservation", guarded(record, key...))
		},
	}
}
