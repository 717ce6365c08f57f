// Package region is a cluster's part in a tree of clusters: it joins a parent, reports to it and syncs with it, and passes
// questions down to its own regions.
package region

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/internal/dial"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

const (
	// heartbeat is the longest time between two reports, and lookEvery the shortest.
	heartbeat = 10 * time.Second
	lookEvery = time.Second
	// Each report is a write to the parent's log. So news goes ahead of the heartbeat, and the list of prefixes goes at all, only within
	// an allowance of bytes, which fills at a steady rate. callBytes is the charge for a report without its list.
	maxAllowance   = 2 * record.MaxReportBytes
	bytesPerSecond = 128
	callBytes      = 16 << 10
	// Drawing up a report is followed by a rest of restRatio times as long.
	restRatio = 50
	// longestSyncPause is reached while a disagreement waits for a person.
	longestSyncPause = time.Minute
	warnEvery        = time.Minute
)

// Agent speaks for a node's cluster to the parents that it has joined.
type Agent struct {
	machine *fsm.Machine
	drivers *driver.Worker
	log     *slog.Logger
}

func NewAgent(machine *fsm.Machine, drivers *driver.Worker, log *slog.Logger) *Agent {
	return &Agent{machine: machine, drivers: drivers, log: log}
}

// joinedDrivers returns their client names, which a rename leaves alone.
func joinedDrivers(s *query.State) (clients []string) {
	for d := range s.Drivers.All() {
		if d.Joined != 0 {
			clients = append(clients, d.Client)
		}
	}
	return clients
}

func driverOf(s *query.State, client string) *record.Driver {
	for d := range s.Drivers.All() {
		if d.Client == client && d.Joined != 0 && s.SpaceWithID(d.Joined) != nil {
			return d
		}
	}
	return nil
}

// Lead works until ctx ends.
func (a *Agent) Lead(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	started := map[string]bool{}
	for {
		var joined []string
		a.machine.View(func(s *query.State) { joined = joinedDrivers(s) })
		for _, name := range joined {
			if !started[name] {
				started[name] = true
				running.Go(func() { (&liaison{Agent: a, region: name, allowance: maxAllowance, unsettled: true}).run(ctx) })
			}
		}
		if !dial.Sleep(ctx, lookEvery) {
			return
		}
	}
}

// liaison keeps up with one parent, for one leadership.
type liaison struct {
	*Agent
	region string
	// draft is the report for the state at a revision, and digest that of the list which the parent has.
	draft           *pb.ReportRegionRequest
	drafted, digest uint64
	allowance       float64
	// reported is when the parent last answered.
	reported, warned time.Time
	// unsettled says that the last sync left something to do.
	unsettled bool
	syncPause time.Duration
	nextSync  time.Time
}

func (l *liaison) run(ctx context.Context) {
	for rest, last := time.Duration(0), time.Now(); dial.Sleep(ctx, rest); {
		began, s := time.Now(), l.machine.Freeze()
		l.allowance, last = min(maxAllowance, l.allowance+bytesPerSecond*began.Sub(last).Seconds()), began
		d := driverOf(s, l.region)
		if rest = lookEvery; d == nil || len(d.URLs) == 0 {
			continue
		}
		if l.draft == nil || s.Revision() != l.drafted || !s.Reports.Empty() {
			l.draft, l.drafted = draftReport(s, d), s.Revision()
			rest = min(heartbeat, max(rest, restRatio*time.Since(began)))
		}
		if err := l.exchange(ctx, s, d); err != nil && ctx.Err() == nil {
			if rest *= 2; time.Since(l.warned) > warnEvery {
				l.warned = time.Now()
				l.log.Warn("this region is out of step with its parent",
					"driver", d.Name, "error", fmt.Sprintf("%.500s", client.Message(err)))
			}
		}
	}
}

func draftReport(s *query.State, d *record.Driver) *pb.ReportRegionRequest {
	draft, hash := convert.FormatReport(s.Account(d.Joined, d.Name)), fnv.New64a()
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(draft) // Its texts have all been through a message.
	hash.Write(encoded)
	draft.Digest = hash.Sum64()
	return draft
}

// introduce says in a report which cluster this is.
func (a *Agent) introduce(report *pb.ReportRegionRequest) *pb.ReportRegionRequest {
	lineage := a.drivers.Lineage()
	report.ClusterId, report.Replaces = lineage[0], lineage[1:]
	return report
}

// exchange reports if that is due, and acts on the answer.
func (l *liaison) exchange(ctx context.Context, s *query.State, d *record.Driver) error {
	report := l.introduce(&pb.ReportRegionRequest{Rooms: l.draft.GetRooms(), Digest: l.draft.GetDigest()})
	size, changed := float64(proto.Size(l.draft)), l.draft.GetDigest() != l.digest
	switch syncDue := l.unsettled && !time.Now().Before(l.nextSync); {
	case syncDue || time.Since(l.reported) >= heartbeat:
	case changed && l.allowance >= size+callBytes:
		l.allowance -= callBytes
	default:
		return nil
	}
	if report.Detailed = changed && l.allowance >= size; report.GetDetailed() {
		report.Prefixes, report.Omitted = l.draft.GetPrefixes(), l.draft.GetOmitted()
	}
	link, err := l.drivers.Link(d)
	if err != nil {
		return err
	}
	reply, err := link.Report(ctx, report)
	if err != nil {
		l.reported = time.Time{}
		return err
	}
	if l.reported, l.digest = time.Now(), reply.GetDigest(); report.GetDetailed() {
		l.allowance -= size
	}
	// An offer that cannot be followed, as when it overlaps a block here, must not hold up a sync.
	offersErr := l.followOffers(ctx, s, d, reply.GetBlocks())
	// Only now is it known that the parent takes this cluster for the region, so that a grant which it does not know is its own leak.
	if reply.GetAwaitsSync() {
		l.syncPause = min(l.syncPause, lookEvery)
	}
	l.unsettled = l.unsettled || reply.GetAwaitsSync() || reply.GetGrantsDigest() != s.GrantsDigest(d.Name)
	if !l.unsettled || time.Now().Before(l.nextSync) && !reply.GetAwaitsSync() {
		return offersErr
	}
	return cmp.Or(l.sync(ctx, d, s.Paused), offersErr)
}

func (l *liaison) sync(ctx context.Context, d *record.Driver, paused bool) error {
	if l.syncPause = min(max(lookEvery, 2*l.syncPause), longestSyncPause); paused { // An operator is waiting.
		l.syncPause = min(l.syncPause, 2*lookEvery)
	}
	l.nextSync = time.Now().Add(l.syncPause)
	found, err := l.drivers.Sync(ctx, d.Name, true)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(found.GetDrift(), func(d *pb.Drift) bool { return !d.GetRepaired() }); i >= 0 {
		return fmt.Errorf("%s: %s", found.GetDrift()[i].GetResource(), found.GetDrift()[i].GetDetail())
	}
	if l.unsettled = found.GetMore(); !l.unsettled {
		l.syncPause, l.nextSync = 0, time.Time{}
	}
	return nil
}
