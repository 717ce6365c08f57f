package native

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

// pipe is a socket whose packets are words.
type pipe struct{ in, out chan string }

func (p pipe) receive() (packet.In, error) {
	if word, open := <-p.in; open {
		return packet.In{Data: []byte(word), Received: time.Now()}, nil
	}
	return packet.In{}, net.ErrClosed
}

func (p pipe) send(_ packet.In, reply packet.Out) error {
	p.out <- string(reply.Data)
	return nil
}

func (p pipe) Close() error {
	close(p.in)
	return nil
}

func obey(ctx context.Context, in packet.In) (packet.Out, error) {
	out := packet.Out{Request: "request"}
	switch string(in.Data) {
	case "garbage":
		return packet.Out{}, packet.ErrMalformed
	case "crash":
		panic("a bug")
	case "stranger":
		return out, lease.ErrUnknown
	case "outage":
		return out, connect.NewError(connect.CodeUnavailable, errors.New("no quorum"))
	case "slow":
		<-ctx.Done()
		time.Sleep(time.Millisecond) // on the test's own clock
	}
	out.Reply, out.Data = "ack", in.Data
	return out, nil
}

func TestEveryPacketIsAnsweredOrCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, logger := prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
		d := newDispatcher(1, logger, registry, lease.NewCache(nil, logger))
		p := pipe{in: make(chan string), out: make(chan string, 100)}
		defer p.Close()
		go d.work(t.Context())
		go func() {
			if err := d.read(&listener{socket: p, family: "ipv4", handle: obey}); err != nil {
				t.Error(err)
			}
		}()
		deliver := func(words ...string) {
			for _, word := range words {
				p.in <- word
				synctest.Wait()
			}
		}
		deliver("garbage", "crash", "stranger", "outage", "slow")
		deliver("queued", "queued", "queued", "queued", "one too many")
		time.Sleep(2 * lease.ReplyTimeout)
		deliver("good")

		if len(p.out) != 1 || <-p.out != "good" {
			t.Error("only the last packet should have been answered")
		}
		err := testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP allot_dhcp_dropped_total Packets that were not served, by reason.
# TYPE allot_dhcp_dropped_total counter
allot_dhcp_dropped_total{family="ipv4",reason="late"} 5
allot_dhcp_dropped_total{family="ipv4",reason="malformed"} 1
allot_dhcp_dropped_total{family="ipv4",reason="overloaded"} 1
allot_dhcp_dropped_total{family="ipv4",reason="panic"} 1
allot_dhcp_dropped_total{family="ipv4",reason="unavailable"} 1
allot_dhcp_dropped_total{family="ipv4",reason="unknown_machine"} 1
# HELP allot_dhcp_replies_total Packets sent, by message type.
# TYPE allot_dhcp_replies_total counter
allot_dhcp_replies_total{family="ipv4",type="ack"} 1
# HELP allot_dhcp_requests_total Packets received, by message type.
# TYPE allot_dhcp_requests_total counter
allot_dhcp_requests_total{family="ipv4",type="other"} 7
allot_dhcp_requests_total{family="ipv4",type="request"} 4
`), "allot_dhcp_dropped_total", "allot_dhcp_replies_total", "allot_dhcp_requests_total")
		if err != nil {
			t.Error(err)
		}
	})
}
