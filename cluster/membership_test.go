package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm/record"
)

func named(name string) clustertest.Option { return func(c *cluster.Config) { c.Name = name } }

func memberID(t *testing.T, n *testNode, name string) string {
	members := n.Status(t.Context()).Members
	if i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == name }); i >= 0 {
		return members[i].ID
	}
	return ""
}

func awaitMembers(t *testing.T, count int, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		clustertest.Await(t, "the nodes to meet", func() bool { return len(n.Status(t.Context()).Members) == count })
	}
}

func TestALoneLoopbackNodeFoundsACluster(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, newTickets, longTimeout, func(c *cluster.Config) { c.Region, c.Version, c.APIAddr = "eu", "v1", "api" })
	first, second := c.Add(), c.Add(func(c *cluster.Config) { c.Replica = true })
	write(t, second, "through a replica")
	c.AwaitReady()
	want := []cluster.Member{
		{Name: "n1", RaftAddr: first.RaftAddr(), Voter: true, Leader: true},
		{Name: "n2", RaftAddr: second.RaftAddr(), Replica: true},
	}
	for i := range want {
		m := &want[i]
		m.ID, m.Region, m.Version, m.APIAddr, m.Alive = memberID(t, first, m.Name), "eu", "v1", "api", true
		m.Format, m.Reachable, m.Healthy = record.CommandFormat, true, true
	}
	var got cluster.Status
	clustertest.Await(t, "the status to show both in step", func() bool {
		got = second.Status(t.Context())
		return !slices.ContainsFunc(got.Members, func(m cluster.Member) bool { return !m.Healthy || m.Lag > 0 })
	})
	if got.Members[0].RoundTrip = 0; got.ClusterID != first.ClusterID() || got.Leader != "n1" || !slices.Equal(got.Members, want) {
		t.Errorf("got %+v, want the members %+v", got, want)
	}
	for _, n := range c.Nodes {
		if err := n.Init(t.Context()); !errors.Is(err, cluster.ErrAlreadyInitialized) {
			t.Errorf("Init on %s gave %v", n.Name(), err)
		}
	}
}

func TestOfRacingInitsOneWins(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, newTickets, longTimeout, noBootstrap(t))
	c.Add()
	c.Add()
	c.Add()
	awaitMembers(t, 3, c.Nodes...)
	results := make(chan error)
	for _, n := range c.Nodes {
		go func() { results <- n.Init(t.Context()) }()
	}
	won := 0
	for range c.Nodes {
		if err := <-results; err == nil {
			won++
		} else if !errors.Is(err, cluster.ErrAlreadyInitialized) {
			t.Error(err)
		}
	}
	if won != 1 {
		t.Fatalf("%d inits succeeded", won)
	}
	c.AwaitReady()
}

func TestClustersFoundedBlindNeverMerge(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := clustertest.New(t, newTickets, longTimeout, noBootstrap(t), w.attach)
	a, b, blank := c.Add(), c.Add(), c.Add()
	awaitMembers(t, 3, c.Nodes...)
	w.partition(true, a, b)
	if err := errors.Join(a.Bootstrap(), b.Bootstrap()); err != nil {
		t.Fatal(err)
	}
	w.partition(false, a, b)
	write(t, a, "a")
	write(t, b, "b")
	mustRead(t, blank)
	winner, loser := a, b
	if blank.ClusterID() == b.ClusterID() {
		winner, loser = b, a
	}
	awaitVoters(t, winner, winner.Name(), "n3")
	awaitMembers(t, 1, loser)
	for _, n := range c.Nodes {
		mustRead(t, n)
		if got := n.Machine.view().Numbers; len(got) != 1 {
			t.Errorf("%s holds %v", n.Name(), got)
		}
	}
}

func TestABlankNodeCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, 3, noElections, func(c *cluster.Config) {
		c.SnapshotThreshold, c.TrailingLogs, c.SnapshotInterval = 16, 8, 10*time.Millisecond
	})
	leader := c.Leader()
	for i := range 40 {
		write(t, leader, fmt.Sprint(i))
	}
	mustSnapshot(t, leader)
	fourth := c.Add()
	c.AwaitReady()
	awaitVoters(t, fourth, "n1", "n2", "n3", "n4")
	for range 2 {
		mustHave(t, "0", fourth)
		mustHave(t, "39", fourth)
		fourth.Machine.mu.Lock()
		if fourth.Machine.restores == 0 {
			t.Error("the node caught up without a snapshot")
		}
		fourth.Machine.mu.Unlock()
		c.Kill(fourth)
		c.Restart(fourth)
	}
	// Raft refuses this to a plain FSM, as the last entry is a configuration.
	if err := leader.Raft().Snapshot().Error(); err != nil {
		t.Error(err)
	}
}

