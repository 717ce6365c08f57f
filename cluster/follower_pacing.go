package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// spareDelay is how long a spare follower waits for more entries to gather.
	spareDelay = 15 * time.Millisecond
	// backlogEntries in one append show a follower that is catching up.
	backlogEntries = 32
)

// pacer slows the appends to a follower whose answer came after the quorum's. It then
// syncs its disk once for several entries, which leaves processors and disks to the nodes that
// a write is waiting for. A follower that has callers is not slowed. If the faster one
// fails, a write waits for at most one delay.
type pacer struct {
	// committed returns the leader's commit index. If it is nil, nobody is slowed.
	committed func() uint64
	callers   sync.Map // a wakeup by raft.ServerID
}

func (p *pacer) wakeupOf(id raft.ServerID) wakeup {
	known, ok := p.callers.Load(id)
	if !ok {
		known, _ = p.callers.LoadOrStore(id, newWakeup())
	}
	w, _ := known.(wakeup)
	return w
}

// hurry notes that a follower has forwarded a write or asked for a read index.
func (p *pacer) hurry(id raft.ServerID) { p.wakeupOf(id).signal() }

// pace is called when a follower has stored entries, before Raft hears of it.
func (p *pacer) pace(ctx context.Context, id raft.ServerID, entries []*raft.Log) {
	if n := len(entries); p.committed != nil && n > 0 && n < backlogEntries && p.committed() >= entries[n-1].Index {
		pause(ctx, spareDelay, p.wakeupOf(id))
	}
}
