package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/cluster/store"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// ChangeSource is a [StateMachine] of whose changes the node keeps a log.
type ChangeSource interface {
	Revision() uint64
	// LastChanges is called after each Apply, from the same goroutine.
	LastChanges() []record.Change
	Settings() *record.Settings
}

const (
	changesDir = "changes"
	// changeLogFormat is the first in which every member can be asked for changes.
	changeLogFormat = 2

	defaultChangeLogBytes = 4 << 30
	// minChangeLogBytes is what the log may grow to even on a crowded disk.
	minChangeLogBytes = 4 << 20
	// minChangeAge lets watchers resume where no history is wanted.
	minChangeAge    = time.Hour
	maxRenewalAge   = 24 * time.Hour
	maintenanceTick = 10 * time.Second

	// A peer's link carries other calls too, so a chunk is only as large as comes quickly.
	minChunkBytes, maxChunkBytes = 16 << 10, 1 << 20
	quickChunk                   = 100 * time.Millisecond
	minFetchPause, maxFetchPause = 250 * time.Millisecond, time.Minute
)

// Changes returns the node's change log, or nil if its state machine is no [ChangeSource].
func (n *Node) Changes() *changelog.Log { return n.fsm.changes.log }

// changeRecorder turns what the state machine has done into items of the log. It belongs to Raft's FSM goroutine.
type changeRecorder struct {
	source ChangeSource
	// log is nil if none is kept.
	log *changelog.Log
	// These serve one entry after another.
	items []changelog.Item
	keys  []uint64
	data  []byte
}

func (n *Node) openChanges(source ChangeSource) (log changeRecorder, err error) {
	if source != nil {
		if log.log, err = changelog.Open(filepath.Join(n.config.DataDir, changesDir), n.logger); err != nil {
			return log, fmt.Errorf("the change log cannot be opened: %w", err)
		}
	}
	log.source = source
	return log, nil
}

// record appends the changes of an entry that has just taken effect.
func (r *changeRecorder) record(index uint64, changes []record.Change) error {
	if r.log == nil {
		return nil
	}
	revision := r.source.Revision()
	if r.items, r.keys, r.data = r.items[:0], r.keys[:0], r.data[:0]; cap(r.data) > 1<<20 {
		r.items, r.keys, r.data = nil, nil, nil
	}
	for i := range changes {
		c, keys, data := &changes[i], len(r.keys), len(r.data)
		if c.Count == 0 {
			c.Revision = revision
		}
		r.keys, r.data = query.AppendKeys(r.keys, c), query.AppendChange(r.data, c)
		r.items = append(r.items, changelog.Item{
			Position: changelog.Position{Revision: c.Revision, Index: index, Seq: uint32(i)}, Wall: c.Wall,
			Account: changelog.Account{Name: c.Tenant, Brief: c.Type == record.Renewed}, Keys: r.keys[keys:], Data: r.data[data:],
		})
	}
	return r.log.Append(changelog.EndOf(revision, index), r.items)
}

func (r *changeRecorder) last() []record.Change {
	if r.log == nil {
		return nil
	}
	return r.source.LastChanges()
}

func (r *changeRecorder) skip(index uint64) {
	if r.log != nil {
		r.log.Skip(changelog.EndOf(r.source.Revision(), index))
	}
}

// sync must come before a snapshot lets the Raft log go.
func (r *changeRecorder) sync() error {
	if r.log == nil {
		return nil
	}
	err := r.log.Sync()
	if errors.Is(err, syscall.ENOSPC) {
		return errNoSpace
	}
	return err
}

func (r *changeRecorder) close() error {
	if r.log == nil {
		return nil
	}
	return r.log.Close()
}

type originKey struct{}

