package server

import (
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/limit"
)

// guard refuses, in the caller's own protocol, all that it can before a request's body
// is read: an unknown caller, too low a role, too much work, too large a body. What is
// public needs no rule.
func (s *Server) guard(next http.Handler, options []connect.HandlerOption, public bool) http.Handler {
	refusals := connect.NewErrorWriter(options...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, o, rule := time.Now(), &origin{request: r, writer: w}, rules[r.URL.Path]
		if r.Method == http.MethodGet {
			w.Header().Set("Cache-Control", "no-store")
		}
		refuse := func(f *failure) error {
			if public {
				f = anonymous(f)
			}
			return s.wireError(r.Context(), f, rule.write)
		}
		var f *failure
		if public {
			o.ticket = s.strangers.Open(limit.Peer(r.RemoteAddr))
			f = o.hold(limit.Calls, 1)
		} else {
			f = s.enter(o, rule)
		}
		if o.ticket != nil {
			defer o.ticket.Close()
		}
		if f == nil {
			f = o.boundBody(refuse)
		}
		switch kind := r.Header.Get("Content-Type"); {
		case f != nil:
			err := refuse(f)
			if rule.role != 0 {
				s.metrics.ObserveCall(r.URL.Path, err, time.Since(began))
			}
			_ = refusals.Write(w, r, err) // The caller has gone if this fails.
		case r.Method == http.MethodPost && (kind == "" || strings.HasPrefix(kind, "application/x-www-form")):
			http.Error(w, "send the header Content-Type: application/json", http.StatusUnsupportedMediaType)
		case rule.stream && strings.HasPrefix(kind, "application/json"):
			http.Error(w, "this call is a stream, which plain JSON cannot carry: use a Connect or gRPC client, or the allot command", http.StatusUnsupportedMediaType)
		case r.Method == http.MethodGet && !r.URL.Query().Has("encoding"):
			http.Error(w, "POST a JSON body, or for a read use GET with ?encoding=json&message={...}", http.StatusUnsupportedMediaType)
		default:
			next.ServeHTTP(w, r.WithContext(withOrigin(r.Context(), o)))
		}
	})
}

// enter finds out who calls, and whether that caller may do so now.
func (s *Server) enter(o *origin, r rule) (f *failure) {
	if o.identity, f = s.identify(o.request); f != nil {
		if f.code == connect.CodeUnauthenticated {
			challenge := `Bearer realm="allot"`
			if f.reason == "CREDENTIAL_REFUSED" {
				challenge += `, error="invalid_token"` // On this an OAuth client gets a new one.
			}
			o.writer.Header().Set("WWW-Authenticate", challenge)
		}
		return f
	}
	o.limiter, o.party = s.limiter, o.identity.Tenant
	if o.identity.Role == fsm.ClusterAdmin {
		o.party = "" // No tenant's flood keeps an operator out.
		if r.control {
			o.limiter = s.operators
		}
	}
	o.ticket = o.limiter.Open(o.party)
	resource := limit.Calls
	if r.stream {
		resource = limit.Streams
	}
	if f := o.hold(resource, 1); f != nil {
		return f
	}
	return checkRole(&o.identity, r.role, o.request.URL.Path)
}

// boundBody counts a body against its caller: ahead if its size is known, else as it comes.
// In that case a read fails with what refuse makes of the failure.
func (o *origin) boundBody(refuse func(*failure) error) *failure {
	r, inflation, counted := o.request, 1, 0
	if compressed(r) {
		inflation = maxInflation
	}
	count := func(size int) *failure {
		if size > maxBodyBytes {
			return bodyTooLarge()
		}
		size = min(size*inflation, maxBodyBytes)
		if size <= max(smallBodyBytes, counted) {
			return nil
		}
		more := size - counted
		counted = size
		return o.hold(limit.Bytes, decodedPerByte*more)
	}
	switch {
	case r.Method == http.MethodGet:
		return count(len(r.URL.RawQuery))
	case r.ContentLength >= 0:
		return count(int(r.ContentLength))
	}
	r.Body = &boundedReader{ReadCloser: r.Body, refuse: func(read int) error {
		if f := count(read); f != nil {
			return refuse(f)
		}
		return nil
	}}
	return nil
}

func compressed(r *http.Request) bool {
	inflates := func(coding string) bool { return coding != "" && coding != "identity" }
	if r.Method == http.MethodGet {
		return inflates(r.URL.Query().Get("compression"))
	}
	return inflates(r.Header.Get("Content-Encoding")) || inflates(r.Header.Get("Grpc-Encoding")) || inflates(r.Header.Get("Connect-Content-Encoding"))
}

func overloaded(exceeded *limit.ExceededError) *failure {
	if exceeded.Rate {
		return fail(connect.CodeResourceExhausted, "RATE_LIMITED", "%v", exceeded)
	}
	return fail(connect.CodeResourceExhausted, "OVERLOADED", "%v", exceeded)
}
