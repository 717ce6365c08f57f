package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// poolsName names the workload, and its space and driver.
	poolsName = "pools"

	// Most cooldowns end soon, so that addresses change hands. A quarantine spans an election.
	cooldown, quarantine = 200 * time.Millisecond, time.Second
	// driverTimeout lets a caller hear that the driver gave no answer.
	driverTimeout = writeTimeout / 2
)

func poolCIDR(pool history.Pool) string {
	return map[history.Pool]string{
		history.Reserved: "10.2.0.0/27", history.Cooled: "10.2.1.0/27", history.Reconciled: "10.2.2.0/24",
		history.Driven: "10.2.3.0/24", history.Imported: "10.2.4.0/24",
	}[pool]
}

// pools works in a space of its own, with one subnet each for reservations, cooldowns,
// Reconcile, a driver and imports. Each caller visits them in turn: see visits.go.
type pools struct {
	driverURL string
	// turns counts each caller's visits.
	turns []int
}

func (*pools) kinds() []history.Kind {
	release, unreserve := []string{allotv1.ReasonRevisionMismatch, allotv1.ReasonAddressNotHeld}, []string{allotv1.ReasonRevisionMismatch}
	contested := []string{allotv1.ReasonSubnetFull, allotv1.ReasonAddressTaken, allotv1.ReasonAddressReserved}
	cooled := []string{allotv1.ReasonSubnetFull, allotv1.ReasonAddressTaken, allotv1.ReasonAddressCooling}
	return slices.Concat(
		refusals{"reserve": contested, "allocate": contested, "release": release, "unreserve": unreserve}.of(string(history.Reserved)),
		refusals{"allocate": cooled, "release": release}.of(string(history.Cooled)),
		refusals{"allocate": {allotv1.ReasonSubnetFull}, "reconcile": nil}.of(string(history.Reconciled)),
		refusals{"allocate": {allotv1.ReasonSubnetFull}, "release": release}.of(string(history.Driven)),
		refusals{"import": nil, "release": release, "unreserve": unreserve}.of(string(history.Imported)),
		refusals{"list-holdings": nil, "list-reservations": nil}.reads(
			poolsName, allotv1.ReasonSpaceNotFound, allotv1.ReasonSubnetNotFound))
}

func (w *pools) setup(ctx context.Context, c *caller, callers int) error {
	w.turns = make([]int, callers)
	driver := &allotv1.Driver{Name: poolsName, Urls: []string{w.driverURL}, Insecure: true, Timeout: duration(driverTimeout)}
	requests := []proto.Message{&allotv1.CreateSpaceRequest{Name: poolsName}, &allotv1.CreateDriverRequest{Driver: driver}}
	for _, pool := range history.AllPools() {
		// With "lowest", an address that is wrongly free is the first to be given out.
		subnet := &allotv1.Subnet{Name: string(pool), Cidr: poolCIDR(pool), Strategy: "lowest"}
		switch pool {
		case history.Cooled:
			subnet.Cooldown = duration(cooldown)
		case history.Driven:
			subnet.Driver = poolsName
		}
		requests = append(requests, &allotv1.CreateSubnetRequest{Space: poolsName, Subnet: subnet})
	}
	return c.create(ctx, poolsName, requests...)
}

func (w *pools) step(ctx context.Context, c *caller, index int) {
	w.turns[index]++
	v := visit{caller: c, pool: history.AllPools()[(index+w.turns[index])%len(history.AllPools())]}
	switch v.pool {
	case history.Reserved:
		v.reserve(ctx)
	case history.Cooled:
		v.cool(ctx)
	case history.Reconciled:
		v.reconcile(ctx)
	case history.Driven:
		v.drive(ctx)
	case history.Imported:
		v.load(ctx)
	}
}

func (*pools) read(ctx context.Context, c *caller, linearizable bool) {
	if c.coinFlip() {
		visit{caller: c, pool: oneOf(c, history.AllPools()...)}.list(ctx, history.ListHolds, linearizable)
	} else {
		visit{caller: c, pool: oneOf(c, history.Reserved, history.Imported)}.list(ctx, history.ListReservations, linearizable)
	}
}

// finishPools calls readFinal between two moments at which nothing is cooling and the driver
// is owed nothing, since both take revisions. Then it has the cluster repair what
// late calls have left in the driver.
func (t *Traffic) finishPools(ctx context.Context, readFinal func()) *history.Pools {
	p := &history.Pools{Cooldown: cooldown}
	before := t.asAdmin(ctx, func(ctx context.Context, admin *client.Client) error {
		p.Quiet = t.now()
		return poolsQuiet(ctx, admin)
	})
	readFinal()
	after := t.asAdmin(ctx, poolsQuiet)
	p.Finished = t.now()
	repair := t.asAdmin(ctx, func(ctx context.Context, admin *client.Client) error {
		synced, err := admin.SyncDriver(ctx, &allotv1.SyncDriverRequest{Name: poolsName, Repair: true})
		for _, drift := range synced.GetDrift() {
			if !drift.Repaired {
				return fmt.Errorf("drift was not repaired: %v", drift)
			}
		}
		return err
	})
	if err := errors.Join(before, after, repair); err != nil {
		p.Failure = err.Error()
	}
	p.Grants = t.driver.record()
	return p
}

// asAdmin tries the nodes in turn until one call succeeds, for up to quietTimeout.
func (t *Traffic) asAdmin(ctx context.Context, try func(context.Context, *client.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	var turn int
	var failure error
	if wait.Until(ctx, quietTimeout, failurePause, func() bool {
		nodes := t.config.Nodes()
		turn++
		m, err := t.nodes.member(nodes[turn%len(nodes)])
		if err == nil {
			err = try(ctx, m.admin)
		}
		// An attempt that was cut off says less than the failure before it.
		if ctx.Err() == nil || failure == nil {
			failure = err
		}
		return err == nil
	}) {
		return nil
	}
	return failure
}

func poolsQuiet(ctx context.Context, admin *client.Client) error {
	subnets, err := admin.ListSubnets(ctx, &allotv1.ListSubnetsRequest{Space: poolsName, Consistency: linearizableLevel})
	if err != nil {
		return err
	}
	if cooling := subnets.Usage[string(history.Cooled)].GetCooling(); cooling != "0" {
		return fmt.Errorf("%s addresses are still cooling", cooling)
	}
	driver, err := admin.GetDriver(ctx, &allotv1.GetDriverRequest{Name: poolsName, Consistency: linearizableLevel})
	if usage := driver.GetUsage(); usage.GetPending()+usage.GetReleasing() > 0 {
		return fmt.Errorf("%d requests and %d releases still wait for the driver", usage.GetPending(), usage.GetReleasing())
	}
	return err
}
