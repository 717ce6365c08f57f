package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// maxTokenBytes is more than a node takes in a request's headers.
const maxTokenBytes = 64 << 10

// LoadCredentials sets TLS from a file of PEM certificates, and TokenSource from a
// file with one token. An empty name leaves that part of c as it is.
//
// Only the authorities in caFile are trusted, and it is read once. tokenFile is read
// again for every request, so it can be replaced under a running program. While it
// is missing or holds no token, as in the middle of a rewrite, the last one is used.
func (c *Config) LoadCredentials(caFile, tokenFile string) error {
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return fmt.Errorf("read the CA file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("the CA file %s holds no PEM certificate: give the cluster's ca.pem", caFile)
		}
		c.TLS = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if tokenFile == "" {
		return nil
	}
	last, err := ReadToken(tokenFile)
	if err != nil {
		return err
	}
	info, err := os.Stat(tokenFile)
	again := err == nil && info.Mode().IsRegular() // A pipe can be read only once.
	var mu sync.Mutex
	c.Token, c.TokenSource = "", func(context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if again {
			if token, err := ReadToken(tokenFile); err == nil {
				last = token
			}
		}
		return last, nil
	}
	return nil
}

// ReadToken returns the token in a file, without the white space around it.
func ReadToken(path string) (string, error) {
	if secret.WellFormed(path) {
		return "", errors.New("a token was given in place of a file's name: put it in a file")
	}
	text, err := textfile.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the token file: %w", err)
	}
	token := strings.TrimSpace(text)
	if err := checkToken(token); err != nil {
		return "", fmt.Errorf("the token file %s: %w", path, err)
	}
	return token, nil
}

// checkToken never quotes the token.
func checkToken(token string) error {
	switch {
	case token == "":
		return errors.New("the token is empty")
	case len(token) > maxTokenBytes || !isHeaderWord(token):
		return errors.New("that is no token: give one word of printable ASCII, at most 64 KiB long")
	}
	return nil
}

func isHeaderWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// token returns what the next request is to carry, or "" if the client has no credential.
func (c *Client) token(ctx context.Context) (string, error) {
	if c.config.TokenSource == nil {
		return c.config.Token, nil
	}
	token, err := c.config.TokenSource(ctx)
	if err == nil {
		err = checkToken(token)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoToken, err)
	}
	return token, nil
}
