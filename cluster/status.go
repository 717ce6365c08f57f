package cluster

import (
	"cmp"
	"context"
	"slices"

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
}

// Member describes a node.
type Member struct {
	ID, Name, Region, Version, RaftAddr, APIAddr string

	Voter   bool
	Replica bool // will never be promoted
	Leader  bool
	Alive   bool // as gossip has it, a few seconds late
}

// Stats counts what this node has proposed as a leader since it started.
// Commands over Entries is the mean size of a batch.
type Stats struct {
	Entries  uint64 // ticks included
	Commands uint64
}

// Stats returns the node's counters.
func (n *Node) Stats() Stats {
	return Stats{Entries: n.proposedEntries.Load(), Commands: n.proposedCommands.Load()}
}

// Status asks no other node, so it works without a quorum.
func (n *Node) Status(context.Context) Status {
	status := Status{ClusterID: n.ClusterID()}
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
	for _, server := range servers {
		e := n.describe(string(server.ID))
		status.Members = append(status.Members, Member{
			ID: e.ID, Name: e.Name, Region: e.Region, Version: e.Version, RaftAddr: e.RaftAddr, APIAddr: e.APIAddr,
			Voter: server.Suffrage == raft.Voter, Replica: e.Replica, Leader: server.ID == leader, Alive: e.alive,
		})
	}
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
