package query

import (
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// RegionOfToken returns the region that a token's limits name.
func (s *State) RegionOfToken(l *record.Limits) (*record.Region, *record.Error) {
	if r := s.Regions.Named(l.Spaces[0].Space, l.Region); r != nil {
		return r, nil
	}
	return nil, record.NotFound.Errorf(record.ReasonRegionNotFound, "region %q has been deleted; create it again", l.Region)
}

// TokenOfRegion returns nil if it has been revoked.
func (s *State) TokenOfRegion(r *record.Region) *record.Token {
	k := s.TokensByName.Get(&record.Token{Tenant: s.OwnerView(&r.Meta).Tenant, Name: r.TokenName()})
	if k == nil || k.Limits == nil || k.Limits.Region != r.Name || k.Limits.Spaces[0].Space != r.Space {
		return nil
	}
	return k
}

// HeldByRegion returns a region's prefixes, merged, and the digest of their keys.
func (s *State) HeldByRegion(r *record.Region) (prefixes []netip.Prefix, digest uint64) {
	for n := range s.DelegatedTo(r) {
		prefixes, digest = append(prefixes, n.Prefix), digest+record.KeyDigest(n.Delegation.Key)
	}
	return alloc.Merge(prefixes, nil), digest
}

// GrantsDigest is the digest of [State.HeldByRegion] as the region itself sees it.
func (s *State) GrantsDigest(driver string) (digest uint64) {
	for g := range s.GrantsOf(driver) {
		if g.Subnet && !g.Releasing {
			digest += record.KeyDigest(g.Key)
		}
	}
	return digest
}

// Reach returns all that a block has, or could grow into.
func (s *State) Reach(b *state.Block) []netip.Prefix {
	for b.Growth != nil && b.Parent != "" {
		b = s.Blocks.Named(b.Space, b.Parent)
	}
	return b.Prefixes
}

// ReportedOf returns what its region has said of a delegated subnet, and when; or nil.
func (s *State) ReportedOf(n *record.Subnet) (*record.ReportedPrefix, int64) {
	if region := s.RegionWith(n); region != nil {
		if report := s.ReportOf(region); report != nil {
			return report.Of(n.Prefix), report.Vouched
		}
	}
	return nil, 0
}

// BlocksOfDriver returns the blocks of a space that a driver decides for.
func (s *State) BlocksOfDriver(space record.SpaceID, driver string) (blocks []*record.Block) {
	for b := range s.Blocks.After(space, "") {
		if b.Driver == driver {
			blocks = append(blocks, &b.Block)
		}
	}
	return blocks
}

// MayTake reports whether a child of a block could be given a prefix: that lies in the block, in no child, and across no subnet's edge.
func (s *State) MayTake(parent *state.Block, prefix netip.Prefix) bool {
	n := s.SubnetContaining(parent.Space, prefix.Addr())
	return state.Covers(parent.Prefixes, []netip.Prefix{prefix}) && (n == nil || state.Contains(prefix, n.Prefix)) &&
		seq.First(s.BlockPrefixesOverlapping(parent.Space, parent.Name, prefix)) == nil
}

// GrowingChild returns the first block that grows from another, or nil.
func (s *State) GrowingChild(space record.SpaceID, parent string) *state.Block {
	pivot := &state.Block{Block: record.Block{Meta: record.Meta{Space: space}}}
	for b := range s.GrowingBlocks.Span(pivot, func(b *state.Block) bool { return b.Space == space }) {
		if b.Parent == parent {
			return b
		}
	}
	return nil
}

// A report leaves out what would crowd out the rest.
const (
	maxReportedDescription = 256
	maxReportedLabels      = 1 << 10
)

// Account returns what a region reports of the prefixes that a driver has granted to a space. It visits their subnets, so call it
// on a frozen state.
func (s *State) Account(space record.SpaceID, driver string) *record.Report {
	rooms := map[record.Family]*record.Room{4: {Family: 4}, 6: {Family: 6}}
	var granted, inside []record.ReportedPrefix
	all := 0
	for g := range s.GrantsOf(driver) {
		if !g.Subnet || g.Releasing || g.Disowned || g.Space != space {
			continue
		}
		whole := s.describeGrant(g)
		whole.Uncarved.Set(alloc.Size(g.Prefix))
		for n := range s.SubnetsOverlapping(space, g.Prefix) {
			part := s.describeSubnet(n)
			if n.Prefix.Bits() < g.Prefix.Bits() {
				narrow(&part, g.Prefix)
			}
			whole.Add(&part.Tally)
			if whole.Uncarved.Sub(&whole.Uncarved, alloc.Size(part.Prefix)); !whole.OfBlock {
				continue
			}
			if all++; len(inside) < record.MaxReported {
				inside = append(inside, part)
			}
		}
		room := rooms[record.FamilyOf(g.Prefix.Addr())]
		room.Add(&whole.Tally)
		room.Total.Add(&room.Total, alloc.Size(g.Prefix))
		granted, all = append(granted, whole), all+1
	}
	report, size := new(record.Report), 0
	for _, p := range slices.Concat(granted, inside) {
		if size += p.Size(); size <= record.MaxReportBytes && len(report.Prefixes) < record.MaxReported {
			report.Prefixes = append(report.Prefixes, p)
		}
	}
	slices.SortFunc(report.Prefixes, record.CompareReported)
	report.Omitted = uint32(all - len(report.Prefixes))
	for _, family := range []record.Family{4, 6} {
		if rooms[family].Total.Sign() > 0 {
			report.Rooms = append(report.Rooms, *rooms[family])
		}
	}
	return report
}

// narrow leaves one grant's share of a subnet that spans several. The shares go by size, and add up to the whole.
func narrow(p *record.ReportedPrefix, grant netip.Prefix) {
	first := new(big.Int).SetBytes(grant.Addr().AsSlice())
	first.Sub(first, new(big.Int).SetBytes(p.Prefix.Addr().AsSlice()))
	end, size := new(big.Int).Add(first, alloc.Size(grant)), alloc.Size(p.Prefix)
	share := func(count *big.Int) *big.Int {
		before, through := new(big.Int).Mul(count, first), new(big.Int).Mul(count, end)
		return through.Sub(through.Div(through, size), before.Div(before, size))
	}
	p.Prefix, p.Used, p.Free = grant, *share(&p.Used), *share(&p.Free)
}

func describeNamed(m *record.Meta, prefix netip.Prefix) record.ReportedPrefix {
	p := record.ReportedPrefix{
		Prefix: prefix, Name: m.Name, Description: strings.ToValidUTF8(m.Description[:min(len(m.Description), maxReportedDescription)], ""),
	}
	if m.Labels.Size() <= maxReportedLabels {
		p.Labels = m.Labels
	}
	return p
}

// describeGrant counts nothing.
func (s *State) describeGrant(g *record.Grant) record.ReportedPrefix {
	for child := range s.BlockPrefixesOverlapping(g.Space, g.Block, g.Prefix) {
		p := describeNamed(&s.Blocks.Named(g.Space, child.Block).Meta, g.Prefix)
		p.OfBlock = true
		return p
	}
	if n := s.SubnetContaining(g.Space, g.Prefix.Addr()); n != nil {
		return describeNamed(&n.Meta, g.Prefix)
	}
	return record.ReportedPrefix{Prefix: g.Prefix}
}

// describeSubnet passes on what a region further down has reported. That one's spare room is not this cluster's to carve.
func (s *State) describeSubnet(n *state.Subnet) record.ReportedPrefix {
	p := describeNamed(&n.Meta, n.Prefix)
	if region := s.RegionWith(&n.Subnet); region != nil {
		p = describeNamed(&region.Meta, n.Prefix)
	}
	if below, _ := s.ReportedOf(&n.Subnet); below != nil {
		p.Used.Set(&below.Used)
		p.Free.Add(&below.Free, &below.Uncarved)
		return p
	}
	if p.Used.SetUint64(n.Used + n.Cooling); !n.Draining {
		p.Free = *new(big.Int).Set(n.Pool.Available())
	}
	return p
}
