package backups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// history is all that a real node applied.
type history struct {
	mu      sync.Mutex
	entries []cluster.Applied
	// cuts are the states after each entry, by its index.
	cuts map[uint64]cluster.Cut
	// hashes are those of every revision, also of those within an entry.
	hashes map[uint64][sha256.Size]byte
	// sweeps counts the revisions that timers took.
	sweeps int
}

func (h *history) last() cluster.Applied { return h.entries[len(h.entries)-1] }

// witness notes the hash of every revision. It gets those within an entry by applying a part of that to a copy of the state.
type witness struct {
	*fsm.Machine
	h *history
}

func (w witness) Apply(entry fsm.Entry) ([][]byte, error) {
	var before bytes.Buffer
	if _, err := w.Snapshot().WriteTo(&before); err != nil {
		return nil, err
	}
	w.h.mu.Lock()
	defer w.h.mu.Unlock()
	for count := range len(entry.Commands) + 1 {
		copied, part := fsm.NewMachine(), entry
		if err := copied.Restore(bytes.NewReader(before.Bytes())); err != nil {
			return nil, err
		}
		part.Commands = entry.Commands[:count]
		if _, err := copied.Apply(part); err != nil {
			return nil, err
		}
		if w.h.hashes[copied.Revision()] = copied.Freeze().Hash(); count == 0 && copied.Revision() > w.Revision() {
			w.h.sweeps++
		}
	}
	return w.Machine.Apply(entry)
}

func drawOperation(r *rand.Rand) command.Operation {
	n, owner := r.IntN(3), fmt.Sprint("vm-", r.IntN(12))
	subnet := record.Ref{Name: fmt.Sprint("s", n)}
	switch r.IntN(12) {
	case 0, 1, 2:
		prefix := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(n)}), 24)
		return &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: subnet.Name}, Prefix: prefix}}
	case 3:
		return &command.DeleteSubnet{Subnet: subnet}
	case 4, 5:
		return &command.Release{Owner: owner}
	case 6, 7:
		return &command.Allocate{Owner: owner, Subnet: subnet, TTL: time.Duration(1+r.IntN(5)) * time.Microsecond}
	}
	return &command.Allocate{Owner: owner, Subnet: subnet, Count: uint16(r.IntN(3))}
}

// recordHistory runs a node through entries of several commands, with refusals, repeats and leases that end.
func recordHistory(t *testing.T) *history {
	h := &history{cuts: map[uint64]cluster.Cut{}, hashes: map[uint64][sha256.Size]byte{}}
	var machine *fsm.Machine
	c := clustertest.Start(t, 1, func() witness {
		machine = fsm.NewMachine()
		return witness{machine, h}
	}, func(c *cluster.Config) {
		c.HeartbeatTimeout = 100 * time.Millisecond
		c.OnApplied = func(e cluster.Applied) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.entries = append(h.entries, e)
			h.cuts[e.Index] = cluster.Cut{Position: backup.Position{Index: e.Index}, Revision: e.Revision, State: machine.Snapshot()}
		}
	})
	node, r := c.Leader(), rand.New(rand.NewPCG(1, 2))
	clustertest.Await(t, "the newest format", func() bool { return node.Format() == record.CommandFormat })
	for i := range 50 {
		var commands [][]byte
		for j := range 1 + r.IntN(5) {
			caller := command.Caller{Scope: query.Scope{Tenant: record.Default, Space: record.Default}, RequestID: fmt.Sprint(i, "-", j)}
			commands = append(commands, command.Command{Caller: caller, Operation: drawOperation(r)}.Encode())
		}
		if i%7 == 0 {
			commands = append(commands, commands[0])
		}
		_, err := node.ProposeFor(t.Context(), "", commands)
		must(t, err)
	}
	c.Stop(node)
	if cut := node.Cut(); cut.Index != h.last().Index || cut.Revision != h.last().Revision || cut.Format != record.CommandFormat {
		t.Fatalf("the node's cut is at %+v, and its last entry is %+v", cut, h.last())
	}
	if h.last().Revision < 40 || h.sweeps == 0 {
		t.Fatalf("the history has only %d revisions and %d sweeps", h.last().Revision, h.sweeps)
	}
	return h
}

