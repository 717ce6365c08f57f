package command

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// carve chooses a free prefix in the named block, by best fit or through its driver, for
// something of some name. Zero bits mean its default length, and a zero within all of it.
func (t *txn) carve(block string, within netip.Prefix, bits uint8, name string) (netip.Prefix, *record.Error) {
	b, err := query.Find(t.View, t.Blocks, block)
	if err != nil {
		return netip.Prefix{}, err
	}
	if bits = cmp.Or(bits, b.DefaultBits); bits == 0 {
		return netip.Prefix{}, record.Invalid.Errorf(record.ReasonInvalidField,
			"prefixLength: is required, since %s has no defaultPrefixLength", b)
	}
	if err := cmp.Or(checkLength(b, int(bits)), t.checkNotPaused("give the exact CIDR")); err != nil {
		return netip.Prefix{}, err
	}
	prefix, err := t.fit(b, within, bits)
	if rule := t.RuleOf(record.Grower{Space: b.Space, Block: b.Name}); err != nil && rule != nil && t.MayUse(b) {
		if cause := t.growBlock(rule, within, bits); cause != nil {
			return prefix, cannotGrow(record.ReasonBlockFull, fmt.Sprintf("%s has no free /%d", b, bits), cause)
		}
		b = t.Blocks.Named(b.Space, b.Name)
		prefix, err = t.fit(b, within, bits)
	}
	if err != nil || b.Driver == "" {
		return prefix, err
	}
	// The local choice stands in for the driver's, so that a refused request never reaches it.
	if err := t.checkRoom(b, []netip.Prefix{prefix}); err != nil {
		return netip.Prefix{}, err
	}
	area := b.Prefixes
	if within.IsValid() && (!t.HasFormat(2) || !state.Covers([]netip.Prefix{within}, area)) {
		area = []netip.Prefix{within}
	}
	return t.carveByDriver(b, area, bits, name)
}

// fit returns the best fit in a part of a block.
func (t *txn) fit(b *state.Block, within netip.Prefix, bits uint8) (netip.Prefix, *record.Error) {
	free := b.Free
	if within.IsValid() {
		free = free.Clone()
		for _, outside := range alloc.Merge(b.Prefixes, []netip.Prefix{within}) {
			free.Remove(outside)
		}
		for other := range t.SubnetsWithGatewayIn(t.SpaceID, within) { // Whoever it is delegated to would not know of them.
			free.Remove(record.AddressRange(other.Gateway).Prefix)
		}
	}
	prefix, found := free.BestFit(int(bits))
	if found && len(b.Doubts) > 0 {
		t.work += (len(b.Prefixes) + len(b.Doubts)) * int(bits) / 4
		prefix, found = free.FitLate(int(bits), b.Prefixes, b.Doubts)
	}
	if !found {
		return prefix, record.Exhausted.Errorf(record.ReasonBlockFull,
			"%s has no free /%d among its %s free addresses; ask for a longer prefix, or add to the block",
			b, bits, free.Size())
	}
	return prefix, nil
}

func checkLength(b *state.Block, bits int) *record.Error {
	if most := cmp.Or(int(b.MaxBits), b.Prefixes[0].Addr().BitLen()); bits < int(b.MinBits) || bits > most {
		return record.Invalid.Errorf(record.ReasonLengthNotAllowed, "%s takes prefixes from /%d to /%d, not /%d", b, b.MinBits, most, bits)
	}
	return nil
}

// checkNamedBlock refuses prefixes that lie directly in another block than the
// one that the request named, if it named one.
func (t *txn) checkNamedBlock(name string, actual *state.Block, prefixes []netip.Prefix) *record.Error {
	if name == "" || name == actual.NameOrRoot() {
		return nil
	}
	b, err := query.Find(t.View, t.Blocks, name)
	if err != nil {
		return err
	}
	if !state.Covers(b.Prefixes, prefixes) {
		return record.Invalid.Errorf(record.ReasonOutsideBlock,
			"%s is not inside %s, which has %s", prefixList(prefixes), b, prefixList(b.Prefixes))
	}
	return record.Exists.Errorf(record.ReasonOverlap,
		"%s lies in %s, inside %s; name that block instead", prefixList(prefixes), t.describe(actual), b)
}

// checkRoom says whether the caller may occupy prefixes, which lie directly in
// b, or in no block if b is nil.
func (t *txn) checkRoom(b *state.Block, prefixes []netip.Prefix) *record.Error {
	if t.Restricted() && (b == nil || !t.MayUse(b)) {
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"%s lies in no public block that tenant %q may carve from; only a cluster admin can put something there",
			prefixList(prefixes), t.Tenant)
	}
	if b == nil {
		return nil
	}
	// What an import brings may be older than the block's rules.
	exempt := t.importing && t.MayEdit(b)
	for _, p := range prefixes {
		if err := checkLength(b, p.Bits()); err != nil && !exempt {
			return err
		}
	}
	if t.Restricted() {
		return t.checkCarveQuota(b, prefixes)
	}
	return nil
}
