package query

import (
	"encoding/binary"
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
	// segmentCells leaves a filter about half full if each holder has a UUID and a hostname.
	segmentCells = 15 * segmentSize / 4
	codeBits     = 6
	// shortCodes is how many codes a short run tells apart. Those of rare bytes are folded.
	shortCodes = 51
	// A query has several runs, but only one whole.
	cellsPerRun, cellsPerWhole = 3, 13
)

// spot is where an allocation lies. It has no pointer for the collector to follow.
type spot struct {
	space  record.SpaceID
	octets [16]byte
}

func spotOf(a *record.Allocation) spot { return spot{space: a.Space, octets: a.Address.As16()} }

// address relies on no IPv4-mapped address being allocated.
func (s spot) address() netip.Addr { return netip.AddrFrom16(s.octets).Unmap() }

func (s spot) bytes() (b [24]byte) {
	binary.BigEndian.PutUint64(b[:], uint64(s.space))
	copy(b[8:], s.octets[:])
	return b
}

// group lists spots, each as the number of bytes that it shares with the one before, and the others.
type group []byte

func (g group) with(at, last spot) group {
	now, before, shared := at.bytes(), last.bytes(), 0
	for shared < len(now) && now[shared] == before[shared] {
		shared++
	}
	return append(append(g, byte(shared)), now[shared:]...)
}

func (g group) spots(yield func(spot) bool) {
	var b [24]byte
	for len(g) > 0 {
		g = g[1+copy(b[g[0]:], g[1:]):]
		if !yield(spot{space: record.SpaceID(binary.BigEndian.Uint64(b[:])), octets: [16]byte(b[8:])}) {
			return
		}
	}
}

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
	return firstRareCode + uint32(b)%(1<<codeBits-firstRareCode)
}

const startCode, firstRareCode = 1, 41

// addRuns adds the runs of one to four bytes. atStart says that nothing comes before the text.
func (g *signature) addRuns(text string, atStart bool) {
	var run, short uint32
	if atStart {
		run, short = startCode, startCode
	}
	for i := range len(text) {
		code := codeOf(text[i])
		if run = (run<<codeBits | code) % (1 << (4 * codeBits)); code >= shortCodes {
			code = firstRareCode + code%(shortCodes-firstRareCode)
		}
		short = short%(shortCodes*shortCodes)*shortCodes + code
		g.shortRuns = append(g.shortRuns, short, short%(shortCodes*shortCodes), code)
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
	size   int
	last   spot
	groups [64]group

	shortRuns *[shortCodes*shortCodes*shortCodes/64 + 1]uint64
	cells     *[segmentCells]uint64
}

func newSegment() *segment {
	return &segment{shortRuns: new([shortCodes*shortCodes*shortCodes/64 + 1]uint64), cells: new([segmentCells]uint64)}
}

func (s *segment) add(at spot, g *signature) {
	in := s.size / groupSize
	if s.size%groupSize == 0 {
		s.last, s.groups[in] = spot{}, make(group, 0, 2*groupSize+32)
	}
	s.groups[in], s.last, s.size = s.groups[in].with(at, s.last), at, s.size+1
	for _, run := range g.shortRuns {
		s.shortRuns[run/64] |= 1 << (run % 64)
	}
	for _, cell := range g.cells {
		s.cells[cell] |= 1 << in
	}
}

// groupsWith has a bit for each group that may have all of a signature.
func (s *segment) groupsWith(g *signature) uint64 {
	groups := uint64(1)<<((s.size+groupSize-1)/groupSize) - 1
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
