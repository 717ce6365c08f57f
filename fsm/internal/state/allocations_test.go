package state

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

var testSpaces = []record.SpaceID{record.PublicSpace, 2, 124, 1 << 40}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func drawAllocation(r *rand.Rand) *record.Allocation {
	a := &record.Allocation{
		Space: pick(r, testSpaces...), Address: netip.MustParseAddr(fmt.Sprintf(pick(r, "10.0.0.%d", "fd00::%x"), 1+r.IntN(100))),
		Holder: record.Holder{
			Tenant: record.Default, Owner: pick(r, "a", "b", record.DelegateOwner("c")),
			Interface: pick(r, "", "e", "e\x00", "e\x01", "e0"),
		},
		Details: record.Details{MAC: record.MAC{5: byte(r.IntN(3))}, Hostname: pick(r, "", "web", "WEB", "db")},
	}
	if a.Space == record.PublicSpace {
		a.Tenant = pick(r, "t", "t1", "u")
	}
	for _, key := range []string{"j", "k"}[r.IntN(3):] {
		a.Labels = append(a.Labels, record.Label{Key: key, Value: pick(r, "", "v", strings.Repeat("long", r.IntN(2)*1500))})
	}
	if r.IntN(3) == 0 {
		a.Lease = &record.Lease{Deadline: time.Duration(r.IntN(1000))}
	}
	return a
}

func byPlace(a, b *record.Allocation) int {
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address))
}

// checkReads compares each way of finding allocations like one with a look through them all.
func checkReads(t *testing.T, s *State, all []*record.Allocation, like *record.Allocation) {
	t.Helper()
	space, from := like.Space, like.Address
	check := func(name string, found iter.Seq[*record.Allocation], wanted func(a *record.Allocation) bool) {
		t.Helper()
		want := slices.DeleteFunc(slices.Clone(all), func(a *record.Allocation) bool { return a.Space != space || !wanted(a) })
		if name == "OwnedBy" {
			slices.SortStableFunc(want, func(a, b *record.Allocation) int { return a.Compare(b.Holder) })
		}
		if got := slices.Collect(found); !codec.Same(got, want) {
			t.Fatalf("%s like %+v gives\n%v, want\n%v", name, like, got, want)
		}
	}
	onward := func(a *record.Allocation) bool { return !a.Address.Less(from) }
	check("AllocationsOfSpace", s.AllocationsOfSpace(space), func(*record.Allocation) bool { return true })
	check("HeldBy", s.HeldBy(space, like.Holder), func(a *record.Allocation) bool { return a.Holder == like.Holder })
	check("OwnedBy", s.OwnedBy(space, record.Holder{Owner: like.Owner}), func(a *record.Allocation) bool { return a.Owner == like.Owner })
	check("OwnedBy", s.OwnedBy(space, like.Holder), func(a *record.Allocation) bool {
		return a.Owner == like.Owner && a.Tenant == like.Tenant && a.Interface >= like.Interface
	})
	check("WithOwner", s.WithOwner(space, like.Owner, from), func(a *record.Allocation) bool { return a.Owner == like.Owner && onward(a) })
	check("DelegatedFrom", s.DelegatedFrom(space, from), func(a *record.Allocation) bool { return a.IsDelegated() && onward(a) })
	check("WithHostname", s.WithHostname(space, "Web", from), func(a *record.Allocation) bool { return len(a.Hostname) == 3 && onward(a) })
	mac := record.MAC{5: 1}
	check("WithMAC", s.WithMAC(space, mac, from), func(a *record.Allocation) bool { return a.MAC == mac && onward(a) })
	if space == record.PublicSpace {
		check("PublicAllocationsOf", s.PublicAllocationsOf(like.Tenant, from), func(a *record.Allocation) bool {
			return a.Tenant == like.Tenant && onward(a)
		})
	}
	for _, label := range like.Labels {
		has := func(a *record.Allocation) bool {
			return a.Space == space && slices.Contains(a.Labels, label) && onward(a)
		}
		first, next := seq.Find(slices.Values(all), has), s.NextLabelled(space, label, from)
		if first != nil && (next.Less(from) || first.Address.Less(next)) {
			t.Fatalf("NextLabelled from %s gives %s, and passes over %s", from, next, first)
		}
	}
	leases := slices.DeleteFunc(slices.Clone(all), func(a *record.Allocation) bool { return a.Lease == nil })
	slices.SortStableFunc(leases, func(a, b *record.Allocation) int { return cmp.Compare(a.Lease.Deadline, b.Lease.Deadline) })
	if got, want := s.FirstLease(), seq.First(slices.Values(leases)); !codec.Same(got, want) {
		t.Fatalf("the first lease is %v; want %v", got, want)
	}
}

func TestEveryIndexAgreesWithTheRecordsThoughHashesCollide(t *testing.T) {
	defer func(mask uint32) { hashMask = mask }(hashMask)
	for _, hashMask = range []uint32{0, 1, hashMask} {
		r, s, model := rand.New(rand.NewPCG(uint64(hashMask), 0)), New(), map[string]*record.Allocation{}
		s.UpgradeFormat(record.CommandFormat)
		for _, space := range testSpaces {
			for _, cidr := range []string{"10.0.0.0/24", "fd00::/64"} {
				n, err := s.NewSubnet(record.Subnet{
					Meta: record.Meta{Space: space, Name: cidr}, Prefix: netip.MustParsePrefix(cidr), Strategy: "next",
				}, nil, nil)
				if err != nil {
					t.Fatal(err)
				}
				s.Subnets.Put(n)
			}
		}
		for step := range 3000 {
			a := drawAllocation(r)
			if place := fmt.Sprint(a.Space, a.Address); r.IntN(3) == 0 {
				s.DeleteAllocation(a)
				delete(model, place)
			} else {
				s.PutAllocation(a)
				model[place] = a
			}
			if step%500 == 499 {
				var snapshot bytes.Buffer
				codec.Must(s.Fork().WriteTo(&snapshot))
				s = codec.Must(Read(&snapshot, nil))
			}
			if step%50 == 0 {
				checkReads(t, s, slices.SortedFunc(maps.Values(model), byPlace), drawAllocation(r))
			}
		}
	}
}

func FuzzAddressKeysSortAsTheirAddresses(f *testing.F) {
	f.Add([]byte{2, 10, 0, 0, 1}, []byte{0xf8, 0xf8, 10, 0, 0, 1})
	f.Add([]byte{0xf9, 1, 0, 10, 0, 0, 1}, append([]byte{3}, make([]byte, 16)...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var a, b record.Allocation
		a.Space, a.Address = parseAddressKey(first)
		b.Space, b.Address = parseAddressKey(second)
		if !a.Address.IsValid() || !b.Address.IsValid() {
			return
		}
		if !bytes.Equal(appendAddressKey(nil, a.Space, a.Address), first) || byPlace(&a, &b) != bytes.Compare(first, second) {
			t.Errorf("%x is %d %s, and %x is %d %s", first, a.Space, a.Address, second, b.Space, b.Address)
		}
	})
}
