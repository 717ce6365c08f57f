// Package dnsmasq is the back end for sites that keep their own dnsmasq. It lists a
// space, follows its changes, and keeps dnsmasq's host, option and name files in step.
// It never learns what dnsmasq has leased, so it has the cluster allow for all that it may lease.
package dnsmasq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// retryPause comes between two lists, and between two tries at publishing.
const retryPause = time.Second

// Config is the back end's settings, and a [backend.Backend].
type Config struct {
	// Dir is the absolute path of the directory for the files.
	Dir string
	// PIDFile is where dnsmasq writes its process id.
	PIDFile string
	// Serve has networks and subnets, by name or CIDR. Empty means the whole space.
	Serve []string
	// Domain completes a hostname that has no dot.
	Domain string
	// LeaseTime is for subnets that set none.
	LeaseTime time.Duration
	// Interval is the least time between two reloads.
	Interval time.Duration
}

func (c Config) Run(ctx context.Context, env backend.Env) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil { //nolint:gosec // dnsmasq reads it as another user.
		return err
	}
	return newSyncer(c, env, env.Client, func() error { return sendSIGHUP(c.PIDFile) }).run(ctx)
}

// syncer follows, marks and publishes in a goroutine each, so that a burst of
// changes costs one reload and a slow disk does not hold up the watch.
type syncer struct {
	config        Config
	cluster       Cluster
	tenant, space string
	log           *slog.Logger
	ready         func()
	metrics       *metrics
	publisher     *publisher

	mu       sync.Mutex
	mirror   *mirror // the latest consistent one
	marks    marks
	names    *listwatch.Names
	absorbed map[string]*lease.Subnet
	changed  chan struct{} // holds a token while the files may lag the mirror or the marks
	unmarked chan struct{} // holds a token while the marks may lag the mirror
}

func newSyncer(config Config, env backend.Env, cluster Cluster, reload func() error) *syncer {
	s := &syncer{
		config: config, cluster: cluster, tenant: env.Tenant, space: env.Space, log: env.Logger, ready: env.Ready,
		metrics: newMetrics(env.Metrics), marks: marks{}, changed: make(chan struct{}, 1), unmarked: make(chan struct{}, 1),
		names: listwatch.NewNames(env.Logger, config.Serve), absorbed: map[string]*lease.Subnet{},
	}
	s.publisher = &publisher{dir: config.Dir, log: env.Logger, reload: func() error {
		err := reload()
		if err == nil {
			s.metrics.reloads.Inc()
		}
		return err
	}}
	return s
}

func (s *syncer) run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.keepFollowing(running) })
	group.Go(func() error {
		if err := s.start(running); err != nil {
			return err
		}
		group.Go(func() error { return s.keepMarking(running) })
		return s.keepPublishing(running)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *syncer) keepFollowing(ctx context.Context) error {
	for {
		err := s.follow(ctx)
		if ctx.Err() != nil || !listwatch.Transient(err) {
			return err
		}
		s.log.Warn("listing again; the files follow no change meanwhile", "cause", err)
		if err := wait.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// follow lists, and applies changes until it fails.
func (s *syncer) follow(ctx context.Context) error {
	m, err := list(ctx, s.cluster, s.tenant, s.space)
	if err != nil {
		return err
	}
	m.names, m.absorbed = s.names, s.absorbed
	s.metrics.lists.Inc()
	request := &allotv1.WatchRequest{AfterRevision: new(m.position), Kinds: []allotv1.EventKind{
		allotv1.EventKind_EVENT_KIND_SUBNET, allotv1.EventKind_EVENT_KIND_ALLOCATION, allotv1.EventKind_EVENT_KIND_RESERVATION,
	}}
	for message, err := range s.cluster.Follow(ctx, request) {
		if err != nil {
			return fmt.Errorf("watch: %w", err)
		}
		s.mu.Lock()
		if edited := m.apply(message); m.consistent() && (s.mirror != m || edited) {
			s.mirror = m
			notify(s.changed)
			notify(s.unmarked)
		}
		s.mu.Unlock()
		if !message.GetHeader().GetStale() {
			s.metrics.heard.SetToCurrentTime()
		}
	}
	return errors.New("the watch ended without a reason")
}

func notify(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// await returns after a notification, or when it is time for a look anyway.
func await(ctx context.Context, wake chan struct{}) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-wake:
	case <-time.After(checkEvery):
	}
	return nil
}

// start waits for the first mirror, and marks its hosts before the files are touched: what an
// earlier run has covered is not known, and its machines must not lose their lines meanwhile.
func (s *syncer) start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.unmarked:
	}
	s.mu.Lock()
	r, writes := render(s.mirror, s.config, fullLeases), s.mirror.writes
	s.mu.Unlock()
	// At the start such a name is a slip, which would take running machines out of the
	// files. Later it means that a subnet was deleted, and the files must follow.
	if len(r.unmatched) > 0 {
		return fmt.Errorf("--serve %q is no subnet of this space, nor a network that has one; the files are unchanged", r.unmatched[0])
	}
	if err := checkOrigin(s.config.Dir, r); err != nil {
		return err
	}
	if !writes {
		return checkReadOnly(r)
	}
	return s.markAll(ctx, listwatch.Transient)
}

