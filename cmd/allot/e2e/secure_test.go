package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/secret"
)

// secured is a cluster with credentials, whose nodes log at the debug level.
type secured struct {
	*fixture
	// dir is the operator's directory, which has credentials for some spare nodes too.
	dir     string
	secrets []string
}

// newSecured forms a cluster as production does: blank nodes, then "cluster init".
// When the test ends, no log may hold any of the secrets.
func newSecured(t *testing.T, size int) *secured {
	t.Helper()
	s := &secured{fixture: newFixture(t, 0, "--log-level", "debug")}
	s.must(s.Secure(s.ctx, size+4))
	for range size {
		s.add()
	}
	first := s.Nodes()[0]
	s.dir = filepath.Join(filepath.Dir(first.DataDir), "credentials")
	s.noteSecrets(s.dir)
	t.Cleanup(func() { s.wantNoSecretsLogged(filepath.Dir(first.LogPath)) })
	s.start(s.Nodes()...)
	for _, node := range s.Nodes() {
		s.must(node.AwaitListening(s.ctx))
	}
	s.wantText(s.refused("--server", first.URL, "--ca-file", s.path("ca.pem"), "cluster", "init"), "CREDENTIAL_REQUIRED")
	s.cli(first, "--ca-file", s.path("ca.pem"), "--token-file", s.path("admin.token"), "cluster", "init")
	s.awaitHealthy()
	s.cli(first, "--ca-file", s.path("ca.pem"), "--token-file", s.path("admin.token"), "subnet", "create", subnet, "10.0.0.0/8")
	return s
}

func (s *secured) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *secured) read(path string) string {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

// noteSecrets remembers every line of the keys and tokens in an operator's directory.
func (s *secured) noteSecrets(dir string) {
	s.t.Helper()
	for _, pattern := range []string{"admin.*", "gossip.key", "ca-key.pem", "*/node-key.pem"} {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil || len(paths) == 0 {
			s.t.Fatalf("%s has no %s: %v", dir, pattern, err)
		}
		for _, path := range paths {
			s.secrets = append(s.secrets,
				slices.DeleteFunc(strings.Fields(s.read(path)), func(word string) bool { return len(word) < 32 })...)
		}
	}
}

func (s *secured) wantNoSecretsLogged(dir string) {
	logs, err := filepath.Glob(filepath.Join(dir, "*.log"))
	s.must(err)
	var all string
	for _, path := range logs {
		all += s.read(path)
	}
	if !strings.Contains(all, "level=DEBUG") {
		s.t.Error("nothing was logged at the debug level")
	}
	for _, text := range s.secrets {
		if strings.Contains(all, strings.TrimPrefix(text, secret.Prefix)) {
			s.t.Errorf("a log holds the secret %s", text)
		}
	}
}

// otherCredentials makes an operator's directory with another CA and admin token, but the same gossip key.
func (s *secured) otherCredentials(nodes int) string {
	s.t.Helper()
	dir := s.t.TempDir()
	s.must(os.WriteFile(filepath.Join(dir, "gossip.key"), []byte(s.read(s.path("gossip.key"))), 0o600))
	args := []string{"credentials", "create", dir}
	for i := range nodes {
		args = append(args, "--node", fmt.Sprintf("n%d=localhost", i+1))
	}
	s.cli(nil, args...)
	s.noteSecrets(dir)
	return dir
}

// adminOf returns the CA and first admin token of an operator's directory.
func (s *secured) adminOf(dir string) (config client.Config) {
	s.t.Helper()
	s.must(config.LoadCredentials(filepath.Join(dir, "ca.pem"), ""))
	config.Token = strings.TrimSpace(s.read(filepath.Join(dir, "admin.token")))
	return config
}

func (s *secured) connect(config client.Config, nodes ...*rig.Node) *client.Client {
	s.t.Helper()
	for _, node := range nodes {
		config.Endpoints = append(config.Endpoints, node.URL)
	}
	c, err := client.New(config)
	s.must(err)
	s.t.Cleanup(c.Close)
	return c
}

// get makes one request on a new connection, and returns the status and body, or the error.
func (s *secured) get(config client.Config, url string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
	s.must(err)
	if config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+config.Token)
	}
	response, err := (&http.Transport{TLSClientConfig: config.TLS, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // A refusal may end in a reset.
	return response.Status + "\n" + string(body)
}

func (s *secured) awaitText(text func() string, part string) {
	s.t.Helper()
	s.must(rig.Await(s.ctx, func(context.Context) error {
		if got := text(); !strings.Contains(got, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, got[max(0, len(got)-4096):])
		}
		return nil
	}))
}

