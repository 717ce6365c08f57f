package cluster

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/store"
	"github.com/allot-ipam/allot/fsm"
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

type diskState struct {
	// short stops ordinary writes through this node, and tight all but urgent ones. full stops a leader's entries too.
	short, tight, full atomic.Bool
}

func (d *diskState) refuses(commands [][]byte) bool {
	if !d.short.Load() {
		return false
	}
	priority := fsm.PriorityOf(commands)
	return priority == fsm.Ordinary || priority == fsm.Relieving && d.tight.Load()
}

// snapshotDue takes a threshold as in [Config].
func snapshotDue(grown logPosition, snapshotBytes int64, threshold uint64) bool {
	switch {
	case grown.bytes >= max(minLogBytes, snapshotBytes):
		return true
	case threshold != 0:
		return uint64(grown.entries) >= threshold
	}
	return grown.entries >= manyEntries && 2*grown.bytes >= snapshotBytes
}

func marginOf(space store.Space) int64 { return min(diskMargin, space.Total/4) }

// judgeRoom expects the next snapshot to be a little larger than the last. A tight disk only just has room for it.
func judgeRoom(space store.Space) (short, tight, full bool) {
	margin, spare, room := marginOf(space), space.Available-space.Snapshot*5/4, space.Available+space.Reusable
	return spare+space.Reusable < margin || spare < margin/8,
		room-space.Snapshot < margin*3/4 || space.Available-space.Snapshot < margin/8,
		room < margin/2
}

// tendDisk takes snapshots, and keeps the disk from filling up.
func (n *Node) tendDisk(c *consensus) {
	var snapshotting chan struct{}
	// A short node snapshots again and again, since the state shrinks as outcomes are forgotten.
	var notBefore time.Time
	wasShort := false
	for pause(n.ctx, n.config.SnapshotInterval, n.replica.growth.marked) {
		space, err := n.store.Space()
		if err != nil {
			n.logger.Debug("the free space is not known", "error", err)
			continue
		}
		short, tight, full := judgeRoom(space)
		n.disk.tight.Store(tight)
		if n.disk.full.Store(full); n.disk.short.Swap(short) != short {
			n.logShortage(short, space)
		}
		if snapshotting != nil && !isClosed(snapshotting) {
			continue
		}
		due, trailing := !wasShort || time.Now().After(notBefore), uint64(0)
		if !short {
			grown := n.replica.growth.sinceSnapshot()
			if due = snapshotDue(grown, space.Snapshot, n.config.SnapshotThreshold); c.transport.installs.needLog() {
				due = grown.bytes >= 2*max(minLogBytes, space.Snapshot)
			}
			trailing = n.replica.growth.newestWithin(max(minTrailingBytes, space.Snapshot/4), n.config.TrailingLogs)
		}
		if wasShort = short; !due {
			continue
		}
		c.setTrailingLogs(trailing)
		done := make(chan struct{})
		snapshotting = done
		n.tasks.Go(func() {
			defer close(done)
			began := time.Now()
			if err := awaitFuture(n.ctx, func() raft.Future { return c.Snapshot() }); err != nil {
				n.logger.Debug("snapshot put off", "error", err)
			}
			notBefore = time.Now().Add(max(n.config.SnapshotInterval, 10*time.Since(began)))
		})
	}
}

// errNoRoom ends a snapshot that would fill the disk. Nothing is lost, so the node goes on.
var errNoRoom = errors.New("the disk has no room for a snapshot")

// checkSnapshotRoom is asked as a snapshot of the node's own grows.
func (n *Node) checkSnapshotRoom() error {
	space, err := n.store.Space()
	if err == nil && (space.Available < 2*snapshotBufferBytes || space.Available+space.Reusable < marginOf(space)/2) {
		return errNoRoom
	}
	return nil
}

func (n *Node) logShortage(short bool, space store.Space) {
	if short {
		n.logger.Warn("the disk is nearly full, so this node takes no writes that add until it has room", "available_mib", space.Available>>20)
	} else {
		n.logger.Info("the disk has room again", "available_mib", space.Available>>20)
	}
}

func (c *consensus) setTrailingLogs(entries uint64) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	if config := c.ReloadableConfig(); config.TrailingLogs != entries {
		config.TrailingLogs = entries
		_ = c.ReloadConfig(config) // Any number is valid.
	}
}

func (n *Node) diskShortage() error {
	return overloadedError(fmt.Sprintf("node %s is short of disk space, and does not take this write until it has some: retry, or make room", n.Name()))
}

// checkRoom is as in raftfix.Inbox.
func (n *Node) checkRoom(snapshotBytes int64) error {
	if snapshotBytes > 0 {
		if space, err := n.store.Space(); err == nil && space.Available < snapshotBytes+markBytes {
			return n.diskShortage()
		}
	} else if n.disk.full.Load() {
		return n.diskShortage()
	}
	return nil
}
