package query

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// Event is a change as watchers get it.
type Event struct {
	Revision, Part uint64
	// Wall is in Unix nanoseconds.
	Wall  int64
	Actor string
	Type  record.ChangeType
	// Subject is an *Allocation, *Claim, *Reservation, *SubnetStatus (without usage), *Other or *Renamed.
	Subject Subject
	// Before is what an updated subject was.
	Before Subject
	// Subnet is that of an allocation or a reservation.
	Subnet *record.SubnetInfo
	// Occupied is as in [record.Change]. Renames says that only the subject's name has changed.
	Occupied, Renames bool
}

// Bytes is about its size in a reply.
func (e Event) Bytes() int {
	if e.Subnet == nil {
		return e.Subject.Weight()
	}
	return e.Subject.Weight() + e.Subnet.OptionBytes()
}

// AppendEvents appends what all watchers get of a change: its rename, its event, both or neither.
func AppendEvents(events []Event, c *record.Change) []Event {
	r := RenameOf(c)
	if r != nil {
		events = append(events, Event{Revision: c.Revision, Part: c.Part, Subject: r})
	}
	if e, ok := eventOf(c); ok {
		e.Renames = r != nil
		events = append(events, e)
	}
	return events
}

func eventOf(c *record.Change) (e Event, ok bool) {
	e = Event{Revision: c.Revision, Part: c.Part, Wall: c.Wall, Actor: c.Actor, Type: c.Type, Subnet: c.Subnet, Occupied: c.Occupied}
	subject := func(r any) Subject {
		if n, ok := r.(*record.Subnet); ok {
			return &SubnetStatus{Subnet: n, Block: c.Block}
		}
		subject, _ := r.(Subject)
		return subject
	}
	if e.Subject, e.Before = subject(c.After), subject(c.Before); c.After == nil {
		e.Subject, e.Before = e.Before, nil
	}
	switch r := c.Record().(type) {
	case *record.Space:
		e.Subject = SpaceDeleted{ID: r.ID, Tenant: c.Tenant, Name: r.Name}
		return e, c.After == nil
	case *record.Tenant:
		e.Subject = SpaceDeleted{ID: r.DefaultSpace, Tenant: r.Name, Name: record.Default}
		return e, c.After == nil
	}
	return e, e.Subject != nil
}

// Kinds is a set of the kinds of subject.
type Kinds uint8

const (
	Allocations Kinds = 1 << iota
	Claims
	Reservations
	Subnets
	// Others stands for a filter's OtherKinds.
	Others
)

// Subject is what an event is about.
type Subject interface {
	// Weight estimates the bytes that an event keeps alive.
	Weight() int
}

// Weight makes it a [Subject].
func (n *SubnetStatus) Weight() int {
	return 4*record.BaseWeight + n.Labels.Size() + n.NotesSize() + n.HostSelector.Size() + 48*(len(n.Ranges)+len(n.Exclude))
}

// SpaceDeleted marks the deletion of a space. A later one of that name has another id, so
// a watcher that resumes from before would miss the changes to this one.
type SpaceDeleted struct {
	ID           record.SpaceID
	Tenant, Name string
}

// Weight makes it a [Subject].
func (SpaceDeleted) Weight() int { return record.BaseWeight }

// Attributes are what a watch filters by.
type Attributes struct {
	Space record.SpaceID
	// Plan is set for a part of the plan, and Holder for all else.
	Plan   *record.Meta
	Holder record.Holder
	// Members are those of a shared address.
	Members record.Members

	kind                  Kinds
	subnet, network, host string
	prefix                netip.Prefix
	labels                record.Labels
}

// AttributesOf returns those of a subject, which may be nil. They have no kind if no watcher gets it.
func AttributesOf(s Subject) Attributes {
	switch s := s.(type) {
	case *record.Allocation:
		return Attributes{kind: Allocations, Space: s.Space, Holder: s.Holder, Members: s.Members(), host: s.Host, labels: s.Labels}
	case *record.Claim:
		return Attributes{kind: Claims, Space: s.Space, Holder: s.Holder, network: s.Network, host: s.Host, labels: s.Labels}
	case *record.Reservation:
		return Attributes{kind: Reservations, Space: s.Space, Holder: s.Holder, labels: s.Labels}
	case *SubnetStatus:
		return Attributes{
			kind: Subnets, Space: s.Space, Plan: &s.Meta, subnet: s.Name, prefix: s.Prefix, network: s.Network, labels: s.Labels,
		}
	case SpaceDeleted:
		return Attributes{Space: s.ID}
	}
	return Attributes{}
}

// WatchFilter narrows a watch. A zero field lets everything pass.
type WatchFilter struct {
	// WatchNames are as of the last revision that has passed. The space is not filtered by its name.
	WatchNames
	Kinds  Kinds
	Owner  string
	Labels record.Labels
	// AllTenants has effect only for a cluster admin.
	AllTenants bool
	// OtherKinds pass only if they are listed here, as the change log names them.
	OtherKinds []string
}

// Check refuses a filter that names a subnet or a network that is not there.
func (f *WatchFilter) Check(v *View) *record.Error {
	_, err := (&Filter{Subnet: f.Subnet, Network: f.Network}).areas(v)
	return err
}

// match says whether the viewer may see s, and whether s passes the filter. A watcher of one owner sees no other's.
// Only for an [Other], or under limits, does it read the state.
func (f *WatchFilter) match(v *View, s Subject, in *record.SubnetInfo, revision uint64) (visible, passes bool) {
	if o, ok := s.(*Other); ok {
		return f.matchOther(v, o)
	}
	x := AttributesOf(s)
	if x.kind == 0 {
		return false, false
	}
	if in != nil {
		x.subnet, x.prefix, x.network = in.Name, in.Prefix, in.Network
	}
	if visible = x.Holder.Tenant == v.Tenant || f.AllTenants && v.Admin; x.Plan != nil {
		visible = x.Plan.Shared || v.owns(x.Plan)
	}
	visible = visible && x.Space == v.SpaceID && (f.Owner == "" || f.Owner == x.Holder.Owner || x.Members.Has(f.Owner, nil)) &&
		v.reachedAt(s, in, revision)
	return visible, visible && (f.Kinds == 0 || f.Kinds&x.kind != 0) && f.covers(x) &&
		(f.Host == "" || f.Host == x.host) && x.labels.Match(f.Labels)
}

// covers says whether something lies in the filter's subnet and network.
func (f *WatchFilter) covers(x Attributes) bool {
	return (f.Subnet.Name == "" || f.Subnet.Name == x.subnet) && (!f.Subnet.Prefix.IsValid() || f.Subnet.Prefix == x.prefix) &&
		(f.Network == "" || f.Network == x.network)
}

// pass returns e as the viewer gets it. What a change shows to the viewer or hides
// from it is created or deleted, as far as it can tell.
func (f *WatchFilter) pass(v *View, e Event) (Event, bool) {
	visible, passes := f.match(v, e.Subject, e.Subnet, e.Revision)
	wasVisible, passed := f.match(v, e.Before, e.Subnet, e.Revision)
	switch {
	case e.Before != nil && !wasVisible:
		e.Type = record.Created
	case !visible:
		e.Type, e.Subject = record.Deleted, e.Before
	}
	e.Before = nil
	return e, passes || passed
}
