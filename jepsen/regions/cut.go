package regions

import (
	"context"
	"net"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

// A Cut is what a link does to TCP. UDP passes whatever it is.
type Cut int32

const (
	// Whole is no cut.
	Whole Cut = iota
	// Refuse hangs up on a new connection, and on an old one as soon as it is used.
	Refuse
	// Drop lets nothing through, and says nothing. What was sent arrives after the cut, as TCP would send it again.
	Drop
	// DropReplies is Drop for what the target sends.
	DropReplies
)

const cutPoll = 5 * time.Millisecond

// SetCut replaces the link's cut. It returns how many connections and writes the earlier one has stopped.
func (l *Link) SetCut(cut Cut) (stopped int64) {
	l.cut.Store(int32(cut))
	return l.stopped.Swap(0)
}

// admits waits for as long as the link drops, and reports whether something may pass then.
func (l *Link) admits(ctx context.Context, reply bool) bool {
	for counted := false; ; counted = true {
		cut := Cut(l.cut.Load())
		if cut == Whole || cut == DropReplies && !reply {
			return true
		}
		if !counted {
			l.stopped.Add(1)
		}
		if cut == Refuse || !wait.Sleep(ctx, cutPoll) {
			return false
		}
	}
}

func (l *Link) guarded(ctx context.Context, to net.Conn, reply bool) func([]byte) (int, error) {
	return func(p []byte) (int, error) {
		if !l.admits(ctx, reply) {
			return 0, net.ErrClosed
		}
		return to.Write(p)
	}
}
