package validation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkWatches requires each watch to have every change of its stretch of
// revisions, once and in order. It has three witnesses to those: the acknowledged
// writes, the other watches, and what reads and the final listings show. Some node
// must let it resume, across any restart.
func checkWatches(c *Check, r *run) {
	answers := slices.DeleteFunc(slices.Clone(r.life.views), func(v *view) bool { return v.call.Op == nil })
	slices.SortStableFunc(answers, func(a, b *view) int { return cmp.Compare(a.revision, b.revision) })
	var watches []*watch
	var events, resumed, tooOld, writes, reads, shared int
	for _, recorded := range r.life.watches {
		w := &watch{Watch: recorded, check: c, sent: map[uint64]*history.Message{}}
		for _, text := range w.Errors {
			c.cannotTell("%s met an unexpected error: %s", w, text)
		}
		if w.Last && !w.Subnet.IsValid() && len(r.life.final) > 0 && w.Reached() < r.life.final[0].revision {
			c.cannotTell("%s stopped at revision %d, short of the final %d", w, w.Reached(), r.life.final[0].revision)
		}
		if !w.Last && len(r.ChangeLogs) > 0 && w.Reached() >= droppedUpTo(r.ChangeLogs) {
			c.violate("%s had to list again at revision %d, though no node had dropped what follows", w, w.Reached())
		}
		if !w.inOrder() {
			continue
		}
		from := sort.Search(len(answers), func(i int) bool { return answers[i].revision >= w.After })
		to := sort.Search(len(answers), func(i int) bool { return answers[i].revision > w.Reached() })
		writes += w.hasWrites(answers[from:to])
		reads += w.replay(answers[from:to])
		for _, other := range watches {
			shared += w.hasAllOf(other)
			other.hasAllOf(w)
		}
		watches, tooOld = append(watches, w), tooOld+w.TooOld
		for i, m := range w.Messages {
			if events += len(m.Events); i > 0 && m.Node != w.Messages[i-1].Node {
				resumed++
			}
		}
	}
	r.life.least.need(c, resumed, "watches resumed on another node")
	r.life.least.need(c, writes, "writes fell within a watch")
	r.life.least.need(c, shared, "messages could be compared between watchers")
	c.summarize("%d events in %d watches, resumed %d times on another node and %d times too late; "+
		"compared with %d writes, %d answers and %d messages of other watchers",
		events, len(r.life.watches), resumed, tooOld, writes, reads, shared)
}

type watch struct {
	*history.Watch
	check *Check
	// sent has the messages with events, by revision.
	sent map[uint64]*history.Message
}

func (w *watch) String() string {
	return fmt.Sprintf("watcher %d (from revision %d)", w.Watcher, w.After)
}

func (w *watch) passes(s slot) bool { return !w.Subnet.IsValid() || w.Subnet.Contains(s.address) }

func (w *watch) spans(revision uint64) bool { return w.After < revision && revision <= w.Reached() }

func (w *watch) eventsAt(revision uint64) []history.Event {
	if m := w.sent[revision]; m != nil {
		return m.Events
	}
	return nil
}

// inOrder fills in sent. The other comparisons mean nothing if it fails.
func (w *watch) inOrder() bool {
	at := w.After
	for i := range w.Messages {
		m := &w.Messages[i]
		if m.Revision < at || m.Revision == at && len(m.Events) > 0 {
			w.check.violate("%s was past revision %d, and then got %s", w, at, m)
			return false
		}
		if at = m.Revision; len(m.Events) > 0 {
			w.sent[at] = m
		}
	}
	return true
}

