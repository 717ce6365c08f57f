package fsm

import "net/netip"

// Kinds is a set of the kinds of subject.
type Kinds uint8

// The kinds of subject.
const (
	Allocations Kinds = 1 << iota
	Claims
	Reservations
	Subnets
)

// subject is what a change is about.
type subject interface {
	traits() traits
	// weight estimates the bytes that a change to it keeps alive.
	weight() int
}

// traits is what a watch filters by.
type traits struct {
	kind  Kinds
	space SpaceID
	// plan is set for a part of the plan, and holder for all else.
	plan                  *Meta
	holder                Holder
	subnet, network, host string
	prefix                netip.Prefix
	labels                Labels
}

const baseWeight = 320

func (a *Allocation) traits() traits {
	return traits{kind: Allocations, space: a.Space, holder: a.Holder, host: a.Host, labels: a.Labels}
}

func (a *Allocation) weight() int {
	return baseWeight + len(a.Owner) + len(a.Interface) + len(a.Hostname) + len(a.Host) + a.Labels.size()
}

func (c *Claim) traits() traits {
	return traits{kind: Claims, space: c.Space, holder: c.Holder, network: c.Network, host: c.Host, labels: c.Labels}
}

func (c *Claim) weight() int { return 2*baseWeight + c.Labels.size() }

func (r *Reservation) traits() traits {
	return traits{kind: Reservations, space: r.Space, holder: r.Holder, labels: r.Labels}
}

func (r *Reservation) weight() int { return baseWeight + r.Labels.size() }

func (n *SubnetStatus) traits() traits {
	return traits{kind: Subnets, space: n.Space, plan: &n.Meta, subnet: n.Name, prefix: n.Prefix, network: n.Network, labels: n.Labels}
}

func (n *SubnetStatus) weight() int {
	return 4*baseWeight + n.Labels.size() + n.HostSelector.size() + 48*(len(n.Ranges)+len(n.Exclude))
}

// spaceGone marks the deletion of a space. A later one of that name has another id, so
// a watcher that resumes from before would miss the changes to this one.
type spaceGone struct {
	id           SpaceID
	tenant, name string
}

func (g spaceGone) traits() traits { return traits{space: g.id} }
func (spaceGone) weight() int      { return baseWeight }

// WatchFilter narrows a watch. A zero field lets everything pass.
type WatchFilter struct {
	Kinds                Kinds
	Subnet               Ref
	Network, Owner, Host string
	Labels               Labels
	// AllTenants has effect only for a cluster admin.
	AllTenants bool
}

// Check refuses a filter that names a subnet or a network that is not there.
func (f *WatchFilter) Check(v *View) *Error {
	_, err := (&Filter{Subnet: f.Subnet, Network: f.Network}).areas(v)
	return err
}

// judge says whether the viewer may see s, and whether s passes the filter. It reads no state.
func (f *WatchFilter) judge(v *View, s subject, link *Link) (visible, passes bool) {
	if _, gone := s.(spaceGone); s == nil || gone {
		return false, false
	}
	x := s.traits()
	if link != nil {
		x.subnet, x.prefix, x.network = link.Subnet, link.Prefix, link.Network
	}
	if visible = x.holder.Tenant == v.Tenant || f.AllTenants && v.Admin; x.plan != nil {
		visible = v.sees(x.plan)
	}
	visible = visible && x.space == v.space
	return visible, visible && (f.Kinds == 0 || f.Kinds&x.kind != 0) &&
		(f.Subnet.Name == "" || f.Subnet.Name == x.subnet) && (!f.Subnet.Prefix.IsValid() || f.Subnet.Prefix == x.prefix) &&
		(f.Network == "" || f.Network == x.network) && (f.Owner == "" || f.Owner == x.holder.Owner) &&
		(f.Host == "" || f.Host == x.host) && x.labels.match(f.Labels)
}

// admit returns c as the viewer gets it. What a change shows to the viewer or hides
// from it is created or deleted, as far as it can tell.
func (f *WatchFilter) admit(v *View, c Change) (Change, bool) {
	visible, passes := f.judge(v, c.Subject, c.Link)
	wasVisible, passed := f.judge(v, c.Before, c.Link)
	switch {
	case c.Before != nil && !wasVisible:
		c.Type = Created
	case !visible:
		c.Type, c.Subject = Deleted, c.Before
	}
	c.Before = nil
	return c, passes || passed
}
