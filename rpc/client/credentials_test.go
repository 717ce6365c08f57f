package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/secret"
)

// A gate is a node behind TLS that notes each request's token. It answers
// Allocate, and refuses a watch: after two messages if its token is "good...".
type gate struct {
	*httptest.Server
	caFile string

	mu     sync.Mutex
	tokens []string
}

func newGate(t *testing.T) *gate {
	g, mux := &gate{caFile: filepath.Join(t.TempDir(), "ca.pem")}, http.NewServeMux()
	route[allotv1.AllocateRequest, allotv1.AllocateResponse](&fake{script: []reply{ok}}, mux, allotv1connect.IpamServiceAllocateProcedure)
	const watch = allotv1connect.IpamServiceWatchProcedure
	mux.Handle(watch, connect.NewServerStreamHandler(watch,
		func(ctx context.Context, request *connect.Request[allotv1.WatchRequest],
			stream *connect.ServerStream[allotv1.WatchResponse]) error {
			if strings.HasPrefix(request.Header().Get("Authorization"), "Bearer good") {
				for step := range uint64(2) {
					_ = stream.Send(&allotv1.WatchResponse{Header: at("a", request.Msg.GetAfterRevision()+step+1)})
				}
			}
			_, err := refuse(connect.CodeUnauthenticated, "CREDENTIAL_REFUSED", nil)(ctx, nil)
			return err
		}))
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.tokens = append(g.tokens, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		g.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	g.Config.ErrorLog = log.New(io.Discard, "", 0)
	g.StartTLS()
	t.Cleanup(g.Close)
	must(t, os.WriteFile(g.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}), 0o600))
	return g
}

func (g *gate) expect(t *testing.T, tokens ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Equal(g.tokens, tokens) {
		t.Errorf("the node saw the tokens %q, want %q", g.tokens, tokens)
	}
}

func TestATokenFileIsFollowed(t *testing.T) {
	t.Parallel()
	g, path := newGate(t), filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte("one\n"), 0o600))
	var config client.Config
	must(t, config.LoadCredentials(g.caFile, path))
	c := newClient(t, config, g.Listener.Addr().String()) // bare, so https
	must(t, write(t.Context(), c))
	for _, text := range []string{"two\r\n", "", "three"} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		must(t, write(t.Context(), c))
	}
	g.expect(t, "one", "two", "two", "three")
}

func TestTLSFailuresAreFinal(t *testing.T) {
	t.Parallel()
	g, plain := newGate(t), newFake(t, ok)
	config := client.Config{Token: "t", TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
	for want, endpoint := range map[string]string{
		"certificate is refused": g.URL,
		"speaks plain http":      strings.TrimPrefix(plain.url, "http://"),
		"speaks only https":      "http://" + g.Listener.Addr().String(),
	} {
		err := write(t.Context(), newClient(t, config, endpoint))
		if !errors.Is(err, client.ErrTLS) || client.MaybeApplied(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, maybe applied %v; want %q", err, client.MaybeApplied(err), want)
		}
	}
	if got := plain.connections.Load(); got != 1 {
		t.Errorf("%d handshakes were tried, want 1", got)
	}
	for _, err := range newClient(t, config, g.URL).Follow(t.Context(), &allotv1.WatchRequest{}) {
		if !errors.Is(err, client.ErrTLS) {
			t.Errorf("Follow gave %v", err)
		}
	}
	must(t, write(t.Context(), newClient(t, config, g.URL, plain.url))) // One bad node is passed over.
	g.expect(t)
}

// New connects to nothing, so none of these hosts is called.
func TestATokenStaysOffPlainNetworks(t *testing.T) {
	t.Parallel()
	for endpoint, refused := range map[string]bool{
		"node.invalid:7420": true, "http://192.0.2.1": true, "localhost.invalid:1": true,
		"https://node.invalid": false, "localhost:1": false, "127.0.0.2:1": false, "[::1]:1": false,
	} {
		config := client.Config{Endpoints: []string{endpoint}, Token: "t"}
		if _, err := client.New(config); errors.Is(err, client.ErrPlainToken) != refused {
			t.Errorf("%s: got %v", endpoint, err)
		}
		config.InsecureToken = true
		newClient(t, config, endpoint)
	}
}

func TestAFailedTokenSourceSendsNothing(t *testing.T) {
	t.Parallel()
	node, cause := newFake(t, ok), errors.New("locked")
	c := newClient(t, client.Config{TokenSource: func(context.Context) (string, error) { return "", cause }}, node.url)
	failures := []error{write(t.Context(), c)}
	for _, err := range c.Follow(t.Context(), &allotv1.WatchRequest{}) {
		failures = append(failures, err)
	}
	for _, err := range failures {
		if !errors.Is(err, cause) || connect.CodeOf(err) != connect.CodeUnauthenticated || client.MaybeApplied(err) {
			t.Errorf("got %v", err)
		}
	}
	if len(failures) != 2 || node.connections.Load() != 0 {
		t.Errorf("%d failures after %d connections", len(failures), node.connections.Load())
	}
}

func TestCreateTokenRepeatsItsOwnSecret(t *testing.T) {
	t.Parallel()
	node := newFake(t, hangUp, refuse(connect.CodeResourceExhausted, "RATE_LIMITED", nil), ok)
	request := &allotv1.CreateTokenRequest{Name: "ci"}
	_, err := newClient(t, client.Config{}, node.url).CreateToken(t.Context(), request)
	must(t, err)
	var secrets []string
	for _, seen := range node.seen() {
		secrets = append(secrets, seen.(*allotv1.CreateTokenRequest).GetSecret())
	}
	if len(secrets) != 3 || !secret.WellFormed(secrets[0]) || len(slices.Compact(secrets)) != 1 || request.GetSecret() != "" {
		t.Errorf("sent %q, and left the request as %v", secrets, request)
	}
}

func TestFollowTriesANewTokenOnce(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		source   []string // its answers, of which the last repeats
		sent     []string
		revision uint64
	}{
		"no other token":  {source: []string{"good"}, sent: []string{"good"}, revision: 2},
		"each is renewed": {source: []string{"good1", "good2", "good2", "good3"}, sent: []string{"good1", "good2", "good3"}, revision: 6},
		"all are refused": {source: []string{"bad1", "bad2", "bad2", "bad3"}, sent: []string{"bad1", "bad2"}},
	} {
		t.Run(name, func(t *testing.T) {
			g, asked := newGate(t), 0
			config := client.Config{TokenSource: func(context.Context) (string, error) {
				asked++
				return test.source[min(asked, len(test.source))-1], nil
			}}
			must(t, config.LoadCredentials(g.caFile, ""))
			var revision uint64
			var last error
			for message, err := range newClient(t, config, g.URL).Follow(t.Context(), &allotv1.WatchRequest{}) {
				revision, last = max(revision, message.GetHeader().GetRevision()), err
			}
			if revision != test.revision || connect.CodeOf(last) != connect.CodeUnauthenticated {
				t.Errorf("ended at revision %d with %v", revision, last)
			}
			g.expect(t, test.sent...)
		})
	}
}
