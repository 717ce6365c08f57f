package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
)

// admit makes a node that gossip has found a non-voting member.
func (m *membership) admit(p gossip.Peer) error {
	if reason := m.reasonToRefuse(p); reason != "" {
		return m.reject(p, reason)
	}
	old, taken := m.memberNamed(p.Name)
	if taken {
		if m.record(old.ID).Removed {
			return nil // It is leaving, and has no place to pass on.
		}
		if m.responds(old.ID) {
			return m.reject(p, fmt.Sprintf("the name %q belongs to the running member at %s: choose another name", p.Name, old.RaftAddr))
		}
		if p.Replica && !old.Replica {
			return m.reject(p, fmt.Sprintf("the name %q belongs to a voter, which a replica cannot replace: choose another name", p.Name))
		}
		if !m.isDead(old, p) {
			return nil
		}
	}
	key, reason, err := m.checkCertificate(p, old.ID)
	if reason != "" {
		return m.reject(p, reason)
	}
	if err == nil {
		err = m.invite(p, key)
	}
	if err != nil {
		m.node.warnOnce("cannot admit a node yet; will keep trying", "address", p.RaftAddr, "error", err)
		return err
	}
	return m.addMember(p, key, m.record(old.ID))
}

// reasonToRefuse returns what keeps a node out whatever its name and certificate, or "".
func (m *membership) reasonToRefuse(p gossip.Peer) string {
	record, format := m.record(p.ID), m.node.Format()
	switch {
	case record.banned() && len(record.Keys) > 0:
		return fmt.Sprintf(`it was removed: to join as a new node, wipe its data directory and run "allot cluster admit %s"`,
			record.Peer.Name)
	case record.Removed:
		return "it was removed or replaced: wipe its data directory to join as a new node"
	case p.Format < format:
		return fmt.Sprintf("the cluster uses command format %d, and this node knows only %d: upgrade it", format, p.Format)
	case lacksAuthentication(p) && m.memberWithAuth() != "":
		return fmt.Sprintf("the member %s has authentication, and %s", m.memberWithAuth(), noAuthentication)
	}
	return ""
}

// invite binds a node to this cluster. Only a node that has done so changes anything in it.
func (m *membership) invite(p gossip.Peer, key string) error {
	got, err := m.node.handshake(m.route.ctx, hello{Purpose: purposeInvite, To: p.ID})
	if err != nil {
		return err
	}
	if p.ClusterID = got.From.ClusterID; got.From != p || key != "" && got.certificate.Key != key {
		return errors.New("it has changed since it was checked")
	}
	return nil
}

// addMember adds a node in place of old, which is zero if it replaces nobody.
func (m *membership) addMember(p gossip.Peer, key string, old memberRecord) error {
	// The newcomer inherits before the old record is removed, in case the lead changes between.
	record := m.record(p.ID)
	record.Peer, record.Demoted = p, record.Demoted || old.Demoted
	if len(record.Keys) == 0 {
		record.Keys = old.Keys
	}
	record.Keys = withKey(record.Keys, key)
	if err := m.commit(record); err != nil {
		return err
	}
	if old.Peer.ID != "" {
		if err := m.commit(memberRecord{Peer: old.Peer, Removed: true, Cleared: m.node.Format() >= certificateFormat}); err != nil {
			return err
		}
		if err := m.removeServer(old.Peer); err != nil {
			return err
		}
	}
	return m.change("member added", p, func() raft.Future { return m.raft.AddNonvoter(p.ID, raft.ServerAddress(p.ID), 0, 0) })
}

func (m *membership) memberNamed(name string) (gossip.Peer, bool) {
	for _, server := range m.raft.Servers() {
		if holder := m.record(server.ID).Peer; holder.Name == name {
			return holder, true
		}
	}
	return gossip.Peer{}, false
}

func (m *membership) responds(id raft.ServerID) bool {
	if id == m.raft.ID {
		return true
	}
	_, err := m.node.probe(m.route.ctx, id)
	return err == nil
}

// isDead reports whether a member that does not answer can be taken for dead:
// its successor has its very address, or both Raft and gossip have lost it for
// longer than a restart takes.
// A mistake costs a member but no data, as the removal goes through the log.
func (m *membership) isDead(old, successor gossip.Peer) bool {
	if old.RaftAddr == successor.RaftAddr {
		return true
	}
	silence := min(time.Since(m.since), time.Since(m.raft.Transport.LastAnswer(old.ID)))
	return silence > m.node.config.ReplaceAfter && !m.node.describe(old.ID).Alive
}

// reject stops the node. Left waiting, it would take the name as soon as the
// holder restarted.
func (m *membership) reject(p gossip.Peer, reason string) error {
	h := hello{Purpose: purposeReject, To: p.ID, Reason: reason, Final: m.record(p.ID).Removed}
	if _, err := m.node.handshake(m.route.ctx, h); err != nil {
		return err
	}
	m.node.logger.Warn("node refused", "peer", p.Name, "address", p.RaftAddr, "reason", reason)
	return nil
}

// A node that does not authenticate its callers makes each of them an admin of the whole
// cluster. So members may take up authentication, one by one, but none may drop it, and
// no node joins without it once a member has it.

const (
	// authenticationFormat is the first command format whose nodes say whether they authenticate.
	authenticationFormat = 2
	turnOnAuthentication = "start it with --credentials, --admin-digest-file or an identity service"
	noAuthentication     = "this node has none, so every caller would be a cluster admin: " + turnOnAuthentication
)

func lacksAuthentication(p gossip.Peer) bool {
	return !p.Authenticates && p.Format >= authenticationFormat
}

// memberWithAuth returns the name of a member that authenticates its callers, or "".
func (m *membership) memberWithAuth() string {
	for _, server := range m.raft.Servers() {
		if member := m.node.describe(server.ID); member.Authenticates {
			return member.Name
		}
	}
	return ""
}

// warnOfMissingAuth names those that have yet to follow the others.
func (m *membership) warnOfMissingAuth() {
	if m.memberWithAuth() == "" {
		return
	}
	for _, server := range m.raft.Servers() {
		if member := m.node.describe(server.ID); member.Alive && lacksAuthentication(member.Peer) {
			m.node.warnOnce("a member has no authentication though others have, and makes every caller a cluster admin",
				"member", member.Name, "remedy", turnOnAuthentication)
		}
	}
}
