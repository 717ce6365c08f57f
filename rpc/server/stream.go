package server

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// serveStream does for a streaming read what the interceptor does for other calls. The
// time limit applies to each message, and not to the whole.
func serveStream[Request, Response any](ctx context.Context, s *Server, req *Request, stream *connect.ServerStream[Response],
	handle func(context.Context, *Request, func(*Response) error) error,
) (err error) {
	end := s.metrics.OpenStream(stream.Conn().Spec().Procedure)
	defer func() { end(err) }()
	o := call.OriginOf(ctx)
	request, _ := any(req).(proto.Message)
	if f := s.validate(o.Request.Header, request); f != nil {
		return s.wireError(ctx, f, false)
	}
	link := http.NewResponseController(o.Writer)
	err = link.SetReadDeadline(time.Time{})
	if err == nil {
		err = handle(ctx, req, func(message *Response) error {
			// Send would go on past the caller's deadline for as long as the caller reads.
			if err := ctx.Err(); err != nil {
				return err
			}
			err := link.SetWriteDeadline(time.Now().Add(replyTimeout))
			if err == nil {
				err = stream.Send(message)
			}
			if err != nil {
				return apierr.New(connect.CodeCanceled, record.ReasonCanceled,
					"the caller is gone, or has not read for %s: %v", replyTimeout, err)
			}
			return nil
		})
	}
	if err != nil {
		return s.wireError(ctx, err, false)
	}
	return nil
}
