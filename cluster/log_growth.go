package cluster

import (
	"slices"
	"sync"
)

const (
	// entryOverhead is about what the log takes for an entry besides its data.
	entryOverhead = 128
	// markBytes is how often the log's size is noted, and the disk looked at.
	markBytes = 1 << 20
	maxMarks  = 4096
)

// logPosition counts from the node's start, which replays all since its last snapshot.
type logPosition struct{ entries, bytes int64 }

// logGrowth measures the applied part of the log in bytes. Raft knows only entries.
type logGrowth struct {
	// marked is signalled with each new mark.
	marked wakeup

	mu            sync.Mutex
	now, snapshot logPosition
	marks         []logPosition
}

func (g *logGrowth) add(bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.now.bytes
	g.now = logPosition{entries: g.now.entries + 1, bytes: before + int64(bytes) + entryOverhead}
	if g.now.bytes/markBytes == before/markBytes {
		return
	}
	if len(g.marks) == maxMarks {
		g.marks = slices.Delete(g.marks, 0, maxMarks/2)
	}
	g.marks = append(g.marks, g.now)
	g.marked.signal()
}

func (g *logGrowth) snapshotted() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.snapshot = g.now
}

func (g *logGrowth) sinceSnapshot() logPosition {
	g.mu.Lock()
	defer g.mu.Unlock()
	return logPosition{entries: g.now.entries - g.snapshot.entries, bytes: g.now.bytes - g.snapshot.bytes}
}

// newestWithin returns how many of the newest entries, up to most, take about that many bytes.
func (g *logGrowth) newestWithin(bytes int64, most uint64) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(g.marks, func(mark logPosition) bool { return g.now.bytes-mark.bytes <= bytes })
	if g.now.bytes <= bytes || i < 0 {
		return most
	}
	return min(most, uint64(g.now.entries-g.marks[i].entries))
}
