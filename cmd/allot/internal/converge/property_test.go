package converge

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/textfile"
)

var pairs = flag.Int("pairs", 150, "how many pairs of plans to try")

type object = map[string]any

// A planner draws plans from few names and prefixes, so that two of them collide in every way.
type planner struct {
	*rand.Rand
	blocks, subnets []string
	vlans           []int
	space           object
}

func (p *planner) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *planner) shuffled(names string) []string {
	list := strings.Fields(names)
	p.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// record has a name, and at times other values.
func (p *planner) record(name string, others object) object {
	record := object{"name": name}
	others["description"], others["labels"] = fmt.Sprint("note ", p.IntN(2)), object{fmt.Sprint("k", p.IntN(2)): p.IntN(2)}
	for _, key := range slices.Sorted(maps.Keys(others)) {
		if p.oneIn(3) {
			record[key] = others[key]
		}
	}
	return record
}

func add(to object, list string, record object) {
	records, _ := to[list].([]object)
	to[list] = append(records, record)
}

// pick returns the name of one of the space's records, or nil.
func (p *planner) pick(list string) any {
	if records, _ := p.space[list].([]object); len(records) > 0 {
		return records[p.IntN(len(records))]["name"]
	}
	return nil
}

func (p *planner) tag(record object) {
	if p.oneIn(3) && len(p.vlans) > 0 {
		record["vlan"], p.vlans = 10+p.vlans[0], p.vlans[1:]
	} else if p.oneIn(3) && p.space["pools"] != nil && p.space["pools"].([]object)[0]["kind"] == "vni" {
		record["vniPool"] = p.space["pools"].([]object)[0]["name"]
	}
}

func (p *planner) subnet() object {
	subnet := p.record(p.subnets[0], object{
		"strategy": "lowest", "policy": p.pick("policies"), "network": p.pick("networks"), "priority": 5, "cooldown": "1h",
		"options": object{"mtu": 1400 + p.IntN(2), "dnsServers": []string{"192.0.2.53"}}, "gateway": "none", "draining": p.oneIn(2),
	})
	if p.subnets = p.subnets[1:]; subnet["network"] == nil {
		p.tag(subnet)
	}
	return subnet
}

func (p *planner) fill(in object, prefix netip.Prefix) {
	switch choice := p.IntN(5); {
	case prefix.Bits() >= 23 && choice < 3 && len(p.subnets) > 0:
		subnet := p.subnet()
		subnet["cidr"] = prefix.String()
		at := func(host int) string { return fmt.Sprintf("10.0.%d.%d", prefix.Addr().As4()[2], host) }
		if p.oneIn(3) {
			subnet["ranges"] = []string{at(100) + "-" + at(110), at(50) + "-" + at(59)}
		}
		if p.oneIn(2) {
			add(subnet, "reservations", object{"address": at(8) + "-" + at(9+p.IntN(2)), "description": fmt.Sprint(p.IntN(2))})
		}
		if p.oneIn(2) {
			add(subnet, "addresses", object{"address": at(7 + p.IntN(2)), "owner": "vm-" + at(0), "hostname": fmt.Sprint("h", p.IntN(2))})
		}
		add(in, "subnets", subnet)
	case prefix.Bits() < 24:
		if choice%2 == 0 && len(p.blocks) > 0 {
			block := p.record(p.blocks[0], object{"defaultPrefixLength": 26})
			block["cidrs"], p.blocks = []string{prefix.String()}, p.blocks[1:]
			add(in, "blocks", block)
			in = block
		}
		for _, half := range alloc.Split(prefix, prefix.Bits()+1) {
			p.fill(in, half)
		}
	}
}

func (p *planner) fillSpace(space object) object {
	p.space, p.blocks, p.subnets, p.vlans = space, p.shuffled("b1 b2 b3 b4"), p.shuffled("s1 s2 s3 s4 s5 s6"), p.Perm(4)
	for _, name := range p.shuffled("p1 p2")[:p.IntN(3)] {
		add(space, "policies", p.record(name, object{"offsets": []string{"2..3"}, "lastOctets": []int{200}}))
	}
	if p.oneIn(2) {
		pool := p.record(p.shuffled("v1 v2")[0], object{})
		pool["kind"], pool["ranges"] = p.shuffled("vlan vni")[0], []string{fmt.Sprint(10+2*p.IntN(2), "-", 40+p.IntN(2))}
		add(space, "pools", pool)
	}
	for _, name := range p.shuffled("n1 n2")[:p.IntN(3)] {
		network := p.record(name, object{})
		p.tag(network)
		add(space, "networks", network)
	}
	p.fill(space, netip.MustParsePrefix("10.0.0.0/21"))
	if p.oneIn(2) {
		outer := object{"name": p.shuffled("c1 c2")[0], "cidrs": []string{fmt.Sprintf("10.1.0.0/%d", 20+p.IntN(2))}}
		in := outer
		if p.oneIn(2) {
			in = object{"name": "c3", "prefixLength": 22 + p.IntN(2)}
			add(outer, "blocks", in)
		}
		for range min(p.IntN(3), len(p.subnets)) {
			subnet := p.subnet()
			subnet["prefixLength"] = 25 + p.IntN(2)
			add(in, "subnets", subnet)
		}
		add(space, "blocks", outer)
		if networks, _ := space["networks"].([]object); len(networks) > 0 && p.oneIn(2) {
			networks[0]["ipv4Growth"] = object{"growFrom": outer["name"], "growBy": 27 + p.IntN(2)}
		}
	}
	return space
}

// plan returns JSON, which is YAML too.
func (p *planner) plan() string {
	plan := p.fillSpace(object{"managedBy": "team"})
	if p.oneIn(2) {
		add(plan, "spaces", p.fillSpace(p.record(p.shuffled("x y")[0], object{})))
	}
	if p.oneIn(4) {
		add(plan, "spaces", p.record("default", object{}))
	}
	text, _ := json.Marshal(plan)
	return string(text)
}

// state has a line for each value of an export, but for what was carved or chosen from a pool.
func state(t *testing.T, export string) (lines []string) {
	plan, err := planfile.Read([]string{"-"}, strings.NewReader(export), new(textfile.Encoding))
	must(t, err)
	for _, it := range plan.Items {
		name := label(it.Kind, planfile.NameOf(it.Record), it.Space)
		for _, value := range planfile.Values(it.Record.ProtoReflect()) {
			if carved, length, _ := strings.Cut(value.Text, "/"); strings.HasPrefix(carved, "10.1.") {
				value.Text = length
			}
			if value.Key != "vni" {
				lines = append(lines, name+" "+value.Key+": "+value.Text)
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func TestAPlanGivesOneStateWhateverCameBefore(t *testing.T) {
	newTenant := startNode(t)
	count := *pairs
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		p := &planner{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		first, second := p.plan(), p.plan()
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("first: %s\nsecond: %s", first, second)
			used, fresh := newTenant(t), newTenant(t)
			used.apply(first)
			before := used.export()
			used.agrees(before)
			ids := used.apply(second)
			fresh.apply(second)
			if !used.agrees(second).IsEmpty() {
				t.Error("a second apply would write")
			}
			if got, want := state(t, used.export()), state(t, fresh.export()); !slices.Equal(got, want) {
				t.Errorf("got\n%s\nwant\n%s", used.export(), fresh.export())
			}
			for _, id := range ids {
				_, err := used.Undo(context.Background(), &allotv1.UndoRequest{OfRequestId: id})
				must(t, err)
			}
			if !slices.Equal(state(t, used.export()), state(t, before)) {
				t.Errorf("an undo left\n%s\nwant\n%s", used.export(), before)
			}
		})
	}
}
