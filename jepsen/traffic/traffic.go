// Package traffic calls a cluster from many callers at once, through the public
// API alone, and records a history of what they were told.
//
// A workload decides what to ask. A caller decides how: through which node, how
// long to wait, whether to retry with the same requestId or leave the outcome
// open, and which answered writes to send again later. Besides the callers,
// readers are pinned to each node, so that one which is paused or cut off is
// still being read from while writes go on elsewhere. Watchers move from node to
// node, and record what they are sent. A driver, served from here, records what it
// is asked to grant and release.
//
// To add a workload, implement [workload] in a new file and list it in
// [workloads].
//
// No fault may hold a request up for more than 30 s: after that, a late copy of
// a write could outlive the cluster's memory of its requestId.
package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	defaultCallers = 40
	// One reader of each node reads locally, and the others linearizably.
	readersPerNode = 3
	readerPause    = 5 * time.Millisecond
)

// Node is one member's API.
type Node struct{ Name, URL string }

// Config describes the traffic. Only Nodes is required.
type Config struct {
	// Nodes returns the current nodes, which may change. It is called often, from
	// many goroutines.
	Nodes func() []Node
	// Seed fixes each caller's choices, though not how callers interleave.
	Seed uint64
	// Callers is how many make writes. The default is 40, and each workload gets
	// at least one.
	Callers int
	// Client is the template of every client. Endpoints and time-outs are replaced.
	Client client.Config
	// AdminToken replaces Client.Token for the set-up, the driver, the final state
	// hashes and the change logs, which need a cluster admin.
	AdminToken string
	// DriverHost is an address of this process that the nodes can reach. The traffic
	// serves a driver there. The default is 127.0.0.1.
	DriverHost string
}

// A workload is one way of using the API. Its methods, setup aside, are called
// from many goroutines.
type workload interface {
	// kinds declares every kind of operation that a run must include.
	kinds() []history.Kind
	// setup creates what the given number of callers need.
	setup(ctx context.Context, c *caller, callers int) error
	// step makes an operation or a few, as the caller with the given index.
	step(ctx context.Context, c *caller, index int)
	// read makes one read of something that has changed lately.
	read(ctx context.Context, c *caller, linearizable bool)
}

// refusals has, for each kind of operation, the reasons for which the cluster may refuse it.
type refusals map[string][]string

func (r refusals) of(workload string) (kinds []history.Kind) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		kinds = append(kinds, history.Kind{Workload: workload, Name: name, Refusals: r[name]})
	}
	return kinds
}

// reads declares each kind of read at both consistencies. A local one may also be refused for
// the further reasons, by a node that has yet to hear of something.
func (r refusals) reads(workload string, behind ...string) (kinds []history.Kind) {
	for _, k := range r.of(workload) {
		kinds = append(kinds, history.Kind{Workload: workload, Name: k.Name + "-linearizable", Refusals: k.Refusals},
			history.Kind{Workload: workload, Name: k.Name + "-local", Refusals: slices.Concat(k.Refusals, behind)})
	}
	return kinds
}

// A share is a workload with its part of the callers.
type share struct {
	workload
	weight int
}

func workloads(driverURL string) []share {
	return []share{
		{workload: &recycling{}, weight: 6},
		{workload: &ledger{}, weight: 1},
		{workload: &planning{}, weight: 4},
		{workload: &lifecycle{}, weight: 2},
		{workload: &pools{driverURL: driverURL}, weight: 3},
		{workload: &reshaping{}, weight: 3},
		{workload: &numbers{}, weight: 1},
	}
}

// Traffic is a set of running callers.
type Traffic struct {
	config Config
	began  time.Time
	nodes  *directory
	driver *driver
	shares []share
	// prefix keeps requestIds apart from those of any other run.
	prefix string

	lastID, acknowledged atomic.Int64
	stopping             atomic.Bool
	cancel               context.CancelFunc
	running              sync.WaitGroup
	callers              []*caller

	// The watchers outlast the callers.
	watchers     []*watcher
	watching     sync.WaitGroup
	stopWatchers context.CancelFunc
}

