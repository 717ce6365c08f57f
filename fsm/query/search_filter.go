package query

import (
	"math/bits"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// This file tells which allocations may contain a text, without keeping any text.
//
// A segment lists allocations in 64 groups. Each group has a Bloom filter of the runs of four bytes in its texts, and of the
// texts as wholes. The filters lie across the cells, one bit of each cell for a group, so that one load asks all 64.
// Shorter runs would fill a filter, and are few enough to have a bit each, for the whole segment.

const (
	groupSize   = 64
	segmentSize = 64 * groupSize
	// segmentCells leaves a filter about a third full if each holder has a UUID and a hostname.
	segmentCells = 6 * segmentSize
	codeBits     = 6
	// A query has several runs, but only one whole.
	cellsPerRun, cellsPerWhole = 3, 10
)

// spot is where an allocation lies. It has no pointer for the collector to follow.
type spot struct {
	space  record.SpaceID
	octets [16]byte
}

func spotOf(a *record.Allocation) spot { return spot{space: a.Space, octets: a.Address.As16()} }

// address relies on no IPv4-mapped address being allocated.
func (s spot) address() netip.Addr { return netip.AddrFrom16(s.octets).Unmap() }

// signature is the bits that some lower-case texts set, and that a search for them asks for.
type signature struct{ shortRuns, cells []uint32 }

// codeOf is never 0, which stands for no byte, nor startCode.
func codeOf(b byte) uint32 {
	switch {
	case 'a' <= b && b <= 'z':
		return 2 + uint32(b-'a')
	case '-' <= b && b <= '9':
		return 28 + uint32(b-'-')
	}
	return 41 + uint32(b)%23
}

const startCode = 1

// addRuns adds the runs of one to four bytes. atStart says that nothing comes before the text.
func (g *signature) addRuns(text string, atStart bool) {
	var run uint32
	if atStart {
		run = startCode
	}
	for i := range len(text) {
		run = (run<<codeBits | codeOf(text[i])) % (1 << (4 * codeBits))
		g.shortRuns = append(g.shortRuns, run%(1<<(3*codeBits)), run%(1<<(2*codeBits)), run%(1<<codeBits))
		if run>>(3*codeBits) != 0 {
			g.addCells(uint64(run), cellsPerRun)
		}
	}
}

func (g *signature) addWhole(text string) { g.addCells(hashedKey(byName, text), cellsPerWhole) }

func (g *signature) addCells(hash uint64, count int) {
	for range count {
		hash = (hash ^ hash>>29 + 1) * 0x9e3779b97f4a7c15
		g.cells = append(g.cells, uint32((hash>>32)*segmentCells>>32))
	}
}

// segment only ever gains: what has left or changed since is told apart by looking at the state.
type segment struct {
	spots     []spot
	shortRuns *[1 << (3 * codeBits) / 64]uint64
	cells     *[segmentCells]uint64
}

func newSegment() *segment {
	return &segment{
		spots: make([]spot, 0, segmentSize), shortRuns: new([1 << (3 * codeBits) / 64]uint64), cells: new([segmentCells]uint64),
	}
}

func (s *segment) add(at spot, g *signature) {
	group := uint64(1) << (len(s.spots) / groupSize)
	s.spots = append(s.spots, at)
	for _, run := range g.shortRuns {
		s.shortRuns[run/64] |= 1 << (run % 64)
	}
	for _, cell := range g.cells {
		s.cells[cell] |= group
	}
}

// groupsWith has a bit for each group that may have all of a signature.
func (s *segment) groupsWith(g *signature) uint64 {
	groups := uint64(1)<<((len(s.spots)+groupSize-1)/groupSize) - 1
	for _, cell := range g.cells {
		if groups &= s.cells[cell]; groups == 0 {
			return 0
		}
	}
	for _, run := range g.shortRuns {
		if s.shortRuns[run/64]&(1<<(run%64)) == 0 {
			return 0
		}
	}
	return groups
}

// firstGroup returns the spots of the lowest of some groups.
func firstGroup(spots []spot, groups uint64) []spot {
	first := bits.TrailingZeros64(groups) * groupSize
	return spots[first:min(first+groupSize, len(spots))]
}
