package query

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
)

// PassAll returns the events of whole revisions as the viewer gets them, and has the filter's names follow their renames.
// If the watch cannot go on at some revision, it returns the events before that one, and why.
func (f *WatchFilter) PassAll(v *View, pieces ...[]Event) ([]Event, *record.Error) {
	p := &passage{WatchFilter: f, view: v}
	for _, events := range pieces {
		for _, e := range events {
			if p.add(e); p.end != "" {
				return p.finish()
			}
		}
	}
	p.endPart()
	return p.finish()
}

// passage is one call of PassAll.
type passage struct {
	*WatchFilter
	view   *View
	passed []Event
	// end says why the watch cannot go on at this revision.
	end            string
	revision, part uint64
	// whole counts the events before this revision, and names are those that it began with.
	whole  int
	names  WatchNames
	extent extent
}

// extent has the prefixes of the subnets that one part of a write has changed.
type extent struct {
	// had and has are those in the filter. occupied are the old ones with holders, and all the new ones.
	had, has, occupied, all []netip.Prefix
}

func (p *passage) finish() ([]Event, *record.Error) {
	if p.end == "" {
		return p.passed, nil
	}
	p.WatchNames = p.names
	return p.passed[:p.whole], record.TooOld.Errorf(record.ReasonWatchTooOld,
		"%s at revision %d; list again, and watch from the first page's revision", p.end, p.revision)
}

func (p *passage) add(e Event) {
	if e.Revision != p.revision || e.Part != p.part {
		if p.endPart(); p.end != "" {
			return
		}
	}
	if e.Revision != p.revision {
		p.whole, p.names = len(p.passed), p.WatchNames
	}
	p.revision, p.part = e.Revision, e.Part
	switch s := e.Subject.(type) {
	case SpaceDeleted:
		if s.Tenant == p.view.Tenant && s.Name == p.Space {
			p.end = fmt.Sprintf("space %q was deleted", s.Name)
		}
		return
	case *Renamed:
		if p.view.shiftsLimits(s) {
			p.end = fmt.Sprintf("a %s of the credential's scope was renamed", s.Kind)
		} else if p.view.SeesRename(s) {
			e.Subject = p.follow(*s)
			p.passed = append(p.passed, e)
		}
		return
	}
	if e.Renames {
		p.addRenamed(e)
		return
	}
	p.noteExtent(e)
	if e, ok := p.pass(p.view, e); ok {
		p.passed = append(p.passed, e)
	}
}

func (p *passage) follow(r Renamed) *Renamed {
	switch name := p.Of(r.Kind); {
	case name == nil:
	case *name == r.Was.Name && r.Kind == "space" && r.ID != p.view.SpaceID:
		p.end = fmt.Sprintf("the space that was called %q lost that name", *name)
	case *name == r.Was.Name:
		*name = r.Is.Name
		r.Names = new(p.WatchNames)
	case *name == r.Is.Name && r.Kind != "space":
		p.end = fmt.Sprintf("%s %q took the name %q", r.Kind, r.Was.Name, *name)
	}
	return &r
}

// addRenamed lets whoever keeps records by name drop the old one, without knowing of renames.
func (p *passage) addRenamed(e Event) {
	if _, passes := p.match(p.view, e.Subject, nil, e.Revision); passes {
		gone := e
		gone.Type, gone.Subject, gone.Before = record.Deleted, e.Before, nil
		e.Type, e.Before = record.Created, nil
		p.passed = append(p.passed, gone, e)
	}
}

func (p *passage) noteExtent(e Event) {
	is, ok := e.Subject.(*SubnetStatus)
	narrowed := p.Subnet != (record.Ref{}) || p.Network != "" || p.view.Limits.WithinSpace()
	if !ok || !narrowed || p.Kinds != 0 && p.Kinds&(Allocations|Reservations) == 0 {
		return
	}
	was, _ := e.Before.(*SubnetStatus)
	if e.Type == record.Deleted {
		was, is = is, nil
	}
	sees := func(n *SubnetStatus) bool { return n != nil && n.Space == p.view.SpaceID && p.view.Sees(n) }
	if !sees(was) && !sees(is) {
		return
	}
	x := &p.extent
	if was != nil && e.Occupied {
		x.occupied = append(x.occupied, was.Prefix)
	}
	if was != nil && p.covers(AttributesOf(was)) && p.view.reaches(was) {
		x.had = append(x.had, was.Prefix)
	}
	if is != nil {
		if x.all = append(x.all, is.Prefix); p.covers(AttributesOf(is)) && p.view.reaches(is) {
			x.has = append(x.has, is.Prefix)
		}
	}
}

// endPart ends the watch if holders may have crossed the edge of its filter: allocations do not name their subnet, so they get no event.
func (p *passage) endPart() {
	x := p.extent
	if p.extent = (extent{}); len(x.occupied) == 0 {
		return
	}
	crossed := slices.Concat(alloc.Merge(x.had, x.has), alloc.Merge(x.has, x.had))
	for _, prefix := range alloc.Merge(crossed, alloc.Merge(crossed, x.all)) {
		if slices.ContainsFunc(x.occupied, prefix.Overlaps) {
			p.end = fmt.Sprintf("a change of subnets took %s into or out of what is watched", prefix)
			return
		}
	}
}
