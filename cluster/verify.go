package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// Busy members are never at one revision at one moment. So the leader logs a checkpoint,
// each keeps a view of its state as it passes that, and those are compared.

// checkpointLifetime is how long a view waits to be asked for.
const checkpointLifetime = time.Minute

// Hasher is a [StateMachine] snapshot that can digest itself, as [Node.Verify] needs.
type Hasher interface {
	Hash() [sha256.Size]byte
	Revision() uint64
}

// Digest is one member's state at a checkpoint.
type Digest struct {
	Member   string `json:"-"`
	Hash     string `json:"hash,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
	// Problem says why there is no Hash.
	Problem string `json:"problem,omitempty"`
}

func (f *raftFSM) keepView(index uint64) {
	f.views.Store(index, f.machine.Snapshot())
	time.AfterFunc(checkpointLifetime, func() { f.views.Delete(index) })
}

func (n *Node) digest(ctx context.Context, index uint64) Digest {
	if !n.fsm.applied.Await(ctx, index, nil) {
		return Digest{Problem: errBehind.Error()}
	}
	view, _ := n.fsm.views.LoadAndDelete(index)
	if view, ok := view.(Hasher); ok {
		hash := view.Hash()
		return Digest{Hash: hex.EncodeToString(hash[:]), Revision: view.Revision()}
	}
	return Digest{Problem: "it caught up from a snapshot just now: try again"}
}

// Verify returns every member's digest of the same point in the log, in name order.
func (n *Node) Verify(ctx context.Context) ([]Digest, error) {
	reply, err := n.sendAdmin(ctx, adminRequest{Action: actionCheckpoint})
	if err != nil {
		return nil, err
	}
	return wait.All(n.Status(ctx).Members, func(member Member) Digest {
		digest, err := ask(ctx, n, raft.ServerID(member.ID), wire.KindDigest, n.digest, reply.Index)
		if digest.Member = member.Name; err != nil {
			digest.Problem = err.Error()
		}
		return digest
	}), nil
}
