package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

const (
	// roomySubnet outlasts any trial.
	roomySubnet = "10.0.0.0/8"
	// asideSubnet is the first subnet of a trial that makes its own.
	asideSubnet  = "172.16.0.0/24"
	startTimeout = 2 * time.Minute
	// postgresCeiling, in calls a second, sizes the free list.
	postgresCeiling = 60_000
	mebibyte        = 1 << 20
)

// A trial is one kind of load on one system.
type trial struct {
	// name is the subject of its samples. It may have further subjects.
	name     string
	subjects []string
	system   string
	// once is for a trial too long to repeat, and thrice for one whose result is largely chance.
	once, thrice bool
	// withoutLog runs allot's build that keeps no change log.
	withoutLog bool
	// needsFirstRelease runs release 1.0, at least in part.
	needsFirstRelease bool
	// bare stores nothing but an owner with each address.
	bare bool
	run  func(context.Context, *session) error
}

func (t *trial) rounds(usual int) int {
	switch {
	case t.once:
		return 1
	case t.thrice:
		return 3 * usual
	}
	return usual
}

// A session is one round of a trial. It owns the systems that it starts.
type session struct {
	*bench
	trial   *trial
	round   int
	dir     string
	started []system.System
	notes   []string
}

// A target is a running system with the account of what it has acknowledged.
type target[S system.System] struct {
	system S
	load.Ledger
	// record says what an owner stores. It is nil if that varies, and then only owners are checked.
	record func(load.Owner) load.Record
}

func (s *session) record(metric string, value float64) {
	s.samples.Add(s.trial.name, metric, value)
	s.notes = append(s.notes, fmt.Sprintf("%.6g %s", math.Round(value*100)/100, metric))
}

// launch gives start a folder of its own, and closes the system with the session.
func launch[S system.System](ctx context.Context, s *session, start func(context.Context, string) (S, error)) (*target[S], error) {
	dir := filepath.Join(s.dir, strconv.Itoa(len(s.started)+1))
	// Others may pass through, because PostgreSQL may run as another user.
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o711), os.Chmod(s.dir, 0o711)); err != nil { //nolint:gosec // see above
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	started, err := start(ctx, dir)
	if err != nil {
		return nil, err
	}
	s.started = append(s.started, started)
	syscall.Sync() // What came before must not be flushed at this trial's cost.
	t := &target[S]{system: started, record: load.Owner.Filled}
	if s.trial.bare {
		t.record = load.Owner.Bare
	}
	return t, nil
}

func (s *session) startAllot(ctx context.Context, nodes int, cidr string) (*target[*system.Allot], error) {
	return launch(ctx, s, func(ctx context.Context, dir string) (*system.Allot, error) {
		return system.StartAllot(ctx, s.allot, dir, nodes, cidr, s.profilesDir != "")
	})
}

// start starts the trial's system in its usual form.
func (s *session) start(ctx context.Context) (*target[system.System], error) {
	return launch(ctx, s, func(ctx context.Context, dir string) (system.System, error) {
		switch s.trial.system {
		case etcd:
			return system.StartEtcd(ctx, s.etcd, dir)
		case postgres:
			return system.StartPostgres(ctx, s.postgres, dir, int(postgresCeiling*(s.warmUp+s.duration+time.Second).Seconds()))
		}
		if s.trial.withoutLog {
			return system.StartAllot(ctx, s.allotWithoutLog, dir, 3, roomySubnet, s.profilesDir != "")
		}
		return system.StartAllot(ctx, s.allot, dir, 3, roomySubnet, s.profilesDir != "")
	})
}

func (s *session) close() (err error) {
	for _, started := range s.started {
		err = errors.Join(err, started.Close())
	}
	return err
}

// check looks for duplicates, and for losses of whole records or of their fields.
func (t *target[S]) check(ctx context.Context) error {
	var altered error
	err := t.Check(func(visit func(netip.Addr, string)) error {
		return t.system.List(ctx, func(address netip.Addr, got load.Record) {
			if owner, ours := load.ParseOwner(got.Owner); ours && altered == nil && t.record != nil && !got.Equal(t.record(owner)) {
				altered = fmt.Errorf("%w: %s was stored as %v, and is now %v", load.ErrLost, address, t.record(owner), got)
			}
			visit(address, got.Owner)
		})
	})
	return errors.Join(err, altered)
}

// A holding is an acknowledged allocation.
type holding struct {
	address netip.Addr
	owner   load.Owner
}

// keep allocates for a new owner, for good.
func (t *target[S]) keep(ctx context.Context, allocate system.Allocate) (holding, error) {
	owner := t.NewOwner()
	address, err := allocate(ctx, t.record(owner))
	if err != nil {
		t.Doubt(owner)
		return holding{}, err
	}
	t.Keep(address, owner)
	return holding{address, owner}, nil
}

// borrow allocates for a new owner, until giveBack.
func (t *target[S]) borrow(ctx context.Context, allocate system.Allocate) (holding, error) {
	owner := t.NewOwner()
	address, err := allocate(ctx, t.record(owner))
	if err != nil {
		return holding{}, err
	}
	return holding{address, owner}, t.Borrow(address, owner)
}

func giveBack(ctx context.Context, t *target[*system.Allot], h holding) error {
	t.Return(h.address)
	return t.system.Release(ctx, h.owner.String(), h.address)
}
