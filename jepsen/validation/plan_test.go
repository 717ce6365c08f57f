package validation

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/allot-ipam/allot/jepsen/history"
)

const (
	overlapping, carves, counted = "subnets never overlap", "carves hold", "plan usage adds up"
	whole, placed                = "grants are whole", "holders keep their place"
)

// A planScript writes a history of the plan by hand. Each change takes the next
// revision. It begins with subnet a, 10.0.0.0/29, in block 10.0.0.0/26, and with
// subnet six. Owner x holds an address in each.
type planScript struct {
	ops      []*history.Op
	final    []*history.PlanCall
	revision uint64
	a, six   history.Version
	x        []history.Placement
}

func newPlanScript() *planScript {
	s := &planScript{}
	s.a, s.six = s.carve("a", "10.0.0.0/29"), s.carve("six", "fd00::/126")
	s.x = s.grant("x", "10.0.0.5", "fd00::1")
	return s
}

func (s *planScript) add(changed bool, call history.PlanCall) {
	if changed {
		s.revision++
	}
	s.ops = append(s.ops, &history.Op{
		ID: uint64(len(s.ops) + 1), Write: call.Verb < history.ListSubnets, Changed: changed, Revision: s.revision, Detail: &call,
	})
}

func (s *planScript) last() planCall {
	op := s.ops[len(s.ops)-1]
	return planCall{op, op.Detail.(*history.PlanCall)}
}

func (s *planScript) shape(verb history.PlanVerb, name, cidr string) history.Version {
	v := history.Version{Name: name, Prefix: netip.MustParsePrefix(cidr), Revision: s.revision + 1}
	s.add(true, history.PlanCall{Verb: verb, Name: name, Bits: v.Prefix.Bits(), Subnets: []history.Version{v}})
	return v
}

func (s *planScript) carve(name, cidr string) history.Version {
	return s.shape(history.Carve, name, cidr)
}
func (s *planScript) resize(name, cidr string) history.Version {
	return s.shape(history.Resize, name, cidr)
}

func (s *planScript) carveAgain(v history.Version) {
	s.add(false, history.PlanCall{Verb: history.Carve, Name: v.Name, Bits: v.Prefix.Bits(), Subnets: []history.Version{v}})
}

func (s *planScript) remove(v history.Version) {
	s.add(true, history.PlanCall{Verb: history.Delete, Name: v.Name, Subnets: []history.Version{v}})
}

// grant asks for one address of each family, and gets the given ones.
func (s *planScript) grant(owner string, addresses ...string) (held []history.Placement) {
	for _, text := range addresses {
		h := history.Placement{Subnet: "a", Holding: history.Holding{
			Address: netip.MustParseAddr(text), Owner: owner, Revision: s.revision + 1, Request: uint64(len(s.ops) + 1),
		}}
		if h.Address.Is6() {
			h.Subnet = "six"
		}
		held = append(held, h)
	}
	s.add(true, history.PlanCall{Verb: history.Grant, Name: owner, Want: [2]int{1, 1}, Holdings: held})
	return held
}

func (s *planScript) revoke(held ...history.Placement) {
	s.add(true, history.PlanCall{Verb: history.Revoke, Name: held[0].Owner, Holdings: held})
}

func (s *planScript) listHoldings(held ...history.Placement) {
	s.add(false, history.PlanCall{Verb: history.ListHoldings, Holdings: held})
}

// listSubnets shows one holder in each of a and six.
func (s *planScript) listSubnets(subnets ...history.Version) {
	usage := map[string]history.Usage{"a": {Total: 6, Taken: 1, Free: 5}, "six": {Total: 3, Taken: 1, Free: 2}, "b": {Total: 2, Free: 2}}
	s.add(false, history.PlanCall{Verb: history.ListSubnets, Subnets: subnets, Usage: usage})
}

func (s *planScript) getBlock(total, carved, free int) {
	usage := map[string]history.Usage{"block": {Total: total, Taken: carved, Free: free}}
	s.add(false, history.PlanCall{Verb: history.GetBlock, Block: netip.MustParsePrefix("10.0.0.0/26"), Usage: usage})
}

