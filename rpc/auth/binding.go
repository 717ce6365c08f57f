package auth

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
)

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