func TestAJoinerVotesOnlyOnceCaughtUp(t *testing.T) {
	t.Parallel()
	var resume func()
	stalled := false
	c := clustertest.Start(t, 1, func() *tickets {
		m := newTickets()
		if stalled {
			m.gate.Lock()
			resume = m.gate.Unlock
		}
		return m
	}, longTimeout)
	leader := c.Nodes[0]
	write(t, leader, "to catch up on")
	stalled = true
	joiner := c.Add()
	func() {
		defer resume()
		awaitMembers(t, 2, leader)
		mustBeUnavailable(t, readBriefly(t, joiner), false)
		if voters := leader.Voters(); len(voters) != 1 || joiner.Ready() {
			t.Errorf("the voters are %v while the joiner lags", voters)
		}
	}()
	awaitVoters(t, leader, "n1", "n2")
}

func TestAVoterRestartedAsAReplicaIsDemoted(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	n := c.Nodes[2]
	c.Stop(n)
	n.Config.Replica = true
	c.Restart(n)
	awaitVoters(t, n, "n1", "n2")
}

func TestAWipedFirstNodeRejoinsWithItsOriginalFlags(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	first, other := c.Nodes[0], c.Nodes[1]
	write(t, first, "kept")
	oldID := memberID(t, other, "n1")
	c.Kill(first)
	first.Config.DataDir = t.TempDir()
	c.Restart(first)
	t.Cleanup(func() { c.Kill(first) }) // before the new directory is removed
	mustHave(t, "kept", first)
	c.AwaitReady()
	awaitVoters(t, other, "n1", "n2", "n3")
	if id := memberID(t, other, "n1"); id == oldID || id != memberID(t, first, "n1") {
		t.Errorf("n1 has the id %s, and had %s", id, oldID)
	}
}

func TestAReplacedNodeStaysOut(t *testing.T) {
	t.Parallel()
	c := start(t, 3, func(c *cluster.Config) { c.ReplaceAfter = time.Second })
	old := c.Nodes[2]
	write(t, old, "kept")
	c.Kill(old)
	successor := c.Add(named("n3"))
	mustHave(t, "kept", successor)
	c.AwaitReady()
	awaitVoters(t, successor, "n1", "n2", "n3")

	c.Kill(successor)
	c.NewPorts(&old.Config)
	c.Restart(old)
	if err := awaitStop(t, old); !strings.Contains(err.Error(), "wipe its data directory") {
		t.Errorf("stopped with %v", err)
	}
}

func TestAReplicaDoesNotReplaceAVoterThatIsDown(t *testing.T) {
	t.Parallel()
	c := start(t, 3, func(c *cluster.Config) { c.ReplaceAfter = time.Millisecond })
	c.Stop(c.Nodes[2])
	rival := c.Add(named("n3"), func(c *cluster.Config) { c.Replica = true })
	if err := awaitStop(t, rival); !strings.Contains(err.Error(), "belongs to a voter") {
		t.Errorf("stopped with %v", err)
	}
}

func TestALiveMemberKeepsItsName(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	before := c.Leader().Status(t.Context()).Members
	for _, name := range []string{"n1", "n2"} {
		rival := c.Add(named(name))
		if err := awaitStop(t, rival); !strings.Contains(err.Error(), "choose another name") || rival.ClusterID() != "" {
			t.Errorf("the second %s stopped with %v, in cluster %q", name, err, rival.ClusterID())
		}
	}
	for _, m := range before {
		if id := memberID(t, c.Nodes[0], m.Name); id != m.ID {
			t.Errorf("%s changed from %s to %s", m.Name, m.ID, id)
		}
	}
}

func TestAllNodesComeBackOnNewAddresses(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	write(t, c.Nodes[0], "kept")
	for _, n := range c.Nodes {
		c.Kill(n)
	}
	var seeds []string
	for _, n := range c.Nodes {
		c.NewPorts(&n.Config)
		n.Config.Join = seeds
		c.Restart(n)
		seeds = []string{n.GossipAddr()}
	}
	mustHave(t, "kept", c.Nodes...)
}

func TestGossipFindsANodeThatCallsNobody(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := start(t, 3, w.attach)
	n, other := c.Nodes[2], c.Nodes[0]
	alive := func() bool { return other.Status(t.Context()).Members[2].Alive }
	c.Stop(n)
	clustertest.Await(t, "gossip to lose the node", func() bool { return !alive() })
	// A blank node with no seeds and no Raft traffic can only be found.
	w.partition(true, n, c.Nodes...)
	n.Config.DataDir, n.Config.Join, n.Config.Replica = t.TempDir(), nil, true
	c.Restart(n)
	t.Cleanup(func() { c.Kill(n) }) // before the new directory is removed
	awaitMembers(t, 3, n)
}