// putBackup saves the state after an entry, as of that entry's time.
func (h *history) putBackup(t failer, series file, e cluster.Applied) file {
	cut := h.cuts[e.Index]
	series.index, series.revision, series.time = e.Index, e.Revision, h.timeAfter(e)
	origin := backup.Origin{ClusterID: series.cluster, Node: series.node, Time: series.time, Position: cut.Position}
	must(t, series.store.PutBackup(context.Background(), series.name(), func(w io.Writer) error {
		return backup.Write(w, origin, cut.State)
	}))
	return series
}

// timeAfter returns a time at which an entry had taken effect, and no later one with commands.
func (h *history) timeAfter(e cluster.Applied) time.Time {
	for _, before := range slices.Backward(h.entries) {
		if before.Index <= e.Index && !before.Wall().IsZero() {
			return before.Wall()
		}
	}
	return time.Unix(1, 0)
}

// memory is a [Store] that can fail and hang.
type memory struct {
	mu     sync.Mutex
	files  map[string][]byte
	writes int
	// failure is what every call fails with, and hanging is what every call waits for, whatever its context.
	failure error
	hanging chan struct{}
}

func newMemory() *memory { return &memory{files: map[string][]byte{}} }

func (*memory) String() string { return "memory" }

func (m *memory) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *memory) call(do func() error) (err error) {
	var hanging chan struct{}
	if m.with(func() { hanging = m.hanging }); hanging != nil {
		<-hanging
	}
	m.with(func() {
		if err = m.failure; err == nil {
			err = do()
		}
	})
	return err
}

func (m *memory) names() (names []string) {
	m.with(func() { names = slices.Sorted(maps.Keys(m.files)) })
	return names
}

func (m *memory) List(context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, m.call(func() error {
		for name, data := range m.files {
			sizes[name] = int64(len(data))
		}
		return nil
	})
}

func (m *memory) Get(_ context.Context, name string) (data []byte, err error) {
	err = m.call(func() error {
		if data = m.files[name]; data == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return data, err
}

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	return m.call(func() error {
		m.files[name], m.writes = data, m.writes+1
		return nil
	})
}

func (m *memory) PutBackup(ctx context.Context, name string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return m.Put(ctx, name, data.Bytes())
}

func (m *memory) Create(_ context.Context, name string, data []byte) error {
	return m.call(func() error {
		if m.files[name] != nil {
			return fs.ErrExist
		}
		m.files[name], m.writes = data, m.writes+1
		return nil
	})
}

func (m *memory) Delete(_ context.Context, name string) error {
	return m.call(func() error {
		delete(m.files, name)
		return nil
	})
}

func (m *memory) damage(name string, at int) {
	m.with(func() {
		data := bytes.Clone(m.files[name])
		data[at%len(data)] ^= 1
		m.files[name] = data
	})
}

func replay(until Until, stores ...Store) (Moment, error) {
	a, err := OpenArchive(context.Background(), stores, "")
	if err != nil {
		return Moment{}, err
	}
	return a.Replay(context.Background(), until)
}

func inspect(t failer, stores ...Store) Report {
	t.Helper()
	a, err := OpenArchive(context.Background(), stores, "")
	must(t, err)
	r, err := a.Inspect(context.Background())
	must(t, err)
	return r
}

// wantRestores checks that a moment gives the state that a revision had.
func (h *history) wantRestores(t failer, until Until, revision uint64, stores ...Store) Moment {
	t.Helper()
	m, err := replay(until, stores...)
	must(t, err)
	if revision > 0 && m.State.Hash() != h.hashes[revision] || m.State.Revision() != revision {
		t.Fatalf("until %q gave revision %d, and not the state of revision %d", until, m.State.Revision(), revision)
	}
	return m
}
