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
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestALeaderShortOfDiskTakesWritesByTheirPriorityThroughAnyNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, fsm.NewMachine, func(c *cluster.Config) { c.SnapshotInterval = time.Hour })
	for _, critical := range []bool{false, true} {
		c.Leader().ShortOfDisk(critical)
		var callers sync.WaitGroup
		for i := range 300 { // At once, so that followers forward them together.
			write := []struct {
				op             command.Operation
				admin, refused bool
			}{
				{op: &command.Allocate{Owner: "vm"}, refused: true},
				{op: &command.Release{Owner: "vm"}, refused: critical},
				{op: &command.RevokeToken{Name: "k"}, refused: critical},
				{op: &command.RevokeToken{Name: "k"}, admin: true},
			}[i%4]
			callers.Go(func() {
				scope := query.Scope{Tenant: "red", Space: record.Default, Admin: write.admin}
				caller := command.Caller{Scope: scope, RequestID: fmt.Sprint(critical, i)}
				_, err := c.Nodes[i%3].ProposeFor(t.Context(), "red",
					[][]byte{command.Command{Caller: caller, Operation: write.op}.Encode()})
				if (err != nil) != write.refused || err != nil && !errors.Is(err, cluster.ErrOverloaded) {
					t.Errorf("critical %t, admin %t: %T got %v", critical, write.admin, write.op, err)
				}
			})
		}
		callers.Wait()
	}
}
