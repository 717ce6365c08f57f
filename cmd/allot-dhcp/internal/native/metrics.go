package native

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

type metrics struct {
	requests, replies, drops *prometheus.CounterVec
	duration                 *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer, cache *lease.Cache, queue chan job) *metrics {
	with := promauto.With(registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"family", label})
	}
	gauge := func(name, help string, read func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("allot_dhcp_queued_packets", "Packets that wait for a worker.", func() float64 { return float64(len(queue)) })
	gauge("allot_dhcp_cache_revision", "The revision that this server has followed the cluster to.",
		func() float64 { _, revision := cache.Position(); return float64(revision) })
	return &metrics{
		requests: counter("allot_dhcp_requests_total", "Packets received, by message type.", "type"),
		replies:  counter("allot_dhcp_replies_total", "Packets sent, by message type.", "type"),
		drops:    counter("allot_dhcp_dropped_total", "Packets that were not served, by reason.", "reason"),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "allot_dhcp_reply_seconds", Help: "Time from a packet's arrival to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 15),
		}, []string{"family"}),
	}
}

func (m *metrics) served(family string, out packet.Out, took time.Duration) {
	m.requests.WithLabelValues(family, out.Request).Inc()
	if out.Data != nil {
		m.replies.WithLabelValues(family, out.Reply).Inc()
		m.duration.WithLabelValues(family).Observe(took.Seconds())
	}
}

func (m *metrics) dropped(family, request string, why packet.DropError) {
	m.requests.WithLabelValues(family, cmp.Or(request, "other")).Inc()
	m.drops.WithLabelValues(family, string(why)).Inc()
}
