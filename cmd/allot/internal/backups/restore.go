package backups

import (
	"io"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
)

// Outcome describes the one-node cluster that a data directory has become.
type Outcome struct {
	Node         string `json:"node"`
	OldClusterID string `json:"oldClusterId"`
	OldRevision  uint64 `json:"oldRevision,string"`
	Allocations  int    `json:"allocations"`
	// LastTerm and LastIndex are the end of a survivor's log.
	LastTerm  uint64 `json:"lastTerm,string,omitempty"`
	LastIndex uint64 `json:"lastIndex,string,omitempty"`
	// ClusterID and Revision are unset after a dry run.
	ClusterID string `json:"clusterId,omitempty"`
	Revision  uint64 `json:"revision,string,omitempty"`
}

// Restore makes a missing or empty directory that of the named node, holding a
// backup that [Open] returned.
func Restore(b Backup, dir, name string, now time.Time) (Outcome, error) {
	state, err := b.State.Reopen(now)
	if err != nil {
		return Outcome{}, err
	}
	o := Outcome{
		Node: name, OldClusterID: b.ClusterID, OldRevision: b.State.Revision(),
		Allocations: state.RecordCounts()["allocation"], Revision: state.Revision(),
	}
	o.ClusterID, err = cluster.Restore(dir, name, state)
	return o, err
}

// Examine says what a stopped node knows, and leaves it in its cluster.
func Examine(dir string) (Outcome, error) {
	return replay(dir, func(*query.State) (io.WriterTo, error) { return nil, nil })
}

// Recover makes a stopped node the only member of a new cluster, with all that it knows.
func Recover(dir string, now time.Time) (Outcome, error) {
	var revision uint64
	o, err := replay(dir, func(old *query.State) (io.WriterTo, error) {
		state, err := old.Reopen(now)
		if err != nil {
			return nil, err
		}
		revision = state.Revision()
		return state, nil
	})
	o.Revision = revision
	return o, err
}

func replay(dir string, amend func(*query.State) (io.WriterTo, error)) (Outcome, error) {
	machine := fsm.NewMachine()
	done, err := cluster.Recover(dir, machine, func() (io.WriterTo, error) { return amend(machine.Freeze()) })
	return Outcome{
		Node: done.Name, OldClusterID: done.OldClusterID, OldRevision: machine.Revision(),
		Allocations: machine.Freeze().RecordCounts()["allocation"],
		LastTerm:    done.LastTerm, LastIndex: done.LastIndex, ClusterID: done.ClusterID,
	}, err
}
