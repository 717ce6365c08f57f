package fsm

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// UpdateSubnet changes the listed fields of a subnet. It sets Result.Subnet and
// Result.SubnetBlock.
type UpdateSubnet struct {
	Subnet     Ref      `cbor:"1,keyasint"`
	Spec       Subnet   `cbor:"2,keyasint"`
	Fields     []string `cbor:"3,keyasint,omitempty"`
	IfRevision uint64   `cbor:"4,keyasint,omitzero"`
	// Bits is the value of the field "prefix_length".
	Bits uint8 `cbor:"5,keyasint,omitzero"`
	// DefaultGateway makes the field "gateway" the default of the new prefix.
	DefaultGateway bool `cbor:"6,keyasint,omitzero"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"7,keyasint,omitzero"`
}

func (op *UpdateSubnet) apply(t *txn) *Error {
	old, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return err
	}
	spec, err := op.patched(old)
	if err != nil {
		return err
	}
	if same(&spec, &old.Subnet) {
		return t.reportSubnet(old)
	}
	if err := cmp.Or(old.checkNotDelegated("change it there"), t.settleAccess(&spec.Meta, &old.Meta), t.checkDriver(spec.Driver, old.Driver, op.MaySetDriver)); err != nil {
		return err
	}
	policy, err := t.checkReferences(&spec, &old.Subnet)
	if err != nil {
		return err
	}
	n, err := t.reshape(old, spec, policy, nil)
	if err != nil {
		return err
	}
	b := t.blockContaining(t.space, old.Prefix)
	if n.Prefix != old.Prefix {
		if err := cmp.Or(checkReach(old, n.Driver, []netip.Prefix{old.Prefix}, []netip.Prefix{n.Prefix}, op.MaySetDriver),
			t.checkResizable(old, b), t.checkMove(n, b, old)); err != nil {
			return err
		}
	}
	if n.Network != old.Network {
		if err := t.checkJoin(old, n.Network); err != nil {
			return err
		}
	}

	if err := cmp.Or(t.checkGateway(n, old), checkGrowth(t, n, old)); err != nil {
		return err
	}
	t.stamp(&n.Meta)
	if n.Driver != old.Driver {
		t.handOver(n.Driver, []netip.Prefix{old.Prefix}, "")
	}
	t.removeSubnet(old)
	t.putSubnet(n)
	t.unmarkGateway(old)
	t.markGateway(n)
	t.emitSubnet(Updated, n, old)
	t.changeFree(b, []netip.Prefix{old.Prefix}, []netip.Prefix{n.Prefix})
	return t.reportSubnet(n)
}

func (op *UpdateSubnet) patched(old *subnet) (Subnet, *Error) {
	spec := old.Subnet
	for _, field := range op.Fields {
		if field != "prefix_length" && !spec.patchField(&op.Spec, field) {
			return spec, unknownField(field)
		}
	}
	// A subnet that was read, edited and sent back has both cidr and prefixLength.
	// The one that differs from before is meant.
	if slices.Contains(op.Fields, "prefix_length") && int(op.Bits) != old.Prefix.Bits() {
		resized, err := spec.Prefix.Addr().Prefix(int(op.Bits))
		if err != nil || op.Bits == 0 || spec.Prefix != old.Prefix && spec.Prefix != resized {
			return spec, refuse(Invalid, "INVALID_FIELD", "prefixLength: /%d does not go with %s", op.Bits, spec.Prefix)
		}
		spec.Prefix = resized
	}
	switch gatewayGiven := slices.Contains(op.Fields, "gateway"); {
	case gatewayGiven && op.DefaultGateway && spec.Prefix.IsValid():
		spec.Gateway, _ = alloc.DefaultGateway(spec.Prefix)
	case !gatewayGiven && old.Prefix.Contains(old.Gateway) && !spec.Prefix.Contains(old.Gateway):
		return spec, refuse(Invalid, "INVALID_SUBNET", "the gateway %s would lie outside %s; give a gateway in the same update", old.Gateway, spec.Prefix)
	}
	return spec, nil
}

