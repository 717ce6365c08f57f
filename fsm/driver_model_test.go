package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"
)

// driverWorld is a machine with a driver that is correct, but fails often.
type driverWorld struct {
	*harness
	*rand.Rand
	// holds is the driver's record, by key.
	holds map[string]netip.Prefix
}

func (w *driverWorld) oneOf(names ...string) string { return names[w.IntN(len(names))] }

func (w *driverWorld) operation() Operation {
	owner, name := w.oneOf("a", "b", "c", "d", "e"), w.oneOf("x", "y", "z")
	address := netip.AddrFrom4([4]byte{10, 0, 0, byte(w.IntN(16))})
	carved := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 1, 0, byte(16 * w.IntN(4))}), 28)
	choices := []Operation{
		&Allocate{Subnet: far, Owner: owner, Count: uint16(1 + w.IntN(3)), TTL: time.Duration(w.IntN(2)) * time.Minute},
		&Allocate{Network: "lan", Owner: owner, Count: uint16(1 + w.IntN(3))},
		&Allocate{Address: address, Owner: owner, AllowGateway: true},
		&Allocate{Subnet: Ref{Name: name}, Owner: owner, InUseFor: time.Minute},
		&Release{Owner: owner},
		&Release{Owner: owner, Quarantine: time.Minute},
		&Release{Address: address, EndCooling: true},
		&CreateClaim{Spec: Claim{Holder: Holder{Owner: owner}, Network: "lan"}, BindWithin: time.Minute},
		&BindClaim{Owner: owner, Host: "h"},
		&CreateReservation{Spec: Reservation{Holder: Holder{Owner: owner}}, Subnet: far},
		&DeleteReservation{Address: address},
		&UpdateSubnet{Subnet: far, Spec: Subnet{Cooldown: time.Duration(w.IntN(2)) * time.Minute, Draining: w.IntN(4) == 0}, Fields: []string{"cooldown", "draining"}},
		&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: name}}, Block: "all", Bits: 28},
		&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: name}, Prefix: carved}},
		&DeleteSubnet{Subnet: Ref{Name: name}},
		&CreateBlock{Block: Block{Meta: Meta{Name: name}, Parent: "all"}, Bits: 27},
		&DeleteBlock{Name: name},
	}
	return choices[w.IntN(len(choices))]
}

func (w *driverWorld) allocate(a Ask) Reply {
	if p, known := w.holds[a.Key]; known {
		return Reply{Prefix: p}
	}
	for _, i := range w.Perm(16) {
		p, bytes := a.Want.Exact, a.Want.Within[0].Addr().As4()
		if bytes[3] += byte(i << (32 - a.Want.Bits)); !p.IsValid() {
			p = netip.PrefixFrom(netip.AddrFrom4(bytes), int(a.Want.Bits))
		}
		if a.Want.Within[0].Contains(p.Addr()) && !slices.ContainsFunc(slices.Collect(maps.Values(w.holds)), p.Overlaps) {
			w.holds[a.Key] = p
			return Reply{Prefix: p}
		}
	}
	return Reply{Refusal: refuse(Exhausted, "SUBNET_FULL", "full")}
}

// serve asks an intent's questions. Unless it commits, it is a leader that dies first.
func (w *driverWorld) serve(in *Intent, commit bool) {
	answer := &Answer{Intent: in.ID}
	for _, a := range in.Asks {
		if a.Reply != nil {
			continue
		}
		reply := Reply{Refusal: refuse(Unavailable, "DRIVER_UNAVAILABLE", "silence"), Doubt: true}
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
	for _, g := range w.Freeze().Releases("far", "", 3) {
		if delete(w.holds, g.Key); commit {
			w.ok(&Released{Driver: "far", Keys: []string{g.Key}})
		}
	}
}

func (w *driverWorld) check() {
	s := w.Freeze()
	uses := map[Use]bool{}
	for u := range s.Uses("far") {
		if uses[u] = true; w.holds[u.Key] != u.Prefix {
			w.t.Fatalf("%s is in use under %q, where the driver has %s", u.Lot, u.Key, w.holds[u.Key])
		}
	}
	if held := s.UsageOf("far").Held; held != len(uses) {
		w.t.Fatalf("%d uses have %d grants", len(uses), held)
	}
	for g := range s.grantsReleasing.all() {
		// Once the driver has let go, another key may have the lot before the release is confirmed.
		if p, held := w.holds[g.Key]; held && (s.inUse(&Grant{Lot: Lot{Prefix: p, Subnet: g.Subnet}, Space: g.Space, Block: g.Block}) ||
			first(s.restsIn(g.Space, p)) != nil && g.Subnet) {
			w.t.Fatalf("%s is in use, and is being released", p)
		}
	}
	keys := s.Keys("far")
	for key, p := range w.holds {
		if _, known := keys[key]; !known {
			w.t.Fatalf("%s has leaked under %q", p, key)
		}
	}
	n := s.subnetContaining(w.view().space, addr("10.0.0.0"))
	for a := n.Prefix.Addr(); n.Prefix.Contains(a); a = a.Next() {
		if n.pool.Taken(a) != s.occupied(n.Space, a) {
			w.t.Fatalf("the pool is wrong about %s", a)
		}
	}
}

func TestGrantsFollowUsesThroughFailuresAndRestarts(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &driverWorld{harness: newHarness(t), Rand: rand.New(rand.NewPCG(seed, 0)), holds: map[string]netip.Prefix{}}
			w.driver("far")
			w.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "lan"}}})
			w.ok(&Update[Host, *Host]{Spec: Host{Meta: Meta{Name: "h"}}, OrCreate: true})
			for i, name := range []string{"far", "next"} {
				spec := Subnet{Meta: Meta{Name: name}, Prefix: prefix(fmt.Sprintf("10.0.0.%d/29", 8*i)), Network: "lan", Driver: "far"}
				w.ok(&CreateSubnet{Subnet: spec, DefaultGateway: true, MaySetDriver: true})
			}
			w.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("10.1.0.0/26")}, Driver: "far"}, MaySetDriver: true})
			for range 400 {
				open, _, _ := w.Freeze().Errands()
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
