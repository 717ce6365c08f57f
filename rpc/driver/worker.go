package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// releasesAtOnce leaves most of a driver's calls to requests that someone waits for.
	releasesAtOnce = maxCalls / 4
	releaseBatch   = 256
	// retryPause follows a failed release or commit.
	retryPause = time.Second
	warnEvery  = 10 * time.Second
)

// Worker makes a node's calls to drivers.
type Worker struct {
	node    *cluster.Node
	machine *fsm.Machine
	log     *slog.Logger

	mu     sync.Mutex
	links  map[string]*Link
	warned map[string]time.Time
}

// NewWorker returns a worker that does nothing until it is run.
func NewWorker(node *cluster.Node, machine *fsm.Machine, log *slog.Logger) *Worker {
	return &Worker{node: node, machine: machine, log: log, links: map[string]*Link{}, warned: map[string]time.Time{}}
}

// Run works whenever the node leads, until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	w.node.WhileLeading(ctx, w.lead)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.links {
		l.Close()
	}
}

// Link returns the way to a driver. It takes a record from the same state as the work that it is for, since by now
// its name may be another driver's.
func (w *Worker) Link(d *record.Driver) (*Link, error) {
	if err := w.node.CheckNotReplaced(); err != nil { // The grants are the successor's now.
		return nil, connect.NewError(connect.CodeFailedPrecondition, err)
	}
	if d == nil {
		return nil, errors.New("the driver was deleted")
	}
	if len(d.URLs) == 0 {
		return nil, connect.NewError(connect.CodeFailedPrecondition, errors.New(
			"this cluster is a clone, so the driver has no URL and the original's grants are safe; "+
				"`allot driver update` can give it another"))
	}
	lineage := w.Lineage()
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.links[d.Name]; old != nil && old.config.Revision == d.Revision && slices.Equal(old.lineage, lineage) {
		return old, nil
	} else if old != nil {
		old.Close()
	}
	l, err := Dial(d)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	l.lineage, w.links[d.Name] = lineage, l
	return l, nil
}

// Lineage returns the cluster's id, and then those of the clusters that it was restored from.
func (w *Worker) Lineage() []string {
	ids := []string{w.node.ClusterID()}
	if r := w.machine.LastRestore(); r != nil {
		for _, old := range r.Replaces {
			ids = append(ids, old.ClusterID)
		}
	}
	return ids
}

func (w *Worker) warn(driver, doing string, err error) {
	w.mu.Lock()
	due := time.Since(w.warned[driver+doing]) > warnEvery
	if due {
		w.warned[driver+doing] = time.Now()
	}
	w.mu.Unlock()
	if due {
		w.log.Warn("a call to a driver failed", "driver", driver, "call", doing, "error", fmt.Sprintf("%.500s", err.Error()))
	}
}

// task is an intent being served, or a driver being told of releases.
type task struct {
	done  chan struct{}
	calls []record.DriverCall
	// growth is the question that it puts for a growth rule, or nil. Its refusal is set once the task is done.
	growth  *record.DriverRequest
	refusal *record.Error
}

// growthAskedBy returns an intent's one open question, if that is for a growth rule.
func growthAskedBy(in *record.Intent) *record.DriverRequest {
	first := slices.IndexFunc(in.Calls, func(c record.DriverCall) bool { return c.Reply == nil })
	if first == len(in.Calls)-1 && first >= 0 && in.Calls[first].Request.For != (record.Grower{}) {
		return &in.Calls[first].Request
	}
	return nil
}

func (t *task) finished() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// conflictsWith reports whether both name one range. The later must wait, or its holder could be told
// that what it asked for twice is taken.
func (t *task) conflictsWith(in *record.Intent) bool {
	own, other := t.calls[0].Request, in.Calls[0].Request
	return own.Exact.IsValid() && own.Exact == other.Exact && own.Driver == other.Driver
}

