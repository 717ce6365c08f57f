package transfer

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/importfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file decides what becomes of prefixes that lie in each other, since subnets may not.

// A prefix is all that the files and the cluster say of one.
type prefix struct {
	netip.Prefix
	subnets, blocks []*entry
	oldSubnet       *allotv1.Subnet
	oldBlock        *allotv1.Block
	hint            importfile.LoosePrefix
	// stated says that a row has called it a subnet, so that it stays one.
	stated bool
	// carvedFrom says that a row asks for a part of it.
	carvedFrom bool
	// wasSubnet says that it has become a block.
	wasSubnet bool
	inside    []*prefix
	// addresses counts those of the files that lie in it, and in none of the prefixes inside.
	addresses int
	gateway   gatewayEvidence
}

// prefix returns nil for a bad CIDR, which the check will name.
func (in *space) prefix(cidr string) *prefix {
	parsed, err := netip.ParsePrefix(cidr)
	if err != nil || parsed != parsed.Masked() {
		return nil
	}
	if in.prefixes.values[parsed] == nil {
		in.prefixes.put(parsed, &prefix{Prefix: parsed})
	}
	return in.prefixes.values[parsed]
}

// subnetOf returns nil for an address that will be in none.
func (in *space) subnetOf(a netip.Addr) *prefix { return in.subnets.innermost(a) }

func (p *prefix) cidr() netip.Prefix {
	if p == nil {
		return netip.Prefix{}
	}
	return p.Prefix
}

func (s *settler) settlePrefixes() {
	roots := map[*space][]*prefix{}
	for _, in := range s.allSpaces() {
		if len(in.carved)+len(in.masks.values) > 0 ||
			slices.ContainsFunc(slices.Collect(maps.Values(in.prefixes.values)), (*prefix).isLoose) {
			for _, block := range list(s, s.Blocks, s.space(in.name)) {
				for _, cidr := range block.GetCidrs() {
					if p := in.prefix(cidr); p != nil {
						p.oldBlock = block
					}
				}
			}
		}
		roots[in] = in.nest()
	}
	if s.hasLooseParent() {
		for address := range s.addresses() {
			own := address.in.prefixes.innermost(address.addr)
			for around, p := range address.in.prefixes.around(address.addr) {
				if address.in.masks.values[around] { // It belongs where the masks say.
					own = p
					break
				}
			}
			if own != nil {
				own.addresses++
			}
		}
	}
	for _, in := range s.allSpaces() {
		parents := in.findParents()
		for _, p := range roots[in] {
			s.settlePrefix(in, p)
		}
		for e, parent := range parents {
			e.setParent(parent.blockName())
		}
		s.settleVLANs(in)
	}
}

func (p *prefix) isLoose() bool { return len(p.subnets) > 0 && !p.stated }

func (s *settler) hasLooseParent() bool {
	return slices.ContainsFunc(s.allSpaces(), func(in *space) bool {
		return slices.ContainsFunc(in.sorted, func(p *prefix) bool { return p.isLoose() && len(p.inside) > 0 })
	})
}

// nest gives each prefix those directly inside it, and returns the outermost.
func (in *space) nest() (roots []*prefix) {
	in.sorted = slices.SortedFunc(maps.Values(in.prefixes.values), func(a, b *prefix) int { return a.Compare(b.Prefix) })
	var open []*prefix
	for _, p := range in.sorted {
		for len(open) > 0 && !open[len(open)-1].Contains(p.Addr()) {
			open = open[:len(open)-1]
		}
		if len(open) == 0 {
			roots = append(roots, p)
		} else {
			open[len(open)-1].inside = append(open[len(open)-1].inside, p)
		}
		open = append(open, p)
	}
	return roots
}

// findParents returns the prefix that each carving row names, by its CIDR or by the name of its row.
func (in *space) findParents() map[*entry]*prefix {
	if len(in.carved) == 0 {
		return nil
	}
	named, parents := map[string]*prefix{}, map[*entry]*prefix{}
	for _, p := range in.sorted {
		if named[p.String()] = p; p.isLoose() && p.subnets[0].GetSubnet().GetName() != "" {
			named[p.subnets[0].GetSubnet().GetName()] = p
		}
	}
	for _, e := range in.carved {
		if p := named[e.GetSubnet().GetBlock()+e.GetBlock().GetParent()]; p != nil {
			parents[e], p.carvedFrom = p, true
		}
	}
	return parents
}

func (e *entry) setParent(name string) {
	if block := e.GetBlock(); block != nil {
		block.Parent = cmp.Or(name, block.GetParent())
	} else {
		e.GetSubnet().Block = cmp.Or(name, e.GetSubnet().GetBlock())
	}
}

func (p *prefix) blockName() string {
	if len(p.blocks) > 0 {
		return p.blocks[0].GetBlock().GetName()
	}
	return p.oldBlock.GetName()
}

