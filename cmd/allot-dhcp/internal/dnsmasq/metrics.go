package dnsmasq

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	lists, reloads, failures, markFailures prometheus.Counter
	heard, warnings, uncovered             prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	const prefix = "allot_dhcp_dnsmasq_"
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(registerer).NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(registerer).NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	}
	return &metrics{
		lists:        counter("lists_total", "Times that the whole space was listed."),
		reloads:      counter("reloads_total", "Times that dnsmasq was told to reload."),
		failures:     counter("failures_total", "Failed tries at writing the files or signalling dnsmasq."),
		markFailures: counter("mark_failures_total", "Failed tries at telling the cluster which addresses are in use."),
		uncovered:    gauge("uncovered_hosts", "Hosts that get at most half a lease, since their addresses are not kept for longer."),
		heard:        gauge("heard_timestamp_seconds", "When a node that was not stale last sent a message."),
		warnings:     gauge("warnings", "Things left out of the files, or cut short. The log names each."),
	}
}
