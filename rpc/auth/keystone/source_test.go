package keystone

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
	"github.com/allot-ipam/allot/rpc/auth/internal/sourcetest"
)

const (
	fernet = "gAAAAABcaller"
	web    = `"project": {"id": "p1", "name": "web", "domain": {"name": "Acme"}}`
	system = `"system": {"all": true}`

	forbidden = "You are not authorized to perform the requested action"
)

// fake gives the answers that a real Keystone will not give on demand. The end-to-end
// tests have the real one.
type fake struct {
	sourcetest.Bench
	server       *httptest.Server
	passwordFile string
	password     atomic.Value // a service token is good until this changes
	answer       atomic.Value
	logins       atomic.Int32
	// orphaned is the session whose user or project is gone.
	orphaned atomic.Value
}

func valid(scope, role string) http.HandlerFunc {
	return status(http.StatusOK, fmt.Sprintf(`{"token": {"expires_at": "2040-01-01T00:00:00.000000Z", %s, "roles": [{"name": %q}],
		"user": {"id": "u1", "name": "ana", "domain": {"name": "Acme"}}}}`, scope, role))
}

func status(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

var notFound = status(http.StatusNotFound, `{"error": {"code": 404, "message": "Could not find project: p1."}}`)

func newFake(t *testing.T, answer http.HandlerFunc, args ...string) *fake {
	f := &fake{Bench: sourcetest.Bench{T: t}}
	f.passwordFile = f.File("hidden-1\n")
	f.password.Store("hidden-1")
	f.answer.Store(answer)
	f.server = httptest.NewTLSServer(f)
	t.Cleanup(func() {
		if f.server.Close(); strings.Contains(f.Log(), "hidden") {
			t.Errorf("a secret of the service user is in the log:\n%s", f.Log())
		}
	})
	var config Config
	f.Parse(config.AddFlags, append(args, "--keystone-url", f.server.URL+"/v3/", "--keystone-ca-file", f.CAFile(f.server),
		"--keystone-user", "allot", "--keystone-password-file", f.passwordFile)...)
	var err error
	f.Source, err = config.start(f.Logger(), f.Now)
	f.Must(err)
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	password := f.password.Load().(string)
	body, _ := io.ReadAll(r.Body)
	if r.Method == http.MethodPost {
		f.logins.Add(1)
	}
	switch {
	case r.URL.Path != "/v3/auth/tokens":
		f.T.Errorf("a request went to %s", r.URL)
	case strings.Contains(string(body), `"`+password+`"`):
		w.Header().Set("X-Subject-Token", "session-"+password)
		w.WriteHeader(http.StatusCreated)
	case r.Header.Get("X-Auth-Token") == f.orphaned.Load():
		notFound(w, r)
	case r.Header.Get("X-Auth-Token") == "session-"+password && r.Header.Get("X-Subject-Token") == "session-"+password:
		valid(web, "service")(w, r)
	case r.Header.Get("X-Auth-Token") == "session-"+password:
		f.answer.Load().(http.HandlerFunc)(w, r)
	default:
		http.Error(w, string(body), http.StatusUnauthorized)
	}
}

func TestMapping(t *testing.T) {
	for name, c := range map[string]struct {
		flags, scope, role string
		want               string // empty for a refusal
	}{
		"reader":                  {scope: web, role: "reader", want: "p1, reader"},
		"member":                  {scope: web, role: "member", want: "p1, allocator"},
		"project admin":           {scope: web + `, "is_admin_project": true`, role: "admin", want: "p1, tenant admin"},
		"unmapped role":           {scope: web, role: "service"},
		"mapped role":             {flags: "--keystone-role-map net=tenant-admin", scope: web, role: "net", want: "p1, tenant admin"},
		"system admin":            {scope: system, role: "admin", want: "default, cluster admin"},
		"system reader":           {scope: system, role: "reader"},
		"no admin role":           {flags: "--keystone-admin-role=", scope: system, role: "admin"},
		"domain admin":            {scope: `"domain": {"id": "default"}`, role: "admin"},
		"domain as a project":     {scope: `"project": {"id": "default"}`, role: "admin"},
		"admin project by id":     {flags: "--keystone-admin-project p1", scope: web, role: "admin", want: "p1, cluster admin"},
		"admin project by name":   {flags: "--keystone-admin-project Acme/web", scope: web, role: "admin", want: "p1, cluster admin"},
		"admin project's member":  {flags: "--keystone-admin-project p1", scope: web, role: "member", want: "p1, allocator"},
		"same name, other domain": {flags: "--keystone-admin-project Default/web", scope: web, role: "admin", want: "p1, tenant admin"},
		"name with no domain":     {flags: "--keystone-admin-project web", scope: web, role: "admin", want: "p1, tenant admin"},
		"slash in the domain": {
			flags: "--keystone-admin-project a/b/c", role: "admin", want: "p1, tenant admin",
			scope: `"project": {"id": "p1", "name": "c", "domain": {"name": "a/b"}}`,
		},
		"tenant by id":   {flags: "--keystone-tenant-map p1=blue,Acme/web=red", scope: web, role: "reader", want: "blue, reader"},
		"tenant by name": {flags: "--keystone-tenant-map Acme/web=default", scope: web, role: "reader", want: "default, reader"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, valid(c.scope, c.role), strings.Fields(c.flags)...)
			if c.want == "" {
				f.Want(fernet, auth.ErrRefused)
			} else if got := f.Want(fernet, nil); got.Tenant+", "+got.Role.String() != c.want || got.Subject != "keystone:Acme/ana" ||
				got.Expiry.Year() != 2040 {
				t.Errorf("got %+v, want %s", got, c.want)
			}
		})
	}
}

