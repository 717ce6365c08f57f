package fsm

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// carve chooses a free prefix in the named block, by best fit or through its driver, for
// something of some name. Zero bits mean its default length, and a zero within all of it.
func (t *txn) carve(block string, within netip.Prefix, bits uint8, name string) (netip.Prefix, *Error) {
	b, err := t.blocks.find(t.View, t.space, block)
	if err != nil {
		return netip.Prefix{}, err
	}
	if bits = cmp.Or(bits, b.DefaultBits); bits == 0 {
		return netip.Prefix{}, refuse(Invalid, "INVALID_FIELD", "prefixLength: is required, since %s has no defaultPrefixLength", b)
	}
	if err := b.checkLength(int(bits)); err != nil {
		return netip.Prefix{}, err
	}
	if err := t.checkNotPaused("give the exact CIDR"); err != nil {
		return netip.Prefix{}, err
	}
	area, free := b.Prefixes, b.free
	if within.IsValid() {
		area, free = []netip.Prefix{within}, free.Clone()
		for _, outside := range alloc.Merge(b.Prefixes, area) {
			free.Remove(outside)
		}
		for other := range t.routedFrom(t.space, within) { // Whoever it is delegated to would not know of them.
			free.Remove(AddressLot(other.Gateway).Prefix)
		}
	}
	prefix, found := free.BestFit(int(bits))
	if !found {
		return prefix, refuse(Exhausted, "BLOCK_FULL", "%s has no free /%d among its %s free addresses; ask for a longer prefix, or add to the block",
			b, bits, free.Size())
	}
	if b.Driver == "" {
		return prefix, nil
	}
	// The local choice stands in for the driver's, so that a refused request never reaches it.
	if err := t.checkRoom(b, []netip.Prefix{prefix}); err != nil {
		return netip.Prefix{}, err
	}
	return t.carveByDriver(b, area, bits, name)
}

func (b *block) checkLength(bits int) *Error {
	if most := cmp.Or(int(b.MaxBits), b.Prefixes[0].Addr().BitLen()); bits < int(b.MinBits) || bits > most {
		return refuse(Invalid, "LENGTH_NOT_ALLOWED", "%s takes prefixes from /%d to /%d, not /%d", b, b.MinBits, most, bits)
	}
	return nil
}

// checkNamedBlock refuses prefixes that lie directly in another block than the
// one that the request named, if it named one.
func (v *View) checkNamedBlock(name string, actual *block, prefixes []netip.Prefix) *Error {
	if name == "" || name == actual.nameOrRoot() {
		return nil
	}
	b, err := v.blocks.find(v, v.space, name)
	if err != nil {
		return err
	}
	if !covers(b.Prefixes, prefixes) {
		return refuse(Invalid, "OUTSIDE_BLOCK", "%s is not inside %s, which has %s", prefixList(prefixes), b, prefixList(b.Prefixes))
	}
	return refuse(Exists, "OVERLAP", "%s lies in %s, inside %s; name that block instead", prefixList(prefixes), v.describe(actual), b)
}

// checkRoom says whether the caller may occupy prefixes, which lie directly in
// b, or in no block if b is nil.
func (t *txn) checkRoom(b *block, prefixes []netip.Prefix) *Error {
	if t.confined() && (b == nil || !t.uses(&b.Meta)) {
		return refuse(Denied, "ADMIN_ONLY", "%s lies in no public block that tenant %q may carve from; only a cluster admin can put something there",
			prefixList(prefixes), t.Tenant)
	}
	if b == nil {
		return nil
	}
	// What an import brings may be older than the block's rules.
	exempt := t.importing && t.edits(&b.Meta)
	for _, p := range prefixes {
		if err := b.checkLength(p.Bits()); err != nil && !exempt {
			return err
		}
	}
	if t.confined() {
		return t.checkCarveQuota(b, prefixes)
	}
	return nil
}

func (v *View) overlap(prefix netip.Prefix, other described) *Error {
	return refuse(Exists, "OVERLAP", "%s overlaps %s; choose a free prefix or another space", prefix, v.describe(other))
}

func prefixList(prefixes []netip.Prefix) string {
	return nameSome(slices.Values(prefixes), netip.Prefix.String)
}
