package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"reflect"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/pages"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// A snapshot is a stream of frames whose items are the records, each under the number of its kind.
const (
	snapshotMagic = "allot state\n"
	// snapshotVersion is that of the frames. A record that a release does not know stops it by itself.
	snapshotVersion = 1
)

// section is the items of one number.
type section struct {
	codec.Kind
	// timed ones are left out of the hash.
	timed bool
	// each yields the items, and reports whether to go on.
	each func(yield func(uint8, any) bool) bool
	// load adds the item at the start of data, and returns what follows.
	load func(data []byte) (rest []byte, err error)
}

func newSection[T any](number uint8, since uint64, timed bool, items iter.Seq[*T], add func(*T) error) section {
	return section{
		Kind:  codec.Kind{Number: number, Since: max(since, record.FirstFormat), Type: reflect.TypeFor[T]()},
		timed: timed,
		each: func(yield func(uint8, any) bool) bool {
			for item := range items {
				if !yield(number, item) {
					return false
				}
			}
			return true
		},
		load: func(data []byte) ([]byte, error) {
			item := new(T)
			rest, err := codec.DecodeFirst(data, item)
			if err != nil {
				return nil, err
			}
			if err = add(item); err != nil && !errors.Is(err, codec.ErrNewerFormat) {
				err = fmt.Errorf("is %w: %w", codec.ErrDamaged, err)
			}
			return rest, err
		},
	}
}

// variable is the section of a single value.
func variable[T any](number uint8, since uint64, timed bool, value *T) section {
	return newSection(number, since, timed, seq.Of(value), func(stored *T) error {
		*value = *stored
		return nil
	})
}

// sections lists all that a snapshot has, in order. Loading goes through check for each remembered outcome,
// gathers pages in loader, and puts the format in format, since all records are loaded under the first.
func (s *State) sections(format *uint64, loader *pages.Loader, check func(*retry.Outcome) error) []section {
	all := []section{variable(1, 0, false, &s.counters), variable(2, 0, true, &s.Now)}
	for _, t := range s.stored {
		if all = append(all, t.section()); all[len(all)-1].Number == allocationKind {
			all = append(all, s.pageSection(loader))
		}
	}
	all = append(all,
		newSection(3, 0, true, s.Outcomes.All(), func(o *retry.Outcome) error {
			err := check(o)
			s.Outcomes.Append(o)
			return err
		}),
		variable(23, 2, true, &s.capacity), variable(22, 2, true, format))
	hashed := slices.DeleteFunc(slices.Clone(all), func(x section) bool { return x.timed })
	return append(hashed, slices.DeleteFunc(all, func(x section) bool { return !x.timed })...)
}

// Kinds describes all that a snapshot can have.
func Kinds() (kinds []codec.Kind) {
	for _, x := range New().sections(nil, nil, nil) {
		kinds = append(kinds, x.Kind)
	}
	return kinds
}

// frames yields a whole snapshot, or what is hashed.
func (s *State) frames(whole bool) iter.Seq[[]byte] {
	return codec.Frames(func(yield func(uint8, any) bool) {
		needless := uint8(pageKind)
		if whole && s.HasFormat(2) {
			needless = allocationKind
		}
		for _, x := range s.sections(&s.format, nil, nil) {
			if s.HasFormat(x.Since) && (whole || !x.timed) && x.Number != needless && !x.each(yield) {
				return
			}
		}
	})
}

// Hash digests the records, so two replicas at one revision have one hash.
// Cluster time, the history and the remembered outcomes move without the revision, and are left out.
func (s *State) Hash() [sha256.Size]byte {
	digest := sha256.New()
	for frame := range s.frames(false) {
		digest.Write(frame)
	}
	return [sha256.Size]byte(digest.Sum(nil))
}

// WriteTo streams a frozen state as a snapshot.
func (s *State) WriteTo(w io.Writer) (int64, error) {
	return codec.WriteFrames(w, snapshotMagic, snapshotVersion, s.frames(true))
}

// Read reads all of r, and returns the state only if it is whole and sound. Each remembered outcome goes
// through check, which may change it. Errors read on from the word "snapshot".
func Read(r io.Reader, check func(*retry.Outcome) error) (*State, error) {
	s := New()
	format, needed := uint64(record.FirstFormat), uint64(record.FirstFormat)
	var byNumber [math.MaxUint8 + 1]*section
	var loader pages.Loader
	for _, x := range s.sections(&format, &loader, check) {
		byNumber[x.Number] = &x
	}
	if err := codec.ReadFrames(r, snapshotMagic, snapshotVersion, func(frame []byte) error {
		for len(frame) > 0 {
			number, value, err := codec.CutItemNumber(frame)
			switch {
			case err != nil:
				return err
			case byNumber[number] == nil:
				return fmt.Errorf("has a record of unknown kind %d, so it was %w", number, codec.ErrNewerFormat)
			case number != pageKind:
				if err := s.takePages(&loader); err != nil {
					return err
				}
			}
			needed = max(needed, byNumber[number].Since)
			if frame, err = byNumber[number].load(value); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if err := s.takePages(&loader); err != nil {
		return nil, err
	}
	if format > record.CommandFormat {
		return nil, fmt.Errorf("of command format %d was %w", format, codec.ErrNewerFormat)
	}
	if format < needed {
		return nil, fmt.Errorf("is %w: it is of format %d, but has records of format %d", codec.ErrDamaged, format, needed)
	}
	for _, b := range slices.Collect(s.Blocks.All()) {
		s.Blocks.Refresh(&Block{Block: b.Block, Free: s.ComputeFree(&b.Block)})
	}
	s.UpgradeFormat(format)
	return s, nil
}

// checkUnique refuses a record whose place in an index is taken.
func checkUnique[T any](x *table.Index[T], r *T) error {
	if x.Get(r) != nil {
		return fmt.Errorf("%v is there twice", r)
	}
	return nil
}
