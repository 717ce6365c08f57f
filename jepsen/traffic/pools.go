package traffic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// poolsName names the workload, and its space and driver.
	poolsName = "pools"

	// Most rests end soon, so that addresses change hands. A quarantine spans an election.
	cooldown, quarantine = 200 * time.Millisecond, time.Second
	// driverTimeout lets a caller hear that the driver gave no answer.
	driverTimeout = writeTimeout / 2
)

func poolNames() []history.Pool {
	return []history.Pool{history.Reserved, history.Cooled, history.Reconciled, history.Driven, history.Imported}
}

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
	// founded counts the steps of setup that are done.
	founded int
	// turns counts each caller's visits.
	turns []int
}

func (*pools) kinds() (kinds []history.Kind) {
	add := func(pool history.Pool, verb history.PoolVerb, refusals ...string) {
		kinds = append(kinds, history.Kind{Workload: string(pool), Name: poolKind(verb), Refusals: refusals})
	}
	add(history.Reserved, history.Pin, "SUBNET_FULL", "ADDRESS_TAKEN", "ADDRESS_RESERVED")
	add(history.Reserved, history.Hold, "SUBNET_FULL", "ADDRESS_TAKEN", "ADDRESS_RESERVED")
	add(history.Cooled, history.Hold, "SUBNET_FULL", "ADDRESS_TAKEN", "ADDRESS_COOLING")
	add(history.Reconciled, history.Hold, "SUBNET_FULL")
	add(history.Reconciled, history.Reconcile)
	add(history.Driven, history.Hold, "SUBNET_FULL")
	add(history.Imported, history.Import)
	for _, pool := range []history.Pool{history.Reserved, history.Cooled, history.Driven, history.Imported} {
		add(pool, history.Free, "REVISION_MISMATCH", "ADDRESS_NOT_HELD")
	}
	for _, pool := range []history.Pool{history.Reserved, history.Imported} {
		add(pool, history.Unpin, "REVISION_MISMATCH")
	}
	for _, verb := range []history.PoolVerb{history.ListHolds, history.ListPins} {
		kinds = append(kinds, history.Kind{Workload: poolsName, Name: listKind(verb, true)},
			// A node may have yet to hear of the pool.
			history.Kind{Workload: poolsName, Name: listKind(verb, false), Refusals: []string{"SPACE_NOT_FOUND", "SUBNET_NOT_FOUND"}})
	}
	return kinds
}

func (w *pools) setup(ctx context.Context, c *caller, callers int) error {
	w.turns = make([]int, callers)
	steps := []sender{
		func(ctx context.Context, api *client.Client, id string) (reply, error) {
			return api.CreateSpace(ctx, &allotv1.CreateSpaceRequest{Name: poolsName, RequestId: id})
		},
		func(ctx context.Context, api *client.Client, id string) (reply, error) {
			return api.CreateDriver(ctx, &allotv1.CreateDriverRequest{
				Driver: &allotv1.Driver{Name: poolsName, Urls: []string{w.driverURL}, Insecure: true, Timeout: duration(driverTimeout)}, RequestId: id,
			})
		},
	}
	for _, pool := range poolNames() {
		// With "lowest", an address that is wrongly free is the first to be given out.
		subnet := &allotv1.Subnet{Name: string(pool), Cidr: poolCIDR(pool), Strategy: "lowest"}
		switch pool {
		case history.Cooled:
			subnet.Cooldown = duration(cooldown)
		case history.Driven:
			subnet.Driver = poolsName
		}
		steps = append(steps, func(ctx context.Context, api *client.Client, id string) (reply, error) {
			return api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Space: poolsName, Subnet: subnet, RequestId: id})
		})
	}
	for ; w.founded < len(steps); w.founded++ {
		op := c.newOp(poolsName, "lay-out")
		if op.Changed = c.write(ctx, op, steps[w.founded], func() bool { return false }) != nil; !op.Changed {
			return fmt.Errorf("lay out space %s: %s", poolsName, op)
		}
	}
	return nil
}

func (w *pools) step(ctx context.Context, c *caller, index int) {
	w.turns[index]++
	v := visit{caller: c, pool: poolNames()[(index+w.turns[index])%len(poolNames())]}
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
	if c.rand.IntN(2) == 0 {
		visit{caller: c, pool: oneOf(c, poolNames()...)}.list(ctx, history.ListHolds, linearizable)
	} else {
		visit{caller: c, pool: oneOf(c, history.Reserved, history.Imported)}.list(ctx, history.ListPins, linearizable)
	}
}

// settlePools calls readFinal between two moments at which nothing rests and the driver
// is owed nothing, since both take revisions. Then it has the cluster repair what
// late calls have left in the driver.
func (t *Traffic) settlePools(ctx context.Context, readFinal func()) *history.Pools {
	p := &history.Pools{Cooldown: cooldown}
	var began time.Duration
	quiet := func(ctx context.Context, admin *client.Client) error {
		began = t.now()
		return poolsQuiet(ctx, admin)
	}
	before := t.asAdmin(ctx, quiet)
	p.Quiet = began
	readFinal()
	after := t.asAdmin(ctx, quiet)
	p.Settled = t.now()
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
	var obstacle error
	if persist(ctx, func() error {
		nodes := t.config.Nodes()
		turn++
		m, err := t.nodes.member(nodes[turn%len(nodes)])
		if err == nil {
			err = try(ctx, m.admin)
		}
		// An attempt that was cut off says less than the failure before it.
		if ctx.Err() == nil || obstacle == nil {
			obstacle = err
		}
		return err
	}) == nil {
		return nil
	}
	return obstacle
}

func poolsQuiet(ctx context.Context, admin *client.Client) error {
	const level = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	subnets, err := admin.ListSubnets(ctx, &allotv1.ListSubnetsRequest{Space: poolsName, Consistency: level})
	if err != nil {
		return err
	}
	if cooling := subnets.Usage[string(history.Cooled)].GetCooling(); cooling != "0" {
		return fmt.Errorf("%s addresses are still cooling", cooling)
	}
	driver, err := admin.GetDriver(ctx, &allotv1.GetDriverRequest{Name: poolsName, Consistency: level})
	if usage := driver.GetUsage(); usage.GetPending()+usage.GetReleasing() > 0 {
		return fmt.Errorf("%d requests and %d releases still wait for the driver", usage.GetPending(), usage.GetReleasing())
	}
	return err
}
