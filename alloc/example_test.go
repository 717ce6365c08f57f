package alloc_test

import (
	"fmt"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

func Example() {
	prefix := netip.MustParsePrefix("192.0.2.0/29")
	gateway, _ := alloc.DefaultGateway(prefix)
	pool, err := alloc.NewPool(alloc.Layout{Prefix: prefix, Gateway: gateway})
	if err != nil {
		panic(err)
	}
	strategy, err := alloc.StrategyNamed("next")
	if err != nil {
		panic(err)
	}

	var hint alloc.Hint
	for range 2 {
		if addr, ok := strategy.Pick(pool, hint); ok {
			pool.Take(addr)
			hint.Last = addr
			fmt.Println(addr)
		}
	}
	fmt.Println(pool.Available(), "of", pool.Total(), "available")
	// Output:
	// 192.0.2.2
	// 192.0.2.3
	// 3 of 6 available
}
