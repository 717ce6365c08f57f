package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// harm changes a stopped node's files, and says what it did.
type harm func(*rand.Rand, *rig.Node) (string, error)

func damage(h harm) func(context.Context, *round) (injury, error) {
	return func(ctx context.Context, r *round) (injury, error) { return r.damage(ctx, r.anyNode(), h) }
}

func damageSnapshot(h harm) func(context.Context, *round) (injury, error) {
	return func(ctx context.Context, r *round) (injury, error) {
		node := r.anyNode()
		if !eventually(ctx, func() bool { _, index := newestSnapshot(node); return index > 0 }) {
			return injury{targets: node.Name, lift: restart(), evidence: known("it never took a snapshot", false)}, nil
		}
		return r.damage(ctx, node, h)
	}
}

// damage accepts two outcomes. The node refuses to start, and is wiped as its
// message advises; or it runs, because the bytes were ones it did not need, and
// the history and the state hashes will show whether that was so.
func (r *round) damage(ctx context.Context, node *rig.Node, h harm) (injury, error) {
	node.Kill()
	done, err := h(r.random, node)
	if err != nil {
		return injury{}, err
	}
	if err = start(ctx, node); err == nil {
		return injury{targets: node.Name, lift: restart(), evidence: known(done+", and it started all the same", true)}, nil
	} else if !errors.Is(err, rig.ErrNotRunning) {
		return injury{}, err
	}
	words, err := refusal(ctx, node, "damaged")
	if err != nil {
		return injury{}, fmt.Errorf("%s: %w", done, err)
	}
	return injury{targets: node.Name, lift: restart(node), evidence: known(done+", and "+words, true)}, node.Wipe()
}

// logFile is a stopped node's log. Most of the file is free pages and a sparse
// tail, where damage would test nothing.
type logFile struct {
	*bbolt.Tx
	path string
}

func readLog(node *rig.Node, read func(logFile) error) error {
	path := filepath.Join(node.DataDir, "raft.db")
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: 5 * time.Second})
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) error { return read(logFile{Tx: tx, path: path}) }), db.Close())
}

func (l logFile) lastIndex() uint64 {
	if key, _ := l.Bucket([]byte("logs")).Cursor().Last(); key != nil {
		return binary.BigEndian.Uint64(key)
	}
	return 0
}

// pagesInUse returns the offsets of the pages of the tree, in order.
func (l logFile) pagesInUse() (offsets []int64, size int64, err error) {
	size = int64(l.DB().Info().PageSize)
	for id := 2; ; id++ { // The first two are headers.
		page, err := l.Page(id)
		if page == nil || err != nil {
			return offsets, size, err
		}
		if page.Type != "free" {
			offsets = append(offsets, int64(id)*size)
			id += page.OverflowCount
		}
	}
}

func flipLogByte(random *rand.Rand, node *rig.Node) (done string, err error) {
	err = readLog(node, func(log logFile) error {
		offsets, size, err := log.pagesInUse()
		if err == nil {
			done, err = flip(random, log.path, offsets[random.IntN(len(offsets))], size)
		}
		return err
	})
	return done, err
}

func cutLogTail(random *rand.Rand, node *rig.Node) (string, error) {
	var path string
	var keep int64
	err := readLog(node, func(log logFile) error {
		offsets, size, err := log.pagesInUse()
		if err == nil {
			path, keep = log.path, offsets[len(offsets)-1]+random.Int64N(size)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return truncate(path, keep)
}

func flipSnapshotByte(random *rand.Rand, node *rig.Node) (string, error) {
	path, size, err := snapshotFile(random, node)
	if err != nil {
		return "", err
	}
	return flip(random, path, 0, size)
}

func cutSnapshotTail(random *rand.Rand, node *rig.Node) (string, error) {
	path, size, err := snapshotFile(random, node)
	if err != nil {
		return "", err
	}
	return truncate(path, random.Int64N(size))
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

func snapshotFile(random *rand.Rand, node *rig.Node) (path string, size int64, err error) {
	dir, _ := newestSnapshot(node)
	path = filepath.Join(dir, "state.bin")
	if random.IntN(4) == 0 {
		path = filepath.Join(dir, "meta.json")
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	return path, info.Size(), nil
}

// flip changes one byte of a span, short of the zeros that pad its end.
func flip(random *rand.Rand, path string, offset, size int64) (string, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	span := make([]byte, size)
	if _, err := file.ReadAt(span, offset); err != nil {
		return "", err
	}
	at := random.IntN(max(1, len(bytes.TrimRight(span, "\x00"))))
	offset += int64(at)
	_, err = file.WriteAt([]byte{span[at] ^ byte(1+random.IntN(255))}, offset)
	return fmt.Sprintf("flipped byte %d of %s", offset, filepath.Base(path)), err
}

func truncate(path string, size int64) (string, error) {
	return fmt.Sprintf("cut %s to %d bytes", filepath.Base(path), size), os.Truncate(path, size)
}
