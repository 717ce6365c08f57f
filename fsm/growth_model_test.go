package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// growthRun is a cluster with growth rules, and the driver "far" that it grows from.
type growthRun struct {
	*harness
	random *rand.Rand
	// held is what the driver holds, by key.
	held map[string]netip.Prefix
	// done counts the kinds of operation that have changed something.
	done map[string]int
}

func (r *growthRun) oneOf(names ...string) string { return names[r.random.IntN(len(names))] }

// answer grants a random free prefix, and now and then says nothing of it.
func (r *growthRun) answer(in *record.Intent) *command.Answer {
	op := &command.Answer{Intent: in.ID}
	for _, call := range in.Calls {
		if call.Reply != nil {
			continue
		}
		p := call.Request.Exact
		if !p.IsValid() {
			p = must(netip.AddrFrom4([4]byte{10, 0, byte(r.random.IntN(2)), byte(r.random.IntN(256))}).Prefix(int(call.Request.Bits)))
		}
		reply := "full"
		if !slices.ContainsFunc(slices.Collect(maps.Values(r.held)), p.Overlaps) {
			r.held[call.Key], reply = p, r.oneOf(p.String(), p.String(), p.String(), "silence")
		}
		op.Replies = append(op.Replies, grants(new(command.Result), reply).Replies...)
	}
	return op
}

func (r *growthRun) draw() command.Operation {
	short, idle := r.Freeze().SurveyGrowth()
	owner, host, subnet := r.oneOf("a", "b", "c", "d", "e"), r.oneOf("h1", "h2", "h3"), r.oneOf("s1", "s2")
	switch n := r.random.IntN(20); {
	case n < 5 && !r.state.Intents.Empty():
		return r.answer(r.state.Intents.Min())
	case n < 7 && len(short) > 0:
		return &command.Grow{For: short[r.random.IntN(len(short))]}
	case n < 10 && len(idle) > 0:
		p := idle[r.random.IntN(len(idle))]
		return &command.Shrink{For: p.For, Prefix: p.Prefix}
	case n < 13:
		return &command.Allocate{Network: r.oneOf("lan", "pods"), Owner: owner, Host: host, Count: uint16(1 + r.random.IntN(9))}
	case n < 16:
		return &command.Release{Owner: owner}
	}
	others := []command.Operation{
		carveOf(subnet, r.oneOf("site", "rack"), uint8(26+r.random.IntN(3))), dropOf(subnet), hostOf(host),
		&command.Delete[record.Host]{Name: host}, renaming("host", host, r.oneOf("h1", "h2", "h3")), r.undoOfLast(),
	}
	return others[r.random.IntN(len(others))]
}

func (r *growthRun) step() {
	op, before := r.draw(), r.Revision()
	checkRollback(r.t, r.harness, must(command.Decode(r.command("", op), record.CommandFormat)), r.entry().Wall)
	r.now += 10 * time.Second
	if result := r.send("", op); result.Err == nil && len(r.LastChanges()) > 0 && r.Revision() > before {
		r.done[fmt.Sprintf("%T", op)]++
	}
	if shrink, ok := op.(*command.Shrink); ok && r.Revision() > before && r.state.RuleOf(shrink.For).Short() &&
		slices.ContainsFunc(r.LastChanges(), func(c record.Change) bool { return c.Operation == record.Grow }) {
		r.t.Fatalf("%+v must grow again", shrink)
	}
	for _, g := range r.Freeze().PendingReleases("far", "", 100) {
		delete(r.held, g.Key)
		r.ok(&command.Released{Driver: "far", Keys: []string{g.Key}})
	}
}

// check holds the plan against what the driver holds.
func (r *growthRun) check() {
	s := r.Freeze()
	checkDerived(r.t, s)
	keys := s.GrantKeys("far")
	var inUse []netip.Prefix
	for u := range s.RangesInUse("far") {
		if inUse = append(inUse, u.Prefix); r.held[u.Key] != u.Prefix {
			r.t.Fatalf("%+v is in use, and the driver holds %v", u, r.held)
		}
		delete(keys, u.Key)
	}
	for key, p := range r.held {
		if used, known := keys[key]; used || !known && !slices.Contains(inUse, p) {
			r.t.Fatalf("%s has leaked", p)
		}
	}
	for n := range s.Subnets.All() {
		if len(alloc.Merge([]netip.Prefix{n.Prefix}, inUse)) > 0 {
			r.t.Fatalf("%s lies outside the grants %v", n, inUse)
		}
	}
	if rack := s.Blocks.Named(r.view().SpaceID, "rack"); len(rack.Grown) > int(rack.Growth.Max) {
		r.t.Fatalf("%s has grown %v", rack, rack.Grown)
	}
}

func TestRandomGrowthKeepsThePlanSoundAndLeaksNothing(t *testing.T) {
	done := map[string]int{}
	for seed := range uint64(4) {
		r := &growthRun{harness: newHarness(t), random: rand.New(rand.NewPCG(seed, 0)), held: map[string]netip.Prefix{}, done: done}
		r.scope.Admin = true
		r.driver("far")
		r.ok(blockUnder("world", "10.0.0.0/23", "far"))
		pending := r.ok(growingBlock("site", record.Growth{From: "world", Bits: 27, KeepFree: record.Amount{Count: 16 * seed}}))
		r.held[r.state.Intents.Min().Calls[0].Key] = prefix("10.0.0.0/27")
		r.ok(grants(pending, "10.0.0.0/27"))
		r.ok(growingBlock("rack", record.Growth{From: "site", Bits: 28, Max: 3}))
		r.ok(growingNetwork("lan", record.NetworkGrowth{
			Growth:   record.Growth{From: r.oneOf("site", "world"), Bits: 29, KeepFree: record.Amount{Count: 2 * seed}},
			Cooldown: time.Minute,
		}))
		r.ok(growingNetwork("pods", record.NetworkGrowth{
			Growth: record.Growth{From: "rack", Bits: 29, KeepFree: record.Amount{Count: seed}}, PerHost: true,
		}))
		r.ok(hostOf("h1"))
		r.ok(hostOf("h2"))
		for range 150 {
			r.step()
			r.check()
		}
	}
	for _, kind := range []string{"Grow", "Shrink", "Answer", "Allocate", "Undo", "Rename"} {
		if done["*command."+kind] == 0 {
			t.Errorf("no %s changed anything, among %v", kind, done)
		}
	}
}
