package lease

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// shortestLease keeps a machine whose allocation is about to expire from asking without pause.
const shortestLease = 10 * time.Second

// lifetimes is what a write asks for. A nil field asks for nothing.
type lifetimes struct{ ttl, inUseFor *durationpb.Duration }

// LeaseTime is how long a lease in n lasts, unless its allocation ends sooner.
func (lm *Manager) LeaseTime(n *Subnet) time.Duration {
	return min(cmp.Or(n.leaseTime, lm.times.Lease), MaxLeaseTime)
}

// leaseTime is the subnet's, cut to what is left of an allocation that is not ours to extend.
func (lm *Manager) leaseTime(b binding) time.Duration {
	length := lm.LeaseTime(b.subnet)
	if b.kind == allocated && !b.held.expires.IsZero() {
		length = min(length, max(time.Until(b.held.expires), shortestLease))
	}
	return length.Truncate(time.Second)
}

// withMargin is how long the cluster must keep an address for a lease of some length.
// Machines count from when the reply reaches them, and on clocks that may be slow.
func withMargin(length time.Duration) time.Duration { return length + 2*ReplyTimeout + length/1000 }

// acquire gets the cluster's word for a binding: for a lease if commit is set, else for an
// offer. If the binding has no address, the cluster chooses one.
func (lm *Manager) acquire(ctx context.Context, v *view, b binding, commit bool) (Lease, error) {
	if b.held != nil && b.held.awaitsHandover(v.Machine) {
		return Lease{}, errHandover
	}
	length := lm.leaseTime(b)
	t := lifetimes{ttl: durationpb.New(lm.times.Offer)}
	if commit {
		t.ttl = durationpb.New(withMargin(length))
		t.inUseFor = t.ttl
	}
	if err := lm.followMAC(ctx, v, b); err != nil {
		return Lease{}, err
	}
	var held []*allotv1.Allocation
	var err error
	switch {
	case b.kind == allocated && !commit:
		held, err = lm.lookup(ctx, b.addr)
	case b.kind == allocated:
		held, err = lm.renew(ctx, b.held, lifetimes{inUseFor: t.inUseFor})
	case b.held != nil:
		held, err = lm.renew(ctx, b.held, t)
	case b.kind == reserved:
		held, err = lm.takeReserved(ctx, v, b, t)
	default:
		held, err = lm.takeDynamic(ctx, v, b, t)
	}
	if err != nil {
		return Lease{}, err
	}
	lease, err := Lease{}, errStale
	for _, a := range held {
		r, malformed := parseRecord(a)
		if malformed != nil {
			return Lease{}, malformed
		}
		lm.remember(r)
		entitled := b.kind == dynamic && a.GetOptions().GetDhcpDynamic() || b.kind != dynamic && r.mac == v.MAC
		switch {
		case !entitled || !b.subnet.Prefix.Contains(r.addr) || r.addr != b.addr && b.addr.IsValid():
		case r.awaitsHandover(v.Machine):
			return Lease{}, errHandover
		case !v.current && v.segment.Containing(r.replacedBy) != nil, !describes(b.subnet, a):
			return Lease{}, errStale
		default:
			if lease, err = (Lease{Addr: r.addr, Subnet: b.subnet, Hostname: r.hostname, Time: length}), nil; commit {
				err = lm.keepAdded(ctx, r, t)
			}
		}
	}
	return lease, err
}

// describes reports whether n has the mask and the gateway that the cluster gives for an address.
func describes(n *Subnet, a *allotv1.Allocation) bool {
	return a.GetCidr() == n.Prefix.String() && n.ParseAddr(a.GetGateway()) == n.Gateway
}

func (lm *Manager) lookup(ctx context.Context, addr netip.Addr) ([]*allotv1.Allocation, error) {
	reply, err := lm.client.Lookup(ctx, &allotv1.LookupRequest{Address: addr.String(), Consistency: linearizable})
	if connect.CodeOf(err) == connect.CodeNotFound {
		return nil, errStale
	}
	return []*allotv1.Allocation{reply.GetAllocation()}, err
}

func (lm *Manager) renew(ctx context.Context, r *record, t lifetimes) ([]*allotv1.Allocation, error) {
	reply, err := lm.client.Renew(ctx, &allotv1.RenewRequest{
		Owner: r.owner, Interface: &r.iface, Address: r.addr.String(), Ttl: t.ttl, InUseFor: t.inUseFor,
	})
	return reply.GetAllocations(), err
}

