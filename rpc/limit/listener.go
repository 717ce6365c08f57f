package limit

import "net"

// Listener returns one that hangs up at once on a connection past the limit.
func (l *Limiter) Listener(inner net.Listener) net.Listener { return &listener{inner, l} }

// Peer is the party that a remote address counts as before it is known who calls.
func Peer(remote string) string {
	host, _, _ := net.SplitHostPort(remote)
	return "@" + host
}

type listener struct {
	net.Listener
	limiter *Limiter
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		counted := &countedConn{Conn: conn, ticket: l.limiter.Open(Peer(conn.RemoteAddr().String()))}
		if counted.ticket.Take(Connections, 1) == nil {
			return counted, nil
		}
		_ = counted.Close()
	}
}

type countedConn struct {
	net.Conn
	ticket *Ticket
}

func (c *countedConn) Close() error {
	c.ticket.Close()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a caller who is still sending.
func (c *countedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return nil
}
