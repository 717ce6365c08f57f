package cluster

import (
	"sync"
	"time"
)

const (
	clockSampleInterval = 25 * time.Millisecond
	// maxClockStep is the most that cluster time gains between two samples. A
	// longer gap means that the process was paused, and nobody was served.
	maxClockStep = 250 * time.Millisecond
)

// clock is a leader's cluster time: the last committed value plus the monotonic
// time for which this process has since been running.
type clock struct {
	mu      sync.Mutex
	value   time.Duration
	sampled time.Time
}

func newClock(committed time.Duration) *clock {
	return &clock{value: committed, sampled: time.Now()}
}

// now must be called every clockSampleInterval, or time is lost.
func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	sample := time.Now()
	c.value += min(sample.Sub(c.sampled), maxClockStep)
	c.sampled = sample
	return c.value
}
