// Package retry remembers the outcomes of requests, so that a repeat gets the first answer and changes nothing.
//
// The outcomes are opaque bytes in a [Queue], which is replicated state. An [Index] finds them.
package retry

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
)

// Window is how long the outcome of a request is remembered, in cluster time.
const Window = 60 * time.Second

// Key is a digest of a tenant and a request id. It is cryptographic, so
// that no tenant can craft an id that collides with another's.
type Key [16]byte

// NewKey returns the key of a tenant's request id.
func NewKey(tenant, id string) Key {
	var buffer [128]byte
	text := binary.AppendUvarint(buffer[:0], uint64(len(tenant)))
	sum := sha256.Sum256(append(append(text, tenant...), id...))
	return Key(sum[:16])
}

// Seed returns random bits that are the same on every node.
func (k Key) Seed() uint64 { return binary.BigEndian.Uint64(k[:]) }

// Account is whose share of the memory an outcome takes.
type Account uint32

// AccountOf returns a tenant's account.
func AccountOf(tenant string) Account { return Account(codec.Checksum([]byte(tenant))) }

// Index finds a queue's outcomes by key, and sums their weights by account. Only whoever applies the
// log needs that, so it is kept apart from the queue and never frozen.
type Index struct {
	queue   *Queue
	byKey   map[Key]place
	weights map[Account]int64
}

// NewIndex indexes a queue, which from then on must change only through the index.
func NewIndex(q *Queue) *Index {
	x := &Index{queue: q, byKey: map[Key]place{}, weights: map[Account]int64{}}
	q.scan(func(o *Outcome, at place) bool {
		x.note(o, at)
		return true
	})
	return x
}

func (x *Index) note(o *Outcome, at place) {
	x.byKey[o.Key] = at
	x.weights[o.Account] += int64(o.Weight)
}

// Add remembers a copy of o, and returns the copy's Result.
func (x *Index) Add(o *Outcome) []byte {
	at := x.queue.push(o)
	x.note(o, at)
	return x.queue.at(at).Result
}

// Get returns the outcome that is remembered under a key. Its Result never changes.
func (x *Index) Get(key Key) (o Outcome, known bool) {
	at, known := x.byKey[key]
	if known {
		o = x.queue.at(at)
	}
	return o, known
}

// Expire forgets the outcomes whose time is up.
func (x *Index) Expire(now time.Duration) {
	for o, ok := x.queue.popExpired(now); ok; o, ok = x.queue.popExpired(now) {
		delete(x.byKey, o.Key)
		if x.weights[o.Account] -= int64(o.Weight); x.weights[o.Account] == 0 {
			delete(x.weights, o.Account)
		}
		if len(x.byKey) == 0 {
			x.byKey = map[Key]place{} // A map keeps its peak size for good.
		}
	}
}

// Crowds reports whether an account has three times what is left of a budget. Refusing it then leaves room for the others.
func (x *Index) Crowds(a Account, budget int64) bool {
	return x.weights[a] >= 3*(budget-x.queue.Weight)
}

// HasShare reports whether an account has half an equal share of a budget.
func (x *Index) HasShare(a Account, budget int64) bool {
	return x.weights[a] >= budget/int64(2*len(x.weights)+2)
}