// hasWrites requires an event for what each acknowledged change was about.
func (w *watch) hasWrites(answers []*view) (compared int) {
	for _, v := range answers {
		if !v.call.Changed || !w.spans(v.revision) || len(v.call.Records) == 0 || !w.passes(slotOf(v.call.Records[0])) {
			continue
		}
		compared++
		want := history.Event{Record: v.call.Records[0], Change: map[history.LifeVerb]history.Change{
			history.Take: history.Created, history.Renew: history.Renewed, history.Drop: history.Deleted, history.Move: history.Updated,
			history.CreateClaim: history.Created, history.BindClaim: history.Updated, history.DeleteClaim: history.Deleted,
		}[v.call.Verb]}
		if !slices.Contains(w.eventsAt(v.revision), want) {
			w.check.violate("%s missed %s, and got %v: %s", w, want, w.eventsAt(v.revision), v)
		}
	}
	return compared
}

// hasAllOf requires the events that another watch got, in the same order.
func (w *watch) hasAllOf(other *watch) (compared int) {
	common := func(events []history.Event) []history.Event {
		return slices.DeleteFunc(slices.Clone(events), func(e history.Event) bool {
			return !w.passes(slotOf(e.Record)) || !other.passes(slotOf(e.Record))
		})
	}
	if other.Reached() <= w.After || w.Reached() <= other.After {
		return 0
	}
	for _, m := range other.Messages {
		if want := common(m.Events); len(want) > 0 && w.spans(m.Revision) {
			compared++
			if got := common(w.eventsAt(m.Revision)); !slices.Equal(got, want) {
				w.check.violate("%s got %v, but %s got %s", w, got, other, m)
			}
		}
	}
	return compared
}

// A mirror is the state as a watcher would keep it.
type mirror struct {
	// known has the zero record for a slot that is known to be empty.
	known map[slot]history.Record
	// listed says which other slots are.
	listed view
}

func (m *mirror) of(s slot) (history.Record, bool) {
	r, known := m.known[s]
	return r, known || m.listed.lists(s)
}

func (m *mirror) set(s slot, r history.Record) {
	if m.known[s] = r; r == (history.Record{}) && m.listed.lists(s) {
		delete(m.known, s)
	}
}

// replay applies the events to a mirror, which must agree with every answer at its
// revision. That finds a gap at a change that no caller was told of.
func (w *watch) replay(answers []*view) (compared int) {
	m, messages := &mirror{known: map[slot]history.Record{}}, w.Messages
	applyUpTo := func(revision uint64) {
		for ; len(messages) > 0 && messages[0].Revision <= revision; messages = messages[1:] {
			w.apply(m, messages[0])
		}
	}
	for _, v := range answers {
		applyUpTo(v.revision)
		slots := slices.Clone(v.empty)
		for _, r := range v.shown {
			slots = append(slots, slotOf(r))
		}
		if v.allAddresses || v.allClaims {
			slots = slices.AppendSeq(slots, maps.Keys(m.known))
		}
		for _, s := range slots {
			if shown, told := v.of(s); told && w.passes(s) {
				if kept, known := m.of(s); known && kept != shown {
					w.check.violate("%s has %s in place of %s: %s", w, kept, shown, v)
				}
				m.set(s, shown)
			}
		}
		m.listed.allAddresses, m.listed.allClaims = m.listed.allAddresses || v.allAddresses, m.listed.allClaims || v.allClaims
		compared++
	}
	applyUpTo(w.Reached())
	return compared
}

func (w *watch) apply(m *mirror, message history.Message) {
	for _, e := range message.Events {
		s, after := slotOf(e.Record), e.Record
		before, known := m.of(s)
		var follows bool
		switch {
		case e.Change == history.Created:
			follows = before == history.Record{}
		case e.Ends():
			follows, after = before == e.Record, history.Record{}
		default:
			follows = before.Owner == e.Record.Owner && before.Revision < e.Record.Revision
		}
		if !w.passes(s) {
			w.check.violate("%s got what its filter bars: %s", w, message)
		} else if known && !follows {
			w.check.violate("%s had %s, which %s cannot follow: %s", w, before, e, message)
		}
		m.set(s, after)
	}
}
