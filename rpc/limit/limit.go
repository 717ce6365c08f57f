// Package limit decides at once whether a node takes on more work. It queues nothing.
//
// Each resource has a capacity, and whoever holds some may have at most three times what is
// still free. One tenant alone can so use three quarters of it, yet a flood always leaves
// room for the next. With [Config.Reserve], each party also has a small share that no flood can take.
package limit

import (
	"cmp"
	"fmt"
	"net"
	"sync"
	"time"
)

// Config holds one node's limits. A zero field means the default.
type Config struct {
	// TenantRate is how many operations a second one tenant may start, with a burst of a second's worth.
	TenantRate int
	// Calls bounds the operations in progress, queued writes among them.
	Calls int
	// Streams bounds open watches and backups.
	Streams int
	// Bytes bounds the estimated memory of the requests and replies in progress.
	Bytes int
	// Connections bounds open connections, shared out by the caller's IP address.
	Connections int
	// Reserve lets every party hold a 256th of the calls, streams and bytes even when none are free.
	// It is for parties that a caller cannot make up.
	Reserve bool
}

// Within returns the defaults for a node with that many bytes of memory.
func Within(memory int64) Config {
	c := Defaults
	c.Calls = int(min(int64(c.Calls), memory/(128<<10)))
	c.Streams = int(min(int64(c.Streams), memory/(256<<10)))
	c.Connections = int(min(int64(c.Connections), memory/(128<<10)))
	c.Bytes = int(min(int64(c.Bytes), memory/8))
	return c
}

// Defaults are far above real use.
var Defaults = Config{TenantRate: 500_000, Calls: 32_768, Streams: 4096, Bytes: 512 << 20, Connections: 16_384}

// Resource is something that work holds while it lasts.
type Resource int

const (
	Calls Resource = iota
	Streams
	Bytes
	Connections
	resources
)

// ExceededError is a refusal.
type ExceededError struct {
	// Rate is true if the tenant's rate was passed, and false if a resource ran short.
	Rate    bool
	message string
}

func (e *ExceededError) Error() string { return e.message }

// Limiter is safe for concurrent use.
type Limiter struct {
	rate     int
	capacity [resources]int
	reserve  bool
	now      func() time.Duration

	mu       sync.Mutex
	used     [resources]int
	accounts map[string]*account
	sweepAt  int
}

type account struct {
	held    [resources]int
	tickets int
	// paidUntil is when the operations that it has started would all have been due.
	paidUntil time.Duration
}

func New(c Config) *Limiter {
	start := time.Now()
	return &Limiter{
		rate: cmp.Or(c.TenantRate, Defaults.TenantRate), accounts: map[string]*account{}, reserve: c.Reserve,
		now: func() time.Duration { return time.Since(start) },
		capacity: [resources]int{
			Calls: cmp.Or(c.Calls, Defaults.Calls), Streams: cmp.Or(c.Streams, Defaults.Streams),
			Bytes: cmp.Or(c.Bytes, Defaults.Bytes), Connections: cmp.Or(c.Connections, Defaults.Connections),
		},
	}
}

// Ticket is what one piece of work holds. It must be closed.
type Ticket struct {
	limiter *Limiter
	account *account
	held    [resources]int
}

// Open returns a ticket that holds nothing yet, for a tenant or another party.
func (l *Limiter) Open(party string) *Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[party]
	if a == nil {
		l.sweep()
		a = new(account)
		l.accounts[party] = a
	}
	a.tickets++
	return &Ticket{limiter: l, account: a}
}

// sweep drops idle accounts whenever their number has doubled.
func (l *Limiter) sweep() {
	if len(l.accounts) < l.sweepAt {
		return
	}
	now := l.now()
	for party, a := range l.accounts {
		if a.tickets == 0 && a.paidUntil <= now {
			delete(l.accounts, party)
		}
	}
	l.sweepAt = 2*len(l.accounts) + 64
}

// Take holds more of a resource until Close. Calls and streams also count toward the rate.
// The only ticket that holds a resource may take any amount, so no request is too big for good.
func (t *Ticket) Take(r Resource, amount int) *ExceededError {
	l := t.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	a := t.account
	if a == nil {
		return &ExceededError{message: "the call is over"}
	}
	free := l.capacity[r] - l.used[r] - amount
	reserved := l.reserve && r != Connections && a.held[r]+amount <= l.capacity[r]/256
	if alone := l.used[r] == t.held[r]; !alone && !reserved && (free < 0 || a.held[r] > t.held[r] && a.held[r]+amount > 3*free) {
		what := [...]string{Calls: "calls in progress", Streams: "open streams", Bytes: "data in flight", Connections: "connections"}[r]
		return &ExceededError{
			message: fmt.Sprintf("this node has no more room for this caller's %s; retry shortly, or use another node", what),
		}
	}
	if r == Calls || r == Streams {
		now := l.now()
		if a.paidUntil >= now+time.Second {
			return &ExceededError{
				Rate: true, message: fmt.Sprintf("the tenant is past this node's limit of %d operations a second; slow down", l.rate),
			}
		}
		a.paidUntil = max(a.paidUntil, now) + time.Duration(amount)*time.Second/time.Duration(l.rate)
	}
	l.used[r] += amount
	a.held[r] += amount
	t.held[r] += amount
	return nil
}

// Held returns how much of a resource the ticket holds.
func (t *Ticket) Held(r Resource) int {
	t.limiter.mu.Lock()
	defer t.limiter.mu.Unlock()
	return t.held[r]
}

// Close gives back all that the ticket holds. Closing again is harmless.
func (t *Ticket) Close() {
	l := t.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.account == nil {
		return
	}
	for r, amount := range t.held {
		l.used[r] -= amount
		t.account.held[r] -= amount
	}
	t.account.tickets--
	t.account = nil
}

// Listener returns one that hangs up at once on a connection past the limit.
func (l *Limiter) Listener(inner net.Listener) net.Listener { return &listener{inner, l} }

// Peer is the party that a remote address counts as before it is known who calls.
func Peer(remote string) string {
	host, _, _ := net.SplitHostPort(remote)
	return "@" + host
}

type listener struct {
	net.Listener
	limiter *Limiter
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		counted := &countedConn{Conn: conn, ticket: l.limiter.Open(Peer(conn.RemoteAddr().String()))}
		if counted.ticket.Take(Connections, 1) == nil {
			return counted, nil
		}
		_ = counted.Close()
	}
}

type countedConn struct {
	net.Conn
	ticket *Ticket
}

func (c *countedConn) Close() error {
	c.ticket.Close()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a caller who is still sending.
func (c *countedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return nil
}
