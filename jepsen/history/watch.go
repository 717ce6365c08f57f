package history

import (
	"fmt"
	"net/netip"
	"time"
)

// Watch is what a watcher received from one listing to the next, over any number
// of streams. Each stream resumed after the last message of the one before.
type Watch struct {
	Watcher int
	// Subnet, if set, is its filter.
	Subnet netip.Prefix
	// After is the revision of the listing.
	After uint64
	// Start is that listing, in a watch of the reshaped plan.
	Start    []Piece
	Messages []Message
	// Last marks the watch that was still open when the run ended.
	Last bool
	// TooOld counts the streams whose node no longer had the changes.
	TooOld int
	// Errors are those that neither a fault nor a lapsed revision explains.
	Errors []string
}

// Reached returns the revision to resume after.
func (w *Watch) Reached() uint64 {
	if len(w.Messages) == 0 {
		return w.After
	}
	return w.Messages[len(w.Messages)-1].Revision
}

// Message is one response on a stream.
type Message struct {
	Node string
	// At is when it arrived, counted from History.Began.
	At       time.Duration
	Revision uint64
	Events   []Event
	// Edits take the place of Events in a watch of the reshaped plan.
	Edits []Edit
}

func (m Message) String() string {
	return fmt.Sprintf("[%.4fs] watch via %s at revision %d: %v", m.At.Seconds(), m.Node, m.Revision, m.Events)
}

// Change is what an event says has happened.
type Change uint8

// The changes, numbered as in the API.
const (
	Created Change = iota + 1
	Updated
	Renewed
	Deleted
	Expired
)

// Event is one change to one record.
type Event struct {
	Change Change
	Record Record
}

// Ends reports whether the record is gone after e.
func (e Event) Ends() bool { return e.Change == Deleted || e.Change == Expired }

func (e Event) String() string {
	names := map[Change]string{Created: "created", Updated: "updated", Renewed: "renewed", Deleted: "deleted", Expired: "expired"}
	return fmt.Sprintf("%s %s", names[e.Change], e.Record)
}
