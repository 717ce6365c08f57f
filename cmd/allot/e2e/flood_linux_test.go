package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Each node's limits. The flood is excess times each, of which one party may hold three quarters.
const (
	limitRate, limitCalls, limitStreams, limitConnections, limitMiB = 50, 16, 8, 32, 64

	excess = 10

	overloaded  = "resource_exhausted OVERLOADED"
	rateLimited = "resource_exhausted RATE_LIMITED"
)

// The test is not parallel, since it takes all the processors.
func TestAFloodIsRefusedAndHarmsNobodyElse(t *testing.T) {
	s := newFloodSite(t)
	term := s.status(s.leader()).Term

	stalled := s.stallHeaders()
	s.serve(s.neighbour)
	watching, endWatches := context.WithCancel(s.ctx)
	defer endWatches()
	s.floodStreams(watching)
	for _, node := range s.Nodes() {
		s.must(s.neighbour.watch(watching, node))
	}
	s.stallBodies(1000, limitCalls*3/4)
	s.stallBodies(4<<20, 1) // Each counts as half of the memory.
	s.sendOversized()
	s.floodRate()
	endWatches()
	for _, conn := range stalled {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a node still waits for the rest of the headers")
		}
	}

	for _, node := range s.Nodes() {
		s.must(rig.Await(s.ctx, func(ctx context.Context) error { return s.flooder.watch(ctx, node) }))
		s.must(rig.Await(s.ctx, func(ctx context.Context) error {
			_, err := s.flooder.ipam(node).Allocate(ctx, ask("afterwards"))
			return err
		}))
	}
	s.serve(s.party(stallerIP, s.neighbour.token))
	for _, node := range s.Nodes() {
		if now := s.status(node).Term; now != term {
			t.Errorf("%s went from term %d to %d", node.Name, term, now)
		}
		// The race detector multiplies a program's memory.
		peak, bound := s.peakMiB(node), 192*(1+4*len(buildFlags))
		if t.Logf("%s had at most %d MiB resident", node.Name, peak); peak > bound {
			t.Errorf("that is more than %d MiB", bound)
		}
	}
	verdict, err := s.leader().Admin.Verify(s.ctx, &allotv1.VerifyRequest{})
	if !verdict.GetConsistent() {
		t.Errorf("the nodes differ: %v, %v", verdict, err)
	}
}

// stallHeaders opens too many connections, and never finishes the headers on those that it gets.
func (s *floodSite) stallHeaders() (open []net.Conn) {
	deadline, _ := s.ctx.Deadline()
	for _, node := range s.Nodes() {
		var dialled []*tls.Conn
		for range excess * limitConnections {
			conn, err := dialerAt(stallerIP).DialContext(s.ctx, "tcp", node.API)
			s.must(err)
			s.t.Cleanup(func() { _ = conn.Close() })
			s.must(conn.SetDeadline(deadline))
			dialled = append(dialled, tls.Client(conn, s.tls))
		}
		before := len(open)
		for _, conn := range dialled {
			if _, err := io.WriteString(conn, "POST /allot.v1.IpamService/Allocate HTTP/1.1\r\nHost: local"); err == nil {
				open = append(open, conn)
			}
		}
		if got := len(open) - before; got < limitConnections/2 || got > limitConnections*3/4 {
			s.t.Errorf("%s kept %d connections of one address, with a limit of %d", node.Name, got, limitConnections)
		}
	}
	return open
}

// floodStreams opens too many watches, and reads no more than their first message.
func (s *floodSite) floodStreams(ctx context.Context) {
	for _, node := range s.Nodes() {
		var got outcomes
		for range excess * limitStreams {
			got.add(s.flooder.watch(ctx, node))
		}
		got.want(s.t, "watches", map[string]int{"ok": limitStreams * 3 / 4, overloaded: excess*limitStreams - limitStreams*3/4})
	}
}

// stallBodies starts too many calls that announce a body and send none. The neighbour calls
// while the nodes wait for those that they let in.
func (s *floodSite) stallBodies(size int64, admitted int) {
	const sent = excess * limitCalls
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var got outcomes
	var calls sync.WaitGroup
	for _, node := range s.Nodes() {
		for range sent {
			calls.Go(func() {
				body, never := io.Pipe()
				defer context.AfterFunc(ctx, func() { never.CloseWithError(ctx.Err()) })()
				if err := s.flooder.post(ctx, node, body, size, "identity"); ctx.Err() == nil {
					got.add(err)
				}
			})
		}
	}
	refusals := len(s.Nodes()) * (sent - admitted)
	s.must(rig.Await(s.ctx, func(context.Context) error { return got.reached(refusals) }))
	s.serve(s.neighbour)
	cancel()
	calls.Wait()
	if got.wantSome(s.t, fmt.Sprintf("stalled bodies of %d bytes", size), overloaded, rateLimited); got.total != refusals {
		s.t.Errorf("%d were refused, want %d", got.total, refusals)
	}
	s.awaitRoom()
}

