package importfile

import "net/netip"

// Hints are what a file says beside its records, and that can be settled only with the other files and the cluster in view.
type Hints struct {
	// Loose has the subnets whose rows did not state their kind, so that one which lies around or in another may become a block, or a
	// reserved range.
	Loose map[Located]LoosePrefix
	// Masks has the subnets that addresses were said to lie in.
	Masks map[Located]bool
	// Mentions has addresses from cells that were not understood. None may end up free.
	Mentions map[Located]Mention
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
}

// mention notes the addresses in a text that is not understood.
func (f *File) mention(space, column, text string) {
	for _, addr := range addressesIn(text) {
		if at := (Located{space, netip.PrefixFrom(addr, addr.BitLen())}); f.Mentions[at].File == "" {
			f.Mentions[at] = Mention{Place: f.at, Column: column}
		}
	}
}
