package lease

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Release ends the machine's lease on addr. What someone else allocated stays, but no longer
// counts as in use. So does what was added to a lease, and either address of a renumbering, whose release would finish or abort it.
func (lm *Manager) Release(ctx context.Context, m *Machine, addr netip.Addr) error {
	b, err := lm.heldBinding(ctx, m, addr)
	switch r := lm.record(addr); {
	case errors.Is(err, ErrUnknown) && r != nil && !r.madeByDHCP() && m.MAC != "" && r.handover.GetMac() == m.MAC:
		return lm.markUnused(ctx, m, r)
	case err != nil:
		return err
	case b.kind == allocated, b.kind == added, b.held.renumbering():
		return lm.markUnused(ctx, m, b.held)
	}
	return lm.release(ctx, m, b.held, nil)
}

// markUnused says that the address is unused, on the same condition as release. Otherwise, and in a
// cluster that cannot record it yet, the lease runs out.
func (lm *Manager) markUnused(ctx context.Context, m *Machine, r *record) error {
	if !r.firstSeen.Before(m.Received) {
		return nil
	}
	_, err := lm.client.UpdateAllocation(ctx, &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Owner: r.owner, Address: r.addr.String()}, Unused: true, IfRevision: r.revision,
	})
	if stale(staleIfChanged(err)) || hasReason(err, allotv1.ReasonUpgradeNeeded) {
		return nil
	}
	return err
}

// Decline puts a dynamic lease's address in quarantine, since the machine found it in
// use. An address that is kept for the machine stays so: no other would be right.
func (lm *Manager) Decline(ctx context.Context, m *Machine, addr netip.Addr) error {
	b, err := lm.heldBinding(ctx, m, addr)
	if err != nil {
		return err
	}
	lm.logger.Warn("a machine found its address in use by another", "address", addr, "mac", m.MAC, "owner", b.held.owner)
	if b.kind != dynamic {
		return nil
	}
	return lm.release(ctx, m, b.held, durationpb.New(lm.times.Quarantine))
}

// heldBinding returns the binding by which addr is held for the machine.
func (lm *Manager) heldBinding(ctx context.Context, m *Machine, addr netip.Addr) (*binding, error) {
	for fresh := false; ; fresh = true {
		v := lm.view(m)
		if len(v.segment) == 0 {
			return nil, ErrNoLink
		}
		if b := find(slices.Concat(v.fixed, v.leases, v.left), addr); b != nil && b.held != nil && !b.held.awaitsHandover(m) {
			return b, nil
		}
		if fresh {
			return nil, ErrUnknown
		}
		if _, err := lm.catchUp(ctx, addr); err != nil {
			return nil, err
		}
	}
}

// release frees the address for others at once only if the allocation has not changed
// since before the packet came. If it may have, the machine may have a new lease from
// another server by now, so the address rests for as long as it is marked in use.
func (lm *Manager) release(ctx context.Context, m *Machine, r *record, quarantine *durationpb.Duration) error {
	request := &allotv1.ReleaseRequest{Owner: r.owner, Interface: &r.iface, Address: r.addr.String(), Quarantine: quarantine}
	if r.firstSeen.Before(m.Received) {
		request.Unused, request.IfRevision = true, r.revision
	}
	_, err := lm.client.Release(ctx, request)
	if connect.CodeOf(err) == connect.CodeAborted {
		request.Unused, request.IfRevision = false, 0
		_, err = lm.client.Release(ctx, request)
	}
	if hasReason(err, allotv1.ReasonWrongHolder) {
		return ErrUnknown
	}
	return err
}
