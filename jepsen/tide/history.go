package tide

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Kind says what a [Holding] is of.
type Kind string

const (
	// Address is one that a caller has allocated.
	Address Kind = "address"
	// Subnet is one that a caller has carved.
	Subnet Kind = "subnet"
	// Prefix is one that a region's block was seen to have.
	Prefix Kind = "prefix"
)

// forever is the end of a holding that has none yet.
const forever = time.Duration(math.MaxInt64)

// A Holding is a time in which a region is sure to have had something: from the reply that gave it until the first request to
// give it up. A restore does not end it, since its holder does not hear of that. Times count from the start of the run.
type Holding struct {
	Region      string
	Kind        Kind
	Name        string
	CIDR        netip.Prefix
	From, Until time.Duration
}

func (h Holding) String() string {
	until := "the end"
	if h.Until != forever {
		until = h.Until.String()
	}
	return fmt.Sprintf("%s had %s %s (%s) from %v until %s", h.Region, h.Kind, h.CIDR, h.Name, h.From, until)
}

// A Fault is one that was injected. Evidence is empty if it did not take hold.
type Fault struct {
	Name, Evidence string
	At             time.Duration
}

// An Audit has both sides' books, by region, once they agreed or had had time to.
type Audit struct {
	After          string
	Delegated, Had map[string][]netip.Prefix
	// Grown is what of Had a rule may give back, which a block's first prefix is not.
	Grown, Subnets map[string][]netip.Prefix
}

func newAudit(after string) Audit {
	type books = map[string][]netip.Prefix
	return Audit{After: after, Delegated: books{}, Had: books{}, Grown: books{}, Subnets: books{}}
}

// History is all that a run has seen.
type History struct {
	Holdings []Holding
	Faults   []Fault
	// Audits ends with the one after everything was released.
	Audits []Audit
	// Grown and Shrunk count the prefixes that each region's block was seen to gain and to lose, restores aside.
	Grown, Shrunk map[string]int
	// Errors counts the callers' failed calls by code and reason.
	Errors map[string]int
	// Trouble is what ended the run early, and the nodes that crashed.
	Trouble string
}

// journal collects a history from many goroutines.
type journal struct {
	began time.Time

	mu      sync.Mutex
	history History
}

func newJournal() *journal {
	return &journal{began: time.Now(), history: History{Grown: map[string]int{}, Shrunk: map[string]int{}, Errors: map[string]int{}}}
}

func (j *journal) now() time.Duration { return time.Since(j.began) }

func (j *journal) edit(change func(*History)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.history)
}

// open begins a holding now, and returns its place.
func (j *journal) open(held Holding) (place int) {
	held.From, held.Until = j.now(), forever
	j.edit(func(h *History) { place, h.Holdings = len(h.Holdings), append(h.Holdings, held) })
	return place
}

func (j *journal) end(place int) { j.edit(func(h *History) { h.Holdings[place].Until = j.now() }) }

// inventory returns what the callers of a region hold now.
func (j *journal) inventory(region string) (held []Holding) {
	j.edit(func(h *History) { held = slices.Clone(h.Holdings) })
	return slices.DeleteFunc(held, func(h Holding) bool { return h.Region != region || h.Until != forever })
}
