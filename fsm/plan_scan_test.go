package fsm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// jumble draws a public space of many tiny subnets, which differ in all that the derived tables sort by.
type jumble struct {
	*harness
	*rand.Rand
}

func anyOf[T any](c jumble, values ...T) T { return values[c.IntN(len(values))] }

func (c jumble) name(kind string, of int) string { return fmt.Sprint(kind, c.IntN(of)) }
func (c jumble) network() string                 { return anyOf(c, "n0", "n0", "n0", "n1", "n2") }
func (c jumble) host() string                    { return anyOf(c, "", c.name("h", 4), c.name("h", 4)) }

func (c jumble) ref() record.Ref {
	ref := record.Ref{Name: "none"}
	if all := slices.Collect(c.state.Subnets.All()); all != nil {
		ref.Name = anyOf(c, all...).Name
	}
	return ref
}

func (c jumble) labels(oneIn int) (labels record.Labels) {
	for _, key := range []string{"a", "b", "c"} {
		if c.IntN(oneIn) == 0 {
			labels = append(labels, record.Label{Key: key, Value: c.name("v", 2)})
		}
	}
	return labels
}

func (c jumble) access() record.Access {
	if !c.scope.Admin {
		return record.Access{}
	}
	return anyOf(c, record.Access{}, record.Access{Shared: true}, record.Access{Shared: true}, record.Access{Tenant: "red"})
}

func (c jumble) address() netip.Addr {
	return addr(fmt.Sprintf(anyOf(c, "10.0.0.%d", "10.0.0.%d", "fd00::%x"), c.IntN(256)))
}

func (c jumble) prefix(hostBits ...int) netip.Prefix {
	a := c.address()
	return must(a.Prefix(a.BitLen() - anyOf(c, hostBits...)))
}

// near returns an address that is likely to lie in a subnet.
func (c jumble) near(ref record.Ref) netip.Addr {
	n := c.state.Subnets.Named(record.PublicSpace, ref.Name)
	if n == nil {
		return c.address()
	}
	a := n.Prefix.Addr()
	for range c.IntN(4) {
		a = a.Next()
	}
	return a
}

func (c jumble) subnet(ref record.Ref) record.Subnet {
	a := c.near(ref)
	return record.Subnet{
		Meta: record.Meta{Name: ref.Name, Labels: c.labels(5), Access: c.access()}, Network: c.network(), HostSelector: c.labels(4),
		Priority: anyOf[int32](c, 0, 0, 1, math.MinInt32), Draining: c.IntN(6) == 0, Strategy: anyOf(c, "", "lowest"),
		Cooldown: anyOf(c, 0, time.Minute), Gateway: anyOf(c, a, a, c.address()),
		Exclude: anyOf(c, nil, []alloc.Range{{First: a, Last: a.Next()}}),
		Ranges:  anyOf(c, nil, []alloc.Range{{First: a, Last: a.Next().Next()}}),
	}
}

