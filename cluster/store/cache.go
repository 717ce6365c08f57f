package store

import "github.com/hashicorp/raft"

// cachedEntries spares replication a bolt read and a decode per entry.
const cachedEntries = 512

// logCache gives raft's cache copies of the entries. A leader's own entry lies inside its
// future, so to keep the one would be to keep the other, with every command's outcome.
type logCache struct{ *raft.LogCache }

func (c logCache) StoreLog(entry *raft.Log) error { return c.StoreLogs([]*raft.Log{entry}) }

func (c logCache) StoreLogs(entries []*raft.Log) error {
	copies := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		own := *entry
		copies[i] = &own
	}
	return c.LogCache.StoreLogs(copies)
}
