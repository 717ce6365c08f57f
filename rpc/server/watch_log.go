package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// A watch reads the change log while it is behind the journal, and always if it names a kind that the journal lacks.

const (
	// watchStepBytes is about how much of the change log a watcher reads at a time.
	watchStepBytes = 128 << 10
	// logReadInterval is the least time between two reads by a watcher that has caught up.
	logReadInterval = 100 * time.Millisecond
)

// otherKinds have their names in the change log.
var otherKinds = map[pb.EventKind]string{
	pb.EventKind_EVENT_KIND_BLOCK:    "block",
	pb.EventKind_EVENT_KIND_NETWORK:  "network",
	pb.EventKind_EVENT_KIND_POLICY:   "policy",
	pb.EventKind_EVENT_KIND_POOL:     "pool",
	pb.EventKind_EVENT_KIND_SPACE:    "space",
	pb.EventKind_EVENT_KIND_HOST:     "host",
	pb.EventKind_EVENT_KIND_TENANT:   "tenant",
	pb.EventKind_EVENT_KIND_DRIVER:   "driver",
	pb.EventKind_EVENT_KIND_TOKEN:    "token",
	pb.EventKind_EVENT_KIND_SETTINGS: "settings",
	pb.EventKind_EVENT_KIND_MEMBER:   "member",
	pb.EventKind_EVENT_KIND_RESTORE:  "restore",
}

// addOtherKind refuses a kind of which the caller would never get an event.
func (w *watcher) addOtherKind(kind string) {
	switch kind {
	case "token":
		w.RequireRole(record.TenantAdmin, "watching tokens")
	case "host", "driver", "settings", "member", "restore":
		if !w.Scope.Admin && w.Err == nil {
			w.Err = apierr.New(connect.CodePermissionDenied, record.ReasonAdminOnly,
				"the kind %s can be watched only by a cluster admin who names no other tenant; leave it out", kind)
		}
	}
	if w.filter.Kinds |= query.Others; !slices.Contains(w.filter.OtherKinds, kind) {
		w.filter.OtherKinds = append(w.filter.OtherKinds, kind)
	}
}

// unread returns the span that the watcher has yet to read. A member's change takes no revision, so
// some may follow those of the position: a watch that resumes there cannot know which it has had, and gets all.
func (w *watcher) unread(end changelog.Position) changelog.Span {
	span := changelog.Span{After: changelog.Revisions(w.position, 0).After, UpTo: end}
	if slices.Contains(w.filter.OtherKinds, "member") {
		if span.After = (changelog.Position{Revision: w.position}); span.After.Less(w.logRead) {
			span.After = w.logRead
		}
	}
	return span
}

// readLog returns the events of some revisions after the position, and the last of those revisions.
func (w *watcher) readLog(ctx context.Context, subscription *fsm.Subscription) ([]query.Event, uint64, error) {
	log, err := w.logCall.ReadChanges(ctx, new(pb.LookupRequest))
	if err != nil {
		return nil, 0, err
	}
	var refusal *record.Error
	if log.View, refusal = subscription.Enter(log.State); refusal != nil {
		return nil, 0, apierr.Refused(refusal, nil)
	}
	var events []query.Event
	span, upTo, last, bytes := w.unread(log.End), log.Revision(), w.position, 0
	for item, c := range log.Read(w.filter.Keys(log.View), changelog.Query{Span: span, OldestFirst: true}) {
		if bytes >= watchStepBytes && c.Revision != last {
			upTo, span.UpTo = c.Revision-1, item.Previous()
			break
		}
		if _, member := c.Record().(*record.Member); c.Revision == w.position && !member {
			continue
		}
		last, bytes = c.Revision, bytes+len(item.Data)
		events = query.AppendEvents(events, c)
		if e, ok := w.filter.OtherEvent(c, len(item.Data)); ok {
			events = append(events, e)
		}
	}
	needed := func(a changelog.Account) bool { return w.filter.Needs(log.View, a.Name, a.Brief) }
	if gaps := log.Gaps(w.position, upTo, needed); len(gaps) > 0 {
		return nil, 0, apierr.Refused(record.TooOld.Errorf(record.ReasonWatchTooOld,
			"this node has the changes after revision %d, but not all after %d; list again, and watch from the first page's revision",
			slices.MaxFunc(gaps, func(a, b changelog.Gap) int { return cmp.Compare(a.UpTo, b.UpTo) }).UpTo, w.position), nil)
	}
	if log.Err != nil { // The last revision may be incomplete.
		return nil, 0, log.Err
	}
	if events, refusal = w.filter.PassAll(log.View, events); refusal != nil {
		return events, 0, apierr.Refused(refusal, nil)
	}
	if w.behind = upTo < log.Revision(); !span.Empty() {
		w.logRead = span.UpTo
	}
	return events, upTo, nil
}

// awaitLog returns once the log may have more. A member's change wakes nobody, and is found when ctx ends.
func (w *watcher) awaitLog(ctx context.Context) {
	if w.behind || w.Backend.Machine.Await(ctx, func(now *query.State) bool { return now.Revision() > w.position }) != nil {
		return
	}
	// All such watchers read at the same moments, and so share frozen states.
	select {
	case <-time.After(time.Until(time.Now().Truncate(logReadInterval).Add(logReadInterval))):
	case <-ctx.Done():
	}
}
