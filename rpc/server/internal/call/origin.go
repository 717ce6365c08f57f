package call

import (
	"context"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/internal/fastpb"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// What a reply is reckoned to take of the node's memory, beyond what any call does.
const (
	bytesPerItem    = 2 << 10
	SmallReplyBytes = 32 << 10
	EncodedPerByte  = 3 // as a message, as JSON and on its way
)

// Origin is the HTTP exchange that carries a call, and who is behind it.
type Origin struct {
	Request  *http.Request
	Writer   http.ResponseWriter
	Identity auth.Identity
	// These are set once the caller is known.
	Limiter *limit.Limiter
	Party   string
	Ticket  *limit.Ticket
	// Operator says that a cluster admin controls the cluster, in room that no tenant shares.
	Operator bool
	// Step is set while a handler serves an operation of a transaction.
	Step *Step
}

type originKey struct{}

func WithOrigin(ctx context.Context, o *Origin) context.Context {
	return context.WithValue(ctx, originKey{}, o)
}

// OriginOf needs a context that has passed the server's guard.
func OriginOf(ctx context.Context) *Origin {
	o, _ := ctx.Value(originKey{}).(*Origin)
	return o
}

// Take counts more of a resource against the caller until the exchange ends.
func (o *Origin) Take(r limit.Resource, amount int) *apierr.Error {
	if exceeded := o.Ticket.Take(r, amount); exceeded != nil {
		return apierr.Overloaded(exceeded)
	}
	return nil
}

// ChargeReply counts a reply by its real size, as far as that was not expected. A caller that reads
// slowly keeps it in memory.
func (o *Origin) ChargeReply(reply proto.Message) *apierr.Error {
	size := EncodedPerByte * fastpb.Size(reply)
	if size <= SmallReplyBytes {
		return nil
	}
	if more := size - o.Ticket.Held(limit.Bytes); more > 0 {
		if f := o.Take(limit.Bytes, more); f != nil {
			f.MaybeApplied = true
			return f
		}
	}
	return nil
}

// CheckRole refuses a caller below a role, and everyone if that is zero.
func (o *Origin) CheckRole(least record.Role, what string) *apierr.Error {
	switch {
	case least == 0:
		return apierr.New(connect.CodeUnimplemented, record.ReasonUnknownMethod,
			"%.128s is no call of this release; check its spelling, or upgrade the cluster", what)
	case o.Identity.Role < least:
		return apierr.New(connect.CodePermissionDenied, record.ReasonRoleRequired,
			"%s needs the role %s, and %s has the role %s; use another credential",
			what[strings.LastIndexByte(what, '/')+1:], least, o.Identity.Subject, o.Identity.Role)
	}
	return nil
}
