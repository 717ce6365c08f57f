package command

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has what a split, a merge and their undoing share. Allocations do not name their subnet, so none is written.

// MaxParts bounds the subnets of a split or a merge.
const MaxParts = 256

// reshaping puts subnets in the place of others that cover the same addresses.
type reshaping struct {
	*txn
	olds []*state.Subnet
	// routersBefore lets whoever has held an address since before this revision keep it as a gateway.
	routersBefore uint64
}

// checkReshapable refuses subnets whose prefixes another IPAM knows, or that lie in different blocks.
func (t *txn) checkReshapable(olds []*state.Subnet) (b *state.Block, err *record.Error) {
	b = t.BlockContaining(t.SpaceID, olds[0].Prefix)
	for _, old := range olds {
		if err := cmp.Or(t.mayChange(old, 0), checkNotDelegated(old, "change it there"), checkNoDriver(old, old.Driver),
			t.checkNoClient(old)); err != nil {
			return nil, err
		}
		if t.BlockContaining(t.SpaceID, old.Prefix).NameOrRoot() != b.NameOrRoot() {
			return nil, record.Precondition.Errorf(record.ReasonNotNeighbours,
				"%s and %s lie in different blocks; move one of them first", olds[0], old)
		}
	}
	return b, t.checkResizable(olds[0], b)
}

func checkNoDriver(r record.Named, driver string) *record.Error {
	if driver == "" {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonDriverDecides,
		"driver %q decides for %s, and knows it as it is; make another beside it and renumber, or clear its driver", driver, r)
}

func subnetWith(subnets []*state.Subnet, addr netip.Addr) *state.Subnet {
	if i := slices.IndexFunc(subnets, func(n *state.Subnet) bool { return n.Prefix.Contains(addr) }); i >= 0 {
		return subnets[i]
	}
	return nil
}

// replaceBy returns the new subnets. One that has the name of an old one is its successor in the change log.
func (r *reshaping) replaceBy(specs []record.Subnet) ([]*state.Subnet, *record.Error) {
	news, err := r.prepare(specs)
	if err != nil {
		return nil, err
	}
	r.change()
	var kept, successor *state.Subnet
	for _, old := range r.olds {
		if i := slices.IndexFunc(news, func(n *state.Subnet) bool { return n.Name == old.Name }); i >= 0 && kept == nil {
			kept, successor = old, news[i]
		} else {
			r.Subnets.Delete(old)
		}
	}
	if kept != nil {
		r.work += r.Inherit(successor, r.olds)
		r.Subnets.Replace(kept, successor)
	}
	for _, n := range news {
		if n != successor {
			r.work += r.Inherit(n, r.olds)
			r.Subnets.Put(n)
		}
	}
	for _, n := range news {
		if err := r.checkTags(r.Subnets.Kind, n.Name, n.Tags); err != nil {
			return nil, err
		}
	}
	return news, cmp.Or(r.checkKept(news), r.checkMACs(news))
}

// prepare checks all that does not depend on the holders.
func (r *reshaping) prepare(specs []record.Subnet) (news []*state.Subnet, err *record.Error) {
	b, err := r.checkReshapable(r.olds)
	if err != nil {
		return nil, err
	}
	var prefixes []netip.Prefix
	var growth int64
	for _, old := range r.olds {
		growth -= old.Bytes()
	}
	for i, spec := range specs {
		if slices.ContainsFunc(specs[:i], func(other record.Subnet) bool { return other.Name == spec.Name }) {
			return nil, record.Invalid.Errorf(record.ReasonInvalidField, "names: has %q twice; give each part its own", spec.Name)
		}
		n, err := r.newSubnet(spec)
		if err == nil {
			err = r.checkRangesKept(n)
		}
		if err != nil {
			return nil, err
		}
		news, prefixes, growth = append(news, n), append(prefixes, n.Prefix), growth+n.Bytes()
	}
	if err := cmp.Or(r.checkRoom(b, prefixes), r.checkBudget(growth)); err != nil {
		return nil, err
	}
	for _, n := range news {
		r.stamp(&n.Meta)
	}
	return news, nil
}

func (r *reshaping) newSubnet(spec record.Subnet) (*state.Subnet, *record.Error) {
	if !slices.ContainsFunc(r.olds, func(old *state.Subnet) bool { return old.Name == spec.Name }) {
		if err := checkNewName(r.txn, r.Subnets, spec.Name); err != nil {
			return nil, err
		}
	}
	if max(len(spec.Ranges), len(spec.Exclude)) > record.MaxRanges || spec.Options != nil && len(spec.Options.Routes) > record.MaxRoutes {
		return nil, record.Invalid.Errorf(record.ReasonTooMany,
			"%s would have more than %d ranges or exclusions, or %d routes; remove some", &spec, record.MaxRanges, record.MaxRoutes)
	}
	policy, err := r.checkReferences(&spec, &r.olds[0].Subnet)
	if i := slices.IndexFunc(r.olds, func(old *state.Subnet) bool { return old.Tags == spec.Tags }); err == nil {
		err = r.settleSubnetTags(&spec, r.olds[max(i, 0)].Tags)
	}
	if err != nil {
		return nil, err
	}
	spec.Doubts = nil
	for _, old := range r.olds {
		for _, doubt := range old.Doubts {
			if part, ok := doubt.Range.Within(spec.Prefix); ok {
				spec.Doubts = append(spec.Doubts, alloc.Doubt{Range: part, Level: doubt.Level})
			}
		}
	}
	n, err := r.NewSubnet(spec, policy, nil)
	if r.work += layoutWork(&spec, policy); err != nil || r.wasGateway(n.Gateway) {
		return n, err
	}
	return n, r.checkGateway(n, subnetWith(r.olds, n.Gateway))
}

