package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// A read index is a log index that covers every write acknowledged before the
// read arrived. The leader's commit index is one, if no later leader had been
// elected by then. A voter raises its term before it votes, so it is enough
// that a majority reports no later term, each asked after the read arrived.
//
// Raft's VerifyLeader does not show this: it counts answers to heartbeats that
// were sent before the call, and counts non-voters.

// termReport is a node's term, read after the reads of a round had arrived.
type termReport struct {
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
	own := termReport{id: c.ID, term: c.CurrentTerm()}
	if r.local != nil {
		return r.local.readIndex(own)
	}
	reply, err := n.call(r.ctx, r.leader, wire.KindReadIndex, wire.EncodeNumber(own.term))
	if err != nil {
		return 0, err
	}
	res := decodeResult(reply, 0)
	return res.index, res.err
}

func (n *Node) serveReadIndex(from raft.ServerID, request []byte, reply func(result)) error {
	term, _, err := wire.CutNumber(request)
	if err != nil {
		return err
	}
	switch l := n.leading(); {
	case l == nil:
		reply(result{err: errNotLeader})
	case !l.raft.IsMember(from):
		reply(result{err: errNotMember})
	default:
		go func() { // a node has one round in flight
			index, err := l.readIndex(termReport{id: from, term: term})
			reply(result{index: index, err: err})
		}()
	}
	return nil
}

func (l *leadership) readIndex(asker termReport) (uint64, error) {
	if !wait.For(l.route.ctx, l.established) || !l.fence.awaitDecision(l.route.ctx) {
		return 0, errNotLeader
	}
	index, err := l.node.lastCommandAtOrBefore(l.raft.CommitIndex())
	if err != nil {
		return 0, err
	}
	if err := l.confirmTerm(asker); err != nil {
		return 0, err
	}
	if !l.raft.LeadsIn(l.route.term) {
		return 0, errNotLeader
	}
	return index, nil
}

// lastCommandAtOrBefore steps back over the entries that no state machine ever
// sees. Waiting for one of those would hang on an idle cluster. The leader's
// own applied index is no substitute: a follower can be ahead of it.
func (n *Node) lastCommandAtOrBefore(index uint64) (uint64, error) {
	applied := &n.fsm.applied
	for ; index > applied.Load(); index-- {
		var entry raft.Log
		err := n.store.Log().GetLog(index, &entry)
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
	return applied.Load(), nil
}

// confirmTerm succeeds if a majority of the voters has no term past the
// route's. It counts this node, whose term the caller checks afterwards. With
// three voters, a follower that asks makes the majority, and nobody is called.
func (l *leadership) confirmTerm(asker termReport) error {
	voters := l.raft.Voters()
	majority := len(voters)/2 + 1
	others := slices.DeleteFunc(slices.Clone(voters), func(id raft.ServerID) bool {
		return id == l.raft.ID || id == asker.id && asker.term <= l.route.term
	})
	missing := majority - (len(voters) - len(others))
	if missing <= 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(l.route.ctx)
	defer cancel()
	if len(wait.First(missing, others, func(id raft.ServerID) bool {
		reply, err := l.node.call(ctx, id, wire.KindTerm, nil)
		term, _, malformed := wire.CutNumber(reply)
		return err == nil && malformed == nil && term <= l.route.term
	})) < missing {
		return errNoQuorum
	}
	return nil
}
