// Package lease decides which address a machine gets, for DHCPv4 and DHCPv6 alike.
//
// A [Cache] of the space only chooses what to ask the cluster. A lease is given once
// a write has committed that marks its address as in use for longer than the lease, so
// that nothing done to the allocation can hand the address to a second machine. A lease
// is refused only after a quorum has named its revision, and the cache has reached it.
// So servers need not know of each other, and one that is cut off says nothing.
package lease

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// ReplyTimeout is how long after a packet's arrival its reply may still be sent.
	ReplyTimeout = 5 * time.Second
	// MaxLeaseTime caps a subnet's setting.
	MaxLeaseTime = 365 * 24 * time.Hour
	// maxCatchingUp bounds the packets that wait for the cache, so that wrong requests
	// cannot occupy every worker.
	maxCatchingUp = 256
)

// The reasons for giving no lease. Any other error is the cluster's, and calls for silence.
var (
	// ErrWrong is the only one that tells a machine to stop using an address.
	ErrWrong   = errors.New("the address is not this machine's")
	ErrUnknown = errors.New("nothing is kept for this machine")
	ErrNoLink  = errors.New("no subnet is on this link")
	ErrFull    = errors.New("no address is available")
	ErrBusy    = errors.New("too many packets are waiting")
	// errStale means that the cluster contradicted the cache.
	errStale = errors.New("the allocation changed meanwhile")
	// errHandover means that the address is the machine's, but not yet.
	errHandover = errors.New("the lease of the address's previous MAC has not ended")
)

type Times struct {
	// Lease is for subnets that set none.
	Lease time.Duration
	// Offer is how long an offered address waits for its machine.
	Offer time.Duration
	// Quarantine is how long a declined address rests.
	Quarantine time.Duration
}

// Lease is an address and its term.
type Lease struct {
	Addr     netip.Addr
	Subnet   *Subnet
	Hostname string
	// Time is in whole seconds.
	Time time.Duration
}

// Manager gives out leases. It serves any number of goroutines.
type Manager struct {
	*Cache
	times      Times
	catchingUp chan struct{}
}

// NewManager returns a manager, whose cache the caller must run.
func NewManager(c *client.Client, logger *slog.Logger, times Times, served ...string) *Manager {
	return &Manager{Cache: NewCache(c, logger, served...), times: times, catchingUp: make(chan struct{}, maxCatchingUp)}
}

// Offer chooses an address, and holds it briefly. The machine may not use it yet.
// It gets hint, which may be zero, if it has no address and that one is free to lend.
func (lm *Manager) Offer(ctx context.Context, m *Machine, hint netip.Addr) (Lease, error) {
	lease, err := lm.offer(ctx, lm.view(m), hint)
	if stale(err) {
		if _, err := lm.catchUp(ctx, netip.IPv4Unspecified()); err != nil {
			return Lease{}, err
		}
		lease, err = lm.offer(ctx, lm.currentView(m), hint)
	}
	if exhausted(err) || denied(err) {
		return Lease{}, errors.Join(ErrFull, err)
	}
	return lease, err
}

func (lm *Manager) offer(ctx context.Context, v *view, hint netip.Addr) (Lease, error) {
	switch known := v.bindings(); {
	case len(v.segment) == 0:
		return Lease{}, ErrNoLink
	case len(v.fixed) > 0 && v.Index >= len(v.fixed):
		return Lease{}, ErrFull
	case len(v.fixed) > 0:
		return lm.acquire(ctx, v, *cmp.Or(find(known, hint), &v.fixed[v.Index]), false)
	case len(known) > 0:
		b := cmp.Or(find(known, hint), &known[0])
		lease, err := lm.acquire(ctx, v, *b, false)
		if !hasReason(err, allotv1.ReasonAddressReserved) {
			return lease, err
		}
		// The address stays with the MAC that the machine has left, so it needs another.
		if err := lm.evict(ctx, b.held, true); err != nil {
			return Lease{}, err
		}
	}
	if n := v.segment.Containing(hint); n.inDynamicRange(hint) && !slices.Contains(v.Avoid, hint) {
		if lease, err := lm.acquire(ctx, v, binding{kind: dynamic, addr: hint, subnet: n}, false); !denied(err) {
			return lease, err
		}
	}
	err := ErrUnknown
	for _, n := range v.segment {
		if n.Dynamic {
			var lease Lease
			if lease, err = lm.offerDynamic(ctx, v, n); !exhausted(err) && !denied(err) {
				return lease, err
			}
		}
	}
	return Lease{}, err
}

