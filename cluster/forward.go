package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm/command"
)

// forwardsInFlight is how many batches a follower has at the leader at once:
// enough to fill the leader's entries in flight and the one that is gathering.
func (c Config) forwardsInFlight() int { return c.entriesInFlight() + 2 }

// The first byte of an encoded result. statusOK is followed by a log index and
// the outcomes, statusNeedsFormat by a FormatError in JSON, the others by a message.
const (
	statusOK byte = iota
	statusNotApplied
	statusUnknown
	statusOverloaded
	statusRefused
	statusNeedsFormat // never the answer to a command of the first format
)

func encodeResult(res result) []byte {
	status := statusNotApplied
	switch needs, needsFormat := errors.AsType[*FormatError](res.err); {
	case res.err == nil:
		return wire.AppendList(append([]byte{statusOK}, wire.EncodeNumber(res.index)...), res.outcomes)
	case res.unknown:
		status = statusUnknown
	case needsFormat:
		body, _ := json.Marshal(needs) // a plain struct
		return append([]byte{statusNeedsFormat}, body...)
	case errors.Is(res.err, ErrOverloaded):
		status = statusOverloaded
	case errors.As(res.err, new(checkError)):
		status = statusRefused
	}
	return append([]byte{status}, res.err.Error()...)
}

// decodeResult takes a reply that it cannot read for an unknown outcome.
func decodeResult(data []byte, outcomes int) result {
	malformed := result{err: wire.ErrMalformed, unknown: true}
	if len(data) == 0 {
		return malformed
	}
	switch status, body := data[0], data[1:]; status {
	case statusOK:
		index, list, err := wire.CutNumber(body)
		if err != nil {
			return malformed
		}
		items, err := wire.SplitList(list)
		if err != nil || len(items) != outcomes {
			return malformed
		}
		return result{index: index, outcomes: items}
	case statusNotApplied, statusUnknown:
		return result{err: errors.New(string(body)), unknown: status == statusUnknown}
	case statusOverloaded:
		return result{err: overloaded(string(body))}
	case statusRefused:
		return result{err: fmt.Errorf("%w by the leader: %s", ErrCommandRefused, body)}
	case statusNeedsFormat:
		needs := new(FormatError)
		if json.Unmarshal(body, needs) != nil {
			return malformed
		}
		return result{err: needs}
	default:
		return malformed
	}
}

// checkError is the state machine's refusal of a forwarded command.
type checkError struct{ error }

func (n *Node) forwardBatches(r *route) {
	for wait.For(r.ctx, r.queue.filled) {
		// Dial first: until a proposal is taken, its caller can still learn
		// that it was not applied.
		l, err := n.linkTo(r.ctx, r.leader)
		if b := r.queue.take(); err != nil {
			b.finish(result{err: err})
		} else if len(b) > 0 {
			forward(r.ctx, l, b, n.Format())
		}
	}
}

// forward writes the commands as the cluster's format does, since the leader may know no other.
func forward(ctx context.Context, l *wire.Link, b batch, format uint64) {
	commands := b.commands()
	for i, cmd := range commands {
		commands[i] = command.InFormat(cmd, format)
	}
	reply, err := l.Call(ctx, wire.KindForward, wire.AppendList(nil, commands))
	if err != nil {
		b.finish(result{err: err, unknown: true})
		return
	}
	res := decodeResult(reply, len(commands))
	if errors.Is(res.err, ErrCommandRefused) && len(b) > 1 {
		// The leader refuses a batch whole. Halve it to spare the innocent.
		forward(ctx, l, b[:len(b)/2], format)
		forward(ctx, l, b[len(b)/2:], format)
		return
	}
	if errors.Is(res.err, ErrOverloaded) {
		// A leader that is short of disk may still take those of a higher priority.
		var byPriority [command.Urgent + 1]batch
		for _, p := range b {
			priority := command.PriorityOf(p.commands)
			byPriority[priority] = append(byPriority[priority], p)
		}
		lowest := slices.IndexFunc(byPriority[:], func(b batch) bool { return len(b) > 0 })
		if higher := slices.Concat(byPriority[lowest+1:]...); len(higher) > 0 {
			defer forward(ctx, l, higher, format)
		}
		b = byPriority[lowest]
	}
	b.finish(res)
}

// serveForward never forwards again: the sender finds the new leader itself.
func (n *Node) serveForward(request []byte, reply func(result)) error {
	commands, err := wire.SplitList(request)
	if err != nil {
		return err
	}
	l := n.leading()
	if err := n.checkForwarded(l, commands); err != nil {
		reply(result{err: err})
	} else {
		l.route.queue.push(&proposal{flow: forwardedFlow, commands: commands, finish: reply})
	}
	return nil
}

func (n *Node) checkForwarded(l *leadership, commands [][]byte) error {
	if l == nil {
		return errNotLeader
	}
	if err := n.CheckNotReplaced(); err != nil {
		return err
	}
	// A logged command that cannot be applied would stop every node.
	for _, command := range commands {
		if err := n.fsm.machine.Check(command); err != nil {
			return checkError{err}
		}
	}
	err := n.checkFormat(l.route, commands)
	if err == nil && n.diskRefuses(commands) {
		return n.diskShortage()
	}
	return err
}
