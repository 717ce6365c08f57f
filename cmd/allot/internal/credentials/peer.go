package credentials

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// identity is what a node shows to its peers and whom it trusts. They are loaded as
// one, so that no reload leaves a node with a certificate that it would itself refuse.
type identity struct {
	certificate *tls.Certificate
	roots       *x509.CertPool
	// issuerEnd is when the first of the CAs above certificate expires.
	issuerEnd time.Time
}

func (f Files) parseIdentity(texts [][]byte) (*identity, error) {
	roots, err := parseCertificates(texts[0])
	if err != nil {
		return nil, inFile(f.CA, err)
	}
	pair, chain, err := parsePair(f.Cert, f.Key, texts[1], texts[2])
	if err != nil {
		return nil, err
	}
	id := &identity{certificate: pair, roots: poolOf(roots)}
	var path []*x509.Certificate
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if path, err = id.verify(chain, usage); err != nil {
			return nil, fmt.Errorf("%s is no node's certificate under %s: %w; "+
				"it needs that CA, the DNS name %s, and both server and client use", f.Cert, f.CA, err, NodeName)
		}
	}
	id.issuerEnd = path[len(path)-1].NotAfter
	for _, issuer := range path[1:] {
		if issuer.NotAfter.Before(id.issuerEnd) {
			id.issuerEnd = issuer.NotAfter
		}
	}
	return id, nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// verify returns the path from a node's certificate to a root. The name must be there
// letter for letter: a wildcard makes no node.
func (id *identity) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) ([]*x509.Certificate, error) {
	if len(chain) == 0 {
		return nil, errors.New("there is no certificate")
	}
	options := x509.VerifyOptions{Roots: id.roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}}
	paths, err := chain[0].Verify(options)
	if err == nil && !slices.Contains(chain[0].DNSNames, NodeName) {
		err = errors.New("it lacks the name " + NodeName)
	}
	if err != nil {
		return nil, fmt.Errorf("%.64q, issued by %.64q: %w", chain[0].Subject.CommonName, chain[0].Issuer.CommonName, err)
	}
	return paths[0], nil
}

// PeerTLS returns the configurations for the Raft port and for dialling it, or nils if
// the node has no certificate. Every handshake uses the files' latest contents.
func (s *Set) PeerTLS() (server, client *tls.Config) {
	if s.node.Load() == nil {
		return nil, nil
	}
	server = &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: s.answerPeer}
	client = &tls.Config{
		MinVersion:         tls.VersionTLS13,
		ServerName:         NodeName,
		InsecureSkipVerify: true, //nolint:gosec // RootCAs cannot be reloaded, so VerifyConnection does its work.
		VerifyConnection:   func(state tls.ConnectionState) error { return s.checkPeer(state, x509.ExtKeyUsageServerAuth) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return s.node.Load().certificate, nil
		},
	}
	return server, client
}

func (s *Set) answerPeer(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	// A caller that distrusts this node hangs up before it shows its own certificate. A
	// blank node only ever answers, so this is all that it learns of why it is not admitted.
	var shown atomic.Bool
	remote := hello.Conn.RemoteAddr().String()
	context.AfterFunc(hello.Context(), func() {
		if !shown.Load() {
			s.warn("a peer broke off the TLS handshake; if this repeats, it does not trust this node's certificate or has none of its own",
				"remote", remote, "issuer", s.node.Load().certificate.Leaf.Issuer.CommonName)
		}
	})
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*s.node.Load().certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			shown.Store(true)
			return s.checkPeer(state, x509.ExtKeyUsageClientAuth, "remote", remote)
		},
	}, nil
}

func (s *Set) checkPeer(state tls.ConnectionState, usage x509.ExtKeyUsage, about ...any) error {
	_, err := s.node.Load().verify(state.PeerCertificates, usage)
	if err != nil {
		s.warn("refused a peer's certificate", append(about, "error", err)...)
	}
	return err
}

// warn logs a message at most once a minute, since nodes retry and anyone can call.
func (s *Set) warn(message string, args ...any) {
	if s.warnings.Allow(message, time.Minute) {
		s.log.Warn(message, args...)
	}
}
