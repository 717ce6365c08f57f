package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	maxDrift = 1000
	// repairTime leaves a caller with the usual patience time for the answer.
	repairTime = 15 * time.Second
)

// ErrListing says that a driver's grants could not be read.
var ErrListing = errors.New("its grants could not be listed")

// ErrConfirming says that a driver was restored, and did not hear that this cluster has synced.
var ErrConfirming = errors.New("it waits for this sync, and could not be told of it")

// drift is one disagreement, and how to repair it. A nil repair means that a person must.
type drift struct {
	*allotv1.Drift
	granted record.GrantedRange
	repair  func(context.Context) error
}

// Sync compares the cluster's records with a driver's. Any node may call it.
//
// The listing takes time, so the records are read before it and after. A key is leaked only if
// neither reading knows it, and keys are never used again, so its release cannot hurt. A grant
// is missing only if both readings have it.
func (w *Worker) Sync(ctx context.Context, name string, repair bool) (*allotv1.SyncDriverResponse, error) {
	before, err := w.latest(ctx)
	if err != nil {
		return nil, err
	}
	l, err := w.link(before.DriverNamed(name))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrListing, client.Message(err))
	}
	// This is asked first, so that no part of the listing can be from before the driver's restore.
	first, err := l.GrantsPage(ctx, "", 1)
	var listed map[string]record.GrantedRange
	if err == nil {
		listed, err = l.Grants(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %.500s", ErrListing, client.Message(err))
	}
	after, err := w.latest(ctx)
	if err != nil {
		return nil, err
	}
	// Under a name that it has lost meanwhile, its newest grants would look like leaks.
	now := after.DriverNameSince(before.State, name)
	c := &comparison{Worker: w, link: l, name: now, listed: listed, before: before.GrantKeys(name), after: after.GrantKeys(now)}
	found, agreed := c.compare(after)
	response := &allotv1.SyncDriverResponse{Agreed: uint32(agreed), More: len(found) > maxDrift}
	found = found[:min(len(found), maxDrift)]
	if repair {
		response.More = !repairAll(ctx, found) || response.GetMore()
	}
	for _, d := range found {
		response.Drift = append(response.Drift, d.Drift)
	}
	// While this cluster is paused itself, it does not know all that is in use.
	if first.GetAwaitedSync() != 0 && !after.Paused && !response.GetMore() && !slices.ContainsFunc(found, drift.isMissing) {
		if err := l.confirm(ctx, first.GetAwaitedSync()); err != nil {
			return nil, fmt.Errorf("%w: %.500s", ErrConfirming, client.Message(err))
		}
		response.Confirmed = true
	}
	return response, nil
}

func (d drift) isMissing() bool {
	return d.GetKind() == allotv1.DriftKind_DRIFT_KIND_MISSING && !d.GetRepaired()
}

func (w *Worker) latest(ctx context.Context) (*query.State, error) {
	if err := w.node.ReadLinearizable(ctx); err != nil {
		return nil, err
	}
	return w.machine.Freeze(), nil
}

// repairAll reports whether there was time to try everything.
func repairAll(ctx context.Context, found []drift) bool {
	var repairs errgroup.Group
	repairs.SetLimit(releasesAtOnce)
	defer func() { _ = repairs.Wait() }() // Each failure is in its drift.
	began := time.Now()
	for _, d := range found {
		if time.Since(began) > repairTime {
			return false
		}
		if d.repair != nil {
			repairs.Go(func() error {
				err := d.repair(ctx)
				if d.Repaired = err == nil; err != nil {
					d.Detail = fmt.Sprintf("%s; not repaired: %.500s", d.Detail, client.Message(err))
				}
				return nil
			})
		}
	}
	return true
}

type comparison struct {
	*Worker
	link *Link
	// name is the driver's in the later reading.
	name   string
	listed map[string]record.GrantedRange
	// before and after are from [query.State.GrantKeys].
	before, after map[string]bool
	found         []drift
}

