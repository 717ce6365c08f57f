package wire

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"net"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// Serve runs handle for each connection, in a goroutine of its own. They are all cut when
// ctx ends. The caller then closes the listener, and Serve returns.
func Serve(ctx context.Context, listener net.Listener, config *tls.Config, handle func(net.Conn)) {
	for ctx.Err() == nil {
		if socket, err := listener.Accept(); err == nil {
			go handle(newConn(ctx, socket, tls.Server, config))
		} else {
			wait.Sleep(ctx, wait.PollInterval, nil) // closed, or out of descriptors
		}
	}
}

// Client makes a dialed socket a connection like those of [Serve].
func Client(ctx context.Context, socket net.Conn, config *tls.Config) net.Conn {
	return newConn(ctx, socket, tls.Client, config)
}

type conn struct {
	net.Conn
	// socket is closed directly: TLS would first wait for a silent peer to take its goodbye.
	socket  net.Conn
	unwatch func() bool
}

// newConn leaves the TLS handshake, if there is a config, to the first read or write, and so to its deadline.
func newConn(ctx context.Context, socket net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) net.Conn {
	c := &conn{Conn: socket, socket: socket, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	if config != nil {
		c.Conn = secure(socket, config)
	}
	return c
}

func (c *conn) Close() error {
	c.unwatch()
	return c.socket.Close()
}

// Certificate is what a node has proved. It is zero without TLS.
type Certificate struct {
	Key        string // SHA-256 of the public key, in hexadecimal
	CommonName string
}

func certificateOf(leaf *x509.Certificate) Certificate {
	digest := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
	return Certificate{Key: hex.EncodeToString(digest[:]), CommonName: leaf.Subject.CommonName}
}

// PeerCertificate takes a connection of this package's, after a read from it.
func PeerCertificate(c net.Conn) Certificate {
	if c, ok := c.(*conn); ok {
		if secured, ok := c.Conn.(*tls.Conn); ok {
			if chain := secured.ConnectionState().PeerCertificates; len(chain) > 0 {
				return certificateOf(chain[0])
			}
		}
	}
	return Certificate{}
}

// OwnCertificate is what a client would show in a handshake now, or zero if it has none.
func OwnCertificate(config *tls.Config) Certificate {
	pair, err := config.GetClientCertificate(new(tls.CertificateRequestInfo))
	if err != nil {
		return Certificate{}
	}
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return Certificate{}
	}
	return certificateOf(leaf)
}
