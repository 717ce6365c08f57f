package sim

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	segmentBytes = 32 << 10
	// windowBytes stands in for the buffers at both ends.
	windowBytes = 256 << 10
	// giveUpAfter is how long a segment is sent again before the connection breaks. It keeps
	// a late duplicate within the time for which the cluster remembers requests.
	giveUpAfter = 20 * time.Second
)

// segment has no data if it closes the stream.
type segment struct {
	data      []byte
	sent, due time.Time
}

// stream is one direction of a connection. As with TCP, bytes are late but never missing or out
// of order, and what a cut held up arrives after it even if the sender has left. So it is
// connections that overtake each other.
type stream struct {
	network  *network
	link     *link
	opposite *stream

	queue          []segment
	queued         int
	heldSince      time.Time // zero unless the link is cut
	notBefore      time.Time // the next retransmission after a cut
	broken         bool
	reader, writer waiter
}

// waiter is the goroutine that reads a stream, or the one that writes it.
type waiter struct {
	deadline time.Time
	closed   bool
	signal   chan struct{}
	timer    *time.Timer
}

func (w *waiter) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

func (w *waiter) obstacle() error {
	switch {
	case w.closed:
		return net.ErrClosed
	case !w.deadline.IsZero() && !time.Now().Before(w.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// wait gives up the network's lock until a signal, the deadline, or a time that may be zero.
func (s *stream) wait(w *waiter, until time.Time) {
	if until.IsZero() || !w.deadline.IsZero() && w.deadline.Before(until) {
		until = w.deadline
	}
	s.network.mu.Unlock()
	defer s.network.mu.Lock()
	if until.IsZero() {
		<-w.signal
		return
	}
	if w.timer == nil {
		w.timer = time.AfterFunc(time.Until(until), w.wake)
	} else {
		w.timer.Reset(time.Until(until))
	}
	<-w.signal
	w.timer.Stop()
}

func (s *stream) noticeLink() {
	switch held := !s.heldSince.IsZero(); {
	case s.link.refuse:
		s.reset()
	case s.link.cut && !held:
		s.heldSince = time.Now()
	case !s.link.cut && held:
		if len(s.queue) > 0 {
			s.notBefore = time.Now().Add(upTo(time.Since(later(s.heldSince, s.queue[0].sent))))
		}
		s.heldSince = time.Time{}
		s.reader.wake()
	}
}

// reset breaks the connection at both ends.
func (s *stream) reset() {
	for _, s := range []*stream{s, s.opposite} {
		s.broken, s.queue = true, nil
		s.reader.wake()
		s.writer.wake()
		delete(s.network.streams, s)
	}
}

func (s *stream) send(data []byte) {
	due := s.link.transit(len(data))
	for backoff := retransmitAfter; backoff < giveUpAfter && s.link.loses(); backoff *= 2 {
		due = due.Add(backoff)
	}
	s.queue, s.queued = append(s.queue, segment{data: data, sent: time.Now(), due: due}), s.queued+len(data)
	if len(s.queue) == 1 {
		s.reader.wake()
	}
}

// conn is one end of a connection.
type conn struct {
	in, out       *stream
	local, remote net.Addr
	owner         *sockets
}

// connect needs the lock.
func (n *network) connect(caller, callee *sockets, address net.Addr) (near, far *conn) {
	open := func(from, to *sockets) *stream {
		s := &stream{network: n, link: n.link(from.host, to.host)}
		s.reader.signal, s.writer.signal = make(chan struct{}, 1), make(chan struct{}, 1)
		n.streams[s] = struct{}{}
		return s
	}
	there, back := open(caller, callee), open(callee, caller)
	there.opposite, back.opposite = back, there
	source := &net.TCPAddr{IP: net.ParseIP(caller.host), Port: 1}
	near = &conn{in: back, out: there, local: source, remote: address, owner: caller}
	far = &conn{in: there, out: back, local: address, remote: source, owner: callee}
	caller.conns[near], callee.conns[far] = struct{}{}, struct{}{}
	return near, far
}

func (c *conn) Read(buffer []byte) (int, error) {
	s := c.in
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for {
		if err := s.reader.obstacle(); err != nil {
			return 0, err
		}
		if s.broken {
			return 0, syscall.ECONNRESET
		}
		if len(s.queue) == 0 {
			s.wait(&s.reader, time.Time{})
			continue
		}
		next, now := &s.queue[0], time.Now()
		limit, due := next.sent.Add(giveUpAfter), later(next.due, s.notBefore)
		switch arrives := !s.link.cut && !due.After(limit); {
		case !arrives && !now.Before(limit):
			s.reset()
		case !arrives:
			s.wait(&s.reader, limit)
		case due.After(now):
			s.wait(&s.reader, due)
		case next.data == nil:
			return 0, io.EOF
		default:
			n := copy(buffer, next.data)
			if next.data, s.queued = next.data[n:], s.queued-n; len(next.data) == 0 {
				s.queue = s.queue[1:]
			}
			s.writer.wake()
			return n, nil
		}
	}
}

func (c *conn) Write(data []byte) (written int, err error) {
	s := c.out
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for written < len(data) {
		switch err := s.writer.obstacle(); {
		case err != nil:
			return written, err
		case s.broken || s.reader.closed && !s.link.cut && !c.in.link.cut:
			return written, syscall.EPIPE
		case s.queued >= windowBytes:
			s.wait(&s.writer, time.Now().Add(retransmitAfter))
		default:
			size := min(len(data)-written, segmentBytes)
			s.send(bytes.Clone(data[written : written+size]))
			written += size
		}
	}
	return written, nil
}

func (c *conn) Close() error {
	c.in.network.mu.Lock()
	defer c.in.network.mu.Unlock()
	c.close()
	return nil
}

func (c *conn) close() {
	if c.in.reader.closed {
		return
	}
	c.in.reader.closed, c.out.writer.closed = true, true
	c.in.reader.wake()
	c.out.writer.wake()
	c.out.send(nil)
	delete(c.owner.conns, c)
	delete(c.in.network.streams, c.in)
}

func (c *conn) setDeadline(deadline time.Time, waiters ...*waiter) error {
	c.in.network.mu.Lock()
	defer c.in.network.mu.Unlock()
	for _, w := range waiters {
		w.deadline = deadline
		w.wake()
	}
	return nil
}

func (c *conn) SetDeadline(t time.Time) error      { return c.setDeadline(t, &c.in.reader, &c.out.writer) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadline(t, &c.in.reader) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(t, &c.out.writer) }
func (c *conn) LocalAddr() net.Addr                { return c.local }
func (c *conn) RemoteAddr() net.Addr               { return c.remote }
