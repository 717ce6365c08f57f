//go:build faults

package faultswitch

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// retransmitAfter is what a lost segment costs a stream: Linux's least timeout.
	retransmitAfter = 200 * time.Millisecond
	// segmentsInFlight stands in for a socket's buffers.
	segmentsInFlight = 256
	// packetBytes is how much a connection sends on a slow link before another has its turn.
	packetBytes = 4 << 10
)

// shape is what happens to traffic in one direction. A Loss of 1 is a cut.
type shape struct {
	Delay time.Duration
	Loss  float64
	// Rate, if set, is how many bytes a second the connections to a peer share.
	Rate int
	// Reset is the chance that a connection is broken in each PollInterval.
	// 1 is a cut that also refuses new connections, and drops packets.
	Reset float64
}

// shapedConn is a connection under the switch.
type shapedConn struct {
	peer        string
	far, socket net.Conn
}

// direction is one direction of the link to a peer.
type direction struct {
	peer    string
	inbound bool
}

func (s *Switch) shapeOf(route direction) shape {
	if route.inbound {
		return s.peer(route.peer).In
	}
	return s.peer(route.peer).Out
}

func (s *Switch) resetChance(key string) float64 {
	peer := s.peer(key)
	return max(peer.Out.Reset, peer.In.Reset)
}

func (s *Switch) resetConns() {
	for key := range s.conns.Range {
		if c, ok := key.(*shapedConn); ok && rand.Float64() < s.resetChance(c.peer) {
			s.breakConn(c)
		}
	}
}

// breakConn tells both ends at once, and loses what is under way.
func (s *Switch) breakConn(c *shapedConn) {
	s.conns.Delete(c)
	s.count(&s.counts.Reset, 1)
	_ = c.far.Close()
	go func() { _ = c.socket.Close() }() // TLS says goodbye, which may block.
}

func (s *Switch) loses(link shape) bool {
	lost := rand.Float64() < link.Loss
	if lost {
		s.count(&s.counts.Dropped, 1)
	}
	return lost
}

func (s *Switch) delay(link shape) time.Duration {
	if link.Delay > 0 {
		s.count(&s.counts.Delayed, 1)
	}
	return link.Delay
}

// WrapConn shapes both directions of a connection that this node opened, so the
// accepting side needs nothing. The pipe supplies deadlines.
func (s *Switch) WrapConn(peer string, conn net.Conn) net.Conn {
	near, far := net.Pipe()
	c := &shapedConn{peer: peer, far: far, socket: conn}
	if s.resetChance(peer) >= 1 {
		s.breakConn(c)
		return near
	}
	s.conns.Store(c, nil)
	go s.relay(far, conn, direction{peer: peer})
	go func() {
		s.relay(conn, far, direction{peer: peer, inbound: true})
		s.conns.Delete(c)
	}()
	return near
}

// relay acts as TCP does on a bad link: bytes are late, but never missing or out
// of order, and what a cut held up arrives after it, even if its sender has left.
func (s *Switch) relay(from, to net.Conn, route direction) {
	type segment struct {
		data []byte
		due  time.Time
	}
	segments := make(chan segment, segmentsInFlight)
	go func() {
		defer close(segments)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			segments <- segment{data: bytes.Clone(buffer[:n]), due: time.Now().Add(s.delay(s.shapeOf(route)))}
		}
	}()
	for next := range segments {
		time.Sleep(time.Until(next.due))
		for s.loses(s.shapeOf(route)) {
			time.Sleep(retransmitAfter)
		}
		s.send(to, next.data, route)
	}
	for s.shapeOf(route).Loss >= 1 { // Nor does news of the close cross a cut.
		time.Sleep(retransmitAfter)
	}
	_ = to.Close()
}

// send ignores errors: the opposite relay sees a broken end, and closes the other.
func (s *Switch) send(to net.Conn, data []byte, route direction) {
	if s.shapeOf(route).Rate == 0 {
		_, _ = to.Write(data)
		return
	}
	known, _ := s.lanes.LoadOrStore(route, new(sync.Mutex))
	lane, _ := known.(*sync.Mutex)
	for packet := range slices.Chunk(data, packetBytes) {
		if rate := s.shapeOf(route).Rate; rate > 0 {
			s.count(&s.counts.Throttled, len(packet))
			lane.Lock()
			time.Sleep(time.Duration(len(packet)) * time.Second / time.Duration(rate))
			lane.Unlock()
		}
		if _, err := to.Write(packet); err != nil {
			return
		}
	}
}

// Gossip shapes the packets that a transport sends and the streams that it opens.
type Gossip struct {
	memberlist.Transport
	Switch *Switch
}

func (g Gossip) WriteTo(packet []byte, address string) (time.Time, error) {
	out := g.Switch.peer(address).Out
	if out.Reset >= 1 || g.Switch.loses(out) {
		return time.Now(), nil
	}
	if delay := g.Switch.delay(out); delay > 0 {
		packet = bytes.Clone(packet)
		time.AfterFunc(delay, func() { _, _ = g.Transport.WriteTo(packet, address) })
		return time.Now(), nil
	}
	return g.Transport.WriteTo(packet, address)
}

func (g Gossip) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	conn, err := g.Transport.DialTimeout(address, timeout)
	if err != nil {
		return nil, err
	}
	return g.Switch.WrapConn(address, conn), nil
}
