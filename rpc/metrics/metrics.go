// Package metrics is what one node tells Prometheus. Events are counted as they
// happen; all else is read from the node when it is scraped.
//
// Series that name tenants and their subnets have a registry of their own, so
// that a server can withhold them from a caller.
package metrics

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
)

// DefaultSubnets is how many of the fullest subnets a node reports unless told otherwise.
const DefaultSubnets = 100

const maxScrapes = 8

// latencyBuckets span a read from memory and a write that waits in vain for a quorum.
var latencyBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

type Set struct {
	general, tenants *prometheus.Registry
	calls            calls
	syncs, batches   prometheus.Histogram
}

// New returns a set that reports on no node yet, since a node needs
// [Set.ObserveSync] and [Set.ObserveBatch] in order to start.
func New() *Set {
	general := prometheus.NewRegistry()
	general.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(general)
	return &Set{
		general: general,
		tenants: prometheus.NewRegistry(),
		calls:   newCalls(add),
		syncs: add.NewHistogram(prometheus.HistogramOpts{
			Name: "allot_fsync_duration_seconds", Help: "Time that a durable write to the Raft log took.", Buckets: latencyBuckets,
		}),
		batches: add.NewHistogram(prometheus.HistogramOpts{
			Name: "allot_batch_commands", Help: "Commands in each log entry that this node proposed as the leader.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 13),
		}),
	}
}

// Attach makes the set report on a node, and on up to that many subnets. Call it once.
func (s *Set) Attach(node *cluster.Node, machine *fsm.Machine, subnets int) {
	s.general.MustRegister(nodeCollector(node, machine))
	if subnets > 0 {
		s.tenants.MustRegister(subnetCollector(node, machine, subnets))
	}
}

// Registerer takes further metrics. They must say nothing of any tenant.
func (s *Set) Registerer() prometheus.Registerer { return s.general }

// ObserveSync is for [cluster.Config.OnSync].
func (s *Set) ObserveSync(took time.Duration) { s.syncs.Observe(took.Seconds()) }

// ObserveBatch is for [cluster.Config.OnBatch]. An entry that only advances the
// clock is no batch.
func (s *Set) ObserveBatch(commands int) {
	if commands > 0 {
		s.batches.Observe(float64(commands))
	}
}

// Handler answers scrapes. Only a request that seesTenants accepts is given the
// series of subnets.
func (s *Set) Handler(log *slog.Logger, seesTenants func(*http.Request) bool) http.Handler {
	options := promhttp.HandlerOpts{
		ErrorLog:            slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapes,
	}
	general := promhttp.HandlerFor(s.general, options)
	all := promhttp.HandlerFor(prometheus.Gatherers{s.general, s.tenants}, options)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if seesTenants(r) {
			all.ServeHTTP(w, r)
		} else {
			general.ServeHTTP(w, r)
		}
	})
}
