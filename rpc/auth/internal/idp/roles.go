package idp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
)

// Roles maps a service's roles or groups to allot's roles.
type Roles map[string]grant

// grant is a role, and the values of each of scopeFlags that narrow it.
type grant struct {
	role  record.Role
	scope [len(scopeFlags)][]string
}

// scopeFlags are those of `allot token create`, in the order of [record.NewLimits].
var scopeFlags = [...]string{"--space", "--subnet", "--network", "--block", "--owner-prefix"}

// ParseRoles reads VALUE=ROLE pairs, with no role above most. A scope follows the role, rather than being a setting of its own,
// so that a node which knows no scopes refuses to start, and none can have the role without its scope.
func ParseRoles(pairs []string, most record.Role) (Roles, error) {
	roles := Roles{}
	for _, text := range pairs {
		pair, flags := text, ""
		if i := strings.Index(text, " --"); i >= 0 {
			pair, flags = strings.TrimRight(text[:i], " "), text[i:]
		}
		one, err := parsePairs([]string{pair}, func(role string) (grant, error) { return parseGrant(role, flags, most) })
		if err != nil {
			return nil, err
		}
		for value, g := range one {
			if _, repeated := roles[value]; repeated {
				return nil, fmt.Errorf("%q is mapped twice; keep one", value)
			}
			roles[value] = g
		}
	}
	return roles, nil
}

func parseGrant(role, flags string, most record.Role) (g grant, err error) {
	if g.role, err = parseRole(role, most); err != nil {
		return g, err
	}
	if g.role == record.ClusterAdmin && flags != "" {
		return g, errors.New("cluster-admin cannot have a scope; choose a lower role")
	}
	for words := strings.Fields(flags); len(words) > 0; words = words[1:] {
		flag, value, joined := strings.Cut(words[0], "=")
		if !joined && len(words) > 1 {
			value, words = words[1], words[1:]
		}
		kind := slices.Index(scopeFlags[:], flag)
		if kind < 0 {
			return g, fmt.Errorf("%q is no part of a scope; use %s", flag, strings.Join(scopeFlags[:], ", "))
		}
		if !fitsFlag(flag, value) || len(g.scope[kind]) == record.MaxLimits {
			return g, fmt.Errorf("%s cannot take %q; give it one value, and repeat it up to %d times", flag, value, record.MaxLimits)
		}
		g.scope[kind] = append(g.scope[kind], value)
		slices.Sort(g.scope[kind])
	}
	if g.scope[0] == nil && g.limits().WithinSpace() {
		g.scope[0] = []string{record.Default}
	}
	return g, nil
}

func fitsFlag(flag, value string) bool {
	if flag == "--owner-prefix" {
		return value != "" && !strings.HasPrefix(value, "--")
	}
	prefix, err := netip.ParsePrefix(value)
	return namePattern.MatchString(value) || flag == "--subnet" && err == nil && prefix == prefix.Masked()
}

func parseRole(text string, most record.Role) (record.Role, error) {
	var names []string
	for role := record.Reader; role <= most; role++ {
		name := strings.ReplaceAll(role.String(), " ", "-")
		if name == text {
			return role, nil
		}
		names = append(names, name)
	}
	return 0, fmt.Errorf("%q is no role that can be given here; use one of %s", text, strings.Join(names, ", "))
}

func (g *grant) limits() *record.Limits {
	return record.NewLimits(g.scope[0], g.scope[1], g.scope[2], g.scope[3], g.scope[4])
}

// Highest returns the highest role that values give, or zero, with the sum of the scopes that they give it.
func (r Roles) Highest(values []string) (record.Role, *record.Limits, error) {
	var sum grant
	exact := true
	for _, value := range slices.Sorted(slices.Values(values)) {
		switch g := r[value]; {
		case g.role > sum.role || g.role == sum.role && g.limits() == nil:
			sum, exact = g, true
		case g.role == sum.role && sum.limits() != nil:
			exact = sum.add(g) && exact
		}
	}
	if !exact {
		return 0, nil, Refuse("the caller's roles give scopes that differ in more than one kind, and cannot be added up; " +
			"ask the cluster's admin for one mapping that has all that is needed")
	}
	return sum.role, sum.limits(), nil
}

// add reports false if two scopes differ in several kinds. Joining each kind would then give what neither of them does.
func (g *grant) add(other grant) bool {
	differences := 0
	for kind, values := range other.scope {
		switch {
		case slices.Equal(g.scope[kind], values):
			continue
		case g.scope[kind] == nil || values == nil:
			g.scope[kind] = nil
		default:
			g.scope[kind] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.scope[kind], values))))
		}
		differences++
	}
	return differences <= 1
}
