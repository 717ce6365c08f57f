package oidc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/sourcetest"
)

func TestClaims(t *testing.T) {
	const usual = "oidc:ana, blue, allocator"
	for name, c := range map[string]struct {
		flags  string
		claims object
		want   string // empty for a refusal
	}{
		"defaults": {want: usual},
		"highest role": {claims: object{"roles": []any{"reader", "tenant-admin", true, "x"}},
			want: "oidc:ana, blue, tenant admin"},
		"no role":        {claims: object{"roles": nil}},
		"unmapped admin": {claims: object{"roles": []string{"cluster-admin", "admin"}}},
		"mapped admin": {flags: "--oidc-role-map cn=ops=cluster-admin", claims: object{"roles": "cn=ops"},
			want: "oidc:ana, blue, cluster admin"},
		"admin with no tenant": {flags: "--oidc-role-map ops=cluster-admin", claims: object{"roles": "ops", "tenant": nil},
			want: "oidc:ana, default, cluster admin"},
		"map replaces default": {flags: "--oidc-role-map ops=reader"},
		"scope":                {flags: "--oidc-roles-claim scope", claims: object{"scope": "openid allocator"}, want: usual},
		"group with a space":   {claims: object{"roles": "former allocator"}},
		"nested": {flags: "--oidc-roles-claim a.b.c",
			claims: object{"roles": nil, "a": object{"b": object{"c": "allocator"}}}, want: usual},
		"dots in a name": {flags: "--oidc-tenant-claim kubernetes.io.namespace",
			claims: object{"kubernetes.io": object{"namespace": "red"}}, want: "oidc:ana, red, allocator"},
		"path through a string": {flags: "--oidc-tenant-claim sub.x"},
		"other subject": {flags: "--oidc-subject-claim email", claims: object{"email": "a@b\n"},
			want: `oidc:a@b\n, blue, allocator`},
		"no subject":           {claims: object{"sub": nil}},
		"no tenant":            {claims: object{"tenant": nil}},
		"empty tenant":         {claims: object{"tenant": ""}},
		"list of one tenant":   {claims: object{"tenant": []string{"blue"}}, want: usual},
		"two tenants":          {claims: object{"tenant": []string{"blue", "red"}}},
		"numbered tenant":      {claims: object{"tenant": int64(9007199254740993)}, want: "oidc:ana, 9007199254740993, allocator"},
		"tenant is no name":    {claims: object{"tenant": "/blue"}},
		"tenant is too long":   {claims: object{"tenant": strings.Repeat("a", 64)}},
		"tenant is an address": {claims: object{"tenant": "10.0.0.1"}},
		"default by accident":  {claims: object{"tenant": "default"}},
		"default on purpose":   {flags: "--oidc-tenant-map blue=default", want: "oidc:ana, default, allocator"},
		"mapped tenant":        {flags: "--oidc-tenant-map /b=blue", claims: object{"tenant": "/b"}, want: usual},
		"another's mapping":    {flags: "--oidc-tenant-map /b=blue"},
		"fixed tenant":         {flags: "--oidc-tenant lab", want: "oidc:ana, lab, allocator"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newIssuer(t).connect(strings.Fields(c.flags)...)
			token := i.sign(i.key, c.claims)
			if c.want == "" {
				i.Want(token, auth.ErrRefused)
			} else if got := i.Want(token, nil); fmt.Sprintf("%s, %s, %s", got.Subject, got.Tenant, got.Role) != c.want {
				t.Errorf("got %+v, want %s", got, c.want)
			}
		})
	}
}

func TestMistakesInTheConfiguration(t *testing.T) {
	b := sourcetest.Bench{T: t}
	server := newIssuer(t).server
	for flags, want := range map[string]string{
		"--oidc-issuer=": "--oidc-issuer must be a URL",
		"--oidc-issuer " + server.URL + "?realm=a":                          "no query",
		"--oidc-issuer " + server.URL + "/.well-known/openid-configuration": "discovery document",
		"--oidc-audience=":                      "needs --oidc-audience",
		"--oidc-roles-claim=":                   "must each name a claim",
		"--oidc-role-map ops":                   "FROM=TO",
		"--oidc-role-map ops=root":              "tenant-admin, cluster-admin",
		"--oidc-tenant-map a=b,a=c":             "mapped twice",
		"--oidc-tenant-map a=b/c":               "no tenant name",
		"--oidc-tenant _":                       "no tenant name",
		"--oidc-tenant a --oidc-tenant-map a=b": "one of the two",
		"--oidc-ca-file " + b.File("text"):      "no certificate",
	} {
		var config Config
		b.Parse(config.AddFlags, strings.Fields("--oidc-audience allot --oidc-issuer "+server.URL+" "+flags)...)
		if _, err := config.New(t.Context(), b.Logger()); !config.Enabled() || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
