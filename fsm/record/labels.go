package record

import (
	"slices"
	"strings"
)

type Label struct {
	_     struct{} `cbor:",toarray"`
	Key   string
	Value string
}

// Labels is sorted by key. A slice is far smaller than a map, and has one order.
type Labels []Label

// NewLabels sorts a map's pairs. It returns nil if there are none.
func NewLabels(pairs map[string]string) Labels {
	var labels Labels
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
