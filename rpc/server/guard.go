package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// guard refuses, in the caller's own protocol, all that it can before a request's body
// is read: an unknown caller, too low a role, too much work, too large a body. What is
// public needs no rule.
func (s *Server) guard(next http.Handler, options []connect.HandlerOption, public bool) http.Handler {
	refusals := connect.NewErrorWriter(options...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, o, rule := time.Now(), &call.Origin{Request: r, Writer: w}, rules[r.URL.Path]
		if r.Method == http.MethodGet {
			w.Header().Set("Cache-Control", "no-store")
		}
		refuse := func(f *apierr.Error) error {
			if public {
				f = apierr.Anonymous(f)
			}
			return s.wireError(r.Context(), f, rule.write)
		}
		var f *apierr.Error
		if public {
			o.Ticket = s.publicLimiter.Open(limit.Peer(r.RemoteAddr))
			f = o.Take(limit.Calls, 1)
		} else {
			f = s.enter(o, rule)
		}
		if o.Ticket != nil {
			defer o.Ticket.Close()
		}
		if f == nil {
			f = boundBody(o, refuse)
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
			http.Error(w, "this call is a stream, which plain JSON cannot carry: use a Connect or gRPC client, or the allot command",
				http.StatusUnsupportedMediaType)
		case r.Method == http.MethodGet && !r.URL.Query().Has("encoding"):
			http.Error(w, "POST a JSON body, or for a read use GET with ?encoding=json&message={...}", http.StatusUnsupportedMediaType)
		default:
			next.ServeHTTP(w, r.WithContext(call.WithOrigin(r.Context(), o)))
		}
	})
}

// enter finds out who calls, and whether that caller may do so now.
func (s *Server) enter(o *call.Origin, r rule) (f *apierr.Error) {
	if o.Identity, f = s.identify(o.Request); f != nil {
		if f.Code == connect.CodeUnauthenticated {
			challenge := `Bearer realm="allot"`
			if f.Reason == record.ReasonCredentialRefused {
				challenge += `, error="invalid_token"` // On this an OAuth client gets a new one.
			}
			o.Writer.Header().Set("WWW-Authenticate", challenge)
		}
		return f
	}
	o.Limiter, o.Party = s.limiter, o.Identity.Tenant
	if o.Identity.Role == record.ClusterAdmin {
		o.Party = "" // No tenant's flood keeps an operator out.
		if r.control {
			o.Limiter, o.Operator = s.operators, true
		}
	}
	o.Ticket = o.Limiter.Open(o.Party)
	resource := limit.Calls
	if r.stream {
		resource = limit.Streams
	}
	if f := o.Take(resource, 1); f != nil {
		return f
	}
	return checkCall(o, r)
}

// boundBody counts a body against its caller: ahead if its size is known, else as it comes.
// In that case a read fails with what refuse makes of the failure.
func boundBody(o *call.Origin, refuse func(*apierr.Error) error) *apierr.Error {
	r, inflation, counted := o.Request, 1, 0
	if compressed(r) {
		inflation = maxInflation
	}
	count := func(size int) *apierr.Error {
		if size > maxBodyBytes {
			return bodyTooLarge()
		}
		size = min(size*inflation, maxBodyBytes)
		if size <= max(smallBodyBytes, counted) {
			return nil
		}
		more := size - counted
		counted = size
		return o.Take(limit.Bytes, decodedPerByte*more)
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
	return inflates(r.Header.Get("Content-Encoding")) || inflates(r.Header.Get("Grpc-Encoding")) ||
		inflates(r.Header.Get("Connect-Content-Encoding"))
}

// The manual states each of these.
const (
	maxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	maxFrameBytes  = 16 << 10 // of HTTP/2; each connection keeps a buffer for its largest frame
	publicBytes    = 32 << 20 // for all calls that need no credential
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	replyTimeout   = 60 * time.Second

	maxClaimWait      = 20 * time.Second
	maxOperations     = 1024
	maxSteps          = 4096
	maxBatchAddresses = 16384
)

// What a call is reckoned to take of the node's memory, beyond what any call does.
const (
	smallBodyBytes = 2 << 10
	decodedPerByte = 8
	maxInflation   = 1032 // the most that gzip makes of one byte
)

func bodyTooLarge() *apierr.Error {
	return apierr.New(connect.CodeInvalidArgument, record.ReasonBodyTooLarge,
		"the request is larger than the limit of %d MiB; send less in one call", maxBodyBytes>>20)
}

// boundedReader fails past maxBodyBytes. Connect's own limit would answer
// resource_exhausted, which invites a retry, and would inflate a gzip bomb to its
// end just to report its size.
type boundedReader struct {
	io.ReadCloser
	read int
	// refuse is told how much has been read so far.
	refuse func(read int) error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	if err := b.refuse(b.read); err != nil {
		return 0, err
	}
	return n, err
}

type boundedGzip struct {
	boundedReader
	gzip gzip.Reader
}

func (b *boundedGzip) Reset(r io.Reader) error {
	b.boundedReader = boundedReader{ReadCloser: &b.gzip, refuse: func(read int) error {
		if read > maxBodyBytes {
			return bodyTooLarge()
		}
		return nil
	}}
	return b.gzip.Reset(r)
}

func boundedMessages() []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithCompression("gzip",
			func() connect.Decompressor { return new(boundedGzip) },
			func() connect.Compressor { return gzip.NewWriter(io.Discard) }),
		// Compressing a small reply costs more than sending it.
		connect.WithCompressMinBytes(32 << 10),
	}
}
