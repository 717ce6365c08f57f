package traffic

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/rpc/client"
)

// probeInterval is how often callers try a node that has been failing.
const probeInterval = 250 * time.Millisecond

// A member is one node, with clients that make a single attempt on it.
type member struct {
	Node
	// The reader never writes. A client that does raises minRevision on its
	// reads, which would hide a node that is behind.
	writer, reader *client.Client
	admin          *client.Client // has Config.AdminToken
	// nextProbe is a time on the history's clock, or zero while the node answers.
	nextProbe atomic.Int64
}

// note records whether a call that needed a quorum was answered.
func (m *member) note(answered bool, now time.Duration) {
	if answered {
		m.nextProbe.Store(0)
	} else {
		m.nextProbe.CompareAndSwap(0, int64(now+probeInterval))
	}
}

// admits lets any call through to a healthy node, and a trickle to the others.
func (m *member) admits(now time.Duration) bool {
	due := m.nextProbe.Load()
	return due == 0 || int64(now) >= due && m.nextProbe.CompareAndSwap(due, int64(now+probeInterval))
}

// directory keeps a member for each node that it has been asked about.
type directory struct {
	config  Config
	mu      sync.Mutex
	members map[Node]*member
}

func (d *directory) member(node Node) (*member, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m := d.members[node]; m != nil {
		return m, nil
	}
	config := d.config.Client
	config.Endpoints, config.RetryFor, config.AttemptTimeout = []string{node.URL}, client.NoRetry, 0
	writer, writerErr := client.New(config)
	reader, readerErr := client.New(config)
	config.Token = cmp.Or(d.config.AdminToken, config.Token)
	admin, adminErr := client.New(config)
	if err := errors.Join(writerErr, readerErr, adminErr); err != nil {
		return nil, err
	}
	d.members[node] = &member{Node: node, writer: writer, reader: reader, admin: admin}
	return d.members[node], nil
}

// pick returns a random node that admits a call, or nil if none does.
func (d *directory) pick(random *rand.Rand, now time.Duration) (*member, error) {
	nodes := d.config.Nodes()
	first := int(random.Uint32() >> 1)
	for i := range nodes {
		if m, err := d.member(nodes[(first+i)%len(nodes)]); err != nil || m.admits(now) {
			return m, err
		}
	}
	return nil, nil
}

func (d *directory) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		m.writer.Close()
		m.reader.Close()
		m.admin.Close()
	}
}
