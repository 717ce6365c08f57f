package regions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

const (
	maxDatagram = 64 << 10
	// inFlight is how many reads a link holds before the sender has to wait.
	inFlight = 1024
)

// A Link forwards TCP and UDP from a loopback port to a target, half a round trip
// late. It keeps order and does not limit bandwidth. TCP is delayed both ways, and by
// a further round trip for its handshake. UDP goes one way only: gossip answers to
// the sender's advertised address, which is another link.
type Link struct {
	target  string
	delay   time.Duration // one way
	streams net.Listener
	packets net.PacketConn
	stop    context.CancelFunc
	workers sync.WaitGroup
	cut     atomic.Int32 // a Cut
	stopped atomic.Int64
}

// NewLink starts a link to target, a host:port. The caller must Close it.
func NewLink(target string, roundTrip time.Duration) (*Link, error) {
	to, err := net.ResolveUDPAddr("udp", target)
	if err != nil {
		return nil, err
	}
	l := &Link{target: target, delay: roundTrip / 2}
	if l.streams, l.packets, err = listenBoth(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.workers.Go(func() {
		for {
			conn, err := l.streams.Accept()
			if err != nil {
				return
			}
			l.workers.Go(func() { l.splice(ctx, conn) })
		}
	})
	l.workers.Go(func() {
		l.carry(ctx, func(p []byte) (int, error) {
			for {
				// What the target sends back here would only return to it.
				if n, from, err := l.packets.ReadFrom(p); err != nil || from.String() != to.String() {
					return n, err
				}
			}
		}, func(p []byte) (int, error) { return l.packets.WriteTo(p, to) })
	})
	return l, nil
}

// listenBoth finds a port that is free for both protocols.
func listenBoth() (streams net.Listener, packets net.PacketConn, err error) {
	for range 20 {
		if streams, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		if packets, err = net.ListenPacket("udp", streams.Addr().String()); err == nil {
			return streams, packets, nil
		}
		_ = streams.Close()
	}
	return nil, nil, fmt.Errorf("listen for a link: %w", err)
}

// Addr is the host:port that leads to the target.
func (l *Link) Addr() string { return l.streams.Addr().String() }

// Close cuts every connection and drops what is on its way.
func (l *Link) Close() error {
	l.stop()
	err := errors.Join(l.streams.Close(), l.packets.Close())
	l.workers.Wait()
	return err
}

// splice joins near to the target until either hangs up.
func (l *Link) splice(ctx context.Context, near net.Conn) {
	defer near.Close()
	if !wait.Sleep(ctx, 2*l.delay) || !l.admits(ctx, false) {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() }) // frees a blocked write
	l.workers.Go(func() {
		defer hangUp()
		l.carry(ctx, far.Read, l.guarded(ctx, near, true))
	})
	l.carry(ctx, near.Read, l.guarded(ctx, far, false))
}

// carry writes what it reads, each piece one delay after it came. It returns when
// all has been written, a write fails or ctx ends. The caller must then make read fail.
func (l *Link) carry(ctx context.Context, read, write func([]byte) (int, error)) {
	type piece struct {
		data []byte
		due  time.Time
	}
	queue := make(chan piece, inFlight)
	l.workers.Go(func() {
		defer close(queue)
		buffer := make([]byte, maxDatagram)
		for {
			n, err := read(buffer)
			if err != nil {
				return
			}
			select {
			case queue <- piece{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}:
			case <-ctx.Done():
				return
			}
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case next, ok := <-queue:
			if !ok || !wait.Sleep(ctx, time.Until(next.due)) {
				return
			}
			if _, err := write(next.data); err != nil {
				return
			}
		}
	}
}
