package command

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says how a network, or a subnet on none, gets its VLAN and its VNI.

// keepTags fills in what a request leaves open, where the record has it already: the number from a pool, or the pool of a number.
func keepTags(tags *record.Tags, old record.Tags) {
	for _, kind := range record.TagKinds {
		tag, was := tags.Tag(kind), old.Tag(kind)
		if tag == (record.Tag{Number: was.Number}) || was.Pool != "" && tag == (record.Tag{Pool: was.Pool}) {
			tags.SetTag(kind, was)
		}
	}
}

// retag lets an update give only a number or only a pool. The other stays if it still fits.
func (t *txn) retag(tags *record.Tags, old record.Tags, fields []string) {
	if t.undoing != 0 { // An undo gives both.
		return
	}
	for _, kind := range record.TagKinds {
		tag := tags.Tag(kind)
		if p := t.Pools.Named(t.SpaceID, tag.Pool); p == nil || p.Contains(uint64(tag.Number)) {
			continue
		}
		switch number, pool := slices.Contains(fields, string(kind)), slices.Contains(fields, string(kind)+"_pool"); {
		case number && !pool:
			tag.Pool = ""
		case pool && !number:
			tag.Number = 0
		}
		tags.SetTag(kind, tag)
	}
	keepTags(tags, old)
}

// settleTags gives each tag that has changed its number and its pool. Whether those are free is for checkTags.
func (t *txn) settleTags(tags *record.Tags, old record.Tags) *record.Error {
	for _, kind := range record.TagKinds {
		if tag := tags.Tag(kind); tag != old.Tag(kind) && tag != (record.Tag{}) {
			if err := t.settleTag(kind, &tag); err != nil {
				return err
			}
			tags.SetTag(kind, tag)
		}
	}
	return nil
}

func (t *txn) settleTag(kind record.NumberKind, tag *record.Tag) *record.Error {
	number := uint64(tag.Number)
	if err := kind.Check(record.NumberRange{First: number, Last: number}); err != nil && number != 0 {
		return record.Invalid.Errorf(record.ReasonInvalidField, "%s: is %d, and %v", kind, number, err)
	}
	if tag.Pool != "" {
		p, err := t.poolToUse(kind, tag.Pool)
		if err == nil {
			number, err = t.numberFrom(p, number)
		}
		tag.Number = uint32(number)
		return err
	}
	pools := t.poolsWith(kind, *tag)
	usable := slices.DeleteFunc(slices.Clone(pools), func(p *record.Pool) bool { return !t.MayUse(p) })
	switch {
	case t.undoing != 0 && (len(usable) > 0 || t.Admin): // It is older than its pools, and named none.
	case len(usable) == 1:
		tag.Pool = usable[0].Name
	case len(usable) == 0 && len(pools) > 0:
		return record.Precondition.Errorf(record.ReasonAssignedElsewhere,
			"%s lies in a pool that tenant %q may not use; have that shared, or take another", kind.Describe(number), t.Tenant)
	case len(usable) > 1 && !t.importing: // An export may have a number that is older than its pools.
		return record.Invalid.Errorf(record.ReasonInvalidField, "%sPool: is required, since %s lies in %s",
			kind, kind.Describe(number), nameSome(slices.Values(usable), (*record.Pool).String))
	}
	return nil
}

// poolsWith returns the pools in which a tag counts.
func (t *txn) poolsWith(kind record.NumberKind, tag record.Tag) (pools []*record.Pool) {
	if p := t.Pools.Named(t.SpaceID, tag.Pool); p != nil {
		return []*record.Pool{p}
	}
	for p := range countWork(t, t.PoolsOf(t.SpaceID, kind)) {
		if p.Contains(uint64(tag.Number)) {
			pools = append(pools, p)
		}
	}
	return pools
}

// checkTags refuses numbers that another has than the record of that kind and name.
func (t *txn) checkTags(by, name string, tags record.Tags) *record.Error {
	for _, kind := range record.TagKinds {
		tag := tags.Tag(kind)
		if tag.Number == 0 {
			continue
		}
		for _, p := range t.poolsWith(kind, tag) {
			if err := t.checkSole(p, &query.NumberUse{Kind: kind, Number: uint64(tag.Number), By: by, Name: name}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *txn) validateNetwork(n, old *record.Network) *record.Error {
	var was record.Tags
	if old != nil {
		was = old.Tags
	}
	if err := cmp.Or(t.settleTags(&n.Tags, was), t.settleNetworkGrowth(n, old)); err != nil {
		return err
	}
	return t.checkTags(t.Networks.Kind, n.Name, n.Tags)
}

// dropShownTags takes off a subnet what it only shows of its network, so that it can be read, edited and sent back.
func (t *txn) dropShownTags(spec *record.Subnet) {
	if spec.Tags == (record.Tags{}) {
		return
	}
	if network := t.Networks.Named(t.SpaceID, spec.Network); network != nil {
		for _, kind := range record.TagKinds {
			if spec.Tag(kind) == (record.Tag{Number: network.Tag(kind).Number}) {
				spec.SetTag(kind, record.Tag{})
			}
		}
	}
}

// settleSubnetTags is settleTags for a subnet.
func (t *txn) settleSubnetTags(spec *record.Subnet, old record.Tags) *record.Error {
	if t.dropShownTags(spec); spec.Network != "" && spec.Tags != (record.Tags{}) {
		return record.Invalid.Errorf(record.ReasonInvalidSubnet,
			"subnet %q would be on network %q, and so can have no VLAN or VNI of its own; clear that, and give it to the network",
			spec.Name, spec.Network)
	}
	return t.settleTags(&spec.Tags, old)
}

// tagSubnet settles and checks the tags of a subnet that is made or updated.
func (t *txn) tagSubnet(spec *record.Subnet, old record.Tags) *record.Error {
	if err := t.settleSubnetTags(spec, old); err != nil {
		return err
	}
	return t.checkTags(t.Subnets.Kind, spec.Name, spec.Tags)
}

// joinTags returns the rule by which a merge keeps the one number of a kind that its subnets have.
func joinTags(kind record.NumberKind) func(*record.Subnet, []*state.Subnet) bool {
	return func(spec *record.Subnet, olds []*state.Subnet) bool {
		agree := true
		for _, old := range olds {
			if spec.Tag(kind).Number == 0 {
				spec.SetTag(kind, old.Tag(kind))
			}
			agree = agree && (old.Tag(kind).Number == 0 || old.Tag(kind) == spec.Tag(kind))
		}
		return agree
	}
}
