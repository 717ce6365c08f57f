package fsm

import (
	"iter"
	"net/netip"
)

// Link is what a holder needs to know of its subnet.
type Link struct {
	Subnet  string       `cbor:"1,keyasint"`
	Prefix  netip.Prefix `cbor:"2,keyasint"`
	Gateway netip.Addr   `cbor:"3,keyasint,omitzero"`
	Network string       `cbor:"4,keyasint,omitzero"`
	Options *Options     `cbor:"5,keyasint,omitzero"`
}

// OptionBytes is about the size of its options in a reply.
func (l *Link) OptionBytes() int {
	o := l.Options
	if o == nil {
		return 0
	}
	return 24*(len(o.DNSServers)+len(o.NTPServers)+2*len(o.Routes)) + int(textBytes(o.SearchDomains...)+textBytes(o.BootServer, o.BootFile))
}

// brief returns the link without its options.
func (l *Link) brief() *Link {
	if l.Options == nil {
		return l
	}
	return &Link{Subnet: l.Subnet, Prefix: l.Prefix, Gateway: l.Gateway, Network: l.Network}
}

// Holdings are allocations of one space in address order, with their subnets as
// they were at the same revision.
type Holdings struct {
	Allocations []*Allocation `cbor:"1,keyasint,omitempty"`
	// Links has each of the allocations' subnets once, in address order too.
	Links []Link `cbor:"2,keyasint,omitempty"`
}

// All yields each allocation with its subnet.
func (h Holdings) All() iter.Seq2[*Allocation, *Link] {
	return func(yield func(*Allocation, *Link) bool) {
		link := 0
		for _, a := range h.Allocations {
			if !h.Links[link].Prefix.Contains(a.Address) {
				link++
			}
			if !yield(a, &h.Links[link]) {
				return
			}
		}
	}
}

// holdings describes allocations, which are in address order.
func (s *State) holdings(allocations ...*Allocation) Holdings {
	h := Holdings{Allocations: allocations}
	for _, a := range allocations {
		if len(h.Links) == 0 || !h.Links[len(h.Links)-1].Prefix.Contains(a.Address) {
			h.Links = append(h.Links, *s.subnetContaining(a.Space, a.Address).link)
		}
	}
	return h
}
