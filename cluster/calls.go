package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// serveCalls answers what another node asks over its link.
func (n *Node) serveCalls(conn net.Conn, from raft.ServerID) {
	c := n.consensus.Load()
	err := wire.ServeCalls(conn, 2*MaxCommandBytes, func(k wire.Kind, body []byte, send func([]byte)) error {
		if n.ctx.Err() != nil {
			return errShuttingDown // Its term says nothing about a later run's.
		}
		reply := func(res result) { send(encodeResult(res)) }
		switch k {
		case wire.KindForward:
			c.Transport.NoteCaller(from)
			return n.serveForward(body, reply)
		case wire.KindReadIndex:
			c.Transport.NoteCaller(from)
			return n.serveReadIndex(from, body, reply)
		case wire.KindTerm:
			send(wire.EncodeNumber(c.CurrentTerm()))
			return nil
		case wire.KindAdmin:
			return answer(n, body, send, n.serveAdmin)
		case wire.KindStatus:
			return answer(n, body, send, n.ownStatus)
		case wire.KindDigest:
			return answer(n, body, send, n.digest)
		case wire.KindChanges:
			return answer(n, body, send, n.exportChanges)
		default:
			return fmt.Errorf("%w: unknown call %d", wire.ErrMalformed, k)
		}
	})
	if errors.Is(err, wire.ErrMalformed) || errors.Is(err, wire.ErrChecksum) {
		n.logger.Warn("dropped a peer's connection", "peer", n.nameOf(from), "error", err)
	}
}

// linkTo returns a working link to a node. Callers share a dial.
func (n *Node) linkTo(ctx context.Context, id raft.ServerID) (*wire.Link, error) {
	n.linksMu.Lock()
	l := n.links[id]
	if l == nil {
		l = wire.NewLink(n.config.silenceLimit(), errNotLeader) // Calls end early only with their route or round.
		n.links[id] = l
		go n.runLink(l, id)
	}
	n.linksMu.Unlock()
	return l, l.AwaitDial(ctx)
}

func (n *Node) runLink(l *wire.Link, id raft.ServerID) {
	conn, err := n.dial(id, purposeCalls)
	if l.Run(n.nameOf(id), conn, err); err != nil {
		wait.Sleep(n.ctx, retryInterval, nil) // The failure stands for a while, so that a dead peer is not dialed for every read.
	}
	n.linksMu.Lock()
	defer n.linksMu.Unlock()
	delete(n.links, id)
}

// call can trust who answers, because the link's handshake checked the id.
func (n *Node) call(ctx context.Context, id raft.ServerID, k wire.Kind, request []byte) ([]byte, error) {
	l, err := n.linkTo(ctx, id)
	if err != nil {
		return nil, err
	}
	return l.Call(ctx, k, request)
}

// A handler answers one kind of rare call, which travels as JSON.
type handler[Request, Reply any] func(context.Context, Request) Reply

// ask has a node run its handler for a kind. That may be this node, whose handler is local.
func ask[Q, R any](ctx context.Context, n *Node, id raft.ServerID, k wire.Kind, local handler[Q, R], request Q) (reply R, err error) {
	if id == n.self().ID {
		return local.run(ctx, n, request), nil
	}
	body, _ := json.Marshal(request) // plain data
	if body, err = n.call(ctx, id, k, body); err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

// answer serves ask without holding up the link.
func answer[Q, R any](n *Node, body []byte, send func([]byte), local handler[Q, R]) error {
	var request Q
	if err := json.Unmarshal(body, &request); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	go func() {
		reply, _ := json.Marshal(local.run(n.ctx, n, request)) // plain data
		send(reply)
	}()
	return nil
}

func (h handler[Q, R]) run(ctx context.Context, n *Node, request Q) R {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	return h(ctx, request)
}
