package transfer

import (
	"iter"
	"net/netip"
	"slices"
)

// A prefixMap finds the prefixes that an address lies in.
type prefixMap[T any] struct {
	values map[netip.Prefix]T
	// lengths has those that are in use, the longest first.
	lengths []int
}

func (m *prefixMap[T]) put(p netip.Prefix, value T) {
	if m.values == nil {
		m.values = map[netip.Prefix]T{}
	}
	m.values[p] = value
	if at, found := slices.BinarySearchFunc(m.lengths, p.Bits(), func(a, b int) int { return b - a }); !found {
		m.lengths = slices.Insert(m.lengths, at, p.Bits())
	}
}

// around yields the prefixes that contain an address, from the inside out.
func (m *prefixMap[T]) around(a netip.Addr) iter.Seq2[netip.Prefix, T] {
	return func(yield func(netip.Prefix, T) bool) {
		for _, bits := range m.lengths {
			if p, err := a.Prefix(bits); err == nil {
				if value, found := m.values[p]; found && !yield(p, value) {
					return
				}
			}
		}
	}
}

// innermost returns the zero value if no prefix contains the address.
func (m *prefixMap[T]) innermost(a netip.Addr) (value T) {
	for _, value = range m.around(a) {
		break
	}
	return value
}
