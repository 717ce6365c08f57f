package command

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

var dashes = strings.NewReplacer(".", "-", ":", "-")

// templateOf returns the request for the subnet that a rule makes of a prefix.
func templateOf(n *record.Network, g record.Grower, prefix netip.Prefix) *CreateSubnet {
	rule, place := n.GrowthOf(g.Family), "-"+dashes.Replace(strings.TrimSuffix(prefix.Addr().String(), "::"))
	spec := record.Subnet{
		Meta: record.Meta{
			Name: n.Name[:min(len(n.Name), record.MaxNameBytes-len(place))] + place, Labels: rule.Labels, Access: n.Access,
		},
		Prefix: prefix, Network: n.Name, Strategy: cmp.Or(rule.Strategy, "next"), Policy: rule.Policy, Cooldown: rule.Cooldown,
		Options: rule.Options, Grown: true,
	}
	if g.Host != "" {
		spec.HostSelector = record.Labels{{Key: record.HostLabel, Value: g.Host}}
	}
	return &CreateSubnet{Subnet: spec, Block: rule.From, DefaultGateway: !rule.NoGateway, carved: true}
}

// growNetwork adds one subnet.
func (t *txn) growNetwork(rule *query.Rule) *record.Error {
	return t.underRule(rule, func() *record.Error {
		if err := checkMayGrow(rule); err != nil {
			return err
		}
		prefix, err := t.carve(rule.From, netip.Prefix{}, rule.Bits, rule.Network.Name)
		if err != nil {
			return err
		}
		if !rule.For.Family.Includes(prefix.Addr()) {
			return badRule("growFrom", "block %q is not IPv%d", rule.From, rule.For.Family)
		}
		op := templateOf(rule.Network, rule.For, prefix)
		if name := op.Subnet.Name; t.Subnets.Named(t.SpaceID, name) != nil {
			mark := "-" + strconv.FormatUint(t.Revision(), 36)
			op.Subnet.Name = name[max(0, len(name)+len(mark)-record.MaxNameBytes):] + mark
			op.Subnet.Name = strings.TrimLeft(op.Subnet.Name, "._-")
		}
		op.Subnet.Space = t.SpaceID
		t.markAutomatic(&op.Subnet)
		return op.apply(t)
	})
}

// ruleFor returns the rule that would make room on a network for a request with some host, or nil.
func (t *txn) ruleFor(network string, family record.Family, host string) *query.Rule {
	g := record.Grower{Space: t.SpaceID, Network: network, Family: family}
	if t.growsPerHost(network, family) {
		if g.Host = host; t.Hosts.Named(0, host) == nil {
			return nil
		}
	}
	// A caller gets no growth that it could not use.
	rule := t.RuleOf(g)
	if rule == nil || !t.MayUse(rule.Network) ||
		t.sifts() && (len(t.Limits.Subnets) > 0 || !t.InBlocks(t.Blocks.Named(t.SpaceID, rule.From))) {
		return nil
	}
	return rule
}

func (t *txn) growsPerHost(network string, family record.Family) bool {
	if t.GrowingNetworks.Empty() {
		return false
	}
	n := t.Networks.Named(t.SpaceID, network)
	return n != nil && n.GrowthOf(family) != nil && n.GrowthOf(family).PerHost
}

// growUntil runs take, and grows the request's network for as long as that lacks room.
func (op *Allocate) growUntil(t *txn, take func() *record.Error) *record.Error {
	if n := t.Networks.Named(t.SpaceID, op.Network); n == nil || !n.Grows() {
		return take()
	}
	host, err := t.hostLabels(op.Host)
	if err != nil {
		return err
	}
	for _, family := range bothFamilies {
		if cmp.Or(op.Family, family) != family || op.Address.IsValid() && family.Includes(op.Address) {
			continue
		}
		if s := t.supplyFor(op.Network, family, host); !s.empty() {
			continue
		}
		if op.Host == "" && t.growsPerHost(op.Network, family) {
			return record.Precondition.Errorf(record.ReasonNoSubnetForHost,
				"network %q grows IPv%d subnets for each host; name the host, or another family", op.Network, family)
		}
		if err := t.growFirst(t.ruleFor(op.Network, family, op.Host)); err != nil {
			return err
		}
	}
	return t.growOnDemand(op.Network, op.Host, op.count(), op.Contiguous, take)
}

