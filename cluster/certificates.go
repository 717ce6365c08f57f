package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// A certificate is known by its public key, which a renewal keeps. A member's record
// lists the keys that it has proved in TLS handshakes. No other node may use those
// while it is a member, nor any node after its removal, until an operator admits it.

const (
	// certificateFormat is the first command format whose member records have keys.
	certificateFormat = 2
	// maxKeys bounds a record where a CA issues a new key with every renewal.
	maxKeys = 8
)

func (n *Node) tracksCertificates() bool {
	return n.config.ClientTLS != nil && n.Format() >= certificateFormat
}

// key is the one that the member proved last, or "" if none is known.
func (r memberRecord) key() string {
	if len(r.Keys) == 0 {
		return ""
	}
	return r.Keys[len(r.Keys)-1]
}

// withKey returns a new list that ends with key, or keys itself if key is "".
func withKey(keys []string, key string) []string {
	if key == "" {
		return keys
	}
	keys = append(slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k == key }), key)
	return keys[max(0, len(keys)-maxKeys):]
}

// certUser is a node that shows a certificate.
type certUser struct {
	wire.Certificate
	name string
	// memberID is the id of the member that it is or would replace, or "".
	memberID raft.ServerID
	newcomer bool
}

// keyOwner returns the other node, present or removed, whose certificate c shows.
// A removed one comes first, since it is the graver conflict.
func (n *Node) keyOwner(c certUser) (owner memberRecord, found bool) {
	records, servers := n.fsm.records(), n.consensus.Load().Servers()
	own := records[c.memberID]
	if c.Key == "" || c.Key == own.key() {
		return owner, false
	}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		switch other := records[id]; {
		case id == c.memberID:
		case other.banned() && len(other.Keys) == 0:
			// The name stands in for the key of a member that went before it could be learned. A name
			// that a member has now was not given up: the record is that of a wiped node.
			name := other.Peer.Name
			uses := func(s raft.Server) bool { return !records[s.ID].Removed && records[s.ID].Peer.Name == name }
			if c.newcomer && (c.name == name || c.CommonName == name) && !slices.ContainsFunc(servers, uses) {
				return other, true
			}
		case !slices.Contains(other.Keys, c.Key):
		case slices.Contains(other.Keys, own.key()):
			// Members that share a certificate may go on to share the next.
		case c.memberID != "" && own.key() == "" && (!c.newcomer || !other.Removed):
			// A member from before keys were recorded may have shared one all along.
		case other.banned():
			return other, true
		case !other.Removed && slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id }):
			owner, found = other, true
		}
	}
	return owner, found
}

// describeConflict tells a node that it has owner's certificate, and what to do.
func describeConflict(owner memberRecord) string {
	const removed = `%s, which was removed: run "allot cluster admit %[1]s" and start it again`
	name := owner.Peer.Name
	switch {
	case !owner.Removed:
		return fmt.Sprintf("its certificate is that of the member %s, and no two members may share one: give it credentials of its own",
			name)
	case len(owner.Keys) == 0:
		return fmt.Sprintf("it has the name, or a certificate in the name, of "+removed, name)
	}
	return fmt.Sprintf("its certificate is that of "+removed+", or give it new credentials", name)
}

// checkBanned refuses the other end of a connection if it has a removed node's certificate.
//
// A node that is behind refuses nobody. It may have missed the admission of that very
// certificate, whose holder may be the only leader that can bring it up to date.
func (n *Node) checkBanned(p gossip.Peer, shown wire.Certificate) error {
	c := n.consensus.Load()
	if shown.Key == "" || c == nil || !n.tracksCertificates() || !n.freshness.within(n.config.silenceLimit()) {
		return nil
	}
	other := certUser{Certificate: shown, name: p.Name, newcomer: true}
	if c.IsMember(p.ID) {
		other.memberID, other.newcomer = p.ID, false
	}
	if owner, found := n.keyOwner(other); found && owner.Removed {
		n.warnOnce("refusing a removed node's certificate", "removed", owner.Peer.Name, "peer", p.Name, "address", p.RaftAddr)
		return fmt.Errorf("node %s is refused: %s", p.Name, describeConflict(owner))
	}
	return nil
}

// keyInterval is how often the leader shakes hands with each member to see its key. A node
// takes up a new certificate while it runs, and its open connections do not show that.
const keyInterval = 2 * time.Second

