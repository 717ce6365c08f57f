package metrics

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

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