func (s *Subnet) patchField(from *Subnet, field string) (known bool) {
	switch field {
	case "cidr":
		s.Prefix = from.Prefix
	case "gateway":
		s.Gateway = from.Gateway
	case "ranges":
		s.Ranges = from.Ranges
	case "exclude":
		s.Exclude = from.Exclude
	case "strategy":
		s.Strategy = from.Strategy
	case "policy":
		s.Policy = from.Policy
	case "network":
		s.Network = from.Network
	case "priority":
		s.Priority = from.Priority
	case "host_selector":
		s.HostSelector = from.HostSelector
	case "cooldown":
		s.Cooldown = from.Cooldown
	case "driver":
		s.Driver = from.Driver
	case "draining":
		s.Draining = from.Draining
	case "use_first_and_last":
		s.UseEnds = from.UseEnds
	default:
		s.Options, known = s.Options.patched(from.Options, field)
		return known || s.patch(&from.Meta, field)
	}
	return true
}

// checkMove says whether old, which lies in b, may take n's prefix.
func (t *txn) checkMove(n *subnet, b *block, old *subnet) *Error {
	if now := t.blockContaining(t.space, n.Prefix); now != b {
		if b != nil && !covers(b.Prefixes, []netip.Prefix{n.Prefix}) {
			return refuse(Invalid, "OUTSIDE_BLOCK", "%s would reach outside %s; add to the block first", n.Prefix, t.describe(b))
		}
		return t.overlap(n.Prefix, now)
	}
	return t.checkPlace(n, b, old)
}

// reshape returns old's successor under spec and policy, with the same addresses
// taken. It refuses to strand a holder. shapes is nil unless the policy itself has changed.
func (t *txn) reshape(old *subnet, spec Subnet, policy *Policy, shapes *alloc.Shapes) (*subnet, *Error) {
	n, err := t.newSubnet(spec, policy, shapes)
	if err != nil {
		return nil, err
	}
	n.last = old.last
	t.work += n.layoutWork(policy)
	if shapes == nil && spec.Access == old.Access && sameLayout(spec.layout(policy), old.layout(t.policies.named(old.Space, old.Policy))) {
		n.pool, n.used, n.cooling = old.pool.Clone(), old.used, old.cooling
		return n, nil
	}
	strands := func(addr netip.Addr, tenant string, router bool) bool {
		return !n.keeps(addr, router || addr == old.Gateway) || n.Access != old.Access && !n.Shared && tenant != n.Tenant
	}
	if stranded := t.nameHolders(filter(visiting(t, t.allocationsIn(old.Space, old.Prefix, old.Prefix.Addr())), func(a *Allocation) bool {
		return strands(a.Address, a.Tenant, a.AllowGateway)
	})); stranded != "" {
		wayOut := "release them first"
		if n.Gateway != old.Gateway && t.allocationAt(n.Space, n.Gateway) != nil {
			wayOut += ", or update the router among them with allowGateway"
		}
		return nil, refuse(Precondition, "WOULD_STRAND", "after this change %s could not keep %s; %s", t.describe(old), stranded, wayOut)
	}
	if stranded := t.namePins(filter(visiting(t, t.reservationsIn(old.Space, old.Prefix, old.Prefix.Addr())), func(r *Reservation) bool {
		return strands(r.Address, r.Tenant, t.heldByRouter(r))
	})); stranded != "" {
		return nil, refuse(Precondition, "WOULD_STRAND", "after this change %s could not keep the reservations of %s; delete them first", t.describe(old), stranded)
	}
	t.work += t.occupy(n)
	return n, nil
}

func (s *State) heldByRouter(r *Reservation) bool {
	a := s.allocationAt(r.Space, r.Address)
	return a != nil && a.AllowGateway
}

// keeps reports whether an address that is held, by a router or not, may stay so under n.
func (n *subnet) keeps(addr netip.Addr, router bool) bool {
	switch class := n.pool.Classify(addr); {
	case class == alloc.Outside || n.pool.Excluded(addr):
		return false
	case addr == n.Gateway:
		return router
	default:
		return class != alloc.Unusable
	}
}

func sameLayout(a, b alloc.Layout) bool {
	return a.Prefix == b.Prefix && a.Gateway == b.Gateway && a.UseEnds == b.UseEnds && slices.Equal(a.Offsets, b.Offsets) &&
		slices.Equal(a.LastOctets, b.LastOctets) && slices.Equal(a.Ranges, b.Ranges) && slices.Equal(a.Exclude, b.Exclude)
}
