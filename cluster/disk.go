package cluster

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/store"
	"github.com/allot-ipam/allot/fsm/command"
)

// The log is cut back when it has grown by about a snapshot's size. So the disk holds a few times
// the state whatever the traffic, and writing snapshots takes a fixed share of the work.
const (
	minLogBytes      = 16 << 20
	minTrailingBytes = 8 << 20
	// manyEntries are slow to replay however small they are, so they count double.
	manyEntries = 16384
	// diskMargin is the room that a node wants besides that for its next snapshot.
	diskMargin = 32 << 20
)

// diskLevel says how near the disk is to full. Each level stops what the one before does, and more.
type diskLevel int32

const (
	diskOK       diskLevel = iota
	diskLow                // stops ordinary writes through this node
	diskCritical           // stops all but urgent ones: there is only just room for a snapshot
	diskFull               // stops a leader's entries too
)

func (n *Node) diskLevel() diskLevel { return diskLevel(n.disk.Load()) }

func (n *Node) diskRefuses(commands [][]byte) bool {
	level := n.diskLevel()
	if level == diskOK {
		return false
	}
	priority := command.PriorityOf(commands)
	return priority == command.Ordinary || priority == command.Relieving && level >= diskCritical
}

// snapshotDue takes a threshold as in [Config]. While a follower needs the log, that may grow twice as far.
func snapshotDue(grown logPosition, snapshotBytes int64, threshold uint64, followerNeedsLog bool) bool {
	switch limit := max(minLogBytes, snapshotBytes); {
	case followerNeedsLog:
		return grown.bytes >= 2*limit
	case grown.bytes >= limit:
		return true
	case threshold != 0:
		return uint64(grown.entries) >= threshold
	}
	return grown.entries >= manyEntries && 2*grown.bytes >= snapshotBytes
}

// levelOf expects the next snapshot to be a little larger than the last.
func levelOf(space store.Space) diskLevel {
	margin, spare, room := min(diskMargin, space.Total/4), space.Available-space.Snapshot*5/4, space.Available+space.Reusable
	switch {
	case room < margin/2:
		return diskFull
	case room-space.Snapshot < margin*3/4 || space.Available-space.Snapshot < margin/8:
		return diskCritical
	case spare+space.Reusable < margin || spare < margin/8:
		return diskLow
	}
	return diskOK
}

// manageDisk takes snapshots, and keeps the disk from filling up.
func (n *Node) manageDisk(c *raftfix.Consensus) {
	var snapshotting atomic.Bool
	// A short node snapshots again and again, since the state shrinks as outcomes are forgotten.
	var notBefore time.Time
	wasShort := false
	for wait.Sleep(n.ctx, n.config.SnapshotInterval, n.fsm.growth.sampled) {
		space, err := n.store.Space()
		if err != nil {
			n.logger.Debug("the free space is not known", "error", err)
			continue
		}
		level := levelOf(space)
		short := level > diskOK
		if changed := short != (diskLevel(n.disk.Swap(int32(level))) > diskOK); changed && short {
			n.logger.Warn("the disk is nearly full, so this node takes no writes that add until it has room",
				"available_mib", space.Available>>20)
		} else if changed {
			n.logger.Info("the disk has room again", "available_mib", space.Available>>20)
		}
		if snapshotting.Load() {
			continue
		}
		due, trailing := !wasShort || time.Now().After(notBefore), uint64(0)
		if !short {
			due = snapshotDue(n.fsm.growth.sinceSnapshot(), space.Snapshot, n.config.SnapshotThreshold, c.Transport.FollowerNeedsLog())
			trailing = n.fsm.growth.newestWithin(max(minTrailingBytes, space.Snapshot/4), n.config.TrailingLogs)
		}
		if wasShort = short; !due {
			continue
		}
		c.SetTrailingLogs(trailing)
		snapshotting.Store(true)
		n.tasks.Go(func() {
			defer snapshotting.Store(false)
			began := time.Now()
			if err := raftfix.Await(n.ctx, func() raft.Future { return c.Snapshot() }); err != nil {
				n.logger.Debug("snapshot put off", "error", err)
			}
			notBefore = time.Now().Add(max(n.config.SnapshotInterval, 10*time.Since(began)))
		})
	}
}

// errNoSpace ends a snapshot that would fill the disk. Nothing is lost, so the node goes on.
var errNoSpace = errors.New("the disk has no room for a snapshot")

// checkSnapshotSpace is asked as a snapshot of the node's own grows.
func (n *Node) checkSnapshotSpace() error {
	space, err := n.store.Space()
	if err == nil && (space.Available < 2*snapshotBufferBytes || levelOf(space) == diskFull) {
		return errNoSpace
	}
	return nil
}

func (n *Node) diskShortage() error {
	return overloaded("node " + n.Name() + " is short of disk space, and does not take this write until it has some: retry, or make room")
}

// checkSpace is as in [raftfix.Options].
func (n *Node) checkSpace(snapshotBytes int64) error {
	if snapshotBytes > 0 {
		if space, err := n.store.Space(); err == nil && space.Available < snapshotBytes+sampleBytes {
			return n.diskShortage()
		}
	} else if n.diskLevel() == diskFull {
		return n.diskShortage()
	}
	return nil
}

const (
	// entryOverhead is about what the log takes for an entry besides its data.
	entryOverhead = 128
	// sampleBytes is how often the log's size is noted, and the disk looked at.
	sampleBytes = 1 << 20
	maxSamples  = 4096
)

// logPosition counts from the node's start, which replays all since its last snapshot.
type logPosition struct{ entries, bytes int64 }

// logGrowth measures the applied part of the log in bytes. Raft knows only entries.
type logGrowth struct {
	// sampled is signalled with each new sample.
	sampled wait.Wakeup

	mu            sync.Mutex
	now, snapshot logPosition
	samples       []logPosition
}

func (g *logGrowth) add(bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.now.bytes
	g.now = logPosition{entries: g.now.entries + 1, bytes: before + int64(bytes) + entryOverhead}
	if g.now.bytes/sampleBytes == before/sampleBytes {
		return
	}
	if len(g.samples) == maxSamples {
		g.samples = slices.Delete(g.samples, 0, maxSamples/2)
	}
	g.samples = append(g.samples, g.now)
	g.sampled.Signal()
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
	i := slices.IndexFunc(g.samples, func(sample logPosition) bool { return g.now.bytes-sample.bytes <= bytes })
	if g.now.bytes <= bytes || i < 0 {
		return most
	}
	return min(most, uint64(g.now.entries-g.samples[i].entries))
}
