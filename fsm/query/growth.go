package query

import (
	"iter"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	day = int64(24 * time.Hour)
	// GrowthSpan is how far back a [Growth] needs changes: 30 days, and all of the day in which those begin.
	GrowthSpan = 31 * 24 * time.Hour
)

// A tallyKey stands for one thing that is counted. A subnet goes by its prefix. The others go by their name, and follow a rename.
type tallyKey struct {
	of     tallied
	space  record.SpaceID
	prefix netip.Prefix
	name   string
}

type tallied uint8

const (
	heldInSubnet tallied = iota
	subnetsInBlock
	blocksInBlock
	takenInPool
	// heldInDoomed is for a subnet whose deletion is yet to be read.
	heldInDoomed
	// The grown subnets that a network has lost are counted together.
	heldInReturned4
	heldInReturned6
)

func returnedKey(g record.Grower) tallyKey {
	if g.Family == 4 {
		return tallyKey{of: heldInReturned4, space: g.Space, name: g.Network}
	}
	return tallyKey{of: heldInReturned6, space: g.Space, name: g.Network}
}

func subnetKey(n *record.Subnet) tallyKey { return tallyKey{space: n.Space, prefix: n.Prefix} }

type daySum struct {
	day int64
	sum float64
}

type tally struct {
	days []daySum
	// since and revision are set if its record came from another space or from an undo, and so has less history than age.
	since    int64
	revision uint64
}

func (t *tally) add(on int64, amount float64) {
	for i := len(t.days) - 1; i >= 0; i-- {
		if t.days[i].day == on {
			t.days[i].sum += amount
			return
		}
	}
	t.days = append(t.days, daySum{day: on, sum: amount})
}

func (t *tally) addAll(other *tally) {
	for _, d := range other.days {
		t.add(d.day, d.sum)
	}
}

// sum takes the day in which start lies in proportion.
func (t *tally) sum(start int64) (sum float64) {
	for _, d := range t.days {
		sum += d.sum * min(max(float64((d.day+1)*day-start)/float64(day), 0), 1)
	}
	return sum
}

// Growth sums changes by day. It keeps nothing for a record that is gone, so the plan bounds its size. The zero value is empty.
// It is not safe for concurrent use.
type Growth struct {
	tallies map[tallyKey]*tally
	// reshaped are the subnets with a tally that the state no longer has in that form, with the revision that ended it.
	reshaped map[tallyKey]uint64
	today    int64
	now      int64
	// macs are those that were counted for one revision.
	macs        map[macStep]bool
	macRevision uint64
}

// Age drops the days that have become too old by a wall time. Call it before [Growth.Add].
func (g *Growth) Age(now time.Time) {
	if g.now = now.UnixNano(); g.tallies == nil {
		g.tallies, g.reshaped = map[tallyKey]*tally{}, map[tallyKey]uint64{}
	}
	if g.today == g.now/day {
		return
	}
	g.today = g.now / day
	oldest := g.now - int64(GrowthSpan)
	maps.DeleteFunc(g.tallies, func(_ tallyKey, t *tally) bool {
		t.days = slices.DeleteFunc(t.days, func(d daySum) bool { return d.day < oldest/day })
		return len(t.days) == 0 && t.since < oldest
	})
}

func (g *Growth) tally(key tallyKey) *tally {
	if g.tallies[key] == nil {
		g.tallies[key] = new(tally)
	}
	return g.tallies[key]
}

func (g *Growth) count(key tallyKey, c *record.Change, amount float64) {
	// A leader's clock may be ahead of this node's.
	if t := g.tally(key); c.Revision > t.revision {
		t.add(min(c.Wall, g.now)/day, amount)
	}
}

// restart begins the history of a record that a change has made.
func (g *Growth) restart(key tallyKey, c *record.Change, m *record.Meta) {
	if delete(g.tallies, key); m.Created != c.Wall || c.Operation == record.MoveToSpace {
		g.tallies[key] = &tally{since: c.Wall, revision: c.Revision}
	}
}

// isDemand is false for a change that only records, rearranges or doubles what was there.
func isDemand(c *record.Change) bool {
	return !c.Imported && (c.Operation == 0 || c.Operation == record.Grow)
}

// Add takes the next change of the log. s must be a state that has it.
func (g *Growth) Add(s *State, c *record.Change) {
	switch r := c.Record().(type) {
	case *record.Allocation:
		if !g.addHolding(s, c, r) && c.Subnet != nil {
			g.countHolding(tallyKey{of: heldInDoomed, space: r.Space, prefix: c.Subnet.Prefix}, c, r)
		}
	case *record.Subnet:
		if c.After == nil {
			g.bequeath(c, r)
		}
		g.addSubnet(s, c, r)
	case *record.Network:
		g.follow(c, &r.Meta, heldInReturned4, heldInReturned6)
	case *record.Block:
		g.follow(c, &r.Meta, subnetsInBlock, blocksInBlock)
		g.addBlock(s, c, r)
	case *record.Pool:
		g.follow(c, &r.Meta, takenInPool)
	}
	if isDemand(c) {
		g.addNumbers(s, c, c.Before, -1)
		g.addNumbers(s, c, c.After, 1)
	}
}

