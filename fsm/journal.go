package fsm

import "sort"

// ChangeType is what happened to a change's subject.
type ChangeType uint8

// The types of change.
const (
	Created ChangeType = iota + 1
	Updated
	Renewed
	Deleted
	Expired
)

// Change is one event for watchers.
type Change struct {
	Revision uint64
	// Wall is in Unix nanoseconds.
	Wall  int64
	Actor string
	Type  ChangeType
	// Subject is an *Allocation, *Claim, *Reservation or *SubnetStatus (without usage).
	Subject subject
	// Before is what an updated subject was.
	Before subject
	// Link is the subnet of an allocation or a reservation.
	Link *Link
}

// Bytes is about its size in a reply.
func (c Change) Bytes() int {
	if c.Link == nil {
		return c.Subject.weight()
	}
	return c.Subject.weight() + c.Link.OptionBytes()
}

const (
	journalPage = 1024
	// journalBudget bounds the weight of the changes kept, which is roughly their bytes.
	journalBudget = 64 << 20
)

// journal keeps a node's latest changes for its watchers. It is not replicated:
// every node makes the same changes as it applies the log.
type journal struct {
	pages          [][]Change
	weight, budget int
	// floor is the revision after which no change is missing.
	floor uint64
	// topics has an entry for each audience that has a subscription. touched are those with news.
	topics  map[audience]*topic
	touched []*topic
}

func newJournal(floor uint64) *journal {
	return &journal{floor: floor, budget: journalBudget, topics: map[audience]*topic{}}
}

// emit tells watchers of a change that the command has made.
func (t *txn) emit(c Change) {
	if t.changes++; t.journal != nil {
		c.Revision, c.Wall, c.Actor = t.Revision(), t.wall, t.actor
		t.journal.add(c)
		t.journal.notify(c.Subject, c.Revision)
		t.journal.notify(c.Before, c.Revision)
	}
}

func (t *txn) emitSubnet(kind ChangeType, n, before *subnet) {
	status := func(n *subnet) *SubnetStatus {
		spec := n.Subnet // A copy, so that the journal keeps no bitmap alive.
		return &SubnetStatus{Subnet: &spec, Block: t.blockContaining(n.Space, n.Prefix).nameOrRoot()}
	}
	c := Change{Type: kind, Subject: status(n)}
	if before != nil {
		c.Before = status(before)
	}
	t.emit(c)
}

func (j *journal) add(c Change) {
	if n := len(j.pages); n == 0 || len(j.pages[n-1]) == journalPage {
		j.pages = append(j.pages, make([]Change, 0, journalPage))
	}
	page := &j.pages[len(j.pages)-1]
	*page = append(*page, c)
	for j.weight += c.Subject.weight(); j.weight > j.budget && len(j.pages) > 1; {
		for i := range j.pages[0] {
			j.weight -= j.pages[0][i].Subject.weight()
		}
		j.floor = j.pages[0][journalPage-1].Revision
		j.pages[0], j.pages = nil, j.pages[1:]
	}
}

// firstAfter returns where in a page the changes after a revision begin.
func firstAfter(page []Change, revision uint64) int {
	return sort.Search(len(page), func(i int) bool { return page[i].Revision > revision })
}

// from returns the pages from the first that has a change after a revision.
func (j *journal) from(revision uint64) [][]Change {
	return j.pages[sort.Search(len(j.pages), func(i int) bool { return j.pages[i][len(j.pages[i])-1].Revision > revision }):]
}

// between appends the changes after one revision and up to another. Changes never move or
// change, so the pieces can be read without a lock.
func (j *journal) between(pieces [][]Change, after, upTo uint64) [][]Change {
	for _, page := range j.from(after) {
		end := firstAfter(page, upTo)
		if pieces = append(pieces, page[firstAfter(page, after):end]); end < len(page) {
			break
		}
	}
	return pieces
}
