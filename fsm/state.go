package fsm

import "time"

// State is everything that is replicated, at one moment. Its exported methods
// only read. The records that they return are shared, and must not be changed.
type State struct {
	counters
	now time.Duration
	// epoch differs between a state and every copy frozen from it. A mutable
	// record from another epoch is shared, and is copied before it is changed.
	epoch *byte

	spaces              index[Space]
	subnetsByName       index[subnet]
	subnetsByPrefix     index[subnet]
	allocationsByAddr   index[Allocation]
	allocationsByHolder index[Allocation]
	outcomes            outcomeQueue
}

type counters struct {
	Revision  uint64  `cbor:"1,keyasint"`
	LastSpace SpaceID `cbor:"2,keyasint"`
}

func newState() *State {
	return &State{
		epoch:               new(byte),
		spaces:              newIndex(spaceOrder),
		subnetsByName:       newIndex(subnetNameOrder),
		subnetsByPrefix:     newIndex(subnetPrefixOrder),
		allocationsByAddr:   newIndex(addressOrder),
		allocationsByHolder: newIndex(holderOrder),
	}
}

// Revision is the number of commands that have changed something.
func (s *State) Revision() uint64 { return s.counters.Revision }

// fork returns an independent copy without copying any record. It needs
// exclusive access to s.
func (s *State) fork() *State {
	c := *s
	s.epoch, c.epoch = new(byte), new(byte)
	for _, part := range []interface{ detach() }{
		&c.spaces, &c.subnetsByName, &c.subnetsByPrefix,
		&c.allocationsByAddr, &c.allocationsByHolder, &c.outcomes,
	} {
		part.detach()
	}
	return &c
}

// txn is one command being applied to a state.
type txn struct {
	*State
	Caller
	// wall is the leader's wall clock in Unix nanoseconds, for display only.
	wall    int64
	changed bool
	result  Result
}

// change returns the command's revision, taking the next one on the first call.
// An operation calls it once it can no longer refuse.
func (t *txn) change() uint64 {
	if !t.changed {
		t.changed = true
		t.counters.Revision++
	}
	return t.counters.Revision
}

// run applies one command and returns its outcome.
func (s *State) run(c Command, wall time.Time) *Result {
	t := &txn{State: s, Caller: c.Caller, wall: wall.UnixNano()}
	if err := c.Operation.apply(t); err != nil {
		if t.changed {
			panic("fsm: an operation changed the state and then refused: " + err.Message)
		}
		t.result = Result{Err: err}
	}
	t.result.Revision = s.Revision()
	return &t.result
}
