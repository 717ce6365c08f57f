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
)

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
