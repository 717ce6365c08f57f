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

// Options are the choices of a restore.
type Options struct {
	// Clone makes a cluster that is unrelated to the backup's, as for a drill.
	Clone bool
	// End is the state at the end of the archive, if the backup's is that of an earlier moment. Tokens that were
	// revoked by then stay revoked, and what was given by then is given last.
	End *query.State
}

// Restore makes a missing or empty directory that of the named node, holding a
// backup that [Open] returned.
func Restore(b Backup, dir, name string, now time.Time, _ Options) (Outcome, error) {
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

// Recover makes a stopped node the only member of a new cluster, with all that it knows.
// A dry run only says what that is, and leaves the node in its cluster.
func Recover(dir string, now time.Time, dryRun bool) (Outcome, error) {
	machine := fsm.NewMachine()
	var revision uint64
	done, err := cluster.Recover(dir, machine, func() (io.WriterTo, error) {
		if dryRun {
			return nil, nil
		}
		state, err := machine.Freeze().Reopen(now)
		if err != nil {
			return nil, err
		}
		revision = state.Revision()
		return state, nil
	})
	return Outcome{
		Node: done.Name, OldClusterID: done.OldClusterID, OldRevision: machine.Revision(),
		Allocations: machine.Freeze().RecordCounts()["allocation"],
		LastTerm:    done.LastTerm, LastIndex: done.LastIndex, ClusterID: done.ClusterID, Revision: revision,
	}, err
}
