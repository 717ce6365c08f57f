package dnsmasq

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// harness runs a syncer against a cluster and a dnsmasq that the test plays.
type harness struct {
	t   *testing.T
	dir string
	// lists answers each list of allocations, and stream feeds the watch: with a
	// response, or with an error.
	lists, stream chan any
	done          chan error
	reloads       atomic.Int32
	down, ready   atomic.Bool
	fixtures
}

const listedAt = 10

// fixtures is what the cluster has, beside the allocations.
type fixtures struct {
	role         allotv1.Role
	subnet       *allotv1.Subnet
	reservations []*allotv1.Reservation
	batch        func(context.Context, *allotv1.BatchRequest) (*allotv1.BatchResponse, error)
}

func newHarness(t *testing.T, serve ...string) *harness {
	return harnessOf(t, fixtures{role: allotv1.Role_ROLE_READER, subnet: web()}, serve...)
}

func harnessOf(t *testing.T, c fixtures, serve ...string) *harness {
	s := &harness{t: t, fixtures: c, dir: t.TempDir(), lists: make(chan any), stream: make(chan any), done: make(chan error, 1)}
	env := backend.Env{Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(), Ready: func() { s.ready.Store(true) }}
	config := testConfig(s.dir)
	config.Serve = serve
	syncer := newSyncer(config, env, s, func() error {
		if s.down.Load() {
			return errors.New("not running")
		}
		s.reloads.Add(1)
		return nil
	})
	go func() { s.done <- syncer.run(t.Context()) }()
	return s
}

func next[T any](ctx context.Context, replies chan any) (none T, err error) {
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case reply := <-replies:
		if err, ok := reply.(error); ok {
			return none, err
		}
		return reply.(T), nil
	}
}

func at(revision uint64) *allotv1.ResponseHeader { return &allotv1.ResponseHeader{Revision: revision} }

func (s *harness) GetIdentity(context.Context, *allotv1.GetIdentityRequest) (*allotv1.GetIdentityResponse, error) {
	return &allotv1.GetIdentityResponse{Tenant: "red", Role: s.role}, nil
}

func (s *harness) Batch(ctx context.Context, request *allotv1.BatchRequest) (*allotv1.BatchResponse, error) {
	return s.batch(ctx, request)
}

func (s *harness) ListSubnets(context.Context, *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error) {
	return &allotv1.ListSubnetsResponse{Header: at(listedAt), Subnets: []*allotv1.Subnet{s.subnet}}, nil
}

func (s *harness) ListAllocations(ctx context.Context, _ *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
	return next[*allotv1.ListAllocationsResponse](ctx, s.lists)
}

func (s *harness) ListReservations(context.Context, *allotv1.ListReservationsRequest) (*allotv1.ListReservationsResponse, error) {
	return &allotv1.ListReservationsResponse{Header: at(listedAt), Reservations: s.reservations}, nil
}

func (s *harness) Follow(ctx context.Context, request *allotv1.WatchRequest) iter.Seq2[*allotv1.WatchResponse, error] {
	if request.GetAfterRevision() != listedAt {
		s.t.Errorf("watching after revision %d; want that of the first page", request.GetAfterRevision())
	}
	return func(yield func(*allotv1.WatchResponse, error) bool) {
		for more := yield(&allotv1.WatchResponse{Header: at(listedAt)}, nil); more; {
			more = yield(next[*allotv1.WatchResponse](ctx, s.stream))
		}
	}
}

func named(address, hostname string) *allotv1.Allocation {
	return &allotv1.Allocation{Subnet: "web", Address: address, Hostname: hostname}
}

func (s *harness) list(revision uint64, allocations ...*allotv1.Allocation) {
	s.lists <- &allotv1.ListAllocationsResponse{Header: at(revision), Allocations: allocations}
}

func (s *harness) send(revision uint64, kind allotv1.EventType, allocation *allotv1.Allocation) {
	event := &allotv1.Event{Type: kind, Subject: &allotv1.Event_Allocation{Allocation: allocation}}
	s.stream <- &allotv1.WatchResponse{Header: at(revision), Events: []*allotv1.Event{event}}
}

