package cluster_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
)

func TestALeaderShortOfDiskTakesWritesByTheirPriorityThroughAnyNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, fsm.NewMachine, func(c *cluster.Config) { c.SnapshotInterval = time.Hour })
	for _, critical := range []bool{false, true} {
		c.Leader().ShortOfDisk(critical)
		var callers sync.WaitGroup
		for i := range 300 { // At once, so that followers forward them together.
			write := []struct {
				op             fsm.Operation
				admin, refused bool
			}{
				{op: &fsm.Allocate{Owner: "vm"}, refused: true},
				{op: &fsm.Release{Owner: "vm"}, refused: critical},
				{op: &fsm.RevokeToken{Name: "k"}, refused: critical},
				{op: &fsm.RevokeToken{Name: "k"}, admin: true},
			}[i%4]
			callers.Go(func() {
				scope := fsm.Scope{Tenant: "red", Space: fsm.Default, Admin: write.admin}
				caller := fsm.Caller{Scope: scope, RequestID: fmt.Sprint(critical, i)}
				_, err := c.Nodes[i%3].ProposeFor(t.Context(), "red", [][]byte{fsm.Command{Caller: caller, Operation: write.op}.Encode()})
				if (err != nil) != write.refused || err != nil && !errors.Is(err, cluster.ErrOverloaded) {
					t.Errorf("critical %t, admin %t: %T got %v", critical, write.admin, write.op, err)
				}
			})
		}
		callers.Wait()
	}
}
