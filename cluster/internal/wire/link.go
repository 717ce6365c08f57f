package wire

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// Calls between nodes share one connection for each direction. A frame's body
// opens with a number that pairs a reply with its request, so many calls can be
// in flight, and replies come in any order.

const (
	writeTimeout    = 5 * time.Second
	maxReplyBytes   = 1 << 30
	readBufferBytes = 64 << 10
)

// frameWriter sends frames without blocking the sender. Those that gather
// during one write share the next.
type frameWriter struct {
	filled wait.Wakeup

	mu     sync.Mutex
	buffer []byte
}

func (w *frameWriter) send(k Kind, call uint64, body []byte) {
	w.mu.Lock()
	w.buffer = appendFrame(w.buffer, k, EncodeNumber(call), body)
	w.mu.Unlock()
	w.filled.Signal()
}

// exchangeFrames hands each incoming frame to receive, and writes what is sent
// to w, until something fails. It closes the connection.
func exchangeFrames(conn net.Conn, w *frameWriter, limit uint32, receive func(k Kind, call uint64, body []byte) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer func() { _ = conn.Close() }()
	go w.flush(ctx, conn)
	reader := bufio.NewReaderSize(conn, readBufferBytes)
	for {
		k, body, err := readFrame(reader, limit)
		if err != nil {
			return err
		}
		call, body, err := CutNumber(body)
		if err != nil {
			return err
		}
		if err := receive(k, call, body); err != nil {
			return err
		}
	}
}

func (w *frameWriter) flush(ctx context.Context, conn net.Conn) {
	var frames []byte
	for wait.For(ctx, w.filled) {
		w.mu.Lock()
		frames, w.buffer = w.buffer, frames[:0]
		w.mu.Unlock()
		// The deadline bounds what can pile up for a peer that does not read.
		_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := conn.Write(frames); err != nil {
			_ = conn.Close() // the reader reports it
			return
		}
	}
}

// ServeCalls is the answering end of a connection, for requests of at most limit bytes. An error
// from handle ends it. A reply may be sent later, from any goroutine.
func ServeCalls(conn net.Conn, limit uint32, handle func(k Kind, request []byte, reply func([]byte)) error) error {
	w := &frameWriter{filled: wait.NewWakeup()}
	return exchangeFrames(conn, w, limit, func(k Kind, call uint64, request []byte) error {
		return handle(k, request, func(body []byte) { w.send(kindReply, call, body) })
	})
}

// Link is the calling end of a connection.
type Link struct {
	silenceLimit time.Duration
	abandoned    error
	writer       frameWriter
	dialed       chan struct{} // closed once conn is set, or the link is broken
	broken       chan struct{} // closed once err is set
	conn         net.Conn
	err          error

	mu       sync.Mutex
	lastCall uint64
	waiting  map[uint64]chan []byte
}

// NewLink returns a link that breaks if the peer owes a reply and is silent for the limit.
// A caller whose context ends gets the error abandoned.
func NewLink(silenceLimit time.Duration, abandoned error) *Link {
	return &Link{
		silenceLimit: silenceLimit, abandoned: abandoned, writer: frameWriter{filled: wait.NewWakeup()},
		dialed: make(chan struct{}), broken: make(chan struct{}), waiting: map[uint64]chan []byte{},
	}
}

// Run takes the outcome of dialing a node, and returns once the link is broken.
func (l *Link) Run(node string, conn net.Conn, err error) {
	if l.conn, l.err = conn, err; err != nil {
		close(l.broken)
		close(l.dialed)
		return
	}
	close(l.dialed)
	l.err = fmt.Errorf("the connection to node %s broke: %w", node, exchangeFrames(conn, &l.writer, maxReplyBytes, l.receive))
	close(l.broken)
}

// AwaitDial returns nil if the link works, and may be called on.
func (l *Link) AwaitDial(ctx context.Context) error {
	switch {
	case !wait.For(ctx, l.dialed):
		return l.abandoned
	case wait.IsClosed(l.broken):
		return l.err
	}
	return nil
}

// Call returns the body of the reply. After an error, the peer may or may not
// have acted on the request.
func (l *Link) Call(ctx context.Context, k Kind, request []byte) ([]byte, error) {
	reply := make(chan []byte, 1)
	l.mu.Lock()
	l.lastCall++
	call := l.lastCall
	l.waiting[call] = reply
	if len(l.waiting) == 1 {
		l.watchSilence()
	}
	l.mu.Unlock()
	l.writer.send(k, call, request)
	select {
	case body := <-reply:
		return body, nil
	case <-l.broken:
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, l.err
	case <-ctx.Done():
		return nil, l.abandoned
	}
}

func (l *Link) receive(k Kind, call uint64, body []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply, ok := l.waiting[call]
	if k != kindReply || !ok {
		return ErrMalformed
	}
	delete(l.waiting, call)
	l.watchSilence()
	reply <- body
	return nil
}

func (l *Link) watchSilence() {
	var deadline time.Time
	if len(l.waiting) > 0 {
		deadline = time.Now().Add(l.silenceLimit)
	}
	_ = l.conn.SetReadDeadline(deadline) // fails only when closed, which the reader reports
}
