package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
)

// The manual states each of these.
const (
	maxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	replyTimeout   = 60 * time.Second

	maxNameBytes       = 63
	maxTextBytes       = 255
	maxRequestIDBytes  = 128
	maxLabels          = 64
	maxLabelValueBytes = 1024
	maxLabelBytes      = 8 << 10
	maxRanges          = 1024
	maxOptionItems     = 32
	maxRoutes          = 64
	maxHostNameBytes   = 253

	minTTL          = time.Second
	maxDuration     = 10 * 365 * 24 * time.Hour
	maxClaimWait    = 20 * time.Second
	maxHistoryCount = 100_000_000

	defaultPageSize = 100
	maxPageSize     = 1000
)

func bodyTooLarge() *failure {
	return fail(connect.CodeInvalidArgument, "BODY_TOO_LARGE",
		"the request is larger than the limit of %d MiB; send less in one call", maxBodyBytes>>20)
}

// guard refuses, in the caller's own protocol, what is wrong with a request
// before its body is decoded.
func (s *Server) guard(next http.Handler, options []connect.HandlerOption) http.Handler {
	refusals := connect.NewErrorWriter(options...)
	tooLarge := func() error { return s.wireError(bodyTooLarge(), true) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Cache-Control", "no-store")
		}
		switch kind := r.Header.Get("Content-Type"); {
		case r.ContentLength > maxBodyBytes:
			_ = refusals.Write(w, r, tooLarge()) // The caller has gone if this fails.
		case r.Method == http.MethodPost && (kind == "" || strings.HasPrefix(kind, "application/x-www-form")):
			http.Error(w, "send the header Content-Type: application/json", http.StatusUnsupportedMediaType)
		case r.Method == http.MethodGet && !r.URL.Query().Has("encoding"):
			http.Error(w, "POST a JSON body, or for a read use GET with ?encoding=json&message={...}", http.StatusUnsupportedMediaType)
		default:
			if r.ContentLength < 0 {
				r.Body = &boundedReader{ReadCloser: r.Body, tooLarge: tooLarge}
			}
			next.ServeHTTP(w, r.WithContext(withOrigin(w, r)))
		}
	})
}

// boundedReader fails past maxBodyBytes. Connect's own limit would answer
// resource_exhausted, which invites a retry, and would inflate a gzip bomb to its
// end just to report its size.
type boundedReader struct {
	io.ReadCloser
	read     int
	tooLarge func() error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += n; b.read > maxBodyBytes {
		return 0, b.tooLarge()
	}
	return n, err
}

type boundedGzip struct {
	boundedReader
	gzip gzip.Reader
}

func (b *boundedGzip) Reset(r io.Reader) error {
	b.boundedReader = boundedReader{ReadCloser: &b.gzip, tooLarge: func() error { return bodyTooLarge() }}
	return b.gzip.Reset(r)
}

func boundedMessages() []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithCompression("gzip",
			func() connect.Decompressor { return new(boundedGzip) },
			func() connect.Compressor { return gzip.NewWriter(io.Discard) }),
		// Compressing a small reply costs more than sending it.
		connect.WithCompressMinBytes(32 << 10),
		connect.WithReadMaxBytes(2 * maxBodyBytes),
	}
}