func (w *Worker) lead(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	start := func(calls []record.DriverCall, work func(*task)) *task {
		t := &task{done: make(chan struct{}), calls: calls}
		tasks.Go(func() { defer close(t.done); work(t) })
		return t
	}
	serving, releasing := map[uint64]*task{}, map[string]*task{}
	// What is open at first, the last leader may have begun.
	for inherited := true; ctx.Err() == nil; inherited = false {
		var open []*record.Intent
		var pending []string
		var version uint64
		var paused bool
		drivers := map[string]*record.Driver{}
		w.machine.View(func(s *query.State) {
			open, pending, version = s.PendingDriverWork()
			paused = s.Paused
			for d := range s.Drivers.All() {
				drivers[d.Name] = d
			}
		})
		still := make(map[uint64]*task, len(open))
		for _, in := range open {
			if still[in.ID] = serving[in.ID]; still[in.ID] != nil {
				continue
			}
			var ahead []*task
			var asking *task
			growth, doubt := growthAskedBy(in), inherited
			for _, t := range still {
				if t != nil && t.conflictsWith(in) {
					ahead = append(ahead, t)
				}
				if t != nil && t.growth != nil && growth != nil && t.growth.For == growth.For && t.growth.Equals(growth) {
					asking = t
				}
			}
			if asking != nil {
				still[in.ID] = start(in.Calls, func(*task) { w.share(ctx, in, asking, doubt) })
				continue
			}
			still[in.ID] = start(in.Calls, func(t *task) { t.refusal = w.serve(ctx, in, drivers, ahead, doubt) })
			still[in.ID].growth = growth
		}
		serving = still
		// Until a restored cluster resumes, a lost write or the old cluster may be using what it takes to be free.
		for _, driver := range pending {
			if t := releasing[driver]; !paused && (t == nil || t.finished()) {
				releasing[driver] = start(nil, func(*task) { w.releaseAll(ctx, driver) })
			}
		}
		w.await(ctx, version, len(pending) > 0)
	}
}

// await returns when there is more to do. With poll it also returns after a while, for a
// release that fell due just as its driver's task ended.
func (w *Worker) await(ctx context.Context, version uint64, poll bool) {
	if poll {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, retryPause/4)
		defer cancel()
	}
	_ = w.machine.Await(ctx, func(s *query.State) bool { return s.DriverWorkVersion() != version }) // The caller looks again either way.
}

// share lets an intent have the outcome of another's call for the same growth. Otherwise each request that finds no room would
// take a prefix of its own.
func (w *Worker) share(ctx context.Context, in *record.Intent, asking *task, doubt bool) {
	<-asking.done
	reply := record.DriverReply{Refusal: asking.refusal, InDoubt: doubt}
	if reply.Refusal == nil {
		reply.Refusal = record.Unavailable.Errorf(record.ReasonDriverPending, "another request has asked the driver")
		reply.Shared = true
	}
	w.answer(ctx, &command.Answer{Intent: in.ID, Replies: []record.DriverReply{reply}})
}

// serve makes an intent's calls, and commits the replies. It returns the refusal of the first, if any.
func (w *Worker) serve(ctx context.Context, in *record.Intent, drivers map[string]*record.Driver, ahead []*task, doubt bool,
) *record.Error {
	open := slices.DeleteFunc(slices.Clone(in.Calls), func(c record.DriverCall) bool { return c.Reply != nil })
	answer := &command.Answer{Intent: in.ID, Replies: make([]record.DriverReply, len(open))}
	began := time.Now()
	var calls sync.WaitGroup
	for i := range open {
		calls.Go(func() {
			answer.Replies[i] = w.allocate(ctx, drivers[open[i].Request.Driver], &open[i], began, ahead)
			answer.Replies[i].InDoubt = answer.Replies[i].InDoubt || doubt
		})
	}
	calls.Wait()
	if w.answer(ctx, answer); len(open) == 0 {
		return nil
	}
	return answer.Replies[0].Refusal
}

func (w *Worker) answer(ctx context.Context, answer *command.Answer) {
	// A deposed leader's calls were cut short, so its replies must not reach the next one's log.
	for ctx.Err() == nil {
		result, err := w.commit(ctx, answer.Command())
		if err == nil && (result.Err == nil || result.Err.Reason != record.ReasonOverloaded) {
			return
		}
		dial.Sleep(ctx, retryPause)
	}
}