func TestOnlyKeystonesOwnTokensAreSentToIt(t *testing.T) {
	f := newFake(t, valid(web, "member"))
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	f.Want(jwt(`{"openstack_methods": ["password"]}`), nil)
	for _, other := range []string{jwt(`{"iss": "https://other.example"}`), "opaque", fernet + "\n",
		fernet + strings.Repeat("a", maxTokenBytes)} {
		f.Want(other, auth.ErrOtherKind)
	}
}

func TestAReplyThatIsNoVerdictIsNeitherTrustedNorKept(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"server error":  status(http.StatusInternalServerError, fernet),
		"forbidden":     status(http.StatusForbidden, `{"error": {"code": 403}}`),
		"by its policy": status(http.StatusForbidden, `{"error": {"code": 403, "message": "`+forbidden+`: identity:validate_token."}}`),
		"unauthorized":  status(http.StatusUnauthorized, `{"error": {"code": 401}}`),
		"a proxy's 404": status(http.StatusNotFound, "no backend"),
		"a web page":    status(http.StatusOK, "<html>"),
		"half a token":  status(http.StatusOK, `{"token": {"user": {"id": "u1"}}}`),
		"redirect":      http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP,
		"hang-up":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, answer)
			f.Want(fernet, auth.ErrUnverifiable)
			f.Want(fernet, auth.ErrUnverifiable)
			f.answer.Store(valid(web, "member"))
			f.Want(fernet, nil)
			if log := f.Log(); strings.Count(log, "WARN") != 1 || !strings.Contains(log, "works again") {
				t.Errorf("want one warning and its end in the log:\n%s", log)
			}
		})
	}
}

func TestATokenOfABrokenTrustIsRefusedAndNoOutage(t *testing.T) {
	f := newFake(t, status(http.StatusForbidden, `{"error": {"code": 403, "message": "`+forbidden+`."}}`))
	f.Want(fernet, auth.ErrRefused)
	if log := f.Log(); strings.Contains(log, "WARN") {
		t.Errorf("the service user is blamed:\n%s", log)
	}
}

func TestA404IsTheCallersOnlyIfTheServiceUserStands(t *testing.T) {
	f := newFake(t, notFound)
	f.Want(fernet+"1", auth.ErrRefused)
	if log := f.Log(); strings.Contains(log, "WARN") || f.logins.Load() != 1 {
		t.Errorf("the service user is blamed, after %d logins:\n%s", f.logins.Load(), log)
	}

	f.answer.Store(valid(web, "member"))
	f.orphaned.Store("session-hidden-1")
	f.password.Store("hidden-2")
	f.Want(fernet, auth.ErrUnverifiable)
	if log := f.Log(); !strings.Contains(log, "still exist") {
		t.Errorf("the log does not say why:\n%s", log)
	}
	f.Advance(idp.Pause)
	f.Want(fernet, auth.ErrUnverifiable) // The login fails too.

	f.Must(os.WriteFile(f.passwordFile, []byte("hidden-2"), 0o600))
	f.Advance(idp.Pause)
	f.Want(fernet, nil)
}

func TestABoundTokenKeepsItsBinding(t *testing.T) {
	f := newFake(t, valid(web+`, "oauth2_credential": {"x5t#S256": "print="}`, "member"))
	for _, from := range []string{"Keystone", "the cache"} {
		if got := f.Want(fernet, nil).Thumbprint; got != "print=" {
			t.Errorf("the thumbprint from %s is %q", from, got)
		}
	}
	f.answer.Store(valid(web+`, "oauth2_credential": {"other": "kind"}`, "member"))
	f.Want(fernet+"2", auth.ErrRefused)
}

func TestANewPasswordNeedsNoRestart(t *testing.T) {
	f := newFake(t, valid(web, "member"))
	f.Want(fernet, nil)
	f.password.Store("hidden-2")
	f.Advance(time.Minute)
	for range 10 {
		f.Want(fernet, auth.ErrUnverifiable)
	}
	if got := f.logins.Load(); got != 2 {
		t.Errorf("%d logins, want the first and one with the old password", got)
	}
	f.Must(os.WriteFile(f.passwordFile, []byte("hidden-2"), 0o600))
	f.Advance(idp.Pause)
	f.Want(fernet, nil)
}

func TestMistakesInTheConfiguration(t *testing.T) {
	b := sourcetest.Bench{T: t}
	address := newFake(t, valid(web, "member")).server.URL
	t.Setenv(passwordVariable, "hidden")
	for flags, want := range map[string]string{
		"--keystone-url=":                          "--keystone-url must be a URL",
		"--keystone-user=":                         "either --keystone-user or",
		"--keystone-application-credential a":      "either --keystone-user or",
		"--keystone-password-file hidden":          "-file: no such file",
		"--keystone-cache 1h":                      "from 1s to 5m",
		"--keystone-role-map admin=cluster-admin":  "no role that can be given here",
		"--keystone-tenant-map p1=":                "no tenant name",
		"--keystone-password-file " + b.File("\n"): "no password",
	} {
		var config Config
		b.Parse(config.AddFlags, strings.Fields("--keystone-user allot --keystone-url "+address+" "+flags)...)
		if _, err := config.New(t.Context(), b.Logger()); !config.Enabled() || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
