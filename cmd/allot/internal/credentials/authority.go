package credentials

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	day        = 24 * time.Hour
	caLifetime = 3650 * day
	// backdate lets a machine whose clock is behind use a new certificate.
	backdate = time.Hour
)

// authority signs nodes' certificates.
type authority struct {
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

// newKey uses P-256, which browsers take and Ed25519 they do not.
func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// newAuthority returns a CA's certificate and key in PEM.
func newAuthority() (certPEM, keyPEM []byte, err error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		// A name of its own tells it from its successor, in a bundle and in a log.
		Subject:   pkix.Name{CommonName: "allot CA " + strings.ToLower(rand.Text()[:8])},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	certPEM, err = authority{template, key}.sign(template, key.Public())
	return certPEM, keyPEM, err
}

// parseAuthority finds the certificate of a key, anywhere in a bundle.
func parseAuthority(bundle, keyPEM []byte) (authority, error) {
	certificates, err := parseCertificates(bundle)
	if err != nil {
		return authority{}, inFile(caFile, err)
	}
	for _, certificate := range certificates {
		pair, err := tls.X509KeyPair(encodeCertificate(certificate.Raw), keyPEM)
		if err == nil && certificate.IsCA && time.Now().Before(certificate.NotAfter) {
			return authority{certificate, pair.PrivateKey}, nil
		}
	}
	return authority{}, fmt.Errorf("%s is not the key of an unexpired CA in %s: put the right files back, or start a new directory",
		caKeyFile, caFile)
}

// issue returns a node's certificate in PEM, and its end, which is never after the CA's.
func (a authority) issue(n node, public crypto.PublicKey, lifetime time.Duration) ([]byte, time.Time, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: n.name},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if template.NotAfter.After(a.certificate.NotAfter) {
		template.NotAfter = a.certificate.NotAfter
	}
	hosts := append([]string{NodeName, "localhost", "127.0.0.1", "::1"}, n.hosts...)
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certPEM, err := a.sign(template, public)
	return certPEM, template.NotAfter, err
}

func (a authority) sign(template *x509.Certificate, public crypto.PublicKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign the certificate of %s: %w", template.Subject.CommonName, err)
	}
	return encodeCertificate(der), nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
