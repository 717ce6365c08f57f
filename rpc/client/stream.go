package client

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"connectrpc.com/connect"
)

// streamEnd tells how one stream went.
type streamEnd struct {
	endpoint  *url.URL
	err       error // nil if the caller left its loop
	messages  int
	connected bool
	complete  bool    // the node ended it in good order, which is an error only for a watch
	token     *string // nil if none was sent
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

// A streamRound is how the streams to consecutive endpoints ended.
type streamRound []streamEnd

// untried returns the first of endpoints that the round has not had, or nil.
func (r streamRound) untried(endpoints []*url.URL) *url.URL {
	for _, endpoint := range endpoints {
		if !slices.ContainsFunc(r, func(end streamEnd) bool { return end.endpoint == endpoint }) {
			return endpoint
		}
	}
	return nil
}

func (r streamRound) reached() bool {
	return slices.ContainsFunc(r, func(end streamEnd) bool { return end.connected })
}

// final reports whether a whole round shows that another would be in vain. Nodes
// keep different amounts of the past, so one WATCH_TOO_OLD counts only once the
// others have been asked. Those that are down are not waited for: they come back
// with less.
func (r streamRound) final() bool {
	return TooOld(r.bestError()) || !slices.ContainsFunc(r, func(end streamEnd) bool { return transient(end.err) })
}

// bestError is the failure that says most, or nil if there was none.
func (r streamRound) bestError() error {
	var (
		answer  error
		silence []error
	)
	for _, end := range r {
		switch {
		case TooOld(end.err):
			return end.err
		case Detail(end.err) == nil:
			silence = append(silence, end.err)
		case answer == nil || transient(end.err):
			answer = end.err
		}
	}
	if answer != nil || len(silence) == 0 {
		return answer
	}
	return connect.NewError(connect.CodeUnavailable, summarize(silence))
}

func unavailablef(format string, args ...any) error {
	return connect.NewError(connect.CodeUnavailable, fmt.Errorf(format, args...))
}
