package record

import "time"

type Cause uint8

// The causes are stored, so their numbers are fixed.
const (
	CauseReleased    Cause = 1
	CauseForced      Cause = 2
	CauseExpired     Cause = 3
	CauseReconciled  Cause = 4
	CauseTransferred Cause = 5
	CauseMoved       Cause = 6
	CauseRenumbered  Cause = 7
)

// HistoryEntry is one holder's time with an address. Only Allocation and Subnet are set
// while it lasts.
type HistoryEntry struct {
	Allocation *Allocation `cbor:"1,keyasint"`
	// Subnet has no options.
	Subnet *SubnetInfo `cbor:"2,keyasint"`
	Cause  Cause       `cbor:"3,keyasint"`
	// Ended is wall time in Unix nanoseconds.
	Ended int64 `cbor:"4,keyasint"`
	// At is cluster time, by which it ages.
	At       time.Duration `cbor:"5,keyasint"`
	Revision uint64        `cbor:"6,keyasint"`
	Actor    string        `cbor:"7,keyasint,omitzero"`
}
