package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// Every connection to the Raft port opens with a hello and a welcome. Raft's
// own messages name neither cluster nor recipient, so without this a new node
// on an old address would answer, and vote, as the old member.

const (
	handshakeTimeout  = 2 * time.Second
	maxHandshakeBytes = 4 << 10
)

// purpose says what a connection is for.
type purpose string

const (
	purposeRaft  purpose = "raft"  // Raft's protocol follows
	purposeCalls purpose = "calls" // forwarded writes and read-index calls follow
	// The rest end with the welcome.
	purposeProbe  purpose = "probe"  // ask for the node's state
	purposeInvite purpose = "invite" // a leader claims a blank node for its cluster
	purposeReject purpose = "reject" // a leader tells a node why it cannot be a member
)

type hello struct {
	Purpose purpose `json:"purpose"`
	From    peer    `json:"from"`
	To      string  `json:"to"`
	Reason  string  `json:"reason,omitempty"` // with purposeReject
	Final   bool    `json:"final,omitempty"`  // with purposeReject: it holds after a restart too
}

type welcome struct {
	Refusal  string `json:"refusal,omitempty"`
	From     peer   `json:"from"`
	Founding bool   `json:"founding,omitempty"`
	// Current means caught up, and not shutting down.
	Current bool `json:"current,omitempty"`

	certificate certificate // from TLS, never from the message
}

// connect finds a node's present address, dials it and shakes hands.
func (n *Node) connect(ctx context.Context, h hello) (net.Conn, welcome, error) {
	target, ok := n.directory.lookup(h.To)
	if !ok {
		return nil, welcome{}, fmt.Errorf("the address of node %s is not known yet", h.To)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := n.network.dial(ctx, target.RaftAddr)
	if err != nil {
		return nil, welcome{}, fmt.Errorf("node %s: %w", target.Name, err)
	}
	unwrapped := conn
	if n.config.wrapConn != nil {
		conn = n.config.wrapConn(target.Name, conn)
	}
	h.From = n.self()
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	w, err := greet(conn, h)
	if !keepOpen() {
		err = ctx.Err()
	}
	w.certificate = peerCertificate(unwrapped)
	// The other purposes give nothing away, and are how a leader tells a node that it is refused.
	if err == nil && (h.Purpose == purposeRaft || h.Purpose == purposeCalls) {
		err = n.checkBarred(target.peer, w.certificate)
	}
	if w.From.ID == h.To {
		n.directory.learn(w.From)
	}
	if err != nil {
		_ = conn.Close()
		return nil, welcome{}, fmt.Errorf("node %s at %s: %w", target.Name, target.RaftAddr, err)
	}
	return conn, w, nil
}

func greet(conn net.Conn, h hello) (w welcome, err error) {
	if err := writeJSON(conn, kindHello, h); err != nil {
		return w, err
	}
	if err := readJSON(conn, kindWelcome, maxHandshakeBytes, &w); err != nil {
		return w, err
	}
	if w.Refusal != "" {
		return w, errors.New(w.Refusal)
	}
	return w, nil
}

// tell makes a connection that ends with the welcome.
func (n *Node) tell(ctx context.Context, h hello) (welcome, error) {
	conn, w, err := n.connect(ctx, h)
	if err == nil {
		_ = conn.Close()
	}
	return w, err
}

func (n *Node) probe(ctx context.Context, id string) (welcome, error) {
	return n.tell(ctx, hello{Purpose: purposeProbe, To: id})
}

// accept serves one incoming connection.
func (n *Node) accept(conn net.Conn) {
	h, err := n.answerHello(conn)
	switch {
	case err != nil:
		n.logger.Debug("refused a connection", "remote", conn.RemoteAddr().String(), "error", err)
	case h.Purpose == purposeRaft:
		n.consensus.Load().transport.streams.deliver(conn)
		return
	case h.Purpose == purposeCalls:
		n.serveCalls(conn, h.From.ID)
	case h.Purpose == purposeReject:
		if h.Final {
			err = n.save(keyRemoved, h.Reason)
		}
		n.fail(errors.Join(refusedBy(h.Reason), err))
	}
	_ = conn.Close()
}

func refusedBy(reason string) error {
	return Unfit(fmt.Errorf("the cluster refuses this node: %s", reason))
}

func (n *Node) answerHello(conn net.Conn) (h hello, err error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return h, err
	}
	if err := readJSON(conn, kindHello, maxHandshakeBytes, &h); err != nil {
		if errors.As(err, new(versionError)) {
			host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
			n.gossip.warnOnce("refusing a node of a newer release", "host", host, "error", err)
			refusal := fmt.Sprintf("it reads only format version %d: upgrade it", formatVersion)
			err = errors.Join(err, writeJSON(conn, kindWelcome, welcome{Refusal: refusal, From: n.self()}))
		}
		return h, err
	}
	refusal := n.checkBarred(h.From, peerCertificate(conn))
	if refusal == nil {
		refusal = n.vet(h)
	}
	// Founding is read before the cluster id, which a founder sets before it
	// clears the flag: a rival must see one or the other.
	w := welcome{Founding: n.founding.Load(), Current: n.current()}
	w.From = n.self()
	if refusal != nil {
		w.Refusal = refusal.Error()
	}
	return h, errors.Join(refusal, writeJSON(conn, kindWelcome, w), conn.SetDeadline(time.Time{}))
}

// vet returns the reason to refuse a hello, if there is one.
func (n *Node) vet(h hello) error {
	self := n.self()
	if h.From.ID == "" || h.From.ID == self.ID {
		return errors.New("the caller has no id of its own")
	}
	if foreign(h.From.ClusterID, self.ClusterID) {
		return fmt.Errorf("it belongs to cluster %s, not %s", self.ClusterID, h.From.ClusterID)
	}
	// Even a call meant for another node is news: it is how a wiped node hears
	// from the peers of its old self.
	n.directory.learn(h.From)
	if h.To != self.ID {
		return fmt.Errorf("the node there is %s, not %s", self.ID, h.To)
	}
	if h.Purpose == purposeProbe {
		return nil
	}
	if h.From.ClusterID == "" {
		return errors.New("the caller belongs to no cluster")
	}
	switch h.Purpose {
	case purposeInvite:
		return n.adopt(h.From.ClusterID)
	case purposeReject:
		return nil
	case purposeRaft, purposeCalls:
		if self.ClusterID == "" || n.consensus.Load() == nil {
			return errors.New("it belongs to no cluster yet")
		}
		return nil
	default:
		return fmt.Errorf("it does not know the purpose %q: upgrade it", h.Purpose)
	}
}
