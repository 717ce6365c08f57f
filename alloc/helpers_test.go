package alloc

import (
	"net/netip"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c Class) String() string {
	return [...]string{"outside", "unusable", "gateway", "excluded", "manual", "automatic"}[c]
}

func ip(text string) netip.Addr     { return netip.MustParseAddr(text) }
func cidr(text string) netip.Prefix { return netip.MustParsePrefix(text) }

func ranges(texts ...string) []Range {
	var result []Range
	for _, text := range texts {
		result = append(result, must(ParseRange(text)))
	}
	return result
}

func poolOf(prefix string) *Pool { return must(NewPool(Layout{Prefix: cidr(prefix)})) }

// rebuilt returns a pool with the same taken addresses under a layout.
func rebuilt(old *Pool, layout Layout) *Pool {
	pool := must(NewPool(layout))
	if old.taken.chunks == nil {
		return pool
	}
	for _, c := range old.taken.chunks.Items() {
		for bit := range c.bits().EachSet() {
			if offset, levelZero := join(c.key, bit); levelZero {
				pool.Take(old.addrAt(offset))
			}
		}
	}
	return pool
}

func takeAll(pool *Pool, r Range) {
	for addr := r.First; r.Contains(addr); addr = addr.Next() {
		pool.Take(addr)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got error %v; want one with %q", err, phrase)
	}
}

func wantPick(t *testing.T, pool *Pool, strategy string, last, want netip.Addr) {
	t.Helper()
	got, ok := must(StrategyNamed(strategy)).Pick(pool, Hint{Last: last})
	if got != want || ok != want.IsValid() {
		t.Errorf("%s after %s picked %s, %t; want %s", strategy, last, got, ok, want)
	}
}

// octetsFrom lists the byte values from low up.
func octetsFrom(low int) (octets []byte) {
	for octet := low; octet < 256; octet++ {
		octets = append(octets, byte(octet))
	}
	return octets
}
