package fsm

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// job is what a plan is asked for. It leaves the state as it was.
type job func(*harness)

// planShape builds a plan of a size, and returns its jobs by name.
type planShape func(h *harness, size int) map[string]job

func nthSubnet(i int, family record.Family) record.Subnet {
	n := record.Subnet{Meta: record.Meta{Name: fmt.Sprint("v", family, "-", i)}, Network: "net"}
	if n.Prefix = prefix(fmt.Sprintf("10.%d.%d.0/29", i/256, i%256)); family == 6 {
		n.Prefix = prefix(fmt.Sprintf("fd00:%x::/64", i))
	}
	return n
}

func labelled(key string, value any) record.Labels {
	return record.Labels{{Key: key, Value: fmt.Sprint(value)}}
}

// cycle sends operations, and leaves the sum of their work as that of the last entry.
func cycle(ops ...command.Operation) job {
	return func(h *harness) {
		work := 0
		for _, op := range ops {
			h.ok(op)
			work += h.executor.spent.total.Work
		}
		h.executor.spent.total.Work = work
	}
}

func takingOne(op command.Allocate) job {
	op.Owner, op.Network = "new", "net"
	return cycle(&op, &command.Release{Owner: "new"})
}

func refusing(reason string, op command.Operation) job {
	return func(h *harness) {
		if err := h.send("", op).Err; err == nil || err.Reason != reason {
			h.t.Fatalf("got %v, want %s", err, reason)
		}
	}
}

func listingSubnets(f query.SubnetFilter, want int) job {
	return func(h *harness) {
		if page, _, err := granted(h.state.In(h.scope)).ListSubnets(f, netip.Addr{}, 10); len(page) != want {
			h.t.Fatalf("got %d subnets and %v, want %d", len(page), err, want)
		}
	}
}

func listingHeld(f query.Filter, after netip.Addr) job {
	return func(h *harness) {
		page, _, err := granted(h.state.In(h.scope)).ListAllocations(f, after, 6)
		if len(page.Allocations) != 6 {
			h.t.Fatalf("got %+v and %v", page, err)
		}
	}
}

var claiming = cycle(
	&command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: "new"}, Network: "net"}, BindWithin: time.Hour},
	&command.BindClaim{Owner: "new", Host: "node"}, &command.DeleteClaim{Owner: "new"})

