// Package cluster replicates a state machine with Raft.
package cluster

import (
	"context"
	"errors"
)

// Node is one member of a cluster.
type Node struct{ config Config }

// Status is one node's view of the cluster.
type Status struct {
	ClusterID string
	Leader    string
	Term      uint64
	Members   []Member
}

// Member describes a node.
type Member struct {
	ID, Name, Region, Version, RaftAddr, APIAddr string
	Voter, Replica, Leader, Alive                bool
}

// Stats counts what this node proposed while it led.
type Stats struct{ Entries, Commands uint64 }

func Start(c Config, _ StateMachine) (*Node, error) {
	return nil, errors.Join(c.withDefaults().validate(), errors.ErrUnsupported)
}
func (n *Node) Propose(context.Context, []byte) ([]byte, error) { return nil, errors.ErrUnsupported }
func (n *Node) ReadLocal(context.Context) (stale bool)          { return true }
func (n *Node) ReadLinearizable(context.Context) error          { return errors.ErrUnsupported }
func (n *Node) Stale() bool                                     { return true }
func (n *Node) Ready() bool                                     { return false }
func (n *Node) Name() string                                    { return n.config.Name }
func (n *Node) ClusterID() string                               { return "" }
func (n *Node) RaftAddr() string                                { return n.config.RaftAddr }
func (n *Node) GossipAddr() string                              { return n.config.GossipAddr }
func (n *Node) Status(context.Context) Status                   { return Status{} }
func (n *Node) Stats() Stats                                    { return Stats{} }
func (n *Node) Init(context.Context) error                      { return errors.ErrUnsupported }
func (n *Node) Done() <-chan struct{}                           { return nil }
func (n *Node) Err() error                                      { return nil }
func (n *Node) Shutdown(context.Context) error                  { return errors.ErrUnsupported }
