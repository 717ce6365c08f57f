package sim

import (
	"slices"
	"sync"
	"time"
)

// retransmitAfter is what a lost segment costs a stream at first: Linux's least timeout.
const retransmitAfter = 200 * time.Millisecond

// shape is what happens to traffic in one direction. The zero shape does nothing to it.
type shape struct {
	// Each segment or packet takes delay, and up to jitter more.
	delay, jitter time.Duration
	loss          float64
	// rate is in bytes a second, or 0 for no limit.
	rate int
	// cut holds traffic silently. refuse resets connections and turns new ones down at once.
	cut, refuse bool
}

// plus returns what is left of a link with both.
func (s shape) plus(other shape) shape {
	if s.rate == 0 || other.rate != 0 && other.rate < s.rate {
		s.rate = other.rate
	}
	s.delay, s.jitter, s.loss = s.delay+other.delay, s.jitter+other.jitter, max(s.loss, other.loss)
	s.cut, s.refuse = s.cut || other.cut, s.refuse || other.refuse
	return s
}

// shaping gives the shape of each direction, by the hosts' addresses.
type shaping func(from, to string) shape

// link is one direction between two hosts, which all their connections share.
type link struct {
	shape
	from, to  string
	busyUntil time.Time
}

// transit returns when something that is sent now arrives, unless it is lost.
func (l *link) transit(size int) time.Time {
	sent := time.Now()
	if l.rate > 0 {
		sent = later(sent, l.busyUntil).Add(time.Duration(size) * time.Second / time.Duration(l.rate))
		l.busyUntil = sent
	}
	return sent.Add(l.delay + upTo(l.jitter))
}

func (l *link) loses() bool { return chance(l.loss) }

// network joins the hosts. Its lock covers every socket and stream too, and is never held
// while time passes.
type network struct {
	mu        sync.Mutex
	shapings  []*shaping
	links     map[[2]string]*link
	listeners map[string]*listener // by host:port
	streams   map[*stream]struct{}
}

func newNetwork() *network {
	return &network{links: map[[2]string]*link{}, listeners: map[string]*listener{}, streams: map[*stream]struct{}{}}
}

// link needs the lock.
func (n *network) link(from, to string) *link {
	l := n.links[[2]string{from, to}]
	if l == nil {
		l = &link{from: from, to: to, shape: n.shapeOf(from, to)}
		n.links[[2]string{from, to}] = l
	}
	return l
}

func (n *network) shapeOf(from, to string) (s shape) {
	for _, shaping := range n.shapings {
		s = s.plus((*shaping)(from, to))
	}
	return s
}

// impose adds to whatever else affects the links, until lift is called.
func (n *network) impose(s shaping) (lift func()) {
	n.reshape(func() { n.shapings = append(n.shapings, &s) })
	return func() {
		n.reshape(func() { n.shapings = slices.DeleteFunc(n.shapings, func(other *shaping) bool { return other == &s }) })
	}
}

func (n *network) reshape(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	for _, l := range n.links {
		l.shape = n.shapeOf(l.from, l.to)
	}
	for s := range n.streams {
		s.noticeLink()
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
