//go:build faults

package cluster

import (
	"bytes"
	"math/rand/v2"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// retransmitAfter is what a lost segment costs a stream: Linux's least timeout.
	retransmitAfter = 200 * time.Millisecond
	// segmentsInFlight stands in for a socket's buffers.
	segmentsInFlight = 256
)

// faultShape is what happens to traffic in one direction. A Loss of 1 is a cut.
type faultShape struct {
	Delay time.Duration
	Loss  float64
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
	go s.relay(far, conn, func() faultShape { return s.peer(peer).Out })
	go s.relay(conn, far, func() faultShape { return s.peer(peer).In })
	return near
}

// relay acts as TCP does on a bad link: bytes are late, but never missing or out
// of order, and what a cut held up arrives after it, even if its sender has left.
func (s *faultSwitch) relay(from, to net.Conn, shape func() faultShape) {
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
		_, _ = to.Write(next.data) // The opposite relay sees a broken end, and closes from.
	}
	for shape().Loss >= 1 { // Nor does news of the close cross a cut.
		time.Sleep(retransmitAfter)
	}
	_ = to.Close()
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
	if g.faults.loses(shape) {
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