// want lets the fake clock pass every pause, and then checks the outcome.
func (s *harness) want(reloads int32, names ...string) {
	s.t.Helper()
	time.Sleep(time.Minute)
	synctest.Wait()
	text, _ := os.ReadFile(filepath.Join(s.dir, namesFile)) // No file has no names.
	wantLines(s.t, lines(bytes.NewBuffer(text)), names...)
	if got := s.reloads.Load(); got != reloads || s.ready.Load() != (reloads > 0) {
		s.t.Errorf("%d reloads, and ready is %t; want %d", got, s.ready.Load(), reloads)
	}
}

func TestChangesReachTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		a, b := named("10.0.0.2", "a.example"), named("10.0.0.3", "b.example")
		s.list(listedAt, a)
		synctest.Wait()
		// Both come within the interval, and share a reload.
		s.send(11, allotv1.EventType_EVENT_TYPE_CREATED, b)
		s.send(12, allotv1.EventType_EVENT_TYPE_DELETED, a)
		s.want(2, "10.0.0.3 b.example")
		s.send(13, allotv1.EventType_EVENT_TYPE_RENEWED, b)
		s.want(2, "10.0.0.3 b.example")
		s.send(14, allotv1.EventType_EVENT_TYPE_EXPIRED, b)
		s.want(3)
	})
}

func TestNothingIsWrittenUntilEventsCatchUpWithTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		s.list(12, named("10.0.0.2", "new.example"))
		s.send(11, allotv1.EventType_EVENT_TYPE_CREATED, named("10.0.0.2", "old.example"))
		s.want(0)
		s.send(12, allotv1.EventType_EVENT_TYPE_UPDATED, named("10.0.0.2", "new.example"))
		s.want(1, "10.0.0.2 new.example")
	})
}

func TestTooOldListsAgainThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		s.list(listedAt, named("10.0.0.2", "a.example"))
		tooOld := connect.NewError(connect.CodeOutOfRange, errors.New("too old"))
		detail, err := connect.NewErrorDetail(&allotv1.ErrorDetail{Reason: "WATCH_TOO_OLD"})
		if err != nil {
			t.Fatal(err)
		}
		tooOld.AddDetail(detail)
		s.stream <- tooOld
		s.lists <- connect.NewError(connect.CodeUnavailable, errors.New("no quorum"))
		s.want(1, "10.0.0.2 a.example")
		s.list(listedAt, named("10.0.0.3", "b.example"))
		s.want(2, "10.0.0.3 b.example")
	})
}

func TestARefusalEndsTheRunAndLeavesTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		s.list(listedAt, named("10.0.0.2", "a.example"))
		synctest.Wait()
		s.stream <- connect.NewError(connect.CodeUnauthenticated, errors.New("revoked"))
		if err := <-s.done; connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("ended with %v", err)
		}
		s.want(1, "10.0.0.2 a.example")
	})
}

func TestAFailedReloadIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		s.down.Store(true)
		s.list(listedAt, named("10.0.0.2", "a.example"))
		s.want(0, "10.0.0.2 a.example")
		s.down.Store(false)
		s.want(1, "10.0.0.2 a.example")
	})
}

func TestAMistypedNameEndsTheRunAndLeavesTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t, "web", "wbe")
		if err := os.WriteFile(filepath.Join(s.dir, namesFile), []byte("# the last run's\n10.9.0.2 old.example\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		s.list(listedAt, named("10.0.0.2", "a.example"))
		if err := <-s.done; err == nil || !strings.Contains(err.Error(), `--serve "wbe"`) {
			t.Errorf("ended with %v", err)
		}
		s.want(0, "10.9.0.2 old.example")
	})
}

func TestAServedSubnetMayBeDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t, "web")
		s.list(listedAt, named("10.0.0.2", "a.example"))
		s.want(1, "10.0.0.2 a.example")
		deleted := &allotv1.Event{Type: allotv1.EventType_EVENT_TYPE_DELETED, Subject: &allotv1.Event_Subnet{Subnet: web()}}
		s.stream <- &allotv1.WatchResponse{Header: at(11), Events: []*allotv1.Event{deleted}}
		s.want(2)
	})
}
