package state

import (
	"errors"
	"fmt"
	"sync"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/pages"
	"github.com/allot-ipam/allot/fsm/record"
)

// From format 2 on, a snapshot has the allocations' pages as they are, in the place of their records. A hash always has the
// records, since two nodes need not have the same pages.
const allocationKind, pageKind = 6, 28

type allocationPage []byte

func (s *State) pageSection(loader *pages.Loader) section {
	each := func(yield func(*allocationPage) bool) {
		for p := range s.packed.records.Pages() {
			if !yield((*allocationPage)(&p)) {
				return
			}
		}
	}
	return newSection(pageKind, 2, false, each, func(p *allocationPage) error {
		if s.packed.Len() > 0 {
			return errors.New("the pages of its allocations are not all together")
		}
		return loader.Add(&s.packed.records, *p)
	})
}

// takePages adds the pages that have been read, if any, and all that follows from their records.
func (s *State) takePages(loader *pages.Loader) error {
	if !loader.Fill(&s.packed.records) {
		return nil
	}
	var indexing sync.WaitGroup
	indexing.Go(s.packed.buildIndexes) // The hooks read no index for a record that comes.
	defer indexing.Wait()
	for a := range s.packed.glances() {
		if a == nil {
			return fmt.Errorf("is %w: an allocation is malformed", codec.ErrDamaged)
		}
		if err := s.checkAllocation(a); err != nil {
			return fmt.Errorf("is %w: %w", codec.ErrDamaged, err)
		}
		if a.Sharing != nil { // Its members' rows keep a text of it.
			a = s.packed.get(a.Space, a.Address)
		}
		s.allocations.Derive(nil, a)
	}
	return nil
}

func (s *State) checkAllocation(a *record.Allocation) error {
	if n := s.SubnetContaining(a.Space, a.Address); n == nil || n.Pool.Taken(a.Address) {
		return fmt.Errorf("%s is held twice or lies in no subnet", a.Address)
	}
	return nil
}
