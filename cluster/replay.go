package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/record"
)

// An archive keeps a [Cut] now and then, and every [Applied] entry. A [Replay] of the two gives the state of any moment between.

// Applied is a log entry that has taken effect.
type Applied struct {
	// After is the index of the entry that took effect before it. Raft's own entries lie between.
	After, Index uint64
	// Revision is where it left the state.
	Revision uint64
	// Data must not be changed. It is nil if a snapshot has taken the place of all entries up to Index.
	Data []byte
}

// Wall returns what the leader's clock said, or zero if the entry has no commands' clocks.
func (a Applied) Wall() (wall time.Time) {
	if k, body, err := wire.Decode(a.Data); err == nil && k == wire.KindCommands {
		if entry, err := fsm.DecodeEntry(body); err == nil {
			wall = entry.Wall
		}
	}
	return wall
}

// advance ends the applying of an entry, or with no data of a snapshot.
func (f *raftFSM) advance(index uint64, data []byte) {
	if f.node != nil && f.node.config.OnApplied != nil {
		f.node.config.OnApplied(Applied{After: f.applied.Load(), Index: index, Revision: f.changes.source.Revision(), Data: data})
	}
	f.applied.Raise(index)
}

// Cut is a node's state between two entries.
type Cut struct {
	backup.Position
	Revision uint64
	// State is what [StateMachine.Snapshot] returned.
	State io.WriterTo
}

// Cut returns the present one. It copies no records. The state machine must be a [ChangeSource].
func (n *Node) Cut() Cut {
	f := n.fsm
	f.applying.Lock()
	defer f.applying.Unlock()
	members, _ := json.Marshal(f.records()) // plain data
	return Cut{
		Position: backup.Position{Index: f.applied.Load(), Format: f.format(), Members: members},
		Revision: f.changes.source.Revision(), State: f.machine.Snapshot(),
	}
}

// Replay applies archived entries to a state machine, as a node did.
type Replay struct{ fsm *raftFSM }

// NewReplay takes a machine that holds the state at a position. The zero position is that of a blank one.
func NewReplay(machine StateMachine, at backup.Position) (*Replay, error) {
	f := &raftFSM{machine: machine, knownFormat: record.CommandFormat}
	var members memberRecords
	if at.Members != nil {
		if err := json.Unmarshal(at.Members, &members); err != nil {
			return nil, fmt.Errorf("its list of members is %w: %w", record.ErrDamaged, err)
		}
	}
	f.members.Store(members)
	f.applied.Raise(at.Index)
	return &Replay{f}, f.setFormat(at.Format)
}

// Index returns that of the last entry that has taken effect.
func (r *Replay) Index() uint64 { return r.fsm.applied.Load() }

// Apply takes the entry that comes after [Replay.Index].
func (r *Replay) Apply(entry Applied) error {
	_, changes, err := r.fsm.apply(entry.Index, entry.Data)
	if err != nil {
		return fmt.Errorf("log entry %d cannot be applied: %w", entry.Index, err)
	}
	r.fsm.applied.Raise(entry.Index)
	return r.fsm.changes.record(entry.Index, changes)
}

// RaftAddresses returns those of the members, in order.
func (r *Replay) RaftAddresses() (addresses []string) {
	for m := range maps.Values(r.fsm.records()) {
		if !m.Removed && m.Peer.RaftAddr != "" {
			addresses = append(addresses, m.Peer.RaftAddr)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// LogChanges makes what is applied during run the change log of a data directory that [Restore] has just made.
// If that fails, the directory is left without one. The state machine must be a [ChangeSource].
func (r *Replay) LogChanges(dir string, run func() error) (err error) {
	n := &Node{config: Config{DataDir: dir}, logger: slog.New(slog.DiscardHandler)}
	changes, err := n.openChanges(r.fsm.machine.(ChangeSource))
	if err != nil {
		return err
	}
	r.fsm.changes = changes
	changes.skip(r.Index())
	if err = run(); err == nil {
		err = changes.sync()
	}
	if closing := changes.close(); err == nil {
		err = closing
	}
	if r.fsm.changes = (changeRecorder{}); err != nil {
		_ = os.RemoveAll(filepath.Join(dir, changesDir)) // What stays is a part of the truth, and its end is a gap.
	}
	return err
}
