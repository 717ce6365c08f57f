package backups

import (
	"slices"
	"time"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Who held an address is in the change log, which reaches much further back than an archive. So a backup brings those
// holdings along in its state. They weigh on the memory budget, which Apply reads, so a replay sets them aside.

// addHistory adds them to a state of the caller's own. It returns the revision up to which the history is the state's own.
func addHistory(state *query.State, log *changelog.Log) (own uint64, err error) {
	for e := range state.History.All() {
		own = e.Revision
	}
	now := time.Now()
	q := changelog.Query{Span: changelog.Revisions(own, state.Revision()), Since: now.Add(-state.Settings().HistoryAge).UnixNano()}
	for _, keys := range query.EndingKeys() {
		q.Keys = append(q.Keys, changelog.KeyRange(keys))
	}
	state.AddHistory(func(yield func(*record.Change) bool) {
		for item, failure := range log.Read(q) {
			var c *record.Change
			if err = failure; err == nil {
				c, err = query.DecodeChange(item.Data, item.Revision, item.Wall)
			}
			if err != nil || !yield(c) {
				return
			}
		}
	}, now)
	return own, err
}

// takeHistory reverses addHistory.
func takeHistory(state *query.State, own uint64) []*record.HistoryEntry {
	added := slices.DeleteFunc(slices.Collect(state.History.All()), func(e *record.HistoryEntry) bool { return e.Revision <= own })
	for _, e := range added {
		state.History.Delete(e)
	}
	return added
}
