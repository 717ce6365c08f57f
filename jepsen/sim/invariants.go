package sim

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// hashEvery is how many revisions lie between comparisons of whole states.
const hashEvery = 16

// invariants checks, at every step, that the nodes agree with each other and with what their callers
// were told.
type invariants struct {
	trace *trace
	fail  func(format string, args ...any)

	mu       sync.Mutex
	entries  map[uint64]witnessed[entry] // by index
	states   map[uint64]witnessed[[sha256.Size]byte]
	outcomes map[string][]byte           // the first of each command
	changes  map[string][]*record.Change // of the planners, by request
	// latest is the highest revision that a caller has been told of by a write or a linearizable read.
	latest uint64
}

type witnessed[T comparable] struct {
	by   string
	what T
}

// entry is zero for one of Raft's own, which no state machine sees.
type entry struct {
	term uint64
	sum  uint32
}

func (e entry) String() string {
	if e == (entry{}) {
		return "no command"
	}
	return fmt.Sprintf("%08x of term %d", e.sum, e.term)
}

func newInvariants(t *trace, fail func(string, ...any)) *invariants {
	return &invariants{
		trace: t, fail: fail,
		entries: map[uint64]witnessed[entry]{}, states: map[uint64]witnessed[[sha256.Size]byte]{}, outcomes: map[string][]byte{},
		changes: map[string][]*record.Change{},
	}
}

// agree returns the first witness at a key, which this one becomes if there is none.
func agree[T comparable](seen map[uint64]witnessed[T], key uint64, by string, what T) (first witnessed[T], agrees bool) {
	first, known := seen[key]
	if !known {
		seen[key] = witnessed[T]{by, what}
	}
	return first, !known || first.what == what
}

// applied takes the index that the node applied before, or 0 if that is not known.
func (l *invariants) applied(node string, previous, index, term uint64, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	note := func(index uint64, e entry) {
		if first, agrees := agree(l.entries, index, node, e); !agrees {
			l.fail("%s at index %d: %s applied %v, and %s applied %v", Forked, index, first.by, first.what, node, e)
		}
	}
	e := entry{term, crc32.ChecksumIEEE(data)}
	l.trace.note(node, "applies entry %d, %v", index, e)
	if index <= previous {
		l.fail("%s applied entry %d after entry %d", node, index, previous)
	}
	for skipped := previous + 1; previous > 0 && skipped < index; skipped++ {
		note(skipped, entry{})
	}
	note(index, e)
}

func (l *invariants) reached(node string, revision uint64, hash [sha256.Size]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first, agrees := agree(l.states, revision, node, hash); !agrees {
		l.fail("%s at revision %d: %s has the hash %.6x, and %s has %.6x", Forked, revision, first.by, first.what, node, hash)
	}
}

func (l *invariants) decided(commands, outcomes [][]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, command := range commands {
		if _, known := l.outcomes[keyOf(command)]; !known {
			l.outcomes[keyOf(command)] = outcomes[i]
		}
	}
}

// outcomeOf returns nil for a command that no node has applied.
func (l *invariants) outcomeOf(command []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcomes[keyOf(command)]
}

// acknowledged checks a write's answer against what was applied.
func (l *invariants) acknowledged(what fmt.Stringer, command, outcome []byte) {
	if !bytes.Equal(l.outcomeOf(command), outcome) {
		l.fail("%v was acknowledged with an outcome that it did not have when it was first applied", what)
	}
}

// floor is the revision that a call which begins now must see.
func (l *invariants) floor() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest
}

// saw checks the revision of a write or a linearizable read against the floor at its start.
func (l *invariants) saw(what fmt.Stringer, floor, revision uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if revision < floor {
		l.fail("an acknowledged write is lost: %v saw revision %d, and began after revision %d was acknowledged", what, revision, floor)
	}
	l.latest = max(l.latest, revision)
}

// keyOf is the same for both encodings of a command: a node that has just started forwards the older.
func keyOf(cmd []byte) string { return string(command.InFormat(cmd, 1)) }