var planShapes = map[string]planShape{
	"full or draining": func(h *harness, size int) map[string]job {
		for i := range size {
			n := nthSubnet(i, 4)
			n.Draining = i%2 == 0
			if h.ok(&command.CreateSubnet{Subnet: n}); !n.Draining && i < size-1 {
				h.ok(&command.Allocate{Owner: n.Name, Network: "net", Count: 6})
			}
		}
		first := nthSubnet(0, 4).Prefix.Addr().Next()
		h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: "v4-0"}, Fields: []string{"draining"}})
		h.ok(&command.CreateReservation{
			Spec: record.Reservation{Holder: record.Holder{Owner: "other"}, Address: first, Last: addr("10.0.0.6")},
		})
		return map[string]job{
			"allocate": takingOne(command.Allocate{}), "claim": claiming,
			"exact":      takingOne(command.Allocate{Address: nthSubnet(size-1, 4).Prefix.Addr().Next()}),
			"refuse":     refusing("SUBNET_FULL", &command.Allocate{Owner: "new", Network: "net", Count: 7}),
			"first page": listingHeld(query.Filter{Network: "net"}, netip.Addr{}),
			"late page":  listingHeld(query.Filter{Network: "net"}, nthSubnet(size-5, 4).Prefix.Addr()),
		}
	},
	"one for each host": func(h *harness, size int) map[string]job {
		for i := range size {
			n := nthSubnet(i/2, record.Family(4+i%2*2))
			n.HostSelector = slices.Concat(labelled("arch", "arm"), labelled("node", size/2-1-i/2))
			h.ok(&command.CreateSubnet{Subnet: n})
		}
		h.ok(&command.Allocate{Owner: "old", Network: "net", Host: "node", Family: 4})
		h.ok(&command.Allocate{Owner: "older", Network: "net", Host: "node", Family: 6, Count: 5})
		return map[string]job{
			"allocate": takingOne(command.Allocate{Host: "node"}), "claim": claiming,
			"page":    listingHeld(query.Filter{Network: "net"}, netip.Addr{}),
			"repeat":  cycle(&command.Allocate{Owner: "old", Network: "net", Host: "node", Family: 4}),
			"no host": refusing("NO_SUBNET_FOR_HOST", &command.Allocate{Owner: "new", Network: "net"}),
		}
	},
	"other tenants'": func(h *harness, size int) map[string]job {
		for i := range size {
			n := nthSubnet(i, 4)
			if n.Tenant = record.Default; i == size-1 {
				n.Tenant = "red"
			}
			h.ok(&command.CreateSubnet{Subnet: n})
		}
		h.scope = query.Scope{Tenant: "red", Space: record.Public}
		h.ok(&command.Allocate{Owner: "old", Network: "net", Family: 4})
		return map[string]job{
			"allocate": takingOne(command.Allocate{}), "claim": claiming, "repeat": cycle(&command.Allocate{Owner: "old", Network: "net"}),
		}
	},
	"carved": func(h *harness, size int) map[string]job {
		h.ok(&command.CreateBlock{Block: record.Block{
			Meta: record.Meta{Name: "top", Access: record.Access{Shared: true}}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")},
			TenantQuota: big.NewInt(1 << 20),
		}})
		h.scope = query.Scope{Tenant: "red", Space: record.Public}
		for i := range size {
			if n := nthSubnet(i, 4); i%4 == 0 {
				h.ok(&command.CreateBlock{Block: record.Block{Meta: n.Meta, Parent: "top"}, Bits: 28})
			} else {
				h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: n.Meta, Network: "net"}, Block: "top", Bits: 28})
			}
		}
		carve := &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "new"}}, Block: "top", Bits: 28}
		return map[string]job{"carve": cycle(carve, &command.DeleteSubnet{Subnet: record.Ref{Name: "new"}})}
	},
	"labelled": func(h *harness, size int) map[string]job {
		h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "rare", Labels: labelled("tier", "gold")}}})
		for i := range size {
			n := nthSubnet(i, 4)
			h.ok(&command.CreateBlock{Block: record.Block{
				Meta:     record.Meta{Name: n.Name, Labels: slices.Concat(labelled("all", "yes"), labelled("rack", i))},
				Prefixes: []netip.Prefix{n.Prefix},
			}})
			if n.Labels = labelled("from end", (size-1-i)/3); i == size-1 {
				n.Network = "rare"
			}
			h.ok(&command.CreateSubnet{Subnet: n})
		}
		return map[string]job{
			"own":           listingSubnets(query.SubnetFilter{Labels: labelled("from end", 0)}, 3),
			"of a network":  listingSubnets(query.SubnetFilter{Labels: labelled("tier", "gold")}, 1),
			"of a block":    listingSubnets(query.SubnetFilter{Labels: labelled("rack", size-1)}, 1),
			"of all blocks": listingSubnets(query.SubnetFilter{Labels: labelled("all", "yes")}, 10),
			"common, rare":  listingSubnets(query.SubnetFilter{Labels: slices.Concat(labelled("all", "yes"), labelled("from end", 0))}, 3),
		}
	},
	"held": func(h *harness, size int) map[string]job {
		h.subnet("web", "10.0.0.0/8")
		for i := range size / 100 {
			h.ok(&command.Allocate{Owner: "large", Interface: fmt.Sprint(i), Subnet: web, Count: 1000})
		}
		rare := query.Filter{Labels: labelled("rare", 1), InheritLabels: true}
		last := h.ok(&command.Allocate{Owner: "large", Subnet: web, Count: 10, Details: record.Details{Labels: rare.Labels}})
		excluding := func(texts ...string) command.Operation {
			return &command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Exclude: ranges(texts...)}, Fields: []string{"exclude"}}
		}
		return map[string]job{
			"by owner": listingHeld(query.Filter{Owner: "large"}, last.Holdings.Allocations[0].Address),
			"by label": listingHeld(rare, netip.Addr{}),
			"leaks": func(h *harness) {
				if found, _, _ := granted(h.state.In(h.scope)).LeakCandidates(query.Filter{Labels: rare.Labels}, nil); len(found) != 10 {
					h.t.Fatalf("got %v", found)
				}
			},
			"exclude": cycle(excluding("10.128.0.0/9"), excluding()),
			"strand":  refusing("WOULD_STRAND", excluding("10.0.0.9", "10.200.0.0/16")),
		}
	},
}

