package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

type Status struct {
	// ClusterID is empty on a blank node.
	ClusterID string
	// Leader is a name, or empty if no leader is known.
	Leader string
	Term   uint64
	// Members is in name order. A node that is no member yet lists itself and
	// the nodes that gossip shows.
	Members []Member
	// Format is the command format in use.
	Format uint64
	// FailuresTolerated is how many more voters may fail without the quorum being
	// lost. It is negative if this node cannot reach a healthy quorum now.
	FailuresTolerated int
}

type Member struct {
	ID, Name, Region, Version, RaftAddr, APIAddr string

	Voter   bool
	Replica bool // will never be promoted
	Leader  bool
	Alive   bool   // as gossip has it, a few seconds late
	Demoted bool   // by an operator
	Leaving bool   // removed, though Raft still counts it
	Format  uint64 // the newest command format that it knows

	// The rest is from this node's latest poll, about half a second old.
	Reachable bool
	Healthy   bool   // reachable, caught up and not stopping
	Lag       uint64 // log entries behind the member that is furthest on
	RoundTrip time.Duration
}

func memberOf(e gossip.Entry) Member {
	return Member{
		ID: string(e.ID), Name: e.Name, Region: e.Region, Version: e.Version, RaftAddr: e.RaftAddr, APIAddr: e.APIAddr,
		Replica: e.Replica, Alive: e.Alive, Format: e.Format,
	}
}

// Stats counts what this node has done since it started.
type Stats struct {
	// Elections is how often it has learned of a new leader.
	Elections uint64
	// Applied is the index of the last log entry that has taken effect here.
	Applied uint64
	// Pending is how many writes wait here now.
	Pending int64
	// DiskShort says that it takes no writes that add, for want of disk space.
	DiskShort bool
}

func (n *Node) Stats() Stats {
	return Stats{
		Elections: n.elections.Load(), Applied: n.fsm.applied.Load(), Pending: n.pending.Load(), DiskShort: n.diskLevel() > diskOK,
	}
}

// Confirm reports whether the node has caught up with a quorum since the call, so that a
// [Node.Status] after it shows every change that has taken effect. It waits out an ordinary
// election: a second, with the default timing.
func (n *Node) Confirm(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, n.config.silenceLimit()/2)
	defer cancel()
	return n.ClusterID() != "" && n.ReadLinearizable(ctx) == nil
}

// Status asks no other node, so it works without a quorum.
func (n *Node) Status(context.Context) Status {
	status := Status{ClusterID: n.ClusterID(), Format: n.Format()}
	var servers []raft.Server
	var leader raft.ServerID
	if c := n.consensus.Load(); c != nil {
		servers, status.Term = c.Servers(), c.CurrentTerm()
		if _, leader = c.LeaderWithID(); leader != "" {
			status.Leader = n.nameOf(leader)
		}
	}
	if len(servers) == 0 {
		servers = n.visibleNodes()
	}
	statuses, _ := n.statuses.Load().([]memberStatus)
	var furthest uint64
	for _, p := range statuses {
		furthest = max(furthest, p.Applied)
	}
	voters := 0
	for _, server := range servers {
		m := memberOf(n.describe(server.ID))
		record := n.fsm.records()[server.ID]
		m.Voter, m.Leader, m.Demoted, m.Leaving = server.Suffrage == raft.Voter, server.ID == leader, record.Demoted, record.Removed
		if i := slices.IndexFunc(statuses, func(s memberStatus) bool { return s.id == server.ID }); i >= 0 {
			m.Reachable, m.Healthy, m.Lag, m.RoundTrip = true, statuses[i].Healthy, furthest-statuses[i].Applied, statuses[i].roundTrip
		}
		if server.ID == n.self().ID {
			m.Reachable, m.Healthy = true, n.healthy()
		}
		if m.Voter {
			if voters++; m.Healthy {
				status.FailuresTolerated++
			}
		}
		status.Members = append(status.Members, m)
	}
	status.FailuresTolerated -= voters/2 + 1
	slices.SortFunc(status.Members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return status
}

// RaftAddresses returns the members' advertised Raft addresses, in order.
func (n *Node) RaftAddresses() (addresses []string) {
	for _, m := range n.Status(n.ctx).Members {
		if m.RaftAddr != "" {
			addresses = append(addresses, m.RaftAddr)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (n *Node) visibleNodes() []raft.Server {
	servers := []raft.Server{{ID: n.self().ID, Suffrage: raft.Nonvoter}}
	for _, entry := range n.directory.List() {
		if entry.Alive {
			servers = append(servers, raft.Server{ID: entry.ID, Suffrage: raft.Nonvoter})
		}
	}
	return servers
}

// describe returns the best that is known of a node; at the least its id, which
// then stands for its name.
func (n *Node) describe(id raft.ServerID) gossip.Entry {
	if self := n.self(); id == self.ID {
		return gossip.Entry{Peer: self, Alive: true}
	}
	if entry, ok := n.directory.Lookup(id); ok {
		return entry
	}
	if record, ok := n.fsm.records()[id]; ok {
		return gossip.Entry{Peer: record.Peer}
	}
	return gossip.Entry{Peer: gossip.Peer{ID: id, Name: string(id)}}
}

func (n *Node) nameOf(id raft.ServerID) string { return n.describe(id).Name }

const statusInterval = 500 * time.Millisecond

// memberStatus is a member's answer to a poll.
type memberStatus struct {
	Applied uint64 `json:"applied"`
	// Healthy is as in a helloReply.
	Healthy bool `json:"current,omitempty"`
	// Token is for an admin request; see fence.
	Token *fenceToken `json:"permit,omitempty"`
	// ReplacedBy is as in a lineage, and Sightings are from [Node.sightings].
	ReplacedBy *successor `json:"replacedBy,omitempty"`
	Sightings  []string   `json:"sightings,omitempty"`

	id        raft.ServerID // empty if it did not answer
	roundTrip time.Duration
}

func (n *Node) ownStatus(context.Context, struct{}) memberStatus {
	p := memberStatus{Applied: n.fsm.applied.Load(), Healthy: n.healthy(), Token: &fenceToken{}} // which no leader takes
	p.ReplacedBy, p.Sightings = n.successor.Load(), n.sightings()
	if l := n.leading(); l != nil {
		p.Token = l.fence.issue()
	}
	return p
}

// pollMembers keeps asking every member how it is, so that Status need ask nobody. It
// decides nothing, but passes on the news that the cluster is replaced.
func (n *Node) pollMembers() {
	for n.ctx.Err() == nil {
		changed := n.directory.Changed.Next()
		interval := statusInterval
		if c := n.consensus.Load(); c != nil && !n.collectStatuses(c) {
			interval /= 5 // so that a recovery shows soon
		}
		wait.Sleep(n.ctx, interval, changed)
	}
}

func (n *Node) collectStatuses(c *raftfix.Consensus) (allHealthy bool) {
	ctx, cancel := context.WithTimeout(n.ctx, 2*n.config.HeartbeatTimeout)
	defer cancel()
	statuses := wait.All(c.Servers(), func(server raft.Server) memberStatus {
		began := time.Now()
		status, err := ask(ctx, n, server.ID, wire.KindStatus, n.ownStatus, struct{}{})
		if err != nil {
			return memberStatus{}
		}
		n.giveWay(status.ReplacedBy)
		if status.id = server.ID; server.ID != c.ID {
			status.roundTrip = time.Since(began)
		}
		return status
	})
	n.statuses.Store(statuses)
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s memberStatus) bool { return !s.Healthy })
}
