package query

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// ListHistory returns up to limit holders of an address, newest first, and whether more
// follow. They began before a revision, and include a wall time; zero is no condition.
// logged has the change log's changes to that address, newest first.
func (v *View) ListHistory(
	addr netip.Addr, at int64, before uint64, limit int, logged iter.Seq[*record.Change],
) (page []*record.HistoryEntry, more bool) {
	before = cmp.Or(before, math.MaxUint64)
	entries := func(yield func(*record.HistoryEntry) bool) {
		if a := v.AllocationAt(v.SpaceID, addr); a != nil && a.Since < before &&
			!yield(&record.HistoryEntry{Allocation: a, Subnet: v.SubnetContaining(v.SpaceID, addr).Info.WithoutOptions()}) {
			return
		}
		for c := range logged {
			if e := v.historyEntry(c); e != nil && v.ownsChange(c) {
				if a := e.Allocation; a.Space == v.SpaceID && a.Address == addr && a.Since < before {
					if before = a.Since; !yield(e) { // After a restore from an archive, the table may have it too.
						return
					}
				}
			}
		}
		pivot := &record.HistoryEntry{Allocation: &record.Allocation{Space: v.SpaceID, Address: addr, Since: before - 1}}
		v.HistoryByAddress.Span(pivot, func(e *record.HistoryEntry) bool {
			return e.Allocation.Space == v.SpaceID && e.Allocation.Address == addr
		})(yield)
	}
	matching := seq.Filter(entries, func(e *record.HistoryEntry) bool {
		return v.seesHistory(e) && (at == 0 || e.Allocation.Created <= at && (e.Cause == 0 || at < e.Ended))
	})
	if at == 0 {
		return seq.Take(matching, limit)
	}
	// An undo gives a new holding the creation time of an old one, so the earliest match is the holder of that moment.
	for e := range matching {
		page = []*record.HistoryEntry{e}
	}
	return page, false
}

// historyEntry returns nil unless a change has ended a holding that is among its tenant's latest.
func (s *State) historyEntry(c *record.Change) *record.HistoryEntry {
	a, ok := c.Before.(*record.Allocation)
	if !ok || c.Ending == 0 || s.Endings(c.Tenant) >= c.Ending+s.Settings().HistoryCount {
		return nil
	}
	return &record.HistoryEntry{
		Allocation: a, Subnet: c.Subnet.WithoutOptions(), Cause: c.Cause, Ended: c.Wall, Revision: c.Revision, Actor: c.Actor,
	}
}

// historyKey has the space, so that what other tenants do with the same address costs a history nothing.
func historyKey(space record.SpaceID, addr netip.Addr) uint64 {
	var text [8 + 16]byte
	octets := addr.As16()
	return hashedKey(byEnding, append(binary.BigEndian.AppendUint64(text[:0], uint64(space)), octets[:]...))
}

// HistoryKeys returns the keys of the changes that have ended a holding of an address.
func (v *View) HistoryKeys(addr netip.Addr) []KeyRange { return only(historyKey(v.SpaceID, addr)) }

// EndingKeys returns the keys of the changes that have ended a holding.
func EndingKeys() []KeyRange { return only(hashedKey(byEnding, "")) }

// AddHistory copies the latest ended holdings into a state of the caller's own, so that a backup of it has them without
// the change log. ended has those changes, newest first.
func (s *State) AddHistory(ended iter.Seq[*record.Change], now time.Time) {
	for c := range ended {
		if s.HistoryIsFull() {
			return
		}
		if e := s.historyEntry(c); e != nil {
			e.At = s.Now - max(0, now.Sub(time.Unix(0, c.Wall)))
			s.History.Put(e)
		}
	}
}

// seesHistory judges a holding by the subnet that it lay in, since another may have taken that one's place.
func (v *View) seesHistory(e *record.HistoryEntry) bool {
	return (e.Allocation.Tenant == v.Tenant || v.Admin) && v.reachedAt(e.Allocation, e.Subnet, cmp.Or(e.Revision, v.Revision()))
}
