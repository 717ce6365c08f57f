// Package packet is what passes between the sockets and the two protocols'
// handlers, which can thus be tested without a socket.
package packet

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// Handler answers one datagram. An error means silence, and says why: a [DropError], an
// error of package lease, or the cluster's. Out.Request is set even then, if it is known.
type Handler func(context.Context, In) (Out, error)

// In is a datagram, and how it came.
type In struct {
	Data []byte
	From netip.AddrPort
	// Local is this machine's IPv4 address, as the sender would reach it.
	Local netip.Addr
	// Unicast is false for a broadcast or a multicast.
	Unicast bool
	// Received is when it reached this machine.
	Received time.Time
	// Serves names the networks and subnets on the interface's link. It is empty
	// if the interface is for relays only.
	Serves []string
}

// Out is the answer to a datagram.
type Out struct {
	// Request and Reply name the two messages' types, each from a fixed set.
	Request, Reply string
	// Client is the MAC that asked, if it is known. It is for the log.
	Client string
	// Data is nil if the protocol has no reply to this request.
	Data []byte
	To   netip.AddrPort
	// MAC is set if To has not taken its address yet, and so answers no ARP request.
	MAC net.HardwareAddr
}

// DropError is a reason for silence that lies in the packet.
type DropError string

func (d DropError) Error() string { return string(d) }

const (
	// ErrMalformed breaks the protocol.
	ErrMalformed DropError = "malformed"
	// ErrUnsupported is well-formed, but nothing that this server answers.
	ErrUnsupported DropError = "unsupported"
	// ErrNoOwnAddress came in on an interface that has no address to answer from.
	ErrNoOwnAddress DropError = "interface_without_address"
	// ErrOtherServer names a server that is not this one.
	ErrOtherServer DropError = "other_server"
)
