package client_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/allot-ipam/allot/rpc/client"
)

// A pipeNetwork is in memory, so a test on it runs on synctest's clock: a round trip
// takes just as long as the server sleeps, however busy the machine is.
type pipeNetwork struct {
	t         *testing.T
	listeners sync.Map // by address
	ports     int
}

func onPipes(t *testing.T, test func(*testing.T, *pipeNetwork)) {
	synctest.Test(t, func(t *testing.T) { test(t, &pipeNetwork{t: t}) })
}

// newAddress returns one on which nothing listens.
func (n *pipeNetwork) newAddress() string {
	n.ports++
	return fmt.Sprint("127.0.0.1:", n.ports)
}

func (n *pipeNetwork) listen(address string) net.Listener {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	n.listeners.Store(address, l)
	return l
}

func (n *pipeNetwork) dial(_ context.Context, network, address string) (net.Conn, error) {
	if found, ok := n.listeners.Load(address); ok {
		l := found.(*pipeListener)
		near, far := net.Pipe()
		select {
		case l.conns <- far:
			return near, nil
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
}

func (n *pipeNetwork) newClient(config client.Config, endpoints ...string) *client.Client {
	n.t.Helper()
	config.Endpoints = endpoints
	c, err := client.NewWithDialer(config, n.dial)
	must(n.t, err)
	n.t.Cleanup(c.Close)
	return c
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error { l.close(); return nil }
func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
