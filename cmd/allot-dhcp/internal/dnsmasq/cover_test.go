package dnsmasq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// ledger plays the cluster's part in renewals.
type ledger struct {
	mu                sync.Mutex
	until             map[string]time.Time
	renewals, batches int
	// mac is that of every allocation, and failure the answer to every operation.
	mac     string
	failure *allotv1.OperationError
	// cutOff makes calls hang.
	cutOff bool
}

func (l *ledger) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) batch(ctx context.Context, request *allotv1.BatchRequest) (*allotv1.BatchResponse, error) {
	l.mu.Lock()
	if l.cutOff {
		l.mu.Unlock()
		<-ctx.Done()
		return nil, connect.NewError(connect.CodeDeadlineExceeded, ctx.Err())
	}
	defer l.mu.Unlock()
	l.batches++
	reply := new(allotv1.BatchResponse)
	for _, operation := range request.GetOperations() {
		renew, result := operation.GetRenew(), &allotv1.OperationResult{Result: &allotv1.OperationResult_Error{Error: l.failure}}
		if renew == nil || renew.GetTtl() != nil {
			return nil, errors.New("want only renewals that extend no lease")
		}
		if l.failure == nil {
			l.renewals++
			l.until[renew.GetAddress()] = time.Now().Add(renew.GetInUseFor().AsDuration())
			result.Result = &allotv1.OperationResult_Renew{Renew: &allotv1.RenewResponse{
				Header: at(listedAt + uint64(l.renewals)), Allocations: []*allotv1.Allocation{{Address: renew.GetAddress(), Mac: l.mac}},
			}}
		}
		reply.Results = append(reply.Results, result)
	}
	return reply, nil
}

func cooled(cooldown time.Duration) *allotv1.Subnet {
	return &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/16", Cooldown: durationpb.New(cooldown)}
}

func allocatorScene(t *testing.T, cooldown time.Duration, l *ledger) *harness {
	l.until = map[string]time.Time{}
	return harnessOf(t, fixtures{role: allotv1.Role_ROLE_ALLOCATOR, subnet: cooled(cooldown), batch: l.batch})
}

func vm() *allotv1.Allocation {
	return &allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Owner: "vm", Mac: mac1}
}

// pass moves the fake clock on, and returns the lease time in the first host's line, or zero.
func (s *harness) pass(d time.Duration) time.Duration {
	time.Sleep(d)
	synctest.Wait()
	text, _ := os.ReadFile(filepath.Join(s.dir, hostsFile)) // No file has no hosts.
	for _, line := range lines(bytes.NewBuffer(text)) {
		if seconds, err := strconv.Atoi(line[strings.LastIndexByte(line, ',')+1:]); err == nil {
			return time.Duration(seconds) * time.Second
		}
	}
	return 0
}

// wantWindingDown checks that no lease outlasts end, and that leases are granted until shortly before.
func (s *harness) wantWindingDown(end time.Time) {
	s.t.Helper()
	for time.Until(end) > 0 {
		lease, left := s.pass(5*time.Second), time.Until(end)
		if lease > max(left, 0) || lease == 0 && left > minLeaseTime+time.Minute {
			s.t.Fatalf("a lease of %s while %s is covered", lease, left)
		}
	}
}

func (s *harness) wantLease(after, want time.Duration) {
	s.t.Helper()
	if got := s.pass(after); got != want {
		s.t.Fatalf("a lease of %s, want %s", got, want)
	}
}

func TestNoLeaseOutlastsItsMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(ledger)
		s := allocatorScene(t, 0, l)
		s.list(listedAt, vm())
		for range 5 * 60 {
			s.wantLease(time.Minute, time.Hour)
		}
		if got := s.reloads.Load(); got != 1 {
			t.Errorf("%d reloads; renewals should cause none", got)
		}
		var end time.Time
		l.with(func() { l.cutOff, end = true, l.until["10.0.0.2"] })
		s.wantLease(29*time.Minute, time.Hour)
		s.wantWindingDown(end)
		l.with(func() { l.cutOff = false })
		s.wantLease(time.Minute, time.Hour)
	})
}

func TestNoLeaseOutlastsACooldown(t *testing.T) {
	for name, c := range map[string]struct {
		role            allotv1.Role
		cooldown, lease time.Duration
	}{
		"a reader, with no room for lag": {allotv1.Role_ROLE_READER, time.Hour, 3535 * time.Second},
		"an allocator need not write":    {allotv1.Role_ROLE_ALLOCATOR, 62 * time.Minute, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := harnessOf(t, fixtures{role: c.role, subnet: cooled(c.cooldown)})
				s.list(listedAt, vm())
				for range 20 {
					s.wantLease(10*time.Second, c.lease)
					s.stream <- &allotv1.WatchResponse{Header: at(listedAt)}
				}
				end := time.Now().Add(c.cooldown)
				s.pass(10 * time.Minute)
				s.stream <- &allotv1.WatchResponse{Header: &allotv1.ResponseHeader{Revision: listedAt, Stale: true}}
				s.wantWindingDown(end)
				s.stream <- &allotv1.WatchResponse{Header: at(listedAt)}
				s.wantLease(20*time.Second, c.lease)
			})
		})
	}
}

func TestOnlyAnEditCallsForAnotherMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(ledger)
		s := allocatorScene(t, 0, l)
		s.list(listedAt, vm())
		s.send(11, allotv1.EventType_EVENT_TYPE_RENEWED, vm())
		s.wantLease(time.Minute, time.Hour)
		l.with(func() {
			if l.renewals != 1 {
				t.Errorf("%d renewals after one came back", l.renewals)
			}
		})
		s.send(12, allotv1.EventType_EVENT_TYPE_UPDATED, vm()) // It may have said "unused".
		s.wantLease(time.Second, time.Hour)
		l.with(func() {
			if l.renewals != 2 || s.reloads.Load() != 1 {
				t.Errorf("%d renewals and %d reloads after an edit", l.renewals, s.reloads.Load())
			}
		})
	})
}

func TestWhatIsNotMarkedGetsNoLine(t *testing.T) {
	for name, l := range map[string]*ledger{
		"released meanwhile":    {failure: &allotv1.OperationError{Code: "not_found", Message: "not held"}},
		"another MAC meanwhile": {mac: mac2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := allocatorScene(t, 0, l)
				s.list(listedAt, vm())
				s.wantLease(time.Second, 0)
				if !s.ready.Load() {
					t.Error("one address holds up the rest")
				}
				l.with(func() { l.failure, l.mac = nil, mac1 })
				s.wantLease(2*refusalPause, time.Hour)
			})
		})
	}
}

func TestTheLastRunsFilesStayUntilAllIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hosts = roundSize + batchSize
		l := &ledger{failure: &allotv1.OperationError{Code: "resource_exhausted", Detail: &allotv1.ErrorDetail{Reason: "OVERLOADED"}}}
		s := allocatorScene(t, 0, l)
		var all []*allotv1.Allocation
		for i := range hosts {
			all = append(all, &allotv1.Allocation{
				Subnet: "web", Address: fmt.Sprintf("10.0.%d.%d", i/256, i%256), Mac: fmt.Sprintf("02:00:00:00:%02x:%02x", i/256, i%256),
			})
		}
		s.list(listedAt, all...)
		if s.pass(5 * time.Second); s.reloads.Load() != 0 {
			t.Fatal("the files were written first")
		}
		l.with(func() { l.failure, l.batches = nil, 0 })
		s.wantLease(time.Minute, time.Hour)
		text, err := os.ReadFile(filepath.Join(s.dir, hostsFile))
		l.with(func() {
			if got := len(lines(bytes.NewBuffer(text))); got != hosts || s.reloads.Load() != 1 || l.batches != hosts/batchSize {
				t.Errorf("%d lines (%v) after %d reloads and %d batches", got, err, s.reloads.Load(), l.batches)
			}
		})
	})
}

func TestATokenThatCannotMarkIsRefusedAtTheStart(t *testing.T) {
	denied := &ledger{failure: &allotv1.OperationError{Code: "permission_denied", Message: "not in this space"}}
	for want, c := range map[string]fixtures{
		`use an allocator token, or run "allot subnet update web --cooldown 1h0m0s"`: {subnet: cooled(59 * time.Minute)},
		"use an allocator token, or allocate the address": {
			subnet: cooled(2 * time.Hour), reservations: []*allotv1.Reservation{{Subnet: "web", Address: "10.0.0.3", Mac: mac2}},
		},
		"not in this space": {role: allotv1.Role_ROLE_ALLOCATOR, subnet: cooled(0), batch: denied.batch},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := harnessOf(t, c)
			s.list(listedAt, vm())
			if err := <-s.done; err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ended with %v, want %s", err, want)
			}
			if files, err := os.ReadDir(s.dir); err != nil || len(files) > 0 {
				t.Errorf("it wrote %v (%v)", files, err)
			}
		})
	}
}

func TestAReaderStopsServingASubnetThatLosesItsCooldown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := harnessOf(t, fixtures{role: allotv1.Role_ROLE_READER, subnet: cooled(2 * time.Hour)})
		s.list(listedAt, vm())
		s.wantLease(time.Second, time.Hour)
		edit := &allotv1.Event{Type: allotv1.EventType_EVENT_TYPE_UPDATED, Subject: &allotv1.Event_Subnet{Subnet: cooled(0)}}
		s.stream <- &allotv1.WatchResponse{Header: at(11), Events: []*allotv1.Event{edit}}
		s.wantLease(2*time.Second, 0)
	})
}
