package e2e

import (
	"slices"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/client"
)

const removedMessage = "it was removed or replaced: wipe its data directory"

func TestEveryNodeIsReplacedUnderLoadWithNoFailedCall(t *testing.T) {
	f := newFixture(t, 1)
	f.createSubnet("10.0.0.0/8", "")
	members := f.Nodes()
	// It is told of the founder alone, and has to learn of all others.
	via, err := client.New(client.Config{Endpoints: []string{members[0].URL}, Discover: true})
	f.must(err)
	t.Cleanup(via.Close)
	load := f.startLoadVia(func(int) *client.Client { return via })
	load.awaitProgress()

	grow := func(count int) {
		members = f.grow(members, count)
		load.awaitProgress()
	}
	remove := func(node, through *rig.Node) {
		f.wantText(f.cli(through, "cluster", "remove", node.Name), "Removed "+node.Name)
		f.wantFailure(node, removedMessage)
		members = slices.DeleteFunc(members, func(n *rig.Node) bool { return n == node })
		f.awaitVoters(members...)
		load.awaitProgress()
	}

	grow(2)
	originals := slices.Clone(members)
	grow(2)
	f.wantText(f.cli(members[4], "cluster", "verify"), "n1", "n5")
	f.cli(members[4], "cluster", "transfer-leader", originals[0].Name)
	remove(originals[0], members[4]) // the leader
	grow(1)
	remove(originals[1], originals[1]) // through itself
	remove(originals[2], members[2])

	f.wantOn(members, load.finish())
}

func TestRollingRestartUnderLoadFailsNoCall(t *testing.T) {
	f := newFixture(t, 3)
	f.createSubnet("10.0.0.0/8", "")
	load := f.startLoad()
	load.awaitAllNodes()

	leader := f.leader()
	for _, node := range append(f.Others(leader), leader) {
		f.must(node.Stop(f.ctx))
		load.awaitProgress()
		f.start(node)
		f.awaitVoters(f.Nodes()...)
		load.awaitProgress()
	}

	f.cli(leader, "cluster", "verify")
	f.wantEverywhere(load.finish())
}

func TestRemovedNodeSaysWhyUntilItIsWiped(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	founder, running, stopped := f.Nodes()[0], f.Nodes()[1], f.Nodes()[2]

	// One that was down hears of it when it comes back.
	f.must(stopped.Stop(f.ctx))
	f.cli(founder, "cluster", "remove", stopped.Name)
	f.start(stopped)
	f.wantFailure(stopped, removedMessage)
	f.cli(founder, "cluster", "remove", running.Name)
	f.wantFailure(running, removedMessage)

	// They remember it, with nobody there to tell them.
	f.must(founder.Stop(f.ctx))
	for _, node := range []*rig.Node{running, stopped} {
		f.start(node)
		f.wantFailure(node, removedMessage)
	}

	f.must(running.Wipe())
	f.start(founder, running)
	f.awaitVoters(founder, running)
}
