package alloc

// Numbers is a sparse set of numbers, such as VLANs or MACs, below 2^63. The zero value is empty.
type Numbers struct{ bits bitmap }

// Put adds a number or takes it out.
func (s *Numbers) Put(number uint64, member bool) { s.bits.put(0, uint128{lo: number}, member) }

// Has reports whether a number is in the set.
func (s *Numbers) Has(number uint64) bool { return s.bits.has(uint128{lo: number}) }

// Empty reports whether none is.
func (s *Numbers) Empty() bool { return s.bits.chunks == nil }

// NextFree returns the first number from one on that is not in the set.
func (s *Numbers) NextFree(from uint64) uint64 {
	next, _ := s.bits.nextClear(0, uint128{lo: from})
	return next.lo
}

// Count returns how many of the numbers from first to last are in the set.
func (s *Numbers) Count(first, last uint64) uint64 {
	return s.bits.count(interval{first: uint128{lo: first}, last: uint128{lo: last}})
}

// Clone returns an independent copy in constant time.
func (s *Numbers) Clone() *Numbers { return &Numbers{bits: s.bits.clone()} }
