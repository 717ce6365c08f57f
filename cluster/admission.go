package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// admit makes a node that gossip has found a non-voting member.
func (m *membership) admit(ctx context.Context, p peer) error {
	id := raft.ServerID(p.ID)
	if m.record(id).Removed {
		return m.reject(ctx, p, "it was removed or replaced: wipe its data directory to join as a new node")
	}
	if format := m.node.replica.format(); p.Format < format {
		return m.reject(ctx, p, fmt.Sprintf("the cluster uses command format %d, and this node knows only %d: upgrade it", format, p.Format))
	}
	old, taken := m.holderOf(p.Name)
	if taken {
		if m.answers(ctx, old) {
			return m.reject(ctx, p, fmt.Sprintf("the name %q belongs to the running member at %s: choose another name", p.Name, old.RaftAddr))
		}
		if p.Replica && !old.Replica {
			return m.reject(ctx, p, fmt.Sprintf("the name %q belongs to a voter, which a replica cannot replace: choose another name", p.Name))
		}
		if !m.isGone(old, p) {
			return nil
		}
	}
	// Only a node that has bound itself to this cluster changes anything in it.
	w, err := m.node.tell(ctx, hello{Purpose: purposeInvite, To: p.ID})
	if err != nil {
		m.node.gossip.warnOnce("cannot admit a node yet; will keep trying", "address", p.RaftAddr, "error", err)
		return err
	}
	// The newcomer inherits a demotion before the old record loses it, in case the lead changes between.
	demoted := m.record(id).Demoted || taken && m.record(raft.ServerID(old.ID)).Demoted
	if err := m.commit(ctx, memberRecord{Peer: w.From, Demoted: demoted}); err != nil {
		return err
	}
	if taken {
		if err := m.commit(ctx, memberRecord{Peer: old, Removed: true}); err != nil {
			return err
		}
		if err := m.remove(ctx, old); err != nil {
			return err
		}
	}
	return m.change(ctx, "member added", p, func() raft.Future { return m.consensus.AddNonvoter(id, raft.ServerAddress(id), 0, 0) })
}

func (m *membership) holderOf(name string) (peer, bool) {
	for _, server := range m.consensus.servers() {
		if holder := m.record(server.ID).Peer; holder.Name == name {
			return holder, true
		}
	}
	return peer{}, false
}

func (m *membership) answers(ctx context.Context, member peer) bool {
	if member.ID == string(m.consensus.id) {
		return true
	}
	_, err := m.node.probe(ctx, member.ID)
	return err == nil
}

// isGone reports whether a member that does not answer can be taken for dead:
// its successor has its very address, or both Raft and gossip have lost it for
// longer than a restart takes.
// A mistake costs a member but no data, as the removal goes through the log.
func (m *membership) isGone(old, successor peer) bool {
	if old.RaftAddr == successor.RaftAddr {
		return true
	}
	silence := min(time.Since(m.since), time.Since(m.consensus.transport.lastAnswer(raft.ServerID(old.ID))))
	return silence > m.node.config.ReplaceAfter && !m.node.describe(old.ID).alive
}

// reject stops the node. Left waiting, it would take the name as soon as the
// holder restarted.
func (m *membership) reject(ctx context.Context, p peer, reason string) error {
	if _, err := m.node.tell(ctx, hello{Purpose: purposeReject, To: p.ID, Reason: reason, Final: m.record(raft.ServerID(p.ID)).Removed}); err != nil {
		return err
	}
	m.node.logger.Warn("node refused", "peer", p.Name, "address", p.RaftAddr, "reason", reason)
	return nil
}
