package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
)

// load writes through some nodes from many callers, and fails the test if any
// call does.
type load struct {
	count   atomic.Int64
	stopped atomic.Bool
	callers sync.WaitGroup
	acked   sync.Map // command to outcome
}

func startLoad(t *testing.T, nodes ...*testNode) *load {
	l := &load{}
	for caller := range 32 {
		n := nodes[caller%len(nodes)].Node
		l.callers.Go(func() {
			for i := 0; !l.stopped.Load(); i++ {
				command := fmt.Sprintf("%d/%d", caller, i)
				outcome, err := n.Propose(context.Background(), []byte(command))
				if err != nil {
					t.Errorf("write through %s: %v", n.Name(), err)
					return
				}
				l.acked.Store(command, string(outcome))
				l.count.Add(1)
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) progress(t *testing.T) {
	t.Helper()
	goal := l.count.Load() + 300
	clustertest.Await(t, "writes to go on", func() bool { return l.count.Load() >= goal || t.Failed() })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
}

// verify checks that each node holds exactly the acknowledged writes.
func (l *load) verify(t *testing.T, nodes ...*testNode) {
	t.Helper()
	l.stop()
	want := map[string]int{}
	for command, outcome := range l.acked.Range {
		want[command.(string)], _ = strconv.Atoi(outcome.(string))
	}
	for _, n := range nodes {
		mustRead(t, n)
		if got := n.Machine.view().Numbers; !maps.Equal(got, want) {
			t.Errorf("%s holds %d commands that differ from the %d acknowledged", n.Name(), len(got), len(want))
		}
	}
}

func TestCallersShareEntries(t *testing.T) {
	t.Parallel()
	var entries, commands atomic.Int64
	c := start(t, 3, noElections, func(c *cluster.Config) {
		c.OnBatch = func(size int) {
			entries.Add(1)
			commands.Add(int64(size))
		}
	})
	l := startLoad(t, c.Nodes...)
	l.progress(t)
	l.verify(t, c.Nodes...)
	if commands.Load() != l.count.Load() || entries.Load() >= commands.Load() {
		t.Errorf("%d writes were proposed as %d commands in %d entries", l.count.Load(), commands.Load(), entries.Load())
	}
}

func TestWritesRideOutALeaderCrashAndSurviveAFullRestart(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	leader := c.Leader()
	l := startLoad(t, without(c.Nodes, leader)...)
	l.progress(t)
	c.Kill(leader)
	l.progress(t)
	c.Restart(leader)
	l.progress(t)
	l.verify(t, c.Nodes...)

	for _, n := range c.Nodes {
		c.Kill(n)
	}
	for _, n := range c.Nodes {
		c.Restart(n)
	}
	l.verify(t, c.Nodes...)
}

func TestShutdownHandsLeadershipToALiveVoter(t *testing.T) {
	t.Parallel()
	c := start(t, 5, noElections)
	leader, followers := c.Leader(), c.Followers()
	c.Kill(followers[0])
	l := startLoad(t, followers[1:]...)
	l.progress(t)
	term := leader.Status(t.Context()).Term
	c.Stop(leader)
	if leader.Err() != nil || leader.Status(t.Context()).Term == term {
		t.Fatalf("the leader stopped in its own term, with error %v", leader.Err())
	}
	l.progress(t)
	l.verify(t, followers[1:]...)
	_, err := leader.Propose(t.Context(), []byte("late"))
	mustBeUnavailable(t, err, false)
}

// writeBehindStall starts a write that is logged but cannot finish yet.
func writeBehindStall(t *testing.T, n *testNode) (resume func(), result <-chan error) {
	resume = n.Machine.stall(t)
	done := make(chan error, 1)
	go func() {
		_, err := n.Propose(context.Background(), []byte("slow"))
		done <- err
	}()
	clustertest.Await(t, "the write to be logged", n.Machine.reached.Load)
	return resume, done
}

func TestShutdownLetsWritesFinish(t *testing.T) {
	t.Parallel()
	n := start(t, 1, noElections).Nodes[0]
	resume, written := writeBehindStall(t, n)
	stopped := make(chan error, 1)
	go func() { stopped <- n.Shutdown(t.Context()) }()
	clustertest.Await(t, "the node to drain", func() bool { return !n.Ready() })
	resume()
	if err := errors.Join(<-written, <-stopped); err != nil {
		t.Fatal(err)
	}
}

func TestOverloadIsRefusedAndNotApplied(t *testing.T) {
	t.Parallel()
	n := start(t, 1, func(c *cluster.Config) { c.MaxPending = 1 }).Nodes[0]
	resume, written := writeBehindStall(t, n)
	if _, err := n.Propose(t.Context(), []byte("excess")); !errors.Is(err, cluster.ErrOverloaded) {
		t.Errorf("got %v, want ErrOverloaded", err)
	}
	resume()
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	write(t, n, "later")
	if n.Machine.has("excess") {
		t.Error("the refused command was applied")
	}
}

func TestAFloodOfPendingWritesLeavesAnotherFlowItsShare(t *testing.T) {
	t.Parallel()
	n := start(t, 1, func(c *cluster.Config) { c.MaxPending = 64 }).Nodes[0]
	resume, written := writeBehindStall(t, n)
	done := make(chan error, 2)
	for i, commands := range []int{63, 1} {
		want := n.Stats().Pending + int64(commands)
		go func() {
			_, err := n.ProposeFor(t.Context(), fmt.Sprint("flow", i), slices.Repeat([][]byte{[]byte("x")}, commands))
			done <- err
		}()
		clustertest.Await(t, "the write to wait", func() bool { return n.Stats().Pending == want || len(done) > 0 })
	}
	if _, err := n.ProposeFor(t.Context(), "flow0", [][]byte{[]byte("excess")}); !errors.Is(err, cluster.ErrOverloaded) {
		t.Errorf("got %v, want ErrOverloaded", err)
	}
	resume()
	if err := errors.Join(<-written, <-done, <-done); err != nil {
		t.Fatal(err)
	}
}

func TestAnUnknownOutcomeStaysUnknown(t *testing.T) {
	t.Parallel()
	w := newTestNetwork()
	c := start(t, 3, w.attach, func(c *cluster.Config) { c.HeartbeatTimeout = time.Second })
	follower := c.Followers()[0]
	others := without(c.Nodes, follower)
	write(t, follower, "opens the link")

	w.hold(t, follower)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := follower.Propose(ctx, []byte("unanswered"))
		done <- err
	}()
	clustertest.Await(t, "the write to be applied", func() bool { return others[0].Machine.has("unanswered") })
	// From here on every attempt is surely not applied.
	w.partition(true, follower, others...)
	clustertest.Await(t, "the leader to be lost", func() bool { return follower.Status(ctx).Leader == "" })
	cancel()
	mustBeUnavailable(t, <-done, true)
}

func TestLeaderRefusesOnlyTheForwardedCommandsThatItCannotRead(t *testing.T) {
	t.Parallel()
	c := start(t, 2, noElections)
	follower := c.Followers()[0]
	var callers sync.WaitGroup
	for i := range 100 {
		callers.Go(func() {
			command, want := fmt.Sprint("good", i), error(nil)
			if i%10 == 5 {
				command, want = fmt.Sprint("bad", i), cluster.ErrCommandRefused
			}
			if _, err := follower.Propose(t.Context(), []byte(command)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", command, err, want)
			}
		})
	}
	callers.Wait()
	if _, err := follower.Propose(t.Context(), make([]byte, cluster.MaxCommandBytes+1)); !errors.Is(err, cluster.ErrCommandRefused) {
		t.Errorf("an oversized command gave %v", err)
	}
	write(t, follower, strings.Repeat("x", cluster.MaxCommandBytes))
}

func TestALoggedCommandThatCannotBeAppliedStopsTheNode(t *testing.T) {
	t.Parallel()
	n := start(t, 1).Nodes[0]
	_, err := n.Propose(t.Context(), []byte("bad"))
	mustBeUnavailable(t, err, true)
	if err := awaitStop(t, n); !errors.Is(err, errBadCommand) {
		t.Errorf("stopped with %v", err)
	}
}

func TestLeaderTicksOnlyWhileATimerIsDue(t *testing.T) {
	t.Parallel()
	n := start(t, 1).Nodes[0]
	write(t, n, "first")
	at := n.Machine.Now() + 200*time.Millisecond
	n.Machine.mu.Lock()
	n.Machine.due = []time.Duration{at, at, at} // a backlog
	n.Machine.mu.Unlock()
	clustertest.Await(t, "the timers to fire", func() bool {
		_, pending := n.Machine.NextTick()
		return !pending
	})
	write(t, n, "last")
	if state := n.Machine.view(); state.Entries != 5 || state.Time < at {
		t.Errorf("got %d entries up to %v, want two writes and three ticks from %v", state.Entries, state.Time, at)
	}
}

func TestClusterTimeIgnoresTheWallClockAndOutages(t *testing.T) {
	t.Parallel()
	var hours atomic.Int64
	c := start(t, 1, func(c *cluster.Config) {
		c.Wall = func() time.Time { return time.Now().Add(time.Duration(hours.Add(1)) * time.Hour) }
	})
	n := c.Nodes[0]
	write(t, n, "first")
	write(t, n, "second")
	before := n.Machine.Now()
	c.Kill(n)
	restarted := time.Now()
	c.Restart(n)
	write(t, n, "third")
	if gained := n.Machine.Now() - before; gained <= 0 || gained > time.Since(restarted) {
		t.Errorf("cluster time gained %v in %v of running", gained, time.Since(restarted))
	}
}
