package keystone

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
)

var (
	errDown    = fmt.Errorf("%w: this node gets no answer from Keystone; retry", auth.ErrUnverifiable)
	errInvalid = idp.Refuse("Keystone does not know the token, or it has expired, was revoked or has access rules; get a new one")
	errTrust   = idp.Refuse("Keystone forbids the token, as when the user behind its trust is disabled or has lost a role; get a new one")
)

// service talks to Keystone. It logs no reply's text, which might repeat a secret.
type service struct {
	config Config
	tokens string // the one URL that it needs
	client *http.Client
	// session is the service user's own token. It is replaced when Keystone refuses it.
	session idp.Fetched[string]
	health  idp.Health
}

func newService(config Config, client *http.Client, logger *slog.Logger, now func() time.Time) *service {
	root := strings.TrimSuffix(strings.TrimRight(config.URL, "/"), "/v3")
	s := &service{config: config, tokens: root + "/v3/auth/tokens?nocatalog", client: client}
	s.health.Logger = logger.With("service", "keystone")
	s.session.Now = now
	s.session.Fetch = func(ctx context.Context) *string {
		session, err := s.logIn(ctx)
		if err != nil {
			s.health.Report(fmt.Errorf("log in: %w", err))
			return nil
		}
		return &session
	}
	s.session.Start(nil) // So that a mistake is in the log before the first caller meets it.
	return s
}

// reply is what any of Keystone's answers may hold.
type reply struct {
	status  int
	subject string
	Token   *token
	Error   struct {
		Code    int
		Message string
	}
}

// forbidsSubject tells Keystone's two kinds of 403 apart. That of its policy, which is about
// the service user, names the action. That of a broken trust does not.
func (r reply) forbidsSubject() bool {
	return r.status == http.StatusForbidden && r.Error.Code == http.StatusForbidden &&
		r.Error.Message != "" && !strings.Contains(r.Error.Message, "identity:validate_token")
}

func (s *service) send(ctx context.Context, method string, header http.Header, body []byte) (r reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.tokens, bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&r) != nil {
		r = reply{} // As from a proxy. The status is all there is.
	}
	r.status, r.subject = response.StatusCode, response.Header.Get("X-Subject-Token")
	return r, nil
}

// deniesSubject reports whether a reply would be a verdict against the caller's token, if the
// service user's own is good. A proxy's 404 says nothing of either.
func (r reply) deniesSubject() bool {
	return r.status == http.StatusNotFound && r.Error.Code == http.StatusNotFound || r.forbidsSubject()
}

var errSession = errors.New("the service user's token is refused; check that its user, project and application credential still exist")

// ask has Keystone judge a credential. The error is errSession if the fault lies with session.
func (s *service) ask(ctx context.Context, session, credential string) (reply, error) {
	r, err := s.send(ctx, http.MethodGet, http.Header{"X-Auth-Token": {session}, "X-Subject-Token": {credential}}, nil)
	if r.status == http.StatusUnauthorized {
		return r, errSession
	}
	if !r.deniesSubject() {
		return r, err
	}
	// Keystone gives the same 404 whichever of the two tokens has lost its user or project, so
	// the session must pass by itself. It may have access rules, which Keystone itself enforces.
	header := http.Header{"X-Auth-Token": {session}, "X-Subject-Token": {session}, "Openstack-Identity-Access-Rules": {"1"}}
	switch own, err := s.send(ctx, http.MethodGet, header, nil); {
	case err != nil:
		return r, err
	case own.status == http.StatusUnauthorized || own.deniesSubject():
		return r, errSession
	case own.status != http.StatusOK:
		return r, fmt.Errorf("the reply about the service user's own token, of status %d, is no verdict", own.status)
	}
	return r, nil
}

// validate returns errors that are fit for the caller. It claims no support for access rules,
// so Keystone answers 404 for a token that has some.
func (s *service) validate(ctx context.Context, credential string) (*token, error) {
	session := s.session.Newer(ctx, nil)
	if session == nil {
		return nil, errDown
	}
	r, err := s.ask(ctx, *session, credential)
	if errors.Is(err, errSession) {
		if session = s.session.Newer(ctx, session); session != nil {
			r, err = s.ask(ctx, *session, credential)
		}
	}
	switch t := r.Token; {
	case err != nil:
	case r.status == http.StatusOK && t != nil && t.User.ID != "" && !t.Expiry.IsZero() && (t.Project == nil || t.Project.ID != ""):
		s.health.Report(nil)
		return t, nil
	case r.forbidsSubject():
		s.health.Report(nil)
		return nil, errTrust
	case r.deniesSubject():
		s.health.Report(nil)
		return nil, errInvalid
	case r.status == http.StatusForbidden:
		err = errors.New("the service user may not; give it the role service on its project, or reader on the system")
	default:
		err = fmt.Errorf("the reply, of status %d, is no verdict", r.status)
	}
	s.health.Report(fmt.Errorf("validate a token: %w", err))
	return nil, errDown
}

func (s *service) logIn(ctx context.Context) (string, error) {
	password, err := s.config.password()
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(object{"auth": s.config.login(password)})
	if err != nil {
		return "", err
	}
	switch r, err := s.send(ctx, http.MethodPost, http.Header{"Content-Type": {"application/json"}}, body); {
	case err != nil:
		return "", err
	case r.status == http.StatusUnauthorized:
		return "", errors.New("the service user is refused; check its name, its password, " +
			"and that it has a role on --keystone-project or else the system")
	case r.status != http.StatusCreated || r.subject == "":
		return "", fmt.Errorf("the reply, of status %d, has no token; check --keystone-url", r.status)
	default:
		return r.subject, nil
	}
}

type object = map[string]any

func (c *Config) login(password string) object {
	by := func(method string, proof object) object { return object{"methods": []string{method}, method: proof} }
	if c.ApplicationCredential != "" {
		return object{"identity": by("application_credential", object{"id": c.ApplicationCredential, "secret": password})}
	}
	scope := object{"system": object{"all": true}}
	if c.Project != "" {
		scope = object{"project": object{"name": c.Project, "domain": object{"name": c.ProjectDomain}}}
	}
	user := object{"name": c.User, "domain": object{"name": c.UserDomain}, "password": password}
	return object{"identity": by("password", object{"user": user}), "scope": scope}
}
