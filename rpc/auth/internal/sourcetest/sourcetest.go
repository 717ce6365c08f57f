// Package sourcetest holds what the tests of the outside sources share.
package sourcetest

import (
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/rpc/auth"
)

// Bench is a clock and a log for a source, and checks the source's answers.
type Bench struct {
	T      *testing.T
	Source auth.Source

	elapsed atomic.Int64
	mu      sync.Mutex
	log     strings.Builder
}

// Now moves only by Advance.
func (b *Bench) Now() time.Time { return time.Unix(2e9, b.elapsed.Load()) }

func (b *Bench) Advance(d time.Duration) { b.elapsed.Add(int64(d)) }

func (b *Bench) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *Bench) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(p)
}

// Log returns what Logger has written.
func (b *Bench) Log() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.String()
}

// Want checks the kind of the answer, nil being success, and that it gives nothing away.
func (b *Bench) Want(credential string, want error) auth.Identity {
	b.T.Helper()
	identity, err := b.Source.Authenticate(b.T.Context(), credential)
	if !errors.Is(err, want) {
		b.T.Errorf("got %v, want %v; the log:\n%s", err, want, b.Log())
	}
	if err != nil &&
		(identity != auth.Identity{} || strings.Contains(err.Error(), credential) || strings.Contains(err.Error(), "127.0.0.1")) {
		b.T.Errorf("a failure gives too much away: %+v, %v", identity, err)
	}
	if strings.Contains(b.Log(), credential) {
		b.T.Errorf("the credential is in the log:\n%s", b.Log())
	}
	return identity
}

// Must ends the test on an error.
func (b *Bench) Must(err error) {
	b.T.Helper()
	if err != nil {
		b.T.Fatal(err)
	}
}

func (b *Bench) Parse(addFlags func(*pflag.FlagSet), args ...string) {
	b.T.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addFlags(flags)
	b.Must(flags.Parse(args))
}

// File returns the path of a new file.
func (b *Bench) File(text string) string {
	path := filepath.Join(b.T.TempDir(), "file")
	b.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// CAFile returns the path of a file that vouches for server.
func (b *Bench) CAFile(server *httptest.Server) string {
	return b.File(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}
