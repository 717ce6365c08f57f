package query

import (
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

func poolKey(space record.SpaceID, name string) tallyKey {
	return tallyKey{of: takenInPool, space: space, name: name}
}

// A macStep is a MAC that a record has gained, with a step of 1, or lost, with -1.
type macStep struct {
	space record.SpaceID
	mac   record.MAC
	step  float64
}

// addNumbers counts the numbers of one side of a change, which may be nil.
func (g *Growth) addNumbers(s *State, c *record.Change, side any, step float64) {
	switch r := side.(type) {
	case *record.Network:
		g.addTags(c, r.Space, &r.Tags, step)
	case *record.Subnet:
		g.addTags(c, r.Space, &r.Tags, step)
	case *record.Allocation:
		g.addMAC(s, c, macStep{r.Space, r.MAC, step})
	case *record.Claim:
		g.addMAC(s, c, macStep{r.Space, r.MAC, step})
	case *record.Reservation:
		g.addMAC(s, c, macStep{r.Space, r.MAC, step})
	}
}

func (g *Growth) addTags(c *record.Change, space record.SpaceID, tags *record.Tags, step float64) {
	for _, kind := range record.TagKinds {
		if tag := tags.Tag(kind); tag.Pool != "" && tag.Number != 0 {
			g.count(poolKey(space, tag.Pool), c, step)
		}
	}
}

// addMAC counts a MAC once, though several records have it: not twice in a revision, nor while an earlier record keeps it.
func (g *Growth) addMAC(s *State, c *record.Change, m macStep) {
	p := s.PoolOfMAC(m.space, m.mac)
	if p == nil || c.Wall < p.Created {
		return
	}
	if g.macRevision != c.Revision {
		g.macRevision, g.macs = c.Revision, map[macStep]bool{}
	}
	if g.macs[m] {
		return
	}
	g.macs[m] = true
	uses := s.UsesIn(p, new(int), record.NumberRange{First: m.mac.Number(), Last: m.mac.Number()})
	kept := seq.Find(uses, func(u *NumberUse) bool {
		switch r := u.Record.(type) {
		case *record.Allocation:
			return r.FirstGranted() < c.Revision && (r.Revision < c.Revision || c.Before == nil || c.After == nil)
		case *record.Reservation:
			return r.Revision < c.Revision
		}
		return false
	})
	if kept == nil {
		g.count(poolKey(m.space, p.Name), c, m.step)
	}
}
