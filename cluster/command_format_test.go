package cluster_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestANewClusterTakesItsFirstWriteAtTheNewestFormat(t *testing.T) {
	t.Parallel()
	n := clustertest.New(t, newTickets, longTimeout).Add()
	write(t, n, "first")
	if got := n.Status(t.Context()).Format; got != record.CommandFormat {
		t.Errorf("the format is %d", got)
	}
}

func TestARefusalForTheFormatNamesWhomToUpgrade(t *testing.T) {
	t.Parallel()
	c := start(t, 3, func(c *cluster.Config) { c.PlayRelease(1) })
	old, upgraded := c.Nodes[0], c.Nodes[1:]
	for _, n := range upgraded {
		c.Stop(n)
		n.Config.PlayRelease(2)
		c.Restart(n)
		c.AwaitReady()
	}
	for _, leader := range c.Nodes {
		if _, err := old.Change(t.Context(), cluster.Transfer, leader.Name()); err != nil {
			t.Fatal(err)
		}
		for _, n := range upgraded {
			write(t, n, "old")
			_, err := n.Propose(t.Context(), []byte("new"))
			needs, _ := errors.AsType[*cluster.FormatError](err)
			refusal, _ := errors.AsType[*cluster.RefusalError](err)
			if needs == nil || needs.Needed != 2 || needs.InUse != 1 || !slices.Equal(needs.Upgrade, []string{old.Name()}) ||
				refusal.Reason != cluster.ReasonUpgradeNeeded {
				t.Errorf("through %s to %s: %v", n.Name(), leader.Name(), err)
			}
		}
	}
}
