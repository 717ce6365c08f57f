package sim

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

const (
	backlog = 128
	// synInterval is how often a call that gets no answer is made again.
	synInterval = time.Second
)

// sockets are those of one run of a node. They are its cluster.Sockets.
type sockets struct {
	network   *network
	host      string
	conns     map[*conn]struct{} // nil once closed
	listeners []*listener
}

func (n *network) open(host string) *sockets {
	return &sockets{network: n, host: host, conns: map[*conn]struct{}{}}
}

// close does what the operating system does for a process that has ended.
func (s *sockets) close() {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for _, l := range s.listeners {
		l.close()
	}
	for c := range s.conns {
		c.close()
	}
	s.conns = nil
}

// listener is a port, for streams and for packets. It is a net.Listener and a memberlist.Transport.
type listener struct {
	owner   *sockets
	address *net.TCPAddr
	conns   chan net.Conn
	packets chan *memberlist.Packet
	closed  chan struct{}
}

func (s *sockets) bind(address string) (*listener, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	if s.network.listeners[address] != nil {
		return nil, syscall.EADDRINUSE
	}
	l := &listener{
		owner: s, address: net.TCPAddrFromAddrPort(parsed),
		conns: make(chan net.Conn, backlog), packets: make(chan *memberlist.Packet, backlog), closed: make(chan struct{}),
	}
	s.network.listeners[address], s.listeners = l, append(s.listeners, l)
	return l, nil
}

func (s *sockets) Listen(address string) (net.Listener, error) { return s.bind(address) }

func (s *sockets) ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error) {
	l, err := s.bind(address)
	if err != nil {
		return nil, nil, err
	}
	return l, l.address, nil
}

func (s *sockets) Dial(ctx context.Context, address string) (net.Conn, error) {
	for {
		c, pause, err := s.call(address)
		if !wait.Sleep(ctx, pause) {
			if c != nil {
				_ = c.Close()
			}
			return nil, ctx.Err()
		}
		if c != nil || err != nil {
			return c, err
		}
	}
}

// call makes one attempt to connect, and says how long that takes. It may come to nothing.
func (s *sockets) call(address string) (net.Conn, time.Duration, error) {
	host, _, _ := net.SplitHostPort(address)
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	there, back, l := s.network.link(s.host, host), s.network.link(host, s.host), s.network.listeners[address]
	roundTrip := there.delay + back.delay
	switch {
	case s.conns == nil:
		return nil, 0, net.ErrClosed
	case there.refuse || back.refuse:
		return nil, roundTrip, syscall.ECONNREFUSED
	case there.cut || back.cut || there.loses() || back.loses():
		return nil, synInterval, nil
	case l == nil || len(l.conns) == backlog:
		return nil, roundTrip, syscall.ECONNREFUSED
	}
	near, far := s.network.connect(s, l.owner, l.address)
	l.conns <- far
	return near, roundTrip, nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.owner.network.mu.Lock()
	defer l.owner.network.mu.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	if address := l.address.String(); l.owner.network.listeners[address] == l {
		delete(l.owner.network.listeners, address)
		close(l.closed)
	}
}

// WriteTo sends a packet, which may be lost or overtaken.
func (l *listener) WriteTo(packet []byte, address string) (time.Time, error) {
	host, _, _ := net.SplitHostPort(address)
	n := l.owner.network
	n.mu.Lock()
	defer n.mu.Unlock()
	link, target := n.link(l.owner.host, host), n.listeners[address]
	if l.owner.conns != nil && target != nil && !link.cut && !link.refuse && !link.loses() {
		packet = bytes.Clone(packet)
		time.AfterFunc(time.Until(link.transit(len(packet))), func() {
			select {
			case target.packets <- &memberlist.Packet{Buf: packet, From: l.address, Timestamp: time.Now()}:
			default:
			}
		})
	}
	return time.Now(), nil
}

func (l *listener) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return l.owner.Dial(ctx, address)
}

func (l *listener) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return l.address.IP, l.address.Port, nil
}

func (l *listener) Addr() net.Addr                      { return l.address }
func (l *listener) PacketCh() <-chan *memberlist.Packet { return l.packets }
func (l *listener) StreamCh() <-chan net.Conn           { return l.conns }
func (l *listener) Shutdown() error                     { return l.Close() }