func (w *Worker) allocate(ctx context.Context, d *record.Driver, call *record.DriverCall, began time.Time, ahead []*task,
) (reply record.DriverReply) {
	l, err := w.Link(d)
	if err == nil {
		ctx, cancel := context.WithDeadline(ctx, began.Add(l.config.Timeout))
		defer cancel()
		for _, t := range ahead {
			select {
			case <-t.done:
			case <-ctx.Done():
			}
		}
		// A release is answered before its driver hears of it, and may be what stands in the way.
		var pending []*record.Grant
		w.machine.View(func(s *query.State) { pending = s.PendingReleases(call.Request.Driver, "", 1) })
		if len(pending) > 0 {
			pending = w.machine.Freeze().BlockingReleases(&call.Request, releasesAtOnce)
		}
		reply.Prefix, reply.InDoubt, err = l.Allocate(ctx, call)
		if len(pending) > 0 && takenOrFull(err) && len(w.release(ctx, l, pending)) > 0 {
			doubt := reply.InDoubt
			reply.Prefix, reply.InDoubt, err = l.Allocate(ctx, call)
			reply.InDoubt = reply.InDoubt || doubt
		}
	}
	if err != nil {
		if reply.Refusal = refusal(&call.Request, err); !takenOrFull(err) {
			w.warn(call.Request.Driver, "allocate", err)
		}
	}
	return reply
}

func takenOrFull(err error) bool {
	code := connect.CodeOf(err)
	return !transient(err) && (code == connect.CodeAlreadyExists || code == connect.CodeResourceExhausted)
}

// releaseAll returns once a driver has no pending releases. A key that keeps failing holds up no other.
func (w *Worker) releaseAll(ctx context.Context, driver string) {
	for after := ""; ctx.Err() == nil; {
		var pending []*record.Grant
		var d *record.Driver
		w.machine.View(func(s *query.State) {
			d, pending = s.DriverNamed(driver), s.PendingReleases(driver, after, releaseBatch)
		})
		if len(pending) == 0 && after == "" {
			return
		}
		if after = ""; len(pending) == releaseBatch {
			after = pending[len(pending)-1].Key
		}
		var keys []string
		l, err := w.Link(d)
		if err == nil {
			keys = w.release(ctx, l, pending)
		}
		if len(keys) > 0 {
			_, err = w.Do(ctx, Own("", &command.Released{Driver: driver, Keys: keys}))
		}
		if err != nil || len(keys) < len(pending) {
			dial.Sleep(ctx, retryPause)
		}
	}
}

// release returns the keys that the driver has confirmed. It stops if the driver is down.
func (w *Worker) release(ctx context.Context, l *Link, pending []*record.Grant) []string {
	keys := make([]string, len(pending))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(releasesAtOnce)
	for i, g := range pending {
		if ctx.Err() != nil {
			break
		}
		calls.Go(func() error {
			err := l.Release(ctx, g.Key, g.Subnet)
			if err == nil {
				keys[i] = g.Key
			} else if ctx.Err() == nil {
				w.warn(g.Driver, "release", err)
			}
			if unsent(err) {
				return err
			}
			return nil
		})
	}
	_ = calls.Wait() // It was logged.
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

func (w *Worker) commit(ctx context.Context, c command.Command) (*command.Result, error) {
	outcome, err := w.node.Propose(ctx, c.Encode())
	if err != nil {
		return nil, err
	}
	return command.DecodeResult(outcome)
}

// Do commits a command of the cluster's own, waits for any driver, and returns a refusal as an error.
func (w *Worker) Do(ctx context.Context, c command.Command) (*command.Result, error) {
	result, err := w.commit(ctx, c)
	if err == nil {
		result, err = w.Follow(ctx, result)
	}
	if err == nil && result.Err != nil {
		return nil, result.Err
	}
	return result, err
}

// Own returns a command that some part of the cluster sends by itself.
func Own(actor string, op command.Operation) command.Command {
	c := command.Internal(rand.Text(), op)
	c.Actor = actor
	return c
}

// Follow returns a command's last result, waiting for drivers if the one given names an intent.
func (w *Worker) Follow(ctx context.Context, result *command.Result) (_ *command.Result, err error) {
	for err == nil && result.Intent != 0 {
		result, err = w.machine.AwaitAnswer(ctx, result.Intent)
	}
	return result, err
}