// checkKeys records the members' keys when that is due, and stops a member that has another
// node's. It stops one at most, so that the next check knows what is left of the quorum.
func (m *membership) checkKeys() error {
	if !m.node.tracksCertificates() || time.Since(m.keysChecked) < keyInterval {
		return nil
	}
	conflicts, err := m.recordKeys(m.raft.Servers())
	m.keysChecked = time.Now()
	for id, reason := range conflicts {
		switch p := m.node.describe(id).Peer; {
		case m.othersInContact(id) <= len(m.raft.Voters())/2:
			m.node.warnOnce("a member has another node's certificate, but the quorum needs it", "member", p.Name, "reason", reason)
		case id == m.raft.ID:
			m.node.fail(refusedBy(reason))
			return err
		default:
			return errors.Join(err, m.reject(p, reason))
		}
	}
	return err
}

// recordKeys commits the keys that members prove now. It returns the conflicts over those that are not theirs.
func (m *membership) recordKeys(servers []raft.Server) (conflicts map[raft.ServerID]string, err error) {
	if !m.node.tracksCertificates() {
		return nil, nil
	}
	conflicts = map[raft.ServerID]string{}
	for i, shown := range m.askCertificates(servers) {
		id := servers[i].ID
		record := m.record(id)
		if shown.Key == "" || shown.Key == record.key() || record.Removed || record.Peer.ID == "" {
			continue
		}
		if owner, found := m.node.keyOwner(certUser{Certificate: shown, memberID: id}); found {
			conflicts[id] = describeConflict(owner)
			continue
		}
		record.Keys = withKey(record.Keys, shown.Key)
		if err := m.commit(record); err != nil {
			return nil, err
		}
		m.node.logger.Info("recorded a member's certificate", "member", record.Peer.Name, "key_sha256", shown.Key)
	}
	return conflicts, nil
}

// askCertificates leaves a zero for each server that does not answer soon.
func (m *membership) askCertificates(servers []raft.Server) []wire.Certificate {
	ctx, cancel := context.WithTimeout(m.route.ctx, m.node.config.HeartbeatTimeout)
	defer cancel()
	return wait.All(servers, func(server raft.Server) (shown wire.Certificate) {
		if server.ID == m.raft.ID {
			shown = wire.OwnCertificate(m.node.config.ClientTLS)
		} else if m.inContact(server.ID) || m.node.describe(server.ID).Alive {
			got, _ := m.node.probe(ctx, server.ID)
			shown = got.certificate
		}
		return shown
	})
}

// checkCertificate returns the key that a newcomer proves, and the reason to refuse it if there is
// one. memberID is that of the member that it would replace, or "".
func (m *membership) checkCertificate(p gossip.Peer, memberID raft.ServerID) (key, reason string, err error) {
	if !m.node.tracksCertificates() {
		return "", "", nil
	}
	got, err := m.node.probe(m.route.ctx, p.ID)
	if err != nil {
		return "", "", err
	}
	// The newcomer may have a copy of what a member took up a moment ago.
	servers := m.raft.Servers()
	if _, err := m.recordKeys(servers); err != nil {
		return "", "", err
	}
	for _, server := range servers {
		if record := m.record(server.ID); record.key() == "" && !record.Removed && m.inContact(server.ID) {
			return "", "", fmt.Errorf("the certificate of %s is not known yet", record.Peer.Name)
		}
	}
	if owner, found := m.node.keyOwner(certUser{Certificate: got.certificate, name: p.Name, memberID: memberID, newcomer: true}); found {
		reason = describeConflict(owner)
	}
	return got.certificate.Key, reason, nil
}

// readmit lifts the ban from the certificates of all removed members of a name, which an id
// may stand for. It returns the id of one that had the name.
func (m *membership) readmit(nameOrID string) (id raft.ServerID, err error) {
	if err := m.node.requireFormat(certificateFormat); err != nil {
		return "", err
	}
	for _, record := range m.node.fsm.records() {
		if record.Peer.Name != nameOrID && string(record.Peer.ID) != nameOrID {
			continue
		}
		if id = record.Peer.ID; record.banned() {
			record.Cleared = true
			if err := m.fence.decide(func() error { return m.commit(record) }); err != nil {
				return "", err
			}
			m.node.logger.Info("a removed member may join again", "member", record.Peer.Name)
			return id, nil
		}
	}
	if id == "" {
		return "", refuse(ReasonNoSuchMember,
			"the cluster has never had a member %q; a new node needs no admitting, and a refused one says which name to give", nameOrID)
	}
	return id, nil
}
