package cluster

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/fsm"
)

// replica is the raft.FSM: the caller's state machine, and the member records
// beside it.
type replica struct {
	machine StateMachine
	// clusterID is nil during a recovery, which takes the data of any cluster.
	clusterID func() string
	onFatal   func(error)
	onApply   func(index, term uint64, data []byte) // or nil

	// acceptFormat is asked before a format comes into use. An error stops the node.
	acceptFormat func(uint64) error
	agreedFormat atomic.Uint64
	views        sync.Map // a state by the index of its mark

	// applied is the index of the last command entry that has taken effect.
	// Raft's AppliedIndex only says what has been queued.
	applied watermark
	growth  logGrowth
	// checkRoom, if set, can end a snapshot with errNoRoom.
	checkRoom func() error

	// broken is touched by Raft's FSM goroutine alone. Once it is set nothing
	// is applied or saved: going on past an entry would fork the state.
	broken error

	mu      sync.Mutex
	members map[string]memberRecord // by id; replaced whole, never changed
}

// ApplyBatch is there so that Raft counts configuration entries as applied.
// Otherwise it cannot snapshot after a membership change until a command follows.
func (r *replica) ApplyBatch(entries []*raft.Log) []any {
	responses := make([]any, len(entries))
	for i, entry := range entries {
		if r.onApply != nil {
			r.onApply(entry.Index, entry.Term, entry.Data)
		}
		if r.growth.add(len(entry.Data)); entry.Type == raft.LogCommand {
			responses[i] = r.Apply(entry)
		}
	}
	return responses
}

// Apply returns the outcomes as a [][]byte, or an error.
func (r *replica) Apply(entry *raft.Log) any {
	if r.broken != nil {
		return r.broken
	}
	outcomes, err := r.apply(entry)
	if err != nil {
		return r.breakDown(fmt.Errorf("log entry %d cannot be applied: %w", entry.Index, err))
	}
	r.applied.raise(entry.Index)
	return outcomes
}

func (r *replica) apply(entry *raft.Log) ([][]byte, error) {
	k, body, err := unseal(entry.Data)
	if err != nil {
		return nil, err
	}
	switch k {
	case kindCommands:
		return r.applyCommands(body)
	case kindMember:
		return nil, r.applyMember(body)
	case kindFormat:
		return nil, r.applyFormat(body)
	case kindMark:
		r.keepView(entry.Index)
		return nil, nil
	default:
		return nil, Unfit(fmt.Errorf("its kind, %d, is unknown to this build: upgrade this node", k))
	}
}

func (r *replica) applyCommands(body []byte) ([][]byte, error) {
	entry, err := fsm.DecodeEntry(body)
	if err != nil {
		return nil, err
	}
	// A node that loses and regains the lead between stamping an entry and
	// proposing it logs an old time.
	entry.Time = max(entry.Time, r.machine.Now())
	// An entry that was stamped while the format was rising is logged after the rise.
	// Old rules must not act on what new ones have made.
	entry.Format = max(entry.Format, r.format())
	outcomes, err := r.machine.Apply(entry)
	if err == nil && len(outcomes) != len(entry.Commands) {
		err = fmt.Errorf("%d commands gave %d outcomes", len(entry.Commands), len(outcomes))
	}
	return outcomes, err
}

func (r *replica) checkCluster(id string) error {
	if r.clusterID == nil {
		return nil
	}
	if own := r.clusterID(); id != own {
		return Unfit(fmt.Errorf("it comes from cluster %s, but this node belongs to %s: wipe the data directory and join again", id, own))
	}
	return nil
}

func (r *replica) breakDown(err error) error {
	err = lasting(err)
	r.broken = err
	r.onFatal(err)
	return err
}
