package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// keyInterval is how often the leader shakes hands with each member to see its key. A node
// takes up a new certificate while it runs, and its open connections do not show that.
const keyInterval = 2 * time.Second

// reviewKeys records the members' keys when that is due, and stops a member that has another
// node's. It stops one at most, so that the next review knows what is left of the quorum.
func (m *membership) reviewKeys(ctx context.Context) error {
	if !m.node.tracksCertificates() || time.Since(m.keysReviewed) < keyInterval {
		return nil
	}
	misfits, err := m.recordKeys(ctx, m.consensus.servers())
	m.keysReviewed = time.Now()
	for id, reason := range misfits {
		switch p := m.node.describe(string(id)).peer; {
		case !m.survivesStopOf(id):
			m.node.gossip.warnOnce("a member has another node's certificate, but the quorum needs it", "member", p.Name, "reason", reason)
		case id == m.consensus.id:
			m.node.fail(refusedBy(reason))
			return err
		default:
			return errors.Join(err, m.reject(ctx, p, reason))
		}
	}
	return err
}

// survivesStopOf differs from othersHoldQuorum in that the member stays a voter.
func (m *membership) survivesStopOf(stopped raft.ServerID) bool {
	voters, present := m.consensus.voters(), 0
	for _, id := range voters {
		if id != stopped && m.inTouch(id) {
			present++
		}
	}
	return present > len(voters)/2
}

// recordKeys commits the keys that members prove now. It returns the objections to those that are not theirs.
func (m *membership) recordKeys(ctx context.Context, servers []raft.Server) (misfits map[raft.ServerID]string, err error) {
	if !m.node.tracksCertificates() {
		return nil, nil
	}
	misfits = map[raft.ServerID]string{}
	for i, shown := range m.askCertificates(ctx, servers) {
		id := servers[i].ID
		record := m.record(id)
		if shown.key == "" || shown.key == record.key() || record.Removed || record.Peer.ID == "" {
			continue
		}
		if owner, found := m.node.roll(m.consensus).owner(claimant{certificate: shown, seat: string(id)}); found {
			misfits[id] = objection(owner)
			continue
		}
		record.Keys = withKey(record.Keys, shown.key)
		if err := m.commit(ctx, record); err != nil {
			return nil, err
		}
		m.node.logger.Info("recorded a member's certificate", "member", record.Peer.Name, "key_sha256", shown.key)
	}
	return misfits, nil
}

// askCertificates leaves a zero for each server that does not answer soon.
func (m *membership) askCertificates(ctx context.Context, servers []raft.Server) []certificate {
	ctx, cancel := context.WithTimeout(ctx, m.node.config.HeartbeatTimeout)
	defer cancel()
	shown := make([]certificate, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		switch {
		case server.ID == m.consensus.id:
			shown[i], _ = m.node.ownCertificate()
		case m.inTouch(server.ID) || m.node.describe(string(server.ID)).alive:
			asking.Go(func() {
				w, _ := m.node.probe(ctx, string(server.ID))
				shown[i] = w.certificate
			})
		}
	}
	asking.Wait()
	return shown
}

// vetCertificate returns the key that a newcomer proves, and the objection to it if there is
// one. Its seat is the id of the member that it would replace, or "".
func (m *membership) vetCertificate(ctx context.Context, p peer, seat string) (key, reason string, err error) {
	if !m.node.tracksCertificates() {
		return "", "", nil
	}
	w, err := m.node.probe(ctx, p.ID)
	if err != nil {
		return "", "", err
	}
	// The newcomer may have a copy of what a member took up a moment ago.
	servers := m.consensus.servers()
	if _, err := m.recordKeys(ctx, servers); err != nil {
		return "", "", err
	}
	for _, server := range servers {
		if record := m.record(server.ID); record.key() == "" && !record.Removed && m.inTouch(server.ID) {
			return "", "", fmt.Errorf("the certificate of %s is not known yet", record.Peer.Name)
		}
	}
	if owner, found := m.node.roll(m.consensus).owner(claimant{certificate: w.certificate, name: p.Name, seat: seat, newcomer: true}); found {
		reason = objection(owner)
	}
	return w.certificate.key, reason, nil
}

// readmit lifts the bar from the certificates of all removed members of a name, which an id
// may stand for. It returns the id of one that had the name.
func (m *membership) readmit(ctx context.Context, nameOrID string) (id string, err error) {
	if err := m.node.requireFormat(certificateFormat); err != nil {
		return "", err
	}
	for _, record := range m.node.replica.records() {
		if record.Peer.Name != nameOrID && record.Peer.ID != nameOrID {
			continue
		}
		if id = record.Peer.ID; record.barred() {
			record.Cleared = true
			if err := m.route.fence.decide(func() error { return m.commit(ctx, record) }); err != nil {
				return "", err
			}
			m.node.logger.Info("a removed member may join again", "member", record.Peer.Name)
			return id, nil
		}
	}
	if id == "" {
		return "", refuse(ReasonNoSuchMember, "the cluster has never had a member %q; a new node needs no admitting, and a refused one says which name to give", nameOrID)
	}
	return id, nil
}
