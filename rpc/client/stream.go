package client

import (
	"context"
	"time"

	"connectrpc.com/connect"
)

// streamEnd tells how one stream went.
type streamEnd struct {
	failure  // without an error if the caller left its loop
	messages int
	complete bool    // the node ended it in good order, which is an error only for a watch
	token    *string // nil if none was sent
}

// receive opens a stream to one node, and passes its messages to deliver. That returns how long the node may
// take for the next, or zero to end the stream without an error.
func receive[Request, Response any](
	ctx context.Context, e *exchange, timeout time.Duration, what string, request *Request,
	open func(context.Context, *Request) (*connect.ServerStreamForClient[Response], error), deliver func(*Response) time.Duration,
) (end streamEnd) {
	defer func() { end.endpoint, end.connected, end.token = e.endpoint, e.connected.Load(), e.token.Load() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(timeout, cancel)
	defer silence.Stop()

	stream, err := open(e.attach(ctx), request)
	if err == nil {
		defer func() {
			cancel() // or Close would wait for the stream's end
			_ = stream.Close()
		}()
		for stream.Receive() {
			silence.Stop() // The caller's time is not the node's silence.
			end.messages++
			if timeout = deliver(stream.Msg()); timeout == 0 {
				return end
			}
			silence.Reset(timeout)
		}
		err = stream.Err()
	}
	switch end.complete = err == nil && end.messages > 0; {
	case Detail(err) != nil:
		end.err = err
	case ctx.Err() != nil && e.connected.Load():
		end.err = unavailablef("%s fell silent", e.endpoint)
	case err == nil || end.messages > 0: // whatever a proxy or a cut connection made of it
		end.err = unavailablef("the %s from %s broke off", what, e.endpoint)
	default:
		end.err = explain(err, e)
	}
	return end
}