// addHolding counts toward the subnet that has the address now, and reports whether that was there by then.
func (g *Growth) addHolding(s *State, c *record.Change, a *record.Allocation) bool {
	n := s.SubnetContaining(a.Space, a.Address)
	if n == nil || n.Since > c.Revision {
		return false
	}
	g.countHolding(subnetKey(&n.Subnet), c, a)
	return true
}

func (g *Growth) countHolding(key tallyKey, c *record.Change, a *record.Allocation) {
	switch {
	case !isDemand(c) || a.Arriving():
	case c.Before == nil:
		g.count(key, c, 1)
	case c.After == nil:
		g.count(key, c, -1)
	}
}

// bequeath leaves the history of a grown subnet that is deleted to its network. Without those releases, a network whose holders
// only move on to newer subnets would seem to grow.
func (g *Growth) bequeath(c *record.Change, n *record.Subnet) {
	doomed := tallyKey{of: heldInDoomed, space: n.Space, prefix: n.Prefix}
	if n.Grown && isDemand(c) {
		for _, key := range []tallyKey{subnetKey(n), doomed} {
			if t := g.tallies[key]; t != nil {
				g.tally(returnedKey(GrowerOf(n))).addAll(t)
			}
		}
		delete(g.tallies, subnetKey(n))
	}
	delete(g.tallies, doomed)
}

func sizeOf(prefixes ...netip.Prefix) (size float64) {
	for _, p := range prefixes {
		size += math.Ldexp(1, p.Addr().BitLen()-p.Bits())
	}
	return size
}

func (g *Growth) addSubnet(s *State, c *record.Change, r *record.Subnet) {
	var carved float64
	if c.After != nil {
		carved = sizeOf(r.Prefix)
	}
	if was, ok := c.Before.(*record.Subnet); ok {
		carved -= sizeOf(was.Prefix)
		if n := s.SubnetContaining(was.Space, was.Prefix.Addr()); g.tallies[subnetKey(was)] != nil && (n == nil || n.Prefix != was.Prefix) {
			g.reshaped[subnetKey(was)] = c.Revision
		}
	} else if c.Operation != record.Split && c.Operation != record.Merge && c.Operation != record.Rename {
		for n := range s.SubnetsOverlapping(r.Space, r.Prefix) {
			if state.Contains(r.Prefix, n.Prefix) || n.Since == r.Since {
				g.restart(subnetKey(&n.Subnet), c, &r.Meta)
			}
		}
	}
	if carved != 0 && c.Block != "" && isDemand(c) {
		g.count(tallyKey{of: subnetsInBlock, space: r.Space, name: c.Block}, c, carved)
	}
}

// follow keeps the tallies of a record that goes by name with it.
func (g *Growth) follow(c *record.Change, m *record.Meta, kinds ...tallied) {
	for _, of := range kinds {
		key := tallyKey{of: of, space: m.Space, name: m.Name}
		switch was, existed := c.Before.(record.Named); {
		case !existed:
			g.restart(key, c, m)
		case c.After == nil:
			delete(g.tallies, key)
		default:
			old := tallyKey{of: of, space: was.GetMeta().Space, name: was.GetMeta().Name}
			if t := g.tallies[old]; t != nil {
				delete(g.tallies, old)
				if early := g.tallies[key]; early != nil { // A MAC counts toward the name that its pool has by now.
					t.addAll(early)
				}
				g.tallies[key] = t
			}
		}
	}
}

func (g *Growth) addBlock(s *State, c *record.Change, r *record.Block) {
	if !isDemand(c) {
		return
	}
	carve := func(b *record.Block, sign float64) {
		if b.Parent == "" {
			return
		}
		size := sizeOf(b.Prefixes...)
		if c.Before == nil { // The subnets that it was laid over were carved already.
			for _, p := range b.Prefixes {
				for n := range s.SubnetsOverlapping(b.Space, p) {
					if in := s.BlockContaining(n.Space, n.Prefix); n.Since < c.Revision && in != nil && in.Created == b.Created {
						size -= sizeOf(n.Prefix)
					}
				}
			}
		}
		g.count(tallyKey{of: blocksInBlock, space: b.Space, name: b.Parent}, c, sign*size)
	}
	if was, ok := c.Before.(*record.Block); ok {
		carve(was, -1)
	}
	if c.After != nil {
		carve(r, 1)
	}
}

// Settle hands the tallies of subnets that were split, merged or resized to those that have their addresses in s. Call it after
// a run of [Growth.Add]. For one that was cut up it calls earlier, which must yield the changes in that prefix from before that run.
func (g *Growth) Settle(s *State, earlier func(netip.Prefix) iter.Seq[*record.Change]) {
	for key, ended := range g.reshaped {
		old, cut := g.tallies[key], false
		delete(g.reshaped, key)
		if delete(g.tallies, key); old == nil {
			continue
		}
		for n := range s.SubnetsOverlapping(key.space, key.prefix) {
			heir := g.tally(subnetKey(&n.Subnet))
			if n.Since > ended || heir.revision > ended { // It has only taken the place.
				continue
			}
			heir.since, heir.revision = max(heir.since, old.since), max(heir.revision, old.revision)
			if cut = !state.Contains(n.Prefix, key.prefix); !cut {
				heir.addAll(old)
			}
		}
		if !cut {
			continue
		}
		for c := range earlier(key.prefix) {
			if a, ok := c.Record().(*record.Allocation); ok && a.Space == key.space && key.prefix.Contains(a.Address) {
				g.addHolding(s, c, a)
			}
		}
	}
}