func (c jumble) operation() command.Operation {
	ref, owner, family := c.ref(), c.name("o", 12), anyOf[record.Family](c, 0, 4, 6)
	block := record.Block{Meta: record.Meta{Name: c.name("b", 12), Labels: c.labels(4), Access: c.access()}}
	switch n, a := c.subnet(ref), c.near(ref); c.IntN(26) {
	case 0, 1, 2, 3:
		n.Name, n.Prefix, n.Gateway, n.Exclude, n.Ranges = c.name("s", 200), c.prefix(2, 3, 3), netip.Addr{}, nil, nil
		return &command.CreateSubnet{Subnet: n}
	case 4, 5, 6, 7:
		field := anyOf(c, "network", "priority", "host_selector", "draining", "labels", "exclude", "exclude", "ranges", "gateway", "shared")
		return &command.UpdateSubnet{Subnet: ref, Spec: n, Fields: []string{field}}
	case 8:
		return anyOf[command.Operation](c, &command.DeleteSubnet{Subnet: ref}, &command.DeleteClaim{Owner: owner})
	case 9, 10:
		block.Prefixes = []netip.Prefix{c.prefix(3, 4, 5, 6), c.prefix(3, 4)}[:1+c.IntN(2)]
		return &command.CreateBlock{Block: block}
	case 11:
		return &command.DeleteBlock{Name: block.Name, KeepContents: c.format > 1 && len(block.Labels) > 0}
	case 12:
		spec := record.Network{Meta: record.Meta{Name: c.network(), Labels: c.labels(4)}}
		return &command.Update[record.Network]{Spec: spec, Fields: []string{"labels"}}
	case 13, 14, 15:
		return &command.Release{Owner: owner}
	case 16:
		return &command.CreateClaim{
			Spec: record.Claim{
				Holder: record.Holder{Owner: owner}, Network: c.network(), Family: family, Count: anyOf[uint16](c, 1, 3, 20),
			},
			BindWithin: time.Minute,
		}
	case 17:
		for claim := range c.state.Claims.All() {
			if claim.Tenant == c.scope.Tenant && claim.Pending() {
				owner = claim.Owner
			}
		}
		return &command.BindClaim{Owner: owner, Host: c.name("h", 4)}
	case 18:
		return &command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: owner}, Address: a}}
	case 19:
		if c.format > 1 {
			ranged := &command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: owner}, Address: a, Last: a.Next()}}
			return anyOf[command.Operation](c, ranged, ranged, ranged, ranged,
				&command.Rename{Kind: "network", Record: record.Ref{Name: c.name("n", 4)}, NewName: c.name("n", 4)},
				&command.Rename{Kind: "block", Record: record.Ref{Name: block.Name}, NewName: c.name("b", 12)})
		}
		fallthrough
	case 20:
		return &command.Allocate{Owner: owner, Network: c.network(), Host: c.host(), Address: a}
	case 21, 22:
		return &command.Allocate{
			Owner: owner, Network: c.network(), Host: c.host(), Family: family, Count: anyOf[uint16](c, 1, 1, 3),
			Contiguous: c.IntN(4) == 0,
		}
	default:
		return &command.Allocate{
			Owner: fmt.Sprint("new", c.ids), Network: c.network(), Host: c.host(), Family: family, Count: anyOf[uint16](c, 1, 1, 5),
			TTL: time.Minute, Details: record.Details{Labels: c.labels(2)},
		}
	}
}

// eachJumbledStep calls step with random operations, which it must send. Meanwhile the state is forked, restored and reopened.
func eachJumbledStep(t *testing.T, step func(jumble, command.Operation)) {
	for seed := range uint64(12) {
		c := jumble{newHarness(t), rand.New(rand.NewPCG(seed, 0))}
		admin := query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
		c.format, c.scope = 1+seed%2, admin
		shared := record.Access{Shared: true}
		c.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}}})
		for i, p := range []string{"10.0.0.0/24", "fd00::/120"} {
			c.ok(&command.CreateBlock{Block: record.Block{
				Meta: record.Meta{Name: fmt.Sprint("top", i), Access: shared}, Prefixes: []netip.Prefix{prefix(p)},
				TenantQuota: alloc.Size(c.prefix(7)),
			}})
		}
		for i := range 3 {
			c.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: fmt.Sprint("n", i), Access: shared}}})
		}
		for i := range 4 {
			c.ok(&command.Update[record.Host]{
				Spec:     record.Host{Meta: record.Meta{Name: fmt.Sprint("h", i), Labels: c.labels(1)}},
				OrCreate: true, Fields: []string{"labels"},
			})
		}
		for i := range 800 {
			red := query.Scope{Tenant: "red", Space: record.Public}
			c.scope = anyOf(c, admin, admin, admin, red, red, query.Scope{Tenant: "blue", Space: record.Public})
			if c.format > 1 && c.IntN(8) == 0 {
				in := []string{record.Public}
				c.scope = red
				c.scope.Limits = anyOf(c, record.NewLimits(in, nil, []string{"n0"}, nil, nil),
					record.NewLimits(in, nil, nil, []string{"top0"}, nil),
					record.NewLimits(in, []string{c.ref().Name, c.ref().Name, c.ref().Name}, nil, nil, nil))
			}
			c.advance(time.Second)
			step(c, c.operation())
			switch {
			case i == 600 && seed%4 == 1:
				c.reopen(c.Freeze(), query.Reopening{}, nil)
				c.scope = admin
				c.ok(&command.Resume{})
			case i%100 == 99:
				checkDerived(t, c.Freeze())
			case c.IntN(150) == 0:
				c.restart()
			case c.IntN(4) == 0:
				c.Freeze()
			}
		}
	}
}