// build returns a public space with a network "net" and a host "node". If renamed, the network has had another name, so that every
// read of one of its subnets makes a copy, and allocations count those.
func (shape planShape) build(t failer, size int, renamed bool) (*harness, map[string]job) {
	h := newHarness(t)
	h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}}})
	host := slices.Concat(labelled("arch", "arm"), labelled("node", 0), labelled("zone", "a"))
	h.ok(&command.Update[record.Host]{
		Spec: record.Host{Meta: record.Meta{Name: "node", Labels: host}}, OrCreate: true, Fields: []string{"labels"},
	})
	network := record.Network{Meta: record.Meta{Name: "net", Access: record.Access{Shared: true}}}
	if renamed {
		network.Name = "former"
	}
	if h.ok(&command.Create[record.Network]{Spec: network}); renamed {
		h.ok(&command.Rename{Kind: "network", Record: record.Ref{Name: "former"}, NewName: "net"})
	}
	return h, shape(h, size)
}

func TestCostFollowsTheJobAndNotThePlan(t *testing.T) {
	bulky(t)
	for name, shape := range planShapes {
		t.Run(name, func(t *testing.T) {
			small := map[string][2]float64{}
			for _, size := range []int{1000, 10_000} {
				h, jobs := shape.build(t, size, true)
				for name, do := range jobs {
					h.advance(0)
					allocations := testing.AllocsPerRun(10, func() { do(h) })
					cost := [2]float64{allocations, float64(h.executor.spent.total.Work)}
					if was, known := small[name]; known && (cost[0] > 1.5*was[0] || cost[1] > was[1]) {
						t.Errorf("%s: allocations and work go from %v to %v", name, was, cost)
					}
					small[name] = cost
				}
			}
		})
	}
}

func BenchmarkPlanShapes(b *testing.B) {
	for name, shape := range planShapes {
		for _, size := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				h, jobs := shape.build(b, size, false)
				for name, do := range jobs {
					b.Run(name, func(b *testing.B) {
						for b.ReportAllocs(); b.Loop(); {
							do(h)
						}
					})
				}
			})
		}
	}
}

func TestACarvingQuotaCountsWhatAScanOfTheTenantsPrefixesWould(t *testing.T) {
	eachJumbledStep(t, func(c jumble, op command.Operation) {
		c.send("", op)
		b := c.state.Blocks.Named(record.PublicSpace, anyOf(c, "top0", c.name("b", 12), c.name("b", 12)))
		if b == nil {
			return
		}
		var owned []netip.Prefix
		for n := range c.state.Subnets.All() {
			if n.Tenant == "red" {
				owned = append(owned, n.Prefix)
			}
		}
		for other := range c.state.Blocks.All() {
			if other.Tenant == "red" && len(alloc.Merge(b.Prefixes, other.Prefixes)) > 0 {
				owned = append(owned, other.Prefixes...)
			}
		}
		had, more := alloc.Merge(owned, alloc.Merge(owned, b.Prefixes)), []netip.Prefix{c.prefix(2, 5, 7), c.prefix(3, 4)}
		want := fmt.Sprint(alloc.SizeOf(had), alloc.SizeOf(alloc.Merge(append(had, more...), nil)))
		if got := fmt.Sprint(c.state.CarvedFrom(b, "red", more)); got != want {
			t.Fatalf("%s has %s of the tenant's, and %s are added: got %s, want %s", b, had, more, got, want)
		}
	})
}
