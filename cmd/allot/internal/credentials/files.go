// Package credentials makes and loads what nodes know each other and their first admin by.
//
// "allot credentials" writes an operator's directory, which has a certificate authority
// and a subdirectory to copy to each node. A node opens its [Files] as a [Set], which
// follows changes to them and gives the TLS configurations.
package credentials

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/allot-ipam/allot/rpc/secret"
)

// NodeName is the DNS name that marks a certificate as a node's. Nodes ask for it
// instead of a host name, so they may move, and the CA may sign for others too.
const NodeName = "node.allot.internal"

const (
	caFile          = "ca.pem"
	caKeyFile       = "ca-key.pem"
	certFile        = "node.pem"
	keyFile         = "node-key.pem"
	gossipKeyFile   = "gossip.key"
	adminTokenFile  = "admin.token"
	adminDigestFile = "admin.sha256"

	maxFileBytes = 1 << 20
)

// Files are the paths of a node's credentials. An empty one is a part that it lacks.
type Files struct {
	// CA, Cert and Key guard the Raft port, and come together.
	CA, Cert, Key string
	// APICert and APIKey, which come together, take the place of Cert and Key on the API port.
	APICert, APIKey string
	GossipKey       string
	AdminDigest     string
}

// In returns the files of a node's directory.
func In(dir string) Files {
	return Files{
		CA: filepath.Join(dir, caFile), Cert: filepath.Join(dir, certFile), Key: filepath.Join(dir, keyFile),
		GossipKey: filepath.Join(dir, gossipKeyFile), AdminDigest: filepath.Join(dir, adminDigestFile),
	}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB: is it the right file?", path, maxFileBytes>>20)
	}
	return text, err
}

// No error below quotes what it was given, which may be a secret in the wrong place.

// parseCertificates is stricter than [x509.CertPool.AppendCertsFromPEM], which would
// take the first half of a bundle that is still being written.
func parseCertificates(text []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	blocks := 0
	block, rest := pem.Decode(text)
	for ; block != nil; block, rest = pem.Decode(rest) {
		if blocks++; block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	if blocks != bytes.Count(text, []byte("-----BEGIN")) || bytes.HasPrefix(bytes.TrimSpace(rest), []byte("-")) {
		return nil, errors.New("a PEM block is damaged or cut short")
	}
	if len(certificates) == 0 {
		return nil, errors.New("there is no PEM certificate in it")
	}
	return certificates, nil
}

// parseDigest also takes a line of sha256sum's output.
func parseDigest(text []byte) (digest [sha256.Size]byte, err error) {
	word, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	if strings.HasPrefix(word, secret.Prefix) {
		return digest, errors.New("this is a token: nodes take only its SHA-256, as in " + adminDigestFile)
	}
	raw, err := hex.DecodeString(word)
	if err != nil || len(raw) != len(digest) {
		return digest, errors.New("this is no SHA-256 digest: write 64 hexadecimal digits")
	}
	return [sha256.Size]byte(raw), nil
}

// ParseGossipKeys reads keys in base64, separated by white space or commas.
func ParseGossipKeys(text string) ([][]byte, error) {
	const advice = `write 16, 24 or 32 bytes in base64, as "openssl rand -base64 32" does`
	var keys [][]byte
	for i, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		key, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(key) != 16 && len(key) != 24 && len(key) != 32 {
			return nil, fmt.Errorf("gossip key %d is malformed: %s", i+1, advice)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, errors.New("there is no gossip key in it: " + advice)
	}
	return keys, nil
}

// ReadGossipKeys is ParseGossipKeys for a file.
func ReadGossipKeys(path string) ([][]byte, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := ParseGossipKeys(string(text))
	return keys, inFile(path, err)
}

func inFile(path string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
