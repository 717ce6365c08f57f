package store

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"path/filepath"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// verify reads the whole database, and the snapshot that it names, without changing them.
func verify(dir, nodeID string) (found contents, err error) {
	path := filepath.Join(dir, databaseFile)
	head, err := verifyBoltFile(path)
	if err != nil {
		return found, err
	}
	bolt, err := openBolt(path, &bbolt.Options{ReadOnly: true, Timeout: boltOptions().Timeout})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return found, ErrLocked
	}
	if err != nil {
		return found, err
	}
	defer func() { _ = bolt.Close() }() // Nothing was written.

	if found.trailer, err = readTrailer(bolt); err != nil {
		return found, err
	}
	if found.values, err = readValues(bolt); err != nil {
		return found, err
	}
	if found.values.NodeID != nodeID {
		return found, damaged("%s belongs to node %s, but %s names node %s", databaseFile, found.values.NodeID, identityFile, nodeID)
	}
	if err := requireCurrent(head, found.trailer.Stamp, found.values.Stamp); err != nil {
		return found, err
	}
	if first, covered := found.trailer.Extent.First, found.values.Snapshot.Index; first > covered+1 {
		return found, damaged("the log starts at entry %d, but the snapshot ends at %d", first, covered)
	}
	snapshotErr := make(chan error)
	go func() { snapshotErr <- verifySnapshot(dir, found.values.Snapshot) }()
	return found, cmp.Or(verifyChain(bolt, found.trailer.Extent), <-snapshotErr)
}

func readTrailer(bolt *raftboltdb.BoltStore) (found trailer, err error) {
	entry, _, err := readEntry(bolt, trailerIndex)
	if err == nil {
		_, err = binary.Decode(entry.Data, binary.BigEndian, &found)
	}
	if err != nil {
		return found, damaged("the end of the log in %s is missing or fails its checksum", databaseFile)
	}
	return found, nil
}

func readValues(bolt *raftboltdb.BoltStore) (found values, err error) {
	record, err := bolt.Get([]byte(valuesKey))
	end := len(record) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(record[end:]) != checksum(0, record[:end]) ||
		json.Unmarshal(record[:end], &found) != nil {
		return found, damaged("the term and vote record in %s is missing or fails its checksum", databaseFile)
	}
	return found, nil
}

// requireCurrent refuses a trailer or values record that a later one replaced:
// neither may be older than the other remembers, and one of them must account
// for bolt's last transaction. The exception is the empty transaction with
// which raft-boltdb opens a file, as a crash can come straight after it.
func requireCurrent(head boltHead, trailer, values stamp) error {
	accounted := head.empty || max(trailer.Covers, values.Covers) >= head.transaction
	if !accounted || trailer.Written < values.Other || values.Written < trailer.Other {
		return damaged("%s has lost its latest writes", databaseFile)
	}
	return nil
}

// verifyChain follows the links from the trailer back to the first entry.
func verifyChain(bolt *raftboltdb.BoltStore, log extent) error {
	want, mapped := log.LastSum, boltMap{bolt: boltOf(bolt)}
	for index := log.Last; log.holds(index); index-- {
		entry, found, err := readEntry(bolt, index)
		if err != nil {
			return err
		}
		if found.sum != want {
			return damaged("log entry %d in %s is not the one last written there", index, databaseFile)
		}
		want = found.previous
		mapped.touch(len(entry.Data))
	}
	return nil
}
