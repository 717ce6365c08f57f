package record

import (
	"iter"
	"net/netip"
)

// SubnetInfo is what a holder needs to know of its subnet.
type SubnetInfo struct {
	Name    string       `cbor:"1,keyasint"`
	Prefix  netip.Prefix `cbor:"2,keyasint"`
	Gateway netip.Addr   `cbor:"3,keyasint,omitzero"`
	Network string       `cbor:"4,keyasint,omitzero"`
	Options *Options     `cbor:"5,keyasint,omitzero"`
}

// OptionBytes is about the size of its options in a reply.
func (l *SubnetInfo) OptionBytes() int {
	o := l.Options
	if o == nil {
		return 0
	}
	return 24*(len(o.DNSServers)+len(o.NTPServers)+2*len(o.Routes)) + int(TextBytes(o.SearchDomains...)+TextBytes(o.BootServer, o.BootFile))
}

// WithoutOptions returns it or a copy, without options.
func (l *SubnetInfo) WithoutOptions() *SubnetInfo {
	if l.Options == nil {
		return l
	}
	return &SubnetInfo{Name: l.Name, Prefix: l.Prefix, Gateway: l.Gateway, Network: l.Network}
}

// Holdings are allocations of one space in address order, with their subnets as
// they were at the same revision.
type Holdings struct {
	Allocations []*Allocation `cbor:"1,keyasint,omitempty"`
	// Subnets has each of the allocations' subnets once, in address order too.
	Subnets []SubnetInfo `cbor:"2,keyasint,omitempty"`
}

// All yields each allocation with its subnet.
func (h Holdings) All() iter.Seq2[*Allocation, *SubnetInfo] {
	return func(yield func(*Allocation, *SubnetInfo) bool) {
		at := 0
		for _, a := range h.Allocations {
			if !h.Subnets[at].Prefix.Contains(a.Address) {
				at++
			}
			if !yield(a, &h.Subnets[at]) {
				return
			}
		}
	}
}
