package query

import (
	"encoding/binary"

	"github.com/allot-ipam/allot/fsm/record"
)

// Renamed comes just before the event of a renamed record, and also to those who do not watch its kind.
type Renamed struct {
	// Kind is as the change log names it.
	Kind    string
	Was, Is *record.Meta
	// Tenant and ID are those of a renamed space.
	Tenant string
	ID     record.SpaceID
	// Names is set if one of the watch's own has followed it.
	Names *WatchNames
	// was and is are the records of Was and Is.
	was, is record.Named
}

// WatchNames are those of a watch at some revision.
type WatchNames struct {
	Space         string
	Subnet        record.Ref
	Network, Host string
}

// Weight makes it a [Subject].
func (r *Renamed) Weight() int {
	return 2 * (record.BaseWeight + r.Is.Labels.Size() + r.Is.NotesSize())
}

// RenameOf returns nil unless a change gives its record another name.
func RenameOf(c *record.Change) *Renamed {
	was, wasNamed := c.Before.(record.Named)
	is, isNamed := c.After.(record.Named)
	if !wasNamed || !isNamed || was.GetMeta().Name == is.GetMeta().Name {
		return nil
	}
	r := &Renamed{Kind: KindOf(is), Was: was.GetMeta(), Is: is.GetMeta(), was: was, is: is}
	if space, ok := is.(*record.Space); ok {
		r.Tenant, r.ID = c.Tenant, space.ID
	}
	return r
}

// SeesRename reports whether the records of the view's space may refer to what was renamed, and the caller may know of that.
// It reads the state only under limits.
func (v *View) SeesRename(r *Renamed) bool {
	switch r.Kind {
	case "host":
		return true
	case "driver":
		return v.Admin
	case "space": // A floating address names the space of its target.
		return r.Tenant == v.Tenant && v.ReachesSpace(r.ID)
	}
	return r.Is.Space == v.SpaceID && v.Sees(r.is)
}

// shiftsLimits reports whether a rename changes what the limits mean, or the name by which the events before it are judged.
func (v *View) shiftsLimits(r *Renamed) bool {
	l := v.Limits
	return l.WithinSpace() && r.Is.Space == v.SpaceID && (l.Token == 0 || r.Kind == "network" && len(l.Networks) > 0) &&
		v.Sees(r.was) != v.Sees(r.is)
}

// renameKey is that of the renames among the names of one [record.Meta.Space].
func renameKey(space record.SpaceID) uint64 {
	return hashedKey(byRename, binary.BigEndian.AppendUint64(nil, uint64(space)))
}

// RenameKeys returns ranges in which each rename that the view sees has a key.
func (v *View) RenameKeys() []KeyRange {
	return only(renameKey(0), renameKey(v.SpaceID), renameKey(v.spaceScope(record.Default)))
}

// Of returns the name for a kind of record, or nil if a watch names none of that kind.
func (n *WatchNames) Of(kind string) *string {
	switch kind {
	case "space":
		return &n.Space
	case "subnet":
		return &n.Subnet.Name
	case "network":
		return &n.Network
	case "host":
		return &n.Host
	}
	return nil
}

// SharesNames reports whether a record is of a kind, and among those that the view finds by name.
func (v *View) SharesNames(r any, kind string) bool {
	m := placeOf(r).meta
	switch {
	case KindOf(r) != kind:
		return false
	case kind == "space":
		return m.Space == v.spaceScope(record.Default)
	}
	return kind == "host" || m.Space == v.SpaceID && (m.Shared || v.owns(m)) && v.ReachesRecord(r)
}
