package idp

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
)

// Refuse returns an error that wraps [auth.ErrRefused].
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", auth.ErrRefused, fmt.Sprintf(format, args...))
}

// Peek decodes the claims of a JWT without verifying them, to tell whose it is.
func Peek(credential string, claims any) bool {
	parts := strings.SplitN(credential, ".", 4)
	if len(parts) != 3 {
		return false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	return err == nil && json.Unmarshal(payload, claims) == nil
}

// Binding is what ties a token to its holder, in the form of a JWT's cnf claim.
type Binding struct {
	Thumbprint string `json:"x5t#S256"`
}

// Certificate returns the thumbprint, or "" for a nil binding. It refuses a binding to
// anything else, such as a DPoP key: unchecked, that token would serve whoever stole it.
func (b *Binding) Certificate() (string, error) {
	switch {
	case b == nil:
		return "", nil
	case b.Thumbprint == "":
		return "", Refuse("the token is bound to its holder by something other than a certificate; get a bearer token")
	}
	return b.Thumbprint, nil
}

// Subject makes any name fit for [auth.Identity]. Different names stay different.
func Subject(source, name string) string {
	quoted := strconv.Quote(name)
	subject := source + ":" + quoted[1:len(quoted)-1]
	if len(subject) <= auth.MaxSubjectBytes {
		return subject
	}
	tail := fmt.Sprintf("...%.8x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(subject[:auth.MaxSubjectBytes-len(tail)], "") + tail
}

// parsePairs reads FROM=TO pairs. FROM may hold '=' itself, as a directory's group names do.
func parsePairs[T any](pairs []string, parse func(string) (T, error)) (map[string]T, error) {
	parsed := map[string]T{}
	for _, pair := range pairs {
		i := strings.LastIndexByte(pair, '=')
		if i < 1 {
			return nil, fmt.Errorf("%q is not of the form FROM=TO", pair)
		}
		from := pair[:i]
		if _, repeated := parsed[from]; repeated {
			return nil, fmt.Errorf("%q is mapped twice; keep one", from)
		}
		var err error
		if parsed[from], err = parse(pair[i+1:]); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

var namePattern = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,62}$`)

// CheckTenant accepts the names that the API accepts.
func CheckTenant(name string) error {
	likeAddress := strings.Count(name, ".") == 3 && strings.Trim(name, "0123456789.") == ""
	if likeAddress || !namePattern.MatchString(name) {
		return fmt.Errorf("%.80q is no tenant name, which has up to 63 letters, digits, '.', '_' and '-', "+
			"begins with a letter or digit, and is no address", name)
	}
	return nil
}

// Tenants maps a service's names to tenants.
type Tenants struct {
	mapped map[string]string
	// reserved are the tenants that only a mapping leads to.
	reserved map[string]bool
}

// ParseTenants reads NAME=TENANT pairs.
func ParseTenants(pairs []string) (t Tenants, err error) {
	t.reserved = map[string]bool{record.Default: true}
	t.mapped, err = parsePairs(pairs, func(tenant string) (string, error) {
		t.reserved[tenant] = true
		return tenant, CheckTenant(tenant)
	})
	return t, err
}

// Of returns the tenant that name or else an alias is mapped to. Without a mapping,
// name is the tenant.
func (t Tenants) Of(name string, aliases ...string) (string, error) {
	for _, key := range append([]string{name}, aliases...) {
		if tenant, ok := t.mapped[key]; ok {
			return tenant, nil
		}
	}
	if t.reserved[name] {
		return "", Refuse("the tenant %q is reached only through a mapping; ask the cluster's admin for one", name)
	}
	if err := CheckTenant(name); err != nil {
		return "", Refuse("%v; ask the cluster's admin to map it to one", err)
	}
	return name, nil
}
