//go:build faults

// Package faultswitch lets a harness disturb a node's links, disk and wall clock without
// root. It watches a JSON file of settings, counts what it did in another, and lists
// the applied entries in a third. The other end of these formats is in jepsen/faults.
package faultswitch

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// PollInterval is how often to call Poll.
const PollInterval = 10 * time.Millisecond

type settings struct {
	Version int
	Skew    time.Duration
	Disk    diskDelay
	Peers   []peerLinks
}

type peerLinks struct {
	Name, Gossip string
	Out, In      shape
}

// counts carry on from the node's last run.
type counts struct {
	Version                             int // of the settings in force
	Dropped, Delayed, Skewed, Installed int64
	Throttled, Reset, Stalled           int64
}

type Switch struct {
	path        string
	leadingTerm func() uint64
	settings    atomic.Pointer[settings]

	conns   sync.Map // the set of open *shapedConn
	lanes   sync.Map // a mutex by direction, held while a packet crosses a slow link
	ledTerm atomic.Uint64

	// trail gets a line for each entry: the digest of the one before, and its own. It shows a fork after
	// a snapshot has erased it. It is not buffered, and stays open until the process ends or is killed.
	trail    *os.File
	previous atomic.Uint64 // the digest of the last entry, or 0 if that is unknown

	mu               sync.Mutex
	counts, reported counts
}

// Open reads the settings at path. leadingTerm returns 0 unless the node leads.
func Open(path string, leadingTerm func() uint64) (s *Switch, err error) {
	s = &Switch{path: path, leadingTerm: leadingTerm}
	if err := loadJSON(path+".report", &s.reported); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.counts = s.reported
	if err := s.Poll(); err != nil {
		return nil, err
	}
	s.trail, err = os.OpenFile(path+".trail", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return s, err
}

// count adds to a field of s.counts.
func (s *Switch) count(counter *int64, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter += int64(n)
}

// NoteEntry extends the trail.
func (s *Switch) NoteEntry(entry []byte) error {
	sum := sha256.Sum256(entry)
	digest := binary.BigEndian.Uint64(sum[:])
	if previous := s.previous.Swap(digest); previous != 0 {
		if _, err := fmt.Fprintf(s.trail, "%016x %016x\n", previous, digest); err != nil {
			return fmt.Errorf("the fault switch cannot extend its trail: %w", err)
		}
	}
	return nil
}

// NoteRestore breaks the trail, and counts a snapshot that was installed from a leader.
func (s *Switch) NoteRestore(installed bool) {
	if s.previous.Store(0); installed {
		s.count(&s.counts.Installed, 1)
	}
}

// Poll takes the settings, resets the connections that they doom, and brings the report up to date.
func (s *Switch) Poll() error {
	var next settings
	if err := loadJSON(s.path, &next); err != nil {
		return err
	}
	s.settings.Store(&next)
	s.resetConns()
	s.mu.Lock()
	report := s.counts
	s.mu.Unlock()
	report.Version = next.Version
	if report == s.reported {
		return nil
	}
	s.reported = report
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	draft := s.path + ".report.new"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, s.path+".report")
}

func loadJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("the fault switch cannot read %s: %w", path, err)
	}
	return nil
}

// peer takes a name or a gossip address. An unknown peer is left undisturbed.
func (s *Switch) peer(key string) peerLinks {
	for _, p := range s.settings.Load().Peers {
		if p.Name == key || p.Gossip == key {
			return p
		}
	}
	return peerLinks{}
}

// Wall is the skewed clock.
func (s *Switch) Wall() time.Time {
	skew := s.settings.Load().Skew
	if skew != 0 {
		s.count(&s.counts.Skewed, 1)
	}
	return time.Now().Round(0).Add(skew)
}

// diskDelay says how much longer durable writes take.
type diskDelay struct {
	// Chance is that of a write taking from Least to Most longer.
	Chance      float64
	Least, Most time.Duration
	// FirstAsLeader is the most that is added to the write with which the node
	// begins to lead a term. Until that one is done, the term can commit nothing.
	FirstAsLeader time.Duration
}

// AroundWrite spends a delay either before the write or after it, so that a
// process that is killed meanwhile may or may not have stored it.
func (s *Switch) AroundWrite(write func() error) error {
	delay := s.writeDelay(s.settings.Load().Disk)
	if delay == 0 {
		return write()
	}
	s.count(&s.counts.Stalled, 1)
	if rand.IntN(2) == 0 {
		time.Sleep(delay)
	} else {
		defer time.Sleep(delay)
	}
	return write()
}

func (s *Switch) writeDelay(disk diskDelay) (delay time.Duration) {
	if rand.Float64() < disk.Chance {
		delay = disk.Least + rand.N(disk.Most-disk.Least+1)
	}
	if term := s.leadingTerm(); term != 0 && s.ledTerm.Swap(term) != term {
		delay += rand.N(disk.FirstAsLeader + 1)
	}
	return delay
}
