// Package metrics is what one node tells Prometheus. Events are counted as they
// happen; all else is read from the node when it is scraped.
//
// Series that name tenants and their subnets have a registry of their own, so
// that a server can withhold them from a caller.
package metrics

import (
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/capacity"
)

// DefaultSubnets is how many of the fullest subnets a node reports unless told otherwise.
const DefaultSubnets = 100

const maxScrapes = 8

// latencyBuckets span a read from memory and a write that waits in vain for a quorum.
var latencyBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// Set is one node's metrics. It is safe for concurrent use.
type Set struct {
	general, tenants *prometheus.Registry
	calls            calls
	syncs, batches   prometheus.Histogram
	growth           *capacity.Tracker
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
	s.growth = capacity.NewTracker(node.Changes)
	if subnets > 0 {
		s.tenants.MustRegister(subnetCollector(node, machine, subnets), capacityCollector(node, machine, s.growth, subnets),
			regionCollector(node, machine))
	}
}

// Growth returns the node's tracker, so that calls and scrapes read the change log once between them. It is nil before [Set.Attach].
func (s *Set) Growth() *capacity.Tracker { return s.growth }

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

const codeOK connect.Code = 0

type calls struct {
	counts    *prometheus.CounterVec
	durations *prometheus.HistogramVec
	streams   *prometheus.GaugeVec
	// methods maps procedures to their *method, so that a call hashes no labels.
	methods *sync.Map
}

// method holds one procedure's series. They appear with its first call.
type method struct {
	service, name string
	counts        [connect.CodeUnauthenticated + 1]atomic.Value // of prometheus.Counter
	duration      func() prometheus.Observer
}

func newCalls(add promauto.Factory) calls {
	c := calls{
		counts: add.NewCounterVec(prometheus.CounterOpts{
			Name: "allot_calls_total", Help: "Calls that this node has answered.",
		}, []string{"service", "method", "code"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "allot_call_duration_seconds", Help: "Time from a decoded request to its answer, streams aside.", Buckets: latencyBuckets,
		}, []string{"service", "method"}),
		streams: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "allot_open_streams", Help: "Streaming calls under way, such as watches.",
		}, []string{"service", "method"}),
		methods: new(sync.Map),
	}
	c.streams.WithLabelValues("IpamService", "Watch")
	return c
}

// ObserveCall records a call that ended with err. The procedure must come from
// the schema, never from a caller. After the first call it allocates nothing.
func (s *Set) ObserveCall(procedure string, err error, took time.Duration) {
	m := s.calls.method(procedure)
	s.calls.counter(m, codeOf(err)).Inc()
	m.duration().Observe(took.Seconds())
}

// OpenStream records a streaming call, until end is told how it ended.
func (s *Set) OpenStream(procedure string) (end func(error)) {
	m := s.calls.method(procedure)
	open := s.calls.streams.WithLabelValues(m.service, m.name)
	open.Inc()
	return func(err error) {
		s.calls.counter(m, codeOf(err)).Inc()
		open.Dec()
	}
}

func codeOf(err error) connect.Code {
	if err == nil {
		return codeOK
	}
	if code := connect.CodeOf(err); code != codeOK && code <= connect.CodeUnauthenticated {
		return code
	}
	return connect.CodeUnknown
}

func (c calls) method(procedure string) *method {
	if known, ok := c.methods.Load(procedure); ok {
		return known.(*method)
	}
	m := &method{service: strings.TrimPrefix(path.Ext(path.Dir(procedure)), "."), name: path.Base(procedure)}
	m.duration = sync.OnceValue(func() prometheus.Observer { return c.durations.WithLabelValues(m.service, m.name) })
	// A rate misses a series' first step, so the codes that alerts watch start at zero.
	for _, code := range []connect.Code{codeOK, connect.CodeUnavailable, connect.CodeInternal} {
		c.counter(m, code)
	}
	c.methods.Store(procedure, m)
	return m
}

func (c calls) counter(m *method, code connect.Code) prometheus.Counter {
	counter, ok := m.counts[code].Load().(prometheus.Counter)
	if !ok {
		label := "ok"
		if code != codeOK {
			label = code.String()
		}
		counter = c.counts.WithLabelValues(m.service, m.name, label)
		m.counts[code].Store(counter)
	}
	return counter
}
