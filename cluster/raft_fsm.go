package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/record"
)

// raftFSM is the raft.FSM: the caller's state machine, and the member records
// beside it.
type raftFSM struct {
	machine StateMachine
	// node is nil during a recovery, which takes the data of any cluster and leaves the directory alone.
	node *Node

	knownFormat  uint64
	agreedFormat atomic.Uint64
	views        sync.Map // a state by the index of its checkpoint

	// applied is the index of the last command entry that has taken effect.
	// Raft's AppliedIndex only says what has been queued.
	applied wait.Watermark
	growth  logGrowth
	changes changeRecorder
	// applying is held while an entry or a snapshot takes effect, so that [Node.Cut] comes between two.
	applying sync.Mutex

	// broken is touched by Raft's FSM goroutine alone. Once it is set nothing
	// is applied or saved: going on past an entry would fork the state.
	broken error

	members atomic.Value // memberRecords; replaced whole, never changed
}

// ApplyBatch is there so that Raft counts configuration entries as applied.
// Otherwise it cannot snapshot after a membership change until a command follows.
func (f *raftFSM) ApplyBatch(entries []*raft.Log) []any {
	responses := make([]any, len(entries))
	for i, entry := range entries {
		if f.node != nil && f.node.config.OnApply != nil {
			f.node.config.OnApply(entry.Index, entry.Term, entry.Data)
		}
		if f.growth.add(len(entry.Data)); entry.Type == raft.LogCommand {
			responses[i] = f.Apply(entry)
		}
	}
	return responses
}

// Apply returns the outcomes as a [][]byte, or an error.
func (f *raftFSM) Apply(entry *raft.Log) any {
	if f.broken != nil {
		return f.broken
	}
	f.applying.Lock()
	defer f.applying.Unlock()
	outcomes, changes, err := f.apply(entry.Index, entry.Data)
	if err != nil {
		return f.halt(fmt.Errorf("log entry %d cannot be applied: %w", entry.Index, err))
	}
	if err := f.changes.record(entry.Index, changes); err != nil {
		if f.broken = fmt.Errorf("the change log cannot be written: %w", err); f.node != nil {
			f.node.fail(f.broken)
		}
		return f.broken
	}
	f.advance(entry.Index, entry.Data)
	return outcomes
}

func (f *raftFSM) apply(index uint64, data []byte) (outcomes [][]byte, changes []record.Change, err error) {
	k, body, err := wire.Decode(data)
	switch {
	case err != nil:
	case k == wire.KindCommands:
		outcomes, err = f.applyCommands(body)
		changes = f.changes.last()
	case k == wire.KindMember:
		changes, err = f.applyMember(body)
	case k == wire.KindFormat:
		err = f.applyFormat(body)
	case k == wire.KindCheckpoint:
		f.keepView(index)
	default:
		err = Unfit(fmt.Errorf("its kind, %d, is unknown to this build: upgrade this node", k))
	}
	return outcomes, changes, err
}

func (f *raftFSM) applyCommands(body []byte) ([][]byte, error) {
	entry, err := fsm.DecodeEntry(body)
	if err != nil {
		return nil, err
	}
	// A node that loses and regains the lead between stamping an entry and
	// proposing it logs an old time.
	entry.Time = max(entry.Time, f.machine.Now())
	// An entry that was stamped while the format was rising is logged after the rise.
	// Old rules must not act on what new ones have made.
	entry.Format = max(entry.Format, f.format())
	outcomes, err := f.machine.Apply(entry)
	if err == nil && len(outcomes) != len(entry.Commands) {
		err = fmt.Errorf("%d commands gave %d outcomes", len(entry.Commands), len(outcomes))
	}
	return outcomes, err
}

func (f *raftFSM) checkCluster(id string) error {
	if f.node == nil || id == f.node.ClusterID() {
		return nil
	}
	return Unfit(fmt.Errorf("it comes from cluster %s, but this node belongs to %s: wipe the data directory and join again",
		id, f.node.ClusterID()))
}

// halt takes the failure of an entry or a snapshot to take effect. Both are on disk
// by then, so what is not too new for this build, or another cluster's, is damaged.
func (f *raftFSM) halt(err error) error {
	if f.broken = damaged(classify(err)); f.node != nil {
		f.node.fail(f.broken)
	}
	return f.broken
}

// memberRecord is what the cluster has agreed on about a node. Whether the
// node votes is in Raft's own configuration.
type memberRecord struct {
	Peer gossip.Peer `json:"peer"`
	// Removed keeps the node's id out for good.
	Removed bool `json:"removed,omitempty"`
	// Demoted keeps it from voting until an operator promotes it.
	Demoted bool `json:"demoted,omitempty"`
	// Keys are those of its certificates, the latest last; see certificates.go.
	Keys []string `json:"keys,omitempty"`
	// Cleared frees a removed node's keys: it was admitted again, or a successor has inherited them.
	Cleared bool `json:"cleared,omitempty"`
}

