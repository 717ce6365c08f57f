// Package secret makes the secrets of allot's own tokens, for server and client alike.
package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"strings"
)

// Prefix begins every secret, so that scanners find one, and no node sends one to an
// outside identity service.
const Prefix = "allot_"

var wellFormed = regexp.MustCompile(`^` + Prefix + `[0-9A-Za-z_-]{32,128}$`)

// New returns a secret with 260 random bits.
func New() string { return Prefix + strings.ToLower(rand.Text()+rand.Text()) }

// WellFormed reports whether text has a secret's prefix, length and characters.
func WellFormed(text string) bool { return wellFormed.MatchString(text) }

// Digest is all that is stored of a secret. A random one needs no salt or slow hash.
func Digest(text string) [sha256.Size]byte { return sha256.Sum256([]byte(text)) }
