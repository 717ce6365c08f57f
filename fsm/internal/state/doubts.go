package state

import (
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file marks where the writes that a restore has lost would have landed. Package alloc has the reasoning.

// ChoosesItself is false where the holder's MAC or a driver decides. A driver has lost nothing.
func (n *Subnet) ChoosesItself() bool {
	return n.Strategy != record.StrategyEUI64 && n.Driver == "" && n.Delegation == record.Delegation{}
}

// Doubt returns the doubts of a subnet whose later allocations were lost. Overrun is as in [alloc.Pool.Doubt].
func (n *Subnet) Doubt(overrun bool) []alloc.Doubt {
	if !n.ChoosesItself() {
		return n.Doubts
	}
	return n.Pool.Doubt(n.Picker, n.Last, n.Doubts, overrun)
}

// Doubt returns the doubts of a block whose later carvings were lost.
func (b *Block) Doubt() []netip.Prefix {
	if b.Driver != "" {
		return b.Doubts
	}
	return b.Free.Doubt(b.Prefixes, b.Doubts)
}

// castDoubts goes by end where it can, since the writes that nobody knows of went on from there.
func (s *State) castDoubts(end *State) {
	overrun := end.overrunSubnets()
	for _, n := range slices.Collect(s.Subnets.All()) {
		latest := end.Subnets.Get(n)
		if latest == nil || latest.Prefix != n.Prefix {
			latest = n
		}
		marked := *n
		marked.Doubts = latest.Doubt(overrun[subnetKey{n.Space, n.Prefix}])
		if given := s.givenBy(end, n); len(given) > 0 && n.ChoosesItself() {
			marked.Doubts = n.Pool.WithKnown(marked.Doubts, given)
		}
		s.Subnets.Put(&marked)
	}
	for _, b := range slices.Collect(s.Blocks.All()) {
		// Its free space is worked out here, since by then it may have had another name, or been gone.
		latest := &Block{Block: b.Block, Free: b.Free.Clone()}
		for _, p := range b.Prefixes {
			for n := range end.SubnetsOverlapping(b.Space, p) {
				latest.Free.Remove(n.Prefix)
			}
			for child := range end.BlockPrefixesOverlapping(b.Space, b.Name, p) {
				latest.Free.Remove(child.Prefix)
			}
		}
		marked := *b
		marked.Doubts = latest.Doubt()
		s.Blocks.Put(&marked)
	}
}

// givenBy returns the addresses of a subnet that have gone to another by a later state.
func (s *State) givenBy(end *State, n *Subnet) (given []netip.Addr) {
	for a := range end.AllocationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		if own := s.AllocationAt(a.Space, a.Address); own == nil || own.Holder != a.Holder {
			given = append(given, a.Address)
		}
	}
	for r := range end.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		if own := s.ReservationAt(r.Space, r.Address); !r.IsRange() && (own == nil || own.Holder != r.Holder) {
			given = append(given, r.Address)
		}
	}
	for c := range end.CooldownsIn(n.Space, n.Prefix) {
		if !s.Occupied(c.Space, c.Address) {
			given = append(given, c.Address)
		}
	}
	return given
}

type subnetKey struct {
	space  record.SpaceID
	prefix netip.Prefix
}

// overrunSubnets returns those that lie wholly in the first three quarters of what their network has to give of their family.
func (s *State) overrunSubnets() map[subnetKey]bool {
	overrun := map[subnetKey]bool{}
	for network := range s.Networks.All() {
		for _, family := range []record.Family{4, 6} {
			var keys []subnetKey
			var through []*big.Int
			total := new(big.Int)
			for n := range s.SubnetsOn(network.Space, network.Name) {
				if n.ChoosesItself() && !n.Draining && family.Includes(n.Prefix.Addr()) {
					total = new(big.Int).Add(total, n.Pool.CountClear(n.Doubts))
					keys, through = append(keys, subnetKey{n.Space, n.Prefix}), append(through, total)
				}
			}
			limit := new(big.Int).Sub(total, new(big.Int).Rsh(total, 2))
			for i, key := range keys {
				overrun[key] = through[i].Cmp(limit) <= 0 && through[i].Cmp(total) < 0
			}
		}
	}
	return overrun
}
