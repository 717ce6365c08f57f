package server

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/limit"
)

// identify says who sent a request. Without authentication, everyone is a cluster admin.
func (s *Server) identify(r *http.Request) (auth.Identity, *failure) {
	if s.auth == nil {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		return auth.Identity{Subject: host, Tenant: fsm.Default, Role: fsm.ClusterAdmin}, s.checkSite(r)
	}
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if credential = strings.TrimSpace(credential); credential == "" || !strings.EqualFold(scheme, "Bearer") {
		return auth.Identity{}, anonymous(fail(connect.CodeUnauthenticated, "CREDENTIAL_REQUIRED",
			`this cluster needs a credential; send the header "Authorization: Bearer" and a token`))
	}
	// Verifying may take a while, and anyone can ask for it.
	verifying := s.strangers.Open(limit.Peer(r.RemoteAddr))
	defer verifying.Close()
	if exceeded := verifying.Take(limit.Connections, 1); exceeded != nil {
		return auth.Identity{}, anonymous(overloaded(exceeded))
	}
	identity, err := s.auth.Authenticate(r.Context(), credential)
	if err == nil {
		err = identity.CheckBinding(r.TLS)
	}
	switch {
	case err == nil:
		return identity, nil
	case errors.Is(err, auth.ErrRefused), errors.Is(err, auth.ErrOtherKind):
		return auth.Identity{}, anonymous(fail(connect.CodeUnauthenticated, "CREDENTIAL_REFUSED", "%v", err))
	}
	return identity, anonymous(fail(connect.CodeUnavailable, "CREDENTIAL_UNVERIFIABLE", "%v", err))
}

// anonymous keeps the cluster's id and revision from a caller who is not known.
func anonymous(f *failure) *failure {
	f.header = new(allotv1.ResponseHeader)
	return f
}

// checkSite keeps web pages from a server that asks for no credential. A page can
// send it a request outright, or have its own host name resolve to loopback.
func (s *Server) checkSite(r *http.Request) *failure {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	ip, _ := netip.ParseAddr(host)
	if !s.anyHost && host != "localhost" && !ip.IsLoopback() {
		return anonymous(fail(connect.CodePermissionDenied, "FOREIGN_HOST",
			"without authentication this node answers only to localhost and loopback addresses, not %.64q; use one, or set up credentials", r.Host))
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
		return anonymous(fail(connect.CodePermissionDenied, "FOREIGN_ORIGIN", "without authentication this node takes no call from a page of %.64q", origin))
	}
	return nil
}

func checkRole(identity *auth.Identity, least fsm.Role, what string) *failure {
	switch {
	case least == 0:
		return fail(connect.CodeUnimplemented, "UNKNOWN_METHOD", "%.128s is no call of this release; check its spelling, or upgrade the cluster", what)
	case identity.Role < least:
		return fail(connect.CodePermissionDenied, "ROLE_REQUIRED", "%s needs the role %s, and %s has the role %s; use another credential",
			what[strings.LastIndexByte(what, '/')+1:], least, identity.Subject, identity.Role)
	}
	return nil
}

// protect guards what is no RPC, and tells next who asks.
func (s *Server) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o := &origin{request: r, writer: w}
		f := s.enter(o, rule{role: fsm.Reader, control: true})
		if o.ticket != nil {
			defer o.ticket.Close()
		}
		if f == nil {
			next.ServeHTTP(w, r.WithContext(withOrigin(r.Context(), o)))
			return
		}
		status := map[connect.Code]int{
			connect.CodeUnauthenticated: http.StatusUnauthorized, connect.CodePermissionDenied: http.StatusForbidden,
			connect.CodeResourceExhausted: http.StatusTooManyRequests,
		}[f.code]
		http.Error(w, f.message, cmp.Or(status, http.StatusServiceUnavailable))
	})
}
