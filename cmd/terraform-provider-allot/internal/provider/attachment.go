package provider

import (
	"context"
	"slices"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func attachment() *kind {
	key := []string{"address", "fixed_address", "fixed_space", "space"}
	attach := func(plan object) object { return with(pick(plan, key...), object{"add": true}) }
	return &kind{
		name: "floating_attachment", doc: "Points a floating address at a fixed one.", key: key, bare: true,
		attributes: attributesOf(describe(&pb.AttachFloatingRequest{}), "if_revision add tenant request_id comment dry_run",
			attribute{name: "address", mode: required, fixed: true}, attribute{name: "fixed_address", mode: required},
			attribute{name: "fixed_space", fixed: true, follows: "space"}, inSpace),
		// An attachment has the labels, and so the owner, of its floating address.
		get: func(ctx context.Context, s *session, state object) (object, error) {
			floating, err := getAddress(ctx, s, state)
			first := object{"address": floating["fixed_address"], "space": floating["fixed_space"]}
			targets := append(as[[]any](floating["more_targets"]), first)
			if floating == nil || !slices.ContainsFunc(targets, func(target any) bool {
				fixed := as[object](target)
				return same("address", fixed["address"], state["fixed_address"]) &&
					same("fixed_space", fixed["space"], state["fixed_space"])
			}) {
				return nil, err
			}
			return with(floating, pick(state, "fixed_address", "fixed_space")), nil
		},
		create: func(ctx context.Context, s *session, plan object) (object, error) {
			return plan, s.do(ctx, "AttachFloating", attach(plan))
		},
		update: func(ctx context.Context, s *session, record, plan object, _ []any) error {
			return s.do(ctx, "Transact", object{"space": record["space"], "operations": []any{
				object{"detach_floating": guarded(record, key...)}, object{"attach_floating": attach(plan)},
			}})
		},
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "DetachFloating", guarded(record, key...))
		},
	}
}
