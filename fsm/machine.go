package fsm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Machine owns a node's state. Apply and Restore are called from one goroutine;
// all else is safe from any.
type Machine struct {
	mu    sync.RWMutex
	state *query.State
	// frozen is a copy of state that is still current, or nil.
	frozen *query.State
	// advanced is closed and replaced whenever the state changes.
	advanced chan struct{}
	decoder  command.Decoder
	executor *executor
	journal  *journal
	search   *query.SearchIndex
	// logged are the changes of the last entry that are for the change log.
	logged []record.Change
	// imported has the spaces whose plans an import has added to since it was last taken.
	imported map[record.SpaceID]bool
}

func NewMachine() *Machine {
	m := &Machine{state: &query.State{State: state.New()}, advanced: make(chan struct{}), journal: newJournal(0)}
	m.imported = map[record.SpaceID]bool{}
	m.executor, m.search = newExecutor(m.state, m.publish), query.NewSearchIndex(m.Freeze)
	return m
}

// Check reports whether this release can apply a command.
func (m *Machine) Check(cmd []byte) error {
	_, err := command.Decode(cmd, record.CommandFormat)
	return err
}

// Apply applies an entry and returns an encoded [command.Result] for each command. An
// error means that a command could not be decoded. Nothing was applied then, and
// the node must stop: to skip the entry would fork the state.
func (m *Machine) Apply(entry Entry) ([][]byte, error) { return m.ApplyUntil(entry, math.MaxUint64) }

// ApplyUntil is Apply for a restore to a revision: the commands that come after that are left out, and have no outcome.
func (m *Machine) ApplyUntil(entry Entry, revision uint64) ([][]byte, error) {
	defer m.decoder.Reset()
	commands := make([]*command.Received, len(entry.Commands))
	for i, data := range entry.Commands {
		var err error
		if commands[i], err = m.decoder.Decode(data, entry.format()); err != nil {
			return nil, err
		}
	}
	outcomes := make([][]byte, len(commands))

	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	s.Now = max(s.Now, entry.Time)
	s.UpgradeFormat(entry.format())
	s.NoteMemory(entry.Memory)
	clear(m.logged)
	m.logged = m.logged[:0]
	m.executor.beginEntry(entry.Wall)
	for i, c := range commands {
		if s.Revision() >= revision {
			break
		}
		outcomes[i] = m.executor.once(c, entry.Wall)
	}
	m.announce()
	return outcomes, nil
}

// publish takes the one stream of changes: every write to a record of any kind, in order. It needs the write lock.
func (m *Machine) publish(c *record.Change) {
	if n, ok := c.After.(*record.Tenant); ok && c.Type == record.Created {
		m.journal.touch(audience{tenant: n.Name}, c.Revision) // Its default space has an id now.
	}
	if m.search.Note(c); c.Imported {
		if r, ok := c.After.(record.Named); ok {
			m.imported[r.GetMeta().Space] = true
		}
	}
	if !query.IsLogged(c) {
		return
	}
	m.logged = append(m.logged, *c)
	for _, e := range query.AppendEvents(make([]query.Event, 0, 2), c) {
		m.journal.add(e)
	}
}

// LastChanges returns what the last Apply has for the change log, in order. They last until the next,
// so it is for the goroutine that applies.
func (m *Machine) LastChanges() []record.Change {
	for rest := m.logged; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Revision == rest[0].Revision {
			count++
		}
		for i := range count {
			rest[i].Count = uint64(count)
		}
		rest = rest[count:]
	}
	return m.logged
}

// TakeImported returns the spaces whose plans an import has added to since the last call.
func (m *Machine) TakeImported() []record.SpaceID {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.imported)
	return slices.Sorted(maps.Keys(m.imported))
}

// Settings returns the cluster's.
func (m *Machine) Settings() *record.Settings {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.Settings()
}

// LastRestore returns how the cluster began, or nil if it was neither restored nor recovered.
func (m *Machine) LastRestore() (r *record.Restore) {
	m.View(func(s *query.State) { r = s.LastRestore() })
	return r
}

