package cluster_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
)

func change(t *testing.T, through *testNode, action cluster.Action, member string) cluster.Member {
	t.Helper()
	m, err := through.Change(t.Context(), action, member)
	if err != nil {
		t.Fatalf("%s %s: %v", action, member, err)
	}
	return m
}

func mustRefuse(t *testing.T, through *testNode, action cluster.Action, member, reason, mention string) {
	t.Helper()
	_, err := through.Change(t.Context(), action, member)
	refusal, ok := errors.AsType[*cluster.RefusalError](err)
	if !ok || refusal.Reason != reason || !strings.Contains(refusal.Message, mention) {
		t.Fatalf("%s %s: got %v, want %s with %q", action, member, err, reason, mention)
	}
}

func TestARemovedLeaderStaysOutAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	leader, rest := c.Leader(), c.Followers()
	write(t, leader, "before")
	id := change(t, rest[0], cluster.Remove, leader.Name()).ID
	change(t, rest[1], cluster.Remove, id)
	mustRefuse(t, rest[0], cluster.Remove, leader.Name(), cluster.ReasonNoSuchMember, leader.Name())
	if err := awaitStop(t, leader); !strings.Contains(err.Error(), "removed") {
		t.Fatal(err)
	}
	c.Kill(leader)
	if _, err := cluster.Start(leader.Config, newTickets()); err == nil || !strings.Contains(err.Error(), "removed") {
		t.Fatalf("the restart gave %v", err)
	}
	awaitVoters(t, rest[0], rest[0].Name(), rest[1].Name())
	write(t, rest[0], "after")
	mustHave(t, "before", rest...)
}

func TestAChangeThatWouldLoseTheQuorumIsRefused(t *testing.T) {
	t.Parallel()
	c := start(t, 3, noElections)
	leader, live, dead := c.Leader(), c.Followers()[0], c.Followers()[1]
	c.Kill(dead)
	for _, action := range []cluster.Action{cluster.Remove, cluster.Demote} {
		mustRefuse(t, live, action, live.Name(), cluster.ReasonQuorum, dead.Name())
		mustRefuse(t, live, action, leader.Name(), cluster.ReasonQuorum, dead.Name())
	}
	clustertest.Await(t, "the status to show the failure", func() bool {
		status := live.Status(t.Context())
		return status.FailuresTolerated == 0 &&
			slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return m.Name == dead.Name() && !m.Reachable })
	})
	change(t, live, cluster.Remove, dead.Name())
	change(t, leader, cluster.Remove, live.Name())
	mustRefuse(t, leader, cluster.Remove, leader.Name(), cluster.ReasonQuorum, "only voter")
	write(t, leader, "alone")
}

func TestADemotionLastsUntilAPromotion(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	replica := c.Add(func(config *cluster.Config) { config.Replica = true })
	c.AwaitReady()
	demoted := c.Leader()
	if m := change(t, replica, cluster.Demote, demoted.Name()); m.Voter || !m.Demoted {
		t.Fatalf("got %+v", m)
	}
	c.Stop(demoted)
	c.Restart(demoted)
	c.AwaitReady()
	write(t, demoted, "still a member")
	mustRefuse(t, replica, cluster.Transfer, demoted.Name(), cluster.ReasonUnfit, "not a voter")
	mustRefuse(t, demoted, cluster.Promote, replica.Name(), cluster.ReasonUnfit, "--replica")
	change(t, replica, cluster.Promote, demoted.Name())
	if m := change(t, replica, cluster.Transfer, demoted.Name()); !m.Leader {
		t.Fatalf("got %+v", m)
	}
	if m := change(t, demoted, cluster.Transfer, ""); m.Name == demoted.Name() {
		t.Fatalf("got %+v", m)
	}
}

func TestADemotionOutlastsAWipe(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	leader, wiped := c.Leader(), c.Followers()[0]
	change(t, leader, cluster.Demote, wiped.Name())
	c.Kill(wiped)
	wiped.Config.DataDir, wiped.Config.Join = t.TempDir(), []string{leader.GossipAddr()}
	c.Restart(wiped)
	t.Cleanup(func() { c.Kill(wiped) }) // before the new directory is removed
	c.AwaitReady()
	if voters := wiped.Voters(); slices.Contains(voters, wiped.Name()) {
		t.Fatalf("the voters are %v", voters)
	}
	if m := change(t, leader, cluster.Promote, wiped.Name()); !m.Voter {
		t.Fatalf("got %+v", m)
	}
}

func TestATransferThatIsStuckStopsTheNode(t *testing.T) {
	t.Parallel()
	n := start(t, 1).Leader()
	if n.TransferStuckFor(time.Second); n.Err() != nil {
		t.Fatal(n.Err())
	}
	if n.TransferStuckFor(time.Minute); n.Err() == nil {
		t.Fatal("the node goes on")
	}
}

func TestANewFormatWaitsForEveryMember(t *testing.T) {
	t.Parallel()
	release := func(format uint64) clustertest.Option { return func(c *cluster.Config) { c.PlayRelease(format) } }
	c := start(t, 3, release(1))
	for _, n := range c.Nodes {
		if n != c.Nodes[0] {
			if _, err := c.Nodes[0].Propose(t.Context(), []byte("new")); !errors.Is(err, cluster.ErrCommandRefused) {
				t.Fatalf("before %s is upgraded: %v", n.Name(), err)
			}
		}
		c.Stop(n)
		n.Config.PlayRelease(2)
		c.Restart(n)
		c.AwaitReady()
	}
	clustertest.Await(t, "the format to rise", func() bool { return c.Leader().Status(t.Context()).Format == 2 })
	write(t, c.Followers()[0], "new")

	downgraded := c.Followers()[0]
	c.Stop(downgraded)
	downgraded.Config.PlayRelease(1)
	c.Restart(downgraded)
	for _, old := range []*testNode{downgraded, c.Add()} {
		if err := awaitStop(t, old); !strings.Contains(err.Error(), "upgrade") {
			t.Fatal(err)
		}
	}
}

func TestVerifyFindsAMemberThatDiffers(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	write(t, c.Nodes[0], "a")
	for _, want := range []int{1, 2} {
		digests, err := c.Nodes[1].Verify(t.Context())
		hashes := map[string]bool{}
		for _, d := range digests {
			hashes[d.Hash] = true
		}
		if err != nil || len(digests) != 3 || len(hashes) != want || hashes[""] {
			t.Fatalf("got %+v, %v; want %d hashes", digests, err, want)
		}
		m := c.Nodes[2].Machine
		m.mu.Lock()
		m.state.Numbers["a"]++
		m.mu.Unlock()
	}
}

func TestASurvivorFoundsANewCluster(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	survivor, old := c.Followers()[0], c.Leader()
	write(t, old, "kept")
	mustHave(t, "kept", survivor)
	for _, n := range c.Nodes {
		c.Kill(n)
	}
	// The second time stands for a recovery that was cut short.
	for range 2 {
		machine := newTickets()
		done, err := cluster.Recover(survivor.Config.DataDir, machine, func(cluster.Recovered) (io.WriterTo, error) {
			return machine.Snapshot(), nil
		})
		if err != nil || done.ClusterID == old.ClusterID() {
			t.Fatalf("got %+v, %v", done, err)
		}
	}
	c.Restart(survivor)
	joiner := c.Add()
	c.AwaitReady()
	c.Restart(old)
	write(t, joiner, "new")
	mustHave(t, "kept", survivor, joiner)
	awaitVoters(t, survivor, survivor.Name(), joiner.Name())
	if old.Machine.has("new") {
		t.Fatal("a node of the old cluster took part")
	}
}
