//go:build faults

package cluster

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

// faultShape is what happens to traffic in one direction. A Loss of 1 is a cut.
type faultShape struct {
	Delay time.Duration
	Loss  float64
	// Rate, if set, is how many bytes a second the connections to a peer share.
	Rate int
	// Reset is the chance that a connection is broken in each faultPollInterval.
	// 1 is a cut that also refuses new connections, and drops packets.
	Reset float64
}

// faultConn is a connection under the switch.
type faultConn struct {
	peer      string
	far, wire net.Conn
}

// faultRoute is one direction of the link to a peer.
type faultRoute struct {
	peer    string
	inbound bool
}

// faultLane is held while a packet crosses a slow link.
type faultLane struct{ sync.Mutex }

func (s *faultSwitch) shapeOf(route faultRoute) faultShape {
	if route.inbound {
		return s.peer(route.peer).In
	}
	return s.peer(route.peer).Out
}

func (s *faultSwitch) resetChance(key string) float64 {
	peer := s.peer(key)
	return max(peer.Out.Reset, peer.In.Reset)
}

func (s *faultSwitch) resetConns() {
	for key := range s.conns.Range {
		if c, ok := key.(*faultConn); ok && rand.Float64() < s.resetChance(c.peer) {
			s.breakConn(c)
		}
	}
}

// breakConn tells both ends at once, and loses what is under way.
func (s *faultSwitch) breakConn(c *faultConn) {
	s.conns.Delete(c)
	s.reset.Add(1)
	_ = c.far.Close()
	go func() { _ = c.wire.Close() }() // TLS says goodbye, which may block.
}

func (s *faultSwitch) loses(shape faultShape) bool {
	lost := rand.Float64() < shape.Loss
	if lost {
		s.dropped.Add(1)
	}
	return lost
}

func (s *faultSwitch) delay(shape faultShape) time.Duration {
	if shape.Delay > 0 {
		s.delayed.Add(1)
	}
	return shape.Delay
}

// wrap shapes both directions of a connection that this node opened, so the
// accepting side needs nothing. The pipe supplies deadlines.
func (s *faultSwitch) wrap(peer string, conn net.Conn) net.Conn {
	near, far := net.Pipe()
	c := &faultConn{peer: peer, far: far, wire: conn}
	if s.resetChance(peer) >= 1 {
		s.breakConn(c)
		return near
	}
	s.conns.Store(c, nil)
	go s.relay(far, conn, faultRoute{peer: peer})
	go func() {
		s.relay(conn, far, faultRoute{peer: peer, inbound: true})
		s.conns.Delete(c)
	}()
	return near
}

// relay acts as TCP does on a bad link: bytes are late, but never missing or out
// of order, and what a cut held up arrives after it, even if its sender has left.
func (s *faultSwitch) relay(from, to net.Conn, route faultRoute) {
	shape := func() faultShape { return s.shapeOf(route) }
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
			segments <- segment{data: bytes.Clone(buffer[:n]), due: time.Now().Add(s.delay(shape()))}
		}
	}()
	for next := range segments {
		time.Sleep(time.Until(next.due))
		for s.loses(shape()) {
			time.Sleep(retransmitAfter)
		}
		s.send(to, next.data, route)
	}
	for shape().Loss >= 1 { // Nor does news of the close cross a cut.
		time.Sleep(retransmitAfter)
	}
	_ = to.Close()
}

// send ignores errors: the opposite relay sees a broken end, and closes the other.
func (s *faultSwitch) send(to net.Conn, data []byte, route faultRoute) {
	if s.shapeOf(route).Rate == 0 {
		_, _ = to.Write(data)
		return
	}
	known, _ := s.lanes.LoadOrStore(route, new(faultLane))
	lane, _ := known.(*faultLane)
	for packet := range slices.Chunk(data, packetBytes) {
		if rate := s.shapeOf(route).Rate; rate > 0 {
			s.throttled.Add(int64(len(packet)))
			lane.Lock()
			time.Sleep(time.Duration(len(packet)) * time.Second / time.Duration(rate))
			lane.Unlock()
		}
		if _, err := to.Write(packet); err != nil {
			return
		}
	}
}

// faultGossip shapes the packets that gossip sends and the streams that it opens.
type faultGossip struct {
	*memberlist.NetTransport
	faults *faultSwitch
}

func (g faultGossip) WriteTo(packet []byte, address string) (time.Time, error) {
	return g.WriteToAddress(packet, memberlist.Address{Addr: address})
}

func (g faultGossip) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	shape := g.faults.peer(to.Addr).Out
	if shape.Reset >= 1 || g.faults.loses(shape) {
		return time.Now(), nil
	}
	if delay := g.faults.delay(shape); delay > 0 {
		packet = bytes.Clone(packet)
		time.AfterFunc(delay, func() { _, _ = g.NetTransport.WriteToAddress(packet, to) })
		return time.Now(), nil
	}
	return g.NetTransport.WriteToAddress(packet, to)
}

func (g faultGossip) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return g.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (g faultGossip) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := g.NetTransport.DialAddressTimeout(to, timeout)
	if err != nil {
		return nil, err
	}
	return g.faults.wrap(to.Addr, conn), nil
}
