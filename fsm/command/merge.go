package command

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// MergeSubnets makes one subnet of neighbours. It sets Result.Subnet, Result.SubnetBlock and Result.Gateways.
type MergeSubnets struct {
	// Subnets has first the one whose name and gateway are kept.
	Subnets []record.Ref `cbor:"1,keyasint"`
	// Spec may have a name. Fields lists the settings that it chooses.
	Spec   record.Subnet `cbor:"2,keyasint"`
	Fields []string      `cbor:"3,keyasint,omitempty"`
	// DefaultGateway is as in [UpdateSubnet].
	DefaultGateway bool `cbor:"4,keyasint,omitzero"`
	// SettingsFrom, if set, chooses all others that differ.
	SettingsFrom record.Ref `cbor:"5,keyasint,omitzero"`
	IfRevision   uint64     `cbor:"6,keyasint,omitzero"`
}

// fixedInMerge are the fields that a merge cannot choose.
var fixedInMerge = []string{"cidr", "assigned_to", "shared", "driver"}

func (op *MergeSubnets) apply(t *txn) *record.Error {
	olds, prefix, err := op.find(t)
	if err != nil {
		return err
	}
	spec, err := op.settle(t, olds, prefix)
	if err != nil {
		return err
	}
	t.beginPart(record.Merge)
	news, err := (&reshaping{txn: t, olds: olds}).replaceBy([]record.Subnet{spec})
	if err != nil {
		return err
	}
	t.beginPart(record.Merge)
	for _, old := range olds {
		if t.reserveFormerGateway(old, news[0]) {
			t.result.Gateways = append(t.result.Gateways, old.Gateway)
		}
	}
	return cmp.Or(t.reportSubnet(news[0]), t.checkUndoable("merge fewer at a time"))
}

// find returns the subnets, and the prefix that they form.
func (op *MergeSubnets) find(t *txn) (olds []*state.Subnet, whole netip.Prefix, err *record.Error) {
	var prefixes []netip.Prefix
	var newest *state.Subnet
	for _, ref := range op.Subnets {
		n, err := t.subnetToChange(ref, 0)
		switch {
		case err != nil:
			return nil, whole, err
		case slices.Contains(prefixes, n.Prefix):
			return nil, whole, record.Invalid.Errorf(record.ReasonInvalidField, "names: has %s twice", n)
		case len(olds) > 0 && n.Access != olds[0].Access:
			return nil, whole, record.Precondition.Errorf(record.ReasonSettingsDiffer,
				"%s and %s differ in assignedTo or shared; update one of them first", olds[0], n)
		case newest == nil || n.Revision > newest.Revision:
			newest = n
		}
		olds, prefixes = append(olds, n), append(prefixes, n.Prefix)
		t.work += layoutWork(&n.Subnet, nil)
	}
	if len(olds) < 2 {
		return nil, whole, record.Invalid.Errorf(record.ReasonInvalidField, "names: needs at least two subnets")
	}
	joined := alloc.Merge(prefixes, nil)
	if len(joined) != 1 {
		return nil, whole, record.Precondition.Errorf(record.ReasonNotNeighbours,
			"these subnets cover %s, which is not one prefix; name all the subnets of one, and create any that it lacks",
			prefixList(joined))
	}
	return olds, joined[0], checkRevision(newest, newest.Revision, op.IfRevision)
}

