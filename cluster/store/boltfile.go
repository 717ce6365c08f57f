package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io/fs"
	"math"
	"os"
)

// This file checks the structure of a bolt file with plain, bounded reads.
// Bolt trusts its pages: on a bad one it may loop, fault in its memory map or
// panic on a goroutine of its own, where nothing can recover. So it is given
// no file that has not passed here. The layout is bolt's format 2, in the
// machine's byte order.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	logsBucket  = "logs"

	pageHeaderSize   = 16 // id u64, kind u16, count u16, overflow u32
	elementSize      = 16
	bucketHeaderSize = 16 // root page u64, sequence u64

	branchPage    = 1
	leafPage      = 2
	bucketElement = 1
	noFreelist    = math.MaxUint64
)

type boltMeta struct {
	Magic, Version, PageSize, Flags              uint32
	Root, Sequence, Freelist, Pages, Transaction uint64
	Checksum                                     uint64
}

// boltHead describes a file's last transaction.
type boltHead struct {
	transaction uint64
	empty       bool // it changed nothing
}

func readMeta(file *os.File, offset int64) (meta boltMeta, err error) {
	raw := make([]byte, binary.Size(meta))
	if _, err = file.ReadAt(raw, offset+pageHeaderSize); err == nil {
		_, err = binary.Decode(raw, binary.NativeEndian, &meta)
	}
	if err != nil {
		return meta, damaged("the header of %s cannot be read (%v)", databaseFile, err)
	}
	sum := fnv.New64a()
	_, _ = sum.Write(raw[:len(raw)-sum.Size()])
	if meta.Magic != boltMagic || meta.Version != boltVersion || meta.Checksum != sum.Sum64() {
		return meta, damaged("a header of %s fails its checksum", databaseFile)
	}
	return meta, nil
}

// requireBothMetas returns the two meta pages. Given one bad one, bolt quietly
// uses the other, which may undo an acknowledged entry or a vote. A meta lies
// within one sector, so a crash does not tear it: a bad one is damage, and
// there is no telling whether it was the newer.
func requireBothMetas(file *os.File) (newer, older boltMeta, err error) {
	if newer, err = readMeta(file, 0); err != nil {
		return newer, older, err
	}
	if older, err = readMeta(file, int64(newer.PageSize)); err != nil {
		return newer, older, err
	}
	if older.Transaction > newer.Transaction {
		newer, older = older, newer
	}
	if newer.Transaction != older.Transaction+1 {
		err = damaged("the two headers of %s disagree", databaseFile)
	}
	return newer, older, err
}

func lastTransaction(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	meta, _, err := requireBothMetas(file)
	return meta.Transaction, errors.Join(err, file.Close())
}

