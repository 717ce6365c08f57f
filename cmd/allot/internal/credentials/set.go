package credentials

import (
	"bytes"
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

// reloader keeps a value in step with its files. Bad ones leave the last good value.
type reloader struct {
	paths   []string
	store   func(texts [][]byte) error
	failing atomic.Bool

	// The rest belongs to whoever calls poll.
	inUse, seen [][]byte
	lastError   string
}

// load fills value from its files, if the node has those, and has s follow them.
func load[T any](s *Set, value *atomic.Pointer[T], parse func([][]byte) (*T, error), paths ...string) (err error) {
	if cmp.Or(paths...) == "" {
		return nil
	}
	r := &reloader{paths: paths, store: func(texts [][]byte) error {
		parsed, err := parse(texts)
		if err == nil {
			value.Store(parsed)
		}
		return err
	}}
	s.parts = append(s.parts, r)
	if r.inUse, err = r.read(); err != nil {
		return err
	}
	return r.store(r.inUse)
}

func (r *reloader) read() (texts [][]byte, err error) {
	texts = make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if texts[i], err = readFile(path); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// poll takes a change once two polls in a row have seen it, since the start of a bundle
// is a bundle too. It compares contents, which works with any way of replacing a file.
// Bad files are tried again each time: a certificate may only be early.
func (r *reloader) poll(log *slog.Logger) {
	texts, err := r.read()
	unchanged := slices.EqualFunc(texts, r.seen, bytes.Equal)
	if r.seen = texts; !unchanged {
		return
	}
	if err == nil && !slices.EqualFunc(texts, r.inUse, bytes.Equal) {
		if err = r.store(texts); err == nil {
			r.inUse = texts
			log.Info("reloaded credentials", "files", r.paths)
		}
	}
	r.failing.Store(err != nil)
	if err == nil {
		r.lastError = ""
	} else if err.Error() != r.lastError {
		r.lastError = err.Error()
		log.Error("cannot reload credentials; keeping the last good ones", "error", err)
	}
}
