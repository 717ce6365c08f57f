package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// StateMachine is the replicated state. Apply, Snapshot and Restore are called
// from one goroutine; the other methods may be called at any time.
type StateMachine interface {
	// Apply returns one outcome per command. An error stops the node.
	Apply(fsm.Entry) (outcomes [][]byte, err error)
	// Check reports whether Apply would understand a command. The leader
	// calls it before it proposes a command that another node forwarded.
	Check(command []byte) error
	// Now returns the cluster time of the last applied entry.
	Now() time.Duration
	// NextTick says when the leader should commit an entry even if no command
	// waits. The time may already be past.
	NextTick() (at time.Duration, pending bool)
	// Snapshot returns an immutable view, quickly.
	Snapshot() io.WriterTo
	// Restore reads a snapshot to its end, validates it and then swaps it in.
	Restore(io.Reader) error
}

// Config describes one node. Name, DataDir, RaftAddr and GossipAddr are
// required.
type Config struct {
	// Name is unique in the cluster. A blank node that takes the name of a
	// dead member replaces that member.
	Name    string
	DataDir string
	// RaftAddr and GossipAddr are host:port pairs to listen on. Port 0 picks
	// a free port.
	RaftAddr   string
	GossipAddr string
	// AdvertiseRaft and AdvertiseGossip are the host:port pairs at which other nodes
	// reach those listeners, if that differs, as behind NAT. The gossip host is resolved
	// once, at the start.
	AdvertiseRaft, AdvertiseGossip string
	// APIAddr, Region and Version are only advertised to the other nodes.
	APIAddr string
	Region  string
	Version string
	// Join lists gossip addresses of other nodes.
	Join []string
	// Replica keeps the node from ever voting.
	Replica bool
	// WAN lengthens the default timeouts, for round trips of up to about 300 ms. All
	// nodes of a cluster should agree on it.
	WAN bool

	// ServerTLS and ClientTLS, if set, guard the Raft port and the connections to those of
	// other nodes. Each must verify that its peer is a node, and ClientTLS must have
	// GetClientCertificate. A certificate is then one member's, and is refused once that is removed.
	ServerTLS, ClientTLS *tls.Config
	// Authenticates says that the node's API asks callers for credentials. A member that has
	// run with it does not start without, and no node then joins without.
	Authenticates bool
	// GossipKeys, if any, are AES keys of 16, 24 or 32 bytes. Gossip is sent under the first,
	// and read under any, so that a key can be replaced node by node.
	GossipKeys [][]byte

	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Wall defaults to time.Now. It stamps entries for display and has no
	// influence on cluster time.
	Wall func() time.Time
	// OnSync, if set, receives the duration of each durable write.
	OnSync func(time.Duration)
	// OnBatch, if set, receives the number of commands in each entry that this node
	// proposes as the leader.
	OnBatch func(commands int)
	// OnApplied, if set, receives each entry and snapshot once it has taken effect, and must not wait.
	// The state machine must be a [ChangeSource].
	OnApplied func(Applied)

	// The next three let a harness watch and disturb the node.

	// OnApply, if set, is told of each log entry before it takes effect.
	OnApply func(index, term uint64, data []byte)
	// AroundWrite, if set, is handed each write to the data directory, its sync included. It may
	// delay the write, and may fail with or without having made it.
	AroundWrite func(write func() error) error
	// Sockets, if set, stands in for the operating system's.
	Sockets Sockets

	// Memory is how many bytes the node may use, or zero if that is not known. Each log entry
	// carries the least of any voter.
	Memory int64

	// SnapshotThreshold, if set, is how many log entries make a snapshot due, whatever its size.
	// One is due in any case once the log has grown by about as much as the last one took.
	SnapshotThreshold uint64
	// TrailingLogs is how many entries stay in the log after a snapshot, for
	// the sake of slow followers, unless they are large. The default is 16,384.
	TrailingLogs uint64
	// SnapshotInterval is how often the threshold is examined. The default
	// is 2 s.
	SnapshotInterval time.Duration
	// HeartbeatTimeout is how long a follower bears a silent leader, and a
	// leader a silent majority. Keep it above the slowest normal fsync.
	// The default is 400 ms, and 1.5 s with WAN.
	HeartbeatTimeout time.Duration
	// RequestTimeout is how long Propose and ReadLinearizable try to reach a
	// quorum. The default is 4 s, and 5.5 s with WAN.
	RequestTimeout time.Duration
	// ReplaceAfter is how long a member must have been silent before a blank
	// node at another address may take its name. The default is 1 minute.
	ReplaceAfter time.Duration
	// MaxPending bounds the commands that wait on this node; past it Propose
	// returns ErrOverloaded. The default is 65,536.
	MaxPending int

	// changes is the state machine, if it is wrapped.
	changes ChangeSource
	// format and formatOf let tests play releases with other command formats.
	format   uint64
	formatOf func(command []byte) uint64
	// wrapConn lets tests disturb the connections that this node opens.
	wrapConn func(to string, conn net.Conn) net.Conn
}