func verifyBoltFile(path string) (boltHead, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Going on under the same id would let the node vote twice.
		return boltHead{}, damaged("it has a node id but its log, %s, is gone", databaseFile)
	}
	if err != nil {
		return boltHead{}, err
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	meta, older, err := requireBothMetas(file)
	if err != nil {
		return boltHead{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return boltHead{}, err
	}
	if meta.PageSize < pageHeaderSize || meta.Freelist != noFreelist {
		return boltHead{}, damaged("%s was last written by another program", databaseFile)
	}
	if pages := uint64(info.Size()) / uint64(meta.PageSize); pages < meta.Pages {
		return boltHead{}, damaged("%s is cut short: it has %d of its %d pages", databaseFile, pages, meta.Pages)
	}
	walk := pageWalk{file: file, meta: meta, seen: make([]bool, meta.Pages)}
	return boltHead{transaction: meta.Transaction, empty: meta.Root == older.Root}, walk.buckets()
}

// pageWalk visits each page in use, once.
type pageWalk struct {
	file *os.File
	meta boltMeta
	seen []bool
}

type page struct {
	id       uint64
	leaf     bool
	elements []element
	size     uint64 // bytes in use
}

type element struct {
	key, value []byte
	flags      uint32 // in a leaf
	child      uint64 // in a branch
}

func badPage(id uint64) error { return damaged("page %d of %s is malformed", id, databaseFile) }

// buckets checks the root page and raft-boltdb's two buckets beneath it.
func (w *pageWalk) buckets() error {
	want := []struct {
		name    string
		keySize int
	}{{name: "conf", keySize: len(valuesKey)}, {name: logsBucket, keySize: 8}}
	root, err := w.read(w.meta.Root)
	if err != nil {
		return err
	}
	if !root.leaf || len(root.elements) != len(want) {
		return badPage(root.id)
	}
	for i, bucket := range root.elements {
		if string(bucket.key) != want[i].name || bucket.flags != bucketElement || len(bucket.value) < bucketHeaderSize {
			return badPage(root.id)
		}
		var top page
		if id := binary.NativeEndian.Uint64(bucket.value); id != 0 {
			top, err = w.read(id)
		} else if top, err = parsePage(0, bucket.value[bucketHeaderSize:]); err != nil || !top.leaf {
			err = badPage(root.id) // A small bucket is one leaf, stored inline.
		}
		if err != nil {
			return err
		}
		if _, err := w.descend(top, &keyOrder{size: want[i].keySize}); err != nil {
			return err
		}
	}
	return nil
}

// keyOrder is the state of an in-order walk over one bucket's keys.
type keyOrder struct {
	size int
	last []byte
}

// descend checks the tree under p and returns its height.
func (w *pageWalk) descend(p page, order *keyOrder) (height int, err error) {
	for i, e := range p.elements {
		if p.leaf {
			if e.flags != 0 || len(e.key) != order.size || bytes.Compare(order.last, e.key) >= 0 {
				return 0, badPage(p.id)
			}
			order.last = e.key
			continue
		}
		child, err := w.read(e.child)
		if err != nil {
			return 0, err
		}
		// Bolt finds a child in its parent by the child's first key.
		if len(child.elements) == 0 || !bytes.Equal(child.elements[0].key, e.key) {
			return 0, badPage(p.id)
		}
		below, err := w.descend(child, order)
		if err != nil {
			return 0, err
		}
		if i > 0 && below+1 != height {
			return 0, badPage(p.id)
		}
		height = below + 1
	}
	return height, nil
}

// read loads a page with its overflow, and claims them.
func (w *pageWalk) read(id uint64) (page, error) {
	if id < 2 || id >= w.meta.Pages {
		return page{}, damaged("%s refers to page %d, which it does not have", databaseFile, id)
	}
	pageSize := uint64(w.meta.PageSize)
	header, err := w.bytesAt(id, pageHeaderSize)
	if err != nil {
		return page{}, err
	}
	span := uint64(binary.NativeEndian.Uint32(header[12:])) + 1
	if span > w.meta.Pages-id {
		return page{}, badPage(id)
	}
	for i := id; i < id+span; i++ {
		if w.seen[i] {
			return page{}, damaged("page %d of %s is used twice", i, databaseFile)
		}
		w.seen[i] = true
	}
	raw, err := w.bytesAt(id, span*pageSize)
	if err != nil {
		return page{}, err
	}
	p, err := parsePage(id, raw)
	if err == nil && (p.size+pageSize-1)/pageSize != span {
		err = badPage(id)
	}
	return p, err
}

func (w *pageWalk) bytesAt(id, size uint64) ([]byte, error) {
	raw := make([]byte, size)
	if _, err := w.file.ReadAt(raw, int64(id)*int64(w.meta.PageSize)); err != nil {
		return nil, damaged("page %d of %s cannot be read (%v)", id, databaseFile, err)
	}
	return raw, nil
}

// parsePage accepts only what bolt writes: a header, the elements, then their
// keys and values packed in the same order.
func parsePage(id uint64, raw []byte) (page, error) {
	order := binary.NativeEndian
	if len(raw) < pageHeaderSize || order.Uint64(raw) != id {
		return page{}, badPage(id)
	}
	kind, count := order.Uint16(raw[8:]), uint64(order.Uint16(raw[10:]))
	p := page{id: id, leaf: kind == leafPage, size: pageHeaderSize + count*elementSize}
	if known := p.leaf || (kind == branchPage && count > 0); !known || p.size > uint64(len(raw)) {
		return page{}, badPage(id)
	}
	for i := range count {
		at := pageHeaderSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(order.Uint32(raw[at+4*n:])) }
		var e element
		var offset, keySize, valueSize uint64
		if p.leaf {
			e.flags, offset, keySize, valueSize = order.Uint32(raw[at:]), field(1), field(2), field(3)
		} else {
			offset, keySize, e.child = field(0), field(1), order.Uint64(raw[at+8:])
		}
		end := p.size + keySize + valueSize
		if at+offset != p.size || end > uint64(len(raw)) {
			return page{}, badPage(id)
		}
		e.key, e.value = raw[p.size:p.size+keySize], raw[p.size+keySize:end]
		p.elements, p.size = append(p.elements, e), end
	}
	return p, nil
}
