package query

import (
	"iter"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/allot-ipam/allot/fsm/record"
)

// SearchIndex spares a search most allocations. It is one node's own, and decides nothing: it only names candidates, which
// are then looked up in the frozen state that is searched.
//
// It has a shelf for each large set of holdings that somebody has searched. A write only notes its allocation there, and the
// next search files it. A shelf that too many writes have passed is dropped, and built again when it is next wanted.
type SearchIndex struct {
	freeze func() *State
	// mu is never held for long, since Apply takes it.
	mu      sync.Mutex
	shelves map[holdings]*shelf
}

// holdings are a tenant's allocations in its own spaces, or in the public one. There, no tenant stands for all.
type holdings struct {
	tenant string
	public bool
}

// minShelved is how many allocations are worth a shelf. Fewer are simply read.
const minShelved = segmentSize

type shelf struct {
	// These are guarded by the index's lock. It has every allocation of the states from the revision builtAt on, once noted is filed.
	size, writes int
	noted        []*record.Allocation
	ready        bool
	builtAt      uint64

	// filing guards the segments once it is ready. Only searches take it.
	filing   sync.Mutex
	segments []*segment
	scratch  signature
}

// NewSearchIndex returns an empty one. freeze returns the current state, whose later changes all go to [SearchIndex.Note].
func NewSearchIndex(freeze func() *State) *SearchIndex {
	return &SearchIndex{freeze: freeze, shelves: map[holdings]*shelf{}}
}

// Reset forgets all, for a state that does not follow from the changes so far.
func (x *SearchIndex) Reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	clear(x.shelves)
}

// Note takes a change before any search can see it.
func (x *SearchIndex) Note(c *record.Change) {
	a, ok := c.Record().(*record.Allocation)
	if !ok {
		return
	}
	if was, ok := c.Before.(*record.Allocation); ok && c.After != nil && searchedAlike(was, a) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.note(holdings{tenant: a.Tenant, public: a.Space == record.PublicSpace}, a, c.After != nil)
	if a.Space == record.PublicSpace {
		x.note(holdings{public: true}, a, c.After != nil)
	}
}

func searchedAlike(a, b *record.Allocation) bool {
	return spotOf(a) == spotOf(b) && a.Holder == b.Holder && a.Hostname == b.Hostname && a.Description == b.Description &&
		slices.Equal(a.Labels, b.Labels) && slices.Equal(a.Members(), b.Members())
}

func (x *SearchIndex) note(of holdings, a *record.Allocation, held bool) {
	f := x.shelves[of]
	if f == nil {
		return
	}
	// This bounds both what waits to be filed and what is filed but gone, and it is reached before all is gone.
	if f.writes++; f.writes > minShelved/2+f.size/8 {
		delete(x.shelves, of)
	} else if held {
		f.noted = append(f.noted, a)
	}
}

// shelfFor returns a shelf that has all of a frozen state's holdings, or nil. If one is lacking, it has it built meanwhile.
func (x *SearchIndex) shelfFor(s *State, of holdings) *shelf {
	if x == nil {
		return nil
	}
	x.mu.Lock()
	f := x.shelves[of]
	usable := f != nil && f.ready && f.builtAt <= s.Revision()
	x.mu.Unlock()
	if f == nil && s.worthAShelf(of) {
		x.begin(of)
	}
	if !usable {
		return nil
	}
	f.filing.Lock()
	defer f.filing.Unlock()
	x.mu.Lock()
	noted := f.noted
	f.noted = nil
	x.mu.Unlock()
	for _, a := range noted {
		f.file(a)
	}
	return f
}

func (s *State) worthAShelf(of holdings) bool {
	count := 0
	for range s.allocationsOf(of) {
		if count++; count == minShelved {
			return true
		}
	}
	return false
}

func (x *SearchIndex) begin(of holdings) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.shelves[of] == nil {
		f := new(shelf)
		x.shelves[of] = f
		go x.build(of, f)
	}
}

// build freezes the state only once the shelf is told of changes, so that none falls between the two.
func (x *SearchIndex) build(of holdings, f *shelf) {
	s, size := x.freeze(), 0
	report := func(ready bool) (wanted bool) {
		x.mu.Lock()
		defer x.mu.Unlock()
		f.size, f.ready, f.builtAt = size, ready, s.Revision()
		return x.shelves[of] == f
	}
	for a := range s.allocationsOf(of) {
		f.file(a)
		if size++; size%segmentSize == 0 && !report(false) {
			return
		}
	}
	report(true)
}

// Building reports whether some searches read every allocation, since their part of the index is not ready.
func (x *SearchIndex) Building() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, f := range x.shelves {
		if !f.ready {
			return true
		}
	}
	return false
}

func (s *State) allocationsOf(of holdings) iter.Seq[*record.Allocation] {
	switch {
	case of.public && of.tenant == "":
		return s.AllocationsOfSpace(record.PublicSpace)
	case of.public:
		return s.PublicAllocationsOf(of.tenant, netip.Addr{})
	}
	return func(yield func(*record.Allocation) bool) {
		for space := range s.spacesOf(of.tenant) {
			for a := range s.AllocationsOfSpace(space.ID) {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// spacesOf leaves out the public one.
func (s *State) spacesOf(tenant string) iter.Seq[*record.Space] {
	if own := s.Tenants.Named(0, tenant); own != nil {
		return s.Spaces.After(own.DefaultSpace, "")
	}
	return slices.Values([]*record.Space(nil))
}

// file adds all that [terms.probes] may ask for.
func (f *shelf) file(a *record.Allocation) {
	g := &f.scratch
	g.shortRuns, g.cells = g.shortRuns[:0], g.cells[:0]
	eachText(a, func(_, text string) {
		if text = fold(text); text == "" {
			return
		}
		g.addRuns(text, true)
		g.addWhole(text)
		if dot := strings.IndexByte(text, '.'); dot >= 0 {
			g.addWhole(text[:dot+1])
		}
	})
	for _, label := range a.Labels {
		g.addWhole(fold(label.Key + "=" + label.Value))
	}
	if len(f.segments) == 0 || f.segments[len(f.segments)-1].size == segmentSize {
		f.segments = append(f.segments, newSegment())
	}
	f.segments[len(f.segments)-1].add(spotOf(a), g)
}

// groupsWith yields the groups that may have a signature. asked has those of each segment that it has yielded before.
func (f *shelf) groupsWith(g *signature, asked map[int]uint64) iter.Seq[group] {
	return func(yield func(group) bool) {
		var all [64]group
		for at := 0; ; at++ {
			var groups uint64
			if at, groups = f.next(at, g, &all); groups == 0 {
				return
			}
			for groups &^= asked[at]; groups != 0; groups &= groups - 1 {
				if asked[at] |= groups & -groups; !yield(all[bits.TrailingZeros64(groups)]) {
					return
				}
			}
		}
	}
}

// next finds the first segment from one on that has such groups, and copies out all of its own.
func (f *shelf) next(from int, g *signature, all *[64]group) (at int, groups uint64) {
	f.filing.Lock()
	defer f.filing.Unlock()
	for at = from; at < len(f.segments); at++ {
		if groups = f.segments[at].groupsWith(g); groups != 0 {
			*all = f.segments[at].groups
			return at, groups
		}
	}
	return at, 0
}
