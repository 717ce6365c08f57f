// Package clustertest runs real clusters inside a test's process, on loopback
// ports and temporary directories, with fsync on.
package clustertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// timeout bounds every wait. It is long because a loaded machine is no failure.
const timeout = 60 * time.Second

// Option adjusts a node's configuration before it starts.
type Option func(*cluster.Config)

// Cluster is a set of nodes that stop when the test ends. Use it from the
// test's own goroutine. Set ALLOT_TEST_LOG to debug or info to see their logs.
type Cluster[M cluster.StateMachine] struct {
	// Nodes holds every node that was started, stopped ones included.
	Nodes []*Node[M]

	tb         testing.TB
	anyPort    string
	newMachine func() M
	options    []Option
}

// Node is a node with its state machine. Restart replaces both.
type Node[M cluster.StateMachine] struct {
	*cluster.Node
	Machine M
	// Config holds the ports that the node got, so that a restart keeps them.
	Config cluster.Config
}

// New returns a cluster with no nodes. The options apply to all that it gets.
func New[M cluster.StateMachine](tb testing.TB, newMachine func() M, options ...Option) *Cluster[M] {
	return &Cluster[M]{tb: tb, anyPort: privateLoopback(tb.Context()), newMachine: newMachine, options: options}
}

// privateLoopback returns port 0 of a loopback address that no other test uses,
// where the system has more than one. Otherwise a parallel test could take a
// stopped node's port, and be called by that node's peers.
func privateLoopback(ctx context.Context) string {
	var random [3]byte
	_, _ = rand.Read(random[:]) // never fails
	address := fmt.Sprintf("127.%d.%d.%d:0", 1+random[0]%254, random[1], 1+random[2]%254)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return address
}

// NewPorts is an Option that moves a node to free ports.
func (c *Cluster[M]) NewPorts(config *cluster.Config) {
	config.RaftAddr, config.GossipAddr = c.anyPort, c.anyPort
}

func Start[M cluster.StateMachine](tb testing.TB, size int, newMachine func() M, options ...Option) *Cluster[M] {
	tb.Helper()
	c := New(tb, newMachine, options...)
	// On a slow machine the node may have founded its cluster by itself.
	if err := c.Add().Init(tb.Context()); err != nil && !errors.Is(err, cluster.ErrAlreadyInitialized) {
		tb.Fatal(err)
	}
	for range size - 1 {
		c.Add()
	}
	c.AwaitReady()
	return c
}

// Add starts a blank node that joins the running ones. It does not wait.
func (c *Cluster[M]) Add(options ...Option) *Node[M] {
	c.tb.Helper()
	n := &Node[M]{Config: cluster.Config{
		Name:       fmt.Sprintf("n%d", len(c.Nodes)+1),
		DataDir:    c.tb.TempDir(),
		RaftAddr:   c.anyPort,
		GossipAddr: c.anyPort,
	}}
	for _, other := range c.Running() {
		n.Config.Join = append(n.Config.Join, other.GossipAddr())
	}
	for _, option := range slices.Concat(c.options, options) {
		option(&n.Config)
	}
	var level slog.Level
	if n.Config.Logger == nil && level.UnmarshalText([]byte(os.Getenv("ALLOT_TEST_LOG"))) == nil {
		n.Config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("node", n.Config.Name)
	}
	c.Restart(n)
	c.Nodes = append(c.Nodes, n)
	c.tb.Cleanup(func() { c.Kill(n) })
	return n
}

// Restart starts a stopped node from n.Config, with a new state machine.
func (c *Cluster[M]) Restart(n *Node[M]) {
	c.tb.Helper()
	machine := c.newMachine()
	node, err := cluster.Start(n.Config, machine)
	if err != nil {
		c.tb.Fatalf("start %s: %v", n.Config.Name, err)
	}
	n.Node, n.Machine = node, machine
	n.Config.RaftAddr, n.Config.GossipAddr = node.RaftAddr(), node.GossipAddr()
}

// Stop shuts a node down in good order.
func (c *Cluster[M]) Stop(n *Node[M]) {
	c.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := n.Shutdown(ctx); err != nil {
		c.tb.Errorf("stop %s: %v", n.Name(), err)
	}
}

// Kill stops a node with no word to its peers.
func (c *Cluster[M]) Kill(n *Node[M]) {
	c.tb.Helper()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = n.Shutdown(ended) // Stop collects the result
	c.Stop(n)
}

func (c *Cluster[M]) Running() []*Node[M] {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node[M]) bool { return wait.IsClosed(n.Done()) })
}

// AwaitReady waits until every running node is ready, is not stale, and sees
// the same voters as the others.
func (c *Cluster[M]) AwaitReady() {
	c.tb.Helper()
	Await(c.tb, "every node to be ready", func() bool {
		running := c.Running()
		return !slices.ContainsFunc(running, func(n *Node[M]) bool {
			return !n.Ready() || n.Stale() || !slices.Equal(n.Voters(), running[0].Voters())
		})
	})
}

// Voters returns the names of the voters, as this node knows them.
func (n *Node[M]) Voters() []string {
	var names []string
	for _, member := range n.Status(context.Background()).Members {
		if member.Voter {
			names = append(names, member.Name)
		}
	}
	return names
}

// Leader waits for a node that leads with a quorum, and returns it.
func (c *Cluster[M]) Leader() (leader *Node[M]) {
	c.tb.Helper()
	Await(c.tb, "a leader", func() bool {
		return slices.ContainsFunc(c.Running(), func(n *Node[M]) bool {
			leader = n
			return n.Status(context.Background()).Leader == n.Name() && !n.Stale()
		})
	})
	return leader
}

// Followers waits for a leader, and returns the other running nodes.
func (c *Cluster[M]) Followers() []*Node[M] {
	c.tb.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(c.Running(), func(n *Node[M]) bool { return n == leader })
}

// Await fails the test unless the condition comes true within a minute.
func Await(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(timeout); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}
