package query

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says what a scoped credential reaches. Nothing here concerns tenants, and without limits all is reached.

// Planned is a record that has a name. Give the predicates the record itself: a bare [record.Meta] does not tell its kind,
// so that no credential which is limited within its space reaches it.
type Planned interface{ GetMeta() *record.Meta }

// SeesHolding reports whether the caller may know of what a holder has, or had, at an address.
func (v *View) SeesHolding(space record.SpaceID, addr netip.Addr, holder record.Holder) bool {
	return (holder.Tenant == v.Tenant || v.Admin) && v.ReachesHolding(space, addr, holder.Owner)
}

// ReachesHolding is the part of [View.SeesHolding] that the limits decide.
func (v *View) ReachesHolding(space record.SpaceID, addr netip.Addr, owner string) bool {
	return v.Limits == nil || v.Limits.AllowOwner(owner) && v.ReachesAddress(space, addr)
}

// ReachesAddress reports whether an address lies within the limits, whoever holds it.
func (v *View) ReachesAddress(space record.SpaceID, addr netip.Addr) bool {
	if !v.Limits.WithinSpace() {
		return v.ReachesSpace(space)
	}
	if n := v.SubnetContaining(space, addr); n != nil {
		return v.reachesSubnet(&n.Subnet)
	}
	return len(v.Limits.Subnets)+len(v.Limits.Networks) == 0 && v.ReachesSpace(space) &&
		v.InBlocks(v.BlockContaining(space, netip.PrefixFrom(addr, addr.BitLen())))
}

// ReachesClaim asks for all that a claim holds or, while it holds nothing, for every subnet that could serve it.
func (v *View) ReachesClaim(c *record.Claim) bool {
	l := v.Limits
	if reached := l.AllowOwner(c.Owner) && v.ReachesSpace(c.Space); !reached || !l.WithinSpace() {
		return reached
	}
	if held := v.HeldBy(c.Space, c.Holder); seq.First(held) != nil {
		return seq.Find(held, func(a *record.Allocation) bool { return !v.ReachesAddress(a.Space, a.Address) }) == nil
	}
	return v.onNetworks(c.Space, c.Network) && (len(l.Subnets)+len(l.Blocks) == 0 || v.reachesSubnetOn(c.Space, c.Network) &&
		seq.Find(v.SubnetsOn(c.Space, c.Network), func(n *state.Subnet) bool { return !v.reachesSubnet(&n.Subnet) }) == nil)
}

// ReachesSpace reports whether any of a space lies within the limits.
func (v *View) ReachesSpace(id record.SpaceID) bool {
	return v.Limits == nil || len(v.Limits.Spaces) == 0 || slices.ContainsFunc(v.Limits.Spaces, func(l record.Limit) bool {
		if l.Space != 0 {
			return l.Space == id
		}
		space := v.SpaceNamed(l.Name)
		return space != nil && space.ID == id
	})
}

// reaches lets the caller know of what its subnets need: their networks, the hosts, and the policies and pools of their space.
func (v *View) reaches(r Planned) bool {
	l := v.Limits
	if l == nil {
		return true
	}
	switch r := r.(type) {
	case *state.Subnet:
		return v.reachesSubnet(&r.Subnet)
	case *record.Subnet:
		return v.reachesSubnet(r)
	case *SubnetStatus:
		return v.reachesSubnet(r.Subnet)
	case *state.Block:
		return v.reachesBlock(&r.Block)
	case *record.Block:
		return v.reachesBlock(r)
	case *record.Network:
		return v.ReachesSpace(r.Space) && (len(l.Networks) > 0 && named(l.Networks, &r.Meta) ||
			len(l.Networks) == 0 && (!l.WithinSpace() || v.reachesSubnetOn(r.Space, r.Name)))
	case *record.Space:
		return v.ReachesSpace(r.ID)
	case *record.Host, *record.Tenant:
		return true
	case *record.Policy, *record.Pool:
		return v.ReachesSpace(r.GetMeta().Space)
	}
	return !l.WithinSpace() && r.GetMeta().Space != 0 && v.ReachesSpace(r.GetMeta().Space)
}

func named(limits []record.Limit, m *record.Meta) bool {
	return slices.ContainsFunc(limits, func(l record.Limit) bool { return l.Names(m) })
}

