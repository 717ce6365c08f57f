package state

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	// maxPredecessors and maxRegions bound a [record.Restore].
	maxPredecessors = 8
	maxRegions      = 1000
	// rescueLifetime is that of the token which lets an operator into a restored cluster.
	rescueLifetime = 7 * 24 * time.Hour
)

func (s *State) declareRestores() {
	s.restores = declare(s, kind[record.Restore]{
		number: 26, since: 2, less: func(_, _ *record.Restore) bool { return false },
		derive: func(_, after *record.Restore) { s.Paused = after != nil && after.Paused },
	})
}

// LastRestore returns how the cluster began, or nil if it was neither restored nor recovered.
func (s *State) LastRestore() *record.Restore { return s.restores.Min() }

// PutRestore replaces that.
func (s *State) PutRestore(r *record.Restore) { s.restores.Put(r) }

// Reopening says how a state becomes a new cluster's.
type Reopening struct {
	Now time.Time
	// Replaces names the cluster that the state is of, and any that has replaced that one. A clone replaces none.
	Replaces []record.Predecessor
	Clone    bool
	// Rescue, unless it is zero, is the digest of a cluster admin's token. That is added if the admins
	// have tokens that are suspended, or have revoked the first.
	Rescue [sha256.Size]byte
}

// Reopen returns a frozen state as the start of a new cluster, after a restore or a recovery. End is the
// latest state that is known of the old one, which may be s itself. What happened after s is lost, so:
//
//   - The revision jumps to now in microseconds. No cluster makes a million changes
//     a second for long, so that is past any revision given out, also by another
//     cluster that was restored from the same data.
//   - Automatic allocation is paused, since addresses that look free may be in use. Those that
//     the lost writes would have taken are given last.
//   - Tokens are suspended, since they may have been revoked.
//   - Each lease and pending claim gets its full length again, since it may have been renewed.
//   - Remembered outcomes go, since they name revisions of the old cluster.
//   - Intents go, and nothing is given back for them, since they may have been carried out.
//   - A clone's drivers lose their URLs and tokens, since the grants there are the original's.
func (s *State) Reopen(how Reopening, end *State) (*State, error) {
	now, newest := how.Now, max(s.Revision(), end.Revision())
	// Only the allocation that was written last tells the time. An earlier one may be from a day on which a leader's clock ran ahead.
	last := &record.Allocation{}
	for a := range s.packed.all() {
		if a.Revision > last.Revision {
			last = a
		}
	}
	newest = max(newest, uint64(max(0, last.Created/1000)))
	revision := uint64(max(0, now.UnixMicro()))
	if revision <= newest {
		return nil, fmt.Errorf("this machine's clock says %s, but the data is from %s or later: set the clock",
			now.UTC().Format(time.RFC3339), time.UnixMicro(int64(newest)).UTC().Format(time.RFC3339))
	}
	next := s.Fork()
	next.UpgradeFormat(record.CommandFormat)
	next.counters.Revision, next.Outcomes, next.capacity = revision, retry.Queue{}, capacity{}
	next.PutRestore(s.describeRestore(how, end, revision))
	next.castDoubts(end)
	next.suspendTokens(how, end)
	for d := range s.Drivers.All() {
		if how.Clone {
			cut := *d
			cut.URLs, cut.Token = nil, ""
			next.Drivers.Put(&cut)
		}
	}
	for in := range s.Intents.All() {
		next.Intents.Delete(in)
	}
	afresh := func(lease record.Lease) *record.Lease {
		lease.Deadline = max(lease.Deadline, next.Now+lease.TTL)
		return &lease
	}
	for a := range s.allFrom(byDeadline, nil, 0) {
		renewed := *a
		renewed.Lease = afresh(*a.Lease)
		next.allocations.Put(&renewed)
	}
	for c := range s.ClaimsByDeadline.All() {
		renewed := *c
		renewed.Lease = afresh(*c.Lease)
		next.Claims.Put(&renewed)
	}
	return next, nil
}

func (s *State) describeRestore(how Reopening, end *State, revision uint64) *record.Restore {
	r := &record.Restore{Since: revision, Revision: revision, Created: how.Now.UnixNano(), Paused: true, Clone: how.Clone}
	if how.Clone {
		return r
	}
	old := cmp.Or(s.LastRestore(), new(record.Restore))
	r.Clone, r.Replaces = old.Clone, slices.Concat(old.Replaces, how.Replaces)
	r.Replaces = r.Replaces[max(0, len(r.Replaces)-maxPredecessors):]
	if r.Clone {
		return r // The regions are the original's.
	}
	grownFrom := s.DriversGrownFrom()
	for d := range s.Drivers.All() {
		if grownFrom[d.Name] || d.Joined != 0 {
			r.Unsynced = append(r.Unsynced, d.Client)
		}
	}
	seen := map[record.DriverClient]bool{}
	for _, region := range slices.Concat(old.Awaited, s.regions(), end.regions()) {
		// One whose space is lost could not sync, and has nothing to lose here.
		if !seen[region] && s.SpaceWithID(region.Space) != nil {
			seen[region], r.Awaited = true, append(r.Awaited, region)
		}
	}
	if len(r.Awaited) > maxRegions {
		// It lies in no space, so it never syncs, and an operator must vouch for the rest.
		r.Awaited = append(slices.Clone(r.Awaited[:maxRegions-1]), record.DriverClient{Client: "all-others", Space: math.MaxUint64})
	}
	return r
}

// regions returns the clients that hold delegations, some more than once.
func (s *State) regions() (found []record.DriverClient) {
	add := func(client string, space record.SpaceID, tenant string) {
		if space != record.PublicSpace {
			tenant = ""
		}
		if r := (record.DriverClient{Client: client, Space: space, Tenant: tenant}); len(found) == 0 || found[len(found)-1] != r {
			found = append(found, r)
		}
	}
	for n := range s.Subnets.All() {
		if n.Delegation != (record.Delegation{}) {
			add(n.Delegation.Client, n.Space, n.Tenant)
		}
	}
	for r := range s.Regions.All() {
		if r.Cluster != "" {
			add(r.Name, r.Space, r.Tenant)
		}
	}
	for a := range s.packed.all() {
		if a.IsDelegated() {
			add(strings.TrimPrefix(a.Owner, record.DelegateOwner("")), a.Space, a.Tenant)
		}
	}
	return found
}

func (s *State) suspendTokens(how Reopening, end *State) {
	for k := range seq.Filter(end.Tokens.All(), func(k *record.Token) bool { return k.Revoked }) {
		s.Tokens.Put(k)
	}
	lockedOut := false
	for _, k := range slices.Collect(s.Tokens.All()) {
		lockedOut = lockedOut || k.Role == record.ClusterAdmin
		// A token's secret may have gone to a new one.
		switch later := end.TokenWith(k.Digest); {
		case k.Revoked:
		case later == nil || later.Created != k.Created:
			s.Tokens.Delete(k)
		default:
			suspended := *k
			suspended.Suspended = true
			s.Tokens.Put(&suspended)
		}
	}
	if lockedOut && how.Rescue != [sha256.Size]byte{} {
		s.Tokens.Put(&record.Token{
			Tenant: record.Default, Name: fmt.Sprint("restore-", s.Revision()), Role: record.ClusterAdmin, Digest: how.Rescue,
			Created: how.Now.UnixNano(), Expires: how.Now.Add(rescueLifetime).UnixNano(), Revision: s.Revision(), By: "restore",
		})
	}
}
