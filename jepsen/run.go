// Package jepsen attacks allot's promise: no address has two holders, and no
// acknowledged write is lost. A run starts real nodes, sends them traffic while
// faults come and go, and then checks what the callers saw.
//
//	rig         starts and stops "allot serve" processes
//	faults      breaks them on a seeded schedule
//	traffic     calls them, and records a history
//	greedy      abuses them as another tenant
//	model       says what a correct server would have answered
//	validation  checks the history
//	report      shows the verdict
//	mutants     breaks the product on purpose, to show that the checks notice
package jepsen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/report"
	"github.com/allot-ipam/allot/jepsen/traffic"
	"github.com/allot-ipam/allot/jepsen/validation"
)

const (
	// roundTimeout, for each round of faults, bounds a run whose cluster never recovers.
	roundTimeout  = 2 * time.Minute
	finishTimeout = time.Minute
	checkTimeout  = 3 * time.Minute
	// leastPerWindow is how many calls a run must have had acknowledged for each
	// fault window, or it proves too little.
	leastPerWindow = 200
)

// Config describes one run.
type Config struct {
	// Testbed is the cluster. Its Dir is created, and keeps the nodes' data and logs.
	Testbed  faults.Config
	Schedule faults.Schedule
	Callers  int
	// Greedy adds tenants that abuse the cluster.
	Greedy bool
	// Progress, if set, is called twice a second, from one goroutine.
	Progress func(fault string, acknowledged int64)
}

// Run carries out a run. An error means that it could not even start; whatever
// goes wrong after that is a failed check in the result.
func Run(ctx context.Context, config Config) (*report.Run, error) {
	if err := os.MkdirAll(config.Testbed.Dir, 0o700); err != nil {
		return nil, err
	}
	config.Testbed.Archive = slices.Contains(config.Schedule.Faults, faults.DestroyAll)
	bed, err := faults.NewTestbed(ctx, config.Testbed)
	if err != nil {
		return nil, fmt.Errorf("start the cluster: %w", err)
	}
	access, err := bed.CallerAccess(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("get a token for the traffic: %w", err), bed.Close())
	}
	var abuse *greedyTenants
	if config.Greedy {
		if abuse, err = startGreedyTenants(ctx, bed); err != nil {
			return nil, errors.Join(fmt.Errorf("start the greedy tenants: %w", err), bed.Close())
		}
		defer abuse.stop()
	}
	// As after a long uptime, a power loss should find the nodes' set-up on disk.
	syscall.Sync()
	calls := traffic.Config{
		Nodes: nodesOf(bed), Seed: config.Schedule.Seed, Callers: config.Callers, Client: access, AdminToken: bed.Cluster().Access().Token,
		DriverHost: bed.HarnessHost(),
	}
	load, err := traffic.Start(ctx, calls)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the traffic: %w", err), bed.Close())
	}

	run := &report.Run{
		Seed: config.Schedule.Seed, Nodes: config.Testbed.Nodes, Privileged: config.Testbed.Privileged, Secure: config.Testbed.Secure,
	}
	var scheduleErr, finishErr error
	run.Windows, scheduleErr = runFaults(ctx, config, bed, load)
	if abuse != nil {
		run.Checks = append(run.Checks, abuse.finish())
	}
	finishing, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	run.History, finishErr = load.Stop(finishing)
	verified, verifyErr := bed.Verify(finishing)
	checks := append(validation.Validate(run.History, validation.Config{
		Calm: calmSpans(run), MinAcknowledged: leastPerWindow * len(run.Windows), Timeout: checkTimeout, LogsFull: bed.LogsFull(),
		ClocksJumped: slices.ContainsFunc(run.Windows, func(w faults.Window) bool { return strings.Contains(w.Fault, "clock-") }),
	}), checkVerify(verified, verifyErr, run.History.Final))
	// A disaster deletes the nodes' data, which a run that has gone wrong needs as evidence.
	if config.Testbed.Archive && errors.Join(scheduleErr, finishErr) == nil &&
		!slices.ContainsFunc(checks, func(c validation.Check) bool { return c.Unsafe() }) {
		window, restored, err := runDisaster(ctx, bed, calls, run.History.Final[0])
		run.Windows, checks, scheduleErr = append(run.Windows, window), append(checks, restored...), err
	}
	run.Checks = append(run.Checks, checkRecovery(scheduleErr, finishErr, bed.Close()), checkNoFork(scheduleErr), checkFaults(run.Windows))
	run.Checks = append(run.Checks, checks...)
	return run, nil
}

func nodesOf(bed *faults.Testbed) func() []traffic.Node {
	return func() (nodes []traffic.Node) {
		for _, n := range bed.Cluster().Nodes() {
			nodes = append(nodes, traffic.Node{Name: n.Name, URL: n.URL})
		}
		return nodes
	}
}

func runFaults(ctx context.Context, config Config, bed *faults.Testbed, load *traffic.Traffic) ([]faults.Window, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout*time.Duration(len(config.Schedule.Faults)+config.Schedule.Mixed))
	defer cancel()
	if config.Progress == nil {
		return bed.Run(ctx, config.Schedule, nil)
	}
	var current atomic.Pointer[string]
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer cancel()
	reporter.Go(func() {
		for wait.Sleep(ctx, 500*time.Millisecond) {
			if fault := current.Load(); fault != nil {
				config.Progress(*fault, load.Acknowledged())
			}
		}
	})
	return bed.Run(ctx, config.Schedule, func(fault string) { current.Store(&fault) })
}

func calmSpans(run *report.Run) (spans []validation.Span) {
	for _, w := range run.Windows {
		spans = append(spans, validation.Span{From: w.Healed.Sub(run.History.Began), To: w.End.Sub(run.History.Began)})
	}
	return spans
}
