package server

import (
	"context"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/limit"
)

// origin is the HTTP exchange that carries a call, and who is behind it.
type origin struct {
	request  *http.Request
	writer   http.ResponseWriter
	identity auth.Identity
	// These are set once the caller is known.
	limiter *limit.Limiter
	party   string
	ticket  *limit.Ticket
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

// holdReply counts a reply by its real size, as far as that was not expected. A caller that reads
// slowly keeps it in memory.
func holdReply(ticket *limit.Ticket, reply proto.Message) *failure {
	size := encodedPerByte * proto.Size(reply)
	if size <= smallReplyBytes {
		return nil
	}
	if more := size - ticket.Held(limit.Bytes); more > 0 {
		if exceeded := ticket.Take(limit.Bytes, more); exceeded != nil {
			f := overloaded(exceeded)
			f.maybeApplied = true
			return f
		}
	}
	return nil
}
