package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// Every connection to the Raft port opens with a hello and a reply. Raft's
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
	// The rest end with the reply.
	purposeProbe  purpose = "probe"  // ask for the node's state
	purposeInvite purpose = "invite" // a leader claims a blank node for its cluster
	purposeReject purpose = "reject" // a leader tells a node why it cannot be a member
	purposeGreet  purpose = "greet"  // ask whoever is at an address who it is; see succession.go
)

func (p purpose) staysOpen() bool { return p == purposeRaft || p == purposeCalls }

type hello struct {
	Purpose purpose       `json:"purpose"`
	From    gossip.Peer   `json:"from"`
	To      raft.ServerID `json:"to"`
	Reason  string        `json:"reason,omitempty"` // with purposeReject
	Final   bool          `json:"final,omitempty"`  // with purposeReject: it holds after a restart too
	lineage
}

type helloReply struct {
	Refusal       string      `json:"refusal,omitempty"`
	From          gossip.Peer `json:"from"`
	Bootstrapping bool        `json:"founding,omitempty"`
	// Healthy means caught up, and not shutting down.
	Healthy bool `json:"current,omitempty"`
	lineage

	certificate wire.Certificate // from TLS, never from the message
}

// connect finds a node's present address, dials it and shakes hands.
func (n *Node) connect(ctx context.Context, h hello) (net.Conn, helloReply, error) {
	target, ok := n.directory.Lookup(h.To)
	if !ok {
		return nil, helloReply{}, fmt.Errorf("the address of node %s is not known yet", h.To)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := n.config.Sockets.Dial(ctx, target.RaftAddr)
	if err != nil {
		return nil, helloReply{}, fmt.Errorf("node %s: %w", target.Name, err)
	}
	unwrapped := wire.Client(n.ctx, socket, n.config.ClientTLS)
	conn := unwrapped
	if n.config.wrapConn != nil {
		conn = n.config.wrapConn(target.Name, conn)
	}
	h.From, h.lineage = n.self(), n.lineage()
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	reply, err := sendHello(conn, h)
	if !keepOpen() {
		err = ctx.Err()
	}
	reply.certificate = wire.PeerCertificate(unwrapped)
	if gossip.OtherCluster(reply.From.ClusterID, n.ClusterID()) || reply.ReplacedBy != nil {
		if n.checkBanned(reply.From, reply.certificate) == nil {
			n.meet(reply.From, reply.lineage)
		}
	}
	// The other purposes give nothing away, and are how a leader tells a node that it is refused.
	if err == nil && h.Purpose.staysOpen() {
		err = n.checkBanned(target.Peer, reply.certificate)
	}
	if reply.From.ID == h.To {
		n.directory.Learn(reply.From)
	}
	if err != nil {
		_ = conn.Close()
		return nil, helloReply{}, fmt.Errorf("node %s at %s: %w", target.Name, target.RaftAddr, err)
	}
	return conn, reply, nil
}

func (n *Node) dial(id raft.ServerID, p purpose) (net.Conn, error) {
	conn, _, err := n.connect(n.ctx, hello{Purpose: p, To: id})
	return conn, err
}

func sendHello(conn net.Conn, h hello) (reply helloReply, err error) {
	if err = wire.WriteJSON(conn, wire.KindHello, h); err == nil {
		err = wire.ReadJSON(conn, wire.KindHelloReply, maxHandshakeBytes, &reply)
	}
	if err == nil && reply.Refusal != "" {
		err = errors.New(reply.Refusal)
	}
	return reply, err
}

// handshake makes a connection that ends with the reply.
func (n *Node) handshake(ctx context.Context, h hello) (helloReply, error) {
	conn, reply, err := n.connect(ctx, h)
	if err == nil {
		_ = conn.Close()
	}
	return reply, err
}

func (n *Node) probe(ctx context.Context, id raft.ServerID) (helloReply, error) {
	return n.handshake(ctx, hello{Purpose: purposeProbe, To: id})
}

func (n *Node) probeHealthy(ctx context.Context, id raft.ServerID) bool {
	reply, err := n.probe(ctx, id)
	return err == nil && reply.Healthy
}

func (n *Node) accept(conn net.Conn) {
	h, err := n.answerHello(conn)
	switch {
	case err != nil:
		n.logger.Debug("refused a connection", "remote", conn.RemoteAddr().String(), "error", err)
	case h.Purpose == purposeRaft:
		n.consensus.Load().Transport.Deliver(conn)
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
	if err := wire.ReadJSON(conn, wire.KindHello, maxHandshakeBytes, &h); err != nil {
		if errors.As(err, new(wire.VersionError)) {
			host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
			n.warnOnce("refusing a node of a newer release", "host", host, "error", err)
			refusal := fmt.Sprintf("it reads only format version %d: upgrade it", wire.Version)
			err = errors.Join(err, wire.WriteJSON(conn, wire.KindHelloReply, helloReply{Refusal: refusal, From: n.self()}))
		}
		return h, err
	}
	refusal := n.checkBanned(h.From, wire.PeerCertificate(conn))
	if refusal == nil {
		n.meet(h.From, h.lineage)
		refusal = n.checkHello(h)
	}
	// Bootstrapping is read before the cluster id, which a founder sets before it
	// clears the flag: a rival must see one or the other.
	reply := helloReply{Bootstrapping: n.bootstrapping.Load(), Healthy: n.healthy(), lineage: n.lineage()}
	reply.From = n.self()
	if refusal != nil {
		reply.Refusal = refusal.Error()
	}
	return h, errors.Join(refusal, wire.WriteJSON(conn, wire.KindHelloReply, reply), conn.SetDeadline(time.Time{}))
}

func (n *Node) checkHello(h hello) error {
	self := n.self()
	if h.Purpose == purposeGreet {
		return nil // before a blank node takes the caller for a cluster to join
	}
	if h.From.ID == "" || h.From.ID == self.ID {
		return errors.New("the caller has no id of its own")
	}
	if gossip.OtherCluster(h.From.ClusterID, self.ClusterID) {
		return fmt.Errorf("it belongs to cluster %s, not %s", self.ClusterID, h.From.ClusterID)
	}
	// Even a call meant for another node is news: it is how a wiped node hears
	// from the peers of its old self.
	n.directory.Learn(h.From)
	switch {
	case h.To != self.ID:
		return fmt.Errorf("the node there is %s, not %s", self.ID, h.To)
	case h.Purpose == purposeProbe:
	case h.From.ClusterID == "":
		return errors.New("the caller belongs to no cluster")
	case h.Purpose == purposeInvite:
		return n.join(h.From.ClusterID)
	case h.Purpose == purposeReject:
	case !h.Purpose.staysOpen():
		return fmt.Errorf("it does not know the purpose %q: upgrade it", h.Purpose)
	case self.ClusterID == "" || n.consensus.Load() == nil:
		return errors.New("it belongs to no cluster yet")
	}
	return nil
}