func (r *reshaping) wasGateway(addr netip.Addr) bool {
	return slices.ContainsFunc(r.olds, func(old *state.Subnet) bool { return old.Gateway == addr })
}

// checkKept names the holders, reservations and gateways of other subnets that could not stay.
func (r *reshaping) checkKept(news []*state.Subnet) *record.Error {
	const mostNamed = 32
	var stranded []string
	count := 0
	for _, n := range news {
		for addr := range r.suspects(n) {
			if canKeep(n, addr, false) {
				continue
			}
			if user := r.strandedAt(n, addr); user != "" {
				if count++; count <= mostNamed {
					stranded = append(stranded, fmt.Sprintf("%s would be %s %s", user, roleOf(n, addr), n.Prefix))
				}
			}
		}
	}
	if count == 0 {
		return nil
	}
	if count > mostNamed {
		stranded = append(stranded, fmt.Sprintf("and so would %d more", count-mostNamed))
	}
	return record.Precondition.Errorf(record.ReasonWouldStrand,
		"%s; release those, or renumber them and finish that; "+
			"or choose other gateways, or let a routed subnet use its first and last address",
		strings.Join(stranded, "; "))
}

// suspects yields the addresses that n may be unable to keep, in order. Only with exclusions can that be any.
func (r *reshaping) suspects(n *state.Subnet) iter.Seq[netip.Addr] {
	if n.Policy != "" || len(n.Exclude) > 0 {
		return countWork(r.txn, n.Pool.AllTaken())
	}
	whole := alloc.RangeOf(n.Prefix)
	return seq.Filter(slices.Values(slices.Compact([]netip.Addr{whole.First, n.Gateway, whole.Last})), n.Pool.Taken)
}

// strandedAt names what is at an address that no ordinary holder can have, unless that may stay.
func (r *reshaping) strandedAt(n *state.Subnet, addr netip.Addr) string {
	r.work += recordWork
	held, reserved := r.AllocationAt(n.Space, addr), r.ReservationAt(n.Space, addr)
	router := r.wasGateway(addr) || held != nil && (held.AllowGateway || held.Since < r.routersBefore)
	switch other := r.SubnetWithGateway(n.Space, addr); {
	case canKeep(n, addr, router):
	case held != nil:
		return r.nameHolders(seq.Of(held))
	case reserved != nil:
		return "the reservation of " + r.nameReservations(seq.Of(reserved))
	case other != nil && n.Pool.Classify(addr) == alloc.Unusable:
		return fmt.Sprintf("%s, the gateway of %s,", addr, r.describe(other))
	}
	return ""
}

func roleOf(n *state.Subnet, addr netip.Addr) string {
	switch {
	case n.Pool.Excluded(addr):
		return "excluded in"
	case addr == n.Gateway:
		return "the gateway of"
	case addr == n.Prefix.Addr():
		return "the network address of"
	}
	return "the broadcast address of"
}

// checkMACs looks at the holders of each old subnet that comes onto a link with others.
func (r *reshaping) checkMACs(news []*state.Subnet) *record.Error {
	for _, n := range news {
		for _, old := range r.olds {
			if !old.Prefix.Overlaps(n.Prefix) || n.Network == old.Network && (n.Network != "" || state.Contains(old.Prefix, n.Prefix)) {
				continue
			}
			area := old.Prefix
			if state.Contains(area, n.Prefix) {
				area = n.Prefix
			}
			if err := r.checkMACsIn(area, query.SegmentOf(n)); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryExclusions adds to a new subnet what its policy has excluded in the old ones, and would not where it is now counted from.
func (t *txn) carryExclusions(spec *record.Subnet, olds []*state.Subnet) {
	policy := t.Policies.Named(t.SpaceID, spec.Policy)
	if policy == nil {
		return
	}
	var had []alloc.Range
	for _, old := range olds {
		if t.work += len(policy.Offsets); old.Policy == spec.Policy {
			had = append(had, rangesWithin(old.Layout(policy).OffsetRanges(), spec.Prefix)...)
		}
	}
	spec.Exclude = slices.Concat(spec.Exclude, alloc.Subtract(had, append(spec.Layout(policy).OffsetRanges(), spec.Exclude...)))
}

func rangesWithin(ranges []alloc.Range, prefix netip.Prefix) (parts []alloc.Range) {
	for _, r := range ranges {
		if part, ok := r.Within(prefix); ok {
			parts = append(parts, part)
		}
	}
	return parts
}

// chooseNothing keeps a subnet from choosing any address by itself. With no ranges it would choose everywhere, so it gets
// one that has no such address. Where there is none, it drains.
func chooseNothing(spec *record.Subnet) {
	switch first := spec.Prefix.Addr(); {
	case spec.Prefix.Contains(spec.Gateway):
		spec.Ranges = []alloc.Range{{First: spec.Gateway, Last: spec.Gateway}}
	case !spec.UseEnds && !alloc.Usable(spec.Prefix).Contains(first):
		spec.Ranges = []alloc.Range{{First: first, Last: first}}
	default:
		spec.Ranges, spec.Draining = []alloc.Range{{First: first, Last: first}}, true
	}
}

// formerGatewayOwner is for whom a merge reserves the gateway of a prefix, and by which a split finds that again.
func formerGatewayOwner(prefix netip.Prefix) string { return formerGatewayMark + prefix.String() }

const formerGatewayMark = "gateway:"
