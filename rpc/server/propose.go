package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
)

// A log entry gives each tenant an allowance, and defers the commands that come after it is spent.
// This file sends those again, so that a large job goes in steps between which others run.

// deferralPatience is how long a call waits for its turn behind the tenant's other deferred ones.
const deferralPatience = 3 * time.Second

// maxStepBytes keeps a log entry small, since others wait while it is sent and synced.
const maxStepBytes = 256 << 10

// outcome is what became of one command. It is zero for one that has yet to run.
type outcome struct {
	result *fsm.Result
	err    error
}

// propose commits commands in order. If it fails, the error is about all of them.
// It stops after one that has more steps to go, for its caller to take those first.
func (c *call) propose(ctx context.Context, commands [][]byte) ([]outcome, error) {
	party := c.scope.Tenant
	if c.origin.limiter == c.server.operators {
		party = ""
	}
	j := job{node: c.server.node, party: party, commands: commands, outcomes: make([]outcome, len(commands)), window: len(commands)}
	j.batch = c.batch
	for i := range commands {
		j.open = append(j.open, i)
	}
	if err := j.step(ctx); err != nil {
		return nil, err
	}
	if j.done() {
		return j.outcomes, nil
	}

	leave, err := c.server.deferred.enter(ctx, c.scope.Tenant)
	if err == nil {
		defer leave()
	}
	for err == nil && !j.done() {
		err = j.step(ctx)
	}
	if err != nil {
		for _, i := range j.open {
			j.outcomes[i] = abandoned(err)
		}
	}
	return j.outcomes, nil
}

// abandoned is the outcome of a deferred command that is not sent again.
func abandoned(err error) outcome {
	f := *classify(err)
	f.maybeApplied = true // Forwarding may have sent a second copy, whose outcome nobody saw.
	return outcome{err: &f}
}

// job is one call's commands on their way through the log.
type job struct {
	node     *cluster.Node
	party    string
	commands [][]byte
	outcomes []outcome
	// open has the indexes of those without an outcome. Once one of a tenant's is deferred, so are
	// all after it, and that keeps them in order.
	open []int
	// window is how many to send next: twice what ran last, so that few are logged in vain.
	window int
	// batch is nil for any other call.
	batch *batch
	// paused says that the last command to run has more steps to go.
	paused bool
}

func (j *job) done() bool { return j.paused || len(j.open) == 0 }

func (j *job) step(ctx context.Context) error {
	if j.batch != nil && j.batch.replyBytes >= maxBatchReplyBytes {
		return batchTooLarge()
	}
	var commands [][]byte
	for size := 0; len(commands) < min(j.window, len(j.open)) && size < maxStepBytes; {
		commands = append(commands, j.commands[j.open[len(commands)]])
		size += len(commands[len(commands)-1])
	}
	sent := j.open[:len(commands)]
	encoded, err := j.node.ProposeFor(ctx, j.party, commands)
	if err != nil {
		return err
	}
	var deferred []int
	for k, data := range encoded {
		o := &j.outcomes[sent[k]]
		switch o.result, o.err = fsm.DecodeResult(data); {
		case o.err != nil:
		case o.result.Deferred:
			deferred, *o = append(deferred, sent[k]), outcome{}
		default:
			if j.paused = j.paused || o.result.More; j.batch != nil {
				j.batch.replyBytes += len(data) + optionBytes(o.result.Holdings)
			}
		}
	}
	j.open, j.window = append(deferred, j.open[len(sent):]...), max(1, 2*(len(sent)-len(deferred)))
	return nil
}

func batchTooLarge() *failure {
	return fail(connect.CodeResourceExhausted, "OVERLOADED",
		"the replies to the operations before this one take %d MiB, which is all that a batch has; send it in another", maxBatchReplyBytes>>20)
}

// optionBytes is what a reply takes beyond its outcome, which has each subnet's options only once.
func optionBytes(h fsm.Holdings) (bytes int) {
	for _, link := range h.All() {
		bytes += link.OptionBytes()
	}
	return bytes
}

// writeInSteps repeats an operation for as long as its result says that there is more to do.
// first is the result of the write that began the job. Each step has a requestId of its own, so a
// repeat of the call does no step twice.
func (c *call) writeInSteps(ctx context.Context, req writeRequest, op fsm.Operation, first *fsm.Result, each func(*fsm.Result)) error {
	c.batch = nil // The replies of the steps are no part of its own.
	for step, more := 1, first.More; more; step++ {
		caller := c.caller(req)
		caller.RequestID = fmt.Sprintf("%s\n%d", caller.RequestID, step) // No caller's id has a line break.
		result, err := c.settle(c.commit(ctx, fsm.Command{Caller: caller, Operation: op}.Encode()))
		if err != nil {
			f := *classify(err)
			f.message, f.maybeApplied = "a part is done, so repeat the call for the rest: "+f.message, true
			return &f
		}
		each(result)
		more = result.More
	}
	return nil
}

// turnstiles lets one call of each tenant through at a time. If all sent their deferred commands
// again at once, most would be deferred again, and logged many times.
type turnstiles struct {
	mu       sync.Mutex
	byTenant map[string]*turnstile
}

type turnstile struct {
	inside chan struct{}
	calls  int
}

func (all *turnstiles) enter(ctx context.Context, tenant string) (leave func(), err error) {
	t := all.count(tenant, 1)
	select {
	case t.inside <- struct{}{}:
		return func() {
			<-t.inside
			all.count(tenant, -1)
		}, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(deferralPatience):
		err = fail(connect.CodeResourceExhausted, "OVERLOADED", "tenant %q has too many large writes under way; retry shortly", tenant)
	}
	all.count(tenant, -1)
	return nil, err
}

func (all *turnstiles) count(tenant string, step int) *turnstile {
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byTenant[tenant]
	if t == nil {
		if t = (&turnstile{inside: make(chan struct{}, 1)}); all.byTenant == nil {
			all.byTenant = map[string]*turnstile{}
		}
		all.byTenant[tenant] = t
	}
	if t.calls += step; t.calls == 0 {
		delete(all.byTenant, tenant)
	}
	return t
}
