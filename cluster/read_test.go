package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
)

func TestReadsSeeAcknowledgedWrites(t *testing.T) {
	t.Parallel()
	c := start(t, 5, noElections) // five, so that a follower's read needs a third voter
	for i := range 20 {
		n, command := c.Nodes[i%len(c.Nodes)], fmt.Sprint(i)
		write(t, n, command)
		if stale := readLocal(t, n); !stale && !n.Machine.has(command) {
			t.Fatalf("a local read on %s misses its own write", n.Name())
		}
		mustHave(t, command, c.Nodes[(i+1)%len(c.Nodes)])
	}
}

func TestReadsDoNotWaitForEntriesThatNoMachineSees(t *testing.T) {
	t.Parallel()
	c := start(t, 3, noElections)
	leader := c.Leader()
	write(t, leader, "only")
	if err := leader.Raft().Barrier(0).Error(); err != nil {
		t.Fatal(err)
	}
	mustHave(t, "only", c.Nodes...)
}

func TestAReadOnTheLeaderCoversWhatAFollowerHasShown(t *testing.T) {
	t.Parallel()
	c := start(t, 2, noElections)
	leader, follower := c.Leader(), c.Followers()[0]
	resume, _ := writeBehindStall(t, leader)
	clustertest.Await(t, "the follower to apply", func() bool { return follower.Machine.has("slow") })
	mustBeUnavailable(t, readBriefly(t, leader), false)
	resume()
	mustHave(t, "slow", leader)
}

// readBriefly is for reads that must not succeed, however long they are given.
func readBriefly(t *testing.T, n *testNode) error {
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	return n.ReadLinearizable(ctx)
}

func TestALaggingFollowerSaysStale(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	follower := c.Followers()[0]
	resume := follower.Machine.stall(t)
	write(t, without(c.Nodes, follower)[0], "unseen")
	clustertest.Await(t, "the lag to show", func() bool { return follower.Stale() && !follower.Ready() })
	resume()
	c.AwaitReady()
}

func TestALocalReadThatMissesItsOwnWriteSaysStale(t *testing.T) {
	t.Parallel()
	c := start(t, 2, noElections)
	follower := c.Followers()[0]
	follower.Machine.stall(t)
	write(t, follower, "unseen")
	if !readLocal(t, follower) {
		t.Error("the read was not marked stale")
	}
}

func TestWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	survivor := c.Nodes[2]
	write(t, survivor, "kept")
	mustHave(t, "kept", survivor)
	c.Kill(c.Nodes[0])
	c.Kill(c.Nodes[1])
	clustertest.Await(t, "the loss to show", func() bool { return survivor.Status(t.Context()).Leader == "" && survivor.Stale() })
	if !readLocal(t, survivor) || !survivor.Machine.has("kept") {
		t.Error("want a stale local read of the last state")
	}

	// After a restart the state is older still.
	c.Kill(survivor)
	survivor.Config.RequestTimeout = 300 * time.Millisecond
	c.Restart(survivor)
	_, err := survivor.Propose(t.Context(), []byte("refused"))
	mustBeUnavailable(t, err, false)
	mustBeUnavailable(t, survivor.ReadLinearizable(t.Context()), false)
	mustNotRead(t, survivor)
	var logged []string
	err = survivor.Unapplied(func(command []byte, _ time.Time) { logged = append(logged, string(command)) })
	if err != nil || !slices.Equal(logged, []string{"kept"}) {
		t.Errorf("the log has the unapplied commands %q (%v), want only the one that was kept", logged, err)
	}
	if voters := fmt.Sprint(survivor.Voters()); voters != "[n1 n2 n3]" {
		t.Errorf("status lists the voters %s", voters)
	}

	c.Restart(c.Nodes[0])
	clustertest.Await(t, "the survivor to catch up", survivor.HasCaughtUp)
	if readLocal(t, survivor); !survivor.Machine.has("kept") {
		t.Error("the node has caught up, and lacks what it had before")
	}
}

