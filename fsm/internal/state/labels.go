package state

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// labelled is one label of a subnet, a network or a block.
type labelled struct {
	space record.SpaceID
	kind  uint8
	label record.Label
	// A subnet is known by its first address, and the others by their name.
	name string
	addr netip.Addr
}

func (s *State) declareLabels() {
	s.labelled = declare(s, kind[labelled]{less: func(a, b *labelled) bool {
		if a.space != b.space || a.kind != b.kind {
			return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.kind, b.kind)) < 0
		}
		return cmp.Or(compareLabels(a.label, b.label), cmp.Compare(a.name, b.name), a.addr.Compare(b.addr)) < 0
	}})
}

func (s *State) listLabels(row labelled, labels record.Labels, step int) {
	for _, row.label = range labels {
		setRow(s.labelled, new(row), step > 0)
	}
}

// followLabels returns a derive for networks or for blocks.
func followLabels[T any](s *State, kind uint8) func(before, after *T) {
	return counting(func(r *T, step int) {
		m := record.MetaOf(r)
		s.listLabels(labelled{space: m.Space, kind: kind, name: m.Name}, m.Labels, step)
	}, func(a, b *T) bool {
		x, y := record.MetaOf(a), record.MetaOf(b)
		return x.Name == y.Name && slices.Equal(x.Labels, y.Labels)
	})
}

func (s *State) listSubnetLabels(n *Subnet, step int) {
	s.listLabels(labelled{space: n.Space, kind: subnetKind, addr: n.Prefix.Addr()}, n.Labels, step)
}

func (l *labelled) isLike(other *labelled) bool {
	return l.space == other.space && l.kind == other.kind && l.label == other.label
}

// NextLabelledSubnet returns the first address of the first subnet, from an address on, that has a label of its own; or zero.
func (s *State) NextLabelledSubnet(space record.SpaceID, label record.Label, from netip.Addr) netip.Addr {
	pivot := labelled{space: space, kind: subnetKind, label: label, addr: from}
	if row := ceiling(s.labelled.Index, &pivot); row != nil && row.isLike(&pivot) {
		return row.addr
	}
	return netip.Addr{}
}

// NamesLabelled yields the names of a space's networks or blocks that have a label of their own.
func (c *Catalog[T]) NamesLabelled(space record.SpaceID, label record.Label) iter.Seq[string] {
	return func(yield func(string) bool) {
		pivot := labelled{space: space, kind: c.number, label: label}
		c.state.labelled.Walk(&pivot, func(row *labelled) bool { return row.isLike(&pivot) && yield(row.name) })
	}
}
