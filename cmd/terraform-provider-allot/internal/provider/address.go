package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// unavailable has the reasons for which one address cannot be had, while another may.
var unavailable = []string{
	pb.ReasonAddressTaken, pb.ReasonAddressCooling, pb.ReasonAddressReserved, pb.ReasonAddressExcluded, pb.ReasonAddressIsGateway,
	pb.ReasonAddressUnusable,
}

var (
	macPool = attribute{name: "mac_pool", mode: input, field: fieldOf(&pb.AllocateRequest{}, "mac_pool")}
	macOf   = attribute{
		name: "mac", mode: chosen, cleared: true, field: fieldOf(&pb.AllocateRequest{}, "mac"),
		stays: func(config, prior object) bool { return config["mac_pool"] != nil || isDefault("mac", prior["mac"]) },
	}
)

func address() *kind {
	return &kind{
		name: "address", doc: "One address: the next free one, a preferred one, or exactly the one given.",
		key: []string{"address", "space"}, held: true,
		attributes: attributesOf(describe(&pb.Allocation{}), "ttl",
			attribute{name: "owner", mode: required, doc: "Who holds it. A change transfers the address."},
			attribute{name: "interface"},
			attribute{name: "address", mode: chosen, fixed: true, doc: "Exactly this address. Naming the held one changes nothing."},
			attribute{name: "prefer", mode: input, doc: "Take this address if it can be had, and else the next free one."},
			attribute{name: "subnet", mode: chosen, fixed: true, follows: "subnet", doc: "The name or CIDR of the subnet to take from."},
			attribute{name: "network", mode: chosen, fixed: true, follows: "network", doc: "In place of subnet: the network to take from."},
			attribute{name: "family", mode: chosen, fixed: true, doc: `With network: "ipv4", which is the default, or "ipv6".`},
			attribute{name: "host", fixed: true, field: fieldOf(&pb.AllocateRequest{}, "host")},
			attribute{name: "floating", fixed: true}, macOf, macPool, inSpace,
			attribute{name: "cidr", mode: output, doc: "Its subnet's prefix."},
			attribute{name: "gateway", mode: output, doc: "Its subnet's gateway; empty if it has none."}),
		get: getAddress, find: findAddress, create: allocate, update: updateAddress,
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "Release", guarded(record, "address", "owner", "space"))
		},
	}
}

func withFamily(record object) object {
	if record == nil {
		return nil
	}
	if strings.Contains(text(record["address"]), ":") {
		return with(record, object{"family": "ipv6"})
	}
	return with(record, object{"family": "ipv4"})
}

func getAddress(ctx context.Context, s *session, state object) (object, error) {
	record, err := s.lookUp(ctx, "Lookup", pick(state, "address", "space"), "allocation", pb.ReasonAddressNotHeld)
	return withFamily(record), err
}

// target returns plan with one way to say where the address comes from, and one family.
func target(plan object) object {
	switch {
	case text(plan["subnet"]) != "":
		return with(plan, object{"network": nil, "family": nil})
	case text(plan["address"]) != "":
		return with(plan, object{"family": nil})
	case text(plan["family"]) == "":
		return with(plan, object{"family": "ipv4"})
	}
	return plan
}

func sameHolder(a, b object) bool {
	return a["owner"] == b["owner"] && same("interface", a["interface"], b["interface"])
}

func findAddress(ctx context.Context, s *session, plan object) (object, error) {
	plan = target(plan)
	record, err := s.first(ctx, "ListAllocations", pick(plan, "owner", "space"), "allocations", func(held object) bool {
		return sameHolder(held, plan) && !slices.ContainsFunc([]string{"address", "subnet", "network", "family"}, func(name string) bool {
			return text(plan[name]) != "" && !agrees(name, plan[name], withFamily(held))
		})
	})
	return withFamily(record), err
}

func allocate(ctx context.Context, s *session, plan object) (object, error) {
	plan = target(plan)
	if text(plan["address"])+text(plan["subnet"])+text(plan["network"]) == "" {
		return nil, errors.New("give a subnet, a network or an address")
	}
	if text(plan["address"]) == "" && text(plan["prefer"]) != "" {
		if record, err := take(ctx, s, with(plan, object{"address": plan["prefer"]})); !refused(err, unavailable...) {
			return record, err
		}
	}
	return take(ctx, s, plan)
}

func take(ctx context.Context, s *session, plan object) (object, error) {
	reply, err := s.call(ctx, "Allocate", plan)
	if refused(err, pb.ReasonHoldsOther) {
		reply, err = takeBeside(ctx, s, plan, err)
	}
	if err != nil {
		return nil, err
	}
	return withFamily(as[object](as[[]any](reply["allocations"])[0])), nil
}

// takeBeside gives an interface a second address, as create_before_destroy needs, unless it has one that is not the workspace's.
func takeBeside(ctx context.Context, s *session, plan object, refusal error) (object, error) {
	foreign, err := s.first(ctx, "ListAllocations", pick(plan, "owner", "space"), "allocations", func(held object) bool {
		return sameHolder(held, plan) && unmarked(held)["managed_by"] != s.mark()
	})
	if err != nil || foreign != nil {
		return nil, errors.Join(err, refusal)
	}
	// Only named addresses can be added, so a dry run for an interface that holds nothing chooses one. Replacements
	// take turns, or they would all choose the same.
	s.serial.Lock()
	defer s.serial.Unlock()
	if twin, err := findAddress(ctx, s, plan); err != nil || twin != nil {
		return object{"allocations": []any{twin}}, err
	}
	trial := with(plan, object{"interface": rand.Text(), "dry_run": true, "mac": nil, "mac_pool": nil})
	reply, err := s.call(ctx, "Allocate", trial)
	if refused(err, pb.ReasonMACRequired) {
		return nil, refusal
	}
	wanted := plan["address"]
	if err == nil {
		wanted = as[object](as[[]any](reply["allocations"])[0])["address"]
	} else if !refused(err, pb.ReasonAddressReserved, pb.ReasonAddressCooling) { // It may be kept for this very interface.
		return nil, err
	}
	reply, err = s.call(ctx, "Allocate",
		with(plan, object{"addresses": []any{wanted}, "add": true, "address": nil, "subnet": nil, "network": nil, "family": nil}))
	if text(plan["address"]) == "" && refused(err, pb.ReasonAddressTaken) {
		return nil, errRaced
	}
	return reply, err
}

func updateAddress(ctx context.Context, s *session, record, plan object, changed []any) error {
	request := guarded(record, "address", "owner", "space")
	var steps []any
	if fields := except(changed, "owner", "interface"); len(fields) > 0 {
		steps = append(steps, object{"update_allocation": with(request, object{
			"allocation": with(only(plan, fields), pick(record, "address", "owner")), "update_mask": object{"paths": fields},
		})})
		delete(request, "if_revision")
	}
	if !sameHolder(record, plan) {
		transfer := with(request, object{"to_owner": plan["owner"], "to_interface": text(plan["interface"])})
		steps = append(steps, object{"transfer_addresses": transfer})
	}
	return s.do(ctx, "Transact", object{"operations": steps, "space": record["space"]})
}
