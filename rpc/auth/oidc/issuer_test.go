package oidc

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
	"github.com/allot-ipam/allot/rpc/auth/internal/sourcetest"
)

type object = map[string]any

// issuer is a local OIDC issuer, with one key at first.
type issuer struct {
	sourcetest.Bench
	server    *httptest.Server
	key       jose.JSONWebKey
	published atomic.Pointer[[]any]
	// discovery overrides fields of the discovery document.
	discovery object
	down      atomic.Bool
	requests  atomic.Int32
	ticks     chan time.Time
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{Bench: sourcetest.Bench{T: t}, ticks: make(chan time.Time)}
	i.server = httptest.NewTLSServer(i)
	t.Cleanup(i.server.Close)
	i.key = i.newKey("first")
	i.publish(i.key)
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.requests.Add(1)
	switch {
	case i.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		document := object{"issuer": i.server.URL, "jwks_uri": i.server.URL + "/keys"}
		maps.Copy(document, i.discovery)
		_ = json.NewEncoder(w).Encode(document)
	case r.URL.Path == "/keys":
		_ = json.NewEncoder(w).Encode(object{"keys": i.published.Load()})
	default:
		http.Redirect(w, r, "/keys", http.StatusFound)
	}
}

// connect starts a source, and waits for the end of its first fetch.
func (i *issuer) connect(args ...string) *issuer {
	var config Config
	i.Parse(config.AddFlags,
		append([]string{"--oidc-issuer", i.server.URL, "--oidc-audience", "allot", "--oidc-ca-file", i.CAFile(i.server)}, args...)...)
	var err error
	i.Source, err = config.start(i.T.Context(), i.Logger(), i.Now, i.ticks)
	i.Must(err)
	i.keys().Newer(i.T.Context(), nil)
	return i
}

// tick lets the timer's interval pass, and waits for the end of the fetch that follows.
func (i *issuer) tick() {
	i.Advance(refreshInterval)
	i.ticks <- i.Now()
	i.ticks <- i.Now() // This one is taken only afterwards.
}

func (i *issuer) newKey(id string) jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.Must(err)
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256)}
}

func (i *issuer) publish(keys ...jose.JSONWebKey) {
	published := []any{object{"kty": "of a later standard"}}
	for _, key := range keys {
		published = append(published, key.Public())
	}
	i.published.Store(&published)
}

// sign returns a good token, but for the changes. A nil value removes its claim.
func (i *issuer) sign(key jose.JSONWebKey, changes object) string {
	return i.signWith(key, changes, nil)
}

func (i *issuer) signWith(key jose.JSONWebKey, changes object, options *jose.SignerOptions) string {
	claims := object{
		"iss": i.server.URL, "aud": "allot", "exp": i.Now().Add(24 * time.Hour).Unix(),
		"sub": "ana", "tenant": "blue", "roles": []string{"allocator"},
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(claims)
	i.Must(err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, options)
	i.Must(err)
	signed, err := signer.Sign(payload)
	i.Must(err)
	token, err := signed.CompactSerialize()
	i.Must(err)
	return token
}

func (i *issuer) keys() *idp.Fetched[keySet] { return &i.Source.(*source).keys }
