package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// scrape takes the values that a collector reads on demand.
type scrape chan<- prometheus.Metric

// collector describes nothing in advance, since its series come and go with the
// members and subnets.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func (s scrape) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value uint64) {
	s.send(prometheus.CounterValue, name, help, float64(value), nil)
}

func (s scrape) send(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	for label, text := range labels {
		labels[label] = strings.ToValidUTF8(text, "?")
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
