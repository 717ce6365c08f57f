package regions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var soak = flag.Duration("soak", 20*time.Second, "how long BenchmarkRegions keeps up its load")

const (
	readTarget  = 2 * time.Millisecond
	writeTarget = 3*roundTrip + 20*time.Millisecond
	// grace is how long the last operation may take after the soak.
	grace = 30 * time.Second
)

// BenchmarkRegions measures a replica that is far from the leader. Four loops run
// side by side for the whole soak, and nothing is retried.
func BenchmarkRegions(b *testing.B) {
	w := newWorld(b)
	ctx, cancel := context.WithTimeout(b.Context(), *soak+grace)
	defer cancel()
	held, err := allocate(ctx, w.replica)
	must(b, err)
	watch, err := w.replica.IPAM.Watch(ctx, &allotv1.WatchRequest{AfterRevision: new(held.GetHeader().GetRevision())})
	must(b, err)
	defer func() {
		cancel() // or Close would wait for the stream's end
		_ = watch.Close()
	}()

	trips := &series{name: "round trip", pause: 500 * time.Millisecond, measure: func() (time.Duration, error) { return w.distance(ctx) }}
	reads := &series{name: "local read", pause: 10 * time.Millisecond, measure: timed(func() error {
		_, err := w.replica.IPAM.Lookup(ctx, &allotv1.LookupRequest{Address: held.GetAllocations()[0].GetAddress()})
		return err
	})}
	writes := &series{name: "write", pause: 50 * time.Millisecond, measure: timed(func() error {
		_, err := allocate(ctx, w.replica)
		return err
	})}
	// From the leader's acknowledgement of a write to its event on the replica.
	events := &series{name: "watch", pause: 250 * time.Millisecond, measure: func() (time.Duration, error) {
		written, err := allocate(ctx, w.leader)
		if err != nil {
			return 0, err
		}
		return timed(func() error {
			for watch.Receive() {
				if watch.Msg().GetHeader().GetRevision() >= written.GetHeader().GetRevision() {
					return nil
				}
			}
			return cmp.Or(watch.Err(), errors.New("the stream ended"))
		})()
	}}

	term, end := w.term(b), time.Now().Add(*soak)
	all := []*series{trips, reads, writes, events}
	var loops sync.WaitGroup
	for _, s := range all {
		loops.Go(func() { s.run(ctx, end) })
	}
	loops.Wait()
	elections := w.term(b) - term

	for _, s := range all {
		if s.err != nil {
			b.Fatalf("%s failed after %d samples and %d elections: %v", s.name, len(s.samples), elections, s.err)
		}
		// A failed benchmark prints its log, but no metrics.
		b.Logf("%s: %d samples, p50 %s, p99 %s, max %s", s.name, len(s.samples), s.quantile(0.5), s.quantile(0.99), s.quantile(1))
	}
	b.Logf("%d elections in %s", elections, *soak)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(elections), "elections")
	for _, figure := range []struct {
		unit          string
		value, target time.Duration
	}{
		{unit: "round-trip-ms", value: trips.quantile(0.5)},
		{unit: "read-p50-ms", value: reads.quantile(0.5), target: readTarget},
		{unit: "write-p50-ms", value: writes.quantile(0.5), target: writeTarget},
		{unit: "write-p99-ms", value: writes.quantile(0.99)},
		{unit: "watch-p50-ms", value: events.quantile(0.5)},
	} {
		b.ReportMetric(figure.value.Seconds()*1000, figure.unit)
		if figure.target > 0 && figure.value >= figure.target {
			b.Errorf("%s is %s, want under %s", figure.unit, figure.value, figure.target)
		}
	}
	if elections > 0 {
		b.Error("want no election")
	}
	// No write can beat a trip to the leader and the leader's trip to a voter.
	if trips.quantile(0) < roundTrip || writes.quantile(0) < 2*roundTrip {
		b.Errorf("traffic bypassed the links: a round trip took %s, and a write %s", trips.quantile(0), writes.quantile(0))
	}
}

func allocate(ctx context.Context, node *rig.Node) (*allotv1.AllocateResponse, error) {
	id := rand.Text()
	return node.IPAM.Allocate(ctx, &allotv1.AllocateRequest{Subnet: subnet, Owner: id, RequestId: id})
}

// distance returns the replica's own measure of its round trip to the leader. It
// fails if gossip or Raft has lost a member.
func (w *world) distance(ctx context.Context) (trip time.Duration, err error) {
	status, err := w.replica.Admin.Status(ctx, &allotv1.StatusRequest{})
	for _, member := range status.GetMembers() {
		if !member.GetAlive() || !member.GetReachable() {
			return 0, fmt.Errorf("the replica has lost a member: %v", member)
		}
		if member.GetName() == w.leader.Name {
			trip = member.GetRoundTrip().AsDuration()
		}
	}
	return trip, err
}

// A series is one measurement, repeated with a pause in between.
type series struct {
	name    string
	pause   time.Duration
	measure func() (time.Duration, error)

	samples []time.Duration // sorted once run has returned
	err     error
}

// run takes at least one sample, and stops at the first failure.
func (s *series) run(ctx context.Context, end time.Time) {
	defer func() { slices.Sort(s.samples) }()
	for {
		var sample time.Duration
		if sample, s.err = s.measure(); s.err != nil {
			return
		}
		s.samples = append(s.samples, sample)
		if time.Now().After(end) || !wait.Sleep(ctx, s.pause) {
			return
		}
	}
}

// quantile goes by nearest rank.
func (s *series) quantile(q float64) time.Duration {
	rank := int(math.Ceil(q * float64(len(s.samples))))
	return s.samples[max(rank-1, 0)].Round(time.Microsecond)
}

func timed(operation func() error) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		start := time.Now()
		err := operation()
		return time.Since(start), err
	}
}