// makeRoomFor is checkRoomFor with growth.
func (t *txn) makeRoomFor(c *record.Claim) *record.Error {
	if t.GrowingNetworks.Empty() || t.importing {
		return t.checkRoomFor(c)
	}
	for _, family := range bothFamilies {
		if cmp.Or(c.Family, family) == family && t.wholeSupply(c.Network, family).empty() {
			if err := t.growFirst(t.ruleFor(c.Network, family, "")); err != nil {
				return err
			}
		}
	}
	return t.growOnDemand(c.Network, "", int(c.Count), false, func() *record.Error { return t.checkRoomFor(c) })
}

// growFirst gives a rule, which may be nil, its first subnet.
func (t *txn) growFirst(rule *query.Rule) *record.Error {
	if rule == nil {
		return nil
	}
	if cause := t.growNetwork(rule); cause != nil {
		return cannotGrow(record.ReasonSubnetFull, rule.For.String()+" has no subnet", cause)
	}
	return nil
}

// growOnDemand repeats a try that needs count addresses of each family, with one more subnet each time.
func (t *txn) growOnDemand(network, host string, count int, inRow bool, try func() *record.Error) *record.Error {
	steps := map[record.Family]int{}
	for {
		t.short = 0
		err := t.attempt(try)
		if err == nil || t.short == 0 || err.Reason != record.ReasonSubnetFull && err.Reason != record.ReasonDraining {
			return err
		}
		rule := t.ruleFor(network, t.short, host)
		if steps[t.short]++; rule == nil || steps[t.short] > maxGrowthSteps || inRow && steps[t.short] > 1 {
			return err
		}
		if cause := t.growNetwork(rule); cause != nil {
			return cannotGrow(record.ReasonSubnetFull, fmt.Sprintf("%s has no room for %d more", rule.For, count), cause)
		}
	}
}

// dropSubnet deletes one that was grown.
func (t *txn) dropSubnet(n *state.Subnet) *record.Error {
	t.markAutomatic(&n.Subnet)
	return t.asOwner(&n.Meta, func() *record.Error {
		t.Admin = true // Its block may have been closed to its tenant since.
		return (&DeleteSubnet{Subnet: record.Ref{Name: n.Name}}).apply(t)
	})
}

// dropGrown deletes the empty subnets that a network has grown, since its rule would make them again.
func (t *txn) dropGrown(network *record.Network) *record.Error {
	empty, _ := seq.Take(seq.Filter(countWork(t, t.GrownOn(network.Space, network.Name)), t.IsEmpty), stepRecords)
	for _, n := range empty {
		if err := t.dropSubnet(n); err != nil {
			return err
		}
	}
	return nil
}

// followHost lets the subnets that select a host by its name go on serving it.
func (t *txn) followHost(was, name string) *record.Error {
	if was == name {
		return nil
	}
	follow := func(spec *record.Subnet) { spec.HostSelector = spec.HostSelector.With(record.HostLabel, name) }
	for _, n := range slices.Collect(countWork(t, t.SubnetsOfHost(was))) {
		if err := t.reviseSubnet(n, follow); err != nil {
			return err
		}
	}
	return nil
}

// reviseSubnet makes a change of the cluster's own that leaves the layout alone.
func (t *txn) reviseSubnet(old *state.Subnet, edit func(*record.Subnet)) *record.Error {
	spec := old.Subnet
	edit(&spec)
	n, err := t.layOut(old, spec, t.Policies.Named(old.Space, old.Policy), nil)
	if err == nil {
		t.stamp(&n.Meta)
		t.markAutomatic(&n.Subnet)
		t.Subnets.Replace(old, n)
	}
	return err
}
