package importfile

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// readPrefix finishes a subnet or block, and keeps it if no problem has come up since before.
func (r *row) readPrefix(space string, before int) {
	texts := []string{r.cell(r.h.key)}
	block, subnet := r.record.GetBlock(), r.record.GetSubnet()
	if block != nil && r.explicit {
		texts = strings.FieldsFunc(texts[0], func(r rune) bool { return r == ',' || r == ';' })
	}
	if subnet.GetNetwork() != "" {
		subnet.Network = r.declareNetwork(space, subnet.GetNetwork(), r.explicit)
	}
	if r.cell(r.h.key) == "" {
		r.readCarving(before)
		return
	}
	var prefix netip.Prefix
	var cidrs []string
	for _, text := range texts {
		var err error
		if prefix, err = parsePrefix(text, r.cell(r.h.mask)); err != nil {
			r.cellProblem(r.h.key, err)
		}
		cidrs = append(cidrs, prefix.String())
	}
	if len(r.Problems) > before {
		return
	}
	switch {
	case r.explicit && block != nil:
		block.Name = cmp.Or(r.readName(block.GetName()), BlockName(prefix))
		block.Cidrs, block.Labels = cidrs, r.labels
		r.keep(r.record, space, prefix, true)
	case r.explicit:
		subnet.Name = r.readName(subnet.GetName())
		subnet.Cidr, subnet.Labels = cidrs[0], r.labels
		r.keep(r.record, space, prefix, true)
	case block != nil:
		block.Labels = r.labels
		r.addBlock(block, prefix)
	default:
		setRouters(subnet, prefix, r.routers)
		r.readBounds(subnet, prefix)
		hint := r.readUse(subnet)
		if subnet.Labels = r.labels; len(r.Problems) == before {
			r.addSubnet(subnet, prefix, hint)
		}
	}
}

// readCarving finishes a row that asks for a prefix of some length from a block.
func (r *row) readCarving(before int) {
	parent, name := r.under("parent", "block"), r.readName(r.resource.Get(r.resource.Descriptor().Fields().ByName("name")).String())
	bits, err := parseMask(cmp.Or(r.cell(r.h.mask), "0"), map[bool]int{true: 32, false: 128}[strings.HasPrefix(r.cell(r.h.mask), "255.")])
	switch {
	case err != nil:
		r.cellProblem(r.h.mask, err)
	case name == "":
		r.problem("the row has no CIDR and no name: give it one of the two, so that a second import knows it again")
	case !looksLikeAddress(parent):
		parent = toName(parent)
	}
	delete(r.labels, "parent")
	delete(r.labels, "block")
	if block := r.record.GetBlock(); block != nil {
		block.Name, block.Parent, block.PrefixLength, block.Labels = name, parent, uint32(bits), r.labels
	} else {
		subnet := r.record.GetSubnet()
		subnet.Name, subnet.Block, subnet.PrefixLength, subnet.Labels = name, parent, uint32(bits), r.labels
	}
	if len(r.Problems) == before {
		r.add(r.record)
	}
}

// readBounds makes a range of the columns for a subnet's first and last address, unless they only repeat its prefix.
func (r *row) readBounds(subnet *allotv1.Subnet, prefix netip.Prefix) {
	usable := alloc.Usable(prefix)
	span := usable
	for i, bound := range map[int]*netip.Addr{r.h.start: &span.First, r.h.end: &span.Last} {
		if text := r.cell(i); text != "" {
			if octet, err := strconv.ParseUint(strings.TrimPrefix(text, "."), 10, 8); err == nil && prefix.Addr().Is4() &&
				prefix.Bits() >= 24 {
				octets := prefix.Addr().As4()
				text = netip.AddrFrom4([4]byte{octets[0], octets[1], octets[2], byte(octet)}).String()
			}
			var err error
			if *bound, _, err = parseMasked(text, ""); err != nil {
				r.cellProblem(i, err)
				return
			}
		}
	}
	if !span.Contains(usable.First) || !span.Contains(usable.Last) {
		subnet.Ranges = append(subnet.Ranges, span.First.String()+"-"+span.Last.String())
	}
}

func (r *row) readName(text string) string {
	name := toName(text)
	if name != text {
		r.label("name", text)
		r.noteRow(`names respelled to fit, with the original in the label "name"`)
	}
	return name
}
