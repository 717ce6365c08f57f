package backups

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/fsm"
)

const (
	// flushInterval is the least time between pieces, and between attempts to write one.
	flushInterval    = 500 * time.Millisecond
	joinPollInterval = 20 * time.Millisecond
	// logInterval is the least time between two log lines about one kind of failure.
	logInterval = time.Minute
)

// Node is what an archiver needs of a cluster.Node.
type Node interface {
	backup.Node
	HasCaughtUp() bool
	ReadLinearizable(context.Context) error
	Cut() cluster.Cut
	Changes() *changelog.Log
}

// Config says where the archive is, how often it gets a backup, and how many stay.
type Config struct {
	Store Store
	// Interval is at least a second, and Keep at least 1.
	Interval time.Duration
	Keep     int
}

// An Archiver writes what one node applies into an archive, whoever leads. Its files are a series that is whole by
// itself, so nodes may share an archive and need not agree on anything.
//
// One goroutine writes pieces. Another tends the series, so that a large backup holds up no piece: see tend.go.
type Archiver struct {
	config Config
	log    *slog.Logger
	queue  queue
	// untidy asks for the series to be tended.
	untidy        chan struct{}
	closing, done chan struct{}
	cancel        context.CancelFunc

	node    Node
	machine *fsm.Machine
	// series has the cluster, the node and the store of every file.
	series file
	// handled is the index up to which entries are written, or will never be.
	handled atomic.Uint64
	// refused is set while the archive is known to be another cluster's.
	refused atomic.Bool

	lastSuccess prometheus.Gauge
	failures    prometheus.Counter

	mu sync.Mutex
	// holeSince is set while the series lacks entries that no backup makes up for. The last of them is holeEnd.
	holeSince time.Time
	holeEnd   uint64
	logged    map[string]time.Time
}

// NewArchiver returns one that takes entries but does not write yet, and registers its metrics.
func NewArchiver(config Config, log *slog.Logger, registry prometheus.Registerer) *Archiver {
	add := promauto.With(registry)
	a := &Archiver{
		config: config, log: log, queue: queue{limit: maxQueueBytes, added: make(chan struct{}, 1)}, logged: map[string]time.Time{},
		untidy: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		lastSuccess: add.NewGauge(prometheus.GaugeOpts{
			Name: "allot_backup_last_success_timestamp_seconds",
			Help: "When a scheduled backup that is not stale was last made, or was found to be current; 0 if never.",
		}),
		failures: add.NewCounter(prometheus.CounterOpts{
			Name: "allot_backup_failures_total", Help: "Attempts to write, verify or prune the archive that failed.",
		}),
	}
	add.NewGauge(prometheus.GaugeOpts{
		Name: "allot_backup_interval_seconds", Help: "The time between scheduled backups.",
	}).Set(config.Interval.Seconds())
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "allot_archive_lag_seconds",
		Help: "How long ago this node applied the oldest entry that its archive cannot restore; 0 if none.",
	}, func() float64 { return a.lag().Seconds() })
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "allot_archive_refused", Help: "1 while the archive is another cluster's, so that this node writes nothing there.",
	}, func() float64 { return map[bool]float64{true: 1}[a.refused.Load()] })
	return a
}

// Add is for [cluster.Config.OnApplied]. It never waits for the archive.
func (a *Archiver) Add(entry cluster.Applied) { a.queue.add(entry) }

// Start begins to write, once the node is in a cluster. The caller must call [Archiver.Close].
func (a *Archiver) Start(node Node, machine *fsm.Machine) {
	ctx, cancel := context.WithCancel(context.Background())
	a.node, a.machine, a.cancel = node, machine, cancel
	go a.run(ctx)
}

// Close writes the entries that wait. If ctx ends first it gives up on them, and on a store that hangs.
func (a *Archiver) Close(ctx context.Context) {
	close(a.closing)
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	if a.cancel(); a.lag() > 0 {
		a.log.Warn("the archive lacks the last entries that this node applied", "archive", a.config.Store.String(), "lag", a.lag())
	}
}

