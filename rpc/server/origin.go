package server

import (
	"context"
	"net"
	"net/http"
)

// origin is the HTTP exchange that carries a call.
type origin struct {
	request *http.Request
	writer  http.ResponseWriter
}

type originKey struct{}

func withOrigin(w http.ResponseWriter, r *http.Request) context.Context {
	return context.WithValue(r.Context(), originKey{}, &origin{request: r, writer: w})
}

// originOf needs a context that has passed [Server.guard].
func originOf(ctx context.Context) *origin {
	o, _ := ctx.Value(originKey{}).(*origin)
	return o
}

// actor is who the history says made the call.
func (o *origin) actor() string {
	host, _, _ := net.SplitHostPort(o.request.RemoteAddr)
	return host
}
