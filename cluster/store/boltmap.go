package store

import (
	"reflect"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	// residentBytes is about how much of bolt's map is touched before it is let go.
	residentBytes = 4 << 20
	// leastTouch allows for the neighbours that the kernel maps along with a page.
	leastTouch = 32 << 10
)

// boltMap looks at bolt's map of its file, and never writes. Without bolt it does nothing, which costs only speed and memory.
type boltMap struct {
	bolt    *bbolt.DB
	touched atomic.Int64
}

// boltOf reaches the database, for which raft-boltdb has no method.
func boltOf(store *raftboltdb.BoltStore) *bbolt.DB {
	field := reflect.ValueOf(store).Elem().FieldByName("conn")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*bbolt.DB]() {
		return nil
	}
	return (*bbolt.DB)(field.UnsafePointer())
}

// entriesWithin returns how many of the oldest stored entries, from one up to most, take about that many bytes.
func (m *boltMap) entriesWithin(bytes int, most uint64) (count uint64) {
	if m.bolt == nil {
		return most
	}
	_ = m.bolt.View(func(tx *bbolt.Tx) error { // It fails only once the database is closed.
		cursor := tx.Bucket([]byte(logsBucket)).Cursor()
		for key, value := cursor.First(); key != nil && count < most && bytes > 0; key, value = cursor.Next() {
			count, bytes = count+1, bytes-len(value)
		}
		return nil
	})
	return max(count, 1)
}

// touch notes a read or a write of some size, and keeps the log out of the process's resident memory. Each page that bolt
// has ever touched would stay there, though only the newest are read again.
func (m *boltMap) touch(bytes int) {
	if m.touched.Add(int64(max(bytes, leastTouch))) < residentBytes || m.bolt == nil {
		return
	}
	m.touched.Store(0)
	// The transaction keeps the map in its place. It fails only once the database is closed.
	_ = m.bolt.View(func(tx *bbolt.Tx) error {
		unmapPages(m.bolt.Info().Data, uintptr(tx.Size()))
		return nil
	})
}
