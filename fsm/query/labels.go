package query

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Labels are inherited only in answers to questions. Whatever frees an address or chooses one goes by stored labels,
// or a label on a block would hand all that lies beneath it to whoever cleans up by that label.

// LabelSource is a record that hands its labels down.
type LabelSource struct {
	// Kind is "subnet", "network" or "block".
	Kind, Name string
	Labels     record.Labels
}

// Lineage is what a record inherits from, nearest first: an address's subnet, the network, then the blocks from the
// innermost out. It leaves out what the caller may not see, and what has no labels. A network inherits nothing.
type Lineage []LabelSource

// InheritedLabel is a label with the kind and the name of the record that has it.
type InheritedLabel struct {
	Key, Value string
	Kind, Name string
}

func (l Lineage) with(v *View, kind string, r Planned) Lineage {
	m := r.GetMeta()
	if len(m.Labels) == 0 || !v.Sees(r) {
		return l
	}
	return append(l, LabelSource{Kind: kind, Name: m.Name, Labels: m.Labels})
}

func (l Lineage) withBlocks(v *View, innermost *state.Block) Lineage {
	for b := innermost; b != nil; b = v.Blocks.Named(b.Space, b.Parent) {
		l = l.with(v, v.Blocks.Kind, b)
	}
	return l
}

// BlockLineage returns what a block inherits from.
func (v *View) BlockLineage(b *record.Block) Lineage {
	return Lineage(nil).withBlocks(v, v.Blocks.Named(b.Space, b.Parent))
}

// SubnetLineage returns what a subnet inherits from.
func (v *View) SubnetLineage(n *record.Subnet) (l Lineage) {
	if network := v.Networks.Named(n.Space, n.Network); network != nil {
		l = l.with(v, v.Networks.Kind, network)
	}
	return l.withBlocks(v, v.BlockContaining(n.Space, n.Prefix))
}

// AddressLineages returns a function that says what an address of the view's space inherits from.
// It looks a subnet up once for a run of its addresses.
func (v *View) AddressLineages() func(netip.Addr) Lineage {
	var subnet netip.Prefix
	var last Lineage
	return func(addr netip.Addr) Lineage {
		if !subnet.Contains(addr) {
			n := v.SubnetContaining(v.SpaceID, addr)
			if n == nil {
				return nil
			}
			subnet, last = n.Prefix, append(Lineage(nil).with(v, v.Subnets.Kind, n), v.SubnetLineage(&n.Subnet)...)
		}
		return last
	}
}

func valueOf(labels record.Labels, key string) (value string, found bool) {
	i, found := slices.BinarySearchFunc(labels, key, func(l record.Label, key string) int { return strings.Compare(l.Key, key) })
	if !found {
		return "", false
	}
	return labels[i].Value, true
}

// Value returns what a key stands for on a record that has the labels own.
func (l Lineage) Value(own record.Labels, key string) (value string, found bool) {
	value, found = valueOf(own, key)
	for i := 0; i < len(l) && !found; i++ {
		value, found = valueOf(l[i].Labels, key)
	}
	return value, found
}

// Match reports whether a record that has the labels own has or inherits every label of selector.
func (l Lineage) Match(own, selector record.Labels) bool {
	return !slices.ContainsFunc(selector, func(wanted record.Label) bool {
		value, found := l.Value(own, wanted.Key)
		return !found || value != wanted.Value
	})
}

// Inherited returns what a record that has the labels own inherits, nearest first. It stops at what one record may have,
// so that deep nesting cannot swell a reply. [Lineage.Value] and [Lineage.Match] see the rest too.
func (l Lineage) Inherited(own record.Labels) (inherited []InheritedLabel) {
	bytes := 0
	for _, source := range l {
		for _, label := range source.Labels {
			_, hidden := valueOf(own, label.Key)
			if hidden || slices.ContainsFunc(inherited, func(nearer InheritedLabel) bool { return nearer.Key == label.Key }) {
				continue
			}
			if bytes += len(label.Key) + len(label.Value); bytes > record.MaxLabelBytes || len(inherited) == record.MaxLabels {
				return inherited
			}
			inherited = append(inherited, InheritedLabel{Key: label.Key, Value: label.Value, Kind: source.Kind, Name: source.Name})
		}
	}
	return inherited
}