// WithOrigin has the change log say who asked for what [Node.Change] does under the context.
func WithOrigin(ctx context.Context, origin record.Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// memberEntry is a member's record in the Raft log. Release 1.0 ignores the other fields, and sets none.
type memberEntry struct {
	memberRecord
	Origin record.Origin `json:"origin,omitzero"`
	Time   time.Time     `json:"time,omitzero"`
}

// changes returns what the entry does to the member's record, as far as anyone would see.
func (e *memberEntry) changes(old memberRecord) []record.Change {
	show := func(r memberRecord) *record.Member {
		return &record.Member{
			ID: string(r.Peer.ID), Name: r.Peer.Name, Region: r.Peer.Region, Version: r.Peer.Version, APIURL: r.Peer.APIAddr,
			RaftAddress: r.Peer.RaftAddr, Replica: r.Peer.Replica, Demoted: r.Demoted,
		}
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	c := record.Change{Wall: e.Time.UnixNano(), Origin: e.Origin, Type: record.Updated, Before: show(old), After: show(e.memberRecord)}
	switch {
	case old.banned() && e.Cleared:
		c.Type = record.Admitted
	case old.Removed:
		return nil
	case e.Removed:
		c.Type, c.Before, c.After = record.Deleted, c.After, nil
	case old.Peer.ID == "":
		c.Type, c.Before = record.Created, nil
	case *show(old) == *show(e.memberRecord):
		return nil
	}
	return []record.Change{c}
}

// changeRoom is the size that the log had when the disk became crowded, or zero while it is not.
type changeRoom int64

// limit returns what the disk lets the log take. The log frees nothing for months, so it stops growing well before the
// node would refuse writes. It does not shrink either: whatever else fills the disk must not erase the past.
func (r *changeRoom) limit(space store.Space, taken int64) int64 {
	if space.Available >= min(4*diskMargin, space.Total/2)+2*space.Snapshot {
		*r = 0
		return space.Total / 4
	}
	if *r == 0 {
		*r = changeRoom(max(taken, minChangeLogBytes))
	}
	return min(space.Total/4, int64(*r))
}

// maintainChanges keeps the log within the cluster's settings, and the room on the disk.
func (n *Node) maintainChanges() {
	log := n.Changes()
	var room changeRoom
	for {
		space, err := n.store.Space()
		// Until it has caught up, it may not know of settings that keep more.
		if settings := n.fsm.changes.source.Settings(); err == nil {
			limits := changelog.Limits{
				MaxAge: max(minChangeAge, settings.HistoryAge), MaxBriefAge: maxRenewalAge, MaxBytes: settings.ChangeLogBudget,
			}
			if limits.MaxBytes == 0 {
				limits.MaxBytes = defaultChangeLogBytes
			}
			if !n.HasCaughtUp() {
				limits.MaxAge, limits.MaxBytes = 1<<62, 1<<62
			}
			limits.MaxBytes = min(limits.MaxBytes, room.limit(space, log.Bytes()))
			if err = log.Maintain(n.ctx, limits, n.config.Wall()); err != nil && !errors.Is(err, syscall.ENOSPC) {
				n.fail(fmt.Errorf("the change log cannot be written: %w", err))
			}
		}
		if !wait.Sleep(n.ctx, maintenanceTick, log.Due) {
			return
		}
	}
}

type changesRequest struct {
	Span  changelog.Span `json:"span"`
	Bytes int            `json:"bytes"`
}

func (n *Node) exportChanges(_ context.Context, req changesRequest) (chunk changelog.Chunk) {
	if log := n.Changes(); log != nil {
		var err error
		if chunk, err = log.Export(req.Span, min(req.Bytes, maxChunkBytes)); err != nil {
			n.logger.Warn("cannot read the change log for another node", "error", err)
		}
	}
	return chunk
}

// fetchChanges fills the log's holes from the other members. A hole that none can fill is tried less and less often.
func (n *Node) fetchChanges() {
	log := n.Changes()
	for pause := maxFetchPause; ; pause = min(2*pause, maxFetchPause) {
		select {
		case <-n.ctx.Done():
			return
		case <-log.Skipped:
			pause = minFetchPause / 2
		case <-time.After(pause):
		}
		if n.Format() < changeLogFormat {
			continue
		}
		c := n.consensus.Load()
		// The leader is asked last, since it has the most to do.
		servers := slices.Clone(c.Servers())
		_, leader := c.LeaderWithID()
		if i := slices.IndexFunc(servers, func(s raft.Server) bool { return s.ID == leader }); i >= 0 {
			servers[i], servers[len(servers)-1] = servers[len(servers)-1], servers[i]
		}
		for _, server := range servers {
			for _, hole := range log.Holes() {
				if server.ID != c.ID && !n.fetchHole(server.ID, hole) {
					break
				}
			}
		}
	}
}

// fetchHole takes what a member has of a hole, and reports whether it answered.
func (n *Node) fetchHole(from raft.ServerID, hole changelog.Span) bool {
	for req := (changesRequest{Span: hole, Bytes: minChunkBytes}); !req.Span.Empty() && n.diskLevel() == diskOK; {
		began := time.Now()
		ctx, cancel := context.WithTimeout(n.ctx, n.config.RequestTimeout)
		chunk, err := ask(ctx, n, from, wire.KindChanges, n.exportChanges, req)
		cancel()
		if err != nil || chunk.Span.Empty() || chunk.Span.Intersect(req.Span) != chunk.Span {
			return err == nil
		}
		took := time.Since(began)
		if err := n.Changes().Import(chunk); errors.Is(err, changelog.ErrBadChunk) {
			n.logger.Warn("refused a part of another node's change log", "peer", n.nameOf(from), "error", err)
			return false
		} else if err != nil {
			n.fail(fmt.Errorf("the change log cannot be written: %w", err))
		}
		if req.Span.After, req.Bytes = chunk.Span.UpTo, min(2*req.Bytes, maxChunkBytes); took > quickChunk {
			req.Bytes = max(req.Bytes/4, minChunkBytes)
		}
		wait.Sleep(n.ctx, time.Since(began), nil)
	}
	return true
}
