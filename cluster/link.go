package cluster

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Calls between nodes share one connection for each direction. A frame's body
// opens with a number that pairs a reply with its request, so many calls can be
// in flight, and replies come in any order.

const (
	maxRequestBytes = 2 * MaxCommandBytes
	maxReplyBytes   = 1 << 30
	readBufferBytes = 64 << 10
)

// frameWriter sends frames without blocking the sender. Those that gather
// during one write share the next.
type frameWriter struct {
	filled wakeup

	mu     sync.Mutex
	buffer []byte
}

func (w *frameWriter) send(k kind, call uint64, body []byte) {
	w.mu.Lock()
	w.buffer = appendFrame(w.buffer, k, encodeNumber(call), body)
	w.mu.Unlock()
	w.filled.signal()
}

// exchangeFrames hands each incoming frame to receive, and writes what is sent
// to w, until something fails. It closes the connection.
func exchangeFrames(conn net.Conn, w *frameWriter, limit uint32, receive func(k kind, call uint64, body []byte) error) error {
	ended := make(chan struct{})
	defer close(ended)
	defer func() { _ = conn.Close() }()
	go w.flush(conn, ended)
	reader := bufio.NewReaderSize(conn, readBufferBytes)
	for {
		k, body, err := readFrame(reader, limit)
		if err != nil {
			return err
		}
		call, body, err := cutNumber(body)
		if err != nil {
			return err
		}
		if err := receive(k, call, body); err != nil {
			return err
		}
	}
}

func (w *frameWriter) flush(conn net.Conn, ended <-chan struct{}) {
	var frames []byte
	for {
		select {
		case <-w.filled:
		case <-ended:
			return
		}
		w.mu.Lock()
		frames, w.buffer = w.buffer, frames[:0]
		w.mu.Unlock()
		// The deadline bounds what can pile up for a peer that does not read.
		_ = conn.SetWriteDeadline(time.Now().Add(raftCallTimeout))
		if _, err := conn.Write(frames); err != nil {
			_ = conn.Close() // the reader reports it
			return
		}
	}
}

// link is the calling end of a connection.
type link struct {
	silenceLimit time.Duration
	writer       frameWriter
	dialed       chan struct{} // closed once conn is set, or the link is broken
	broken       chan struct{} // closed once err is set
	conn         net.Conn
	err          error

	mu       sync.Mutex
	lastCall uint64
	waiting  map[uint64]chan []byte
}

// call returns the body of the reply. After an error, the peer may or may not
// have acted on the request.
func (l *link) call(ctx context.Context, k kind, request []byte) ([]byte, error) {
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
		return nil, errNotLeader // calls end early only with their route or round
	}
}

func (l *link) receive(k kind, call uint64, body []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply, ok := l.waiting[call]
	if k != kindReply || !ok {
		return errMalformed
	}
	delete(l.waiting, call)
	l.watchSilence()
	reply <- body
	return nil
}

// watchSilence breaks the link if the peer owes a reply and sends nothing.
func (l *link) watchSilence() {
	var deadline time.Time
	if len(l.waiting) > 0 {
		deadline = time.Now().Add(l.silenceLimit)
	}
	_ = l.conn.SetReadDeadline(deadline) // fails only when closed, which the reader reports
}

// linkTo returns a working link to a node. Callers share a dial.
func (n *Node) linkTo(ctx context.Context, id raft.ServerID) (*link, error) {
	n.linksMu.Lock()
	l := n.links[id]
	if l == nil {
		l = &link{
			silenceLimit: n.config.silenceLimit(),
			writer:       frameWriter{filled: newWakeup()},
			dialed:       make(chan struct{}),
			broken:       make(chan struct{}),
			waiting:      map[uint64]chan []byte{},
		}
		n.links[id] = l
		go n.runLink(l, id)
	}
	n.linksMu.Unlock()
	select {
	case <-l.dialed:
	case <-ctx.Done():
		return nil, errNotLeader
	}
	if isClosed(l.broken) {
		return nil, l.err
	}
	return l, nil
}

func (n *Node) runLink(l *link, id raft.ServerID) {
	l.conn, _, l.err = n.connect(n.ctx, hello{Purpose: purposeCalls, To: string(id)})
	if l.err != nil {
		close(l.broken)
		close(l.dialed)
		// The failure stands for a while, so that a dead peer is not dialed for every read.
		pause(n.ctx, retryInterval, nil)
	} else {
		close(l.dialed)
		err := exchangeFrames(l.conn, &l.writer, maxReplyBytes, l.receive)
		l.err = fmt.Errorf("the connection to node %s broke: %w", n.nameOf(string(id)), err)
		close(l.broken)
	}
	n.linksMu.Lock()
	defer n.linksMu.Unlock()
	delete(n.links, id)
}