func TestANodeThatHasALeaderButHasNotAppliedItsLogDoesNotRead(t *testing.T) {
	t.Parallel()
	var resume func()
	restarting := false
	c := clustertest.Start(t, 3, func() *tickets {
		machine := newTickets()
		if restarting {
			resume = machine.stall(t)
		}
		return machine
	}, longTimeout, noElections)
	follower := c.Followers()[0]
	write(t, follower, "kept")
	mustHave(t, "kept", follower)
	c.Kill(follower)
	restarting = true
	c.Restart(follower)
	clustertest.Await(t, "a read index", follower.HasReadIndex)
	mustNotRead(t, follower)
	resume()
	clustertest.Await(t, "the follower to catch up", follower.HasCaughtUp)
	if !follower.Machine.has("kept") {
		t.Error("the node has caught up, and lacks what it had before")
	}
}

func readLocal(t *testing.T, n *testNode) (stale bool) {
	t.Helper()
	stale, err := n.ReadLocal(t.Context())
	if err != nil {
		t.Fatalf("local read on %s: %v", n.Name(), err)
	}
	return stale
}

func mustNotRead(t *testing.T, n *testNode) {
	t.Helper()
	if _, err := n.ReadLocal(t.Context()); !errors.Is(err, cluster.ErrNotCaughtUp) || n.HasCaughtUp() || n.Ready() {
		t.Errorf("a local read on %s gave %v, want it to be refused", n.Name(), err)
	}
}

// startWithSlowLeader returns a cluster whose leader, n1, goes on believing that it leads
// when it is cut off, as a paused process would.
func startWithSlowLeader(t *testing.T, w *testNetwork) *testCluster {
	c := start(t, 3, w.attach, func(c *cluster.Config) {
		if c.Name == "n1" {
			c.HeartbeatTimeout = time.Minute
		} else {
			c.HeartbeatTimeout = time.Second
		}
	})
	if leader := c.Leader(); leader != c.Nodes[0] {
		t.Fatalf("%s leads, not the founder", leader.Name())
	}
	return c
}

// The old leader receives, after a read has arrived, answers that its followers
// gave before they elected another. VerifyLeader accepts those as proof.
func TestADeposedLeaderDoesNotCountOldAnswers(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := startWithSlowLeader(t, w)
	old, others := c.Nodes[0], c.Nodes[1:]
	release := w.hold(t, old)
	w.awaitHeld(t, len(others))
	w.partition(true, old, others...)
	write(t, others[0], "after the election")

	time.AfterFunc(100*time.Millisecond, release) // during the read
	mustBeUnavailable(t, readBriefly(t, old), false)
	mustStillBelieve(t, old)
}

func mustStillBelieve(t *testing.T, old *testNode) {
	t.Helper()
	if old.Status(t.Context()).Leader != old.Name() {
		t.Fatal("the old leader heard of its successor, so nothing was tested")
	}
}

func TestAReadDoesNotJoinARoundInFlight(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := startWithSlowLeader(t, w)
	old, others := c.Nodes[0], c.Nodes[1:]
	mustRead(t, old) // opens the links

	release := w.hold(t, old)
	early := make(chan error, 1)
	go func() { early <- old.ReadLinearizable(t.Context()) }()
	w.awaitHeld(t, 4) // from each follower, an append's answer and a term
	w.partition(true, old, others...)
	write(t, others[0], "after the election")

	late := make(chan error, 1)
	go func() { late <- readBriefly(t, old) }()
	clustertest.Await(t, "the read to join a round", old.RoundWanted)
	release()

	if err := <-early; err != nil {
		t.Errorf("the read from before the election: %v", err)
	}
	mustBeUnavailable(t, <-late, false)
	mustStillBelieve(t, old)
}

func TestAReplicaIsNoVoteForADeposedLeader(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := startWithSlowLeader(t, w)
	replica := c.Add(func(c *cluster.Config) { c.Replica = true })
	c.AwaitReady()
	old, others := c.Nodes[0], c.Nodes[1:3]
	w.partition(true, old, others...)
	w.partition(true, replica, others...)
	write(t, others[0], "after the election")

	if err := old.Raft().VerifyLeader().Error(); err != nil {
		t.Fatalf("Raft no longer counts the replica, so nothing is tested: %v", err)
	}
	mustBeUnavailable(t, readBriefly(t, old), false)
	mustBeUnavailable(t, readBriefly(t, replica), false)
}

func mustRead(t *testing.T, n *testNode) {
	t.Helper()
	if err := n.ReadLinearizable(t.Context()); err != nil {
		t.Fatalf("read on %s: %v", n.Name(), err)
	}
}
