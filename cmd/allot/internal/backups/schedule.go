package backups

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/fsm"
)

const (
	retryInterval    = time.Minute
	joinPollInterval = 100 * time.Millisecond
)

// Node is what a schedule needs of a cluster.Node.
type Node interface {
	Name() string
	Version() string
	ClusterID() string
	HasCaughtUp() bool
	ReadLinearizable(context.Context) error
}

// Config says where backups go, how often, and how many stay.
type Config struct {
	Dir string
	// Interval is at least a second, and Keep at least 1.
	Interval time.Duration
	Keep     int
}

// Prepare creates the directory, and fails unless files can be written there.
func (c Config) Prepare() error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(c.Dir, ".probe-")
	if err != nil {
		return err
	}
	defer probe.Close()
	return os.Remove(probe.Name())
}

// A Schedule saves one node's state to a directory at intervals, and deletes old backups.
//
// A backup is confirmed if a quorum vouched that the node was up to date, and
// stale otherwise. A stale one is better than none, but may hold less than an
// older one, so it never displaces a confirmed backup nor resets the schedule.
// A node that has not caught up since it started saves neither.
type Schedule struct {
	config      Config
	node        Node
	machine     *fsm.Machine
	log         *slog.Logger
	lastSuccess prometheus.Gauge
	failures    prometheus.Counter

	series series
	// The times of the latest backup of each kind. They are remembered, so files
	// may be moved away without bringing the next backup forward.
	confirmed, stale time.Time
}

// NewSchedule returns a schedule that is not running yet, and registers its metrics.
func NewSchedule(config Config, node Node, machine *fsm.Machine, log *slog.Logger, registry prometheus.Registerer) *Schedule {
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "allot_backup_interval_seconds", Help: "The time between scheduled backups.",
	}).Set(config.Interval.Seconds())
	return &Schedule{
		config: config, node: node, machine: machine, log: log,
		lastSuccess: add.NewGauge(prometheus.GaugeOpts{
			Name: "allot_backup_last_success_timestamp_seconds",
			Help: "When the latest scheduled backup that is not stale was made; 0 if none was.",
		}),
		failures: add.NewCounter(prometheus.CounterOpts{
			Name: "allot_backup_failures_total", Help: "Scheduled backups that could not be written, verified or pruned.",
		}),
	}
}

// Run makes backups until ctx ends. The first is due an interval after the newest
// one in the directory, so restarts do not put it off.
func (s *Schedule) Run(ctx context.Context) {
	for s.node.ClusterID() == "" {
		if wait.Sleep(ctx, joinPollInterval) != nil {
			return
		}
	}
	s.series = newSeries(s.config.Dir, s.node.ClusterID(), s.node.Name())
	files, err := s.series.list(time.Now())
	s.report(ctx, err)
	for _, f := range files {
		s.remember(f)
	}
	for pause := s.untilDue(s.confirmed); wait.Sleep(ctx, pause) == nil; {
		s.report(ctx, s.save(ctx))
		if pause = s.untilDue(s.confirmed); pause == 0 {
			pause = min(retryInterval, s.config.Interval)
		}
	}
}

func (s *Schedule) untilDue(last time.Time) time.Duration {
	return max(0, s.config.Interval-time.Since(last))
}

func (s *Schedule) remember(f entry) {
	if f.stale {
		s.stale = f.time
		return
	}
	s.confirmed = f.time
	s.lastSuccess.Set(float64(f.time.Unix()))
}

func (s *Schedule) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.failures.Inc()
		s.log.Error("scheduled backup failed", "dir", s.config.Dir, "error", err)
	}
}

func (s *Schedule) save(ctx context.Context) error {
	unconfirmed := s.node.ReadLinearizable(ctx)
	if unconfirmed != nil && !s.node.HasCaughtUp() {
		s.log.Warn("no backup was saved, since this node has not caught up since it started", "cause", unconfirmed)
		return nil
	}
	if unconfirmed != nil && (s.untilDue(s.stale) > 0 || s.machine.Revision() == 0) {
		return nil
	}
	state := s.machine.Freeze()
	f := entry{time: time.Now(), stale: unconfirmed != nil}
	origin := backup.Origin{ClusterID: s.node.ClusterID(), Node: s.node.Name(), Version: s.node.Version(), Time: f.time, Stale: f.stale}
	if err := s.series.write(ctx, f, origin, state); err != nil {
		return err
	}
	s.remember(f)
	if f.stale {
		s.log.Warn("saved a backup that may be stale", "file", s.series.path(f), "revision", state.Revision(), "cause", unconfirmed)
	} else {
		s.log.Info("saved a backup", "file", s.series.path(f), "revision", state.Revision())
	}
	if err := s.series.prune(f, s.config.Keep); err != nil {
		return fmt.Errorf("delete old backups: %w", err)
	}
	return nil
}
