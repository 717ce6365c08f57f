package raftfix

import (
	"net"
	"time"
)

const (
	// slowestLink, in bytes a second, is what a call's size is measured against.
	slowestLink = 64 << 10
	// maxCredit is longer than the slowest link takes to empty a socket's buffers. It keeps a
	// large snapshot from earning hours in which to hang.
	maxCredit = 2 * time.Minute
	// maxStall is how long the rest of a request may fail to come.
	maxStall = 10 * time.Second
)

// callingConn wraps a connection that Raft dials, so that what a call sends moves its deadline on.
// Raft's own is fixed, so over a slow link it would send the same entries for ever.
type callingConn struct {
	net.Conn
	deadline time.Time
}

func (c *callingConn) SetDeadline(deadline time.Time) error {
	c.deadline = deadline
	return c.Conn.SetDeadline(deadline)
}

func (c *callingConn) Write(data []byte) (int, error) {
	earned := min(time.Duration(len(data))*time.Second/slowestLink, maxCredit-time.Until(c.deadline))
	// A small call keeps its deadline, and saves the cost of moving it.
	if earned > 100*time.Millisecond {
		if err := c.SetDeadline(c.deadline.Add(earned)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(data)
}

// servingConn wraps a connection that Raft accepts, so that a request which stops halfway fails.
// Raft's main loop reads a snapshot with no deadline, and meanwhile the node cannot vote.
type servingConn struct {
	net.Conn
	midRequest, limited bool
}

func (c *servingConn) Read(buffer []byte) (int, error) {
	if c.midRequest || c.limited {
		var deadline time.Time
		if c.limited = c.midRequest; c.limited {
			deadline = time.Now().Add(maxStall)
		}
		if err := c.SetReadDeadline(deadline); err != nil {
			return 0, err
		}
	}
	c.midRequest = true
	n, err := c.Conn.Read(buffer)
	if err != nil {
		_ = c.Close() // or Raft would wait as long again, to read the rest and throw it away
	}
	return n, err
}

func (c *servingConn) Write(data []byte) (int, error) {
	c.midRequest = false
	return c.Conn.Write(data)
}
