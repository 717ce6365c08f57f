package jepsen

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/traffic"
	"github.com/allot-ipam/allot/jepsen/validation"
)

// doomedFor outlasts what a restore may lose. Up to a second is added, so that the end falls anywhere in the archive's rhythm.
const doomedFor = 3 * time.Second

// runDisaster destroys all nodes under a load of its own, and restores them. before is the state that it begins with.
func runDisaster(ctx context.Context, bed *faults.Testbed, calls traffic.Config, before history.Replica) (
	window faults.Window, checks []validation.Check, err error,
) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	window = faults.Window{Fault: faults.DestroyAll, Targets: "all", Start: time.Now(), Evidence: "it was not carried through"}
	defer func() {
		if window.Healed, window.End = time.Now(), time.Now(); err != nil {
			err = fmt.Errorf("fault %s: %w", faults.DestroyAll, err)
		}
	}()
	load, err := traffic.StartDoomed(ctx, calls)
	if err != nil {
		return window, nil, err
	}
	wait.Sleep(ctx, doomedFor+time.Duration(rand.New(rand.NewPCG(calls.Seed, 0)).Int64N(int64(time.Second))))
	struck, err := bed.Destroy()
	if load.Struck(struck); err != nil {
		return window, nil, err
	}
	if err := bed.Restore(ctx); err != nil {
		return window, nil, err
	}
	window.Evidence = fmt.Sprint("wiped, restored and resumed in ", time.Since(struck).Round(time.Millisecond))
	window.TookHold = true
	disaster, err := load.Survey(ctx)
	if err != nil {
		return window, nil, err
	}
	return window, []validation.Check{validation.CheckRestore(before, disaster)}, nil
}