func (c *comparison) add(kind allotv1.DriftKind, granted record.GrantedRange, key, detail string, repair func(context.Context) error) {
	c.found = append(c.found, drift{
		Drift: &allotv1.Drift{Kind: kind, Resource: granted.String(), Key: key, Detail: detail}, granted: granted, repair: repair,
	})
}

func (c *comparison) compare(s *query.State) (_ []drift, agreed int) {
	name := c.name
	unknownKeys := map[record.GrantedRange][]string{}
	for _, key := range slices.Sorted(maps.Keys(c.listed)) {
		_, was := c.before[key]
		if _, is := c.after[key]; !was && !is {
			unknownKeys[c.listed[key]] = append(unknownKeys[c.listed[key]], key)
		}
	}
	inUse := map[record.RangeInUse]bool{}
	for u := range s.RangesInUse(name) {
		if inUse[u] {
			continue
		}
		switch inUse[u] = true; {
		case u.Key != "" && c.listed[u.Key] == u.GrantedRange:
			agreed++
		case u.Key != "" && !c.before[u.Key]: // It is newer than the listing.
		case len(unknownKeys[u.GrantedRange]) > 0:
			key := unknownKeys[u.GrantedRange][0]
			unknownKeys[u.GrantedRange] = unknownKeys[u.GrantedRange][1:]
			c.add(allotv1.DriftKind_DRIFT_KIND_OTHER_KEY, u.GrantedRange, key,
				"the driver holds it under a key that is not known here", c.regrant(u, key))
		default:
			c.add(allotv1.DriftKind_DRIFT_KIND_MISSING, u.GrantedRange, u.Key,
				"it is in use here, and the driver does not hold it", c.regrant(u, ""))
		}
	}
	for granted, keys := range unknownKeys {
		for _, key := range keys {
			if s.InUseUnder(name, granted) {
				c.add(allotv1.DriftKind_DRIFT_KIND_OTHER_KEY, granted, key,
					"the driver has granted twice what is in use here; release it here, then sync again", nil)
				continue
			}
			c.add(allotv1.DriftKind_DRIFT_KIND_LEAKED, granted, key,
				"the driver holds it, and nothing here does", func(ctx context.Context) error {
					if s.Paused {
						return errors.New("the cluster was restored, and may not know all that is in use; run `allot cluster resume` first")
					}
					return c.link.Release(ctx, key, granted.Subnet)
				})
		}
	}
	if d := s.DriverNamed(name); d != nil {
		for _, r := range d.Rejections {
			c.add(allotv1.DriftKind_DRIFT_KIND_REFUSED, r.Range, r.Key, "the driver granted it, but it "+r.Why,
				c.repairWith(&command.Update[record.Driver]{
					Spec: record.Driver{Meta: record.Meta{Name: name}}, Fields: []string{"rejections"},
				}))
		}
	}
	slices.SortStableFunc(c.found, func(a, b drift) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), a.granted.Prefix.Compare(b.granted.Prefix))
	})
	return c.found, agreed
}

func (c *comparison) regrant(u record.RangeInUse, adopt string) func(context.Context) error {
	return c.repairWith(&command.Regrant{Driver: c.name, InUse: u, Adopt: adopt})
}

func (c *comparison) repairWith(op command.Operation) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*c.link.config.Timeout+5*time.Second)
		defer cancel()
		cmd := command.Internal(rand.Text(), op)
		cmd.Actor = "sync"
		result, err := c.commit(ctx, cmd)
		if err == nil {
			result, err = c.Follow(ctx, result)
		}
		if err == nil && result.Err != nil && result.Err.Code == record.Exists {
			return errors.New("the driver has given it to someone else, so two hold it; release it on one side, then repair again")
		}
		if err == nil && result.Err != nil {
			return result.Err
		}
		return err
	}
}
