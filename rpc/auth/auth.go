// Package auth finds out who a bearer credential belongs to. Each kind of credential
// has a [Source]: allot's own tokens (tokens.go), OIDC (package oidc) and OpenStack
// Keystone (package keystone). What an identity may do is the server's business.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
)

type Identity struct {
	// Subject names the caller in records and logs, after its source: "token:ci".
	// It is printable, and at most MaxSubjectBytes long.
	Subject string
	// Tenant is a valid tenant name.
	Tenant string
	Role   record.Role
	// Limits are nil unless the credential is scoped. A cluster admin's is only when a parent cluster asks for one.
	Limits *record.Limits
	// Expiry is when the credential ends; zero for never.
	Expiry time.Time
	// Token is the id of one of allot's own tokens, by which Apply checks it again.
	Token uint64
	// Thumbprint, if set, is the x5t#S256 of the only certificate whose holder may use the
	// credential. A source cannot see the connection, so the server calls CheckBinding.
	Thumbprint string
	// Hops is how many clusters have passed the caller's question down to this one, and zero for any other call.
	Hops int
}

// Region returns the region whose token it is, or "".
func (i *Identity) Region() string {
	if i.Limits == nil {
		return ""
	}
	return i.Limits.Region
}

// MaxSubjectBytes bounds Identity.Subject.
const MaxSubjectBytes = 255

// Source verifies one kind of credential. It is asked on every call, and during a watch
// again and again, so one that is slow keeps a cache. Its errors wrap one of the three
// below. They are shown to the caller, so they hold neither a credential nor an inside address.
type Source interface {
	Authenticate(ctx context.Context, credential string) (Identity, error)
}

var (
	// ErrOtherKind leaves the credential to the next source.
	ErrOtherKind = errors.New("the credential is of no kind that this cluster accepts")
	// ErrRefused means that the credential is surely not good.
	ErrRefused = errors.New("the credential is refused")
	// ErrUnverifiable means that nobody could be asked just now.
	ErrUnverifiable = errors.New("the credential cannot be verified just now")
)

// Sources asks each source in turn, until one knows the credential's kind. So no
// credential is sent to a service that did not issue it.
type Sources []Source

// Authenticate also refuses an identity that has expired.
func (sources Sources) Authenticate(ctx context.Context, credential string) (Identity, error) {
	for _, source := range sources {
		switch identity, err := source.Authenticate(ctx, credential); {
		case errors.Is(err, ErrOtherKind):
		case err != nil:
			return Identity{}, err
		case !identity.Expiry.IsZero() && !time.Now().Before(identity.Expiry):
			return Identity{}, fmt.Errorf("%w: it expired at %s; get a new one", ErrRefused, identity.Expiry.UTC().Format(time.RFC3339))
		default:
			return identity, nil
		}
	}
	return Identity{}, ErrOtherKind
}

// CheckBinding refuses a credential that is bound to a certificate, unless the caller showed
// that one on its connection, which is nil without TLS. Who signed the certificate does not
// matter: the credential's issuer vouches for it, and the handshake has proved its key.
func (i *Identity) CheckBinding(connection *tls.ConnectionState) error {
	if i.Thumbprint == "" {
		return nil
	}
	if connection != nil && len(connection.PeerCertificates) > 0 {
		der := connection.PeerCertificates[0].Raw
		// RFC 8705 digests the DER form. Keystone digests the PEM form, and pads the result.
		for _, form := range [][]byte{der, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})} {
			if digest := sha256.Sum256(form); base64.RawURLEncoding.EncodeToString(digest[:]) == strings.TrimRight(i.Thumbprint, "=") {
				return nil
			}
		}
	}
	return fmt.Errorf("%w: the token is bound to a certificate that this connection did not show; "+
		"call the node itself with that client certificate, or get a token that is not bound", ErrRefused)
}
