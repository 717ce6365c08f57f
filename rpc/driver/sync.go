package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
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
	// reclaims says that the repair takes a leak into a block.
	reclaims bool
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
	l, err := w.Link(before.DriverNamed(name))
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
	c.driverPaused = first.GetAwaitedSync() != 0
	found, agreed := c.compare(after)
	response := &allotv1.SyncDriverResponse{Agreed: uint32(agreed), More: len(found) > maxDrift}
	found = found[:min(len(found), maxDrift)]
	if repair {
		response.More = !repairAll(ctx, found) || response.GetMore()
	}
	for _, d := range found {
		response.Drift = append(response.Drift, d.Drift)
	}
	if response.GetMore() || slices.ContainsFunc(found, drift.isOpen) {
		return response, nil
	}
	// While this cluster is paused itself, it does not know all that is in use.
	if r := after.LastRestore(); after.Paused && r != nil && slices.Contains(r.Unsynced, l.config.Client) {
		if _, err := w.Do(ctx, Own("sync", &command.ConfirmSync{Client: l.config.Client})); err != nil {
			return nil, err
		}
	} else if c.driverPaused && !after.Paused {
		if c.inDoubt || spansListing(before, after, name) {
			response.More = true
			return response, nil
		}
		if err := l.confirm(ctx, first.GetAwaitedSync()); err != nil {
			return nil, fmt.Errorf("%w: %.500s", ErrConfirming, client.Message(err))
		}
		response.Confirmed = true
	}
	return response, nil
}

// spansListing reports whether a request waited for the driver all through a listing. Its answer may be from before the restore.
func spansListing(before, after *query.State, driver string) bool {
	for in := range before.Intents.All() {
		if in.Needs(driver) && after.Intents.Get(in) != nil {
			return true
		}
	}
	return false
}

// isOpen reports whether something that may be in use still lacks its grant.
func (d drift) isOpen() bool {
	return (d.GetKind() == allotv1.DriftKind_DRIFT_KIND_MISSING || d.reclaims) && !d.GetRepaired()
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
	// driverPaused says that the driver was restored, and may not know whose a prefix is.
	driverPaused bool
	// inDoubt says that a grant was asked for before the listing, and is not in it.
	inDoubt bool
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
			_, asked := c.before[u.Key]
			c.inDoubt = c.inDoubt || asked
		case len(unknownKeys[u.GrantedRange]) > 0:
			key := unknownKeys[u.GrantedRange][0]
			unknownKeys[u.GrantedRange] = unknownKeys[u.GrantedRange][1:]
			c.add(allotv1.DriftKind_DRIFT_KIND_OTHER_KEY, u.GrantedRange, key,
				"the driver holds it under a key that is not known here", c.regrant(u, key))
		default:
			c.add(allotv1.DriftKind_DRIFT_KIND_MISSING, u.GrantedRange, u.Key,
				"it is in use here, and the driver does not hold it", c.regain(s, u))
		}
	}
	for granted, keys := range unknownKeys {
		for _, key := range keys {
			if op := reclaimOf(s, name, key, granted); op != nil {
				c.add(allotv1.DriftKind_DRIFT_KIND_LEAKED, granted, key,
					fmt.Sprintf("the driver holds it, and the lost writes may have used it; a repair adds it to block %q", op.Block),
					c.repairWith(op))
				c.found[len(c.found)-1].reclaims = true
				continue
			}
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

// reclaimOf returns what gives a restored cluster back a prefix that its lost writes have taken, or nil.
func reclaimOf(s *query.State, driver, key string, granted record.GrantedRange) *command.Reclaim {
	if !s.Paused || !granted.Subnet || s.LastRestore() == nil || !record.KeyIsBefore(key, s.LastRestore().Since) {
		return nil
	}
	for b := range s.GrowingBlocks.All() {
		if parent := s.Blocks.Named(b.Space, b.Parent); parent != nil && parent.Driver == driver && s.MayTake(parent, granted.Prefix) {
			return &command.Reclaim{Driver: driver, Key: key, Prefix: granted.Prefix, Space: b.Space, Block: b.Name}
		}
	}
	return nil
}

// regain asks the driver for what is missing. Where growth rules would go on filling a prefix that is another's, it stops them.
func (c *comparison) regain(s *query.State, u record.RangeInUse) func(context.Context) error {
	return func(ctx context.Context) error {
		err := c.regrant(u, "")(ctx)
		if !errors.Is(err, errTaken) || !u.Subnet || c.driverPaused || c.link.config.Joined == 0 && !s.DriversGrownFrom()[c.name] {
			return err
		}
		// The driver may have been restored since the listing, and a release of this cluster's own may be what stands in the way.
		if page, err := c.link.GrantsPage(ctx, "", 1); err != nil || page.GetAwaitedSync() != 0 || c.listsSomeOf(u.Prefix) {
			return errTaken
		}
		for {
			result, err := c.Do(ctx, Own("sync", &command.Forfeit{Driver: c.name, InUse: u}))
			switch {
			case err != nil:
				return err
			case result.More:
			case result.Count > 0:
				return errors.New("the driver has given it to someone else, so the subnets in it drain; " +
					"release their holders, delete them, and repair again")
			default:
				return nil
			}
		}
	}
}

func (c *comparison) listsSomeOf(prefix netip.Prefix) bool {
	for _, granted := range c.listed {
		if granted.Prefix.Overlaps(prefix) {
			return true
		}
	}
	return false
}

var errTaken = errors.New("the driver has given it to someone else, so two hold it; release it on one side, then repair again")

func (c *comparison) repairWith(op command.Operation) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*c.link.config.Timeout+5*time.Second)
		defer cancel()
		_, err := c.Do(ctx, Own("sync", op))
		if refusal, refused := errors.AsType[*record.Error](err); refused && refusal.Code == record.Exists {
			return errTaken
		}
		return err
	}
}
