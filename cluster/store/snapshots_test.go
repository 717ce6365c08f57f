package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestARemovedSnapshotStaysWholeForWhoeverHasIt(t *testing.T) {
	const size = 2*freeStepBytes + 1
	for name, keep := range map[string]func(*testing.T, *Store, string) (io.ReadCloser, error){
		"a reader": func(_ *testing.T, s *Store, id string) (io.ReadCloser, error) {
			_, state, err := s.Snapshots().Open(id)
			return state, err
		},
		"a hard link": func(t *testing.T, s *Store, id string) (io.ReadCloser, error) {
			path := filepath.Join(t.TempDir(), "copy")
			check(t, os.Link(s.snapshots.path(id, snapshotStateFile), path))
			return os.Open(path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir(), Options{})
			sink, err := beginSnapshot(s, 1, 1)
			check(t, err)
			_, err = sink.Write(make([]byte, size))
			check(t, errors.Join(err, sink.Close()))
			state, err := keep(t, s, sink.ID())
			check(t, err)
			snapshot(t, s, 2, 1)
			snapshot(t, s, 3, 1)
			if _, err := os.Stat(s.snapshots.path(sink.ID())); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("it was not removed: %v", err)
			}
			read, err := io.Copy(io.Discard, state)
			if check(t, errors.Join(err, state.Close())); read != size || s.snapshots.readers.Load() != 0 {
				t.Errorf("%d of %d bytes were read, and %d readers remain", read, size, s.snapshots.readers.Load())
			}
		})
	}
}

func TestOnlyTheFirstReadOfASnapshotReliesOnTheCheckAtTheStart(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	id := snapshot(t, s, 1, 1)
	s = reopen(t, s)
	check(t, os.WriteFile(s.snapshots.path(id, snapshotStateFile), []byte("other"), 0o600))
	meta, state, err := s.Snapshots().Open(id)
	check(t, err)
	if check(t, state.Close()); meta.ID != id || meta.Index != 1 || meta.Size == 0 || len(meta.Configuration.Servers) != 1 {
		t.Errorf("the snapshot is described as %+v", meta)
	}
	if _, _, err := s.Snapshots().Open(id); !errors.Is(err, ErrDamaged) {
		t.Errorf("the second read gave %v", err)
	}
}
