package backups

import (
	"io"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/secret"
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
	ClusterID       string `json:"clusterId,omitempty"`
	Revision        uint64 `json:"revision,string,omitempty"`
	Clone           bool   `json:"clone,omitempty"`
	SuspendedTokens int    `json:"suspendedTokens,omitempty"`
	// TokenFile has the secret of a new cluster admin's token, if the admins' own may not work.
	TokenFile string `json:"tokenFile,omitempty"`
	// Regions are the clients that must sync.
	Regions []string `json:"regions,omitempty"`
}

// Options are the choices of a restore.
type Options struct {
	// Clone makes a cluster that is unrelated to the backup's, as for a drill.
	Clone bool
	// End is the state at the end of the archive, if the backup's is that of an earlier moment. Tokens that were
	// revoked by then stay revoked, and what was given by then is given last.
	End *query.State
}

// rescueFile is where, in the data directory, the secret of the token goes that lets an admin in.
const rescueFile = "restore.token"

// reopen also returns the secret of a cluster admin's token, if the new cluster needs one.
func (o Options) reopen(old *query.State, now time.Time, replaces []record.Predecessor) (state *query.State, rescue string, err error) {
	rescue = secret.New()
	how := query.Reopening{Now: now, Replaces: replaces, Clone: o.Clone, Rescue: secret.Digest(rescue)}
	if state, err = old.Reopen(how, o.End); err != nil || state.TokenWith(how.Rescue) == nil {
		rescue = ""
	}
	return state, rescue, err
}

// complete describes the new state, once the directory has it.
func (o *Outcome) complete(dir string, state *query.State, rescue string) error {
	r := state.LastRestore()
	o.Revision, o.Clone, o.SuspendedTokens = state.Revision(), r.Clone, state.SuspendedTokens.Len()
	for _, region := range r.Awaited {
		o.Regions = append(o.Regions, region.Client)
	}
	if rescue == "" {
		return nil
	}
	o.TokenFile = filepath.Join(dir, rescueFile)
	return renameio.WriteFile(o.TokenFile, []byte(rescue+"\n"), 0o600, renameio.WithTempDir(dir), renameio.IgnoreUmask())
}

// Restore makes a missing or empty directory that of the named node, holding a
// backup that [Open] returned.
func Restore(b Backup, dir, name string, now time.Time, options Options) (Outcome, error) {
	state, rescue, err := options.reopen(b.State, now, []record.Predecessor{{ClusterID: b.ClusterID, RaftAddresses: b.RaftAddresses}})
	if err != nil {
		return Outcome{}, err
	}
	o := Outcome{Node: name, OldClusterID: b.ClusterID, OldRevision: b.State.Revision(), Allocations: state.RecordCounts()["allocation"]}
	if o.ClusterID, err = cluster.Restore(dir, name, state); err != nil {
		return o, err
	}
	err = o.complete(dir, state, rescue)
	return o, err
}

// Recover makes a stopped node the only member of a new cluster, with all that it knows.
// A dry run only says what that is, and leaves the node in its cluster.
func Recover(dir string, now time.Time, dryRun bool, options Options) (Outcome, error) {
	machine := fsm.NewMachine()
	var state *query.State
	var rescue string
	done, err := cluster.Recover(dir, machine, func(old cluster.Recovered) (_ io.WriterTo, err error) {
		if dryRun {
			return nil, nil
		}
		state, rescue, err = options.reopen(machine.Freeze(), now, old.Replaces)
		return state, err
	})
	o := Outcome{
		Node: done.Name, OldClusterID: done.OldClusterID, OldRevision: machine.Revision(),
		Allocations: machine.Freeze().RecordCounts()["allocation"],
		LastTerm:    done.LastTerm, LastIndex: done.LastIndex, ClusterID: done.ClusterID,
	}
	if err == nil && !dryRun {
		err = o.complete(dir, state, rescue)
	}
	return o, err
}
