package fsm

import (
	"cmp"
	"math"
	"net/netip"
	"time"
)

// Cause is why a holding ended.
type Cause uint8

// The causes are stored, so their numbers are fixed.
const (
	CauseReleased   Cause = 1
	CauseForced     Cause = 2
	CauseExpired    Cause = 3
	CauseReconciled Cause = 4
)

// Tenure is one holder's time with an address. Only Allocation and Link are set
// while it lasts.
type Tenure struct {
	Allocation *Allocation `cbor:"1,keyasint"`
	// Link has no options.
	Link  *Link `cbor:"2,keyasint"`
	Cause Cause `cbor:"3,keyasint"`
	// Ended is wall time in Unix nanoseconds.
	Ended int64 `cbor:"4,keyasint"`
	// At is cluster time, by which it ages.
	At       time.Duration `cbor:"5,keyasint"`
	Revision uint64        `cbor:"6,keyasint"`
	Actor    string        `cbor:"7,keyasint,omitzero"`
}

// tenureAddressOrder has the newest of an address first.
func tenureAddressOrder(x, y *Tenure) bool {
	a, b := x.Allocation, y.Allocation
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address), cmp.Compare(b.Since, a.Since)) < 0
}

func tenureAgeOrder(a, b *Tenure) bool {
	return a.Revision < b.Revision || a.Revision == b.Revision && tenureAddressOrder(a, b)
}

func (s *State) putTenure(e *Tenure) {
	s.historyByAddr.put(e)
	s.historyByAge.put(e)
}

// remember adds a holding that has just ended to the history.
func (t *txn) remember(a *Allocation, link *Link, cause Cause) {
	if t.settings.HistoryCount == 0 || t.settings.HistoryAge == 0 {
		return
	}
	t.putTenure(&Tenure{Allocation: a, Link: link.brief(), Cause: cause, Ended: t.wall, At: t.now, Revision: t.Revision(), Actor: t.actor})
	if t.forget(1); t.format > firstFormat {
		t.forget(32) // A large one displaces several.
	}
}

// forget drops up to limit of the tenures that are too old or too many. It takes no revision.
func (s *State) forget(limit int) {
	for ; limit > 0; limit-- {
		oldest := s.historyByAge.min()
		if oldest == nil || !s.historyOverflows() && s.now < oldest.At+s.settings.HistoryAge {
			return
		}
		s.historyByAddr.remove(oldest)
		s.historyByAge.remove(oldest)
	}
}

// nextForgetting is a little late, so that one tick clears many tenures.
func (s *State) nextForgetting() (time.Duration, bool) {
	switch oldest := s.historyByAge.min(); {
	case oldest == nil:
		return 0, false
	case s.historyOverflows():
		return s.now, true
	default:
		return oldest.At + s.settings.HistoryAge + max(time.Second, s.settings.HistoryAge/1000), true
	}
}

// History returns up to limit tenures of an address, newest first, and whether more
// follow. They began before a revision, and include a wall time; zero is no condition.
func (v *View) History(addr netip.Addr, at int64, before uint64, limit int) (page []*Tenure, more bool) {
	before = cmp.Or(before, math.MaxUint64)
	tenures := func(yield func(*Tenure) bool) {
		if a := v.allocationAt(v.space, addr); a != nil && a.Since < before &&
			!yield(&Tenure{Allocation: a, Link: v.subnetContaining(v.space, addr).link.brief()}) {
			return
		}
		pivot := &Tenure{Allocation: &Allocation{Space: v.space, Address: addr, Since: before - 1}}
		v.historyByAddr.span(pivot, func(e *Tenure) bool { return e.Allocation.Space == v.space && e.Allocation.Address == addr })(yield)
	}
	return take(filter(tenures, func(e *Tenure) bool {
		return (e.Allocation.Tenant == v.Tenant || v.Admin) &&
			(at == 0 || e.Allocation.Created <= at && (e.Cause == 0 || at < e.Ended))
	}), limit)
}
