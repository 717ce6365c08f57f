package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// The plot's size in SVG units, and its logarithmic range of latencies.
const (
	plotWidth, plotHeight = 1000.0, 300.0
	fastest, slowest      = 100 * time.Microsecond, 10 * time.Second
	buckets               = 500
)

// chart is latency over time, laid out for the template.
type chart struct {
	Lines          []line
	Bands, Trouble []band
	XTicks, YTicks []tick
}

type line struct{ Class, Label, Path string }

// band is a stretch of the time axis.
type band struct {
	X, Width float64
	Label    string
}

type tick struct {
	At    float64
	Label string
}

func latencyY(latency time.Duration) float64 {
	latency = min(max(latency, fastest), slowest)
	return plotHeight * (1 - math.Log(float64(latency)/float64(fastest))/math.Log(float64(slowest/fastest)))
}

func (r *Run) chart() (c chart) {
	var length time.Duration
	for _, op := range r.ops() {
		length = max(length, op.Start+1)
	}
	if length == 0 {
		return c
	}
	x := func(at time.Duration) float64 { return plotWidth * min(max(float64(at)/float64(length), 0), 1) }

	var writes, reads [buckets][]time.Duration
	var trouble [buckets]int
	for _, op := range r.ops() {
		switch bucket := op.Start * buckets / length; {
		case op.Outcome == history.Failed || op.Outcome == history.Unknown:
			trouble[bucket]++
		case op.Write:
			writes[bucket] = append(writes[bucket], op.End-op.Start)
		default:
			reads[bucket] = append(reads[bucket], op.End-op.Start)
		}
	}
	c.Lines = []line{
		{"write tail", "writes, p99", quantilePath(writes[:], 0.99)},
		{"write", "writes, median", quantilePath(writes[:], 0.5)},
		{"read", "reads, median", quantilePath(reads[:], 0.5)},
	}
	for i, count := range trouble {
		if count > 0 {
			c.Trouble = append(c.Trouble, band{plotWidth * float64(i) / buckets, plotWidth / buckets, fmt.Sprint(count, " calls")})
		}
	}
	for _, w := range r.Windows {
		from, to := x(w.Start.Sub(r.History.Began)), x(w.Healed.Sub(r.History.Began))
		c.Bands = append(c.Bands, band{from, to - from, w.Fault})
	}
	for latency := fastest; latency <= slowest; latency *= 10 {
		c.YTicks = append(c.YTicks, tick{latencyY(latency), latency.String()})
	}
	for at := time.Duration(0); at < length; at += max(time.Second, (length / 10).Round(time.Second)) {
		c.XTicks = append(c.XTicks, tick{x(at), at.String()})
	}
	return c
}

// quantilePath draws one quantile of each bucket, with a gap where one is empty.
func quantilePath(latencies [][]time.Duration, quantile float64) string {
	var path strings.Builder
	pen := 'M'
	for i, bucket := range latencies {
		if len(bucket) == 0 {
			pen = 'M'
			continue
		}
		slices.Sort(bucket)
		fmt.Fprintf(&path, "%c%.1f %.1f", pen, plotWidth*(float64(i)+0.5)/buckets, latencyY(bucket[int(quantile*float64(len(bucket)))]))
		pen = 'L'
	}
	return path.String()
}
