package store

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func put(t testing.TB, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), fileMode))
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	used := func(t *testing.T, dir string) (snapshotID string) {
		s := open(t, dir, Options{})
		snapshotID = snapshot(t, s, 5, 1)
		check(t, s.Close())
		return snapshotID
	}
	without := func(name string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			used(t, dir)
			check(t, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	for name, c := range map[string]struct {
		prepare  func(t *testing.T, dir string)
		subpath  string
		is       error
		cause    string
		solution string
	}{
		"locked": {
			prepare: func(t *testing.T, dir string) { open(t, dir, Options{}) },
			is:      ErrLocked, cause: "locked", solution: "stop that node",
		},
		"newer format": {
			prepare: func(t *testing.T, dir string) { put(t, dir, identityFile, formatIdentity(formatVersion+1, "ab")) },
			is:      ErrNewerFormat, cause: "format 2", solution: "run that version",
		},
		"a file": {
			prepare: func(t *testing.T, dir string) { put(t, dir, "file", "text") },
			subpath: "file", cause: "not a directory", solution: "--data-dir",
		},
		"beneath a file": {
			prepare: func(t *testing.T, dir string) { put(t, dir, "file", "text") },
			subpath: "file/data", cause: "not a directory", solution: "--data-dir",
		},
		"foreign files": {
			prepare: func(t *testing.T, dir string) { put(t, dir, "notes.txt", "text") },
			cause:   `"notes.txt"`, solution: "empty or new",
		},
		"log gone":      {prepare: without(databaseFile), is: ErrDamaged, cause: "raft.db, is gone", solution: "--join"},
		"id gone":       {prepare: without(identityFile), is: ErrDamaged, cause: "no node-id", solution: "--join"},
		"snapshot gone": {prepare: without(snapshotsDir), is: ErrDamaged, cause: "meta.json", solution: "--join"},
		"log emptied": {
			prepare: func(t *testing.T, dir string) { used(t, dir); put(t, dir, databaseFile, "") },
			is:      ErrDamaged, cause: "header", solution: "--join",
		},
		"another node's log": {
			prepare: func(t *testing.T, dir string) { used(t, dir); put(t, dir, identityFile, formatIdentity(1, "ab")) },
			is:      ErrDamaged, cause: "belongs to node", solution: "--join",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c.prepare(t, dir)
			before := readTree(t, dir)
			_, err := Open(filepath.Join(dir, c.subpath), Options{})
			if err == nil || (c.is != nil && !errors.Is(err, c.is)) {
				t.Fatalf("got %v, want %v", err, c.is)
			}
			for _, want := range []string{dir, c.cause, c.solution} {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q lacks %q", err, want)
				}
			}
			if !maps.EqualFunc(before, readTree(t, dir), bytes.Equal) {
				t.Error("the directory changed")
			}
		})
	}
}

func TestCreation(t *testing.T) {
	ids := map[string]bool{}
	for name, prepare := range map[string]func(dir string){
		"missing":            func(dir string) { check(t, os.Remove(dir)) },
		"open to others":     func(dir string) { check(t, os.Chmod(dir, 0o755)) },
		"a fresh volume":     func(dir string) { check(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700)) },
		"crash in the draft": func(dir string) { put(t, dir, draftFile, "allot da") },
		"crash in the log":   func(dir string) { put(t, dir, draftFile, ""); put(t, dir, databaseFile, "torn") },
	} {
		dir := t.TempDir()
		prepare(dir)
		s := open(t, dir, Options{})
		info, err := os.Stat(dir)
		check(t, err)
		hasState, err := s.HasState()
		check(t, err)
		id := s.NodeID()
		if info.Mode().Perm() != 0o700 || hasState || ids[id] || reopen(t, s).NodeID() != id {
			t.Errorf("%s: mode %v, state %v, id %q", name, info.Mode(), hasState, id)
		}
		ids[id] = true
	}
}

func TestTheFormatOnlyRisesAndKeepsTheNode(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	id := s.NodeID()
	want := func(format int) {
		t.Helper()
		s = reopen(t, s)
		if text, err := os.ReadFile(filepath.Join(dir, identityFile)); err != nil || string(text) != formatIdentity(format, id) {
			t.Fatalf("got %q, %v; want format %d", text, err, format)
		}
	}
	put(t, dir, raisedFile, "what a crash left half written")
	want(firstFormat)
	check(t, s.RaiseFormat(formatVersion))
	want(formatVersion)
	check(t, s.RaiseFormat(firstFormat))
	if s.RaiseFormat(formatVersion+1) == nil {
		t.Error("it took a format that it could not open again")
	}
	want(formatVersion)
}

func FuzzParseIdentity(f *testing.F) {
	f.Add(formatIdentity(formatVersion, "00ff"))
	f.Add(formatIdentity(formatVersion+1, "00ff"))
	f.Fuzz(func(t *testing.T, text string) {
		_, id, err := parseIdentity(text)
		if (err == nil) == (id == "") {
			t.Fatalf("id %q with error %v", id, err)
		}
	})
}