// settle returns the merged subnet. Each setting is chosen, or alike in all, or joined without a loss.
func (op *MergeSubnets) settle(t *txn, olds []*state.Subnet, prefix netip.Prefix) (spec record.Subnet, err *record.Error) {
	base := olds[0]
	if op.SettingsFrom != (record.Ref{}) {
		if base, err = t.FindSubnet(op.SettingsFrom); err == nil && !prefix.Overlaps(base.Prefix) {
			err = record.Invalid.Errorf(record.ReasonInvalidField, "settingsFrom: %s is not one of those to merge", base)
		}
		if err != nil {
			return spec, err
		}
	}
	spec = base.Subnet
	spec.Name, spec.Prefix = cmp.Or(op.Spec.Name, olds[0].Name), prefix
	if prefix.Contains(olds[0].Gateway) && prefix.Contains(spec.Gateway) {
		spec.Gateway = olds[0].Gateway
	}
	for _, old := range olds {
		if spec.Created = min(spec.Created, old.Created); old.CompareAge(&spec) < 0 {
			spec.Since, spec.Step = old.Since, old.Step
		}
	}
	spec.GatewayAssumed = !slices.Contains(op.Fields, "gateway") &&
		!slices.ContainsFunc(olds, func(old *state.Subnet) bool { return old.Gateway == spec.Gateway && !old.GatewayAssumed })
	if i := slices.IndexFunc(op.Fields, func(field string) bool { return slices.Contains(fixedInMerge, field) }); i >= 0 {
		return spec, unknownField(op.Fields[i])
	}
	chosen := op.Spec
	if op.DefaultGateway {
		chosen.Gateway, _ = alloc.DefaultGateway(prefix)
	}
	if slices.Contains(op.Fields, "gateway") {
		spec.Gateway = chosen.Gateway // Routes follow it.
	}
	differing := slices.DeleteFunc(joinSettings(&spec, olds), func(field string) bool {
		outer, _, _ := strings.Cut(field, ".")
		return slices.Contains(op.Fields, field) || slices.Contains(op.Fields, outer)
	})
	if len(differing) > 0 && op.SettingsFrom == (record.Ref{}) {
		return spec, record.Precondition.Errorf(record.ReasonSettingsDiffer,
			"the subnets differ in %s; give the value of each, or name the subnet whose settings hold as settingsFrom",
			jsonNames(differing))
	}
	joined := spec.Tags
	if err := patch(&spec, &chosen, op.Fields...); err != nil {
		return spec, err
	}
	t.retag(&spec.Tags, joined, op.Fields)
	if spec.Options = spec.Options.OrNil(); !slices.Contains(op.Fields, "exclude") {
		t.carryExclusions(&spec, olds)
	}
	return spec, checkLabelLimits(spec.Labels)
}

// jsonNames spells a mask's fields as the API's JSON does.
func jsonNames(fields []string) string {
	words := strings.Split(strings.Join(fields, ", "), "_")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}

// joinSettings adds to spec, which is a copy of one of olds, what the others have. It returns the fields in which they disagree.
func joinSettings(spec *record.Subnet, olds []*state.Subnet) (differing []string) {
	// Each returns false for a disagreement.
	joins := map[string]func(*record.Subnet, []*state.Subnet) bool{
		"gateway": joinGateways, "ranges": joinRanges, "exclude": joinExclusions, "labels": joinLabels,
		"description": joinDescriptions, "options.routes": joinRoutes, "vlan": joinTags(record.VLANs), "vni": joinTags(record.VNIs),
		"grown": joinGrown,
	}
	fields := slices.DeleteFunc(codec.MaskNames[record.Subnet](), func(field string) bool {
		return field == "cidr" || field == "options" || strings.HasSuffix(field, "_pool") // A pool goes with its number.
	})
	for _, option := range codec.MaskNames[record.Options]() {
		fields = append(fields, "options."+option)
	}
	for _, field := range fields {
		only := func(n *record.Subnet) (setting record.Subnet) {
			codec.Patch(&setting, n, field)
			return setting
		}
		agree := !slices.ContainsFunc(olds, func(old *state.Subnet) bool { return !codec.Same(only(&old.Subnet), only(spec)) })
		if join := joins[field]; join != nil {
			agree = join(spec, olds)
		}
		if !agree {
			differing = append(differing, field)
		}
	}
	return differing
}

// joinGateways lets one gateway stand for those in the subnets, which stay reserved. None, or one elsewhere, is another setting.
func joinGateways(spec *record.Subnet, olds []*state.Subnet) bool {
	return !slices.ContainsFunc(olds, func(old *state.Subnet) bool {
		return old.Gateway != spec.Gateway && (!spec.Prefix.Contains(old.Gateway) || !spec.Prefix.Contains(spec.Gateway))
	})
}

// joinGrown keeps the whole if any part was to be kept.
func joinGrown(spec *record.Subnet, olds []*state.Subnet) bool {
	spec.Grown = !slices.ContainsFunc(olds, func(old *state.Subnet) bool { return !old.Grown })
	return true
}