// scanForAddresses returns what a new owner gets, by trying every subnet of the network in its turn, or "" for a refusal.
func scanForAddresses(v *query.View, op *command.Allocate) string {
	var host record.Labels
	if op.Host != "" {
		host = v.Hosts.Named(0, op.Host).Labels
	}
	var got []netip.Addr
	for _, family := range []record.Family{4, 6} {
		usable := slices.Collect(seq.Filter(v.SubnetsOn(v.SpaceID, op.Network), func(n *state.Subnet) bool {
			return v.MayUse(n) && family.Includes(n.Prefix.Addr()) && op.Family.Includes(n.Prefix.Addr())
		}))
		goal, pools := len(got)+int(op.Count), map[*state.Subnet]*alloc.Pool{}
		for level := alloc.Clear; level <= alloc.Known; level++ {
			for _, n := range usable {
				if level == alloc.Clear {
					pools[n] = n.Pool.Clone()
				}
				for last := n.Last; len(got) < goal && !n.Draining && host.Match(n.HostSelector); got = append(got, last) {
					var found bool
					if last, found = pools[n].PickAt(level, n.Doubts, n.Picker, alloc.Hint{Last: last}, 1); !found {
						break
					}
					pools[n].Take(last)
				}
			}
			if level == alloc.Clear {
				slices.Reverse(usable)
			}
		}
		if len(usable) > 0 && len(got) < goal {
			return ""
		}
	}
	slices.SortFunc(got, netip.Addr.Compare)
	return strings.Trim(fmt.Sprint(got), "[]")
}

func TestANetworkGivesWhatAScanOfItsSubnetsWould(t *testing.T) {
	var given int
	eachJumbledStep(t, func(c jumble, op command.Operation) {
		if c.IntN(20) == 0 {
			checkRollback(t, c.harness, must(command.Decode(c.command("", op), c.format)), c.entry().Wall)
		}
		request, ok := op.(*command.Allocate)
		if !ok || !strings.HasPrefix(request.Owner, "new") {
			c.send("", op)
			return
		}
		want := scanForAddresses(granted(c.state.In(c.scope)), request)
		if result := c.send("", op); addressesOf(result.Holdings) != want {
			t.Fatalf("%+v as %+v: got %q and %v, want %q", op, c.scope, addressesOf(result.Holdings), result.Err, want)
		}
		given += min(len(want), 1)
	})
	if given < 200 {
		t.Errorf("only %d requests were granted", given)
	}
}

func TestPagesByNetworkAndLabelHaveWhatAScanFinds(t *testing.T) {
	eachJumbledStep(t, func(c jumble, op command.Operation) {
		c.send("", op)
		v := granted(c.state.In(c.scope))
		after, within := anyOf(c, netip.Addr{}, c.address()), anyOf(c, netip.Prefix{}, netip.Prefix{}, c.prefix(1, 6))
		f := query.SubnetFilter{Labels: c.labels(2), Network: anyOf(c, "", c.network()), OwnLabels: c.IntN(3) == 0, Within: within}
		page, _, err := v.ListSubnets(f, after, 1000)
		if err != nil {
			return
		}
		all, _, _ := v.ListSubnets(query.SubnetFilter{Within: within}, after, 1000)
		all = slices.DeleteFunc(all, func(n query.SubnetStatus) bool {
			return f.Network != "" && n.Network != f.Network ||
				!n.Labels.Match(f.Labels) && (f.OwnLabels || !v.SubnetLineage(n.Subnet).Match(n.Labels, f.Labels))
		})
		if !slices.EqualFunc(page, all, func(a, b query.SubnetStatus) bool { return a.Name == b.Name }) {
			t.Fatalf("%+v after %s: got %v, want %v", f, after, page, all)
		}
		alike := query.Filter{Network: f.Network, Within: within, Labels: f.Labels, InheritLabels: !f.OwnLabels}
		got, _, _ := v.ListAllocations(alike, after, 1000)
		held, _, _ := v.ListAllocations(query.Filter{Within: within}, after, 1000)
		want := slices.DeleteFunc(strings.Fields(addressesOf(held)), func(a string) bool {
			own := v.AllocationAt(v.SpaceID, addr(a)).Labels
			return f.Network != "" && v.SubnetContaining(v.SpaceID, addr(a)).Network != f.Network ||
				!own.Match(f.Labels) && (f.OwnLabels || !v.AddressLineages()(addr(a)).Match(own, f.Labels))
		})
		if addressesOf(got) != strings.Join(want, " ") {
			t.Fatalf("%+v after %s: got %s, want %s", f, after, addressesOf(got), want)
		}
	})
}
