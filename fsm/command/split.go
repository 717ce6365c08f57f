package command

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// SplitSubnet cuts a subnet into equal parts. It sets Result.Subnets and Result.SubnetBlock.
type SplitSubnet struct {
	Subnet record.Ref `cbor:"1,keyasint"`
	Bits   uint8      `cbor:"2,keyasint"`
	// Names has one for each part, or none.
	Names []string `cbor:"3,keyasint,omitempty"`
	// Gateways are each for the part that they lie in. NoGateways leaves all parts without one.
	Gateways   []netip.Addr `cbor:"4,keyasint,omitempty"`
	NoGateways bool         `cbor:"5,keyasint,omitzero"`
	IfRevision uint64       `cbor:"6,keyasint,omitzero"`
}

func (op *SplitSubnet) apply(t *txn) *record.Error {
	old, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return err
	}
	prefixes, err := op.prefixes(old)
	if err != nil {
		return err
	}
	t.beginPart(record.Split)
	if err := t.cutRanges(old, prefixes); err != nil {
		return err
	}
	t.beginPart(record.Split)
	specs := make([]record.Subnet, len(prefixes))
	for i, prefix := range prefixes {
		specs[i] = old.Subnet
		spec := &specs[i]
		spec.Name, spec.Prefix, spec.Gateway = op.name(old, i), prefix, op.gateway(t, old, prefix)
		spec.Exclude, spec.Options = rangesWithin(old.Exclude, prefix), optionsOfPart(&old.Subnet, spec)
		if spec.Ranges = rangesWithin(old.Ranges, prefix); spec.Ranges == nil && len(old.Ranges) > 0 {
			chooseNothing(spec)
		}
		if i > 0 { // A number has one holder.
			spec.Tags = record.Tags{}
		}
		t.carryExclusions(spec, []*state.Subnet{old})
	}
	t.beginPart(record.Split)
	old = t.Subnets.Get(old) // Ending a reservation may have copied its bitmap.
	parts, err := (&reshaping{txn: t, olds: []*state.Subnet{old}}).replaceBy(specs)
	if err != nil {
		return err
	}
	t.result = Result{SubnetBlock: t.BlockContaining(old.Space, old.Prefix).NameOrRoot()}
	for _, n := range parts {
		t.result.Subnets = append(t.result.Subnets, t.AsShown(&n.Subnet))
	}
	return t.checkUndoable("split it into fewer parts first")
}

func (op *SplitSubnet) prefixes(old *state.Subnet) ([]netip.Prefix, *record.Error) {
	most := min(old.Prefix.Bits()+bits.Len(MaxParts-1), old.Prefix.Addr().BitLen())
	if int(op.Bits) <= old.Prefix.Bits() || int(op.Bits) > most {
		return nil, record.Invalid.Errorf(record.ReasonInvalidField,
			"prefixLength: %s cannot be split into /%d; give a length above %d and up to %d, for at most %d parts",
			old, op.Bits, old.Prefix.Bits(), most, MaxParts)
	}
	prefixes := alloc.Split(old.Prefix, int(op.Bits))
	if len(op.Names) > 0 && len(op.Names) != len(prefixes) {
		return nil, record.Invalid.Errorf(record.ReasonInvalidField, "names: has %d, for %d parts", len(op.Names), len(prefixes))
	}
	if last := op.name(old, len(prefixes)-1); len(last) > record.MaxNameBytes {
		return nil, record.Invalid.Errorf(record.ReasonInvalidField, "names: is required, since %q would be too long", last)
	}
	for i, addr := range op.Gateways {
		part, _ := addr.Prefix(int(op.Bits))
		if !old.Prefix.Contains(addr) || slices.ContainsFunc(op.Gateways[:i], part.Contains) {
			return nil, record.Invalid.Errorf(record.ReasonInvalidField,
				"gateways: %s lies outside %s, or in a part that has another; give at most one in each part", addr, old)
		}
	}
	return prefixes, nil
}

func (op *SplitSubnet) name(old *state.Subnet, index int) string {
	switch {
	case len(op.Names) > 0:
		return op.Names[index]
	case index == 0:
		return old.Name
	}
	return fmt.Sprintf("%s-%d", old.Name, index+1)
}

// gateway returns that of a part. If a merge has reserved it, it ends that reservation.
func (op *SplitSubnet) gateway(t *txn, old *state.Subnet, part netip.Prefix) netip.Addr {
	holder := record.Holder{Tenant: t.keeperOf(old), Owner: formerGatewayOwner(part)}
	former := seq.Find(t.ReservationsFor(t.SpaceID, holder, record.MAC{}),
		func(r *record.Reservation) bool { return part.Contains(r.Address) })
	var addr netip.Addr
	switch i := slices.IndexFunc(op.Gateways, part.Contains); {
	case op.NoGateways:
	case i >= 0:
		addr = op.Gateways[i]
	case former != nil && !part.Contains(old.Gateway):
		addr = former.Address
	default:
		addr = defaultGatewayOfPart(&old.Subnet, part)
	}
	if former != nil && former.Address == addr {
		t.change()
		t.Reservations.Delete(former)
	}
	return addr
}

// keeperOf returns the tenant that has a subnet's former gateways reserved.
func (t *txn) keeperOf(n *state.Subnet) string { return cmp.Or(t.OwnerOf(&n.Meta), t.Tenant) }

func defaultGatewayOfPart(old *record.Subnet, part netip.Prefix) netip.Addr {
	if !old.Prefix.Contains(old.Gateway) {
		return old.Gateway
	}
	usable := func(addr netip.Addr) bool { return old.UseEnds || addr.Is6() || alloc.Usable(part).Contains(addr) }
	if part.Contains(old.Gateway) {
		return old.Gateway // If the part cannot have it, the caller must choose, since a router has it.
	}
	first, spare := alloc.DefaultGateway(part)
	if addr, fits := alloc.AtSameEnd(old.Gateway, old.Prefix, part); spare && fits && usable(addr) {
		return addr
	}
	return first
}

// optionsOfPart has routes through the gateway go through the part's, and leaves those through another holder to that one's part.
func optionsOfPart(old, part *record.Subnet) *record.Options {
	if old.Options == nil {
		return nil
	}
	options := *old.Options
	options.Routes = nil
	for _, route := range old.Options.Routes {
		if route.Via.IsValid() && route.Via == old.Gateway && part.Gateway.IsValid() {
			route.Via = part.Gateway
		}
		if !old.Prefix.Contains(route.Via) || part.Prefix.Contains(route.Via) {
			options.Routes = append(options.Routes, route)
		}
	}
	return options.OrNil()
}
