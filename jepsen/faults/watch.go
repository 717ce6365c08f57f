package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// Writes go on, so it takes a few polls to catch nodes at one revision.
	hashPolls    = 40
	hashPollTime = 5 * time.Second
	// progressTimeout is many elections, even on a starved machine.
	progressTimeout = 45 * time.Second
)

// ErrDiverged is wrapped by the error of a round in which replicas were seen to
// differ. Unlike a round's other errors, it shows a broken promise.
var ErrDiverged = errors.New("replicas diverge")

// hashes remembers, by revision and then by node, every state hash seen. A later
// wipe or snapshot would erase a divergence before the end of the run.
type hashes map[uint64]map[string]string

// note returns the nodes that are known to agree at the revision, with their hash.
func (h hashes) note(node string, revision uint64, hash string) (map[string]string, error) {
	if h[revision] == nil {
		h[revision] = map[string]string{}
	}
	for other, theirs := range h[revision] {
		if theirs != hash {
			return nil, fmt.Errorf("%w at revision %d: %s has hash %s, and %s has %s", ErrDiverged, revision, other, theirs, node, hash)
		}
	}
	h[revision][node] = hash
	return h[revision], nil
}

func stateHash(ctx context.Context, node *rig.Node) (*allotv1.StateHashResponse, error) {
	return node.Admin.StateHash(ctx, &allotv1.StateHashRequest{Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE})
}

// compareReplicas waits until every node can reach a quorum, and polls until each
// has shared a revision with another. It returns how many did.
func (b *Testbed) compareReplicas(ctx context.Context) (int, error) {
	nodes := b.cluster.Nodes()
	compared := map[string]bool{}
	began := time.Now()
	for poll := 0; poll < hashPolls && len(compared) < len(nodes) && time.Since(began) < hashPollTime; poll++ {
		replies := make([]*allotv1.StateHashResponse, len(nodes))
		var calls errgroup.Group
		for i, node := range nodes {
			calls.Go(func() error {
				return rig.Await(ctx, func(ctx context.Context) (err error) {
					if replies[i], err = stateHash(ctx, node); err != nil {
						return fmt.Errorf("%s: %w", node.Name, err)
					}
					return nil
				})
			})
		}
		if err := calls.Wait(); err != nil {
			return 0, err
		}
		for i, reply := range replies {
			agreeing, err := b.hashes.note(nodes[i].Name, reply.Revision, reply.Hash)
			if err != nil {
				return 0, err
			}
			if len(agreeing) > 1 {
				for name := range agreeing {
					compared[name] = true
				}
			}
		}
	}
	return len(compared), nil
}

// Verify has the cluster compare its members' states, and returns the first reply in
// which every node has a hash. Whether they agree is for the caller to judge.
func (b *Testbed) Verify(ctx context.Context) (reply *allotv1.VerifyResponse, err error) {
	_, err = b.retryOnAnyNode(ctx, 0, func(ctx context.Context, via *rig.Node) (err error) {
		if reply, err = via.Admin.Verify(ctx, &allotv1.VerifyRequest{}); err != nil {
			return err
		}
		if len(reply.Members) != len(b.cluster.Nodes()) ||
			slices.ContainsFunc(reply.Members, func(m *allotv1.MemberHash) bool { return m.Hash == "" }) {
			return fmt.Errorf("not every node gave a hash: %v", reply.Members)
		}
		return nil
	})
	return reply, err
}

// revisions returns what each node that answers has applied.
func (b *Testbed) revisions(ctx context.Context) (applied []uint64) {
	for _, node := range b.cluster.Running() {
		if status, err := node.Status(ctx); err == nil {
			applied = append(applied, status.GetHeader().GetRevision())
		}
	}
	return applied
}

// awaitProgress waits until a majority is past every revision applied so far.
func (b *Testbed) awaitProgress(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	highest := slices.Max(append(b.revisions(ctx), 0))
	if !wait.Until(ctx, limit, 20*time.Millisecond, func() bool {
		ahead := slices.DeleteFunc(b.revisions(ctx), func(revision uint64) bool { return revision <= highest })
		return len(ahead) > len(b.cluster.Nodes())/2
	}) {
		return fmt.Errorf("a quorum was left, but no majority got past revision %d within %v", highest, limit)
	}
	return nil
}
