package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/raft"
)

// serveCalls is the answering end of a link.
func (n *Node) serveCalls(conn net.Conn, from string) {
	writer := &frameWriter{filled: newWakeup()}
	err := exchangeFrames(conn, writer, maxRequestBytes, func(k kind, call uint64, body []byte) error {
		send := func(body []byte) { writer.send(kindReply, call, body) }
		reply := func(res result) { send(encodeResult(res)) }
		if k == kindForward || k == kindReadIndex {
			n.consensus.Load().transport.pacer.hurry(raft.ServerID(from))
		}
		switch k {
		case kindForward:
			return n.serveForward(body, reply)
		case kindReadIndex:
			return n.serveReadIndex(raft.ServerID(from), body, reply)
		case kindTerm:
			send(encodeNumber(n.consensus.Load().CurrentTerm()))
			return nil
		case kindOrder:
			return answer(n, body, send, n.obey)
		case kindPulse:
			return answer(n, body, send, n.pulse)
		case kindDigest:
			return answer(n, body, send, n.digest)
		default:
			return fmt.Errorf("%w: unknown call %d", errMalformed, k)
		}
	})
	if errors.Is(err, errMalformed) || errors.Is(err, errChecksum) {
		n.logger.Warn("dropped a peer's connection", "peer", n.nameOf(from), "error", err)
	}
}

// ask makes a rare call to another node, in JSON.
func (n *Node) ask(ctx context.Context, id raft.ServerID, k kind, request, reply any) error {
	l, err := n.linkTo(ctx, id)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if body, err = l.call(ctx, k, body); err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// answer serves ask without holding up the link.
func answer[Request, Reply any](n *Node, body []byte, send func([]byte), handle func(context.Context, Request) Reply) error {
	var request Request
	if err := json.Unmarshal(body, &request); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	go func() {
		ctx, cancel := context.WithTimeout(n.ctx, n.config.RequestTimeout)
		defer cancel()
		reply, _ := json.Marshal(handle(ctx, request)) // plain structs
		send(reply)
	}()
	return nil
}
