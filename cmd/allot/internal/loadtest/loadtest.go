// Package loadtest loads a cluster that is in use, for "allot bench". It touches
// only a space that it has made under a random name, and deletes that afterwards.
//
// The addresses are from the range that is set aside for benchmarks, so a
// watcher that acts on them harms no real host. They are leases, so they end
// even if the process is killed.
package loadtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// The kinds of work.
const (
	Allocate = "allocate"
	Churn    = "allocate-release"
	Lookup   = "lookup"
)

const (
	// lookupSet is how many allocations a Lookup run asks about.
	lookupSet = 1000
	// leaseMargin is how long a lease outlasts the run, which leaves time for the check.
	leaseMargin = time.Hour
)

// Config describes a run. No field has a default.
type Config struct {
	Work     string
	Callers  int
	Duration time.Duration
	// MaxHeld bounds the allocations held at once. An Allocate run ends on reaching it.
	MaxHeld int
	// Timeout bounds each call.
	Timeout time.Duration
	// Note is told of progress.
	Note func(format string, args ...any)
}

// Result is what a run measured. An allocation and its release are two calls.
type Result struct {
	Work    string  `json:"work"`
	Callers int     `json:"callers"`
	Seconds float64 `json:"seconds"`
	Calls   uint64  `json:"calls"`
	Rate    float64 `json:"callsPerSecond"`
	Latency Latency `json:"latencyMs"`
	// Duplicates counts the addresses that were given to a second owner while held.
	Duplicates uint64 `json:"duplicates"`
	// Lost counts the times that an acknowledged allocation was not found with its owner.
	Lost uint64 `json:"lost"`
	// Interrupted means that the context ended the run early.
	Interrupted bool `json:"interrupted"`
}

// A run is the state of one call of Run.
type run struct {
	Config
	api   allotv1connect.IpamServiceClient
	space string

	owners           atomic.Int64
	held             sync.Map // address to owner
	duplicates, lost atomic.Uint64
	latencies        histogram
}

// Run measures until the time is up, ctx ends or a call fails, and then cleans
// up, whether or not ctx has ended. A result may come with an error from that.
func Run(ctx context.Context, api allotv1connect.IpamServiceClient, config Config) (*Result, error) {
	r := &run{Config: config, api: api, space: scratchName()}
	// No call is abandoned, or it might land after the cleaning.
	detached := context.WithoutCancel(ctx)
	if _, err := call(detached, r, api.CreateSpace, &allotv1.CreateSpaceRequest{Name: r.space}); err != nil {
		if client.MaybeApplied(err) {
			return nil, &CleanupError{r.space, err}
		}
		return nil, err
	}
	r.Note("Working in the scratch space %s.", r.space)
	result, err := r.measure(ctx, detached)
	r.Note("Cleaning up.")
	if failure := r.clean(detached); failure != nil {
		if err != nil {
			r.Note("The run had failed: %v", err)
		}
		return result, &CleanupError{r.space, failure}
	}
	if client.MaybeApplied(err) { // Whatever it changed is gone now.
		err = errors.New(err.Error())
	}
	return result, err
}

func (r *run) measure(ctx, detached context.Context) (*Result, error) {
	if err := r.createSubnet(detached); err != nil {
		return nil, err
	}
	step, limit := r.churn, math.MaxInt
	switch r.Work {
	case Allocate:
		step, limit = func(ctx context.Context, _ int) error { _, err := r.allocate(ctx); return err }, r.MaxHeld
	case Lookup:
		set := make([]holding, min(lookupSet, r.MaxHeld))
		err := r.each(detached, detached, len(set), func(ctx context.Context, i int) (err error) {
			set[i], err = r.allocate(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		step = func(ctx context.Context, i int) error { return r.lookup(ctx, set[i%len(set)]) }
		r.latencies = histogram{}
	}

	start := time.Now()
	window, cancel := context.WithTimeout(ctx, r.Duration)
	defer cancel()
	if err := r.each(window, detached, limit, step); err != nil {
		return nil, err
	}
	result := &Result{
		Work: r.Work, Callers: r.Callers, Seconds: time.Since(start).Seconds(),
		Calls: r.latencies.count(), Latency: r.latencies.summary(), Interrupted: ctx.Err() != nil,
	}
	result.Rate = float64(result.Calls) / result.Seconds
	if window.Err() == nil {
		r.Note("Stopped early, at the limit of %d allocations.", limit)
	}
	if err := r.check(detached); err != nil {
		return nil, err
	}
	result.Duplicates, result.Lost = r.duplicates.Load(), r.lost.Load()
	return result, nil
}

// each has the callers share the numbers below count, until window ends or one
// fails. Steps that have begun run to their end, under ctx.
func (r *run) each(window, ctx context.Context, count int, step func(context.Context, int) error) error {
	callers, open := errgroup.WithContext(window)
	var next atomic.Int64
	for range r.Callers {
		callers.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count && open.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := step(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return callers.Wait()
}

// call limits a call to Timeout.
func call[Request, Response any](
	ctx context.Context, r *run, method func(context.Context, Request) (Response, error), request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return method(ctx, request)
}

type holding struct{ address, owner string }

func (r *run) allocate(ctx context.Context) (holding, error) {
	owner := "bench-" + strconv.FormatInt(r.owners.Add(1), 10)
	defer r.latencies.since(time.Now())
	answer, err := call(ctx, r, r.api.Allocate, &allotv1.AllocateRequest{
		Space: r.space, Subnet: subnetName, Owner: owner, Ttl: durationpb.New(r.Duration + leaseMargin),
	})
	if err != nil {
		return holding{}, err
	}
	if len(answer.GetAllocations()) != 1 {
		return holding{}, fmt.Errorf("asked for one address, and got %d", len(answer.GetAllocations()))
	}
	h := holding{answer.GetAllocations()[0].GetAddress(), owner}
	if _, taken := r.held.LoadOrStore(h.address, h.owner); taken {
		r.duplicates.Add(1)
	}
	return h, nil
}

func (r *run) churn(ctx context.Context, _ int) error {
	h, err := r.allocate(ctx)
	if err != nil {
		return err
	}
	// First, since the next holder's answer may overtake the release's.
	r.held.CompareAndDelete(h.address, h.owner)
	defer r.latencies.since(time.Now())
	answer, err := call(ctx, r, r.api.Release, &allotv1.ReleaseRequest{Space: r.space, Owner: h.owner})
	if err == nil && len(answer.GetReleased()) == 0 {
		r.lost.Add(1)
	}
	return err
}

func (r *run) lookup(ctx context.Context, h holding) error {
	defer r.latencies.since(time.Now())
	answer, err := call(ctx, r, r.api.Lookup, &allotv1.LookupRequest{Space: r.space, Address: h.address})
	if err != nil && connect.CodeOf(err) != connect.CodeNotFound {
		return err
	}
	if answer.GetAllocation().GetOwner() != h.owner {
		r.lost.Add(1)
	}
	return nil
}

// check counts what is held, but that the cluster does not list.
func (r *run) check(ctx context.Context) error {
	for page, err := range r.pages(ctx) {
		if err != nil {
			return err
		}
		for _, allocation := range page.GetAllocations() {
			r.held.CompareAndDelete(allocation.GetAddress(), allocation.GetOwner())
		}
	}
	for range r.held.Range {
		r.lost.Add(1)
	}
	return nil
}
