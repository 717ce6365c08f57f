package cluster

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	reconcileInterval = 250 * time.Millisecond
	// promotionInterval applies instead while a joiner is catching up.
	promotionInterval = 20 * time.Millisecond
)

// membership is the leader's one goroutine that changes who belongs. Each pass
// derives its steps from the replicated state, so a new leader finishes what
// the last one began. All that it waits for ends with the route.
type membership struct {
	*leadership
	since time.Time // when this node began to lead

	keysChecked time.Time
	// origin is that of the request that is being carried out.
	origin record.Origin
}

func (m *membership) run() {
	for !m.node.draining.Load() {
		changed := m.node.directory.Changed.Next()
		if err := m.reconcile(); err != nil {
			m.node.logger.Debug("membership change put off", "error", err)
		}
		interval := reconcileInterval
		if slices.ContainsFunc(m.raft.Servers(), func(s raft.Server) bool { return m.awaitsPromotion(s) && m.node.describe(s.ID).Alive }) {
			interval = promotionInterval
		}
		select {
		case req := <-m.requests:
			req.done <- m.execute(req.adminRequest)
		case <-changed:
		case <-time.After(interval):
		case <-m.route.ctx.Done():
			return
		}
	}
}

func (m *membership) reconcile() error {
	problems := []error{m.raiseFormat()}
	m.updateMemory()
	for _, server := range m.raft.Servers() {
		// Names are checked against the records, so those come first.
		if err := m.updateRecord(server.ID); err != nil {
			return err
		}
		problems = append(problems, m.updateRole(server))
	}
	problems = append(problems, m.checkKeys())
	m.warnOfMissingAuth()
	for _, entry := range m.node.directory.List() {
		if entry.Alive && !gossip.OtherCluster(entry.ClusterID, m.node.ClusterID()) && !m.raft.IsMember(entry.ID) {
			problems = append(problems, m.admit(entry.Peer))
		}
	}
	return errors.Join(problems...)
}

func (m *membership) record(id raft.ServerID) memberRecord { return m.node.fsm.records()[id] }

func (m *membership) commit(record memberRecord) error {
	record.Peer.ClusterID, record.Peer.Authenticates = m.node.ClusterID(), false
	body, err := json.Marshal(memberEntry{memberRecord: record, Origin: m.origin, Time: m.node.config.Wall()})
	if err != nil {
		return err
	}
	_, err = m.raft.Commit(m.route.ctx, wire.Encode(nil, wire.KindMember, body))
	return err
}

// updateRecord commits what a member has advertised since its last restart.
func (m *membership) updateRecord(id raft.ServerID) error {
	record, latest := m.record(id), m.node.describe(id)
	// A leader of format 1 leaves the memory out.
	lacksMemory := latest.Run == record.Peer.Run && latest.MemoryMiB != record.Peer.MemoryMiB && m.node.Format() > firstFormat
	if record.Removed || latest.Run <= record.Peer.Run && !lacksMemory {
		return nil
	}
	record.Peer = latest.Peer
	return m.commit(record)
}

func (m *membership) updateRole(server raft.Server) error {
	id, record := server.ID, m.record(server.ID)
	othersHoldQuorum := m.othersInContact(id) > (len(m.raft.Voters())-1)/2
	switch voter := server.Suffrage == raft.Voter; {
	case voter && !record.mayVote() && id == m.raft.ID:
		return m.transferLead(m.route.ctx, "")
	case record.Removed && (!voter || othersHoldQuorum):
		return m.removeServer(record.Peer)
	case voter && !record.mayVote() && othersHoldQuorum:
		return m.demoteVoter(id)
	case m.awaitsPromotion(server) && m.inContact(id):
		// AddVoter counts at once, so a voter that is behind or unreachable
		// could cost the quorum.
		if got, err := m.node.probe(m.route.ctx, id); err != nil || !got.Healthy || got.From.Replica {
			return err
		}
		return m.addVoter(server)
	}
	return nil
}

func (m *membership) addVoter(s raft.Server) error {
	return m.change("member promoted to voter", m.record(s.ID).Peer, func() raft.Future { return m.raft.AddVoter(s.ID, s.Address, 0, 0) })
}

func (m *membership) demoteVoter(id raft.ServerID) error {
	return m.change("member demoted", m.record(id).Peer, func() raft.Future { return m.raft.DemoteVoter(id, 0, 0) })
}

func (m *membership) change(event string, p gossip.Peer, start func() raft.Future) error {
	if err := raftfix.Await(m.route.ctx, start); err != nil {
		return err
	}
	m.node.logger.Info(event, "member", p.Name, "id", p.ID)
	return nil
}

func (m *membership) removeServer(p gossip.Peer) error {
	return m.change("member removed", p, func() raft.Future { return m.raft.RemoveServer(p.ID, 0, 0) })
}

func (m *membership) inContact(id raft.ServerID) bool {
	return id == m.raft.ID || time.Since(m.raft.Transport.LastAnswer(id)) < m.node.config.HeartbeatTimeout
}

func (m *membership) awaitsPromotion(server raft.Server) bool {
	return server.Suffrage != raft.Voter && m.record(server.ID).mayVote()
}

// othersInContact counts the voters that are, apart from one.
func (m *membership) othersInContact(except raft.ServerID) int {
	return len(slices.DeleteFunc(m.raft.Voters(), func(id raft.ServerID) bool { return id == except || !m.inContact(id) }))
}
