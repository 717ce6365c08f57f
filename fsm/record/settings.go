package record

import "time"

// Settings hold for the whole cluster.
type Settings struct {
	HistoryAge   time.Duration `cbor:"1,keyasint,omitzero" mask:"history_max_age"`
	HistoryCount uint64        `cbor:"2,keyasint,omitzero" mask:"history_max_count"`
	Revision     uint64        `cbor:"3,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"4,keyasint,omitzero"`
	// StateBudget is in bytes, and zero for what suits the voters' memory.
	StateBudget int64 `cbor:"5,keyasint,omitzero" since:"2" mask:"state_budget_mib"`
	// ChangeLogBudget is in bytes of each node's disk, and zero for the default.
	ChangeLogBudget int64 `cbor:"6,keyasint,omitzero" since:"2" mask:"change_log_mib"`
}

func (Settings) String() string { return "the cluster's configuration" }
