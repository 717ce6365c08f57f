package native

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/cmd/internal/logging"
)

const (
	maxWorkers = 1 << 16
	// queuePerWorker packets wait for each worker. More are dropped, and their clients ask again.
	queuePerWorker = 4
	// warnEvery spaces the warnings about one reason, which any machine can cause.
	warnEvery = 10 * time.Second
)

// The reasons for silence that are the server's, or the cluster's.
const (
	errOverloaded  packet.DropError = "overloaded"
	errLate        packet.DropError = "late"
	errSendFailed  packet.DropError = "send_failed"
	errPanicked    packet.DropError = "panic"
	errNoLink      packet.DropError = "unknown_link"
	errUnknown     packet.DropError = "unknown_machine"
	errFull        packet.DropError = "no_address"
	errUnavailable packet.DropError = "unavailable"
	errRefused     packet.DropError = "refused"
)

type job struct {
	from *listener
	in   packet.In
}

// dispatcher hands packets to a fixed number of workers. Each waits for the cluster
// most of the time, and the client merges their calls into batches.
type dispatcher struct {
	queue    chan job
	logger   *slog.Logger
	metrics  *metrics
	warnings logging.Throttle
}

func newDispatcher(workers int, logger *slog.Logger, registry prometheus.Registerer, cache *lease.Cache) *dispatcher {
	d := &dispatcher{queue: make(chan job, workers*queuePerWorker), logger: logger}
	d.metrics = newMetrics(registry, cache, d.queue)
	return d
}

// read returns nil once the socket is closed.
func (d *dispatcher) read(l *listener) error {
	for {
		in, err := l.receive()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case errors.Is(err, packet.ErrMalformed):
			d.drop(l, in, packet.Out{}, err)
			continue
		case err != nil:
			return fmt.Errorf("receiving on %s: %w", l.iface, err)
		}
		in.Serves = l.serves
		select {
		case d.queue <- job{from: l, in: in}:
		default:
			d.drop(l, in, packet.Out{}, errOverloaded)
		}
	}
}

func (d *dispatcher) work(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-d.queue:
			if out, err := d.serve(ctx, next.from, next.in); err == nil {
				d.metrics.served(next.from.family, out, time.Since(next.in.Received))
			} else if ctx.Err() == nil {
				d.drop(next.from, next.in, out, err)
			}
		}
	}
}

func (d *dispatcher) serve(ctx context.Context, l *listener, in packet.In) (out packet.Out, err error) {
	// A broadcast reaches every server, so a packet that crashed one would crash them all.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanicked, cause, debug.Stack())
		}
	}()
	deadline := in.Received.Add(lease.ReplyTimeout)
	if time.Now().After(deadline) {
		return out, errLate
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch out, err = l.handle(ctx, in); {
	case err != nil || out.Data == nil:
		return out, err
	case time.Now().After(deadline): // The client would count its lease from too late.
		return out, errLate
	}
	if err := l.send(in, out); err != nil {
		return out, fmt.Errorf("%w: %w", errSendFailed, err)
	}
	if d.logger.Enabled(ctx, slog.LevelDebug) {
		d.logger.Debug("answered", "interface", l.iface, "mac", out.Client, "request", out.Request, "reply", out.Reply, "to", out.To)
	}
	return out, nil
}

func (d *dispatcher) drop(l *listener, in packet.In, out packet.Out, err error) {
	why := reason(err)
	d.metrics.dropped(l.family, out.Request, why)
	level := slog.LevelDebug
	if d.worthWarning(why) {
		level = slog.LevelWarn
	}
	d.logger.Log(context.Background(), level, "no answer", "interface", l.iface, "from", in.From,
		"mac", out.Client, "request", out.Request, "reason", string(why), "error", err)
}

func (d *dispatcher) worthWarning(why packet.DropError) bool {
	switch why {
	case packet.ErrMalformed, packet.ErrUnsupported, packet.ErrOtherServer, errNoLink, errUnknown:
		return false
	}
	return d.warnings.Allow(string(why), warnEvery)
}

func reason(err error) packet.DropError {
	if why, ok := errors.AsType[packet.DropError](err); ok {
		return why
	}
	switch code := connect.CodeOf(err); {
	case errors.Is(err, lease.ErrNoLink):
		return errNoLink
	case errors.Is(err, lease.ErrUnknown):
		return errUnknown
	case errors.Is(err, lease.ErrFull):
		return errFull
	case errors.Is(err, lease.ErrBusy):
		return errOverloaded
	case code == connect.CodeUnavailable, code == connect.CodeDeadlineExceeded, errors.Is(err, context.DeadlineExceeded):
		return errUnavailable
	}
	return errRefused
}
