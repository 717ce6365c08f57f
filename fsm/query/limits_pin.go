package query

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// Pin returns a token's limits, which mean the records that have their names now. Each name must be in one of the spaces at least.
func (v *View) Pin(asked *record.Limits, token uint64) (*record.Limits, *record.Error) {
	pinned := &record.Limits{OwnerPrefixes: asked.OwnerPrefixes, Token: token}
	var views []*View
	for _, l := range asked.Spaces {
		// The token sees no more of the public space than its tenant.
		in, err := v.In(Scope{Tenant: v.Tenant, Space: l.Name})
		if err != nil {
			return nil, err
		}
		views, pinned.Spaces = append(views, in), append(pinned.Spaces, record.Limit{Name: l.Name, Space: in.SpaceID})
	}
	var refusal *record.Error
	pinAll := func(limits []record.Limit, pin func(*View, record.Limit) (record.Limit, *record.Error)) (all []record.Limit) {
		for _, l := range limits {
			var missing *record.Error
			count := len(all)
			for _, in := range views {
				if found, err := pin(in, l); err == nil {
					all = append(all, found)
				} else {
					missing = err
				}
			}
			if len(all) == count && refusal == nil {
				refusal = missing
			}
		}
		if len(all) > record.MaxLimits && refusal == nil {
			refusal = record.Invalid.Errorf(record.ReasonTooMany,
				"scope: its names stand for more than %d records of one kind; name fewer, or fewer spaces", record.MaxLimits)
		}
		return all
	}
	pinned.Subnets = pinAll(asked.Subnets, (*View).pinSubnet)
	pinned.Networks = pinAll(asked.Networks, func(in *View, l record.Limit) (record.Limit, *record.Error) {
		return pinNamed(Find(in, in.Networks, l.Name))
	})
	pinned.Blocks = pinAll(asked.Blocks, func(in *View, l record.Limit) (record.Limit, *record.Error) {
		return pinNamed(Find(in, in.Blocks, l.Name))
	})
	return pinned, refusal
}

func (v *View) pinSubnet(l record.Limit) (record.Limit, *record.Error) {
	n, err := v.FindSubnet(record.Ref{Name: l.Name, Prefix: l.Prefix})
	if err != nil {
		return l, err
	}
	return record.Limit{Name: n.Name, Prefix: n.Prefix, Space: n.Space, Birth: int64(n.Since)}, nil
}

func pinNamed[T any](r *T, err *record.Error) (record.Limit, *record.Error) {
	if err != nil {
		return record.Limit{}, err
	}
	m := record.MetaOf(r)
	return record.Limit{Name: m.Name, Space: m.Space, Birth: m.Created}, nil
}

// CurrentLimits returns a token's limits for display: under the names of today, with the parts of a subnet that was split, and with
// those marked whose records are gone. Any others it returns as they are.
func (s *State) CurrentLimits(l *record.Limits) *record.Limits {
	if l == nil || l.Token == 0 {
		return l
	}
	each := func(limits []record.Limit, names func(record.Limit) []string) (current []record.Limit) {
		for _, l := range limits {
			found := names(l)
			if len(found) == 0 {
				current = append(current, record.Limit{Name: l.Name, Gone: true})
			}
			for _, name := range found {
				current = append(current, record.Limit{Name: name})
			}
		}
		return slices.Compact(current)
	}
	return &record.Limits{
		OwnerPrefixes: l.OwnerPrefixes, Region: l.Region,
		Spaces: each(l.Spaces, func(l record.Limit) []string {
			if space := s.SpaceWithID(l.Space); space != nil {
				return []string{space.Name}
			}
			return nil
		}),
		Subnets: each(l.Subnets, func(l record.Limit) (names []string) {
			looked := 0
			for n := range s.SubnetsOverlapping(l.Space, l.Prefix) {
				if l.NamesSubnet(&n.Subnet) {
					names = append(names, n.Name)
				}
				if looked++; looked == maxPartsShown {
					break
				}
			}
			return names
		}),
		Networks: each(l.Networks, func(l record.Limit) []string { return nameIfPinned(l, s.Networks.Named(l.Space, l.Name)) }),
		Blocks:   each(l.Blocks, func(l record.Limit) []string { return nameIfPinned(l, s.Blocks.Named(l.Space, l.Name)) }),
	}
}

// maxPartsShown bounds the subnets that one limit is shown as.
const maxPartsShown = 16

func nameIfPinned[T any](l record.Limit, r *T) []string {
	if r == nil || !l.Names(record.MetaOf(r)) {
		return nil
	}
	return []string{l.Name}
}
