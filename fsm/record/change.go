package record

type ChangeType uint8

// Renewed is an update that only extends a lease, and Expired a deletion by a timer.
const (
	Created ChangeType = iota + 1
	Updated
	Renewed
	Deleted
	Expired
)

// Change is one write to one record of any kind. A command makes any number, all at one revision.
type Change struct {
	Revision uint64
	// Wall is in Unix nanoseconds.
	Wall  int64
	Actor string
	Type  ChangeType
	// Before and After point at records of one type. Before is nil for a new one, and After for one that is gone.
	Before, After any
}