func (s *settler) settlePrefix(in *space, p *prefix) {
	s.mergeSubnets(p)
	settings := slices.ContainsFunc(p.subnets, (*entry).hasSettings)
	switch {
	case !p.isLoose() || len(p.inside) == 0 && !p.carvedFrom:
	case p.onlyMarksInside() && !p.carvedFrom && (p.oldSubnet != nil || p.oldBlock == nil && len(p.blocks) == 0 &&
		(settings || p.hint.Holds || p.addresses > 0 && 2*p.addresses >= p.allAddresses())):
		for _, inner := range p.inside {
			s.makeRange(in, inner)
		}
		p.inside = nil
	case p.oldSubnet != nil: // The check names the overlap.
	case settings && len(p.inside) > 0:
		s.plan.addProblem(p.subnets[0].at, fmt.Sprintf("%s contains %s, yet has a subnet's settings, such as a gateway: "+
			"correct the overlap, or remove them to make it a block", p.Prefix, p.inside[0].describe()))
	case !settings:
		s.makeBlock(p)
	}
	s.mergeBlocks(p)
	if len(p.subnets) > 0 {
		in.subnets.put(p.Prefix, p)
		s.withhold(p)
	}
	for _, inner := range p.inside {
		s.settlePrefix(in, inner)
	}
}

// mergeSubnets makes one of the rows for a subnet that do not contradict each other.
func (s *settler) mergeSubnets(p *prefix) {
	for len(p.subnets) > 1 {
		first, last := p.subnets[0], p.subnets[len(p.subnets)-1]
		if s.isExport(first.file) || s.isExport(last.file) || proto.Equal(first.Record, last.Record) ||
			len(contradictions(first.ProtoReflect(), last.ProtoReflect())) > 0 {
			return
		}
		fillIn(first.ProtoReflect(), last.ProtoReflect())
		last.dropped, p.subnets = true, p.subnets[:len(p.subnets)-1]
	}
}

// fillIn gives a message the fields and keys of another that it lacks.
func fillIn(to, from protoreflect.Message) {
	for field, value := range from.Range {
		switch {
		case !to.Has(field):
			to.Set(field, value)
		case field.IsMap():
			for key, text := range value.Map().Range {
				if !to.Get(field).Map().Has(key) {
					to.Mutable(field).Map().Set(key, text)
				}
			}
		case field.Message() != nil && !field.IsList():
			fillIn(to.Mutable(field).Message(), value.Message())
		}
	}
}

func (p *prefix) describe() string {
	if rows := slices.Concat(p.subnets, p.blocks); len(rows) > 0 {
		return fmt.Sprintf("%s of %s", p.Prefix, rows[0].at)
	}
	return p.String() + " of the cluster"
}

func (p *prefix) allAddresses() int {
	total := p.addresses
	for _, inner := range p.inside {
		total += inner.allAddresses()
	}
	return total
}

// onlyMarksInside reports whether the prefixes inside would lose nothing as reserved ranges.
func (p *prefix) onlyMarksInside() bool {
	return !slices.ContainsFunc(p.inside, func(inner *prefix) bool {
		return !inner.isLoose() || inner.oldSubnet != nil || inner.oldBlock != nil || len(inner.blocks) > 0 || inner.carvedFrom ||
			inner.hint.Holds || inner.hint.VLAN != 0 && inner.hint.VLAN != p.hint.VLAN ||
			slices.ContainsFunc(inner.subnets, (*entry).hasSettings) || !inner.onlyMarksInside()
	})
}

// hasSettings reports whether a subnet has more than a block can keep, its status aside.
func (e *entry) hasSettings() bool {
	rest := proto.CloneOf(e.GetSubnet())
	rest.Name, rest.Cidr, rest.Space, rest.Description, rest.Labels, rest.Draining, rest.UseFirstAndLast = "", "", "", "", nil, false, false
	if rest.GetGateway() == apitext.NoGateway {
		rest.Gateway = ""
	}
	return proto.Size(rest) > 0
}

func (s *settler) makeBlock(p *prefix) {
	for _, e := range p.subnets {
		subnet := e.GetSubnet()
		block := &allotv1.Block{
			Name: cmp.Or(subnet.GetName(), importfile.BlockName(p.Prefix)), Cidrs: []string{p.String()}, Space: subnet.GetSpace(),
			Description: subnet.GetDescription(), Labels: subnet.GetLabels(),
		}
		if p.oldBlock != nil {
			block.Name, e.dropped = p.oldBlock.GetName(), len(p.oldBlock.GetCidrs()) > 1
		}
		if e.Kind = (&allotv1.Record_Block{Block: block}); !e.dropped {
			p.blocks = append(p.blocks, e)
		}
		s.count(e.file, "prefixes that became blocks, since they contain others")
	}
	if p.hint.Withheld {
		s.name(p.subnets[0].file, "blocks that are reserved or marked as utilized, which does not keep anyone from carving them", p.Prefix)
	}
	p.subnets, p.wasSubnet = nil, true
}