func (s *syncer) keepPublishing(ctx context.Context) error {
	var lastFailure string
	for {
		if err := await(ctx, s.changed); err != nil {
			return err
		}
		s.mu.Lock()
		r := render(s.mirror, s.config, s.marks.leaseLimit(s.mirror, time.Now()))
		s.mu.Unlock()
		s.metrics.uncovered.Set(float64(r.uncovered))
		s.metrics.warnings.Set(float64(len(r.warnings)))

		pause := s.config.Interval
		if err := s.publisher.publish(r); err != nil {
			if err.Error() != lastFailure {
				s.log.Warn("dnsmasq is not up to date; trying until it is", "error", err)
			}
			lastFailure, pause = err.Error(), max(pause, retryPause)
			s.metrics.failures.Inc()
			notify(s.changed)
		} else {
			if lastFailure != "" {
				s.log.Info("dnsmasq is up to date")
			}
			lastFailure = ""
			s.ready()
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// maxDir leaves room on a line for a setting's name, even if every byte is escaped.
const maxDir = 400

func Command(run backend.Runner) *cobra.Command {
	var config Config
	cmd := &cobra.Command{
		Use:   "dnsmasq --dir DIR --pid-file FILE",
		Short: "Keep the files of a dnsmasq in step with the cluster",
		Long: `Keep the files of a dnsmasq in step with the cluster.

Add "conf-file=DIR/` + confFile + `" to dnsmasq's configuration. dnsmasq then gives each MAC the
address that is allocated or reserved for it, and resolves the hostnames of allocations.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Dir == "" || config.PIDFile == "" {
				return errors.New("--dir and --pid-file are required")
			}
			if config.Dir, err = filepath.Abs(config.Dir); err != nil {
				return err
			}
			if err := config.check(); err != nil {
				return err
			}
			return run(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "dir", "", "the `directory` to write the files in, which should hold nothing else")
	flags.StringVar(&config.PIDFile, "pid-file", "", "the `file` that dnsmasq writes its process id to")
	flags.StringSliceVar(&config.Serve, "serve", nil, "only these networks and subnets, by `name` or CIDR (default: the whole space)")
	flags.StringVar(&config.Domain, "domain", "allot.internal", "the `domain` of hostnames that have no dot")
	flags.Var(duration.Flag(&config.LeaseTime, time.Hour), "lease-time", "how long a lease lasts, in subnets that do not say")
	flags.Var(duration.Flag(&config.Interval, time.Second), "reload-interval", "the least time between two reloads")
	return cmd
}

func (c Config) check() error {
	switch _, quotable := quote(c.Dir); {
	case !quotable || len(c.Dir) > maxDir:
		return fmt.Errorf("--dir must have no control characters, and at most %d bytes", maxDir)
	case !isName(c.Domain):
		return fmt.Errorf("--domain %q is no DNS name; write one like cloud.example.com", c.Domain)
	case c.LeaseTime < minLeaseTime || c.LeaseTime > lease.MaxLeaseTime:
		return fmt.Errorf("--lease-time %s is out of range: give from %s, which is dnsmasq's least, to a year", c.LeaseTime, minLeaseTime)
	case slices.Contains(c.Serve, ""): // It would match every subnet that is on no network.
		return errors.New("--serve has an empty name")
	}
	return nil
}
