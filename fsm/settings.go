package fsm

import (
	"slices"
	"time"
)

// Settings hold for the whole cluster.
type Settings struct {
	HistoryAge   time.Duration `cbor:"1,keyasint,omitzero"`
	HistoryCount uint64        `cbor:"2,keyasint,omitzero"`
	Revision     uint64        `cbor:"3,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"4,keyasint,omitzero"`
	// StateBudget is in bytes, and zero for what suits the voters' memory.
	StateBudget int64 `cbor:"5,keyasint,omitzero" since:"2"`
}

// defaultSettings are those of a new cluster. Apply depends on them, so they are
// part of the format.
var defaultSettings = Settings{HistoryAge: 90 * 24 * time.Hour, HistoryCount: 100_000}

func (Settings) String() string { return "the cluster's configuration" }

// Settings returns the cluster's settings.
func (s *State) Settings() Settings { return s.settings }

// UpdateSettings changes the listed settings. It sets Result.Settings.
type UpdateSettings struct {
	Spec       Settings `cbor:"1,keyasint"`
	Fields     []string `cbor:"2,keyasint,omitempty"`
	IfRevision uint64   `cbor:"3,keyasint,omitzero"`
}

func (op *UpdateSettings) valueFormat() uint64 {
	if slices.Contains(op.Fields, "state_budget_mib") {
		return 2
	}
	return firstFormat
}

func (op *UpdateSettings) apply(t *txn) *Error {
	next := t.settings
	if err := checkRevision(next, next.Revision, op.IfRevision); err != nil {
		return err
	}
	for _, field := range op.Fields {
		switch field {
		case "history_max_age":
			next.HistoryAge = op.Spec.HistoryAge
		case "history_max_count":
			next.HistoryCount = op.Spec.HistoryCount
		case "state_budget_mib":
			next.StateBudget = op.Spec.StateBudget
		default:
			return unknownField(field)
		}
	}
	if next != t.settings {
		next.Revision, next.By = t.change(), t.actor
		t.settings = next
	}
	t.result.Settings = &next
	return nil
}
