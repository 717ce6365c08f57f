package query

import (
	"cmp"
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// CapacityKinds are what has a [Capacity].
var CapacityKinds = []string{"subnet", "network", "block", "pool", "region"}

// linkBits is the length of the prefixes in which larger IPv6 ones are counted.
const linkBits = 64

// Capacity is how full a subnet, a block, a pool, or one family of a network or a region is, or a sum of several.
type Capacity struct {
	// Tenant is empty for what is public and assigned to none.
	Tenant, Space string
	SpaceID       record.SpaceID
	// Name is the label's value in a sum.
	Kind, Name, Family, Unit string
	Used, Free               *big.Int
	// LargestFree and Fits are those of blocks. Fits is nil unless it was asked for.
	LargestFree netip.Prefix
	Fits        *big.Int
	// Members counts the parts of a sum.
	Members int
	// Routine says that its running out is no news: it drains, is a link of one or two addresses, or its network can grow another.
	Routine bool
	// Headroom is about how much its growth rule could still add. A sum has none, since its parts may grow from one block.
	Headroom float64
	// Reported is when a region last reported, and RunsOut when it would need another prefix, or zero. Both are wall times, and in a
	// sum the earliest.
	Reported, RunsOut int64
	parts             []part
}

// A part is one of the tallies that a capacity grows by.
type part struct {
	key     tallyKey
	created int64
	// unit is how many of the tally make one of the capacity.
	unit float64
}

// Fullness is the share of what is used or free that is used.
func (c *Capacity) Fullness() float64 {
	used, _ := c.Used.Float64()
	free, _ := c.Free.Float64()
	return used / max(1, used+free)
}

// GrowthSince returns what it has gained since a wall time, and false if it was not there then. A network or a sum is as old as
// its oldest part.
func (c *Capacity) GrowthSince(g *Growth, start int64) (gained float64, known bool) {
	for _, p := range c.parts {
		t := cmp.Or(g.tallies[p.key], new(tally))
		gained, known = gained+t.sum(start)/p.unit, known || max(p.created, t.since) <= start
	}
	return gained, known
}

func (c *Capacity) add(other *Capacity) {
	c.Used.Add(c.Used, other.Used)
	c.Free.Add(c.Free, other.Free)
	if other.Fits != nil {
		c.Fits = new(big.Int).Add(cmp.Or(c.Fits, new(big.Int)), other.Fits)
	}
	if p := other.LargestFree; p.IsValid() && (!c.LargestFree.IsValid() || p.Bits() < c.LargestFree.Bits()) {
		c.LargestFree = p
	}
	c.Reported, c.RunsOut = earliest(c.Reported, other.Reported), earliest(c.RunsOut, other.RunsOut)
	c.parts = append(c.parts, other.parts...)
}

// earliest passes over a zero.
func earliest(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// sums adds up capacities of one kind and name, and keeps families and units apart.
type sums struct {
	byKey map[[4]string]*Capacity
	all   []*Capacity
}

func (s *sums) add(kind, name string, c *Capacity) *Capacity {
	key := [4]string{kind, name, c.Family, c.Unit}
	if s.byKey == nil {
		s.byKey = map[[4]string]*Capacity{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &Capacity{Kind: kind, Name: name, Family: c.Family, Unit: c.Unit, Used: new(big.Int), Free: new(big.Int)}
		s.all = append(s.all, s.byKey[key])
	}
	s.byKey[key].add(c)
	return s.byKey[key]
}

// CapacityFilter chooses capacities. A zero field lets everything pass.
type CapacityFilter struct {
	Kinds  []string
	Labels record.Labels
	Block  string
	// Fits is a prefix length to count in each block, and By a label to add up by.
	Fits int
	By   string
}

func (f *CapacityFilter) wants(kind string) bool {
	switch {
	case len(f.Kinds) > 0:
		return slices.Contains(f.Kinds, kind)
	case f.Fits > 0:
		return kind == "block"
	}
	return f.By == "" || kind != "network" // Its subnets are in the sums already.
}

// A survey gathers the capacities of one view.
type survey struct {
	*View
	filter CapacityFilter
	found  sums
	room   headroom
}

// Capacities returns those that the caller may see, in no order. It visits the space's whole plan, so call it on a frozen state.
func (v *View) Capacities(f CapacityFilter) ([]*Capacity, *record.Error) {
	if f.Block != "" {
		if _, err := Find(v, v.Blocks, f.Block); err != nil {
			return nil, err
		}
	}
	return (&survey{View: v, filter: f}).run(), nil
}

// AllCapacities returns those of every space.
func (s *State) AllCapacities() (all []*Capacity) {
	for space := range s.Spaces.All() {
		v := &View{State: s, Scope: Scope{Tenant: s.OwnerOf(&space.Meta), Space: space.Name, Admin: true}, SpaceID: space.ID}
		all = append(all, (&survey{View: v}).run()...)
	}
	return all
}

func (s *survey) run() []*Capacity {
	s.room = newHeadroom(s.State, s.Sees)
	for i, visit := range []func(){s.subnets, s.networks, s.blocks, s.pools, s.regions} {
		if s.filter.wants(CapacityKinds[i]) {
			visit()
		}
	}
	for _, c := range s.found.all {
		c.Space, c.SpaceID = s.Space, s.SpaceID
	}
	return s.found.all
}

// report takes a capacity if its labels pass. Its lineage, if it has one, is worked out only if that matters.
func (s *survey) report(c *Capacity, m *record.Meta, lineage func() Lineage) {
	var above Lineage
	if lineage != nil && (len(s.filter.Labels) > 0 || s.filter.By != "") {
		above = lineage()
	}
	switch {
	case !above.Match(m.Labels, s.filter.Labels):
	case s.filter.By == "":
		c.Tenant = s.OwnerOf(m)
		s.found.all = append(s.found.all, c)
	default:
		value, _ := above.Value(m.Labels, s.filter.By)
		s.found.add(c.Kind, value, c).Members++
	}
}

// beneath reports whether a block, which may be nil, is the filter's or lies in it.
func (s *survey) beneath(b *state.Block) bool {
	for b != nil && b.Name != s.filter.Block {
		b = s.Blocks.Named(b.Space, b.Parent)
	}
	return b != nil
}

// ofSubnet returns nil for one that is left out. One that was handed to a driver client is filled there.
func (s *survey) ofSubnet(n *state.Subnet) *Capacity {
	if !s.Sees(n) || n.Delegation != (record.Delegation{}) || s.filter.Block != "" && !s.beneath(s.BlockContaining(n.Space, n.Prefix)) {
		return nil
	}
	c := &Capacity{
		Kind: "subnet", Name: n.Name, Family: familyName(n.Prefix), Unit: "addresses",
		Used: new(big.Int).SetUint64(n.Used + n.Cooling), Free: n.Pool.Available(),
		Routine: n.Draining || n.Pool.Total().Cmp(big.NewInt(2)) <= 0,
		parts:   []part{{key: subnetKey(&n.Subnet), created: n.Created, unit: 1}},
	}
	if n.Draining {
		c.Free = new(big.Int)
	}
	return c
}

func familyName(p netip.Prefix) string {
	if p.Addr().Is4() {
		return "ipv4"
	}
	return "ipv6"
}

func (s *survey) subnets() {
	for n := range s.Subnets.After(s.SpaceID, "") {
		if c := s.ofSubnet(n); c != nil {
			c.Routine = c.Routine || s.room.relieves(n)
			s.report(c, &n.Meta, func() Lineage { return s.SubnetLineage(&n.Subnet) })
		}
	}
}

func (s *survey) networks() {
	for network := range s.Networks.After(s.SpaceID, "") {
		if !s.Sees(network) {
			continue
		}
		var families sums
		news := map[string]bool{}
		for n := range s.SubnetsOn(s.SpaceID, network.Name) {
			if c := s.ofSubnet(n); c != nil {
				news[c.Family] = news[c.Family] || !c.Routine
				families.add("network", network.Name, c).Routine = !news[c.Family]
			}
		}
		for _, c := range families.all {
			s.addRule(c, network)
			s.report(c, &network.Meta, nil)
		}
	}
}

// addRule gives one side of a network the room that its rule can add, and the history of the subnets that it has given back.
func (s *survey) addRule(c *Capacity, network *record.Network) {
	g := record.Grower{Space: network.Space, Network: network.Name, Family: 4}
	if c.Family == "ipv6" {
		g.Family = 6
	}
	rule := network.GrowthOf(g.Family)
	if rule == nil {
		return
	}
	c.Headroom = s.room.of(g)
	if from := s.Blocks.Named(g.Space, rule.From); from != nil && s.Sees(from) && (s.filter.Block == "" || s.beneath(from)) {
		c.parts = append(c.parts, part{key: returnedKey(g), created: network.Created, unit: 1})
	}
}

// regions leaves out one that has not reported.
func (s *survey) regions() {
	beneath := func(block string) bool { return s.beneath(s.Blocks.Named(s.SpaceID, block)) }
	for r := range s.Regions.After(s.SpaceID, "") {
		report := s.ReportOf(r)
		if report == nil || !s.Sees(r) || s.filter.Block != "" && !slices.ContainsFunc(r.Blocks, beneath) {
			continue
		}
		for i := range report.Rooms {
			s.report(ofRoom(report, &report.Rooms[i]), &r.Meta, nil)
		}
	}
}

func ofRoom(report *record.Report, room *record.Room) *Capacity {
	c := &Capacity{
		Kind: "region", Name: report.Region, Family: familyName(room.Family.Everything()), Unit: "addresses", Reported: report.Contact,
		Used: new(big.Int).Set(&room.Used), Free: new(big.Int).Add(&room.Free, &room.Uncarved),
	}
	if links := new(big.Int).Rsh(&room.Total, linkBits); links.Cmp(big.NewInt(1)) > 0 {
		c.Unit = "/64s"
		if c.Free.Rsh(&room.Uncarved, linkBits); c.Free.Cmp(links) > 0 { // A report need not add up.
			c.Free.Set(links)
		}
		c.Used.Sub(links, c.Free)
	}
	if lasts, known := report.Lasts(room); known {
		c.RunsOut = report.Contact + int64(lasts)
	}
	return c
}

func (s *survey) pools() {
	for p := range s.Pools.After(s.SpaceID, "") {
		if !s.Sees(p) || s.filter.Block != "" {
			continue
		}
		usage := s.UsageOfPool(p)
		s.report(&Capacity{
			Kind: "pool", Name: p.Name, Family: string(p.Kind), Unit: "numbers",
			Used: new(big.Int).SetUint64(usage.Used), Free: new(big.Int).SetUint64(usage.Free),
			parts: []part{{key: poolKey(p.Space, p.Name), created: p.Created, unit: 1}},
		}, &p.Meta, nil)
	}
}

func (s *survey) blocks() {
	for b := range s.Blocks.After(s.SpaceID, "") {
		if s.Sees(b) && (s.filter.Block == "" || s.beneath(b)) {
			s.report(s.ofBlock(b), &b.Meta, func() Lineage { return s.BlockLineage(&b.Block) })
		}
	}
}

// ofBlock leaves a block's children out of it for a sum, where each address counts for the innermost block that has it.
func (s *survey) ofBlock(b *state.Block) *Capacity {
	c := &Capacity{Kind: "block", Name: b.Name, Family: familyName(b.Prefixes[0]), Unit: "addresses", LargestFree: b.Free.Largest()}
	total, unitBits, unit := alloc.SizeOf(b.Prefixes), uint(0), 1.0
	if c.Free = b.Free.Size(); slices.ContainsFunc(b.Prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() && p.Bits() < linkBits }) {
		c.Unit, c.Free, unitBits, unit = "/64s", b.Free.Count(linkBits), linkBits, 1<<linkBits
	}
	c.Headroom = s.room.of(record.Grower{Space: b.Space, Block: b.Name}) / unit
	c.parts = []part{{key: tallyKey{of: subnetsInBlock, space: b.Space, name: b.Name}, created: b.Created, unit: unit}}
	if s.filter.By == "" {
		c.parts = append(c.parts, part{key: tallyKey{of: blocksInBlock, space: b.Space, name: b.Name}, created: b.Created, unit: unit})
	} else {
		for _, p := range b.Prefixes {
			for child := range s.BlockPrefixesOverlapping(b.Space, b.Name, p) {
				if s.Sees(s.Blocks.Named(b.Space, child.Block)) {
					total.Sub(total, alloc.Size(child.Prefix))
				}
			}
		}
	}
	c.Used = total.Sub(total.Rsh(total, unitBits), c.Free)
	if bits := s.filter.Fits; bits > 0 {
		if c.Fits = new(big.Int); bits >= int(b.MinBits) && (b.MaxBits == 0 || bits <= int(b.MaxBits)) {
			c.Fits = b.Free.Count(bits)
		}
	}
	return c
}