// startOutsider starts a node that is told to join, but that the rig does not wait for.
func (s *secured) startOutsider(args ...string) *rig.Node {
	s.t.Helper()
	node := s.add()
	node.Args = args
	s.SetExcluded(node, true)
	s.start(node)
	return node
}

func TestASecuredClusterServesOnlyTLSWithAToken(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	admin := s.Access()
	created, err := s.connect(admin, s.Nodes()...).CreateToken(s.ctx, &allotv1.CreateTokenRequest{
		Name: "ci", Role: allotv1.Role_ROLE_ALLOCATOR,
	})
	s.must(err)
	wrong := secret.New()
	s.secrets = append(s.secrets, created.Secret, wrong)

	for _, node := range s.Nodes() {
		address := s.allocate(s.connect(client.Config{TLS: admin.TLS, Token: created.Secret}, node), ask(node.Name))
		const list = "/allot.v1.IpamService/ListAllocations?encoding=json&message=%7B%7D"
		s.wantText(s.get(admin, node.URL+list), "200 OK", address)
		if got := s.get(admin, "http://"+node.API+list); strings.Contains(got, "200 OK") || strings.Contains(got, address) {
			t.Errorf("plain HTTP got %s", got)
		}
		s.wantText(s.get(client.Config{}, node.URL+list), "certificate")
		for _, token := range []string{"", wrong} {
			config := client.Config{TLS: admin.TLS, Token: token}
			_, err := s.connect(config, node).Allocate(s.ctx, ask("nobody"))
			s.wantRefusal(err, connect.CodeUnauthenticated)
			s.wantText(s.get(config, node.URL+list), "401")
			s.wantText(s.get(config, node.URL+"/metrics"), "401")
			s.wantText(s.get(config, node.URL+"/healthz"), "200 OK")
		}
	}
	for _, member := range s.status(s.leader()).Members {
		s.wantText(member.ApiUrl, "https://")
	}
}

func TestANodeWithoutTheClustersCredentialsStaysOut(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	other := s.otherCredentials(1)
	bare := s.startOutsider("--credentials=")
	bare.URL = "http://" + bare.API
	otherCA := s.startOutsider("--credentials", filepath.Join(other, "n1"))
	key := filepath.Join(t.TempDir(), "gossip.key")
	s.must(os.WriteFile(key, []byte("YW5vdGhlciBnb3NzaXAga2V5IG9mIDMyIGJ5dGVzISE=\n"), 0o600))
	otherKey := s.startOutsider("--gossip-key-file", key)

	for _, c := range []struct {
		node   *rig.Node
		access client.Config
		why    string
	}{
		{node: bare, why: "the gossip keys must match"},
		{node: otherKey, access: s.Access(), why: "the gossip keys must match"},
		{node: otherCA, access: s.adminOf(other), why: "does not trust this node's certificate"},
	} {
		s.awaitText(c.node.Output, c.why)
		c.access.RetryFor = client.NoRetry
		via := s.connect(c.access, c.node)
		_, err := via.Allocate(s.ctx, ask("outsider"))
		s.wantRefusal(err, connect.CodeUnavailable)
		_, err = via.ListSubnets(s.ctx, &allotv1.ListSubnetsRequest{})
		s.wantRefusal(err, connect.CodeUnavailable)
	}
	s.awaitText(func() string { return s.leader().Output() }, "refused a peer's certificate")

	// A node that has the credentials, and asks later than all these, gets in.
	s.grow(s.Nodes(), 1)
	for _, node := range []*rig.Node{bare, otherCA, otherKey} {
		if strings.Contains(node.Output(), "joined a cluster") {
			t.Errorf("%s joined", node.Name)
		}
	}
}