func (lm *Manager) allocate(ctx context.Context, request *allotv1.AllocateRequest, t lifetimes) ([]*allotv1.Allocation, error) {
	request.Ttl, request.InUseFor = t.ttl, t.inUseFor
	reply, err := lm.client.Allocate(ctx, request)
	return reply.GetAllocations(), err
}

// takeDynamic allocates a new lease. If another holder has the MAC, as the lease of the other
// family may, this one goes without, unless its address is derived from it.
func (lm *Manager) takeDynamic(ctx context.Context, v *view, b binding, t lifetimes) ([]*allotv1.Allocation, error) {
	request := &allotv1.AllocateRequest{Owner: v.Owner, Interface: v.iface(b.subnet), Subnet: b.subnet.Prefix.String(), Mac: v.MAC}
	if b.addr.IsValid() {
		request.Address = b.addr.String()
	}
	for _, other := range v.macConflicts(b.subnet, request.GetOwner(), request.GetInterface()) {
		if !b.subnet.needsMAC || !other.held.madeByDHCP() || lm.isReserved(other.addr) || other.held.wasReserved() {
			request.Mac = ""
		} else if err := lm.evict(ctx, other.held, false); err != nil {
			return nil, err
		}
	}
	held, err := lm.allocate(ctx, request, t)
	// What a current cache does not show is a pending claim, or another tenant's.
	if v.current && !b.subnet.needsMAC && hasReason(err, allotv1.ReasonMACInUse) {
		request.Mac = ""
		return lm.allocate(ctx, request, t)
	}
	return held, err
}

// takeReserved allocates a reserved address, which needs the MAC. Only one holder can have that.
// So the address joins the machine's other reserved ones, and its dynamic leases make way. One
// that is released here is still in use, so nobody else gets its address.
func (lm *Manager) takeReserved(ctx context.Context, v *view, b binding, t lifetimes) ([]*allotv1.Allocation, error) {
	request := &allotv1.AllocateRequest{
		Owner: dhcpowner.ByMAC(v.MAC), Interface: b.subnet.Prefix.String() + reservedInterface,
		Mac: v.MAC, Addresses: []string{b.addr.String()},
	}
	for _, other := range v.macHolders(b.subnet) {
		sameFamily := b.subnet.sameFamily(other.addr)
		switch {
		case !other.held.madeByDHCP():
		case lm.isReserved(other.addr), !sameFamily && (other.held.wasReserved() || other.held.added):
			request.Owner, request.Interface, request.Add = other.held.owner, other.held.iface, true
			request.Labels = map[string]string{reservedLabel: familyName(b.addr)}
		default:
			if err := lm.evict(ctx, other.held, sameFamily); err != nil {
				return nil, err
			}
		}
	}
	return lm.allocate(ctx, request, t)
}

// followMAC records that a dynamic lease's client id has moved to another MAC. Otherwise a
// reservation could give the address to the old MAC as well. If there is one already, the
// cluster refuses.
func (lm *Manager) followMAC(ctx context.Context, v *view, b binding) error {
	if b.kind != dynamic || b.held == nil || b.held.mac == "" || v.MAC == "" || b.held.mac == v.MAC {
		return nil
	}
	if len(v.macConflicts(b.subnet, b.held.owner, b.held.iface)) > 0 {
		return lm.setMAC(ctx, b.held, "")
	}
	return lm.setMAC(ctx, b.held, v.MAC)
}

// evict releases one of our leases, or else takes the MAC off it.
func (lm *Manager) evict(ctx context.Context, r *record, release bool) error {
	if !release {
		return lm.setMAC(ctx, r, "")
	}
	_, err := lm.client.Release(ctx, &allotv1.ReleaseRequest{
		Owner: r.owner, Interface: &r.iface, Address: r.addr.String(), IfRevision: r.revision,
	})
	return staleIfChanged(err)
}

func (lm *Manager) setMAC(ctx context.Context, r *record, mac string) error {
	_, err := lm.client.UpdateAllocation(ctx, &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Owner: r.owner, Interface: r.iface, Address: r.addr.String(), Mac: mac},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"mac"}}, IfRevision: r.revision,
	})
	return staleIfChanged(err)
}

// staleIfChanged turns a failed condition into errStale.
func staleIfChanged(err error) error {
	if connect.CodeOf(err) == connect.CodeAborted || hasReason(err, allotv1.ReasonWrongHolder) {
		return errStale
	}
	return err
}
