package command

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// UpdateSubnet changes the listed fields of a subnet. It sets Result.Subnet and
// Result.SubnetBlock.
type UpdateSubnet struct {
	Subnet     record.Ref    `cbor:"1,keyasint"`
	Spec       record.Subnet `cbor:"2,keyasint"`
	Fields     []string      `cbor:"3,keyasint,omitempty"`
	IfRevision uint64        `cbor:"4,keyasint,omitzero"`
	// Bits is the value of the field "prefix_length".
	Bits uint8 `cbor:"5,keyasint,omitzero"`
	// DefaultGateway makes the field "gateway" the default of the new prefix.
	DefaultGateway bool `cbor:"6,keyasint,omitzero"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"7,keyasint,omitzero"`
	LabelEdit
}

func (op *UpdateSubnet) apply(t *txn) *record.Error {
	old, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return err
	}
	spec, err := op.patched(old)
	if err != nil {
		return err
	}
	t.retag(&spec.Tags, old.Tags, op.Fields)
	if t.dropShownTags(&spec); codec.Same(&spec, &old.Subnet) {
		return t.reportSubnet(old)
	}
	if err := cmp.Or(checkNotDelegated(old, "change it there"), t.assignAccess(&spec.Meta, &old.Meta),
		t.checkDriver(spec.Driver, old.Driver, op.MaySetDriver), t.checkNoRanges(old, spec.Driver)); err != nil {
		return err
	}
	policy, err := t.checkReferences(&spec, &old.Subnet)
	if err == nil {
		err = t.tagSubnet(&spec, old.Tags)
	}
	if err != nil {
		return err
	}
	n, err := t.layOut(old, spec, policy, nil)
	if err != nil {
		return err
	}
	b := t.BlockContaining(t.SpaceID, old.Prefix)
	if n.Prefix != old.Prefix {
		if err := cmp.Or(checkDriverExtent(old, n.Driver, []netip.Prefix{old.Prefix}, []netip.Prefix{n.Prefix}, op.MaySetDriver),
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
		t.changeDriver(n.Driver, []netip.Prefix{old.Prefix}, "")
	}
	t.Subnets.Replace(old, n)
	t.ChangeFree(b, []netip.Prefix{old.Prefix}, []netip.Prefix{n.Prefix})
	return t.reportSubnet(n)
}

func (op *UpdateSubnet) patched(old *state.Subnet) (record.Subnet, *record.Error) {
	spec := old.Subnet
	fields := slices.DeleteFunc(slices.Clone(op.Fields), func(field string) bool { return field == "prefix_length" })
	if err := cmp.Or(patch(&spec, &op.Spec, fields...), op.edit(&spec.Labels)); err != nil {
		return spec, err
	}
	if spec.Network != old.Network && !slices.Contains(fields, "grown") { // Another network's rule did not make it.
		spec.Grown = false
	}
	if spec.Options != old.Options {
		spec.Options = spec.Options.OrNil()
	}
	// A subnet that was read, edited and sent back has both cidr and prefixLength.
	// The one that differs from before is meant.
	if slices.Contains(op.Fields, "prefix_length") && int(op.Bits) != old.Prefix.Bits() {
		resized, err := spec.Prefix.Addr().Prefix(int(op.Bits))
		if err != nil || op.Bits == 0 || spec.Prefix != old.Prefix && spec.Prefix != resized {
			return spec, record.Invalid.Errorf(record.ReasonInvalidField, "prefixLength: /%d does not go with %s", op.Bits, spec.Prefix)
		}
		spec.Prefix = resized
	}
	gatewayGiven := slices.Contains(op.Fields, "gateway")
	if gatewayGiven {
		spec.GatewayAssumed = op.Spec.GatewayAssumed
	}
	switch {
	case gatewayGiven && op.DefaultGateway && spec.Prefix.IsValid():
		spec.Gateway, _ = alloc.DefaultGateway(spec.Prefix)
	case !gatewayGiven && old.Prefix.Contains(old.Gateway) && !spec.Prefix.Contains(old.Gateway):
		return spec, record.Invalid.Errorf(record.ReasonInvalidSubnet,
			"the gateway %s would lie outside %s; give a gateway in the same update", old.Gateway, spec.Prefix)
	}
	return spec, nil
}

