package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/raft"
)

// A read index is a log index that covers every write acknowledged before the
// read arrived. The leader's commit index is one, if no later leader had been
// elected by then. A voter raises its term before it votes, so it is enough
// that a majority reports no later term, each asked after the read arrived.
//
// Raft's VerifyLeader does not show this: it counts answers to heartbeats that
// were sent before the call, and counts non-voters.

// witness is a node's term, read after the reads of a round had arrived.
type witness struct {
	id   raft.ServerID
	term uint64
}

// fetchReadIndex gets a read index for the reads that arrived before the call.
func (n *Node) fetchReadIndex() (uint64, error) {
	r, err := n.currentRoute()
	if err != nil {
		return 0, err
	}
	c := n.consensus.Load()
	own := witness{id: c.id, term: c.CurrentTerm()}
	if r.local {
		return n.leaderReadIndex(r, own)
	}
	l, err := n.linkTo(r.ctx, r.leader)
	if err != nil {
		return 0, err
	}
	reply, err := l.call(r.ctx, kindReadIndex, encodeNumber(own.term))
	if err != nil {
		return 0, err
	}
	res := decodeResult(reply, 0)
	return res.index, res.err
}

func (n *Node) serveReadIndex(from raft.ServerID, request []byte, reply func(result)) error {
	term, _, err := cutNumber(request)
	if err != nil {
		return err
	}
	switch r := n.route.Load(); {
	case r == nil || !r.local:
		reply(result{err: errNotLeader})
	case !n.consensus.Load().isMember(from):
		reply(result{err: errNotMember})
	default:
		go func() { // a node has one round in flight
			index, err := n.leaderReadIndex(r, witness{id: from, term: term})
			reply(result{index: index, err: err})
		}()
	}
	return nil
}

func (n *Node) leaderReadIndex(r *route, asker witness) (uint64, error) {
	select {
	case <-r.established:
	case <-r.ctx.Done():
		return 0, errNotLeader
	}
	if !r.fence.awaitDecision(r.ctx) {
		return 0, errNotLeader
	}
	c := n.consensus.Load()
	index, err := lastCommandAtOrBefore(c.CommitIndex(), n.store.Log(), &n.replica.applied)
	if err != nil {
		return 0, err
	}
	if err := n.confirmTerm(c, r, asker); err != nil {
		return 0, err
	}
	if !c.leadsIn(r.term) {
		return 0, errNotLeader
	}
	return index, nil
}

// lastCommandAtOrBefore steps back over the entries that no state machine ever
// sees. Waiting for one of those would hang on an idle cluster. The leader's
// own applied index is no substitute: a follower can be ahead of it.
func lastCommandAtOrBefore(index uint64, log raft.LogStore, applied *watermark) (uint64, error) {
	for ; index > applied.load(); index-- {
		var entry raft.Log
		err := log.GetLog(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			break // in a snapshot, so applied
		}
		if err != nil {
			return 0, err
		}
		if entry.Type == raft.LogCommand {
			return index, nil
		}
	}
	return applied.load(), nil
}

// confirmTerm succeeds if a majority of the voters has no term past the
// route's. It counts this node, whose term the caller checks afterwards. With
// three voters, a follower that asks makes the majority, and nobody is called.
func (n *Node) confirmTerm(c *consensus, r *route, asker witness) error {
	voters := c.voters()
	majority := len(voters)/2 + 1
	others := slices.DeleteFunc(slices.Clone(voters), func(id raft.ServerID) bool {
		return id == c.id || id == asker.id && asker.term <= r.term
	})
	missing := majority - (len(voters) - len(others))
	if missing <= 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	answers := make(chan bool, len(others))
	for _, id := range others {
		go func() {
			term, err := n.askTerm(ctx, id)
			answers <- err == nil && term <= r.term
		}()
	}
	for range others {
		if <-answers {
			if missing--; missing == 0 {
				return nil
			}
		}
	}
	return errNoQuorum
}

// askTerm can trust who answers, because the link's handshake checked the id.
func (n *Node) askTerm(ctx context.Context, id raft.ServerID) (uint64, error) {
	l, err := n.linkTo(ctx, id)
	if err != nil {
		return 0, err
	}
	reply, err := l.call(ctx, kindTerm, nil)
	if err != nil {
		return 0, err
	}
	term, _, err := cutNumber(reply)
	return term, err
}
