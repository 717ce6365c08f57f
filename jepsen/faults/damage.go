package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// stateFile is the body of a snapshot. A checksum covers every byte of it.
const stateFile = "state.bin"

// A span is a part of a file.
type span struct {
	path         string
	offset, size int64
}

// A target picks a span of a stopped node's files.
type target func(*rand.Rand, *rig.Node) (span, error)

// A corruption spoils a file at a byte that has the given value, and says what it did.
type corruption func(random *rand.Rand, file *os.File, at int64, value byte) (string, error)

func damage(where target, spoil corruption) injector {
	return func(ctx context.Context, r *round) (activeFault, error) {
		return r.damage(ctx, r.anyNode(), where, spoil)
	}
}

func damageSnapshot(spoil corruption) injector {
	return func(ctx context.Context, r *round) (activeFault, error) {
		node := r.anyNode()
		if !eventually(ctx, func() bool { _, index := newestSnapshot(node); return index > 0 }) {
			return activeFault{targets: node.Name, lift: restart(), evidence: measured("it never took a snapshot", false)}, nil
		}
		return r.damage(ctx, node, snapshotFile, spoil)
	}
}

// damage accepts two outcomes. The node refuses its files, before or after it
// begins to listen, and is wiped as its message advises; or it runs, because the
// bytes were ones it did not need, and the history and the state hashes will show
// whether that was so. A damaged stateFile must be refused.
func (r *round) damage(ctx context.Context, node *rig.Node, where target, spoil corruption) (activeFault, error) {
	node.Kill()
	s, err := where(r.random, node)
	if err != nil {
		return activeFault{}, err
	}
	done, err := s.corrupt(r.random, spoil)
	if err != nil {
		return activeFault{}, err
	}
	if err := start(ctx, node); err != nil && !errors.Is(err, rig.ErrNotRunning) {
		return activeFault{}, err
	}
	var message string
	return activeFault{
		targets: node.Name,
		lift: func(ctx context.Context) (err error) {
			if r.alone { // Otherwise it may have no quorum to serve with.
				eventually(ctx, func() bool { _, err := stateHash(ctx, node); return err == nil || !node.Up() })
			}
			if node.Up() {
				return nil
			}
			if message, err = expectExit(ctx, node, rig.ExitDamaged, "damaged"); err != nil {
				return fmt.Errorf("%s: %w", done, err)
			}
			if err := node.Wipe(); err != nil {
				return err
			}
			return start(ctx, node)
		},
		evidence: func(context.Context) (string, bool) {
			if message == "" {
				return done + ", and it started all the same", filepath.Base(s.path) != stateFile
			}
			return done + ", and " + message, true
		},
	}, nil
}

// logFile is a stopped node's log. Most of the file is free pages and a sparse
// tail, where damage would test nothing.
type logFile struct{ *bbolt.Tx }

func logPath(node *rig.Node) string { return filepath.Join(node.DataDir, "raft.db") }

func readLog(node *rig.Node, read func(logFile) error) error {
	path := logPath(node)
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: 5 * time.Second})
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) error { return read(logFile{tx}) }), db.Close())
}

// lastIndex passes over the store's seal, which has the highest key of all.
func (l logFile) lastIndex() uint64 {
	cursor := l.Bucket([]byte("logs")).Cursor()
	key, _ := cursor.Last()
	if key != nil && binary.BigEndian.Uint64(key) == math.MaxUint64 {
		key, _ = cursor.Prev()
	}
	if key != nil {
		return binary.BigEndian.Uint64(key)
	}
	return 0
}

// pagesInUse returns those of a stopped node's log, in order.
func pagesInUse(node *rig.Node) (pages []span, err error) {
	err = readLog(node, func(log logFile) error {
		size := int64(log.DB().Info().PageSize)
		for id := 2; ; id++ { // The first two are headers.
			page, err := log.Page(id)
			if page == nil || err != nil {
				return err
			}
			if page.Type != "free" {
				pages = append(pages, span{logPath(node), int64(id) * size, size})
				id += page.OverflowCount
			}
		}
	})
	return pages, err
}

func anyLogPage(random *rand.Rand, node *rig.Node) (span, error) {
	pages, err := pagesInUse(node)
	if err != nil {
		return span{}, err
	}
	return pages[random.IntN(len(pages))], nil
}

func lastLogPage(_ *rand.Rand, node *rig.Node) (span, error) {
	pages, err := pagesInUse(node)
	if err != nil {
		return span{}, err
	}
	return pages[len(pages)-1], nil
}

// newestSnapshot returns an index of 0 if the node has none.
func newestSnapshot(node *rig.Node) (dir string, newest uint64) {
	parent := filepath.Join(node.DataDir, "snapshots")
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var term, index uint64
		_, err := fmt.Sscanf(entry.Name(), "%d-%d-", &term, &index)
		if err == nil && index >= newest && !strings.HasSuffix(entry.Name(), ".tmp") {
			dir, newest = filepath.Join(parent, entry.Name()), index
		}
	}
	return dir, newest
}

// currentSnapshot returns the one that a stopped node's database names, if any. A newer one
// may lie beside it, if the node was killed before it recorded that, and is never read.
func currentSnapshot(node *rig.Node) (current string, err error) {
	dirs, _ := filepath.Glob(filepath.Join(node.DataDir, "snapshots", "*"))
	err = readLog(node, func(log logFile) error {
		return log.Bucket([]byte("conf")).ForEach(func(_, value []byte) error {
			for _, dir := range dirs {
				if bytes.Contains(value, []byte(filepath.Base(dir))) {
					current = dir
				}
			}
			return nil
		})
	})
	return current, err
}

func snapshotFile(random *rand.Rand, node *rig.Node) (span, error) {
	dir, err := currentSnapshot(node)
	if err != nil {
		return span{}, err
	}
	path := filepath.Join(dir, stateFile)
	if random.IntN(4) == 0 || dir == "" {
		newest, _ := newestSnapshot(node)
		path = filepath.Join(cmp.Or(dir, newest), "meta.json")
	}
	info, err := os.Stat(path)
	if err != nil {
		return span{}, err
	}
	return span{path, 0, info.Size()}, nil
}

// corrupt picks a byte short of the zeros that pad the span's end.
func (s span) corrupt(random *rand.Rand, spoil corruption) (string, error) {
	file, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data := make([]byte, s.size)
	if _, err := file.ReadAt(data, s.offset); err != nil {
		return "", err
	}
	i := random.IntN(max(1, len(bytes.TrimRight(data, "\x00"))))
	return spoil(random, file, s.offset+int64(i), data[i])
}

func flip(random *rand.Rand, file *os.File, at int64, value byte) (string, error) {
	_, err := file.WriteAt([]byte{value ^ byte(1+random.IntN(255))}, at)
	return fmt.Sprintf("flipped byte %d of %s", at, filepath.Base(file.Name())), err
}

func truncate(_ *rand.Rand, file *os.File, at int64, _ byte) (string, error) {
	return fmt.Sprintf("cut %s to %d bytes", filepath.Base(file.Name()), at), file.Truncate(at)
}
