package query

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// The journal has only the four kinds that every watch gets. A watch that names another reads the change log.

// Other is a record of such a kind, on one side of a change.
type Other struct {
	Change *record.Change
	// Record is the change's Before or its After.
	Record any
	weight int
}

// Weight makes it a [Subject].
func (o *Other) Weight() int { return o.weight }

// AsShown returns a change as people understand it: a token that is stored only to keep it out has been deleted.
func AsShown(c *record.Change) *record.Change {
	k, ok := c.After.(*record.Token)
	if !ok || !k.Revoked {
		return c
	}
	shown := *c
	shown.Type, shown.Before, shown.After = record.Deleted, k, nil
	return &shown
}

// OtherEvent returns the event of a change that takes size bytes in the log, if it is of one of the filter's OtherKinds.
func (f *WatchFilter) OtherEvent(c *record.Change, size int) (Event, bool) {
	if !slices.Contains(f.OtherKinds, KindOf(c.Record())) {
		return Event{}, false
	}
	c = AsShown(c)
	e := Event{Revision: c.Revision, Part: c.Part, Wall: c.Wall, Actor: c.Actor, Type: c.Type, Renames: RenameOf(c) != nil}
	if e.Subject = (&Other{Change: c, Record: c.Record(), weight: record.BaseWeight + size}); c.Before != nil && c.After != nil {
		e.Before = &Other{Change: c, Record: c.Before, weight: e.Subject.Weight()}
	}
	return e, true
}

// matchOther lets the viewer see the plan of its space as a list would, and what lies in no space as the change log would.
func (f *WatchFilter) matchOther(v *View, o *Other) (visible, passes bool) {
	p, kind := placeOf(o.Record), KindOf(o.Record)
	if p.space == 0 {
		visible = v.SeesChange(o.Change)
	} else {
		visible = p.space == v.SpaceID && (p.meta.Shared || v.owns(p.meta)) && v.ReachesRecord(o.Record)
	}
	var labels record.Labels
	if p.meta != nil {
		labels = p.meta.Labels
	}
	return visible, visible && f.Subnet == record.Ref{} && f.Owner == "" && labels.Match(f.Labels) &&
		(f.Network == "" || kind == "network" && f.Network == p.name) && (f.Host == "" || kind == "host" && f.Host == p.name)
}

// Keys returns ranges in which each change has a key that the watch may get, or that ends it.
func (f *WatchFilter) Keys(v *View) []KeyRange {
	switch {
	case f.OtherKinds == nil:
		return v.WatchKeys()
	case !v.Admin:
		return append(v.WatchKeys(), only(hashedKey(byTenant, v.Tenant))...)
	}
	keys := append(v.RenameKeys(), only(hashedKey(byKind, "space"), hashedKey(byKind, "tenant"))...)
	for _, kind := range f.OtherKinds {
		keys = append(keys, only(hashedKey(byKind, kind))...)
	}
	if f.Kinds != Others {
		keys = append(keys, v.WatchKeys()...)
	}
	return keys
}

// Needs reports whether the watch may get any of a tenant's renewals, or else of its other changes.
// The tenant "" stands for what is the cluster's own, or shared.
func (f *WatchFilter) Needs(v *View, tenant string, renewals bool) bool {
	if renewals && f.Kinds != 0 && f.Kinds&(Allocations|Claims) == 0 {
		return false
	}
	ofAllTenants := func(kind string) bool { return kind == "space" || kind == "tenant" || kind == "token" }
	return tenant == v.Tenant || tenant == "" && !renewals || // A host's rename is the cluster's own.
		v.SpaceID == record.PublicSpace && (tenant == "" || v.Admin && (f.AllTenants || !renewals)) ||
		v.Admin && !renewals && slices.ContainsFunc(f.OtherKinds, ofAllTenants)
}