// checkMove says whether old, which lies in b, may take n's prefix.
func (t *txn) checkMove(n *state.Subnet, b *state.Block, old *state.Subnet) *record.Error {
	if now := t.BlockContaining(t.SpaceID, n.Prefix); now.NameOrRoot() != b.NameOrRoot() {
		if b != nil && !state.Covers(b.Prefixes, []netip.Prefix{n.Prefix}) {
			return record.Invalid.Errorf(record.ReasonOutsideBlock,
				"%s would reach outside %s; add to the block first", n.Prefix, t.describe(b))
		}
		return t.overlapError(n.Prefix, now)
	}
	return t.checkPlace(n, b, old)
}

// layOut returns old's successor under spec and policy, with the same addresses
// taken. It refuses to strand a holder. shapes is nil unless the policy itself has changed.
func (t *txn) layOut(old *state.Subnet, spec record.Subnet, policy *record.Policy, shapes *alloc.Shapes) (*state.Subnet, *record.Error) {
	n, err := t.NewSubnet(spec, policy, shapes)
	if err != nil {
		return nil, err
	}
	n.Last = old.Last
	t.work += layoutWork(&n.Subnet, policy)
	if shapes == nil && spec.Access == old.Access && sameLayout(spec.Layout(policy), old.Layout(t.Policies.Named(old.Space, old.Policy))) {
		n.Pool, n.Used, n.Cooling = old.Pool.Clone(), old.Used, old.Cooling
		return n, nil
	}
	locksOut := func(tenant string) bool { return n.Access != old.Access && !n.Shared && tenant != n.Tenant }
	strands := func(addr netip.Addr, tenant string, router bool) bool {
		return !canKeep(n, addr, router || addr == old.Gateway) || locksOut(tenant)
	}
	strandsHolder := func(a *record.Allocation) bool { return strands(a.Address, a.Tenant, a.AllowGateway) }
	held, reserved := t.findAllocations(old.Space, old.Prefix, strandsHolder), t.ReservationsIn(old.Space, old.Prefix, old.Prefix.Addr())
	// A policy may have many subnets, each with more runs of addresses than holders.
	adopts := n.Pool.MayAdopt(old.Pool) && (shapes == nil || old.Used > uint64(n.Pool.Spans()+old.Pool.Spans()))
	if adopts {
		t.work += t.Adopt(n, old) + old.Pool.Spans()/4
	}
	if adopts && (n.Access == old.Access || n.Shared) {
		held, reserved = seq.Filter(countWork(t, recordsAmiss(t, n, t.AllocationAt)), strandsHolder), recordsAmiss(t, n, t.ReservationAt)
	}
	if stranded := t.nameHolders(held); stranded != "" {
		wayOut := "release them first"
		if n.Gateway != old.Gateway && t.AllocationAt(n.Space, n.Gateway) != nil {
			wayOut += ", or update the router among them with allowGateway"
		}
		if n.Prefix.Bits() > old.Prefix.Bits() && t.HasFormat(2) {
			wayOut += ", or split the subnet"
		}
		return nil, record.Precondition.Errorf(record.ReasonWouldStrand,
			"after this change %s could not keep %s; %s", t.describe(old), stranded, wayOut)
	}
	reserved = seq.Filter(countWork(t, reserved), func(r *record.Reservation) bool {
		if r.IsRange() {
			return !n.Prefix.Contains(r.Address) || !n.Prefix.Contains(r.Last) || locksOut(r.Tenant)
		}
		return strands(r.Address, r.Tenant, t.heldByRouter(r))
	})
	if stranded := t.nameReservations(reserved); stranded != "" {
		return nil, record.Precondition.Errorf(record.ReasonWouldStrand,
			"after this change %s could not keep the reservations of %s; delete them first", t.describe(old), stranded)
	}
	if !adopts {
		t.work += t.MarkOccupied(n)
	}
	return n, nil
}

// recordsAmiss yields the only records that a subnet may strand once it has adopted a pool. No holder has an excluded last octet,
// since the old pool had the same.
func recordsAmiss[T any](t *txn, n *state.Subnet, at func(record.SpaceID, netip.Addr) *T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for addr := range countWork(t, n.Pool.TakenAmiss()) {
			if r := at(n.Space, addr); r != nil && !yield(r) {
				return
			}
		}
	}
}

func (t *txn) heldByRouter(r *record.Reservation) bool {
	a := t.AllocationAt(r.Space, r.Address)
	return a != nil && a.AllowGateway
}

// canKeep reports whether an address that is held, by a router or not, may stay so under n.
func canKeep(n *state.Subnet, addr netip.Addr, router bool) bool {
	switch class := n.Pool.Classify(addr); {
	case class == alloc.Outside || n.Pool.Excluded(addr):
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
