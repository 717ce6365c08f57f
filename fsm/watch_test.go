package fsm

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Changes reads once, as a watcher that has just come.
func (h *harness) Changes(scope query.Scope, f *query.WatchFilter, after uint64) ([]query.Event, uint64, *record.Error) {
	s := h.Subscribe(scope, 0, f)
	defer s.Close()
	return s.Changes(after)
}

// changesAfter reads to the end, and checks that no revision is split between reads.
func (h *harness) changesAfter(f query.WatchFilter, after uint64) (all []query.Event) {
	h.t.Helper()
	for after < h.Revision() {
		changes, upTo, err := h.Changes(h.scope, &f, after)
		if err != nil || upTo <= after || len(changes) > 0 && (changes[0].Revision <= after || changes[len(changes)-1].Revision > upTo) {
			h.t.Fatalf("after %d: up to %d, %v", after, upTo, err)
		}
		all, after = append(all, changes...), upTo
	}
	return all
}

func TestAWatchResumesAtAnyRevisionAcrossPages(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	counts, left := []int{1, 1022, 1, 1024, 1000, 1000, 3}, 0
	for i, count := range counts {
		h.ok(&command.Allocate{Owner: "a", Interface: fmt.Sprint(i), Subnet: web, Count: uint16(count)})
		left += count
	}
	released := len(h.ok(&command.Release{Owner: "a"}).Holdings.Allocations)
	for i, count := range append(counts, 0) {
		if got := len(h.changesAfter(query.WatchFilter{}, uint64(1+i))); got != left+released {
			t.Fatalf("%d changes after revision %d, want %d", got, 1+i, left+released)
		}
		left -= count
	}
}

func TestAWatcherThatFellBehindIsToldSo(t *testing.T) {
	for name, lose := range map[string]func(*harness){
		"restart": (*harness).restart,
		"overflow": func(h *harness) {
			h.journal.budget = 1
			h.ok(&command.Allocate{Owner: "b", Subnet: web, Count: record.MaxCount})
		},
	} {
		h := newHarness(t)
		h.subnet("web", "10.0.0.0/16")
		h.ok(&command.Allocate{Owner: "a", Subnet: web})
		lose(h)
		now := h.Revision()
		if _, _, err := h.Changes(h.scope, new(query.WatchFilter), now-1); err == nil || err.Reason != "WATCH_TOO_OLD" {
			t.Fatalf("%s: got %v", name, err)
		}
		h.ok(&command.Release{Owner: "a"})
		if got := h.changesAfter(query.WatchFilter{}, now); len(got) != 1 {
			t.Fatalf("%s: got %v", name, got)
		}
	}
}

func TestAWatcherSeesWhatLeavesItsFilter(t *testing.T) {
	h, blue := newHarness(t), record.Labels{{Key: "team", Value: "blue"}}
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "a", Subnet: web, Details: record.Details{Labels: blue}})
	h.ok(&command.UpdateAllocation{Owner: "a", Fields: []string{"labels"}})
	h.ok(&command.Release{Owner: "a"})
	if got := h.changesAfter(query.WatchFilter{Labels: blue}, 0); len(got) != 2 || got[0].Type != record.Created ||
		got[1].Type != record.Updated {
		t.Fatalf("got %+v", got)
	}
}

func TestAWatcherOfADeletedSpaceMustListAgain(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.ok(&command.Delete[record.Space]{Name: "lab"})
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	if _, _, err := h.Changes(query.Scope{Tenant: record.Default, Space: "lab"}, new(query.WatchFilter), 1); err == nil ||
		err.Reason != "WATCH_TOO_OLD" {
		t.Fatalf("got %v", err)
	}
}

// A subscription that has been there all along reads by its topic, and one that has just come reads everything.
func TestASubscriptionMissesNothingAndWakesOnlyForWhatItMaySee(t *testing.T) {
	type watcher struct {
		*Subscription
		position uint64
	}
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		var watchers []*watcher
		for _, scope := range []query.Scope{{Tenant: "red", Space: record.Default}, {Tenant: "red", Space: record.Public},
			{Tenant: record.Default, Space: record.Public, Admin: true}} {
			for _, f := range []*query.WatchFilter{{AllTenants: true}, {Owner: "a"}} {
				watchers = append(watchers, &watcher{Subscription: h.Subscribe(scope, 0, f)})
			}
		}
		idle := h.Subscribe(query.Scope{Tenant: "idle", Space: record.Default}, 0, new(query.WatchFilter))
		_, _, _ = idle.Changes(0)
		news := idle.topic.news
		for _, data := range drawLog(t) {
			must(h.Apply(must(DecodeEntry(data))))
			for _, w := range watchers {
				want, _, wantErr := h.Changes(w.scope, w.filter, w.position)
				got, upTo, err := w.Changes(w.position)
				if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
					t.Fatalf("%+v after %d: got %v, %v; want %v, %v", w.scope, w.position, got, err, want, wantErr)
				}
				if w.position = upTo; err != nil {
					w.position = h.Revision()
				}
			}
		}
		h.journal.floor = h.Revision()
		if changes, upTo, err := idle.Changes(0); changes != nil || upTo != h.Revision() || err != nil || idle.topic.news != news {
			t.Fatalf("a tenant with no changes got %v up to %d, %v, or was woken", changes, upTo, err)
		}
	})
}

// A wait for a claim is such an Await.
func TestAWaitOutlastsTheRenameOfItsSpace(t *testing.T) {
	h := newHarness(t)
	lab := &command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}}
	id := h.ok(lab).Space.ID
	s := h.Subscribe(query.Scope{Tenant: record.Default, Space: "lab"}, id, &query.WatchFilter{Owner: "a"})
	defer s.Close()
	h.ok(&command.Rename{Kind: "space", Record: record.Ref{Name: "lab"}, NewName: "prod"})
	h.ok(lab)
	var seen record.SpaceID
	s.Await(t.Context(), func(v *query.View) bool { seen = v.SpaceID; return true })
	if seen != id || s.Scope().Space != "prod" {
		t.Fatalf("it waits in space %d, %q", seen, s.Scope().Space)
	}
}
