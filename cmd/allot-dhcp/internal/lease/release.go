package lease

import (
	"context"
	"net/netip"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Release ends the machine's lease on addr. What someone else allocated stays.
func (d *Desk) Release(ctx context.Context, m *Machine, addr netip.Addr) error {
	b, err := d.bound(ctx, m, addr)
	if err != nil || b.kind == allocated {
		return err
	}
	return d.release(ctx, m, b.held, nil)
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
		if b := find(append(v.fixed, v.leases...), addr); b != nil && b.held != nil {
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
