package jepsen

import (
	"context"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/greedy"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/validation"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// The abuses are shrunk and paced, so that the checked traffic keeps most of the machine.
	abuseShrink = 16
	abusePause  = 500 * time.Millisecond
	// adminTimeout outlasts any fault.
	adminTimeout = time.Minute
)

// greedyTenants is tenants that abuse the cluster beside the checked traffic, and an admin who must get through.
type greedyTenants struct {
	stop    context.CancelFunc
	running sync.WaitGroup
	admin   *client.Client

	strikes, refusals, adminCalls int
	adminErrors                   []string
}

func startGreedyTenants(ctx context.Context, bed *faults.Testbed) (*greedyTenants, error) {
	admin, err := bed.Cluster().NewAdmin()
	if err != nil {
		return nil, err
	}
	g, target := &greedyTenants{admin: admin}, greedy.Target{Admin: admin, TLS: bed.Cluster().Access().TLS, Shrink: abuseShrink}
	ctx, g.stop = context.WithCancel(ctx)
	leader, err := bed.Cluster().AwaitLeader(ctx)
	var strikes []greedy.Strike
	for i, abuse := range []greedy.Abuse{
		greedy.RenewBatches, greedy.IdleRenewals, greedy.RefusedBatches, greedy.LongCooldowns, greedy.LargeOwners,
		greedy.RefusedTransactions, greedy.Reshapes, greedy.IdleWatchers(1, 3000), greedy.ClaimWaits(1, 3000),
	} {
		if err == nil {
			var strike greedy.Strike
			strike, err = abuse(ctx, target, fmt.Sprint("greedy", i), leader.URL)
			strikes = append(strikes, strike)
		}
	}
	if err != nil {
		g.finish()
		return nil, err
	}
	g.running.Go(func() { g.strike(ctx, bed, strikes) })
	g.running.Go(func() { g.administer(ctx) })
	return g, nil
}

func (g *greedyTenants) strike(ctx context.Context, bed *faults.Testbed, strikes []greedy.Strike) {
	for i := 0; wait.Sleep(ctx, abusePause); i++ {
		nodes := bed.Cluster().Nodes()
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		outcomes, err := strikes[i%len(strikes)](attempt, nodes[i%len(nodes)].URL)
		if cancel(); err == nil {
			g.strikes++
			g.refusals += outcomes[allotv1.ReasonQuotaExceeded] + outcomes[allotv1.ReasonOverloaded]
		}
	}
}

// administer repeats a call that a fault stops. One that is refused for want of room, or never gets through, fails the run.
func (g *greedyTenants) administer(ctx context.Context) {
	for last := time.Now(); wait.Sleep(ctx, abusePause); {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		_, err := g.admin.Status(attempt, &allotv1.StatusRequest{})
		if err == nil { // This changes nothing, but passes through the log.
			_, err = g.admin.RevokeToken(attempt, &allotv1.RevokeTokenRequest{Name: "unknown"})
		}
		switch cancel(); {
		case err == nil:
			g.adminCalls, last = g.adminCalls+1, time.Now()
		case connect.CodeOf(err) == connect.CodeResourceExhausted || time.Since(last) > adminTimeout:
			g.adminErrors, last = append(g.adminErrors, err.Error()), time.Now()
		}
	}
}

func (g *greedyTenants) finish() validation.Check {
	g.stop()
	g.running.Wait()
	g.admin.Close()
	check := validation.Check{
		Name: "admins get through", Violations: g.adminErrors,
		Summary: fmt.Sprintf("%d times, beside %d abuses with %d refusals", g.adminCalls, g.strikes, g.refusals),
	}
	if g.adminCalls == 0 || g.strikes == 0 {
		check.Violations = append(check.Violations, "the run proves too little")
	}
	return check
}
