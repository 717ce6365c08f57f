package alloc

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestPoolsOfOneShapeBehaveAsIfEachWereCompiled(t *testing.T) {
	shared := 0
	for seed := range uint64(15) {
		r, shapes := rand.New(rand.NewPCG(seed, 0)), new(Shapes)
		like := Layout{LastOctets: []byte{byte(r.IntN(256))}[:r.IntN(2)]}
		for range r.IntN(40) {
			like.Offsets = append(like.Offsets, OffsetRange{Offset: r.Int64N(600) - 300, Length: 1 + r.Uint64N(3)})
		}
		for range 12 {
			l := like
			l.UseEnds = r.IntN(4) == 0
			l.Prefix = cidr([]string{
				fmt.Sprintf("%d.0.0.0/23", 1+r.IntN(200)), fmt.Sprintf("10.0.%d.%d/26", r.IntN(256), 64*r.IntN(2)),
				fmt.Sprintf("%x::/119", 1+r.IntN(0xfffe)),
			}[r.IntN(3)])
			l.Gateway = []netip.Addr{{}, l.Prefix.Addr().Next()}[r.IntN(2)]
			got, want := must(shapes.NewPool(l)), must(NewPool(l))
			if got.plan.shift != nil {
				shared++
			}
			describe := func(p *Pool) string {
				var text strings.Builder
				for addr := l.Prefix.Addr().Prev(); addr.Less(l.Prefix.Addr()) || l.Prefix.Contains(addr); addr = addr.Next() {
					fmt.Fprint(&text, int(p.Classify(addr)), p.Excluded(addr))
				}
				hint := Hint{}
				for ; hint.Seed < 600; hint.Seed++ {
					hint.Last, _ = []Strategy{next{}, lowest{}, random{}}[hint.Seed%3].Pick(p, hint)
					p.Take(hint.Last)
					usable, available := p.CountIn(netip.PrefixFrom(hint.Last, l.Prefix.Bits()+1).Masked())
					if fmt.Fprint(&text, hint.Last, p.Available(), p.Usable(), usable, available); !p.HasAvailable(1) {
						break
					}
				}
				return text.String()
			}
			if describe(got) != describe(want) {
				t.Fatalf("seed %d: %+v differs", seed, l)
			}
		}
	}
	if shared < 25 {
		t.Errorf("only %d pools shared a shape", shared)
	}
}
