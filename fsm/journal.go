package fsm

import (
	"cmp"
	"slices"
)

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
}

func newJournal(floor uint64) *journal { return &journal{floor: floor, budget: journalBudget} }

// emit tells watchers of a change that the command has made.
func (t *txn) emit(c Change) {
	if t.journal != nil {
		c.Revision, c.Wall, c.Actor = t.Revision(), t.wall, t.actor
		t.journal.add(c)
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

// after returns about a page of the changes after a revision, ending with a whole
// revision, and whether that was all. Changes never move or change, so the
// pieces can be read without a lock.
func (j *journal) after(revision uint64) (pieces [][]Change, all bool) {
	firstAfter := func(page []Change, revision uint64) int {
		i, _ := slices.BinarySearchFunc(page, revision, func(c Change, r uint64) int { return cmp.Or(cmp.Compare(c.Revision, r), -1) })
		return i
	}
	start, _ := slices.BinarySearchFunc(j.pages, revision, func(page []Change, r uint64) int {
		return cmp.Or(cmp.Compare(page[len(page)-1].Revision, r), -1)
	})
	if start == len(j.pages) {
		return nil, true
	}
	page := j.pages[start]
	pieces = append(pieces, page[firstAfter(page, revision):])
	last := page[len(page)-1].Revision
	for _, page := range j.pages[start+1:] {
		end := firstAfter(page, last)
		if end > 0 {
			pieces = append(pieces, page[:end])
		}
		if end < len(page) {
			return pieces, false
		}
	}
	return pieces, true
}
