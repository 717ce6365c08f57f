package provider

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

var inSpace = attribute{name: "space", mode: chosen, fixed: true, follows: "space", doc: "Its space. Default: the provider's."}

func kinds() []*kind {
	all := []*kind{
		named(&pb.Space{}, "An address space, like a VRF.", ""),
		named(&pb.Block{}, "Prefixes that subnets and other blocks are carved from.", "",
			attribute{name: "cidrs", mode: chosen},
			attribute{name: "parent", mode: chosen, fixed: true, follows: "block", inPlace: gives("cidrs")},
			attribute{name: "prefix_length", mode: input, fixed: true, inPlace: gives("cidrs")}),
		named(&pb.Network{}, "An L2 segment or a routed group of subnets.", "", numbers()...),
		named(&pb.Subnet{}, "One CIDR that holds addresses, given or carved from a block.", "grown", append(numbers(),
			attribute{name: "cidr", mode: chosen, fixed: true, inPlace: resizes, stays: unchanged("prefix_length")},
			attribute{name: "prefix_length", mode: chosen, stays: unchanged("cidr")},
			attribute{name: "block", mode: chosen, fixed: true, follows: "block", inPlace: gives("cidr")},
			attribute{name: "gateway", mode: chosen, cleared: true, stays: hasDefaultGateway})...),
		named(&pb.Policy{}, "Exclusions that subnets share.", ""),
		named(&pb.Pool{}, "A set of VLANs, VNIs or MACs.", "",
			attribute{name: "kind", mode: required, fixed: true}, attribute{name: "ranges", mode: required}),
		reservation(), address(), claim(), attachment(), token(),
	}
	for _, k := range all {
		k.attributes = append(k.attributes, ownership...)
	}
	return all
}

// named returns the kind of a record of the address plan, whose calls all have one form.
func named(message proto.Message, doc, without string, special ...attribute) *kind {
	title := string(describe(message).Name())
	name, key := strings.ToLower(title), []string{"name"}
	special = append([]attribute{{name: "name", mode: required}}, special...)
	if name != "space" {
		special, key = append(special, inSpace), append(key, "space")
	}
	return &kind{
		name: name, doc: doc, key: key, attributes: attributesOf(describe(message), without, special...),
		get: func(ctx context.Context, s *session, state object) (object, error) {
			return s.lookUp(ctx, "Get"+title, pick(state, key...), name, strings.ToUpper(name)+"_NOT_FOUND")
		},
		renamed: func(ctx context.Context, s *session, state object) (object, error) {
			plural := strings.Replace(title+"s", "ys", "ies", 1)
			request := with(pick(state, key[1:]...), object{"labels": object{instanceLabel: state["instance"]}})
			return s.first(ctx, "List"+plural, request, strings.ToLower(plural), func(record object) bool {
				// Others inherit the label, and the parts of a split subnet all have it.
				return as[object](record["labels"])[instanceLabel] == state["instance"] && same("cidr", record["cidr"], state["cidr"])
			})
		},
		create: func(ctx context.Context, s *session, plan object) (object, error) {
			return s.record(ctx, "Create"+title, with(plan, object{name: plan}), name) // CreateSpace takes the fields, the others a record.
		},
		update: func(ctx context.Context, s *session, record, plan object, changed []any) (err error) {
			request := object{"space": record["space"], "if_revision": record["revision"]}
			if changed = except(changed, "name"); len(changed) > 0 {
				fields := with(only(plan, changed), pick(record, "name"))
				if slices.Contains(changed, "cidrs") {
					fields["cidrs"] = slices.Concat(as[[]any](plan["cidrs"]), as[[]any](record["grown_cidrs"]))
				}
				edit := with(request, object{name: fields, "update_mask": object{"paths": changed}})
				record, err = s.record(ctx, "Update"+title, edit, name)
			}
			if err != nil || record["name"] == plan["name"] {
				return err
			}
			return s.do(ctx, "Rename",
				with(request, object{"kind": name, "name": record["name"], "new_name": plan["name"], "if_revision": record["revision"]}))
		},
		remove: func(ctx context.Context, s *session, record object) error {
			return s.do(ctx, "Delete"+title, guarded(record, key...))
		},
	}
}

// guarded returns a request that names record, and holds only while that is unchanged.
func guarded(record object, key ...string) object {
	return with(pick(record, key...), object{"if_revision": record["revision"]})
}

func except(names []any, unwanted ...any) []any {
	return slices.DeleteFunc(slices.Clone(names), func(name any) bool { return slices.Contains(unwanted, name) })
}

func only(from object, names []any) object {
	out := object{}
	for _, name := range names {
		out[text(name)] = from[text(name)]
	}
	return out
}

func gives(name string) func(config, prior object) bool {
	return func(config, _ object) bool { return config[name] != nil && config[name] != unknown{} }
}

func unchanged(name string) func(config, prior object) bool {
	return func(config, prior object) bool { return config[name] == nil || same(name, config[name], prior[name]) }
}

// numbers returns the attributes of a VLAN and a VNI. A number and its pool each follow from the other, or from a subnet's network.
func numbers() (all []attribute) {
	for _, pair := range [][2]string{{"vlan", "vlan_pool"}, {"vlan_pool", "vlan"}, {"vni", "vni_pool"}, {"vni_pool", "vni"}} {
		name, other := pair[0], pair[1]
		all = append(all, attribute{name: name, mode: chosen, cleared: true, stays: func(config, prior object) bool {
			if config[other] != nil {
				return same(other, config[other], prior[other])
			}
			return same("network", config["network"], prior["network"]) && (config["network"] != nil || isDefault(name, prior[name]))
		}})
	}
	return all
}

func prefixOf(value any) netip.Prefix {
	prefix, _ := netip.ParsePrefix(text(value))
	return prefix
}

func resizes(config, prior object) bool {
	return prefixOf(config["cidr"]).Overlaps(prefixOf(prior["cidr"]))
}

func containsAddress(cidr, address string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(address, "/", "-"), "-")
	addr, _ := netip.ParseAddr(first)
	return prefixOf(cidr).Contains(addr)
}

func hasDefaultGateway(config, prior object) bool {
	if !unchanged("cidr")(config, prior) || !unchanged("prefix_length")(config, prior) {
		return false
	}
	switch prefix := prefixOf(prior["cidr"]); {
	case prefix.Addr().BitLen()-prefix.Bits() < 2:
		return prior["gateway"] == "none"
	case config["use_first_and_last"] == true && same("gateway", prior["gateway"], prefix.Addr().String()):
		return true
	default:
		return same("gateway", prior["gateway"], prefix.Addr().Next().String())
	}
}
