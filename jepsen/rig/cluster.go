// Package rig runs clusters of real "allot serve" processes on loopback, for
// tests and fault harnesses. It knows a node only as an operator does: through
// flags, signals and the public API.
//
// [Build] makes the binary. A [Cluster] owns [Node]s, each of which keeps its
// ports, data directory and log file across the processes that it runs. Calls
// that wait are bounded by their context alone, and then say what was missing.
package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	pollInterval = 20 * time.Millisecond
	// probeTimeout keeps one frozen node from using up a whole wait.
	probeTimeout = 5 * time.Second
)

// Config describes a cluster.
type Config struct {
	// Binary is the path of the allot program.
	Binary string
	// Dir is an existing directory for the nodes' data and logs. They outlive Close.
	Dir string
	// Args are further flags for every node.
	Args []string
	// Host returns the IP address of node number 1, 2 and so on. The default is
	// loopback; any other is for nodes that [Node.Wrap] puts on a test network.
	Host func(number int) string
}

// Cluster is a set of nodes. It is safe for concurrent use.
type Cluster struct {
	config Config
	// Both are set by Secure.
	credentials string
	admin       client.Config

	mu       sync.Mutex
	nodes    []*Node
	excluded map[*Node]bool
}

// New returns a cluster with no nodes. The caller must Close it.
func New(config Config) *Cluster {
	if config.Host == nil {
		config.Host = func(int) string { return "127.0.0.1" }
	}
	return &Cluster{config: config, excluded: map[*Node]bool{}}
}

// Add makes a node named n1, n2 and so on, without starting it. It will join
// the nodes added before it, and they will look for it when they next start.
// So a first node that starts alone founds the cluster, and cannot found a
// rival after a wipe; nodes that are all added first wait for Init.
func (c *Cluster) Add() (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node, err := newNode(c, len(c.nodes)+1)
	if err != nil {
		return nil, err
	}
	c.nodes = append(c.nodes, node)
	return node, nil
}

// Grow adds and starts count nodes, and waits until the cluster is healthy.
func (c *Cluster) Grow(ctx context.Context, count int) error {
	for range count {
		node, err := c.Add()
		if err != nil {
			return err
		}
		if err := node.Start(); err != nil {
			return err
		}
		// Listening before the next one starts, which then finds it at once.
		if err := node.AwaitListening(ctx); err != nil {
			return err
		}
	}
	return c.AwaitHealthy(ctx)
}

// SetExcluded says whether a node is to be left out of Nodes, and so of all waits and
// of the others' --join flags. It keeps its ports until Close.
func (c *Cluster) SetExcluded(node *Node, excluded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.excluded[node] = excluded
}

// Nodes returns the nodes in the order of their names' numbers.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *Node) bool { return c.excluded[n] })
}

// Others returns all nodes but one.
func (c *Cluster) Others(node *Node) []*Node {
	return slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return n == node })
}

// Running returns the nodes that are [Node.Up].
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return !n.Up() })
}

// AwaitHealthy waits until every node is ready and sees exactly the cluster's
// nodes as members, all of them alive and, replicas aside, voting.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	nodes := c.Nodes()
	for _, node := range nodes {
		err := node.AwaitStatus(ctx, func(status *allotv1.StatusResponse) error {
			if !status.Ready || status.Leader == "" || len(status.Members) != len(nodes) {
				return fmt.Errorf("not ready in a cluster of %d: %v", len(nodes), status)
			}
			for _, member := range status.Members {
				if !member.Alive || member.Voter == member.Replica {
					return fmt.Errorf("a member is not healthy: %v", member)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// AwaitLeader waits until a node that is up says that it leads. One that is cut
// off may say so for a moment longer, so the highest term wins.
func (c *Cluster) AwaitLeader(ctx context.Context) (*Node, error) {
	var leader *Node
	err := Await(ctx, func(ctx context.Context) error {
		var term uint64
		for _, node := range c.Running() {
			status, err := node.Status(ctx)
			if err == nil && status.Leader == node.Name && status.Term > term {
				leader, term = node, status.Term
			}
		}
		if leader == nil {
			return errors.New("no node leads")
		}
		return nil
	})
	return leader, err
}

// Close kills every node and gives up its ports. It reports the processes that
// ended unasked and that nobody waited for, since a crash is always a finding.
func (c *Cluster) Close() error {
	c.mu.Lock()
	nodes := slices.Clone(c.nodes)
	c.mu.Unlock()
	var errs []error
	for _, node := range nodes {
		errs = append(errs, node.close())
	}
	return errors.Join(errs...)
}

// Await polls check until it returns nil. If ctx ends first, the error includes
// the last complaint. A check that finds a process gone ends the wait at once.
func Await(ctx context.Context, check func(context.Context) error) error {
	for {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := check(probe)
		cancel()
		if err == nil || errors.Is(err, ErrNotRunning) {
			return err
		}
		if !wait.Sleep(ctx, pollInterval) {
			return fmt.Errorf("gave up waiting (%w): %w", context.Cause(ctx), err)
		}
	}
}
