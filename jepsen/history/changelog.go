package history

import "fmt"

// ChangeLog is what one node listed at the end, up to the final revision: the
// changes of the callers' tenant, renewals included, and the cluster's own.
type ChangeLog struct {
	Node string
	// Failure says why it could not be read. The rest is then empty.
	Failure string
	// Entries are in the order of their revisions.
	Entries []Logged
	// Steps are those of the plan that is changed while in use.
	Steps []Step
	// Gaps concern all changes, and RenewalGaps renewals too or alone.
	Gaps, RenewalGaps []Gap
}

// Logged is one change to one record.
type Logged struct {
	Revision uint64
	// Request is the ID of the Op that made it, or zero if none did.
	Request            uint64
	Kind, Name, Action string
	// Digest sums up all of it, with the record before and after.
	Digest uint64
}

// IsRenewal reports whether it is kept for a day only.
func (l Logged) IsRenewal() bool { return l.Action == "renewed" }

func (l Logged) String() string {
	return fmt.Sprintf("{%s}", words(l.Kind, l.Name, l.Action, fmt.Sprint("at revision ", l.Revision), part("by #%d", l.Request),
		fmt.Sprintf("digest=%x", l.Digest)))
}

// The causes of a gap, as the API names them.
const (
	Missing   = "missing"
	Displaced = "displaced"
)

// Gap is a node's word that it may lack changes of the revisions after one and up to another.
type Gap struct {
	After, UpTo uint64
	Cause       string
}

func (g Gap) String() string {
	return fmt.Sprintf("revisions %d to %d are %s", g.After+1, g.UpTo, g.Cause)
}
