package call

import (
	"context"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// A log entry gives each tenant an allowance, and defers the commands that come after it is spent.
// This file sends those again, so that a large job goes in steps between which others run.

// maxStepBytes keeps a log entry small, since others wait while it is sent and synced.
const maxStepBytes = 256 << 10

// outcome is what became of one command. It is zero for one that has yet to run.
type outcome struct {
	result *command.Result
	Err    error
}

// Propose commits commands in order. If it fails, the error is about all of them.
// It stops after one that has more steps to go, for its caller to take those first.
func (c *Call) Propose(ctx context.Context, commands [][]byte) ([]outcome, error) {
	j := job{Call: c, party: c.Scope.Tenant, commands: commands, outcomes: make([]outcome, len(commands)), window: len(commands)}
	if c.Origin.Operator {
		j.party = ""
	}
	j.open = make([]int, len(commands))
	for i := range j.open {
		j.open[i] = i
	}
	if err := j.step(ctx); err != nil {
		return nil, err
	}
	if j.done() {
		return j.outcomes, nil
	}

	// If all calls of a tenant sent theirs again at once, most would be deferred again, and logged many times.
	unlock, err := c.Backend.deferred.Lock(ctx, c.Scope.Tenant)
	if err == nil {
		defer unlock()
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
	f := *apierr.Classify(err)
	f.MaybeApplied = true // Forwarding may have sent a second copy, whose outcome nobody saw.
	return outcome{Err: &f}
}

// job is one call's commands on their way through the log.
type job struct {
	*Call
	party    string
	commands [][]byte
	outcomes []outcome
	// open has the indexes of those without an outcome. Once one of a tenant's is deferred, so are
	// all after it, and that keeps them in order.
	open []int
	// window is how many to send next: twice what ran last, so that few are logged in vain.
	window int
	// paused says that the last command to run has more steps to go.
	paused bool
}

func (j *job) done() bool { return j.paused || len(j.open) == 0 }

func (j *job) step(ctx context.Context) error {
	if j.batch != nil && j.batch.replyBytes >= MaxBatchReplyBytes {
		return BatchTooLarge()
	}
	commands := make([][]byte, 0, min(j.window, len(j.open)))
	for size := 0; len(commands) < min(j.window, len(j.open)) && size < maxStepBytes; {
		commands = append(commands, j.commands[j.open[len(commands)]])
		size += len(commands[len(commands)-1])
	}
	sent := j.open[:len(commands)]
	encoded, err := j.Backend.Node.ProposeFor(ctx, j.party, commands)
	if err != nil {
		return err
	}
	var deferred []int
	for k, data := range encoded {
		o := &j.outcomes[sent[k]]
		switch o.result, o.Err = command.DecodeResult(data); {
		case o.Err != nil:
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

// optionBytes is what a reply takes beyond its outcome, which has each subnet's options only once.
func optionBytes(h record.Holdings) (bytes int) {
	for _, link := range h.All() {
		bytes += link.OptionBytes()
	}
	return bytes
}

// lockTimeout is how long a call waits for its turn behind the tenant's others.
const lockTimeout = 3 * time.Second

// TenantLocks lets one call of each tenant through at a time.
type TenantLocks struct {
	mu       sync.Mutex
	byTenant map[string]*tenantLock
}

type tenantLock struct {
	held  chan struct{}
	calls int
}

// Lock waits for the tenant's turn, but not for long.
func (all *TenantLocks) Lock(ctx context.Context, tenant string) (unlock func(), err error) {
	t := all.count(tenant, 1)
	select {
	case t.held <- struct{}{}:
		return func() {
			<-t.held
			all.count(tenant, -1)
		}, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(lockTimeout):
		err = apierr.New(connect.CodeResourceExhausted, record.ReasonOverloaded,
			"tenant %q has too many large writes under way; retry shortly", tenant)
	}
	all.count(tenant, -1)
	return nil, err
}

func (all *TenantLocks) count(tenant string, step int) *tenantLock {
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byTenant[tenant]
	if t == nil {
		if t = (&tenantLock{held: make(chan struct{}, 1)}); all.byTenant == nil {
			all.byTenant = map[string]*tenantLock{}
		}
		all.byTenant[tenant] = t
	}
	if t.calls += step; t.calls == 0 {
		delete(all.byTenant, tenant)
	}
	return t
}
