package fsm

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

var searchFor = flag.Duration("search.for", 0, "keep searching for costly calls this long (default: a few states)")

// greed draws calls at the limits that the API allows. Each is a function of a number that never repeats.
type greed struct{ drawer }

type call = func(n int) command.Operation

func (g greed) labels() func(int) record.Labels {
	return oneOf(g.drawer,
		func(int) record.Labels { return nil }, func(int) record.Labels { return nil }, func(n int) record.Labels { return heavy(n) },
		func(n int) (tiny record.Labels) {
			for i := range 64 {
				tiny = append(tiny, record.Label{Key: fmt.Sprint(10 + i), Value: fmt.Sprint(n % 10)})
			}
			return tiny
		})
}

func scattered(n int) netip.Addr {
	spread := uint64(n) * 0x9e3779b97f4a7c15
	return addr(fmt.Sprintf("fd00:%x:%x:%x:%x::", spread>>48, spread>>32&0xffff, spread>>16&0xffff, spread&0xffff))
}

func (g greed) subnet(ref record.Ref) func(int) record.Subnet {
	labels, items, d := g.labels(), oneOf(g.drawer, 0, 0, 1024), g.drawer
	like := record.Subnet{
		Strategy: oneOf(d, "next", "lowest", "random"), Network: oneOf(d, "", "n"), Policy: oneOf(d, "", "p"),
		Cooldown: oneOf(d, 0, time.Hour),
		Options:  oneOf(d, nil, &record.Options{SearchDomains: slices.Repeat([]string{strings.Repeat("d", 250)}, 32)}),
	}
	bits := oneOf(d, 96, 112, 128)
	return func(n int) record.Subnet {
		s := like
		s.Meta, s.Prefix = record.Meta{Name: fmt.Sprint("s", n), Labels: labels(n)}, netip.PrefixFrom(scattered(n), bits)
		if ref.Name != "" {
			s.Name, s.Prefix = ref.Name, prefix(map[string]string{"four": "10.0.0.0/8", "six": "2001:db8::/64"}[ref.Name])
		}
		for i, a := 0, s.Prefix.Addr().Next(); i < items && !s.Prefix.IsSingleIP(); i, a = i+1, a.Next().Next() {
			s.Exclude = append(s.Exclude, alloc.Range{First: a, Last: a})
		}
		return s
	}
}

func (g greed) call() call {
	d := g.drawer
	ref, labels, pad := record.Ref{Name: oneOf(d, "four", "six")}, g.labels(), strings.Repeat("o", oneOf(d, 0, 0, 240))
	owners, count := oneOf(d, 1, 1, 1<<30), oneOf[uint16](d, 1, 30, 1024)
	owner := func(n int) string { return fmt.Sprint(pad, n%owners) }
	like := command.Allocate{
		Subnet: ref, Count: count, Contiguous: d.oneIn(6), TTL: oneOf(d, 0, time.Hour), InUseFor: oneOf(d, 0, time.Hour),
	}
	if d.oneIn(4) {
		like.Subnet, like.Network = record.Ref{}, "n"
	}
	allocate := func(n int) command.Operation {
		op := like
		op.Owner, op.Interface, op.Details = owner(n), fmt.Sprint(pad, n), record.Details{Hostname: pad, Labels: labels(n)}
		return &op
	}
	subnet, edited, offsets, quarantine := g.subnet(record.Ref{}), g.subnet(ref), oneOf(d, 1, 1023), oneOf(d, 0, time.Hour)
	fields := oneOf(d, []string{"strategy", "network", "options", "cooldown"}, []string{"exclude", "policy"}, []string{"labels"})
	return oneOf(d, allocate, allocate, allocate, allocate,
		func(n int) command.Operation {
			return &command.Renew{Owner: owner(n), TTL: time.Hour + time.Duration(n)}
		},
		func(n int) command.Operation { return &command.Release{Owner: owner(n), Quarantine: quarantine} },
		func(n int) command.Operation {
			return &command.UpdateAllocation{
				Owner: owner(n), Interface: fmt.Sprint(pad, n/2), Details: record.Details{Labels: labels(n)}, Fields: []string{"labels"},
			}
		},
		func(n int) command.Operation {
			return &command.CreateReservation{
				Spec: record.Reservation{Holder: record.Holder{Owner: fmt.Sprint(pad, n)}, Labels: labels(n)}, Subnet: ref,
			}
		},
		func(n int) command.Operation {
			return &command.CreateClaim{
				Spec: record.Claim{Holder: record.Holder{Owner: fmt.Sprint(pad, n)}, Network: "n",
					Details: record.Details{Labels: labels(n)}}, BindWithin: time.Hour,
			}
		},
		func(n int) command.Operation { return &command.CreateSubnet{Subnet: subnet(n)} },
		func(n int) command.Operation { return &command.CreateSubnet{Subnet: subnet(n)} },
		func(n int) command.Operation {
			return &command.UpdateSubnet{Subnet: ref, Spec: edited(n), Fields: fields}
		},
		func(n int) command.Operation {
			spec := record.Policy{Meta: record.Meta{Name: "p"}, Offsets: everyOtherOffset(offsets + n%2), LastOctets: []byte{0}[:offsets%3]}
			return &command.Update[record.Policy]{Spec: spec, Fields: []string{"offsets", "last_octets"}}
		},
		func(n int) command.Operation {
			b := record.Block{Meta: record.Meta{Name: fmt.Sprint("b", n), Labels: labels(n)}}
			for i := range int(count) {
				b.Prefixes = append(b.Prefixes, netip.PrefixFrom(scattered(n<<10+i), 128))
			}
			return &command.CreateBlock{Block: b}
		},
		func(n int) command.Operation {
			return &command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: fmt.Sprint(n), Labels: labels(n)}}}
		},
		g.liveChange(allocate, subnet, owner),
	)
}

