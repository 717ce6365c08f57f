package model

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// Whole says what is wrong if one view of the reshaped plan has only a part of some write. The plan is made by one transaction, and
// each later write leads from one such state to another, so this needs no history.
func Whole(pieces []history.Piece, sight history.Sight) error {
	v := view(pieces)
	if sight&history.SeesSubnets != 0 {
		if parts := v.subnetsIn(history.Cut); !cover(parts, history.Cut) {
			return fmt.Errorf("the subnets %v do not cover %s exactly once", parts, history.Cut)
		}
	}
	if sight&history.SeesAddresses == 0 {
		return nil
	}
	if err := v.wholeTeams(); err != nil {
		return err
	}
	handed, added, roaming, moving := v.heldIn(history.Handed), v.heldIn(history.Added), v.heldIn(history.Roaming),
		append(v.heldIn(history.East), v.heldIn(history.West)...)
	switch {
	case len(handed) != 2 || handed[0].Name != handed[1].Name:
		return fmt.Errorf("the transferred pair is %v", handed)
	case !renumbered(moving):
		return fmt.Errorf("the renumbered pair is %v", moving)
	case len(v.heldIn(history.Dual)) != 2 || len(added) != 0 && (len(added) != 2 || added[0].Name == added[1].Name):
		return fmt.Errorf("the pair %v has the added family as %v", v.heldIn(history.Dual), added)
	case len(roaming) != 0 && len(roaming) != 2 || sight == history.SeesAll && len(roaming) != 2*len(v.subnetsIn(history.Roaming)):
		return fmt.Errorf("the moved subnet %v has the holders %v", v.subnetsIn(history.Roaming), roaming)
	}
	return nil
}

type view []history.Piece

func (v view) where(keep func(history.Piece) bool) (found view) {
	for _, p := range v {
		if keep(p) {
			found = append(found, p)
		}
	}
	return found
}

func (v view) subnetsIn(area netip.Prefix) view {
	return v.where(func(p history.Piece) bool { return area.Overlaps(p.Prefix) })
}

func (v view) heldIn(area netip.Prefix) view {
	return v.where(func(p history.Piece) bool { return area.Contains(p.Address) })
}

// cover also wants the parts equal, as a split leaves them.
func cover(parts view, area netip.Prefix) bool {
	distinct := map[netip.Prefix]bool{}
	for _, p := range parts {
		if distinct[p.Prefix] = true; p.Prefix.Bits() < area.Bits() || len(parts) != 1<<(p.Prefix.Bits()-area.Bits()) {
			return false
		}
	}
	return len(parts) > 0 && len(distinct) == len(parts)
}

func (v view) wholeTeams() error {
	for _, p := range v {
		if p.Team() == "" {
			continue
		}
		team := v.where(func(other history.Piece) bool { return other.Team() == p.Team() })
		if len(team) != history.TeamSize || team[0].Request != p.Request {
			return fmt.Errorf("the records of a transaction are %v", team)
		}
	}
	return nil
}

// renumbered wants a pair at rest in one subnet, or each of a pair with its replacement.
func renumbered(held view) bool {
	leaving := held.where(func(p history.Piece) bool { return p.ReplacedBy.IsValid() })
	arriving := held.where(func(p history.Piece) bool { return p.Replaces.IsValid() })
	if len(leaving)+len(arriving) == 0 {
		return len(held) == 2 && len(held.heldIn(history.East)) != 1
	}
	for _, old := range leaving {
		if !slices.ContainsFunc(arriving, func(p history.Piece) bool { return p.Address == old.ReplacedBy && p.Replaces == old.Address }) {
			return false
		}
	}
	return len(held) == 4 && len(leaving) == 2 && len(arriving) == 2
}
