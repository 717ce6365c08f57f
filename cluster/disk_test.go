package cluster

import (
	"testing"

	"github.com/allot-ipam/allot/cluster/store"
)

func TestSnapshotsFollowTheBytesOfTheLogAndOfTheState(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		entries, each int
		snapshot      int64
		due           bool
	}{
		"a few large entries":               {entries: 5, each: MaxCommandBytes, due: true},
		"a few small ones":                  {entries: 1000, each: 100},
		"many small ones, on a small state": {entries: manyEntries, each: 100, snapshot: 1 << 20, due: true},
		"a serial writer on a large state":  {entries: 20 * manyEntries, each: 100, snapshot: gib},
		"as much log as state":              {entries: 256, each: MaxCommandBytes, snapshot: gib, due: true},
	} {
		var g logGrowth
		for range c.entries {
			g.add(c.each)
		}
		if due := snapshotDue(g.sinceSnapshot(), c.snapshot, 0, false); due != c.due {
			t.Errorf("%s: due is %t", name, due)
		}
		kept := int64(g.newestWithin(minTrailingBytes, 16384))
		if min(kept, int64(c.entries))*int64(c.each) > minTrailingBytes || kept == 0 {
			t.Errorf("%s: %d entries would be kept", name, kept)
		}
		if g.snapshotted(); snapshotDue(g.sinceSnapshot(), c.snapshot, 0, false) {
			t.Errorf("%s: another is due at once", name)
		}
	}
}

func TestADiskIsShortBeforeItIsFull(t *testing.T) {
	const mib = 1 << 20
	for space, want := range map[store.Space]diskLevel{
		{Available: 100 * mib, Snapshot: 10 * mib}:  diskOK,
		{Available: 40 * mib, Snapshot: 10 * mib}:   diskLow,
		{Available: 30 * mib, Snapshot: 10 * mib}:   diskCritical,
		{Available: 10 * mib}:                       diskFull,
		{Available: 10 * mib, Reusable: 60 * mib}:   diskOK,
		{Available: 500 * mib, Snapshot: 400 * mib}: diskLow,
		{Available: 100 * mib, Snapshot: 100 * mib}: diskCritical,
		{Available: mib / 2, Reusable: 1000 * mib}:  diskCritical,
	} {
		space.Total = 2000 * mib
		if level := levelOf(space); level != want {
			t.Errorf("%+v: level %d, want %d", space, level, want)
		}
	}
}

func TestTheChangeLogStopsGrowingBeforeTheDiskIsShort(t *testing.T) {
	const mib = 1 << 20
	var room changeRoom
	space, taken := store.Space{Total: 20_000 * mib, Available: 1000 * mib, Snapshot: 50 * mib}, int64(0)
	for range 100 {
		next := min(taken+32*mib, room.limit(space, taken))
		if space.Available, taken = space.Available+taken-next, next; levelOf(space) != diskOK {
			t.Fatalf("a log of %d MiB has made the disk short", taken/mib)
		}
	}
	if space.Available = 0; taken < 700*mib || room.limit(space, taken) != taken {
		t.Errorf("of its %d MiB, it may keep %d once something else has filled the disk", taken/mib, room.limit(space, taken)/mib)
	}
	if space.Available = 10_000 * mib; room.limit(space, taken) != space.Total/4 {
		t.Error("it may not grow again once there is room")
	}
}
