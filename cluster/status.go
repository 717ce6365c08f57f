package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Status is one node's view of the cluster.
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

// Member describes a node.
type Member struct {
	ID, Name, Region, Version, RaftAddr, APIAddr string

	Voter   bool
	Replica bool // will never be promoted
	Leader  bool
	Alive   bool   // as gossip has it, a few seconds late
	Demoted bool   // by an operator
	Leaving bool   // removed, though Raft still counts it
	Format  uint64 // the newest command format that it knows

	// The rest is from this node's latest survey, about half a second old.
	Reachable bool
	Healthy   bool   // reachable, caught up and not stopping
	Lag       uint64 // log entries behind the member that is furthest on
	RoundTrip time.Duration
}

func (e directoryEntry) member() Member {
	return Member{
		ID: e.ID, Name: e.Name, Region: e.Region, Version: e.Version, RaftAddr: e.RaftAddr, APIAddr: e.APIAddr,
		Replica: e.Replica, Alive: e.alive, Format: e.Format,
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

// Stats returns the node's counters.
func (n *Node) Stats() Stats {
	return Stats{
		Elections: n.elections.Load(), Applied: n.replica.applied.load(), Pending: n.pending.total(), DiskShort: n.disk.short.Load(),
	}
}

// Confirm reports whether the node has caught up with a quorum since the call, so that a
// [Node.Status] after it shows every order that has taken effect. It waits out an ordinary
// election: a second, with the default timing.
func (n *Node) Confirm(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, n.config.silenceLimit()/2)
	defer cancel()
	return n.ClusterID() != "" && n.ReadLinearizable(ctx) == nil
}

// Status asks no other node, so it works without a quorum.
func (n *Node) Status(context.Context) Status {
	status := Status{ClusterID: n.ClusterID(), Format: n.replica.format()}
	var servers []raft.Server
	var leader raft.ServerID
	if c := n.consensus.Load(); c != nil {
		servers, status.Term = c.servers(), c.CurrentTerm()
		if _, leader = c.LeaderWithID(); leader != "" {
			status.Leader = n.nameOf(string(leader))
		}
	}
	if len(servers) == 0 {
		servers = n.visibleNodes()
	}
	var pulses map[raft.ServerID]pulse
	var furthest uint64
	if latest := n.pulses.Load(); latest != nil {
		pulses = *latest
	}
	for _, p := range pulses {
		furthest = max(furthest, p.Applied)
	}
	voters := 0
	for _, server := range servers {
		m := n.describe(string(server.ID)).member()
		record := n.replica.records()[m.ID]
		m.Voter, m.Leader, m.Demoted, m.Leaving = server.Suffrage == raft.Voter, server.ID == leader, record.Demoted, record.Removed
		if p, ok := pulses[server.ID]; ok {
			m.Reachable, m.Healthy, m.Lag, m.RoundTrip = true, p.Current, furthest-p.Applied, p.roundTrip
		}
		if m.ID == n.self().ID {
			m.Reachable, m.Healthy = true, n.current()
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

func (n *Node) visibleNodes() []raft.Server {
	servers := []raft.Server{{ID: raft.ServerID(n.self().ID), Suffrage: raft.Nonvoter}}
	for _, entry := range n.directory.list() {
		if entry.alive {
			servers = append(servers, raft.Server{ID: raft.ServerID(entry.ID), Suffrage: raft.Nonvoter})
		}
	}
	return servers
}

// describe returns the best that is known of a node; at the least its id, which
// then stands for its name.
func (n *Node) describe(id string) directoryEntry {
	if self := n.self(); id == self.ID {
		return directoryEntry{peer: self, alive: true}
	}
	if entry, ok := n.directory.lookup(id); ok {
		return entry
	}
	if record, ok := n.replica.records()[id]; ok {
		return directoryEntry{peer: record.Peer}
	}
	return directoryEntry{peer: peer{ID: id, Name: id}}
}

func (n *Node) nameOf(id string) string { return n.describe(id).Name }
