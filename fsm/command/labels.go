package command

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// LabelEdit changes some labels of a record and leaves the others, so that two editors need not know of each other.
// Its numbers are free in every operation.
type LabelEdit struct {
	AddLabels    record.Labels `cbor:"31,keyasint,omitzero" since:"2"`
	RemoveLabels []string      `cbor:"32,keyasint,omitzero" since:"2"`
}

func (e *LabelEdit) edit(labels *record.Labels) *record.Error {
	if e.AddLabels == nil && e.RemoveLabels == nil {
		return nil
	}
	pairs := map[string]string{}
	for _, label := range slices.Concat(*labels, e.AddLabels) {
		if !slices.Contains(e.RemoveLabels, label.Key) {
			pairs[label.Key] = label.Value
		}
	}
	*labels = record.NewLabels(pairs)
	return checkLabelLimits(*labels)
}

func checkLabelLimits(labels record.Labels) *record.Error {
	size := 0
	for _, label := range labels {
		size += len(label.Key) + len(label.Value)
	}
	if len(labels) > record.MaxLabels || size > record.MaxLabelBytes {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"that would make %d labels of %d bytes, and the limits are %d and %d; remove some",
			len(labels), size, record.MaxLabels, record.MaxLabelBytes)
	}
	return nil
}