// answer gives the last operation another outcome. Its revision stays spent.
func (s *planScript) answer(outcome history.Outcome) {
	c := s.last()
	c.Outcome, c.Changed, c.Subnets, c.Holdings, c.Error = outcome, false, nil, nil, &history.Error{Code: "unavailable"}
}

// atTheEnd turns the last operation into a node's final reading.
func (s *planScript) atTheEnd() {
	s.final, s.ops = append(s.final, s.last().PlanCall), s.ops[:len(s.ops)-1]
}

func (s *planScript) failures() (names []string) {
	h := &history.History{Final: []history.Replica{{Revision: s.revision, Plan: s.final}}}
	for _, op := range s.ops {
		h.Ops = append(h.Ops, *op)
	}
	for _, check := range Validate(h, Config{}) {
		if check.Unsafe() && slices.Contains([]string{overlapping, carves, counted, whole, placed}, check.Name) {
			names = append(names, check.Name)
		}
	}
	return names
}

func TestGoodPlansPass(t *testing.T) {
	for name, write := range map[string]func(*planScript){
		"everything is read": func(s *planScript) {
			s.carveAgain(s.a)
			s.listSubnets(s.a, s.six)
			s.listHoldings(s.x...)
			s.getBlock(64, 8, 56)
		},
		"a subnet grows around its holder": func(s *planScript) { s.resize("a", "10.0.0.0/28"); s.listHoldings(s.x...) },
		"a shrink makes room": func(s *planScript) {
			s.revoke(s.x...)
			s.resize("a", "10.0.0.0/30")
			s.carve("b", "10.0.0.4/30")
		},
		"an open release and an open delete make room": func(s *planScript) {
			s.revoke(s.x...)
			s.answer(history.Unknown)
			s.remove(s.a)
			s.answer(history.Unknown)
			s.carve("b", "10.0.0.0/30")
			s.listHoldings()
		},
		"an open carve shows only in the usage": func(s *planScript) {
			s.listSubnets(s.a, s.six)
			s.carve("b", "10.0.0.8/30")
			s.answer(history.Unknown)
			s.getBlock(64, 12, 52)
		},
		"an open grant lands whole": func(s *planScript) {
			y := s.grant("y", "10.0.0.6", "fd00::2")
			s.answer(history.Unknown)
			s.listHoldings(slices.Concat(s.x, y)...)
		},
	} {
		s := newPlanScript()
		write(s)
		if failed := s.failures(); len(failed) > 0 {
			t.Errorf("%s: failed %q", name, failed)
		}
	}
}

