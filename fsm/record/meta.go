package record

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// Default names the tenant of a caller who names none, and each tenant's first space.
	Default = "default"
	// Public names the one space that is common to all tenants.
	Public = "public"
)

// MaxNameBytes bounds the name of anything but a host.
const MaxNameBytes = 63

// SpaceID stands for a space in records and keys. Ids are never reused, and
// zero is a space with nothing in it.
type SpaceID uint64

// PublicSpace is the id of the space [Public].
const PublicSpace SpaceID = 1

// Access says which tenants may use something in the public space. With neither
// field set, only cluster admins may.
type Access struct {
	Tenant string `cbor:"4,keyasint,omitzero" mask:"assigned_to"`
	Shared bool   `cbor:"5,keyasint,omitzero" mask:"shared"`
}

// Meta is what every named record has. A record's own fields are numbered from 10.
type Meta struct {
	// Space is where the name is unique; zero for what is cluster-wide.
	Space  SpaceID `cbor:"1,keyasint,omitzero"`
	Name   string  `cbor:"2,keyasint"`
	Labels Labels  `cbor:"3,keyasint,omitempty" mask:"labels"`
	Notes
	Access
	Revision uint64 `cbor:"6,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"7,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"8,keyasint,omitzero"`
}

// GetMeta gives generic code the Meta of any record that embeds one.
func (m *Meta) GetMeta() *Meta { return m }

// Named is a pointer to a record that embeds a [Meta].
type Named interface {
	fmt.Stringer
	GetMeta() *Meta
	Bytes() int64
}

// AsNamed needs a record that embeds a [Meta].
func AsNamed[T any](r *T) Named {
	named, _ := any(r).(Named)
	return named
}

// MetaOf needs a record that embeds a [Meta].
func MetaOf[T any](r *T) *Meta { return AsNamed(r).GetMeta() }

// Notes are what people write about a record of any kind. They decide nothing. Their numbers are free in every record.
type Notes struct {
	Description string `cbor:"30,keyasint,omitzero" since:"2" mask:"description"`
}

// NotesSize is their length in a reply.
func (n *Notes) NotesSize() int { return len(n.Description) }

type Label struct {
	_     struct{} `cbor:",toarray"`
	Key   string
	Value string
}

// Labels is sorted by key. A slice is far smaller than a map, and has one order.
type Labels []Label

// One record may have this many labels, whose keys and values take this much together.
const (
	MaxLabels     = 64
	MaxLabelBytes = 8 << 10
)

// NewLabels sorts a map's pairs. It returns nil if there are none.
func NewLabels(pairs map[string]string) Labels {
	labels := slices.Grow(Labels(nil), len(pairs))
	for key, value := range pairs {
		labels = append(labels, Label{Key: key, Value: value})
	}
	slices.SortFunc(labels, func(a, b Label) int { return strings.Compare(a.Key, b.Key) })
	return labels
}

// Map returns the labels as a new map, or nil if there are none.
func (l Labels) Map() map[string]string {
	if len(l) == 0 {
		return nil
	}
	pairs := make(map[string]string, len(l))
	for _, label := range l {
		pairs[label.Key] = label.Value
	}
	return pairs
}

func (l Labels) Size() (bytes int) {
	for _, label := range l {
		bytes += 4 + len(label.Key) + len(label.Value)
	}
	return bytes
}

// Match reports whether l has every label of selector.
func (l Labels) Match(selector Labels) bool {
	return !slices.ContainsFunc(selector, func(wanted Label) bool { return !slices.Contains(l, wanted) })
}