type memberRecords map[raft.ServerID]memberRecord

func (r memberRecord) banned() bool { return r.Removed && !r.Cleared }

func (r memberRecord) mayVote() bool { return !r.Removed && !r.Demoted && !r.Peer.Replica }

func (f *raftFSM) applyMember(body []byte) ([]record.Change, error) {
	var entry memberEntry
	if err := json.Unmarshal(body, &entry); err != nil {
		return nil, err
	}
	if err := f.checkCluster(entry.Peer.ClusterID); err != nil {
		return nil, err
	}
	record, members, changes := entry.memberRecord, memberRecords{}, entry.changes(f.records()[entry.Peer.ID])
	maps.Copy(members, f.records())
	switch {
	case !members[record.Peer.ID].Removed:
		members[record.Peer.ID] = record
	case record.Cleared:
		// One entry admits all that were removed under the name, so the request cannot be half done.
		for id, namesake := range members {
			if namesake.Removed && namesake.Peer.Name == record.Peer.Name {
				namesake.Cleared = true
				members[id] = namesake
			}
		}
	}
	f.members.Store(members)
	return changes, nil
}

func (f *raftFSM) records() memberRecords {
	records, _ := f.members.Load().(memberRecords)
	return records
}

const (
	snapshotBufferBytes    = 256 << 10
	maxSnapshotHeaderBytes = 16 << 20
)

type snapshotHeader struct {
	ClusterID string `json:"clusterId"`
	// LastCommand is here because Raft tells Restore no index.
	LastCommand uint64        `json:"lastCommand"`
	Members     memberRecords `json:"members"`
	Format      uint64        `json:"format,omitempty"`
}

func (f *raftFSM) Snapshot() (raft.FSMSnapshot, error) {
	if f.broken != nil {
		return nil, f.broken
	}
	f.growth.snapshotted()
	header := snapshotHeader{ClusterID: f.node.ClusterID(), LastCommand: f.applied.Load(), Members: f.records(), Format: f.format()}
	return &snapshot{header: header, state: f.machine.Snapshot(), node: f.node}, nil
}

// Restore fails for good once it has failed. Raft would fall back on an older
// snapshot, and panic if the log no longer reaches back to it.
func (f *raftFSM) Restore(source io.ReadCloser) error {
	if f.broken != nil {
		return f.broken
	}
	f.applying.Lock()
	defer f.applying.Unlock()
	if err := f.restore(bufio.NewReaderSize(source, snapshotBufferBytes)); err != nil {
		return f.halt(fmt.Errorf("the snapshot cannot be restored: %w", err))
	}
	return nil
}

func (f *raftFSM) restore(source io.Reader) error {
	var header snapshotHeader
	if err := wire.ReadJSON(source, wire.KindSnapshot, maxSnapshotHeaderBytes, &header); err != nil {
		return err
	}
	if err := f.checkCluster(header.ClusterID); err != nil {
		return err
	}
	if err := f.setFormat(header.Format); err != nil {
		return err
	}
	if err := f.machine.Restore(source); err != nil {
		return err
	}
	f.members.Store(header.Members)
	f.growth.snapshotted()
	f.changes.skip(header.LastCommand)
	f.advance(header.LastCommand, nil)
	return nil
}

// snapshot is a header frame followed by the state machine's own stream.
type snapshot struct {
	header snapshotHeader
	state  io.WriterTo
	node   *Node
}

// Persist stops the node if a write fails. Raft would only log it, and let the log
// grow without bound.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	err := s.node.fsm.changes.sync()
	if err == nil {
		err = s.write(&spaceChecker{Writer: sink, node: s.node})
	}
	if err != nil {
		if !errors.Is(err, errNoSpace) {
			s.node.fail(fmt.Errorf("a snapshot cannot be written: %w", err))
		}
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s *snapshot) write(sink io.Writer) error {
	w := bufio.NewWriterSize(sink, snapshotBufferBytes)
	if err := wire.WriteJSON(w, wire.KindSnapshot, s.header); err != nil {
		return err
	}
	if _, err := s.state.WriteTo(w); err != nil {
		return err
	}
	return w.Flush()
}

func (*snapshot) Release() {}

// spaceChecker asks for room before each piece but the first, so that a small snapshot can free a full disk.
type spaceChecker struct {
	io.Writer
	node  *Node
	begun bool
}

func (w *spaceChecker) Write(data []byte) (int, error) {
	if w.begun {
		if err := w.node.checkSnapshotSpace(); err != nil {
			return 0, err
		}
	}
	w.begun = true
	return w.Writer.Write(data)
}
