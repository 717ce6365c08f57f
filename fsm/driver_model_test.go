package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// driverWorld is a machine with a driver that is correct, but fails often.
type driverWorld struct {
	*harness
	*rand.Rand
	// holds is the driver's record, by key.
	holds map[string]netip.Prefix
}

func (w *driverWorld) oneOf(names ...string) string { return names[w.IntN(len(names))] }

func (w *driverWorld) operation() command.Operation {
	owner, name := w.oneOf("a", "b", "c", "d", "e"), w.oneOf("x", "y", "z")
	address := netip.AddrFrom4([4]byte{10, 0, 0, byte(w.IntN(16))})
	carved := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 1, 0, byte(16 * w.IntN(4))}), 28)
	choices := []command.Operation{
		&command.Allocate{Subnet: far, Owner: owner, Count: uint16(1 + w.IntN(3)), TTL: time.Duration(w.IntN(2)) * time.Minute},
		&command.Allocate{Network: "lan", Owner: owner, Count: uint16(1 + w.IntN(3))},
		&command.Allocate{Address: address, Owner: owner, AllowGateway: true},
		&command.Allocate{Subnet: record.Ref{Name: name}, Owner: owner, InUseFor: time.Minute},
		&command.Release{Owner: owner},
		&command.Release{Owner: owner, Quarantine: time.Minute},
		&command.Release{Address: address, EndCooling: true},
		&command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: owner}, Network: "lan"}, BindWithin: time.Minute},
		&command.BindClaim{Owner: owner, Host: "h"},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: owner}}, Subnet: far},
		&command.DeleteReservation{Address: address},
		&command.UpdateSubnet{
			Subnet: far, Spec: record.Subnet{Cooldown: time.Duration(w.IntN(2)) * time.Minute, Draining: w.IntN(4) == 0},
			Fields: []string{"cooldown", "draining"},
		},
		&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}}, Block: "all", Bits: 28},
		&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: carved}},
		&command.DeleteSubnet{Subnet: record.Ref{Name: name}},
		&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: name}, Parent: "all"}, Bits: 27},
		&command.DeleteBlock{Name: name},
	}
	return choices[w.IntN(len(choices))]
}

func (w *driverWorld) allocate(a record.DriverCall) record.DriverReply {
	if p, known := w.holds[a.Key]; known {
		return record.DriverReply{Prefix: p}
	}
	for _, i := range w.Perm(16) {
		p, bytes := a.Request.Exact, a.Request.Within[0].Addr().As4()
		if bytes[3] += byte(i << (32 - a.Request.Bits)); !p.IsValid() {
			p = netip.PrefixFrom(netip.AddrFrom4(bytes), int(a.Request.Bits))
		}
		if a.Request.Within[0].Contains(p.Addr()) && !slices.ContainsFunc(slices.Collect(maps.Values(w.holds)), p.Overlaps) {
			w.holds[a.Key] = p
			return record.DriverReply{Prefix: p}
		}
	}
	return record.DriverReply{Refusal: record.Exhausted.Errorf(record.ReasonSubnetFull, "full")}
}

// serve asks an intent's questions. Unless it commits, it is a leader that dies first.
func (w *driverWorld) serve(in *record.Intent, commit bool) {
	answer := &command.Answer{Intent: in.ID}
	for _, a := range in.Calls {
		if a.Reply != nil {
			continue
		}
		reply := record.DriverReply{Refusal: record.Unavailable.Errorf(record.ReasonDriverUnavailable, "silence"), InDoubt: true}
		if luck := w.IntN(10); luck == 1 {
			w.allocate(a)
		} else if luck > 1 {
			reply = w.allocate(a)
		}
		answer.Replies = append(answer.Replies, reply)
	}
	if commit {
		must(w.Apply(w.entry(answer.Command().Encode())))
	}
}

func (w *driverWorld) release(commit bool) {
	for _, g := range w.Freeze().PendingReleases("far", "", 3) {
		if delete(w.holds, g.Key); commit {
			w.ok(&command.Released{Driver: "far", Keys: []string{g.Key}})
		}
	}
}

func (w *driverWorld) check() {
	s := w.Freeze()
	uses := map[record.RangeInUse]bool{}
	for u := range s.RangesInUse("far") {
		if uses[u] = true; w.holds[u.Key] != u.Prefix {
			w.t.Fatalf("%s is in use under %q, where the driver has %s", u.GrantedRange, u.Key, w.holds[u.Key])
		}
	}
	if held := s.DriverUsageOf("far").Held; held != len(uses) {
		w.t.Fatalf("%d uses have %d grants", len(uses), held)
	}
	for g := range s.GrantsReleasing.All() {
		// Once the driver has let go, another key may have the range before the release is confirmed.
		if p, held := w.holds[g.Key]; held && (s.RangeIsInUse(&record.Grant{
			GrantedRange: record.GrantedRange{Prefix: p, Subnet: g.Subnet}, Space: g.Space, Block: g.Block,
		}) ||
			seq.First(s.CooldownsIn(g.Space, p)) != nil && g.Subnet) {
			w.t.Fatalf("%s is in use, and is being released", p)
		}
	}
	keys := s.GrantKeys("far")
	for key, p := range w.holds {
		if _, known := keys[key]; !known {
			w.t.Fatalf("%s has leaked under %q", p, key)
		}
	}
	n := s.SubnetContaining(w.view().SpaceID, addr("10.0.0.0"))
	for a := n.Prefix.Addr(); n.Prefix.Contains(a); a = a.Next() {
		if n.Pool.Taken(a) != s.Occupied(n.Space, a) {
			w.t.Fatalf("the pool is wrong about %s", a)
		}
	}
}

func TestGrantsFollowUsesThroughFailuresAndRestarts(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &driverWorld{harness: newHarness(t), Rand: rand.New(rand.NewPCG(seed, 0)), holds: map[string]netip.Prefix{}}
			w.driver("far")
			w.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
			w.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true})
			for i, name := range []string{"far", "next"} {
				spec := record.Subnet{
					Meta: record.Meta{Name: name}, Prefix: prefix(fmt.Sprintf("10.0.0.%d/29", 8*i)), Network: "lan", Driver: "far",
				}
				w.ok(&command.CreateSubnet{Subnet: spec, DefaultGateway: true, MaySetDriver: true})
			}
			w.ok(&command.CreateBlock{
				Block:        record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("10.1.0.0/26")}, Driver: "far"},
				MaySetDriver: true,
			})
			for range 400 {
				open, _, _ := w.Freeze().PendingDriverWork()
				switch step := w.IntN(20); {
				case step < 6 && len(open) > 0:
					w.serve(open[w.IntN(len(open))], step > 0)
				case step < 15:
					w.send("", w.operation())
				case step < 18:
					w.release(step > 15)
				case step == 18:
					w.advance(25 * time.Second)
				default:
					before := w.Freeze().Hash()
					if w.restart(); w.Freeze().Hash() != before {
						t.Fatal("a restart changed the hash")
					}
				}
				w.check()
			}
		})
	}
}
