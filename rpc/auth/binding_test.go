package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
)

func TestABoundCredentialNeedsItsCertificate(t *testing.T) {
	own, other := &x509.Certificate{Raw: []byte(strings.Repeat("certificate", 10))}, &x509.Certificate{Raw: []byte("another")}
	showing := func(chain ...*x509.Certificate) *tls.ConnectionState {
		return &tls.ConnectionState{PeerCertificates: chain}
	}
	// Python's hashlib gave these; for Keystone, over ssl.DER_cert_to_PEM_cert, as its middleware does.
	for issuer, thumbprint := range map[string]string{
		"RFC 8705": "SauhS6rI8moXUsvPGQXYQTPnlDa5Pxlb-SSTSSbXefU",
		"Keystone": "9-XMsErNKParHO1ZOOUwm8iv8rAnS87A_4_pJ7asXK0=",
	} {
		identity := Identity{Thumbprint: thumbprint}
		if err := identity.CheckBinding(showing(own, other)); err != nil {
			t.Errorf("%s: %v", issuer, err)
		}
		for name, connection := range map[string]*tls.ConnectionState{
			"no TLS": nil, "no certificate": showing(), "another": showing(other), "only in the chain": showing(other, own),
		} {
			if err := identity.CheckBinding(connection); !errors.Is(err, ErrRefused) {
				t.Errorf("%s, %s: got %v", issuer, name, err)
			}
		}
	}
}
