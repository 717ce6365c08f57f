package provider

import (
	"context"
	"slices"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

var claimKey = []string{"owner", "interface", "space"}

func claim() *kind {
	sameHost := unchanged("host")
	return &kind{
		name: "claim", doc: "Addresses on a network, for a host that may be named later.", key: claimKey,
		attributes: attributesOf(describe(&pb.Claim{}), "expire_time",
			attribute{name: "owner", mode: required, fixed: true}, attribute{name: "interface", fixed: true},
			attribute{name: "network", mode: required, fixed: true, follows: "network"},
			attribute{name: "family", fixed: true}, attribute{name: "address_count", fixed: true},
			attribute{name: "host", mode: chosen, doc: "Bind it to this host. Left out, something else may bind it."},
			attribute{name: "bind_within", mode: input, field: fieldOf(&pb.CreateClaimRequest{}, "bind_within")}, macOf, macPool, inSpace,
			attribute{name: "state", mode: output, stays: sameHost},
			attribute{
				name: "addresses", mode: output, field: fieldOf(&pb.AllocateRequest{}, "addresses"),
				doc:   "What it holds; nothing while it is pending.",
				stays: func(config, prior object) bool { return prior["state"] == "bound" || sameHost(config, prior) },
			}),
		get: getClaim, update: updateClaim,
		create: func(ctx context.Context, s *session, plan object) (object, error) {
			reply, err := s.call(ctx, "CreateClaim", plan)
			record := as[object](reply["claim"])
			if reply["created"] == true && text(plan["host"]) != "" {
				record, err = s.record(ctx, "BindClaim", with(guarded(record, claimKey...), pick(plan, "host")), "claim")
			}
			return withHoldings(record), err
		},
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "DeleteClaim", guarded(record, claimKey...))
		},
	}
}

func getClaim(ctx context.Context, s *session, state object) (object, error) {
	record, err := s.lookUp(ctx, "GetClaim", pick(state, claimKey...), "claim", pb.ReasonClaimNotFound)
	return withHoldings(record), err
}

// withHoldings describes a bound claim by its allocations, since it is those that can be updated.
func withHoldings(record object) object {
	if record == nil {
		return nil
	}
	addresses := []any{}
	for i, held := range as[[]any](record["allocations"]) {
		if addresses = append(addresses, as[object](held)["address"]); i == 0 {
			record = with(record, pick(as[object](held), "labels", "description", "hostname", "mac"))
		}
	}
	return with(record, object{"addresses": addresses})
}

func updateClaim(ctx context.Context, s *session, record, plan object, changed []any) error {
	var steps []any
	bind := guarded(record, claimKey...)
	if fields := except(changed, "host"); len(fields) > 0 {
		if record["state"] == "pending" {
			steps = []any{object{"delete_claim": guarded(record, claimKey...)}, object{"create_claim": plan}}
		}
		for _, held := range as[[]any](record["allocations"]) {
			steps = append(steps, object{"update_allocation": with(guarded(as[object](held), "space"), object{
				"allocation": with(only(plan, fields), pick(as[object](held), "address", "owner")), "update_mask": object{"paths": fields},
			})})
		}
		delete(bind, "if_revision")
	}
	if slices.Contains(changed, "host") {
		steps = append(steps, object{"bind_claim": with(bind, pick(plan, "host"))})
	}
	return s.do(ctx, "Transact", object{"operations": steps, "space": record["space"]})
}
