package cluster_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
)

type (
	testCluster = clustertest.Cluster[*tickets]
	testNode    = clustertest.Node[*tickets]
)

// tickets gives each distinct command the next number. It cannot read a command
// that starts with "bad".
type tickets struct {
	mu       sync.Mutex
	state    ticketState
	restores int
	due      []time.Duration // timers, in order; an entry fires one

	gate    sync.RWMutex // lock it to stall Apply
	reached atomic.Bool  // an entry has come as far as the gate
}

type ticketState struct {
	Numbers map[string]int
	Time    time.Duration
	Entries int
}

var errBadCommand = errors.New("unknown command")

func newTickets() *tickets { return &tickets{state: ticketState{Numbers: map[string]int{}}} }

func (m *tickets) Check(command []byte) error {
	if bytes.HasPrefix(command, []byte("bad")) {
		return errBadCommand
	}
	return nil
}

func (m *tickets) Apply(entry fsm.Entry) (outcomes [][]byte, err error) {
	m.reached.Store(true)
	m.gate.RLock()
	defer m.gate.RUnlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Time = entry.Time
	m.state.Entries++
	if len(m.due) > 0 && m.due[0] <= entry.Time {
		m.due = m.due[1:]
	}
	for _, command := range entry.Commands {
		if err := m.Check(command); err != nil {
			return nil, err
		}
		if m.state.Numbers[string(command)] == 0 {
			m.state.Numbers[string(command)] = len(m.state.Numbers) + 1
		}
		outcomes = append(outcomes, []byte(strconv.Itoa(m.state.Numbers[string(command)])))
	}
	return outcomes, nil
}

func (m *tickets) view() ticketState {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.state
	state.Numbers = maps.Clone(state.Numbers)
	return state
}

func (m *tickets) has(command string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Numbers[command] != 0
}

func (m *tickets) Now() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Time
}

func (m *tickets) NextTick() (time.Duration, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.due) == 0 {
		return 0, false
	}
	return m.due[0], true
}

func (m *tickets) Snapshot() io.WriterTo {
	data, _ := json.Marshal(m.view())
	return ticketSnapshot(data)
}

type ticketSnapshot []byte

func (s ticketSnapshot) WriteTo(w io.Writer) (int64, error) { return bytes.NewReader(s).WriteTo(w) }
func (s ticketSnapshot) Hash() [sha256.Size]byte            { return sha256.Sum256(s) }
func (ticketSnapshot) Revision() uint64                     { return 0 }

func (m *tickets) Restore(r io.Reader) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = ticketState{}
	m.restores++
	return json.NewDecoder(r).Decode(&m.state)
}

// stall holds up Apply until the returned function is called.
func (m *tickets) stall(t *testing.T) (resume func()) {
	m.gate.Lock()
	resume = sync.OnceFunc(m.gate.Unlock)
	t.Cleanup(resume)
	return resume
}

// longTimeout keeps a slow machine from failing calls that should succeed.
func longTimeout(c *cluster.Config) { c.RequestTimeout = time.Minute }

// noElections rules out elections that the test did not cause.
func noElections(c *cluster.Config) { c.HeartbeatTimeout = 5 * time.Second }

// noBootstrap keeps a node from founding a cluster by itself: it has a seed,
// though only a port of this test's that answers nothing.
func noBootstrap(t *testing.T) clustertest.Option {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return func(c *cluster.Config) { c.Join = append(c.Join, listener.Addr().String()) }
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func start(t *testing.T, size int, options ...clustertest.Option) *testCluster {
	t.Helper()
	return clustertest.Start(t, size, newTickets, append([]clustertest.Option{longTimeout}, options...)...)
}

func write(t *testing.T, n *testNode, command string) {
	t.Helper()
	if _, err := n.Propose(t.Context(), []byte(command)); err != nil {
		t.Fatalf("write %q through %s: %v", command, n.Name(), err)
	}
}

// mustHave checks with a linearizable read that each node holds the command.
func mustHave(t *testing.T, command string, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		mustRead(t, n)
		if !n.Machine.has(command) {
			t.Fatalf("%s lacks %q after a linearizable read", n.Name(), command)
		}
	}
}

func mustBeUnavailable(t *testing.T, err error, maybeApplied bool) {
	t.Helper()
	var unavailable *cluster.UnavailableError
	if !errors.As(err, &unavailable) || unavailable.MaybeApplied != maybeApplied {
		t.Fatalf("got %v, want an UnavailableError with MaybeApplied %v", err, maybeApplied)
	}
}

func awaitVoters(t *testing.T, n *testNode, names ...string) {
	t.Helper()
	clustertest.Await(t, "the voters to be as expected", func() bool { return slices.Equal(n.Voters(), names) })
}

func awaitStop(t *testing.T, n *testNode) error {
	t.Helper()
	clustertest.Await(t, n.Name()+" to stop", func() bool { return n.Err() != nil })
	<-n.Done()
	return n.Err()
}

// testNetwork disturbs the connections between nodes. Gossip is left alone.
type testNetwork struct {
	mu      sync.Mutex
	cut     map[[2]string]bool // by caller and callee
	holding string             // the node whose incoming replies are held
	held    int
	release chan struct{}
}

func newTestNetwork() *testNetwork {
	return &testNetwork{cut: map[[2]string]bool{}, release: make(chan struct{})}
}

func (w *testNetwork) attach(c *cluster.Config) {
	c.WrapConns(func(to string, conn net.Conn) net.Conn {
		return &testConn{Conn: conn, network: w, from: c.Name, to: to}
	})
}

// partition makes every later write between a node and the others fail, or work again.
func (w *testNetwork) partition(cut bool, n *testNode, others ...*testNode) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range others {
		w.cut[[2]string{n.Name(), other.Name()}] = cut
		w.cut[[2]string{other.Name(), n.Name()}] = cut
	}
}

// hold keeps the replies to a node's calls from it, until the returned function is called.
func (w *testNetwork) hold(t *testing.T, n *testNode) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holding = n.Name()
	release = sync.OnceFunc(func() { close(w.release) })
	t.Cleanup(release)
	return release
}

func (w *testNetwork) awaitHeld(t *testing.T, replies int) {
	t.Helper()
	clustertest.Await(t, "replies to be held", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.held >= replies
	})
}

type testConn struct {
	net.Conn
	network  *testNetwork
	from, to string
}

func (c *testConn) Write(p []byte) (int, error) {
	c.network.mu.Lock()
	cut := c.network.cut[[2]string{c.from, c.to}]
	c.network.mu.Unlock()
	if cut {
		return 0, errors.New("the link is cut")
	}
	return c.Conn.Write(p)
}

func (c *testConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.network.mu.Lock()
	held := err == nil && c.network.holding == c.from
	if held {
		c.network.held++
	}
	c.network.mu.Unlock()
	if held {
		<-c.network.release
	}
	return n, err
}

func without(nodes []*testNode, n *testNode) []*testNode {
	return slices.DeleteFunc(slices.Clone(nodes), func(other *testNode) bool { return other == n })
}

// mustSnapshot asks again while Raft refuses because a change of members is committed but not yet applied.
func mustSnapshot(t *testing.T, n *testNode) {
	t.Helper()
	clustertest.Await(t, "a snapshot", func() bool { return n.Raft().Snapshot().Error() == nil })
}
