package cluster_test

import (
	"testing"

	"github.com/allot-ipam/allot/cluster/clustertest"
)

func TestARemovedMemberIsLeavingWhileItsVoteIsNeeded(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	c.Kill(c.Followers()[0])
	leader, needed := c.Leader(), c.Followers()[0]
	// By the time that gossip gives up on the dead voter, Raft has too.
	clustertest.Await(t, "gossip to lose the dead voter", func() bool {
		members := leader.Status(t.Context()).Members
		return !members[0].Alive || !members[1].Alive || !members[2].Alive
	})
	clustertest.Await(t, "the removal to be recorded", func() bool {
		leader, needed = c.Leader(), c.Followers()[0]
		return leader.RecordRemoval(t.Context(), memberID(t, leader, needed.Name())) == nil
	})
	members := leader.Status(t.Context()).Members
	for _, m := range members {
		if m.Leaving != (m.Name == needed.Name()) || len(members) != 3 {
			t.Errorf("%s is removed, and the status has %+v", needed.Name(), members)
		}
	}
}
