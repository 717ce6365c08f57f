package command

import (
	"cmp"
	"errors"
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file checks growth rules as they are written. A rule acts for its record's owner, whoever sets it off, so only a caller who
// could carve from its block may set it.

// endsRule reports whether an update has cleared the source of the rule at a path.
func endsRule(g *record.Growth, fields []string, path string) bool {
	return g != nil && g.From == "" && (slices.Contains(fields, path+".grow_from") || codec.Same(g, new(record.Growth)))
}

func endClearedRules(n *record.Network, fields []string) {
	end := func(g *record.NetworkGrowth, path string) *record.NetworkGrowth {
		if g == nil || !endsRule(&g.Growth, fields, path) {
			return g
		}
		// Settings that come without a rule stay, and so are refused.
		template := *g
		template.Options = g.Options.OrNil()
		if !slices.Contains(fields, path+".grow_from") && !codec.Same(&template, new(record.NetworkGrowth)) {
			return g
		}
		return nil
	}
	n.Growth4, n.Growth6 = end(n.Growth4, "ipv4_growth"), end(n.Growth6, "ipv6_growth")
}

// keepSteps fills in the lengths that a repeated request leaves to the block.
func keepSteps(n, old *record.Network) {
	keep := func(rule, was *record.NetworkGrowth) *record.NetworkGrowth {
		if rule != nil && was != nil && rule.Bits == 0 {
			rule = new(*rule)
			rule.Bits = was.Bits
		}
		return rule
	}
	n.Growth4, n.Growth6 = keep(n.Growth4, old.Growth4), keep(n.Growth6, old.Growth6)
}

func badRule(field, format string, args ...any) *record.Error {
	return record.Invalid.Errorf(record.ReasonInvalidField, field+": "+format, args...)
}

// settleRule gives a rule of a record its step, and checks it against the block that it names.
func (t *txn) settleRule(g *record.Growth, of *record.Meta, family record.Family) *record.Error {
	if g.From == "" {
		return badRule("growFrom", "is required, since these settings belong to a growth rule; name the block to grow from")
	}
	// An import brings networks before blocks. The rule meets its block's conditions when it first grows.
	if !t.imported || !t.Limits.WholeSpaces() || t.Blocks.Named(t.SpaceID, g.From) != nil {
		if err := t.settleSource(g, of, family); err != nil {
			return err
		}
	}
	width := family.Everything().Addr().BitLen()
	if g.Bits == 0 || int(g.Bits) > width {
		return badRule("growBy", "is required, and at most %d; give the length of each new prefix", width)
	}
	most := new(big.Int).Lsh(big.NewInt(record.MaxGrown), uint(width-int(g.Bits)))
	if int(g.KeepFree.Bits) > width || g.KeepFree.In(family).Cmp(most) > 0 {
		return badRule("keepFree", "must be an IPv%d amount of at most %d times a /%d; keep less, or grow by more",
			family, record.MaxGrown, g.Bits)
	}
	return nil
}

func (t *txn) settleSource(g *record.Growth, of *record.Meta, family record.Family) *record.Error {
	from, err := query.Find(t.View, t.Blocks, g.From)
	switch {
	case err != nil:
		return err
	case from.Family() != family:
		return badRule("growFrom", "%s is not IPv%d", from, family)
	case !t.OwnerView(of).MayUse(from):
		return record.Precondition.Errorf(record.ReasonAssignedElsewhere,
			"%s is not open to whoever %q is for; share the block, or assign both alike", from, of.Name)
	}
	if g.Bits = cmp.Or(g.Bits, from.DefaultBits); g.Bits == 0 {
		return nil
	}
	if !slices.ContainsFunc(t.Reach(from), func(p netip.Prefix) bool { return p.Bits() <= int(g.Bits) }) {
		return badRule("growBy", "a /%d is larger than any prefix of %s", g.Bits, from)
	}
	return checkLength(from, int(g.Bits))
}

// settleNetworkGrowth checks the rules that differ from old's, which may be nil.
func (t *txn) settleNetworkGrowth(n, old *record.Network) *record.Error {
	old = cmp.Or(old, new(record.Network))
	for i, field := range []**record.NetworkGrowth{&n.Growth4, &n.Growth6} {
		family := bothFamilies[i]
		if *field == nil || codec.Same(*field, old.GrowthOf(family)) && n.Access == old.Access {
			continue
		}
		rule := new(**field)
		rule.Options, *field = rule.Options.OrNil(), rule
		if err := t.settleRule(&rule.Growth, &n.Meta, family); err != nil {
			return err
		}
		if err := t.checkTemplate(n, family); err != nil {
			return err
		}
	}
	return nil
}

// checkTemplate lays out a subnet as a rule would make it.
func (t *txn) checkTemplate(n *record.Network, family record.Family) *record.Error {
	rule := n.GrowthOf(family)
	somewhere := netip.MustParseAddr(map[record.Family]string{4: "10.0.0.0", 6: "fd00::"}[family])
	op := templateOf(n, record.Grower{Family: family}, netip.PrefixFrom(somewhere, int(rule.Bits)).Masked())
	var policy *record.Policy
	var err *record.Error
	if rule.Policy != "" && (!t.imported || t.Policies.Named(t.SpaceID, rule.Policy) != nil) {
		if policy, err = query.Find(t.View, t.Policies, rule.Policy); err != nil {
			return err
		}
	}
	sample, err := t.NewSubnet(op.at(op.Subnet, op.Subnet.Prefix), policy, nil)
	if t.work += layoutWork(&op.Subnet, policy); err != nil {
		return badRule("growth", "its subnets would be refused, such as %s", err.Message)
	}
	if !sample.Pool.HasAvailable(1) {
		return badRule("growBy", "a /%d would have no address to give; grow by more", rule.Bits)
	}
	return nil
}

// settleBlockGrowth checks a block's rule if it differs from old's, which may be nil.
func (t *txn) settleBlockGrowth(b, old *record.Block) *record.Error {
	if b.Growth == nil {
		return nil
	}
	rule := *b.Growth
	switch {
	case b.Driver != "":
		return badRule("growth", "%s has a driver, and so cannot grow; make a block in it that does", b)
	case rule.From == "" && old != nil && codec.Same(&rule, old.Growth):
		return nil
	case b.Parent == "":
		return badRule("growFrom", "%s lies in no other block, and grows only from its parent; create a block around it", b)
	case cmp.Or(rule.From, b.Parent) != b.Parent:
		return badRule("growFrom", "%s grows only from its parent, which is %q", b, b.Parent)
	case rule.Max > record.MaxGrown:
		return badRule("growMax", "is %d, and the limit is %d", rule.Max, record.MaxGrown)
	}
	rule.From = b.Parent
	err := t.settleRule(&rule, &b.Meta, b.Family())
	rule.From, b.Growth = "", &rule
	return err
}

// keepGrownWithin forgets the grown prefixes that a block no longer has in full.
func keepGrownWithin(b *record.Block) error {
	whole := alloc.NewFreeSpace(b.Prefixes)
	var kept []netip.Prefix
	for _, p := range slices.SortedFunc(slices.Values(b.Grown), netip.Prefix.Compare) {
		if p == p.Masked() && whole.Contains(p) {
			kept = append(kept, p)
			whole.Remove(p)
		}
	}
	if b.Grown = kept; len(kept) > record.MaxGrown {
		return errors.New("it has more grown prefixes than a block may; leave them out")
	}
	return nil
}

// checkNotDrawnOn refuses to take away a block that a network or a region takes from.
func (t *txn) checkNotDrawnOn(b *state.Block) *record.Error {
	for n := range countWork(t, t.GrowingNetworksOf(b.Space)) {
		if n.Growth4 != nil && n.Growth4.From == b.Name || n.Growth6 != nil && n.Growth6.From == b.Name {
			return record.Precondition.Errorf(record.ReasonInUse, "%s grows from %s; clear its growFrom first", t.describe(n), b)
		}
	}
	for r := range countWork(t, t.Regions.After(b.Space, "")) {
		if slices.Contains(r.Blocks, b.Name) {
			return record.Precondition.Errorf(record.ReasonInUse, "%s takes from %s; update or delete the region first", t.describe(r), b)
		}
	}
	return nil
}

// checkNotInTemplate refuses to take away a policy that a network gives its new subnets.
func (t *txn) checkNotInTemplate(p *record.Policy) *record.Error {
	for n := range countWork(t, t.GrowingNetworksOf(p.Space)) {
		if n.Growth4 != nil && n.Growth4.Policy == p.Name || n.Growth6 != nil && n.Growth6.Policy == p.Name {
			return record.Precondition.Errorf(record.ReasonInUse, "%s grows subnets with %s; clear its growPolicy first", t.describe(n), p)
		}
	}
	return nil
}