// offerDynamic has the cluster choose an address of n. One to avoid goes into quarantine.
func (lm *Manager) offerDynamic(ctx context.Context, v *view, n *Subnet) (Lease, error) {
	for range len(v.Avoid) + 1 {
		lease, err := lm.acquire(ctx, v, binding{kind: dynamic, subnet: n}, false)
		if err != nil || !slices.Contains(v.Avoid, lease.Addr) {
			return lease, err
		}
		lm.logger.Warn("the address of this server or of a relay is free in its subnet; exclude it",
			"address", lease.Addr, "subnet", n.Name)
		if _, err := lm.client.Release(ctx, &allotv1.ReleaseRequest{
			Owner: v.Owner, Address: lease.Addr.String(), Quarantine: durationpb.New(max(lm.times.Quarantine, time.Second)),
		}); err != nil {
			return Lease{}, err
		}
	}
	return Lease{}, ErrFull
}

// Commit gives the machine a lease on addr, or extends it. With adopt, a machine that has
// no address gets addr if that is free to lend, as after its offer or a restore lost it.
func (lm *Manager) Commit(ctx context.Context, m *Machine, addr netip.Addr, adopt bool) (Lease, error) {
	lease, err := lm.commit(ctx, lm.view(m), addr, adopt)
	if !errors.Is(err, ErrWrong) && !errors.Is(err, ErrUnknown) && !stale(err) && !denied(err) {
		return lease, err
	}
	holder, err := lm.catchUp(ctx, addr)
	if err != nil {
		return Lease{}, err
	}
	lease, err = lm.commit(ctx, lm.currentView(m), addr, adopt)
	if denied(err) || errors.Is(err, ErrUnknown) && (holder != nil || lm.isReserved(addr)) {
		return Lease{}, ErrWrong
	}
	return lease, err
}

func (lm *Manager) commit(ctx context.Context, v *view, addr netip.Addr, adopt bool) (Lease, error) {
	switch n, known := v.segment.Containing(addr), v.bindings(); {
	case len(v.segment) == 0:
		return Lease{}, ErrNoLink
	case find(known, addr) != nil:
		return lm.acquire(ctx, v, *find(known, addr), true)
	case n == nil || len(known) > 0:
		return Lease{}, ErrWrong
	case adopt && n.inDynamicRange(addr) && !slices.Contains(v.Avoid, addr):
		return lm.acquire(ctx, v, binding{kind: dynamic, addr: addr, subnet: n}, true)
	}
	return Lease{}, ErrUnknown
}

// Assign chooses an address, and gives the machine a lease on it.
func (lm *Manager) Assign(ctx context.Context, m *Machine, hint netip.Addr) (Lease, error) {
	offer, err := lm.Offer(ctx, m, hint)
	if err != nil {
		return Lease{}, err
	}
	return lm.Commit(ctx, m, offer.Addr, true)
}

// ConfirmedSegment returns the subnets of the machine's family on its link, as a quorum has them.
func (lm *Manager) ConfirmedSegment(ctx context.Context, m *Machine) (Segment, error) {
	if len(lm.view(m).segment) > 0 {
		if _, err := lm.catchUp(ctx, netip.IPv4Unspecified()); err != nil {
			return nil, err
		}
	}
	if segment := lm.view(m).segment; len(segment) > 0 {
		return segment, nil
	}
	return nil, ErrNoLink
}

// catchUp brings the cache up to all that was committed before the call. It asks for
// the revision with a Lookup, which shares a batch, and returns addr's holder or nil.
func (lm *Manager) catchUp(ctx context.Context, addr netip.Addr) (*allotv1.Allocation, error) {
	select {
	case lm.catchingUp <- struct{}{}:
		defer func() { <-lm.catchingUp }()
	default:
		return nil, ErrBusy
	}
	reply, err := lm.client.Lookup(ctx, &allotv1.LookupRequest{Address: addr.String(), Consistency: linearizable})
	header := reply.GetHeader()
	if connect.CodeOf(err) == connect.CodeNotFound {
		header = client.Detail(err).GetHeader()
	}
	if header == nil {
		return nil, err
	}
	return reply.GetAllocation(), lm.Await(ctx, header)
}

func hasReason(err error, reasons ...string) bool {
	return err != nil && slices.Contains(reasons, client.Reason(err))
}

// stale reports whether a fresher cache might have asked for something else.
func stale(err error) bool {
	return errors.Is(err, errStale) || hasReason(err, allotv1.ReasonAddressNotHeld, allotv1.ReasonHoldsOther, allotv1.ReasonMACInUse,
		allotv1.ReasonSubnetNotFound)
}

// denied reports whether the cluster said that the machine cannot have the address.
func denied(err error) bool {
	return errors.Is(err, errHandover) || hasReason(err, allotv1.ReasonAddressTaken, allotv1.ReasonAddressReserved,
		allotv1.ReasonAddressCooling, allotv1.ReasonAddressExcluded, allotv1.ReasonAddressIsGateway,
		allotv1.ReasonAddressUnusable, allotv1.ReasonDraining)
}

// exhausted reports whether a subnet has nothing for the machine, though another may.
func exhausted(err error) bool {
	return hasReason(err, allotv1.ReasonSubnetFull, allotv1.ReasonMACRequired)
}
