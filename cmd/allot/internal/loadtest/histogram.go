package loadtest

import (
	"math"
	"sync/atomic"
	"time"
)

// Each bucket is 1% wider than the one before, from a microsecond to over a minute.
const (
	growth  = 1.01
	buckets = 1850
)

// Latency is in milliseconds, each figure rounded up by at most 1%.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// A histogram takes the same memory however long a run is. It is safe for concurrent use.
type histogram [buckets]atomic.Uint64

func (h *histogram) since(start time.Time) { h.add(time.Since(start)) }

func (h *histogram) add(d time.Duration) {
	microseconds := max(1, float64(d)/float64(time.Microsecond))
	h[min(buckets-1, int(math.Ceil(math.Log(microseconds)/math.Log(growth))))].Add(1)
}

func (h *histogram) count() (total uint64) {
	for i := range h {
		total += h[i].Load()
	}
	return total
}

func (h *histogram) summary() Latency {
	return Latency{P50: h.quantile(0.5), P90: h.quantile(0.9), P99: h.quantile(0.99), P999: h.quantile(0.999), Max: h.quantile(1)}
}

// quantile is zero for an empty histogram.
func (h *histogram) quantile(share float64) float64 {
	rank, seen := uint64(math.Ceil(share*float64(h.count()))), uint64(0)
	for i := range h {
		if seen += h[i].Load(); seen > 0 && seen >= rank {
			return math.Pow(growth, float64(i)) / 1000
		}
	}
	return 0
}
