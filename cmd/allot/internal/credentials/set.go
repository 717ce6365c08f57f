package credentials

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/cmd/internal/logging"
	"github.com/allot-ipam/allot/cmd/internal/wait"
)

// ErrOutOfDate marks a certificate that has expired, or is not valid yet.
var ErrOutOfDate = errors.New("renew it, or set the clock")

const pollInterval = time.Second

// Set is a running node's certificates and admin digest. The zero Set has none.
type Set struct {
	log *slog.Logger
	// Each of these is nil if the node lacks it.
	node  atomic.Pointer[identity]
	api   atomic.Pointer[tls.Certificate]
	admin atomic.Pointer[[sha256.Size]byte]

	parts    []*reloader
	warnings logging.Throttle
}

// Open reads and checks all of files but the gossip key, which cannot be reloaded.
func Open(files Files, log *slog.Logger) (*Set, error) {
	s := &Set{log: log}
	return s, cmp.Or(
		load(s, &s.node, files.parseIdentity, files.CA, files.Cert, files.Key),
		load(s, &s.api, files.parseAPI, files.APICert, files.APIKey),
		load(s, &s.admin, files.parseAdmin, files.AdminDigest),
	)
}

func (f Files) parseAPI(texts [][]byte) (*tls.Certificate, error) {
	pair, _, err := parsePair(f.APICert, f.APIKey, texts[0], texts[1])
	return pair, err
}

func (f Files) parseAdmin(texts [][]byte) (*[sha256.Size]byte, error) {
	digest, err := parseDigest(texts[0])
	return &digest, inFile(f.AdminDigest, err)
}

// parsePair returns a certificate that is valid now, and its parsed chain.
func parsePair(certPath, keyPath string, certPEM, keyPEM []byte) (*tls.Certificate, []*x509.Certificate, error) {
	chain, err := parseCertificates(certPEM)
	if err != nil {
		return nil, nil, inFile(certPath, err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not the key of %s: %w", keyPath, certPath, err)
	}
	pair.Leaf = chain[0]
	if now := time.Now(); now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter) {
		return nil, nil, fmt.Errorf("%s is valid only from %s to %s: %w",
			certPath, pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339), ErrOutOfDate)
	}
	return &pair, chain, nil
}

// Follow reloads the files that change, until ctx ends. Call it once.
func (s *Set) Follow(ctx context.Context) {
	for len(s.parts) > 0 && wait.Sleep(ctx, pollInterval) == nil {
		s.poll()
	}
}

func (s *Set) poll() {
	for _, p := range s.parts {
		p.poll(s.log)
	}
}

func (s *Set) isFailing() bool {
	return slices.ContainsFunc(s.parts, func(r *reloader) bool { return r.failing.Load() })
}

// AdminDigest returns the present digest of the first admin token, if there is one.
func (s *Set) AdminDigest() (digest [sha256.Size]byte, ok bool) {
	if s.admin.Load() == nil {
		return digest, false
	}
	return *s.admin.Load(), true
}

// APICertificate returns what the API port presents now, or nil.
func (s *Set) APICertificate() *tls.Certificate {
	if id := s.node.Load(); id != nil {
		return cmp.Or(s.api.Load(), id.certificate)
	}
	return s.api.Load()
}

// APITLS returns the API port's configuration, or nil if there is no certificate.
func (s *Set) APITLS() *tls.Config {
	if s.APICertificate() == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.APICertificate(), nil },
	}
}
