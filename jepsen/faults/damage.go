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

// corruption changes a stopped node's files. It says what it did, and to which file.
type corruption func(*rand.Rand, *rig.Node) (done, path string, err error)

func damage(h corruption) func(context.Context, *round) (activeFault, error) {
	return func(ctx context.Context, r *round) (activeFault, error) { return r.damage(ctx, r.anyNode(), h) }
}

func damageSnapshot(h corruption) func(context.Context, *round) (activeFault, error) {
	return func(ctx context.Context, r *round) (activeFault, error) {
		node := r.anyNode()
		if !eventually(ctx, func() bool { _, index := newestSnapshot(node); return index > 0 }) {
			return activeFault{targets: node.Name, lift: restart(), evidence: measured("it never took a snapshot", false)}, nil
		}
		return r.damage(ctx, node, h)
	}
}

// damage accepts two outcomes. The node refuses its files, before or after it
// begins to listen, and is wiped as its message advises; or it runs, because the
// bytes were ones it did not need, and the history and the state hashes will show
// whether that was so. A damaged stateFile must be refused.
func (r *round) damage(ctx context.Context, node *rig.Node, h corruption) (activeFault, error) {
	node.Kill()
	done, path, err := h(r.random, node)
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
				return done + ", and it started all the same", filepath.Base(path) != stateFile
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

// pagesInUse returns the offsets of the pages of a stopped node's log, in order.
func pagesInUse(node *rig.Node) (offsets []int64, size int64, err error) {
	err = readLog(node, func(log logFile) error {
		size = int64(log.DB().Info().PageSize)
		for id := 2; ; id++ { // The first two are headers.
			page, err := log.Page(id)
			if page == nil || err != nil {
				return err
			}
			if page.Type != "free" {
				offsets = append(offsets, int64(id)*size)
				id += page.OverflowCount
			}
		}
	})
	return offsets, size, err
}

func flipLogByte(random *rand.Rand, node *rig.Node) (done, path string, err error) {
	offsets, size, err := pagesInUse(node)
	if path = logPath(node); err == nil {
		done, err = flip(random, path, offsets[random.IntN(len(offsets))], size)
	}
	return done, path, err
}

func cutLogTail(random *rand.Rand, node *rig.Node) (done, path string, err error) {
	offsets, size, err := pagesInUse(node)
	if err != nil {
		return "", "", err
	}
	keep, _, err := usedByte(random, logPath(node), offsets[len(offsets)-1], size)
	if path = logPath(node); err == nil {
		done, err = truncate(path, keep)
	}
	return done, path, err
}

func flipSnapshotByte(random *rand.Rand, node *rig.Node) (done, path string, err error) {
	path, size, err := snapshotFile(random, node)
	if err == nil {
		done, err = flip(random, path, 0, size)
	}
	return done, path, err
}

func cutSnapshotTail(random *rand.Rand, node *rig.Node) (done, path string, err error) {
	path, size, err := snapshotFile(random, node)
	if err == nil {
		done, err = truncate(path, random.Int64N(size))
	}
	return done, path, err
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

func snapshotFile(random *rand.Rand, node *rig.Node) (path string, size int64, err error) {
	dir, err := currentSnapshot(node)
	if err != nil {
		return "", 0, err
	}
	path = filepath.Join(dir, stateFile)
	if random.IntN(4) == 0 || dir == "" {
		newest, _ := newestSnapshot(node)
		path = filepath.Join(cmp.Or(dir, newest), "meta.json")
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	return path, info.Size(), nil
}

// usedByte picks a byte of a span, short of the zeros that pad its end.
func usedByte(random *rand.Rand, path string, offset, size int64) (at int64, value byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	span := make([]byte, size)
	if _, err := file.ReadAt(span, offset); err != nil {
		return 0, 0, err
	}
	i := random.IntN(max(1, len(bytes.TrimRight(span, "\x00"))))
	return offset + int64(i), span[i], nil
}

// flip changes one used byte of a span.
func flip(random *rand.Rand, path string, offset, size int64) (string, error) {
	at, value, err := usedByte(random, path, offset, size)
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	_, err = file.WriteAt([]byte{value ^ byte(1+random.IntN(255))}, at)
	return fmt.Sprintf("flipped byte %d of %s", at, filepath.Base(path)), errors.Join(err, file.Close())
}

func truncate(path string, size int64) (string, error) {
	return fmt.Sprintf("cut %s to %d bytes", filepath.Base(path), size), os.Truncate(path, size)
}
