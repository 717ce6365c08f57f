package cluster

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// network owns the Raft port and every connection between nodes, in or out.
// All of them pass through track, which is the one place to wrap them.
type network struct {
	sockets              Sockets
	listener             net.Listener
	serverTLS, clientTLS *tls.Config

	mu    sync.Mutex
	conns map[*trackedConn]struct{} // nil once closed
}

func listenRaft(c *Config) (*network, error) {
	listener, err := c.Sockets.Listen(c.RaftAddr)
	if err != nil {
		return nil, err
	}
	return &network{sockets: c.Sockets, listener: listener, serverTLS: c.ServerTLS, clientTLS: c.ClientTLS, conns: map[*trackedConn]struct{}{}}, nil
}

// serve runs handle for each connection, in a goroutine of its own, until ctx ends.
func (nw *network) serve(ctx context.Context, handle func(net.Conn)) {
	for ctx.Err() == nil {
		conn, err := nw.listener.Accept()
		if err != nil {
			pause(ctx, pollInterval, nil) // closed, or out of descriptors
		} else if conn, err = nw.track(conn, tls.Server, nw.serverTLS); err == nil {
			go handle(conn)
		}
	}
}

func (nw *network) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := nw.sockets.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return nw.track(conn, tls.Client, nw.clientTLS)
}

// track leaves the TLS handshake to the first read or write, and so to its deadline.
func (nw *network) track(conn net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) (net.Conn, error) {
	nw.mu.Lock()
	defer nw.mu.Unlock()
	if nw.conns == nil {
		_ = conn.Close()
		return nil, errShuttingDown
	}
	tracked := &trackedConn{Conn: conn, socket: conn, network: nw}
	if config != nil {
		tracked.Conn = secure(conn, config)
	}
	nw.conns[tracked] = struct{}{}
	return tracked, nil
}

// close cuts every connection. It must precede Raft's Shutdown, which waits
// for the calls in flight.
func (nw *network) close() {
	_ = nw.listener.Close()
	nw.mu.Lock()
	defer nw.mu.Unlock()
	for conn := range nw.conns {
		_ = conn.socket.Close()
	}
	nw.conns = nil
}

type trackedConn struct {
	net.Conn
	// socket is closed directly: TLS would first wait for a silent peer to take its goodbye.
	socket  net.Conn
	network *network
}

func (c *trackedConn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.socket.Close()
}
