package state

import (
	"cmp"
	"errors"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type historyTables struct {
	// History has the holdings that ended under format 1, or that a backup has brought, by age. All others are in the change log.
	History          *table.Table[record.HistoryEntry]
	HistoryByAddress *table.Index[record.HistoryEntry]
	endings          *table.Table[endings]
}

// endings counts a tenant's holdings that have ended, so that every node shows as many of them.
type endings struct {
	Tenant string `cbor:"1,keyasint"`
	Count  uint64 `cbor:"2,keyasint"`
}

// An entry keeps the names that things had in its time, so it has no references.
func (s *State) declareHistory() {
	s.History = declare(s, kind[record.HistoryEntry]{
		name: "history", number: 16, timed: true, less: historyAgeOrder,
		charge: func(e *record.HistoryEntry, sign int64) { s.historyBytes += sign * e.Allocation.Bytes() },
		check: func(e *record.HistoryEntry) error {
			if e.Allocation == nil || e.Subnet == nil {
				return errors.New("a history entry is incomplete")
			}
			return checkUnique(s.HistoryByAddress, e)
		},
	})
	s.HistoryByAddress = index(s.History, historyAddressOrder, nil)
	s.endings = declare(s, kind[endings]{number: 25, since: 2, timed: true, less: func(a, b *endings) bool { return a.Tenant < b.Tenant }})
}

// Endings counts a tenant's holdings that have ended under format 2.
func (s *State) Endings(tenant string) uint64 {
	if e := s.endings.Get(&endings{Tenant: tenant}); e != nil {
		return e.Count
	}
	return 0
}

// SetEndings with a count of zero forgets the tenant.
func (s *State) SetEndings(tenant string, count uint64) {
	if count == 0 {
		s.endings.Delete(&endings{Tenant: tenant})
	} else {
		s.endings.Put(&endings{Tenant: tenant, Count: count})
	}
}

// historyAddressOrder has the newest of an address first.
func historyAddressOrder(x, y *record.HistoryEntry) bool {
	a, b := x.Allocation, y.Allocation
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address), cmp.Compare(b.Since, a.Since)) < 0
}

func historyAgeOrder(a, b *record.HistoryEntry) bool {
	return a.Revision < b.Revision || a.Revision == b.Revision && historyAddressOrder(a, b)
}

// PruneHistory drops up to limit of the entries that are too old or too many. It takes no revision.
func (s *State) PruneHistory(limit int) {
	for ; limit > 0; limit-- {
		oldest := s.History.Min()
		if oldest == nil || !s.historyOverflows() && s.Now < oldest.At+s.Settings().HistoryAge {
			return
		}
		s.History.Delete(oldest)
	}
}

// NextPruning is a little late, so that one tick clears many entries.
func (s *State) NextPruning() (time.Duration, bool) {
	switch oldest := s.History.Min(); {
	case oldest == nil:
		return 0, false
	case s.historyOverflows():
		return s.Now, true
	default:
		return oldest.At + s.Settings().HistoryAge + max(time.Second, s.Settings().HistoryAge/1000), true
	}
}

// HistoryIsFull reports whether one more entry would displace another.
func (s *State) HistoryIsFull() bool {
	return uint64(s.History.Len()) >= s.Settings().HistoryCount || s.historyOverflows()
}
