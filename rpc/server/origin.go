package server

import (
	"context"
	"net/http"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/limit"
)

// origin is the HTTP exchange that carries a call, and who is behind it.
type origin struct {
	request  *http.Request
	writer   http.ResponseWriter
	identity auth.Identity
	// ticket is nil until the caller is known.
	ticket *limit.Ticket
}

type originKey struct{}

func withOrigin(ctx context.Context, o *origin) context.Context {
	return context.WithValue(ctx, originKey{}, o)
}

// originOf needs a context that has passed [Server.guard] or [Server.protect].
func originOf(ctx context.Context) *origin {
	o, _ := ctx.Value(originKey{}).(*origin)
	return o
}

// hold counts more of a resource against the caller until the exchange ends.
func (o *origin) hold(r limit.Resource, amount int) *failure {
	if exceeded := o.ticket.Take(r, amount); exceeded != nil {
		return overloaded(exceeded)
	}
	return nil
}
