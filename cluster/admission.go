package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// admit makes a node that gossip has found a non-voting member.
func (m *membership) admit(ctx context.Context, p peer) error {
	if reason := m.unfitness(p); reason != "" {
		return m.reject(ctx, p, reason)
	}
	old, taken := m.holderOf(p.Name)
	if taken {
		if m.record(raft.ServerID(old.ID)).Removed {
			return nil // It is leaving, and has no seat to pass on.
		}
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
	key, reason, err := m.vetCertificate(ctx, p, old.ID)
	if reason != "" {
		return m.reject(ctx, p, reason)
	}
	if err == nil {
		err = m.invite(ctx, p, key)
	}
	if err != nil {
		m.node.gossip.warnOnce("cannot admit a node yet; will keep trying", "address", p.RaftAddr, "error", err)
		return err
	}
	return m.seat(ctx, p, key, m.record(raft.ServerID(old.ID)))
}

// unfitness returns what keeps a node out whatever its name and certificate, or "".
func (m *membership) unfitness(p peer) string {
	record, format := m.record(raft.ServerID(p.ID)), m.node.replica.format()
	switch {
	case record.barred() && len(record.Keys) > 0:
		return fmt.Sprintf(`it was removed: to join as a new node, wipe its data directory and run "allot cluster admit %s"`, record.Peer.Name)
	case record.Removed:
		return "it was removed or replaced: wipe its data directory to join as a new node"
	case p.Format < format:
		return fmt.Sprintf("the cluster uses command format %d, and this node knows only %d: upgrade it", format, p.Format)
	case p.lacksAuthentication() && m.authenticator() != "":
		return fmt.Sprintf("the member %s has authentication, and this node has none, so every caller would be a cluster admin: %s", m.authenticator(), turnOnAuthentication)
	}
	return ""
}

// invite binds a node to this cluster. Only a node that has done so changes anything in it.
func (m *membership) invite(ctx context.Context, p peer, key string) error {
	w, err := m.node.tell(ctx, hello{Purpose: purposeInvite, To: p.ID})
	if err != nil {
		return err
	}
	if p.ClusterID = w.From.ClusterID; w.From != p || key != "" && w.certificate.key != key {
		return errors.New("it has changed since it was checked")
	}
	return nil
}

// seat adds a node in place of old, which is zero if it replaces nobody.
func (m *membership) seat(ctx context.Context, p peer, key string, old memberRecord) error {
	// The newcomer inherits before the old record is removed, in case the lead changes between.
	id := raft.ServerID(p.ID)
	record := m.record(id)
	record.Peer, record.Demoted = p, record.Demoted || old.Demoted
	if len(record.Keys) == 0 {
		record.Keys = old.Keys
	}
	record.Keys = withKey(record.Keys, key)
	if err := m.commit(ctx, record); err != nil {
		return err
	}
	if old.Peer.ID != "" {
		if err := m.commit(ctx, memberRecord{Peer: old.Peer, Removed: true, Cleared: m.node.replica.format() >= certificateFormat}); err != nil {
			return err
		}
		if err := m.remove(ctx, old.Peer); err != nil {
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
