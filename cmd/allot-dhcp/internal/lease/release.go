package lease

import (
	"context"
	"errors"
	"net/netip"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Release ends the machine's lease on addr. What someone else allocated stays, but no longer
// counts as in use.
func (d *Desk) Release(ctx context.Context, m *Machine, addr netip.Addr) error {
	b, err := d.bound(ctx, m, addr)
	switch {
	case errors.Is(err, ErrUnknown):
		if r := d.record(addr); r != nil && !r.ours() && m.MAC != "" && r.handover.GetMac() == m.MAC {
			return d.letGo(ctx, m, r)
		}
		return err
	case err != nil:
		return err
	case b.kind == allocated:
		return d.letGo(ctx, m, b.held)
	}
	return d.release(ctx, m, b.held, nil)
}

// letGo says that the address is unused, on the same condition as release. Otherwise, and in a
// cluster that cannot record it yet, the lease runs out.
func (d *Desk) letGo(ctx context.Context, m *Machine, r *record) error {
	if !r.learnt.Before(m.Heard) {
		return nil
	}
	_, err := d.client.UpdateAllocation(ctx, &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Owner: r.owner, Address: r.addr.String()}, Unused: true, IfRevision: r.revision,
	})
	if stale(unlessChanged(err)) || hasReason(err, "UPGRADE_NEEDED") {
		return nil
	}
	return err
}

// Decline puts a dynamic lease's address in quarantine, since the machine found it in
// use. An address that is kept for the machine stays so: no other would be right.
func (d *Desk) Decline(ctx context.Context, m *Machine, addr netip.Addr) error {
	b, err := d.bound(ctx, m, addr)
	if err != nil {
		return err
	}
	d.logger.Warn("a machine found its address in use by another", "address", addr, "mac", m.MAC, "owner", b.held.owner)
	if b.kind != dynamic {
		return nil
	}
	return d.release(ctx, m, b.held, durationpb.New(d.times.Quarantine))
}

// bound returns the binding by which addr is held for the machine.
func (d *Desk) bound(ctx context.Context, m *Machine, addr netip.Addr) (*binding, error) {
	for fresh := false; ; fresh = true {
		v := d.view(m)
		if len(v.segment) == 0 {
			return nil, ErrNoLink
		}
		if b := find(append(v.fixed, v.leases...), addr); b != nil && b.held != nil && !b.held.barredTo(m) {
			return b, nil
		}
		if fresh {
			return nil, ErrUnknown
		}
		if _, err := d.catchUp(ctx, addr); err != nil {
			return nil, err
		}
	}
}

// release frees the address for others at once only if the allocation has not changed
// since before the packet came. If it may have, the machine may have a new lease from
// another server by now, so the address rests for as long as it is marked in use.
func (d *Desk) release(ctx context.Context, m *Machine, r *record, quarantine *durationpb.Duration) error {
	request := &allotv1.ReleaseRequest{Owner: r.owner, Interface: &r.iface, Address: r.addr.String(), Quarantine: quarantine}
	if r.learnt.Before(m.Heard) {
		request.Unused, request.IfRevision = true, r.revision
	}
	_, err := d.client.Release(ctx, request)
	if connect.CodeOf(err) == connect.CodeAborted {
		request.Unused, request.IfRevision = false, 0
		_, err = d.client.Release(ctx, request)
	}
	if hasReason(err, "WRONG_HOLDER") {
		return ErrUnknown
	}
	return err
}
