package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// peer is what a node says about itself, in gossip and in handshakes.
type peer struct {
	ID string `json:"id"`
	// Run counts the node's starts, so that newer news can be told from older
	// without a clock. Within a run only ClusterID changes, once.
	Run        uint64 `json:"run"`
	ClusterID  string `json:"cluster,omitempty"`
	Name       string `json:"name"`
	Region     string `json:"region,omitempty"`
	Version    string `json:"version,omitempty"`
	RaftAddr   string `json:"raft"`
	GossipAddr string `json:"gossip"`
	APIAddr    string `json:"api,omitempty"`
	Replica    bool   `json:"replica,omitempty"`
	// Authenticates is as in [Config]. It is left out of member records.
	Authenticates bool `json:"auth,omitempty"`
	// Format is the newest command format that it knows.
	Format uint64 `json:"format"`
	// MemoryMiB is as Memory in [Config].
	MemoryMiB int64 `json:"mem,omitempty"`
}

// foreign reports whether two cluster ids name different clusters. A blank
// node is foreign to nobody.
func foreign(a, b string) bool { return a != "" && b != "" && a != b }

type directoryEntry struct {
	peer
	alive bool // as gossip has it
}

// directory is the latest news of every other node. It says where to dial,
// never who is a member.
type directory struct {
	changed broadcast

	mu      sync.Mutex
	entries map[string]directoryEntry // by id
}

// learn records news that says nothing about gossip's view of the node.
func (d *directory) learn(p peer) { d.update(p, func(*directoryEntry) {}) }

func (d *directory) setAlive(p peer, alive bool) {
	d.update(p, func(e *directoryEntry) { e.alive = alive })
}

func (d *directory) update(p peer, change func(*directoryEntry)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.entries[p.ID]
	if p.Run < old.Run {
		return
	}
	entry := directoryEntry{peer: p, alive: old.alive && p.Run == old.Run}
	entry.ClusterID = cmp.Or(p.ClusterID, old.ClusterID)
	entry.Authenticates = p.Authenticates || old.Authenticates && p.Run == old.Run
	change(&entry)
	if entry == old {
		return
	}
	if d.entries == nil {
		d.entries = map[string]directoryEntry{}
	}
	d.entries[p.ID] = entry
	d.changed.notify()
}

func (d *directory) lookup(id string) (directoryEntry, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entry, ok := d.entries[id]
	return entry, ok
}

// list returns the entries in id order.
func (d *directory) list() []directoryEntry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.SortedFunc(maps.Values(d.entries), func(a, b directoryEntry) int { return cmp.Compare(a.ID, b.ID) })
}

// forgetDead drops the dead nodes for which keep is false.
func (d *directory) forgetDead(keep func(id string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.entries, func(id string, e directoryEntry) bool { return !e.alive && !keep(id) })
}
