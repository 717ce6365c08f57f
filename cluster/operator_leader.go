package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// carryOut is the leader's side of [Node.Change]. An order takes effect with a member's record,
// which must be committed through the fence. Raft's configuration follows from the record.
func (m *membership) carryOut(ctx context.Context, o order) (v verdict) {
	var err error
	server, found := m.node.find(m.consensus, o.Member)
	v.Member = string(server.ID)
	switch {
	case o.Action == actionMark:
		v.Index, err = m.consensus.commitEntry(ctx, kindMark, nil)
	case m.route.fence.take(o.Permit, m.node.config.RequestTimeout) != nil:
		err = errOrderLate
	case o.Action == Transfer && o.Member == "":
		if v.Member = string(m.consensus.id); o.Avoid == v.Member {
			err = m.handOverInTime(ctx, "")
		}
	case o.Action == Admit:
		v.Member, err = m.readmit(ctx, o.Member)
	case !found && o.Action == Remove && m.record(raft.ServerID(o.Member)).Removed:
		v.Member = o.Member
	case !found:
		err = refuse(ReasonNoSuchMember, "the cluster has no member %q; see its status for the names", o.Member)
	case o.Action == Remove:
		err = m.expel(ctx, server)
	case o.Action == Demote:
		err = m.demote(ctx, server)
	case o.Action == Promote:
		err = m.promote(ctx, server)
	case o.Action == Transfer:
		err = m.transfer(ctx, server)
	default:
		err = refuse(ReasonUnfit, "the leader does not know the action %q; upgrade it", o.Action)
	}
	if o.Action != actionMark {
		v.Index = m.consensus.CommitIndex()
	}
	if !errors.As(err, &v.Refusal) && err != nil {
		v.Obstacle = err.Error()
	}
	return v
}

// spare makes sure that the cluster can do without a member's vote. If that is the
// leader's, it hands over, and the order has to be repeated to its successor.
func (m *membership) spare(ctx context.Context, server raft.Server) error {
	if server.Suffrage != raft.Voter {
		return nil
	}
	name := m.node.nameOf(string(server.ID))
	var silent []string
	others := 0
	for _, id := range m.consensus.voters() {
		if id == server.ID {
			continue
		}
		// Raft's last contact alone would count a voter that died a moment ago, and a new leader has had none yet.
		if others++; id != m.consensus.id && (!m.inTouch(id) && time.Since(m.since) > m.node.config.HeartbeatTimeout || !m.answers(ctx, peer{ID: string(id)})) {
			silent = append(silent, m.node.nameOf(string(id)))
		}
	}
	switch {
	case others == 0:
		return refuse(ReasonQuorum, "%s is the only voter; add another first", name)
	case others-len(silent) <= others/2:
		return refuse(ReasonQuorum, "without %s a quorum is %d of %d voters, and %s cannot be reached; bring back or remove what is down first",
			name, others/2+1, others, strings.Join(silent, ", "))
	case server.ID == m.consensus.id:
		return m.handOverInTime(ctx, "")
	}
	return nil
}

func (m *membership) expel(ctx context.Context, server raft.Server) error {
	if err := m.spare(ctx, server); err != nil {
		return err
	}
	// It may have taken up a new certificate since the last review.
	if _, err := m.recordKeys(ctx, []raft.Server{server}); err != nil {
		return err
	}
	p := m.node.describe(string(server.ID)).peer
	return m.route.fence.decide(func() error {
		if err := m.commit(ctx, memberRecord{Peer: p, Removed: true, Keys: m.record(server.ID).Keys}); err != nil {
			return err
		}
		return m.remove(ctx, p)
	})
}

func (m *membership) demote(ctx context.Context, server raft.Server) error {
	if err := m.spare(ctx, server); err != nil {
		return err
	}
	if err := m.setDemoted(ctx, server.ID, true); err != nil || server.Suffrage != raft.Voter {
		return err
	}
	return m.takeVote(ctx, server.ID)
}

func (m *membership) promote(ctx context.Context, server raft.Server) error {
	if p := m.record(server.ID).Peer; p.Replica {
		return refuse(ReasonUnfit, "%s runs with --replica; restart it without, and it will vote", p.Name)
	}
	if server.Suffrage == raft.Voter {
		return m.setDemoted(ctx, server.ID, false)
	}
	if err := m.checkCurrent(ctx, server.ID); err != nil {
		return err
	}
	if err := m.setDemoted(ctx, server.ID, false); err != nil {
		return err
	}
	return m.giveVote(ctx, server)
}

func (m *membership) setDemoted(ctx context.Context, id raft.ServerID, demoted bool) error {
	record := m.record(id)
	if record.Demoted == demoted {
		return nil
	}
	record.Demoted = demoted
	return m.route.fence.decide(func() error { return m.commit(ctx, record) })
}

// checkCurrent is patient, since a member may only have missed the latest election.
func (m *membership) checkCurrent(ctx context.Context, id raft.ServerID) error {
	patience, cancel := context.WithTimeout(ctx, 2*m.node.config.HeartbeatTimeout)
	defer cancel()
	if poll(patience, func() bool {
		w, err := m.node.probe(patience, string(id))
		return err == nil && w.Current
	}) || ctx.Err() != nil {
		return ctx.Err()
	}
	return refuse(ReasonUnfit, "%s is down or has not caught up; wait until the cluster's status shows it healthy", m.node.nameOf(string(id)))
}

func (m *membership) transfer(ctx context.Context, server raft.Server) error {
	if server.ID == m.consensus.id {
		return nil
	}
	if record := m.record(server.ID); server.Suffrage != raft.Voter || !record.mayVote() {
		return refuse(ReasonUnfit, "%s is not a voter, so it cannot lead; promote it first", record.Peer.Name)
	}
	if err := m.checkCurrent(ctx, server.ID); err != nil {
		return err
	}
	return m.handOverInTime(ctx, server.ID)
}