func TestBadPlansFail(t *testing.T) {
	for _, c := range []struct {
		name, caughtBy string
		write          func(s *planScript)
	}{
		{"a carve over a subnet", overlapping, func(s *planScript) { s.carve("b", "10.0.0.4/30") }},
		{"an overlap that no listing saw", overlapping, func(s *planScript) { s.remove(s.carve("b", "10.0.0.4/30")) }},
		{"growth over a neighbour", overlapping, func(s *planScript) { s.carve("b", "10.0.0.8/30"); s.resize("a", "10.0.0.0/28") }},
		{"an open delete with no revision left for it", overlapping, func(s *planScript) {
			s.remove(s.a)
			s.answer(history.Unknown)
			s.revision--
			s.carve("b", "10.0.0.4/30")
		}},
		{"an open carve that overlaps at the end", overlapping, func(s *planScript) {
			b := s.carve("b", "10.0.0.4/30")
			s.answer(history.Unknown)
			s.listSubnets(s.a, b, s.six)
			s.atTheEnd()
		}},
		{"a subnet listed twice", overlapping, func(s *planScript) { s.listSubnets(s.a, s.a, s.six) }},

		{"a repeat that carves again", carves, func(s *planScript) { s.carve("a", "10.0.0.8/29") }},
		{"a repeat that is refused", carves, func(s *planScript) { s.carveAgain(s.a); s.answer(history.Refused) }},
		{"a carve of another length", carves, func(s *planScript) { s.carve("b", "10.0.0.8/30"); s.last().Bits = 29 }},
		{"a carve of another prefix", carves, func(s *planScript) {
			s.carve("b", "10.0.0.8/30")
			s.last().Exact = netip.MustParsePrefix("10.0.0.12/30")
		}},
		{"a carve outside its block", carves, func(s *planScript) {
			s.carve("b", "10.0.1.0/30")
			s.last().Block = netip.MustParsePrefix("10.0.0.0/26")
		}},
		{"a resize that moves", carves, func(s *planScript) { s.resize("a", "10.0.0.16/28") }},
		{"a lost subnet", carves, func(s *planScript) { s.listSubnets(s.six); s.atTheEnd() }},
		{"a lost resize", carves, func(s *planScript) { s.resize("a", "10.0.0.0/28"); s.listSubnets(s.a, s.six) }},
		{"a lost delete", carves, func(s *planScript) { s.remove(s.a); s.listSubnets(s.a, s.six) }},

		{"a block of another size", counted, func(s *planScript) { s.getBlock(60, 8, 56) }},
		{"addresses in no count", counted, func(s *planScript) { s.getBlock(64, 8, 52) }},
		{"a subnet that counts as free", counted, func(s *planScript) { s.getBlock(64, 0, 64) }},
		{"a prefix that leaked", counted, func(s *planScript) { s.listSubnets(s.a, s.six); s.getBlock(64, 12, 52); s.atTheEnd() }},
		{"an address that leaked", counted, func(s *planScript) { s.revoke(s.x...); s.listHoldings(); s.listSubnets(s.a, s.six) }},

		{"half a reply", whole, func(s *planScript) { s.grant("y", "10.0.0.6") }},
		{"an empty reply", whole, func(s *planScript) { s.grant("y") }},
		{"two of one family", whole, func(s *planScript) { s.grant("y", "10.0.0.6", "10.0.0.4") }},
		{"half a release", whole, func(s *planScript) { s.revoke(s.x[0]) }},
		{"half in a listing", whole, func(s *planScript) { s.listHoldings(s.x[1]) }},
		{"half an open grant at the end", whole, func(s *planScript) {
			y := s.grant("y", "10.0.0.6")
			s.answer(history.Unknown)
			s.listHoldings(slices.Concat(s.x, y)...)
			s.atTheEnd()
		}},
		{"a refused grant that landed", whole, func(s *planScript) {
			y := s.grant("y", "10.0.0.6", "fd00::2")
			s.answer(history.Refused)
			s.listHoldings(slices.Concat(s.x, y)...)
		}},
		{"a second grant to one owner", whole, func(s *planScript) { s.grant("x", "10.0.0.6", "fd00::2") }},
		{"a lost grant", whole, func(s *planScript) { s.listHoldings(); s.atTheEnd() }},
		{"a lost release", whole, func(s *planScript) { s.revoke(s.x...); s.listHoldings(s.x...) }},

		{"a shrink past a holder", placed, func(s *planScript) { s.resize("a", "10.0.0.0/30") }},
		{"a delete under a holder", placed, func(s *planScript) { s.remove(s.a) }},
		{"an open delete under a holder", placed, func(s *planScript) {
			s.remove(s.a)
			s.answer(history.Unknown)
			s.listSubnets(s.six)
		}},
		{"a grant outside its subnet", placed, func(s *planScript) { s.grant("y", "10.0.0.9", "fd00::2") }},
		{
			"a resize that forgets a holder", placed,
			func(s *planScript) { s.resize("a", "10.0.0.0/28"); s.grant("y", "10.0.0.5", "fd00::2") },
		},
		{"an address listed twice", placed, func(s *planScript) { s.listHoldings(s.x[0], s.x[0], s.x[1]) }},
	} {
		s := newPlanScript()
		c.write(s)
		if failed := s.failures(); !slices.Contains(failed, c.caughtBy) {
			t.Errorf("%q passed %s, which failed only %q", c.caughtBy, c.name, failed)
		}
	}
}
