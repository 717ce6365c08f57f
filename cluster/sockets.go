package cluster

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

// Sockets is how a node reaches the network.
type Sockets interface {
	// Listen binds the Raft port. The listener's address is a *net.TCPAddr.
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// ListenGossip binds the gossip port, and returns the address to advertise.
	ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error)
}

// systemSockets are the operating system's.
type systemSockets struct{ config *Config }

// keepAlive notices a vanished peer within seconds.
func keepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 5}
}

func (systemSockets) Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive()}
	return config.Listen(context.Background(), "tcp", address)
}

func (systemSockets) Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive()}
	return dialer.DialContext(ctx, "tcp", address)
}

func (s systemSockets) ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error) {
	transport, advertised, err := listenGossip(address, s.config.AdvertiseGossip, s.config.Logger)
	switch {
	case err != nil:
		return nil, nil, err
	case s.config.wrapGossip != nil:
		return s.config.wrapGossip(transport), advertised, nil
	}
	return transport, advertised, nil
}