// Start creates the workloads' subnets in an empty space, within ctx. It then
// calls the cluster until Stop, which must be called once.
func Start(ctx context.Context, config Config) (*Traffic, error) {
	if config.Nodes == nil || len(config.Nodes()) == 0 {
		return nil, errors.New("traffic has no node to call: set Config.Nodes")
	}
	t := &Traffic{config: config, began: time.Now(), prefix: fmt.Sprintf("%x-", rand.Uint32())}
	var err error
	if t.driver, err = serveDriver(ctx, cmp.Or(config.DriverHost, "127.0.0.1"), config.Seed, t.now); err != nil {
		return nil, err
	}
	t.shares = workloads(t.driver.url)
	t.nodes = &directory{config: config, members: map[Node]*member{}}
	total := 0
	for _, s := range t.shares {
		total += s.weight
	}
	callersOf := func(s share) int { return max(1, cmp.Or(config.Callers, defaultCallers)*s.weight/total) }

	admin := t.newCaller()
	admin.admin = true
	err = keepAllChanges(ctx, admin)
	for i := 0; i < len(t.shares) && err == nil; i++ {
		err = t.shares[i].setup(ctx, admin, callersOf(t.shares[i]))
	}
	if err != nil {
		t.nodes.close()
		t.driver.close()
		return nil, fmt.Errorf("set up the traffic: %w", err)
	}

	ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.startWatchers(ctx)
	for _, s := range t.shares {
		for index := range callersOf(s) {
			c := t.newCaller()
			c.failsOver = index%4 == 1
			t.repeat(c, func() {
				c.sendDuplicates(ctx)
				s.step(ctx, c, index)
			})
		}
	}
	// The spare set of readers covers a node that joins later.
	for index := range readersPerNode * (len(config.Nodes()) + 1) {
		c := t.newCaller()
		t.repeat(c, func() {
			wait.Sleep(ctx, readerPause)
			if nodes := config.Nodes(); index/readersPerNode < len(nodes) {
				c.pinned = &nodes[index/readersPerNode]
				t.shares[c.rand.IntN(len(t.shares))].read(ctx, c, index%readersPerNode != 0)
			}
		})
	}
	return t, nil
}

func (t *Traffic) newCaller() *caller {
	id := len(t.callers)
	c := &caller{traffic: t, id: int32(id), rand: rand.New(rand.NewPCG(t.config.Seed, uint64(id)))}
	t.callers = append(t.callers, c)
	return c
}

func (t *Traffic) repeat(c *caller, step func()) {
	t.running.Go(func() {
		defer c.close()
		for !t.stopping.Load() {
			step()
		}
	})
}

func (t *Traffic) now() time.Duration { return time.Since(t.began) }

// Acknowledged counts the operations that have had a decided answer so far.
func (t *Traffic) Acknowledged() int64 { return t.acknowledged.Load() }

// Stop ends the callers, lets leases and cooldowns run out and reads the final state and change
// log of every node, so the cluster should be whole by then. A node that cannot be read
// is a finding, which the history records. If ctx ends first, the history comes with an error.
func (t *Traffic) Stop(ctx context.Context) (*history.History, error) {
	defer t.driver.close()
	defer t.nodes.close()
	defer t.cancel()
	t.stopping.Store(true)
	defer context.AfterFunc(ctx, t.cancel)()
	t.running.Wait()
	awaitExpiry(ctx, t.newCaller())

	h := &history.History{Began: t.began}
	h.Pools = t.finishPools(ctx, func() { h.Final = t.readFinal(ctx) })
	watches := t.finishWatches(ctx, h.Final[0].Revision)
	h.Lifecycle, h.ReshapeWatches = &history.Lifecycle{Racks: racks(), Watches: watches[lifecycleName]}, watches[reshapingName]
	h.ChangeLogs = t.readLogs(ctx, h.Final[0].Revision)
	for _, s := range t.shares {
		h.Kinds = append(h.Kinds, s.kinds()...)
	}
	var ops []*history.Op
	for _, c := range t.callers {
		ops, c.ops = append(ops, c.ops...), nil
	}
	slices.SortFunc(ops, func(a, b *history.Op) int { return cmp.Compare(a.Start, b.Start) })
	h.Ops = make([]history.Op, len(ops))
	for i, op := range ops {
		h.Ops[i] = *op
	}
	if err := ctx.Err(); err != nil {
		return h, fmt.Errorf("read the final state: %w", err)
	}
	return h, nil
}
