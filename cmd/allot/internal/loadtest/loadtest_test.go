package loadtest

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// faulty is a cluster of one space, which can be made to misbehave.
type faulty struct {
	allotv1connect.IpamServiceClient
	// Counting from 1, these allocations repeat the address before, are not stored, or are stored but fail.
	repeat, forget, fail int
	undeletable          bool

	mu      sync.Mutex
	calls   int
	held    map[string]string // owner to address
	deleted bool
}

var errFault = errors.New("fault")

func (f *faulty) CreateSpace(context.Context, *allotv1.CreateSpaceRequest) (*allotv1.CreateSpaceResponse, error) {
	f.held = map[string]string{}
	return &allotv1.CreateSpaceResponse{}, nil
}

func (f *faulty) CreateSubnet(context.Context, *allotv1.CreateSubnetRequest) (*allotv1.CreateSubnetResponse, error) {
	return &allotv1.CreateSubnetResponse{}, nil
}

func (f *faulty) Allocate(_ context.Context, r *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls++
	address := "2001:2::" + strconv.Itoa(f.calls)
	if f.calls == f.repeat {
		address = "2001:2::" + strconv.Itoa(f.calls-1)
	}
	if f.calls != f.forget {
		f.held[r.Owner] = address
	}
	if f.calls == f.fail {
		return nil, errFault
	}
	return &allotv1.AllocateResponse{Allocations: []*allotv1.Allocation{{Address: address}}}, nil
}

func (f *faulty) Release(_ context.Context, r *allotv1.ReleaseRequest) (*allotv1.ReleaseResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.held, r.Owner)
	return &allotv1.ReleaseResponse{}, nil
}

func (f *faulty) ListAllocations(context.Context, *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
	page := &allotv1.ListAllocationsResponse{}
	for owner, address := range f.held {
		page.Allocations = append(page.Allocations, &allotv1.Allocation{Owner: owner, Address: address})
	}
	return page, nil
}

func (f *faulty) DeleteSubnet(context.Context, *allotv1.DeleteSubnetRequest) (*allotv1.DeleteSubnetResponse, error) {
	if f.undeletable || len(f.held) > 0 {
		return nil, errFault
	}
	return &allotv1.DeleteSubnetResponse{}, nil
}

func (f *faulty) DeleteSpace(context.Context, *allotv1.DeleteSpaceRequest) (*allotv1.DeleteSpaceResponse, error) {
	f.deleted = true
	return &allotv1.DeleteSpaceResponse{}, nil
}

func runOn(t *testing.T, cluster *faulty) (*Result, error) {
	return Run(t.Context(), cluster,
		Config{Work: Allocate, Callers: 4, Duration: time.Hour, MaxHeld: 50, Timeout: time.Minute, Note: t.Logf})
}

func TestFindsDuplicatesAndLosses(t *testing.T) {
	for name, c := range map[string]struct {
		cluster          *faulty
		duplicates, lost uint64
	}{
		"sound":     {cluster: &faulty{}},
		"duplicate": {cluster: &faulty{repeat: 20}, duplicates: 1},
		"loss":      {cluster: &faulty{forget: 20}, lost: 1},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := runOn(t, c.cluster)
			if err != nil {
				t.Fatal(err)
			}
			if result.Calls != 50 || result.Duplicates != c.duplicates || result.Lost != c.lost || !c.cluster.deleted {
				t.Errorf("got %+v; deleted: %t", result, c.cluster.deleted)
			}
		})
	}
}

func TestCleansUpWhatAFailedCallLeft(t *testing.T) {
	cluster := &faulty{fail: 20}
	if _, err := runOn(t, cluster); err == nil || !cluster.deleted {
		t.Errorf("got %v; deleted: %t", err, cluster.deleted)
	}
}

func TestSaysWhatIsLeft(t *testing.T) {
	result, err := runOn(t, &faulty{undeletable: true})
	if _, left := errors.AsType[*CleanupError](err); !left || result == nil {
		t.Errorf("got %+v and %v, want a result and a CleanupError", result, err)
	}
}

func TestPercentiles(t *testing.T) {
	var h histogram
	for i := range 1000 {
		h.add(time.Duration(i+1) * time.Millisecond)
	}
	got := h.summary()
	for want, figure := range map[float64]float64{500: got.P50, 900: got.P90, 990: got.P99, 999: got.P999, 1000: got.Max} {
		if figure < want || figure > want*growth {
			t.Errorf("got %g ms, want %g", figure, want)
		}
	}
}
