package dnsmasq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file tells the cluster, ahead of time, how long machines may use their addresses.

const (
	// batchSize and batchPause keep a burst to 5,000 hosts a second, which watchers can follow.
	batchSize  = 250
	batchPause = 50 * time.Millisecond
	// roundSize bounds how many renewals a new host can find ahead of it.
	roundSize = 20 * batchSize
	// batchTimeout ends the client's own retries, so that an outage gets logged.
	batchTimeout = 15 * time.Second
	// refusalPause comes before another try at what the cluster refused, unless that is edited.
	refusalPause = time.Minute

	// placeholderOwner holds a reserved address for a moment. Only an allocation can be marked, and its release
	// leaves the mark behind. To keep the allocation would lock the reservation's own client out.
	placeholderOwner = "allot-dhcp:dnsmasq"
	// placeholderTTL ends one whose release has failed.
	placeholderTTL = 10 * time.Second
)

// keepMarking has a goroutine of its own, so that a call that hangs cannot keep the files from changing.
func (s *syncer) keepMarking(ctx context.Context) error {
	for {
		if err := await(ctx, s.unmarked); err != nil {
			return err
		}
		if err := s.markAll(ctx, func(error) bool { return true }); err != nil {
			return err
		}
		if err := wait.Sleep(ctx, s.config.Interval); err != nil {
			return err
		}
	}
}

// markAll returns once nothing is due, or with the first error that is not worth another try.
func (s *syncer) markAll(ctx context.Context, retry func(error) bool) error {
	for failing := false; ; {
		due := s.due()
		err := s.markRound(ctx, due[:min(len(due), roundSize)])
		switch {
		case err == nil && len(due) <= roundSize:
			return nil
		case err == nil:
			continue
		case ctx.Err() != nil || !retry(err):
			return fmt.Errorf("record which addresses are in use: %w", err)
		case !failing:
			s.log.Warn("cannot record which addresses are in use; trying until it works", "error", err)
		}
		failing = true
		s.metrics.markFailures.Inc()
		if err := wait.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// due returns the hosts to mark, the least covered first, and forgets the marks of those that are gone.
func (s *syncer) due() (due []*host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, now := s.mirror, time.Now()
	if !m.writes {
		return nil
	}
	served := map[binding]bool{}
	for h := range choose(hostsOf(m, new(rendering).served(m, s.config))) {
		served[h.binding()] = true
		own := s.marks[h.binding()]
		outgrown := own.refusal == "" && own.until.Before(now.Add(h.subnet.leaseTime+h.subnet.margin))
		if h.needsMark() && (outgrown || !now.Before(own.again) || h.edited > own.revision) {
			due = append(due, h)
		}
	}
	maps.DeleteFunc(s.marks, func(b binding, _ mark) bool { return !served[b] })
	slices.SortFunc(due, func(a, b *host) int {
		return cmp.Or(s.marks[a.binding()].until.Compare(s.marks[b.binding()].until), a.addr.Compare(b.addr))
	})
	return due
}

func (s *syncer) markRound(ctx context.Context, hosts []*host) error {
	for batch := range slices.Chunk(hosts, batchSize) {
		if err := s.markBatch(ctx, batch); err != nil {
			return err
		}
		if err := wait.Sleep(ctx, batchPause); err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) markBatch(ctx context.Context, hosts []*host) error {
	request, first := &allotv1.BatchRequest{SkipDriverWaits: true}, make([]int, len(hosts))
	for i, h := range hosts {
		first[i] = len(request.GetOperations())
		request.Operations = append(request.Operations, h.operations()...)
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	sent := time.Now() // The cluster counts from some time after this.
	reply, err := s.cluster.Batch(ctx, request)
	if err != nil {
		return err
	}
	if got, want := len(reply.GetResults()), len(request.GetOperations()); got != want {
		return fmt.Errorf("a batch of %d operations has %d results", want, got)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer notify(s.changed)
	for i, h := range hosts {
		result := reply.GetResults()[first[i]]
		if failure := client.OperationError(result); isCallerError(failure) {
			err = failure
			continue
		}
		s.marks[h.binding()] = s.marks[h.binding()].after(h, result, sent)
	}
	return err
}

// operations returns those that mark the host. The first one's result tells whether they did.
func (h *host) operations() []*allotv1.Operation {
	address, inUseFor := h.addr.String(), durationpb.New(h.inUseFor())
	if !h.reserved {
		return []*allotv1.Operation{{Request: &allotv1.Operation_Renew{Renew: &allotv1.RenewRequest{
			Owner: h.owner, Interface: &h.iface, Address: address, InUseFor: inUseFor,
		}}}}
	}
	return []*allotv1.Operation{
		{Request: &allotv1.Operation_Allocate{Allocate: &allotv1.AllocateRequest{
			Owner: placeholderOwner, Interface: address, Address: address, Mac: h.mac,
			Ttl: durationpb.New(placeholderTTL), InUseFor: inUseFor,
		}}},
		{Request: &allotv1.Operation_Release{Release: &allotv1.ReleaseRequest{Owner: placeholderOwner, Interface: &address}}},
	}
}

// isCallerError reports whether an operation's failure says nothing about the address.
func isCallerError(err error) bool {
	reason := client.Reason(err)
	return connect.CodeOf(err) == connect.CodePermissionDenied || reason == allotv1.ReasonOverloaded || reason == allotv1.ReasonRateLimited
}

// after returns the mark as a try has left it.
func (k mark) after(h *host, result *allotv1.OperationResult, sent time.Time) mark {
	header, held := result.GetRenew().GetHeader(), result.GetRenew().GetAllocations()
	if h.reserved {
		header, held = result.GetAllocate().GetHeader(), result.GetAllocate().GetAllocations()
	}
	// The mirror may lag, and a renewal cannot name the MAC that it is meant for.
	if len(held) != 1 || cmp.Or(held[0].GetMac(), h.mac) != h.mac || held[0].GetHandover() != nil {
		k.revision, k.again = h.edited, sent.Add(refusalPause)
		k.refusal = cmp.Or(result.GetError().GetMessage(), "its MAC has changed")
		return k
	}
	return mark{until: sent.Add(h.inUseFor()), again: sent.Add(h.ahead() / 2), revision: header.GetRevision()}
}
