package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/go-jose/go-jose/v4"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

type jwtClaims = map[string]any

// oidcIssuer publishes one key on loopback, and signs with it.
type oidcIssuer struct {
	f           *fixture
	key         jose.JSONWebKey
	url, caFile string
}

func (f *fixture) newSigningKey() jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.must(err)
	return jose.JSONWebKey{Key: key, KeyID: "only"}
}

func (f *fixture) startIssuer() oidcIssuer {
	key, mux := f.newSigningKey(), http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": "https://" + r.Host, "jwks_uri": "https://" + r.Host + "/keys"})
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	})
	server := httptest.NewTLSServer(mux)
	f.t.Cleanup(server.Close)
	caFile := filepath.Join(f.t.TempDir(), "issuer.pem")
	f.must(os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return oidcIssuer{f: f, key: key, url: server.URL, caFile: caFile}
}

// sign returns the token of an allocator of the tenant blue, but for the changes.
func (i oidcIssuer) sign(changes jwtClaims) string {
	claims := jwtClaims{
		"iss": i.url, "aud": "allot", "exp": time.Now().Add(time.Hour).Unix(), "sub": "ana", "team": "blue", "roles": "developers",
	}
	maps.Copy(claims, changes)
	payload, err := json.Marshal(claims)
	i.f.must(err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil)
	i.f.must(err)
	signed, err := signer.Sign(payload)
	i.f.must(err)
	token, err := signed.CompactSerialize()
	i.f.must(err)
	return token
}

func TestANodeTakesTheTokensOfAnOIDCIssuer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0, "--log-level", "debug")
	issuer, node := f.startIssuer(), f.add()
	node.Args = []string{
		"--oidc-issuer", issuer.url, "--oidc-ca-file", issuer.caFile, "--oidc-audience", "allot",
		"--oidc-tenant-claim", "team", "--oidc-role-map", "developers=allocator,leads=tenant-admin",
	}
	f.start(node)
	var sent []string
	as := func(token string) *client.Client {
		sent = append(sent, token)
		c, err := client.New(client.Config{Endpoints: []string{node.URL}, Token: token})
		f.must(err)
		t.Cleanup(c.Close)
		return c
	}

	developer, lead := as(issuer.sign(nil)), as(issuer.sign(jwtClaims{"sub": "ben", "roles": "leads"}))
	f.must(rig.Await(f.ctx, func(ctx context.Context) error {
		if !node.Up() {
			return rig.ErrNotRunning
		}
		_, err := lead.ListSubnets(ctx, &allotv1.ListSubnetsRequest{Consistency: linearizable})
		return err
	}))
	create := &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: subnet, Cidr: "10.0.0.0/24"}}
	_, err := lead.CreateSubnet(f.ctx, create)
	f.must(err)
	_, err = developer.CreateSubnet(f.ctx, create)
	f.wantRefusal(err, connect.CodePermissionDenied)
	lookup := &allotv1.LookupRequest{Address: f.allocate(developer, ask("vm"))}
	found, err := lead.Lookup(f.ctx, lookup)
	f.must(err)
	f.wantText(found.String(), "oidc:ana")
	_, err = as(issuer.sign(jwtClaims{"team": "red"})).Lookup(f.ctx, lookup)
	f.wantRefusal(err, connect.CodeNotFound)

	stranger := issuer
	stranger.key = f.newSigningKey()
	for name, token := range map[string]string{
		"expired":        issuer.sign(jwtClaims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"wrong audience": issuer.sign(jwtClaims{"aud": "mail"}),
		"unmapped role":  issuer.sign(jwtClaims{"roles": "cluster-admin"}),
		"another key":    stranger.sign(nil),
	} {
		if _, err := as(token).Lookup(f.ctx, lookup); client.Reason(err) != "CREDENTIAL_REFUSED" {
			t.Errorf("%s: got %v, want the token refused", name, err)
		}
	}
	_, err = f.client(node).Lookup(f.ctx, lookup)
	f.wantRefusal(err, connect.CodeUnauthenticated)

	log := node.Output()
	f.wantText(log, "oidc:ben")
	for _, token := range sent {
		if strings.Contains(log, token) {
			t.Errorf("the log holds the token %s", token)
		}
	}
}

func TestABoundTokenWorksOnlyWithItsCertificate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	issuer, node, dir := f.startIssuer(), f.add(), filepath.Join(t.TempDir(), "credentials")
	f.succeed(f.binary, "credentials", "create", dir, "--node", "n1=127.0.0.1", "--node", "holder=localhost", "--node", "other=localhost")
	node.Args = []string{
		"--credentials", filepath.Join(dir, "n1"), "--oidc-issuer", issuer.url, "--oidc-ca-file", issuer.caFile,
		"--oidc-audience", "allot", "--oidc-tenant-claim", "team", "--oidc-role-map", "developers=allocator",
	}
	f.must(node.Start())
	certificate := func(name string) tls.Certificate {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, name, "node.pem"), filepath.Join(dir, name, "node-key.pem"))
		f.must(err)
		return pair
	}
	ask := func(token string, shown ...tls.Certificate) error {
		config := client.Config{Endpoints: []string{node.API}, Token: token}
		f.must(config.LoadCredentials(filepath.Join(dir, "ca.pem"), ""))
		config.TLS.Certificates = shown
		c, err := client.New(config)
		f.must(err)
		defer c.Close()
		_, err = c.GetIdentity(f.ctx, &allotv1.GetIdentityRequest{})
		return err
	}
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if !node.Up() {
			return rig.ErrNotRunning
		}
		return ask(issuer.sign(nil))
	}))

	digest := sha256.Sum256(certificate("holder").Certificate[0])
	bound := issuer.sign(jwtClaims{"cnf": jwtClaims{"x5t#S256": base64.RawURLEncoding.EncodeToString(digest[:])}})
	f.must(ask(bound, certificate("holder")))
	f.wantRefusal(ask(bound), connect.CodeUnauthenticated)
	f.wantRefusal(ask(bound, certificate("other")), connect.CodeUnauthenticated)
}
