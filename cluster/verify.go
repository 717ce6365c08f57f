package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Busy replicas are never at one revision at one moment. So the leader logs a mark,
// each replica keeps a view of its state as it passes the mark, and those are compared.

// markLifetime is how long a view waits to be asked for.
const markLifetime = time.Minute

// Hasher is a [StateMachine] snapshot that can digest itself. Of any other, the
// bytes that it writes are digested.
type Hasher interface {
	Hash() [sha256.Size]byte
	Revision() uint64
}

// Digest is one member's state at a mark.
type Digest struct {
	Member   string `json:"-"`
	Hash     string `json:"hash,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
	// Problem says why there is no Hash.
	Problem string `json:"problem,omitempty"`
}

func (r *replica) keepView(index uint64) {
	r.views.Store(index, r.machine.Snapshot())
	time.AfterFunc(markLifetime, func() { r.views.Delete(index) })
}

func (n *Node) digest(ctx context.Context, index uint64) Digest {
	if !n.replica.applied.await(ctx, index, nil) {
		return Digest{Problem: errBehind.Error()}
	}
	view, _ := n.replica.views.LoadAndDelete(index)
	switch view := view.(type) {
	case Hasher:
		hash := view.Hash()
		return Digest{Hash: hex.EncodeToString(hash[:]), Revision: view.Revision()}
	case io.WriterTo:
		sum := sha256.New()
		if _, err := view.WriteTo(sum); err != nil {
			return Digest{Problem: err.Error()}
		}
		return Digest{Hash: hex.EncodeToString(sum.Sum(nil))}
	}
	return Digest{Problem: "it caught up from a snapshot just now: try again"}
}

// Verify returns every member's digest of the same point in the log, in name order.
func (n *Node) Verify(ctx context.Context) ([]Digest, error) {
	v, err := n.order(ctx, order{Action: actionMark})
	if err != nil {
		return nil, err
	}
	members := n.Status(ctx).Members
	digests := make([]Digest, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			if member.ID == n.self().ID {
				waiting, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
				defer cancel()
				digests[i] = n.digest(waiting, v.Index)
			} else if err := n.ask(ctx, raft.ServerID(member.ID), kindDigest, v.Index, &digests[i]); err != nil {
				digests[i].Problem = err.Error()
			}
			digests[i].Member = member.Name
		})
	}
	asking.Wait()
	return digests, nil
}
