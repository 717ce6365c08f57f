package server

import (
	"context"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// A watch's names are those of its position, which the state may have left behind. The change log says what they stood for.

// findNames prepares a watch that resumes. It returns the id of its space.
func (w *watcher) findNames(ctx context.Context) (record.SpaceID, error) {
	log, err := w.logCall.ReadChanges(ctx, new(pb.LookupRequest))
	if err != nil {
		return 0, err
	}
	f := &w.filter
	f.Space = w.latestName(log, "space", f.Space)
	scope := w.Scope
	scope.Space = f.Space
	later := changelog.Query{Span: changelog.Revisions(w.position, log.Revision()), OldestFirst: true}
	if next := nearestChange(log, "space", f.Space, later); next != nil {
		if was, ok := next.Before.(*record.Space); ok && log.SpaceWithID(was.ID) != nil {
			scope.Space = log.SpaceWithID(was.ID).Name
		}
	}
	var refusal *record.Error
	if log.View, refusal = log.In(scope); refusal != nil {
		return 0, apierr.Refused(refusal, w.logCall.Header)
	}
	f.Subnet.Name, f.Network = w.latestName(log, "subnet", f.Subnet.Name), w.latestName(log, "network", f.Network)
	// A list of a host that is not there is empty, so this caller may lack the renamed one's holders.
	if host := w.latestName(log, "host", f.Host); host != f.Host {
		return 0, apierr.Refused(record.TooOld.Errorf(record.ReasonWatchTooOld,
			"host %q had been renamed to %q by revision %d; list and watch under that name", f.Host, host, w.position), nil)
	}
	return log.SpaceID, log.Err
}

// latestName serves a client that resumes with a name that was renamed before its position, and was still free then.
func (w *watcher) latestName(log *call.ChangeReader, kind, name string) string {
	if name == "" {
		return ""
	}
	gaveUp := func(c *record.Change) bool { return query.NameOf(c.Before) == name && log.SharesNames(c.After, kind) }
	var since changelog.Span
	for c := range log.Changes(log.RenameKeys(), changelog.Query{Span: changelog.Revisions(0, w.position)}) {
		if query.RenameOf(c) != nil && gaveUp(c) {
			since = changelog.Revisions(c.Revision-1, w.position)
			break
		}
	}
	if since.Empty() {
		return name
	}
	if last := nearestChange(log, kind, name, changelog.Query{Span: since}); last == nil || query.NameOf(last.Record()) == name {
		return name // Another record has had it since.
	}
	for c := range log.Changes(log.RenameKeys(), changelog.Query{Span: since, OldestFirst: true}) {
		if query.RenameOf(c) != nil && gaveUp(c) {
			name = query.NameOf(c.After)
		}
	}
	return name
}

// nearestChange returns the first change that a query finds of a record that had or got a name, or nil.
func nearestChange(log *call.ChangeReader, kind, name string, q changelog.Query) *record.Change {
	named := &query.ChangeFilter{Kind: kind, Name: name}
	for c := range log.Changes(named.Keys(log.Scope), q) {
		if named.Matches(c) && log.SharesNames(c.Record(), kind) {
			return c
		}
	}
	return nil
}

// noteRename adds a rename to a message, after the events that it has so far.
func (w *watcher) noteRename(message *pb.WatchResponse, r *query.Renamed) {
	renamed := &pb.Renamed{Kind: pb.EventKind_EVENT_KIND_SUBNET, OldName: r.Was.Name, NewName: r.Is.Name}
	for kind, name := range otherKinds {
		if name == r.Kind {
			renamed.Kind = kind
		}
	}
	renamed.EventsBefore, message.Renames = uint32(len(message.GetEvents())), append(message.Renames, renamed)
	if r.Names != nil {
		w.tellNames(*r.Names)
	}
}

// tellNames sets the names of the messages from now on.
func (w *watcher) tellNames(n query.WatchNames) {
	w.Scope.Space, w.names = n.Space, &pb.WatchNames{Space: n.Space, Subnet: n.Subnet.Name, Network: n.Network, Host: n.Host}
	if n.Subnet.Prefix.IsValid() {
		w.names.Subnet = n.Subnet.Prefix.String()
	}
}