func (v *View) reachesSubnet(n *record.Subnet) bool {
	l := v.Limits
	return v.ReachesSpace(n.Space) && v.onNetworks(n.Space, n.Network) &&
		(len(l.Subnets) == 0 || slices.ContainsFunc(l.Subnets, func(l record.Limit) bool { return l.NamesSubnet(n) })) &&
		(len(l.Blocks) == 0 || v.InBlocks(v.BlockContaining(n.Space, n.Prefix)))
}

func (v *View) reachesSubnetOn(space record.SpaceID, network string) bool {
	return seq.Find(v.SubnetsOn(space, network), func(n *state.Subnet) bool { return v.reachesSubnet(&n.Subnet) }) != nil
}

func (v *View) onNetworks(space record.SpaceID, name string) bool {
	if len(v.Limits.Networks) == 0 {
		return true
	}
	network := v.Networks.Named(space, name)
	return network != nil && named(v.Limits.Networks, &network.Meta)
}

func (v *View) reachesBlock(b *record.Block) bool {
	l := v.Limits
	return v.ReachesSpace(b.Space) && (!l.WithinSpace() || named(l.Blocks, &b.Meta) || v.InBlocks(v.Blocks.Named(b.Space, b.Parent)))
}

// InBlocks reports whether a block, which may be nil, is one that the limits name or lies beneath one.
func (v *View) InBlocks(b *state.Block) bool {
	for ; b != nil; b = v.Blocks.Named(b.Space, b.Parent) {
		if named(v.Limits.Blocks, &b.Meta) {
			return true
		}
	}
	return false
}

// ReachesRecord takes a record of any kind, as a change has it. A kind that it does not know is out of reach.
func (v *View) ReachesRecord(r any) bool {
	if v.Limits == nil {
		return true
	}
	switch r := r.(type) {
	case *record.Claim:
		return v.ReachesClaim(r)
	case Planned:
		return v.reaches(r)
	}
	p := placeOf(r)
	return p.address.IsValid() && v.ReachesHolding(p.space, p.address, p.holder.Owner)
}

// ReachesChange reports whether a record lay within the limits both before and after a change.
func (v *View) ReachesChange(c *record.Change) bool {
	return v.Limits == nil || (c.Before == nil || v.reachedAt(c.Before, c.Subnet, c.Revision)) &&
		(c.After == nil || v.reachedAt(c.After, c.Subnet, c.Revision))
}

// reachedAt is ReachesRecord for a record of the past, whose subnet may be gone, and another be in its place.
func (v *View) reachedAt(r any, in *record.SubnetInfo, revision uint64) bool {
	if in == nil || !v.Limits.WithinSpace() {
		return v.ReachesRecord(r)
	}
	p := placeOf(r)
	if n := v.SubnetContaining(p.space, p.address); n != nil && n.Since <= revision {
		return v.ReachesRecord(r)
	}
	return v.Limits.AllowOwner(p.holder.Owner) &&
		v.reachesSubnet(&record.Subnet{Meta: record.Meta{Space: p.space, Name: in.Name}, Prefix: in.Prefix, Network: in.Network})
}

// OutOfScope refuses something that the limits do not leave.
func (v *View) OutOfScope(format string, args ...any) *record.Error {
	return record.Denied.Errorf(record.ReasonOutOfScope,
		"%s is outside this credential's scope; see that with `allot whoami`, or use another credential", fmt.Sprintf(format, args...))
}

// CheckSpace refuses the view's space if it lies outside the limits.
func (v *View) CheckSpace() *record.Error {
	if !v.ReachesSpace(v.SpaceID) {
		return v.OutOfScope("space %q", v.Space)
	}
	return nil
}

// CheckClient refuses a driver client that has grants outside the limits. It would take a partial list for the whole, and ask
// for the rest again.
func (v *View) CheckClient(client string) *record.Error {
	if v.Limits == nil {
		return nil
	}
	whole := *v
	whole.Limits = nil
	held, _ := whole.ListDelegations(client, "", record.MaxCount)
	for _, d := range held {
		if !v.ReachesHolding(v.SpaceID, d.Prefix.Addr(), record.DelegateOwner(client)) {
			return v.OutOfScope("a grant of driver client %q", client)
		}
	}
	return v.CheckSpace()
}

// refreshLimits takes a token's from the state, where they have followed the renames since the call came in.
func (v *View) refreshLimits() {
	if v.Limits == nil || v.Limits.Token == 0 {
		return
	}
	if k := v.TokenWithID(v.Limits.Token); k != nil && k.Limits != nil {
		v.Limits = k.Limits
	}
}
