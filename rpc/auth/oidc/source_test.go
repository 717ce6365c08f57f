package oidc

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
)

func TestVerification(t *testing.T) {
	i := newIssuer(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	i.Must(err)
	_, edKey, err := ed25519.GenerateKey(nil)
	i.Must(err)
	byRSA := jose.JSONWebKey{Key: rsaKey, KeyID: "rsa", Algorithm: "RS256"}
	byEd := jose.JSONWebKey{Key: edKey, KeyID: "ed", Algorithm: "EdDSA"}
	forEncryption := i.newKey("first")
	forEncryption.Use = "enc"
	anyRSA, err := rsa.GenerateKey(rand.Reader, 2048)
	i.Must(err)
	i.publish(i.key, byRSA, byEd, forEncryption, jose.JSONWebKey{Key: anyRSA, KeyID: "any"})
	typed := func(typ any) string {
		return i.signWith(i.key, nil, new(jose.SignerOptions).WithHeader(jose.HeaderType, typ))
	}
	i.connect()

	public, err := x509.MarshalPKIXPublicKey(rsaKey.Public())
	i.Must(err)
	good := strings.Split(i.sign(i.key, nil), ".")
	other := strings.Split(i.sign(i.key, object{"tenant": "red"}), ".")
	for want, tokens := range map[error]map[string]string{
		nil: {
			"ECDSA":             i.sign(i.key, nil),
			"RSA":               i.sign(byRSA, nil),
			"Ed25519":           i.sign(byEd, nil),
			"no key id":         i.sign(jose.JSONWebKey{Key: rsaKey, Algorithm: "RS256"}, nil),
			"a key for any alg": i.sign(jose.JSONWebKey{Key: anyRSA, KeyID: "any", Algorithm: "PS256"}, nil),
			"typ JWT":           typed("JWT"),
			"typ at+jwt":        typed("at+jwt"),
			"typ in full":       typed("application/AT+JWT"),
			"several audiences": i.sign(i.key, object{"aud": []string{"mail", "allot"}}),
		},
		auth.ErrRefused: {
			"not the key's alg":   i.sign(jose.JSONWebKey{Key: rsaKey, KeyID: "rsa", Algorithm: "PS256"}, nil),
			"a logout token":      typed("logout+jwt"),
			"a security event":    typed("application/secevent+jwt"),
			"typ is no text":      typed(7),
			"bound to a DPoP key": i.sign(i.key, object{"cnf": object{"jkt": "print"}}),
			"malformed binding":   i.sign(i.key, object{"cnf": "print"}),
			"expired":             i.sign(i.key, object{"exp": i.Now().Unix() - 1}),
			"no expiry":           i.sign(i.key, object{"exp": nil}),
			"not yet valid":       i.sign(i.key, object{"nbf": i.Now().Add(time.Hour).Unix()}),
			"wrong audience":      i.sign(i.key, object{"aud": "mail"}),
			"no audience":         i.sign(i.key, object{"aud": nil}),
			"wrong key":           i.sign(i.newKey("first"), nil),
			"encryption key":      i.sign(forEncryption, nil),
			"changed claims":      good[0] + "." + other[1] + "." + good[2],
			"no signature":        good[0] + "." + good[1] + ".",
			"alg none":            base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".",
			"HMAC of public key":  i.sign(jose.JSONWebKey{Key: public, KeyID: "rsa", Algorithm: "HS256"}, nil),
		},
		auth.ErrOtherKind: {
			"another issuer": i.sign(i.key, object{"iss": "https://other.example"}),
			"no issuer":      i.sign(i.key, object{"iss": nil}),
			"no JWT":         "gAAAAAB-fernet",
			"only dots":      "x.y.z",
		},
	} {
		for name, token := range tokens {
			t.Run(name, func(t *testing.T) {
				i.T = t
				i.Want(token, want)
			})
		}
	}
}

func TestARememberedTokenExpires(t *testing.T) {
	i := newIssuer(t).connect()
	expiry := i.Now().Add(time.Minute)
	token := i.sign(i.key, object{"exp": expiry.Unix()})
	if got := i.Want(token, nil).Expiry; !got.Equal(expiry) {
		t.Errorf("it expires at %s, want %s", got, expiry)
	}
	i.Advance(time.Minute + time.Second)
	i.Want(token, auth.ErrRefused)
}

func TestKeyRotation(t *testing.T) {
	for name, id := range map[string]string{"with key ids": "second", "without": ""} {
		t.Run(name, func(t *testing.T) {
			i := newIssuer(t).connect()
			next := i.newKey(id)
			before, after := i.sign(i.key, nil), i.sign(next, nil)
			i.Want(before, nil)
			i.publish(next)
			i.Want(after, auth.ErrUnverifiable)
			i.Advance(idp.Pause)
			i.Want(after, nil)
			i.Advance(idp.Pause)
			i.Want(before, auth.ErrRefused)
		})
	}
}

func TestAWithdrawnKeyEndsThoughNobodyCallsMeanwhile(t *testing.T) {
	i := newIssuer(t).connect()
	token := i.sign(i.key, nil)
	i.Want(token, nil)
	i.publish(i.newKey("first"))
	i.down.Store(true)
	i.tick()
	i.Want(token, nil)
	i.down.Store(false)
	i.tick()
	i.Want(token, auth.ErrRefused)
}

func TestABoundTokenKeepsItsBinding(t *testing.T) {
	i := newIssuer(t).connect()
	token := i.sign(i.key, object{"cnf": object{"x5t#S256": "print"}})
	for _, from := range []string{"the token", "the cache"} {
		if got := i.Want(token, nil).Thumbprint; got != "print" {
			t.Errorf("the thumbprint from %s is %q", from, got)
		}
	}
}

func TestUnknownKeysDoNotHammerTheIssuer(t *testing.T) {
	i := newIssuer(t).connect()
	i.Advance(idp.Pause)
	i.Want(i.sign(i.newKey("unknown"), nil), auth.ErrRefused)
	before := i.requests.Load()
	for n := range 100 {
		i.Want(i.sign(i.newKey(strconv.Itoa(n)), nil), auth.ErrUnverifiable)
	}
	i.Want(i.sign(i.key, nil), nil)
	if more := i.requests.Load() - before; more != 0 {
		t.Errorf("the issuer got %d requests within a pause", more)
	}
}

func TestIssuerDown(t *testing.T) {
	i := newIssuer(t)
	i.down.Store(true)
	token := i.connect().sign(i.key, nil)
	i.Want(token, auth.ErrUnverifiable)
	i.Want(i.sign(i.key, object{"iss": "https://other.example"}), auth.ErrOtherKind)
	if got := i.requests.Load(); got != 1 || !strings.Contains(i.Log(), "503") {
		t.Errorf("want one request and its failure logged, got %d and:\n%s", got, i.Log())
	}

	i.down.Store(false)
	i.Advance(idp.Pause)
	i.Want(token, nil)

	i.server.Close()
	i.Advance(usableFor - time.Second)
	i.Want(token, nil)
	i.Want(i.sign(i.newKey("second"), nil), auth.ErrUnverifiable)
	i.Advance(time.Second)
	i.Want(token, auth.ErrUnverifiable)
}

func TestKeysComeOnlyByASafeWay(t *testing.T) {
	for logged, spoil := range map[string]func(*issuer) (args []string){
		"certificate": func(*issuer) []string { return []string{"--oidc-ca-file="} },
		"did not match": func(i *issuer) []string {
			i.discovery = object{"issuer": "https://other.example"}
			return nil
		},
		"status 302": func(i *issuer) []string {
			i.discovery = object{"jwks_uri": i.server.URL + "/moved"}
			return nil
		},
		"must begin with https": func(i *issuer) []string {
			plain := httptest.NewServer(i)
			i.T.Cleanup(plain.Close)
			i.discovery = object{"jwks_uri": plain.URL + "/keys"}
			return nil
		},
	} {
		t.Run(logged, func(t *testing.T) {
			i := newIssuer(t)
			i.connect(spoil(i)...).Want(i.sign(i.key, nil), auth.ErrUnverifiable)
			if !strings.Contains(i.Log(), logged) {
				t.Errorf("the log does not say why:\n%s", i.Log())
			}
		})
	}
}
