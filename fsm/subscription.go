package fsm

import (
	"context"
	"slices"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A change wakes only those who may see it, and they read only the revisions that concern them.

// audience is the watchers that see the same changes.
type audience struct {
	space record.SpaceID
	// tenant is set in the public space, but not for cluster admins, and in a default space that has no id yet.
	tenant string
	// owner is set if they watch only that one.
	owner string
}

// maxTopicRevisions is how far a watcher can fall behind before it must read through others' changes.
const maxTopicRevisions = 512

type topic struct {
	subscribers int
	// tenants are those of all who have subscribed.
	tenants map[string]bool
	// revisions are all those after since that concern the audience, in order.
	since     uint64
	revisions []uint64
	// news is closed and replaced after an entry that has touched the topic.
	news    chan struct{}
	touched bool
}

// after needs a revision from since on.
func (t *topic) after(revision uint64) []uint64 {
	i, _ := slices.BinarySearch(t.revisions, revision+1)
	return t.revisions[i:]
}

// notify touches the audiences that may see a subject, which may be nil.
func (j *journal) notify(s query.Subject, revision uint64) {
	if s == nil || len(j.topics) == 0 {
		return
	}
	if r, ok := s.(*query.Renamed); ok {
		j.notifyRename(r, revision)
		return
	}
	x := query.AttributesOf(s)
	touch := func(tenant string) {
		if j.touch(audience{space: x.Space, tenant: tenant}, revision); x.Holder.Owner != "" {
			j.touch(audience{space: x.Space, tenant: tenant, owner: x.Holder.Owner}, revision)
		}
		for _, m := range x.Members {
			j.touch(audience{space: x.Space, tenant: tenant, owner: m.Owner}, revision)
		}
	}
	switch touch(""); {
	case x.Space != record.PublicSpace:
	case x.Plan == nil:
		touch(x.Holder.Tenant)
	case !x.Plan.Shared:
		touch(x.Plan.Tenant)
	default:
		for a := range j.topics {
			if a.space == record.PublicSpace {
				j.touch(a, revision)
			}
		}
	}
}

// notifyRename touches the audiences that may see it, whatever owner they watch.
func (j *journal) notifyRename(r *query.Renamed, revision uint64) {
	for a, t := range j.topics {
		if r.Kind == "space" && t.tenants[r.Tenant] || r.Kind != "space" && (r.Is.Space == 0 || r.Is.Space == a.space) {
			j.touch(a, revision)
		}
	}
}

func (j *journal) touch(a audience, revision uint64) {
	t := j.topics[a]
	if t == nil || len(t.revisions) > 0 && t.revisions[len(t.revisions)-1] == revision {
		return
	}
	if len(t.revisions) == maxTopicRevisions {
		t.since = t.revisions[maxTopicRevisions/2-1]
		t.revisions = slices.Delete(t.revisions, 0, maxTopicRevisions/2)
	}
	if t.revisions = append(t.revisions, revision); !t.touched {
		t.touched, j.touched = true, append(j.touched, t)
	}
}

func (j *journal) wake() {
	for _, t := range j.touched {
		close(t.news)
		t.news, t.touched = make(chan struct{}), false
	}
	clear(j.touched)
	j.touched = j.touched[:0]
}

// Subscription follows the changes that pass a filter, for one goroutine. It must be closed.
type Subscription struct {
	machine *Machine
	scope   query.Scope
	filter  *query.WatchFilter
	// space, once it is known, finds the scope's space under any name.
	space record.SpaceID

	// These are nil until it is first used, and follow a restore or a space's new id.
	journal  *journal
	audience audience
	topic    *topic
}

// Subscribe costs the machine nothing for the changes that scope cannot see. The id of its space may be zero, for that which has
// the name now. The filter's names follow the renames that are read.
func (m *Machine) Subscribe(scope query.Scope, space record.SpaceID, f *query.WatchFilter) *Subscription {
	f.Space = scope.Space
	return &Subscription{machine: m, scope: scope, space: space, filter: f}
}

// Enter returns the subscription's view of a state.
func (s *Subscription) Enter(st *query.State) (*query.View, *record.Error) {
	if space := st.SpaceWithID(s.space); space != nil {
		s.scope.Space = space.Name
	}
	v, err := st.In(s.scope)
	if err == nil {
		s.space = v.SpaceID
	}
	return v, err
}

// Scope has the name that its space had in the last state that it entered.
func (s *Subscription) Scope() query.Scope { return s.scope }

func (s *Subscription) Close() {
	s.machine.mu.Lock()
	defer s.machine.mu.Unlock()
	s.leave()
}

func (s *Subscription) leave() {
	if s.topic == nil {
		return
	}
	if s.topic.subscribers--; s.topic.subscribers == 0 {
		delete(s.journal.topics, s.audience)
	}
	s.topic = nil
}

func (s *Subscription) join(a audience) {
	s.machine.mu.Lock()
	defer s.machine.mu.Unlock()
	s.leave()
	s.journal, s.audience = s.machine.journal, a
	if s.topic = s.journal.topics[a]; s.topic == nil {
		s.topic = &topic{since: s.machine.state.Revision(), news: make(chan struct{}), tenants: map[string]bool{}}
		s.journal.topics[a] = s.topic
	}
	s.topic.subscribers++
	s.topic.tenants[s.scope.Tenant] = true
}

// view calls read as [Machine.View] does, with the subscription on the right topic.
func (s *Subscription) view(read func(*query.View)) (err *record.Error) {
	for {
		var wanted audience
		current := false
		s.machine.View(func(st *query.State) {
			var v *query.View
			if v, err = s.Enter(st); err != nil {
				return
			}
			wanted = audienceOf(v, s.filter)
			if current = s.topic != nil && s.journal == s.machine.journal && s.audience == wanted; current {
				read(v)
			}
		})
		if current || err != nil {
			return err
		}
		s.join(wanted)
	}
}

func audienceOf(v *query.View, f *query.WatchFilter) audience {
	owner := f.Owner
	if f.Subnet != (record.Ref{}) || f.Network != "" || v.Limits.WithinSpace() {
		owner = "" // It must hear of the subnets, which have none.
	}
	switch {
	case v.SpaceID == 0:
		return audience{tenant: v.Tenant}
	case v.Restricted():
		return audience{space: v.SpaceID, tenant: v.Tenant, owner: owner}
	}
	return audience{space: v.SpaceID, owner: owner}
}

// Await returns once reached is true, the space is gone or ctx ends. It asks again after each change that the subscription may see.
func (s *Subscription) Await(ctx context.Context, reached func(*query.View) bool) {
	for {
		var news <-chan struct{}
		done := false
		if s.view(func(v *query.View) { done, news = reached(v), s.topic.news }) != nil || done {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
			return
		}
	}
}

// AwaitChange is Await until there may be changes after a revision.
func (s *Subscription) AwaitChange(ctx context.Context, after uint64) {
	s.Await(ctx, func(*query.View) bool { return after < s.topic.since || len(s.topic.after(after)) > 0 })
}

// Changes returns some of the changes after a revision, and the revision up to which none is
// left out. It holds up Apply only to find its place, and to apply limits. If it refuses a revision as too old, the change log may
// still have it. Changes beside an error are the last ones before it.
func (s *Subscription) Changes(after uint64) (changes []query.Event, upTo uint64, err *record.Error) {
	var v *query.View
	var pieces [][]query.Event
	var tooOld, end *record.Error
	if err = s.view(func(now *query.View) {
		v = now
		pieces, upTo, tooOld = s.locate(after, now.Revision())
		if v.Limits != nil { // They are judged against the state.
			changes, end = s.filter.PassAll(v, pieces...)
		}
	}); err != nil {
		return nil, 0, err
	}
	if tooOld != nil {
		return nil, 0, tooOld
	}
	if v.Limits == nil {
		changes, end = s.filter.PassAll(v, pieces...)
	}
	return changes, max(upTo, after), end
}

// locate returns about a page of changes, among them all up to upTo that concern the subscription.
func (s *Subscription) locate(after, newest uint64) (pieces [][]query.Event, upTo uint64, err *record.Error) {
	j, needed := s.journal, after
	var wanted []uint64
	if after >= s.topic.since {
		if wanted = s.topic.after(after); len(wanted) == 0 {
			return nil, newest, nil
		}
		needed = wanted[0] - 1
	}
	if needed < j.floor {
		return nil, 0, record.TooOld.Errorf(record.ReasonWatchTooOld,
			"this node has the changes after revision %d, but not all after %d; list again, and watch from the first page's revision",
			j.floor, after)
	}
	upTo = newest
	if pages := j.from(needed); len(pages) > 1 {
		upTo = pages[0][len(pages[0])-1].Revision
	}
	if wanted == nil {
		return j.between(nil, after, upTo), upTo, nil
	}
	for _, revision := range wanted {
		if revision > upTo {
			return pieces, revision - 1, nil
		}
		pieces = j.between(pieces, revision-1, revision)
	}
	return pieces, newest, nil
}