func joinRanges(spec *record.Subnet, olds []*state.Subnet) bool {
	var ranges []alloc.Range
	for _, old := range olds {
		none := old.Subnet
		switch chooseNothing(&none); {
		case len(old.Ranges) == 0:
			ranges = append(ranges, alloc.RangeOf(old.Prefix))
		case !slices.Equal(old.Ranges, none.Ranges) || old.Draining != none.Draining:
			ranges = append(ranges, old.Ranges...)
		}
	}
	switch spec.Ranges = alloc.Subtract(ranges, nil); {
	case spec.Ranges == nil:
		chooseNothing(spec)
	case spec.Ranges[0] == alloc.RangeOf(spec.Prefix):
		spec.Ranges = nil
	}
	return true
}

func joinExclusions(spec *record.Subnet, olds []*state.Subnet) bool {
	var all []alloc.Range
	for _, old := range olds {
		all = append(all, old.Exclude...)
	}
	spec.Exclude = alloc.Subtract(all, nil)
	return true
}

func joinLabels(spec *record.Subnet, olds []*state.Subnet) bool {
	agree, pairs := true, map[string]string{}
	maps.Copy(pairs, spec.Labels.Map())
	for _, old := range olds {
		for _, label := range old.Labels {
			if value, known := pairs[label.Key]; known {
				agree = agree && value == label.Value
			} else {
				pairs[label.Key] = label.Value
			}
		}
	}
	spec.Labels = record.NewLabels(pairs)
	return agree
}

func joinDescriptions(spec *record.Subnet, olds []*state.Subnet) bool {
	agree := true
	for _, old := range olds {
		spec.Description = cmp.Or(spec.Description, old.Description)
		agree = agree && cmp.Or(old.Description, spec.Description) == spec.Description
	}
	return agree
}

// joinRoutes reverses optionsOfPart: routes through a gateway go through the new one, and one through a holder serves all.
func joinRoutes(spec *record.Subnet, olds []*state.Subnet) bool {
	routesOf := func(n *record.Subnet) (routes []record.Route) {
		for _, route := range cmp.Or(n.Options, new(record.Options)).Routes {
			isGateway := func(old *state.Subnet) bool { return old.Gateway == route.Via }
			if route.Via.IsValid() && spec.Gateway.IsValid() && slices.ContainsFunc(olds, isGateway) {
				route.Via = spec.Gateway
			}
			routes = append(routes, route)
		}
		return routes
	}
	throughHolder := func(route record.Route) bool { return spec.Prefix.Contains(route.Via) && route.Via != spec.Gateway }
	agree, joined := true, routesOf(spec)
	common := slices.DeleteFunc(slices.Clone(joined), throughHolder)
	for _, old := range olds {
		routes := routesOf(&old.Subnet)
		for _, route := range routes {
			i := slices.IndexFunc(joined, func(other record.Route) bool { return other.Destination == route.Destination })
			agree = agree && (i < 0 || slices.Contains(joined, route))
			// One too many is enough for the refusal, and bounds the search.
			if i < 0 && throughHolder(route) && len(joined) <= record.MaxRoutes {
				joined = append(joined, route)
			}
		}
		routes = slices.DeleteFunc(routes, throughHolder)
		agree = agree && len(routes) == len(common) &&
			!slices.ContainsFunc(routes, func(route record.Route) bool { return !slices.Contains(common, route) })
	}
	codec.Patch(spec, &record.Subnet{Options: &record.Options{Routes: joined}}, "options.routes")
	return agree
}

// reserveFormerGateway keeps old's gateway from being given out by n, since a router may still answer there. It reports whether it has.
func (t *txn) reserveFormerGateway(old, n *state.Subnet) bool {
	addr := old.Gateway
	if !canKeep(n, addr, false) || t.ReservationAt(n.Space, addr) != nil || t.SubnetWithGateway(n.Space, addr) != nil {
		return false
	}
	r := &record.Reservation{
		Space: n.Space, Address: addr, Holder: record.Holder{Tenant: t.keeperOf(n), Owner: formerGatewayOwner(old.Prefix)},
		Notes:    record.Notes{Description: fmt.Sprintf("The gateway of %s, until that was merged.", old)},
		Revision: t.change(), Created: t.wall, By: t.origin.Actor,
	}
	if router := t.AllocationAt(n.Space, addr); router != nil {
		r.Holder = router.Holder
	}
	t.Reservations.Put(r)
	return true
}
