package main

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

type subnetKind int

const (
	emptySubnet subnetKind = iota
	fullSubnet
	ipv6Subnet
)

// bursts is the trial that allocates in one kind of subnet. A full /12 has holes
// for only a fraction of a second, so every kind is timed in bursts of that
// many calls, and what a burst took is released off the clock.
func bursts(name string, kind subnetKind) *trial {
	return &trial{name: name, system: allot, run: func(ctx context.Context, s *session) error {
		hostBits := max(14, bits.Len(uint(scaled(&s.options, 1<<20)-1)))
		cidr := fmt.Sprintf("10.0.0.0/%d", 32-hostBits)
		if kind == ipv6Subnet {
			cidr = "2001:db8::/64"
		}
		t, err := s.startAllot(ctx, 3, cidr)
		if err != nil {
			return err
		}
		usable := 1<<hostBits - 3 // less the network, broadcast and gateway addresses
		held := make([]holding, usable/100)
		if kind == fullSubnet {
			if err := fillWithHoles(ctx, t, usable, len(held)); err != nil {
				return err
			}
		}
		allocate, err := t.system.Connect(ctx, system.Leader, 64)
		if err != nil {
			return err
		}
		repeat := func(length time.Duration) (used cost, calls float64, err error) {
			for ; err == nil && used.elapsed < length; calls += float64(len(held)) {
				err = used.add(t.system, func() error {
					return load.Each(ctx, 64, len(held), func(ctx context.Context, i int) (err error) {
						held[i], err = t.borrow(ctx, allocate)
						return err
					})
				})
				if err == nil {
					err = giveAllBack(ctx, t, held)
				}
			}
			return used, calls, err
		}
		if _, _, err := repeat(s.warmUp); err != nil {
			return err
		}
		err = s.profileCPU(ctx, t.system, func() error {
			used, calls, err := repeat(s.duration)
			if err == nil {
				s.record(rate, calls/used.elapsed.Seconds())
				s.recordCost(used, calls)
			}
			return err
		})
		if err != nil {
			return err
		}
		return t.check(ctx)
	}}
}

// fillWithHoles fills the subnet, and then releases that many addresses at random.
func fillWithHoles(ctx context.Context, t *target[*system.Allot], usable, holes int) error {
	var mu sync.Mutex
	var all []holding
	err := bulkLoad(ctx, t, usable, func(address netip.Addr, owner load.Owner) {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, holding{address, owner})
	})
	if err != nil {
		return err
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, h := range all[holes:] {
		t.Keep(h.address, h.owner)
	}
	return giveAllBack(ctx, t, all[:holes])
}

func giveAllBack(ctx context.Context, t *target[*system.Allot], held []holding) error {
	return load.Each(ctx, 512, len(held), func(ctx context.Context, i int) error { return giveBack(ctx, t, held[i]) })
}
