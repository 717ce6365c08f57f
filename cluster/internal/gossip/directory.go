package gossip

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// Peer is what a node says about itself, in gossip and in handshakes.
type Peer struct {
	ID raft.ServerID `json:"id"`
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
	// Authenticates says that its API asks callers for credentials. It is left out of member records.
	Authenticates bool `json:"auth,omitempty"`
	// Format is the newest command format that it knows.
	Format uint64 `json:"format"`
	// MemoryMiB is how much it may use, or zero if that is not known.
	MemoryMiB int64 `json:"mem,omitempty"`
}

// OtherCluster reports whether two cluster ids name different clusters. A blank node's is no other.
func OtherCluster(a, b string) bool { return a != "" && b != "" && a != b }

type Entry struct {
	Peer
	Alive bool // as gossip has it
}

// Directory is the latest news of every other node. It says where to dial,
// never who is a member.
type Directory struct {
	Changed wait.Broadcast

	mu      sync.Mutex
	entries map[raft.ServerID]Entry
}

// Learn records news that says nothing about gossip's view of the node.
func (d *Directory) Learn(p Peer) { d.update(p, func(*Entry) {}) }

func (d *Directory) setAlive(p Peer, alive bool) {
	d.update(p, func(e *Entry) { e.Alive = alive })
}

func (d *Directory) update(p Peer, change func(*Entry)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.entries[p.ID]
	if p.Run < old.Run {
		return
	}
	entry := Entry{Peer: p, Alive: old.Alive && p.Run == old.Run}
	entry.ClusterID = cmp.Or(p.ClusterID, old.ClusterID)
	entry.Authenticates = p.Authenticates || old.Authenticates && p.Run == old.Run
	change(&entry)
	if entry == old {
		return
	}
	if d.entries == nil {
		d.entries = map[raft.ServerID]Entry{}
	}
	d.entries[p.ID] = entry
	d.Changed.Notify()
}

func (d *Directory) Lookup(id raft.ServerID) (Entry, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entry, ok := d.entries[id]
	return entry, ok
}

// List returns the entries in id order.
func (d *Directory) List() []Entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.SortedFunc(maps.Values(d.entries), func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
}

func (d *Directory) ForgetDead(keep func(id raft.ServerID) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.entries, func(id raft.ServerID, e Entry) bool { return !e.Alive && !keep(id) })
}
