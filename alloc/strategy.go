package alloc

import (
	"fmt"
	"net/netip"
)

// Hint is all that a strategy may know besides the pool. Strategies keep no
// state, so nodes with equal pools and hints pick the same address.
type Hint struct {
	// Last is the address given most recently. One that is zero or outside the
	// prefix means none.
	Last netip.Addr
}

// Strategy chooses among a pool's available addresses.
type Strategy interface {
	// Pick returns an [Automatic] address that is not taken, or false if there
	// is none. It does not take the address.
	Pick(pool *Pool, hint Hint) (netip.Addr, bool)
}

// StrategyNamed finds a strategy by name:
//
//   - "next" picks the first available address after the last one given, and
//     wraps, so that a released address is reused last. The empty name means this.
//   - "lowest" picks the lowest available address.
func StrategyNamed(name string) (Strategy, error) {
	switch name {
	case "next", "":
		return next{}, nil
	case "lowest":
		return lowest{}, nil
	default:
		return nil, fmt.Errorf(`unknown strategy %s; use "next" or "lowest"`, quote(name))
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