func (a *Archiver) run(ctx context.Context) {
	defer close(a.done)
	open, stop := context.WithCancel(ctx)
	var tending sync.WaitGroup
	defer tending.Wait()
	defer stop()
	tending.Go(func() {
		select {
		case <-a.closing:
			stop()
		case <-open.Done():
		}
	})

	for a.node.ClusterID() == "" {
		if wait.Sleep(open, joinPollInterval) != nil {
			return
		}
	}
	a.series = file{cluster: a.node.ClusterID(), node: a.node.Name(), store: a.config.Store}
	for a.failed(ctx, "open the archive", a.open(ctx)) {
		if wait.Sleep(open, flushInterval) != nil {
			return
		}
	}
	tending.Go(func() { (&tender{Archiver: a}).run(open) })

	for pieces, failing := 0, false; ; {
		began, last := time.Now(), open.Err() != nil
		written, err := a.flush(ctx, failing || a.refused.Load())
		if pieces += written; pieces >= mergePieces || failing && err == nil {
			pieces = 0
			signal(a.untidy)
		}
		if failing = a.failed(ctx, "archive entries", err); last {
			return
		}
		if wait.Sleep(open, flushInterval-time.Since(began)) == nil && !failing {
			select {
			case <-a.queue.added:
			case <-open.Done():
			}
		}
	}
}

func (a *Archiver) claim(ctx context.Context) error {
	err := claim(ctx, a.config.Store, a.series.cluster)
	if err == nil || errors.Is(err, errRefused) {
		a.refused.Store(err != nil)
	}
	return err
}

// open finds where an earlier run left off. After a restart the node applies some entries again.
func (a *Archiver) open(ctx context.Context) error {
	if err := a.claim(ctx); err != nil {
		return err
	}
	sizes, err := a.config.Store.List(ctx)
	for name := range sizes {
		if f, ours := a.parse(name); ours && f.piece {
			a.handled.Store(max(f.index, a.handled.Load()))
		} else if isUnfinished(name, a.series) {
			_ = a.config.Store.Delete(ctx, name) // This is no reason to go without an archive.
		}
	}
	return err
}

func (a *Archiver) parse(name string) (f file, ours bool) {
	f, ok := parseName(name)
	f.store = a.config.Store
	return f, ok && f.cluster == a.series.cluster && f.node == a.series.node
}

// flush writes the entries that were applied before it began. If the archive is in doubt, it first asks whose that is.
func (a *Archiver) flush(ctx context.Context, inDoubt bool) (pieces int, err error) {
	if inDoubt {
		if err := a.claim(ctx); err != nil {
			return 0, err
		}
	}
	for began := time.Now(); ; {
		run, since := a.queue.next(a.handled.Load())
		if run == nil || pieces > 0 && since.After(began) {
			return pieces, nil
		}
		missing := run[0].After
		if run[0].Data == nil {
			missing = run[0].Index
		} else if err := writePiece(ctx, a.series, run); err != nil {
			return pieces, err
		} else {
			pieces++
		}
		hole := missing > a.handled.Load()
		if hole {
			a.noteHole(since, missing)
		}
		if a.handled.Store(run[len(run)-1].Index); hole {
			signal(a.untidy)
		}
	}
}

func (a *Archiver) noteHole(since time.Time, end uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holeEnd = max(a.holeEnd, end); a.holeSince.IsZero() {
		a.holeSince = since
	}
}

// noteWhole says that the series can restore the state at an index.
func (a *Archiver) noteWhole(index uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if index >= a.holeEnd {
		a.holeSince = time.Time{}
	}
}

func (a *Archiver) lag() time.Duration {
	since := a.queue.oldest(a.handled.Load())
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.holeSince.IsZero() {
		since = a.holeSince
	}
	if since.IsZero() {
		return 0
	}
	return time.Since(since)
}

// failed reports whether there is an error, which it counts. It logs when a job begins to fail, now and then while it does, and its end.
func (a *Archiver) failed(ctx context.Context, job string, err error) bool {
	if ctx.Err() != nil {
		return err != nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	last, failing := a.logged[job]
	if err == nil {
		if delete(a.logged, job); failing {
			a.log.Info("the archive works again", "archive", a.config.Store.String(), "job", job)
		}
		return false
	}
	if a.failures.Inc(); !failing || time.Since(last) >= logInterval {
		a.logged[job] = time.Now()
		a.log.Error("the archive fails; writes go on, and it is tried again", "archive", a.config.Store.String(), "job", job, "error", err)
	}
	return true
}