// sendOversized sends bodies of ten times the limit, and one of 1 MiB that inflates to 1 GiB.
func (s *floodSite) sendOversized() {
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := io.WriteString(packer, strings.Repeat(" ", 1<<20))
	s.must(errors.Join(err, packer.Close()))
	huge, bomb := bytes.Repeat([]byte(" "), excess*4<<20), bytes.Repeat(member.Bytes(), 1<<10)
	for _, c := range []struct {
		name, encoding, want string
		body                 []byte
		size                 int
	}{
		{name: "announced", encoding: "identity", body: huge, size: len(huge), want: "invalid_argument BODY_TOO_LARGE"},
		{name: "unannounced", encoding: "identity", body: huge, size: -1, want: "invalid_argument BODY_TOO_LARGE"},
		{name: "inflating", encoding: "gzip", body: bomb, size: len(bomb), want: "invalid_argument"},
	} {
		var got outcomes
		var calls sync.WaitGroup
		send := func(node *rig.Node) error {
			err := s.flooder.post(s.ctx, node, bytes.NewReader(c.body), int64(c.size), c.encoding)
			got.add(err)
			return err
		}
		for _, node := range s.Nodes() {
			for range excess {
				calls.Go(func() { _ = send(node) })
			}
		}
		s.serve(s.neighbour)
		calls.Wait()
		// Those that find no room are refused before their size is known. One alone finds it.
		s.must(rig.Await(s.ctx, func(context.Context) error {
			if err := send(s.Nodes()[0]); connect.CodeOf(err) == connect.CodeResourceExhausted {
				return err
			}
			return nil
		}))
		got.wantSome(s.t, c.name+" bodies", c.want, overloaded, rateLimited)
	}
}

// floodRate reads and writes without pause. It goes on until the neighbour has been served, and each
// node has refused ten seconds' worth of calls and served more than one second's.
func (s *floodSite) floodRate() {
	const callers = 100
	began, got := time.Now(), make([]outcomes, len(s.Nodes()))
	var calls sync.WaitGroup
	var over atomic.Bool
	defer over.Store(true)
	for n, node := range s.Nodes() {
		ipam := s.flooder.ipam(node)
		for caller := range callers {
			calls.Go(func() {
				for i := caller; !over.Load(); i += callers {
					var err error
					// More writes could fill the calls in progress, and hide the rate's refusals.
					if caller%10 == 0 {
						_, err = ipam.Allocate(s.ctx, ask(fmt.Sprint("flood-", n, "-", i)))
					} else {
						_, err = ipam.GetSubnet(s.ctx, &allotv1.GetSubnetRequest{Name: subnet})
					}
					got[n].add(err)
				}
			})
		}
	}
	awaitEverywhere := func(outcome string, count int) {
		for n := range got {
			s.must(rig.Await(s.ctx, func(context.Context) error { return got[n].reachedOf(outcome, count) }))
		}
	}
	awaitEverywhere(rateLimited, 1)
	for range 5 { // Few enough for the neighbour's own rate, however quick they are.
		s.serve(s.neighbour)
	}
	awaitEverywhere(rateLimited, excess*limitRate)
	awaitEverywhere("ok", limitRate+1)
	over.Store(true)
	calls.Wait()
	took := time.Since(began)
	allowed := int(limitRate*(took.Seconds()+1)) + 1
	for n := range got {
		got[n].wantSome(s.t, fmt.Sprint("calls in ", took.Round(time.Millisecond)), rateLimited, overloaded, "ok")
		if served := got[n].counts["ok"]; served > allowed {
			s.t.Errorf("%d calls were served, and the rate allows %d", served, allowed)
		}
	}
}

// awaitRoom waits until every node has let go of the flooder's bodies. Only then does the
// largest body fit, which is blank and so refused for its missing owner.
func (s *floodSite) awaitRoom() {
	blank := bytes.Repeat([]byte(" "), 4<<20)
	for _, node := range s.Nodes() {
		s.must(rig.Await(s.ctx, func(ctx context.Context) error {
			err := s.flooder.post(ctx, node, bytes.NewReader(blank), int64(len(blank)), "identity")
			if connect.CodeOf(err) != connect.CodeInvalidArgument {
				return fmt.Errorf("%s has no room: %w", node.Name, err)
			}
			return nil
		}))
	}
}