const (
	// MaxCommandBytes is the size of the largest command that Propose takes.
	MaxCommandBytes = 4 << 20

	maxLabelBytes   = 63
	maxAPIAddrBytes = 255
)

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Wall == nil {
		c.Wall = time.Now
	}
	if c.Sockets == nil {
		c.Sockets = systemSockets{&c}
	}
	if c.OnBatch == nil {
		c.OnBatch = func(int) {}
	}
	if c.formatOf == nil {
		c.format, c.formatOf = record.CommandFormat, command.FormatOf
	}
	if c.WAN {
		c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, 1500*time.Millisecond)
		c.RequestTimeout = cmp.Or(c.RequestTimeout, 5500*time.Millisecond)
	}
	c.TrailingLogs = cmp.Or(c.TrailingLogs, 16384)
	c.SnapshotInterval = cmp.Or(c.SnapshotInterval, 2*time.Second)
	c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, 400*time.Millisecond)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 4*time.Second)
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, time.Minute)
	c.MaxPending = cmp.Or(c.MaxPending, 65536)
	return c
}

// silenceLimit is how long a peer may leave a request unanswered before its
// connection is given up.
func (c Config) silenceLimit() time.Duration { return 5 * c.HeartbeatTimeout }

func (c Config) validate() error {
	switch {
	case c.Name == "":
		return errors.New("the node has no name: give it one that is unique in the cluster")
	case c.DataDir == "":
		return errors.New("the node has no data directory: name one")
	case c.RaftAddr == "":
		return errors.New("the node has no Raft address: give a host:port to listen on")
	case c.GossipAddr == "":
		return errors.New("the node has no gossip address: give a host:port to listen on")
	case c.HeartbeatTimeout < 10*time.Millisecond:
		return fmt.Errorf("heartbeat timeout %v is too short: use 10ms or more", c.HeartbeatTimeout)
	case c.SnapshotInterval < 5*time.Millisecond:
		return fmt.Errorf("snapshot interval %v is too short: use 5ms or more", c.SnapshotInterval)
	case (c.ServerTLS == nil) != (c.ClientTLS == nil):
		return errors.New("TLS between nodes is set up for one direction only")
	case c.ClientTLS != nil && c.ClientTLS.GetClientCertificate == nil:
		return errors.New("TLS between nodes has no GetClientCertificate, so the node cannot tell its own certificate")
	case c.RequestTimeout < 0 || c.MaxPending < 0:
		return errors.New("the request timeout and the limit on pending commands cannot be negative")
	}
	for _, field := range []struct {
		what, value string
		limit       int
	}{
		{"node name", c.Name, maxLabelBytes},
		{"region", c.Region, maxLabelBytes},
		{"version", c.Version, maxLabelBytes},
		{"API address", c.APIAddr, maxAPIAddrBytes},
	} {
		if len(field.value) > field.limit {
			return fmt.Errorf("%s %q is too long: use at most %d bytes", field.what, field.value, field.limit)
		}
	}
	for _, address := range []string{c.AdvertiseRaft, c.AdvertiseGossip} {
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.ParseUint(port, 10, 32)
		if address != "" && (host == "" || net.ParseIP(host).IsUnspecified() || number == 0 || number > 65535) {
			return fmt.Errorf("the advertised address %q names no host and port: give those at which other nodes reach this one", address)
		}
	}
	for _, seed := range c.Join {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			return fmt.Errorf("join address %q is not host:port: give another node's gossip address", seed)
		}
	}
	return nil
}

// Sockets is how a node reaches the network.
type Sockets interface {
	// Listen binds the Raft port. The listener's address is a *net.TCPAddr.
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// ListenGossip binds the gossip port, and returns the address to advertise.
	ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error)
}

// systemSockets are the operating system's.
type systemSockets struct{ config *Config }

// keepAlive notices a vanished peer within seconds.
func keepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 5}
}

func (systemSockets) Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive()}
	return config.Listen(context.Background(), "tcp", address)
}

func (systemSockets) Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive()}
	return dialer.DialContext(ctx, "tcp", address)
}

func (s systemSockets) ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error) {
	return gossip.Listen(address, s.config.AdvertiseGossip, s.config.Logger)
}