// mergeBlocks makes one of the rows for a prefix, such as NetBox's aggregate and its container. The first has the last word.
func (s *settler) mergeBlocks(p *prefix) {
	var first *allotv1.Block
	for _, e := range p.blocks {
		switch block := e.GetBlock(); {
		case s.isExport(e.file) || block.GetParent() != "" || len(block.GetCidrs()) > 1:
		case first == nil:
			first = block
		default:
			if block.GetDescription() != first.GetDescription() && block.GetDescription() != "" && first.GetDescription() != "" {
				first.Description += "\n\n" + block.GetDescription()
			}
			fillIn(first.ProtoReflect(), block.ProtoReflect())
			e.dropped = true
			s.count(e.file, "blocks that joined an earlier one of the same prefix")
		}
	}
}

// makeRange turns a prefix into a reserved range, but for what those inside it and other ranges take.
func (s *settler) makeRange(in *space, p *prefix) {
	var taken []alloc.Range
	for _, inner := range p.inside {
		s.makeRange(in, inner)
		taken = append(taken, alloc.RangeOf(inner.Prefix))
	}
	taken = append(taken, in.rangesIn(p.Prefix)...)
	e, subnet := p.subnets[0], p.subnets[0].GetSubnet()
	labels := subnet.GetLabels()
	if subnet.GetName() != "" && labels["name"] == "" {
		labels = map[string]string{"name": subnet.GetName()}
		maps.Copy(labels, subnet.GetLabels())
	}
	for _, span := range alloc.Subtract([]alloc.Range{alloc.RangeOf(p.Prefix)}, taken) {
		r := &allotv1.Reservation{Address: span.String(), Space: subnet.GetSpace(), Description: subnet.GetDescription(), Labels: labels}
		in.reserved = append(in.reserved, s.create(e.row, &allotv1.Record{Kind: &allotv1.Record_Reservation{Reservation: r}}))
	}
	for _, e := range p.subnets {
		e.dropped = true
	}
	p.subnets = nil
	s.count(e.file, "prefixes that became reserved ranges, since they lie in a subnet")
}

func (in *space) sortedRanges() []alloc.Range {
	if in.ranges == nil {
		in.ranges = []alloc.Range{}
		for _, e := range in.reserved {
			if span, err := alloc.ParseRange(e.GetReservation().GetAddress()); err == nil && span.First != span.Last {
				in.ranges = append(in.ranges, span)
			}
		}
		slices.SortFunc(in.ranges, func(a, b alloc.Range) int { return a.First.Compare(b.First) })
	}
	return in.ranges
}

// rangesIn returns the files' reserved ranges that begin in a prefix.
func (in *space) rangesIn(p netip.Prefix) []alloc.Range {
	start, _ := slices.BinarySearchFunc(in.sortedRanges(), p.Addr(), startsAt)
	end := start
	for end < len(in.ranges) && p.Contains(in.ranges[end].First) {
		end++
	}
	return in.ranges[start:end]
}

func (s *settler) withhold(p *prefix) {
	if !p.hint.Withheld || p.stated {
		if choosesNothing(p.oldSubnet, p.Prefix) && len(p.subnets[0].GetSubnet().GetRanges()) == 0 {
			s.name(p.subnets[0].file, `subnets that go on choosing no address, until "allot subnet update NAME --clear ranges"`, p.Prefix)
		}
		return
	}
	for _, e := range p.subnets {
		importfile.ChooseNothing(e.GetSubnet(), p.Prefix)
	}
	s.count(p.subnets[0].file, "subnets that choose no address until they get other ranges, since their source has none to give")
}

func choosesNothing(subnet *allotv1.Subnet, p netip.Prefix) bool {
	return slices.Equal(subnet.GetRanges(), []string{p.Addr().String()})
}

// placeRanges gives subnets the DHCP ranges that another file has for them.
func (s *settler) placeRanges() {
	for i, file := range s.files {
		for _, r := range file.Ranges {
			in, at := s.space(r.Space), s.shown(i, r.Place)
			p := in.subnetOf(r.First)
			if p == nil || !p.Contains(r.Last) {
				s.plan.addProblem(at,
					fmt.Sprintf("the range %s is in no known subnet: add the file of its network to this command", r.Range))
				continue
			}
			subnet := s.planned(in, p, i, at)
			if choosesNothing(subnet, p.Prefix) && !p.hint.Withheld {
				subnet.Ranges = nil
			}
			if subnet.Ranges = append(subnet.Ranges, r.Range.String()); r.Dynamic {
				subnet.Options = cmp.Or(subnet.GetOptions(), new(allotv1.SubnetOptions))
				subnet.Options.DhcpDynamic = true
			}
		}
	}
}
