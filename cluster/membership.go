package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

const (
	reconcileInterval = 250 * time.Millisecond
	// promotionInterval applies instead while a joiner is catching up.
	promotionInterval = 20 * time.Millisecond
)

// membership is the leader's one goroutine that changes who belongs. Each pass
// derives its steps from the replicated state, so a new leader finishes what
// the last one began.
type membership struct {
	*leadership
	since time.Time // when this node began to lead

	keysReviewed time.Time
}

func (m *membership) run() {
	for !m.node.draining.Load() {
		changed := m.node.directory.changed.next()
		if err := m.reconcile(m.route.ctx); err != nil {
			m.node.logger.Debug("membership change put off", "error", err)
		}
		wait := reconcileInterval
		if m.joinerWaits() {
			wait = promotionInterval
		}
		select {
		case o := <-m.route.orders:
			o.reply(m.carryOut(m.route.ctx, o.order))
		case <-changed:
		case <-time.After(wait):
		case <-m.route.ctx.Done():
			return
		}
	}
}

func (m *membership) reconcile(ctx context.Context) error {
	problems := []error{m.raiseFormat(ctx)}
	m.surveyMemory()
	for _, server := range m.consensus.servers() {
		// Names are checked against the records, so those come first.
		if err := m.updateRecord(ctx, server.ID); err != nil {
			return err
		}
		problems = append(problems, m.updateRole(ctx, server))
	}
	problems = append(problems, m.reviewKeys(ctx))
	m.warnOfOpenMembers()
	for _, entry := range m.node.directory.list() {
		if entry.alive && !foreign(entry.ClusterID, m.node.ClusterID()) && !m.consensus.isMember(raft.ServerID(entry.ID)) {
			problems = append(problems, m.admit(ctx, entry.peer))
		}
	}
	return errors.Join(problems...)
}

func (m *membership) record(id raft.ServerID) memberRecord {
	return m.node.replica.records()[string(id)]
}

func (m *membership) commit(ctx context.Context, record memberRecord) error {
	record.Peer.ClusterID, record.Peer.Authenticates = m.node.ClusterID(), false
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	_, err = m.consensus.commitEntry(ctx, kindMember, body)
	return err
}

// updateRecord commits what a member has advertised since its last restart.
func (m *membership) updateRecord(ctx context.Context, id raft.ServerID) error {
	record, latest := m.record(id), m.node.describe(string(id))
	// A leader of format 1 leaves the memory out.
	lacksMemory := latest.Run == record.Peer.Run && latest.MemoryMiB != record.Peer.MemoryMiB && m.node.Format() > firstFormat
	if record.Removed || latest.Run <= record.Peer.Run && !lacksMemory {
		return nil
	}
	record.Peer = latest.peer
	return m.commit(ctx, record)
}

func (m *membership) updateRole(ctx context.Context, server raft.Server) error {
	id, record := server.ID, m.record(server.ID)
	switch voter := server.Suffrage == raft.Voter; {
	case voter && !record.mayVote() && id == m.consensus.id:
		return m.stepAside(ctx, "")
	case record.Removed && (!voter || m.othersHoldQuorum(id)):
		return m.remove(ctx, record.Peer)
	case voter && !record.mayVote() && m.othersHoldQuorum(id):
		return m.takeVote(ctx, id)
	case m.awaitsPromotion(server):
		// AddVoter counts at once, so a voter that is behind or unreachable
		// could cost the quorum.
		if w, err := m.node.probe(ctx, string(id)); err != nil || !w.Current || w.From.Replica {
			return err
		}
		return m.giveVote(ctx, server)
	}
	return nil
}

func (m *membership) giveVote(ctx context.Context, server raft.Server) error {
	return m.change(ctx, "member promoted to voter", m.record(server.ID).Peer, func() raft.Future { return m.consensus.AddVoter(server.ID, server.Address, 0, 0) })
}

func (m *membership) takeVote(ctx context.Context, id raft.ServerID) error {
	return m.change(ctx, "member demoted", m.record(id).Peer, func() raft.Future { return m.consensus.DemoteVoter(id, 0, 0) })
}

func (m *membership) change(ctx context.Context, event string, p peer, start func() raft.Future) error {
	if err := awaitFuture(ctx, start); err != nil {
		return err
	}
	m.node.logger.Info(event, "member", p.Name, "id", p.ID)
	return nil
}

func (m *membership) remove(ctx context.Context, p peer) error {
	return m.change(ctx, "member removed", p, func() raft.Future { return m.consensus.RemoveServer(raft.ServerID(p.ID), 0, 0) })
}

func (m *membership) inTouch(id raft.ServerID) bool {
	return id == m.consensus.id || time.Since(m.consensus.transport.lastAnswer(id)) < m.node.config.HeartbeatTimeout
}

func (m *membership) awaitsPromotion(server raft.Server) bool {
	return server.Suffrage != raft.Voter && m.record(server.ID).mayVote() && m.inTouch(server.ID)
}

func (m *membership) joinerWaits() bool {
	for _, server := range m.consensus.servers() {
		if server.Suffrage != raft.Voter && m.record(server.ID).mayVote() && m.node.describe(string(server.ID)).alive {
			return true
		}
	}
	return false
}

// othersHoldQuorum reports whether the cluster could go on if a voter lost its vote.
func (m *membership) othersHoldQuorum(without raft.ServerID) bool {
	voters, present := 0, 0
	for _, id := range m.consensus.voters() {
		if id != without {
			voters++
			if m.inTouch(id) {
				present++
			}
		}
	}
	return present > voters/2
}
