package fsm

import (
	"sort"

	"github.com/allot-ipam/allot/fsm/query"
)

const (
	journalPage = 1024
	// journalBudget bounds the weight of the changes kept, which is roughly their bytes.
	journalBudget = 8 << 20
)

// journal keeps a node's latest events, so that watchers who keep up need not read the change log.
type journal struct {
	pages          [][]query.Event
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

func (j *journal) add(e query.Event) {
	if n := len(j.pages); n == 0 || len(j.pages[n-1]) == journalPage {
		j.pages = append(j.pages, make([]query.Event, 0, journalPage))
	}
	page := &j.pages[len(j.pages)-1]
	*page = append(*page, e)
	j.notify(e.Subject, e.Revision)
	j.notify(e.Before, e.Revision)
	for j.weight += e.Subject.Weight(); j.weight > j.budget && len(j.pages) > 1; {
		for i := range j.pages[0] {
			j.weight -= j.pages[0][i].Subject.Weight()
		}
		j.floor = j.pages[0][journalPage-1].Revision
		j.pages[0], j.pages = nil, j.pages[1:]
	}
}

// firstAfter returns where in a page the changes after a revision begin.
func firstAfter(page []query.Event, revision uint64) int {
	return sort.Search(len(page), func(i int) bool { return page[i].Revision > revision })
}

// from returns the pages from the first that has a change after a revision.
func (j *journal) from(revision uint64) [][]query.Event {
	return j.pages[sort.Search(len(j.pages), func(i int) bool { return j.pages[i][len(j.pages[i])-1].Revision > revision }):]
}

// between appends the changes after one revision and up to another. Changes never move or
// change, so the pieces can be read without a lock.
func (j *journal) between(pieces [][]query.Event, after, upTo uint64) [][]query.Event {
	for _, page := range j.from(after) {
		end := firstAfter(page, upTo)
		if pieces = append(pieces, page[firstAfter(page, after):end]); end < len(page) {
			break
		}
	}
	return pieces
}
