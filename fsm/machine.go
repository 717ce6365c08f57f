package fsm

import (
	"context"
	"io"
	"sync"
	"time"
)

// Machine owns a node's state. Apply and Restore are called from one goroutine;
// all else is safe from any.
type Machine struct {
	mu    sync.RWMutex
	state *State
	// frozen is a copy of state that is still current, or nil.
	frozen *State
	// advanced is closed and replaced whenever the state changes.
	advanced chan struct{}
	memory   retryMemory
	names    names
}

// NewMachine returns a machine with nothing in it.
func NewMachine() *Machine {
	state := newState()
	state.journal = newJournal(0)
	return &Machine{state: state, advanced: make(chan struct{}), memory: newRetryMemory()}
}

// Check reports whether this release can apply command.
func (m *Machine) Check(command []byte) error {
	_, err := decodeCommand(command, CommandFormat)
	return err
}

// Apply applies an entry and returns an encoded [Result] for each command. An
// error means that a command could not be decoded. Nothing was applied then, and
// the node must stop: to skip the entry would fork the state.
func (m *Machine) Apply(entry Entry) ([][]byte, error) {
	commands := make([]*received, len(entry.Commands))
	for i, data := range entry.Commands {
		var err error
		if commands[i], err = decodeCommand(data, entry.format()); err != nil {
			return nil, err
		}
	}
	outcomes := make([][]byte, len(commands))

	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	s.now = max(s.now, entry.Time)
	s.takeUp(entry.format())
	s.noteMemory(entry.Memory)
	m.memory.expire(s)
	m.memory.spent.reset()
	s.sweep(entry.Wall)
	for i, command := range commands {
		command.Tenant, command.Actor = m.names.share(command.Tenant), m.names.share(command.Actor)
		outcomes[i] = m.memory.once(s, command, entry.Wall.UnixNano())
	}
	m.announce()
	return outcomes, nil
}

// Preview returns what a command would do to the current state, which it leaves
// alone, in a cluster of that format. The result's revision is the current one.
func (m *Machine) Preview(command []byte, format uint64, wall time.Time) (*Result, error) {
	c, err := decodeCommand(command, format)
	if err != nil {
		return nil, err
	}
	scratch := m.Scratch(format)
	revision := scratch.Revision()
	result := scratch.Try(c.Command, wall)
	result.Revision = revision
	return result, nil
}

// announce wakes whoever waits for a change. It needs the write lock.
func (m *Machine) announce() {
	m.frozen = nil
	m.state.journal.wake()
	close(m.advanced)
	m.advanced = make(chan struct{})
}

// View calls read with the current state, which it must not keep. Apply waits
// meanwhile, so it is for point queries; use [Machine.Freeze] for the rest.
func (m *Machine) View(read func(*State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read(m.state)
}

// Freeze returns a copy of the current state that never changes. It copies no
// records, and reading it holds nothing up.
func (m *Machine) Freeze() *State {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.frozen == nil {
		m.frozen = m.state.fork()
	}
	return m.frozen
}

// Revision returns the current state's revision.
func (m *Machine) Revision() uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.Revision()
}

// Await returns once reached is true of the state, or with ctx's error. The
// rules of [Machine.View] hold for reached.
func (m *Machine) Await(ctx context.Context, reached func(*State) bool) error {
	for {
		m.mu.RLock()
		done, advanced := reached(m.state), m.advanced
		m.mu.RUnlock()
		if done {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Now returns the cluster time of the last entry applied.
func (m *Machine) Now() time.Duration {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.now
}

// NextTick says at which cluster time the leader should commit an entry even if
// no command waits. With no timer pending, it need not.
func (m *Machine) NextTick() (at time.Duration, pending bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.nextTick()
}

// Quiet reports whether no write has come for as long as outcomes are remembered.
func (m *Machine) Quiet() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_, remembered := m.state.outcomes.nextExpiry()
	return !remembered
}

// Snapshot returns the current state, to be written out while Apply goes on.
func (m *Machine) Snapshot() io.WriterTo { return m.Freeze() }

// Restore replaces the state with a snapshot. On any error it changes nothing.
func (m *Machine) Restore(r io.Reader) error {
	state, err := ReadSnapshot(r)
	if err != nil {
		return err
	}
	memory := m.memory.rebuilt(state)
	state.journal = newJournal(state.Revision())
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.state.journal.topics {
		close(t.news) // Their subscriptions move to the new journal.
	}
	m.state, m.memory = state, memory
	m.announce()
	return nil
}
