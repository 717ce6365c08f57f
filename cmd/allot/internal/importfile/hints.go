package importfile

import (
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

// Hints are what a file says beside its records, and that can be settled only with the other files and the cluster in view.
type Hints struct {
	// Loose has the subnets whose rows did not state their kind, so that one which lies around or in another may become a block, or a
	// reserved range.
	Loose map[Located]LoosePrefix
	// Masks has the subnets that addresses were said to lie in.
	Masks map[Located]bool
	// Mentions has addresses from cells that were not understood. None may end up free.
	Mentions map[Located]Mention
	// Ranges has the DHCP ranges whose subnets are not in the file.
	Ranges []DHCPRange
	// Scattered says that its addresses may lie anywhere, as in a hosts file, so that those in no subnet are passed over.
	Scattered bool
}

func newHints() Hints {
	return Hints{Loose: map[Located]LoosePrefix{}, Masks: map[Located]bool{}, Mentions: map[Located]Mention{}}
}

// Located is a prefix, or an address as one. Space is empty for the import's own.
type Located struct {
	Space  string
	Prefix netip.Prefix
}

// LoosePrefix is what is known of such a subnet.
type LoosePrefix struct {
	// Holds says that its source has addresses in it, whatever else it contains.
	Holds bool
	// Withheld says that automatic choice must give nothing from it.
	Withheld bool
	// VLAN is zero for none.
	VLAN uint32
}

// Mention is where an address came up.
type Mention struct {
	Place
	// Column is empty outside a table.
	Column string
	// Gateway says that it was called one. Remark says that it is only from free text, and so stops nothing.
	Gateway, Remark bool
}

// DHCPRange is where a subnet may choose.
type DHCPRange struct {
	Place
	alloc.Range
	Space   string
	Dynamic bool
}

// mention notes the addresses in a text that is not understood.
func (f *File) mention(space, column, text string) { f.mentionAs(Mention{Column: column}, space, text) }

// mentionAs keeps the mention of an address that says the most.
func (f *File) mentionAs(m Mention, space, text string) {
	m.Place = f.at
	for _, addr := range addressesIn(text) {
		at := Located{space, netip.PrefixFrom(addr, addr.BitLen())}
		if old, known := f.Mentions[at]; !known || old.Remark && !m.Remark || m.Gateway && !old.Gateway {
			f.Mentions[at] = m
		}
	}
}
