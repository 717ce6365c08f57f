package alloc

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"sort"
)

// Hint is all that a strategy may know besides the pool. Strategies keep no
// state, so nodes with equal pools and hints pick the same address.
type Hint struct {
	// Last is the address given most recently. One that is zero or outside the
	// prefix means none.
	Last netip.Addr
	// Seed decides a random pick.
	Seed uint64
	// MAC is the holder's, or zero.
	MAC [6]byte
}

// Strategy chooses among a pool's available addresses.
type Strategy interface {
	// Pick returns an [Automatic] address that is not taken, or false if there
	// is none; "eui64" may give a [Manual] one. It does not take the address.
	Pick(pool *Pool, hint Hint) (netip.Addr, bool)
}

// StrategyNamed finds a strategy by name:
//
//   - "next" picks the first available address after the last one given, and
//     wraps, so that a released address is reused last. The empty name means this.
//   - "lowest" picks the lowest available address.
//   - "random" picks the first available address from a point that the seed decides.
//   - "eui64" picks the address that the MAC stands for, even outside the ranges.
func StrategyNamed(name string) (Strategy, error) {
	switch name {
	case "next", "":
		return next{}, nil
	case "lowest":
		return lowest{}, nil
	case "random":
		return random{}, nil
	case "eui64":
		return eui64{}, nil
	default:
		return nil, fmt.Errorf(`unknown strategy %s; use "next", "lowest", "random" or "eui64"`, quote(name))
	}
}

type next struct{}

func (next) Pick(pool *Pool, hint Hint) (netip.Addr, bool) {
	if !pool.plan.prefix.Contains(hint.Last) {
		return lowest{}.Pick(pool, hint)
	}
	return pool.search(offsetOf(hint.Last).next())
}

type lowest struct{}

func (lowest) Pick(pool *Pool, _ Hint) (netip.Addr, bool) { return pool.search(uint128{}) }

type random struct{}

// Pick hashes the seed, since replicas of all releases must agree on the result.
func (random) Pick(pool *Pool, hint Hint) (netip.Addr, bool) {
	if !pool.HasAvailable(1) {
		return netip.Addr{}, false
	}
	digest := digestOf(hint.Seed)
	// Drawing a rank, not an offset, keeps the address after an exclusion from being favoured.
	return pool.search(pool.plan.offsetAt(drawBelow(pool.plan.countAutomatic().total, digest)))
}

func digestOf(seed uint64) [sha256.Size]byte {
	return sha256.Sum256(binary.BigEndian.AppendUint64(nil, seed))
}

func drawBelow(limit uint128, digest [sha256.Size]byte) uint128 {
	point := new(big.Int).SetBytes(digest[:])
	return fromBig(point.Mod(point, limit.big()))
}

// offsetAt returns the automatic address that has so many before it. There must be one.
func (p *plan) offsetAt(rank uint128) uint128 {
	spans, before := p.automatic, p.countAutomatic().before
	if strides := sort.Search(len(before), func(i int) bool { return rank.less(before[i]) }); strides > 0 {
		spans, rank = spans[strides*rankStride:], rank.sub(before[strides-1])
	}
	for ; !rank.less(p.octets.countUnmasked(spans[0])); spans = spans[1:] {
		rank = rank.sub(p.octets.countUnmasked(spans[0]))
	}
	return p.octets.unrank(p.octets.rank(p.shifted(spans[0]).first).add(rank))
}

type eui64 struct{}

func (eui64) Pick(pool *Pool, hint Hint) (netip.Addr, bool) {
	addr, err := EUI64(pool.plan.prefix, hint.MAC)
	if class := pool.Classify(addr); err != nil || class != Automatic && class != Manual || pool.Taken(addr) {
		return netip.Addr{}, false
	}
	return addr, true
}

// EUI64 returns the address that a MAC gives itself in an IPv6 /64 (RFC 4291, appendix A).
func EUI64(prefix netip.Prefix, mac [6]byte) (netip.Addr, error) {
	if !prefix.Addr().Is6() || prefix.Bits() != 64 {
		return netip.Addr{}, fmt.Errorf("eui64 needs an IPv6 /64, not %s; choose another strategy", prefix)
	}
	if mac == [6]byte{} {
		return netip.Addr{}, errors.New("eui64 needs a MAC address; give one, or choose another strategy")
	}
	bytes := prefix.Addr().As16()
	copy(bytes[8:], []byte{mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
	return netip.AddrFrom16(bytes), nil
}

// PickRun returns the first of n available addresses in a row, searching from
// where s would pick and wrapping once. It does not take them. A run of one is
// just what s picks. Cost follows n and the gaps too short for it.
func (p *Pool) PickRun(s Strategy, hint Hint, n int) (netip.Addr, bool) {
	start, ok := s.Pick(p, hint)
	if n == 1 {
		return start, ok
	}
	if !ok || n < 1 || !p.HasAvailable(uint64(n)) || !p.plan.octets.allowsRun(n) {
		return netip.Addr{}, false
	}
	for _, from := range []uint128{offsetOf(start), {}} {
		for first, ok := p.firstAvailable(from); ok; first, ok = p.firstAvailable(from) {
			length := 0
			for from = first; length < n && !from.less(first) && p.plan.isAutomatic(from) && !p.taken.has(from); from = from.next() {
				length++
			}
			if length == n {
				return p.addrAt(first), true
			}
			if from.less(first) {
				break // past the last IPv6 address
			}
		}
	}
	return netip.Addr{}, false
}
