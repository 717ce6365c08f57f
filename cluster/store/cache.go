package store

import (
	"sync"

	"github.com/hashicorp/raft"
)

// The cache spares replication a bolt read and a decode per entry. Raft's own counts only entries.
const (
	cachedEntries = 512
	cachedBytes   = 4 << 20
)

// logCache keeps copies of the newest entries. A leader's own entry lies inside its
// future, so to keep the one would be to keep the other, with every command's outcome.
type logCache struct {
	*logStore

	mu sync.RWMutex
	// entries have consecutive indexes.
	entries []raft.Log
	bytes   int
}

func (c *logCache) GetLog(index uint64, out *raft.Log) error {
	c.mu.RLock()
	cached := len(c.entries) > 0 && index-c.entries[0].Index < uint64(len(c.entries))
	if cached {
		*out = c.entries[index-c.entries[0].Index]
	}
	c.mu.RUnlock()
	if cached {
		return nil
	}
	return c.logStore.GetLog(index, out)
}

func (c *logCache) StoreLog(entry *raft.Log) error { return c.StoreLogs([]*raft.Log{entry}) }

func (c *logCache) StoreLogs(entries []*raft.Log) error {
	if err := c.logStore.StoreLogs(entries); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		if n := len(c.entries); n > 0 && entry.Index != c.entries[n-1].Index+1 {
			c.entries, c.bytes = nil, 0
		}
		c.entries, c.bytes = append(c.entries, *entry), c.bytes+len(entry.Data)
		for len(c.entries) > cachedEntries || c.bytes > cachedBytes {
			c.bytes -= len(c.entries[0].Data)
			c.entries[0], c.entries = raft.Log{}, c.entries[1:]
		}
	}
	return nil
}

func (c *logCache) DeleteRange(from, to uint64) error {
	c.mu.Lock()
	c.entries, c.bytes = nil, 0
	c.mu.Unlock()
	return c.logStore.DeleteRange(from, to)
}