// liveChange draws a call that changes many records at once. Most make what they change, since little else is sure to be there.
func (g greed) liveChange(allocate call, subnet func(int) record.Subnet, owner func(int) string) call {
	d, scope := g.drawer, query.Scope{Tenant: record.Default, Space: record.Default}
	steps, long, parts := oneOf(d, 1, 100), strings.Repeat("n", oneOf(d, 1, 40)), oneOf(d, 1, 8)
	onNew := func(change func(s record.Subnet) []command.Operation) call {
		return func(n int) command.Operation {
			s := subnet(n)
			return transactIn(scope, slices.Insert(change(s), 0, command.Operation(&command.CreateSubnet{Subnet: s}))...)
		}
	}
	split := func(s record.Subnet) command.Operation {
		return &command.SplitSubnet{Subnet: record.Ref{Name: s.Name}, Bits: uint8(s.Prefix.Bits() + parts)}
	}
	return oneOf(d,
		func(n int) command.Operation {
			var ops []command.Operation
			for i := range steps {
				ops = append(ops, allocate(n*steps+i))
			}
			return transactIn(scope, ops...)
		},
		func(int) command.Operation { return &command.Lookup{Address: addr("10.0.0.1")} },
		func(n int) command.Operation {
			return &command.Rename{Kind: "subnet", Record: record.Ref{Prefix: prefix("10.0.0.0/8")}, NewName: fmt.Sprint(long, n)}
		},
		onNew(func(s record.Subnet) []command.Operation { return []command.Operation{split(s)} }),
		onNew(func(s record.Subnet) []command.Operation {
			return []command.Operation{split(s), &command.MergeSubnets{Subnets: []record.Ref{{Name: s.Name}, {Name: s.Name + "-2"}}}}
		}),
		onNew(func(s record.Subnet) []command.Operation {
			out := command.Destination{Block: new("")}
			return []command.Operation{&command.MoveSubnet{Subnet: record.Ref{Name: s.Name}, Destination: out}}
		}),
		func(n int) command.Operation {
			return &command.MoveBlock{Name: "all", Destination: command.Destination{Space: fmt.Sprint(n / 2)}}
		},
		func(n int) command.Operation {
			return &command.TransferAddresses{Owner: owner(n), ToOwner: owner(n) + long}
		},
		func(n int) command.Operation {
			return &command.Renumber{From: record.Ref{Name: "six"}, To: record.Ref{Name: fmt.Sprint("s", n/2)}}
		},
		func(int) command.Operation { return &command.AddFamily{Network: "n"} },
	)
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// worst keeps the greatest of each measure, and what gave it.
type worst map[string]struct {
	value float64
	what  string
}

func (w worst) note(measure string, value float64, what string) {
	if found := w[measure]; value > found.value {
		found.value, found.what = value, what
		w[measure] = found
	}
}

// sendBatch sends commands as a node does: what is deferred goes again, until the replies are too large.
func (h *harness) sendBatch(commands [][]byte, found worst, what string) (logged int, took time.Duration) {
	for replies, window := 0, len(commands); len(commands) > 0 && replies < 8<<20; {
		entry := h.entry(commands[:min(window, len(commands))]...)
		began := time.Now()
		outcomes := must(h.Apply(entry))
		one := time.Since(began)
		logged, took, replies = logged+totalLength(entry.Commands), took+one, replies+totalLength(outcomes)
		found.note("milliseconds for one entry", float64(one.Milliseconds()), what)
		found.note("MiB of outcomes from one entry", float64(totalLength(outcomes))/(1<<20), what)
		if totalLength(outcomes) > command.TenantAllowance.Bytes+2*maxSelectedBytes {
			h.t.Fatalf("%s: one entry gave %d bytes", what, totalLength(outcomes))
		}
		first := slices.IndexFunc(outcomes, func(o []byte) bool { return len(o) < 200 && must(command.DecodeResult(o)).Deferred })
		if first < 0 {
			first = len(outcomes)
		}
		commands, window = commands[first:], 2*first
	}
	return logged, took
}

// The search fails if the heap outgrows what the budget counts, or that the budget. It reports the rest.
func TestNoCallsMakeANodeKeepMoreThanItsBudget(t *testing.T) {
	states := 2
	if testing.Short() {
		states = 1
	}
	const budget = 32 << 20
	found, began := worst{}, time.Now()
	type step struct {
		call
		copies int
	}
	steps := rapid.Custom(func(t *rapid.T) step { return step{greed{drawer{t}}.call(), oneOf(drawer{t}, 1, 32, 1024)} })
	seed := 0
	for ; seed < states || time.Since(began) < *searchFor; seed++ {
		h, n := newHarness(t), 0
		h.voterMemory, h.journal.budget = memoryOverhead+3*budget, 0
		empty := liveHeap()
		h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n"}}})
		h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p"}}})
		h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("fd00::/8")}}})
		h.subnet("four", "10.0.0.0/8")
		h.subnet("six", "2001:db8::/64")
		before := liveHeap()
		for i := range 20 {
			s := steps.Example(seed*20 + i)
			var commands [][]byte
			for size := 0; len(commands) < s.copies && size < 4<<20; n++ {
				commands = append(commands, h.command("", s.call(n)))
				size += len(commands[len(commands)-1])
			}
			what, sent := fmt.Sprintf("seed %d, step %d: %d of %T", seed, i, len(commands), s.call(0)), float64(totalLength(commands))
			logged, took := h.sendBatch(commands, found, what)
			clear(commands)
			h.journal.pages, h.journal.weight, h.executor.encoded, h.executor.runner = nil, 0, codec.Packer{},
				command.Runner{Publish: h.publish}
			heap, use := liveHeap(), h.state.MemoryUse()
			counted := use.Records + use.History + use.Outcomes
			if heap-empty > counted*5/4+1<<20 || use.Records > budget || counted > budget*3/2 {
				t.Fatalf("%s: the heap has %d bytes, and the state %+v", what, heap-empty, use)
			}
			if float64(logged) > 3*sent {
				t.Fatalf("%s: %.0f bytes made %d of log", what, sent, logged)
			}
			found.note("bytes of heap for each byte sent", float64(heap-before)/sent, what)
			found.note("bytes of log for each byte sent", float64(logged)/sent, what)
			found.note("microseconds of Apply for each byte sent", float64(took.Microseconds())/sent, what)
			found.note("heap as a share of the budget", float64(heap-empty)/budget, what)
			before = heap
		}
	}
	for _, measure := range slices.Sorted(maps.Keys(found)) {
		t.Logf("of %d states, the most %s: %.2f (%s)", seed, measure, found[measure].value, found[measure].what)
	}
}
