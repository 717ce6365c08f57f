package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// forwardPort passes what arrives at outside on to inside, over TCP and UDP, as
// a NAT gateway would. It counts connections and packets.
func (f *fixture) forwardPort(outside, inside string) *atomic.Int64 {
	f.t.Helper()
	streams, err := net.Listen("tcp", outside)
	f.must(err)
	packets, err := net.ListenPacket("udp", outside)
	f.must(err)
	f.t.Cleanup(func() { f.must(errors.Join(streams.Close(), packets.Close())) })
	target, err := net.ResolveUDPAddr("udp", inside)
	f.must(err)

	arrivals := new(atomic.Int64)
	pipe := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for caller, err := streams.Accept(); err == nil; caller, err = streams.Accept() {
			arrivals.Add(1)
			node, err := net.Dial("tcp", inside)
			if err != nil {
				_ = caller.Close()
				continue
			}
			go pipe(caller, node)
			go pipe(node, caller)
		}
	}()
	go func() {
		packet := make([]byte, 64<<10)
		for n, _, err := packets.ReadFrom(packet); err == nil; n, _, err = packets.ReadFrom(packet) {
			arrivals.Add(1)
			_, _ = packets.WriteTo(packet[:n], target)
		}
	}()
	return arrivals
}

func TestANodeIsReachedAtItsAdvertisedAddresses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	first, hidden := f.Nodes()[0], f.add()
	gateway := newFixture(t, 0).add() // never started: it only holds three ports
	f.forwardPort(gateway.API, hidden.API)
	raft, gossip := f.forwardPort(gateway.Raft, hidden.Raft), f.forwardPort(gateway.Gossip, hidden.Gossip)
	hidden.Args = []string{"--advertise-api", gateway.URL, "--advertise-raft", gateway.Raft, "--advertise-gossip", gateway.Gossip}
	f.start(hidden)
	f.awaitHealthy()

	member := f.status(first).Members[1]
	if member.ApiUrl != gateway.URL || member.RaftAddress != gateway.Raft {
		t.Errorf("%s is known as %v, want the gateway's addresses", hidden.Name, member)
	}
	f.createSubnet("192.0.2.0/24", "")
	f.wantEverywhere(holders{f.allocate(f.clientOf(member.ApiUrl), ask("a")): "a"})
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if raft.Load() == 0 || gossip.Load() == 0 {
			return errors.New("replication or gossip bypasses the gateway")
		}
		return nil
	}))
}
