package fsm

import (
	"cmp"
	"net/netip"
	"slices"
)

// carve chooses a free prefix in the named block by best fit. Zero bits mean its default length.
func (v *View) carve(name string, bits uint8) (netip.Prefix, *Error) {
	b, err := v.blocks.find(v, v.space, name)
	if err != nil {
		return netip.Prefix{}, err
	}
	if bits = cmp.Or(bits, b.DefaultBits); bits == 0 {
		return netip.Prefix{}, refuse(Invalid, "INVALID_FIELD", "prefixLength: is required, since %s has no defaultPrefixLength", b)
	}
	if err := b.checkLength(int(bits)); err != nil {
		return netip.Prefix{}, err
	}
	if err := v.checkNotPaused("give the exact CIDR"); err != nil {
		return netip.Prefix{}, err
	}
	prefix, found := b.free.BestFit(int(bits))
	if !found {
		return prefix, refuse(Exhausted, "BLOCK_FULL", "%s has no free /%d among its %s free addresses; ask for a longer prefix, or add to the block",
			b, bits, b.free.Size())
	}
	return prefix, nil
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
func (v *View) checkRoom(b *block, prefixes []netip.Prefix) *Error {
	if v.confined() && (b == nil || !v.uses(&b.Meta)) {
		return refuse(Denied, "ADMIN_ONLY", "%s lies in no public block that tenant %q may carve from; only a cluster admin can put something there",
			prefixList(prefixes), v.Tenant)
	}
	if b == nil {
		return nil
	}
	for _, p := range prefixes {
		if err := b.checkLength(p.Bits()); err != nil {
			return err
		}
	}
	if v.confined() {
		return v.checkCarveQuota(b, prefixes)
	}
	return nil
}

func (v *View) overlap(prefix netip.Prefix, other described) *Error {
	return refuse(Exists, "OVERLAP", "%s overlaps %s; choose a free prefix or another space", prefix, v.describe(other))
}

func prefixList(prefixes []netip.Prefix) string {
	return nameSome(slices.Values(prefixes), netip.Prefix.String)
}
