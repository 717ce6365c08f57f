package oidc

import (
	"context"
	"crypto"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
	"github.com/allot-ipam/allot/rpc/secret"
)

// algorithms are those with a public key: neither "none" nor an HMAC.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var (
	errNoKeys    = fmt.Errorf("%w: this node cannot get the OIDC issuer's keys; retry", auth.ErrUnverifiable)
	errNewKey    = fmt.Errorf("%w: this node does not know the token's key, and cannot ask the issuer yet; retry", auth.ErrUnverifiable)
	errSignature = idp.Refuse("no key of the issuer signed the token; get a new one")
)

type source struct {
	issuer, audience string
	mapping          mapping
	client           *http.Client
	now              func() time.Time
	keys             idp.Fetched[keySet]
	health           idp.Health
}

func (s *source) Authenticate(ctx context.Context, credential string) (auth.Identity, error) {
	digest := secret.Digest(credential)
	if set := s.keys.Latest(); s.usable(set) {
		if identity, ok := set.verified.Get(digest); ok && s.now().Before(identity.Expiry) {
			return identity, nil
		}
	}

	var unverified struct {
		Issuer string `json:"iss"`
	}
	if !idp.Peek(credential, &unverified) || unverified.Issuer != s.issuer {
		return auth.Identity{}, auth.ErrOtherKind
	}
	signed, err := jose.ParseSignedCompact(credential, algorithms)
	if err != nil {
		return auth.Identity{}, idp.Refuse("the token is malformed, or not signed with RSA, ECDSA or Ed25519")
	}
	header := signed.Signatures[0].Header
	if !forAccess(header) {
		return auth.Identity{}, idp.Refuse("the token's typ is neither JWT nor at+jwt, so it has another purpose; get an access token")
	}
	set, justFetched := s.currentKeys(ctx)
	if set == nil {
		return auth.Identity{}, errNoKeys
	}
	identity, err := s.verify(ctx, credential, header, set)
	if errors.Is(err, errSignature) && !justFetched && !set.has(header.KeyID) {
		// The issuer may have a new key.
		if set = s.keys.Newer(ctx, set); set == nil {
			return auth.Identity{}, errNewKey
		}
		identity, err = s.verify(ctx, credential, header, set)
	}
	if err == nil {
		set.verified.Add(digest, identity)
	}
	return identity, err
}

// forAccess keeps out the other things that an issuer signs with the same keys, such as a
// logout+jwt (RFC 8725, 3.11). Most issuers give access tokens no type of their own, so the
// general ones pass. A typ is a media type, whose case and "application/" do not count.
func forAccess(header jose.Header) bool {
	value, present := header.ExtraHeaders[jose.HeaderType]
	typ, _ := value.(string)
	return !present || slices.Contains([]string{"at+jwt", "jwt", "jose"}, strings.TrimPrefix(strings.ToLower(typ), "application/"))
}

func (s *source) verify(ctx context.Context, credential string, header jose.Header, set *keySet) (auth.Identity, error) {
	keys := &notingKeys{StaticKeySet: gooidc.StaticKeySet{PublicKeys: set.candidates(header)}}
	config := &gooidc.Config{ClientID: s.audience, SupportedSigningAlgs: []string{header.Algorithm}, Now: s.now}
	token, err := gooidc.NewVerifier(s.issuer, keys, config).Verify(ctx, credential)
	switch expired, isExpired := errors.AsType[*gooidc.TokenExpiredError](err); {
	case keys.failed:
		return auth.Identity{}, errSignature
	case isExpired && expired.Expiry.IsZero():
		return auth.Identity{}, idp.Refuse("the token has no exp claim")
	case isExpired:
		return auth.Identity{}, idp.Refuse("it expired at %s; get a new one", expired.Expiry.UTC().Format(time.RFC3339))
	case err != nil:
		return auth.Identity{}, idp.Refuse("%.200s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	var verified claims
	if token.Claims(&verified) != nil {
		return auth.Identity{}, idp.Refuse("the token's claims are malformed")
	}
	identity, err := s.mapping.identity(verified)
	if err == nil {
		identity.Expiry = token.Expiry
	}
	return identity, err
}

// notingKeys tells a bad signature from a verifier's other errors, which have no type.
type notingKeys struct {
	gooidc.StaticKeySet
	failed bool
}

func (k *notingKeys) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	payload, err := k.StaticKeySet.VerifySignature(ctx, jwt)
	k.failed = err != nil
	return payload, err
}

const (
	// Keys are fetched again after each refreshInterval. While that fails they stay in
	// use, until they are usableFor old.
	refreshInterval = time.Minute
	usableFor       = time.Hour

	rememberedTokens = 10_000
)

// keySet is what the issuer published at one time. It stands in for go-oidc's own, which
// fetches for every unknown key id, and keeps a withdrawn key until one comes.
type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
	// verified spares a signature check on every call, and is dropped with the keys.
	verified *lru.Cache[[sha256.Size]byte, auth.Identity]
}

// candidates returns the keys that may have signed a token: those with its key id, or all if it
// names none, but for any that the issuer has published for another algorithm (RFC 8725, 3.1).
func (set *keySet) candidates(header jose.Header) (keys []crypto.PublicKey) {
	for _, key := range set.keys {
		if (header.KeyID == "" || key.KeyID == header.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			keys = append(keys, key.Key)
		}
	}
	return keys
}

func (set *keySet) has(id string) bool {
	return id != "" && slices.ContainsFunc(set.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (s *source) usable(set *keySet) bool { return set != nil && s.now().Sub(set.fetched) < usableFor }

// currentKeys returns nil if there are none that can be trusted.
func (s *source) currentKeys(ctx context.Context) (set *keySet, justFetched bool) {
	if set = s.keys.Latest(); !s.usable(set) {
		return s.keys.Newer(ctx, set), true
	}
	return set, false
}

// refreshKeys waits for no call, since the first after a quiet spell may be the one with a withdrawn key.
func (s *source) refreshKeys(ctx context.Context, ticks <-chan time.Time) {
	for {
		select {
		case <-ticks:
			s.keys.Newer(ctx, s.keys.Latest())
		case <-ctx.Done():
			return
		}
	}
}

func (s *source) fetchKeys(ctx context.Context) *keySet {
	set, err := s.download(ctx)
	s.health.Report(err)
	return set
}

func (s *source) download(ctx context.Context) (*keySet, error) {
	address, err := s.discover(ctx)
	if err != nil {
		return nil, fmt.Errorf("discovery: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers with status %d", address, response.StatusCode)
	}
	var published struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&published); err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	if published.Keys == nil {
		return nil, fmt.Errorf("%s is no key set", address)
	}
	set := &keySet{fetched: s.now()}
	for _, text := range published.Keys {
		// One key of an unknown type must not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			set.keys = append(set.keys, key)
		}
	}
	set.verified, _ = lru.New[[sha256.Size]byte, auth.Identity](rememberedTokens) // It fails only for a size below 1.
	return set, nil
}

// discover returns the address of the issuer's keys.
func (s *source) discover(ctx context.Context) (string, error) {
	provider, err := gooidc.NewProvider(gooidc.ClientContext(ctx, s.client), s.issuer)
	if err != nil {
		return "", err
	}
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&document); err != nil {
		return "", err
	}
	if err := idp.CheckURL(document.Keys); err != nil {
		return "", fmt.Errorf("jwks_uri %w", err)
	}
	if strings.HasPrefix(s.issuer, "https:") && !strings.HasPrefix(document.Keys, "https:") {
		return "", errors.New("jwks_uri must begin with https://, as the issuer does")
	}
	return document.Keys, nil
}