// announce wakes whoever waits for a change. It needs the write lock.
func (m *Machine) announce() {
	m.frozen = nil
	m.journal.wake()
	close(m.advanced)
	m.advanced = make(chan struct{})
}

// View calls read with the current state, which it must not keep. Apply waits
// meanwhile, so it is for point queries; use [Machine.Freeze] for the rest.
func (m *Machine) View(read func(*query.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read(m.state)
}

// Freeze returns a copy of the current state that never changes. It copies no
// records, and reading it holds nothing up.
func (m *Machine) Freeze() *query.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.frozen == nil {
		m.frozen = &query.State{State: m.state.Fork()}
	}
	return m.frozen
}

// SearchIndex returns the index for searching a state from [Machine.Freeze].
func (m *Machine) SearchIndex() *query.SearchIndex { return m.search }

// Copy returns a copy that the caller may change: of a frozen state or, with nil, of the current one.
func (m *Machine) Copy(frozen *query.State) *query.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &query.State{State: cmp.Or(frozen, m.state).Fork()}
}

func (m *Machine) Revision() uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.Revision()
}

func (m *Machine) TokenWith(digest [sha256.Size]byte) (token *record.Token) {
	m.View(func(s *query.State) { token = s.TokenWith(digest) })
	return token
}

// TokenChange is [command.TokenChange], for those who know nothing of commands.
func (*Machine) TokenChange(data []byte, wall time.Time) (created *record.Token, revoked *record.Revocation) {
	return command.TokenChange(data, wall)
}

// Await returns once reached is true of the state, or with ctx's error. The
// rules of [Machine.View] hold for reached.
func (m *Machine) Await(ctx context.Context, reached func(*query.State) bool) error {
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
	return m.state.Now
}

// NextTick says at which cluster time the leader should commit an entry even if
// no command waits. With no timer pending, it need not.
func (m *Machine) NextTick() (at time.Duration, pending bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return command.NextTick(m.state)
}

// Quiet reports whether no write has come for as long as outcomes are remembered.
func (m *Machine) Quiet() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_, remembered := m.state.Outcomes.NextExpiry()
	return !remembered
}

// Snapshot returns the current state, to be written out while Apply goes on.
func (m *Machine) Snapshot() io.WriterTo { return m.Freeze() }

// Restore replaces the state with a snapshot. On any error it changes nothing.
func (m *Machine) Restore(r io.Reader) error {
	s, err := ReadSnapshot(r)
	if err == nil {
		m.Adopt(s)
	}
	return err
}

// Adopt replaces the state with one from [ReadSnapshot], which the caller must use no more.
func (m *Machine) Adopt(s *query.State) {
	executor := newExecutor(s, m.publish)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.journal.topics {
		close(t.news) // Their subscriptions move to the new journal.
	}
	m.state, m.executor, m.journal = s, executor, newJournal(s.Revision())
	m.search.Reset()
	m.announce()
}

// AwaitAnswer returns the outcome of an intent's command, which may name another intent.
// It is there for as long as any outcome is remembered.
func (m *Machine) AwaitAnswer(ctx context.Context, intent uint64) (*command.Result, error) {
	key := retry.NewKey("", command.AnswerID(intent))
	var outcome []byte
	if err := m.Await(ctx, func(s *query.State) bool {
		o, known := m.executor.remembered.Get(key)
		if known {
			outcome = restoreOutcome(s, o)
		}
		return known
	}); err != nil {
		return nil, err
	}
	return command.DecodeResult(outcome)
}

// ReadSnapshot reads all of r, and returns the state only if it is whole and sound.
func ReadSnapshot(r io.Reader) (*query.State, error) {
	s, err := state.Read(r, shortenStored)
	if err != nil {
		return nil, fmt.Errorf("snapshot %w", err)
	}
	for in := range s.Intents.All() {
		if _, err := command.Decode(in.Command, record.CommandFormat); err != nil {
			return nil, fmt.Errorf("snapshot has an intent whose %w", err)
		}
	}
	return &query.State{State: s}, nil
}
