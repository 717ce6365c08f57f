package store

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// linkSize is the length of a link at the front of a stored entry's
// Extensions. Keeping it there leaves Data uncopied.
const linkSize = 8

// A link chains a stored entry to the one before it. A checksum alone would
// pass an entry that has since been overwritten but lingers on a free page.
type link struct {
	previous uint32 // the sum of the entry before
	sum      uint32 // covers previous and every field of the entry
}

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data) // The table is cached.
}

func entrySum(entry *raft.Log, previous uint32) uint32 {
	header := make([]byte, 0, 7*8)
	for _, field := range [...]uint64{
		uint64(previous), entry.Index, entry.Term, uint64(entry.Type), uint64(len(entry.Data)),
		uint64(entry.AppendedAt.Unix()), uint64(entry.AppendedAt.Nanosecond()),
	} {
		header = binary.BigEndian.AppendUint64(header, field)
	}
	return checksum(checksum(checksum(0, header), entry.Data), entry.Extensions)
}

// linked returns the stored form of entry, and its sum. The original is shared
// with raft's other goroutines and stays as it is.
func linked(entry *raft.Log, previous uint32) (*raft.Log, uint32) {
	sum := entrySum(entry, previous)
	stored := *entry
	stored.Extensions = make([]byte, linkSize, linkSize+len(entry.Extensions))
	binary.BigEndian.PutUint32(stored.Extensions, previous)
	binary.BigEndian.PutUint32(stored.Extensions[4:], sum)
	stored.Extensions = append(stored.Extensions, entry.Extensions...)
	return &stored, sum
}

// readEntry reads and verifies an entry that must exist.
func readEntry(bolt *raftboltdb.BoltStore, index uint64) (raft.Log, link, error) {
	var entry raft.Log
	err := catchPanic(func() error { return bolt.GetLog(index, &entry) })
	if err != nil || len(entry.Extensions) < linkSize {
		return raft.Log{}, link{}, damaged("log entry %d in %s is missing or unreadable", index, databaseFile)
	}
	found := link{
		previous: binary.BigEndian.Uint32(entry.Extensions),
		sum:      binary.BigEndian.Uint32(entry.Extensions[4:]),
	}
	if entry.Extensions = entry.Extensions[linkSize:]; len(entry.Extensions) == 0 {
		entry.Extensions = nil
	}
	if entry.Index != index || entrySum(&entry, found.previous) != found.sum {
		return raft.Log{}, link{}, damaged("log entry %d in %s fails its checksum", index, databaseFile)
	}
	return entry, found, nil
}
