package fsm

import "cmp"

// Records may take the budget. The history may take a quarter of it besides, and remembered
// outcomes an eighth and whatever the records leave.

const (
	// memoryOverhead is what a node needs whatever its state: code, buffers and the watchers' journal.
	memoryOverhead = 256 << 20
	// MinBudget is the least that a budget can be.
	MinBudget = 16 << 20
)

// capacity is what the default budget follows from.
type capacity struct {
	// Memory is that of the smallest voter, as of the last entry that told it.
	Memory int64 `cbor:"1,keyasint,omitzero"`
	// Floor lets a state that was too large when Memory was first told grow a little, and
	// keep its history. It falls as the state shrinks.
	Floor int64 `cbor:"2,keyasint,omitzero"`
}

// suited leaves two thirds of the memory to the collector, to calls, and to a second state while a snapshot is installed.
func (c capacity) suited() int64 {
	if c.Memory == 0 {
		return 0
	}
	return max(MinBudget, (c.Memory-memoryOverhead)/3)
}

func (s *State) noteMemory(memory int64) {
	if memory == 0 {
		return
	}
	floor := max(s.recordBytes*3/2, s.historyBytes*4)
	if s.capacity.Memory != 0 {
		floor = min(floor, s.capacity.Floor)
	}
	if s.capacity = (capacity{Memory: memory, Floor: floor}); floor <= s.capacity.suited() {
		s.capacity.Floor = 0
	}
}

// budget is zero for none.
func (s *State) budget() int64 {
	return cmp.Or(s.settings.StateBudget, max(s.capacity.suited(), s.capacity.Floor))
}

// MemoryUse is what the state takes, in bytes.
type MemoryUse struct {
	// Budget is for the records, and zero if there is none yet. Suited is what the smallest voter's memory allows.
	Budget, Suited             int64
	Records, History, Outcomes int64
}

// MemoryUse counts neither records nor history under format 1.
func (s *State) MemoryUse() MemoryUse {
	return MemoryUse{Budget: s.budget(), Suited: s.capacity.suited(), Records: s.recordBytes, History: s.historyBytes, Outcomes: s.outcomes.weight}
}

// checkBudget says whether the caller's tenant may add bytes. It may have four times what is then
// free, so the largest are refused first. One that has next to nothing may overdraw the budget a little.
func (t *txn) checkBudget(more int64) *Error {
	budget := t.budget()
	free := budget - t.recordBytes - more
	if budget == 0 || more <= 0 || free > budget/5 {
		return nil
	}
	if own := t.FootprintOf(t.Tenant).Bytes + more; own <= 4*free || own <= budget/256 && free > -budget/8 {
		return nil
	}
	remedy := "give the nodes more memory"
	if t.settings.StateBudget != 0 {
		remedy = "raise the setting stateBudgetMib"
	}
	return refuse(Exhausted, "STATE_FULL",
		"the cluster's records take %d MiB of a memory budget of %d MiB, which leaves no room for %d KiB more of tenant %q, which has %d KiB; "+
			"release or delete some, or have an operator %s", t.recordBytes>>20, budget>>20, (more+1023)>>10, t.Tenant, t.FootprintOf(t.Tenant).Bytes>>10, remedy)
}

// checkGrowth is checkBudget for a record that takes the place of old, which may be nil.
func checkGrowth[T any, P named[T]](t *txn, r, old *T) *Error {
	more := P(r).bytes()
	if old != nil {
		more -= P(old).bytes()
	}
	return t.checkBudget(more)
}

func (s *State) historyOverflows() bool {
	return uint64(s.historyByAge.len()) > s.settings.HistoryCount || s.budget() != 0 && s.historyBytes > s.budget()/4
}

func (s *State) outcomeBudget() int64 { return s.budget()/8 + max(0, s.budget()-s.recordBytes) }
