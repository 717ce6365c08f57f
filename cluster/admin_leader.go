package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm/record"
)

// execute is the leader's side of [Node.Change]. A request takes effect with a member's record,
// which must be committed through the fence. Raft's configuration follows from the record.
func (m *membership) execute(req adminRequest) (reply adminReply) {
	var err error
	server, found := m.node.find(m.raft, req.Member)
	reply.Member, m.origin = server.ID, req.Origin
	defer func() { m.origin = record.Origin{} }()
	switch {
	case req.Action == actionCheckpoint:
		reply.Index, err = m.raft.Commit(m.route.ctx, wire.Encode(nil, wire.KindCheckpoint))
	case !m.fence.take(req.Token, m.node.config.RequestTimeout):
		err = errRequestLate
	case req.Action == Transfer && req.Member == "":
		if reply.Member = m.raft.ID; req.Avoid == reply.Member {
			err = m.transferInTime("")
		}
	case req.Action == Admit:
		reply.Member, err = m.readmit(req.Member)
	case !found && req.Action == Remove && m.record(raft.ServerID(req.Member)).Removed:
		reply.Member = raft.ServerID(req.Member)
	case !found:
		err = refuse(ReasonNoSuchMember, "the cluster has no member %q; see its status for the names", req.Member)
	case req.Action == Remove:
		err = m.removeMember(server)
	case req.Action == Demote:
		err = m.demote(server)
	case req.Action == Promote:
		err = m.promote(server)
	case req.Action == Transfer:
		err = m.transfer(server)
	default:
		err = refuse(ReasonUnfit, "the leader does not know the action %q; upgrade it", req.Action)
	}
	if req.Action != actionCheckpoint {
		reply.Index = m.raft.CommitIndex()
	}
	if !errors.As(err, &reply.Refusal) && err != nil {
		reply.Retry = err.Error()
	}
	return reply
}

// ensureNotNeeded makes sure that the cluster can do without a member's vote. If that is the
// leader's, it hands over, and the request has to be repeated to its successor.
func (m *membership) ensureNotNeeded(server raft.Server) error {
	if server.Suffrage != raft.Voter {
		return nil
	}
	name := m.node.nameOf(server.ID)
	var silent []string
	others := 0
	for _, id := range m.raft.Voters() {
		if id == server.ID {
			continue
		}
		// Raft's last contact alone would count a voter that died a moment ago, and a new leader has had none yet.
		if others++; !m.inContact(id) && time.Since(m.since) > m.node.config.HeartbeatTimeout || !m.responds(id) {
			silent = append(silent, m.node.nameOf(id))
		}
	}
	switch {
	case others == 0:
		return refuse(ReasonQuorum, "%s is the only voter; add another first", name)
	case others-len(silent) <= others/2:
		return refuse(ReasonQuorum,
			"without %s a quorum is %d of %d voters, and %s cannot be reached; bring back or remove what is down first",
			name, others/2+1, others, strings.Join(silent, ", "))
	case server.ID == m.raft.ID:
		return m.transferInTime("")
	}
	return nil
}

func (m *membership) removeMember(server raft.Server) error {
	if err := m.ensureNotNeeded(server); err != nil {
		return err
	}
	// It may have taken up a new certificate since the last check.
	if _, err := m.recordKeys([]raft.Server{server}); err != nil {
		return err
	}
	p := m.node.describe(server.ID).Peer
	return m.fence.decide(func() error {
		if err := m.commit(memberRecord{Peer: p, Removed: true, Keys: m.record(server.ID).Keys}); err != nil {
			return err
		}
		return m.removeServer(p)
	})
}

func (m *membership) demote(server raft.Server) error {
	if err := m.ensureNotNeeded(server); err != nil {
		return err
	}
	if err := m.setDemoted(server.ID, true); err != nil || server.Suffrage != raft.Voter {
		return err
	}
	return m.demoteVoter(server.ID)
}

func (m *membership) promote(server raft.Server) error {
	if p := m.record(server.ID).Peer; p.Replica {
		return refuse(ReasonUnfit, "%s runs with --replica; restart it without, and it will vote", p.Name)
	}
	if server.Suffrage == raft.Voter {
		return m.setDemoted(server.ID, false)
	}
	if err := m.awaitHealthy(server.ID); err != nil {
		return err
	}
	if err := m.setDemoted(server.ID, false); err != nil {
		return err
	}
	return m.addVoter(server)
}

func (m *membership) setDemoted(id raft.ServerID, demoted bool) error {
	record := m.record(id)
	if record.Demoted == demoted {
		return nil
	}
	record.Demoted = demoted
	return m.fence.decide(func() error { return m.commit(record) })
}

// awaitHealthy is patient, since a member may only have missed the latest election.
func (m *membership) awaitHealthy(id raft.ServerID) error {
	limited, cancel := context.WithTimeout(m.route.ctx, 2*m.node.config.HeartbeatTimeout)
	defer cancel()
	if wait.Poll(limited, func() bool { return m.node.probeHealthy(limited, id) }) || m.route.ctx.Err() != nil {
		return m.route.ctx.Err()
	}
	return refuse(ReasonUnfit, "%s is down or has not caught up; wait until the cluster's status shows it healthy", m.node.nameOf(id))
}

func (m *membership) transfer(server raft.Server) error {
	if server.ID == m.raft.ID {
		return nil
	}
	if record := m.record(server.ID); server.Suffrage != raft.Voter || !record.mayVote() {
		return refuse(ReasonUnfit, "%s is not a voter, so it cannot lead; promote it first", record.Peer.Name)
	}
	if err := m.awaitHealthy(server.ID); err != nil {
		return err
	}
	return m.transferInTime(server.ID)
}
