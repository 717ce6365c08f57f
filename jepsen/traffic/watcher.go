package traffic

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// longestStream bounds a watcher's stay on one node. It is more than the pause
	// between two empty messages, so some streams see one.
	longestStream = 2500 * time.Millisecond
	// One watcher stays away for up to longestAbsence, and so asks nodes for changes
	// from before their last restart or snapshot install, which only the change log has.
	longestAbsence = 8 * time.Second
)

// A watcher follows the space of the lifecycle or the reshaping workload. It goes round the nodes, and
// resumes on each after the last message that it got. It trusts the streams and
// drops nothing, so that a repeat reaches the history.
type watcher struct {
	*caller
	space string
	// subnet, if set, is its filter.
	subnet    netip.Prefix
	staysAway bool
	watches   []*history.Watch
	// turn picks the next node.
	turn    int
	reached atomic.Uint64
}

func (t *Traffic) startWatchers(ctx context.Context) {
	ctx, t.stopWatchers = context.WithCancel(ctx)
	t.watchers = []*watcher{
		{space: lifecycleName, staysAway: true}, {space: lifecycleName}, {space: lifecycleName},
		{space: lifecycleName, subnet: netip.MustParsePrefix(leasedCIDR)},
		{space: reshapingName, staysAway: true}, {space: reshapingName},
	}
	for i, w := range t.watchers {
		w.caller, w.turn = t.newCaller(), i
		t.watching.Go(func() {
			for ctx.Err() == nil {
				if op, start := w.list(ctx); op.Outcome == history.OK {
					watch := &history.Watch{Watcher: i, Subnet: w.subnet, After: op.Revision, Start: start}
					w.watches = append(w.watches, watch)
					w.follow(ctx, watch)
				}
			}
		})
	}
}

// list makes the read that a watch starts from.
func (w *watcher) list(ctx context.Context) (*history.Op, []history.Piece) {
	if w.space == lifecycleName {
		return w.readLife(ctx, &history.LifeCall{Verb: history.ListHeld}, true), nil
	}
	op := w.exportReshaped(ctx, true)
	return op, op.Detail.(*history.ReshapeCall).Pieces
}

// follow returns when ctx ends, or when no node has the changes that it needs.
func (w *watcher) follow(ctx context.Context, watch *history.Watch) {
	for lapsed := map[string]bool{}; ctx.Err() == nil; w.turn++ {
		nodes, before := w.traffic.config.Nodes(), watch.Reached()
		if !slices.ContainsFunc(nodes, func(n Node) bool { return !lapsed[n.Name] }) {
			return
		}
		w.reached.Store(before)
		node := nodes[w.turn%len(nodes)]
		err := w.stream(ctx, node, watch)
		if watch.Reached() != before {
			clear(lapsed)
			w.stayAway(ctx)
		}
		failure := history.Error{Code: connect.CodeOf(err).String(), Reason: client.Reason(err)}
		switch failure.Reason {
		case allotv1.ReasonWatchTooOld:
			lapsed[node.Name] = true
			watch.TooOld++
		case "", allotv1.ReasonSpaceNotFound: // a broken connection, or a node that has yet to hear of the space
		default:
			if !failure.Transient() {
				watch.Errors = append(watch.Errors, fmt.Sprintf("%s, after revision %d: %v", node.Name, watch.Reached(), err))
			}
		}
		wait.Sleep(ctx, failurePause)
	}
	watch.Last = true
}

func (w *watcher) stayAway(ctx context.Context) {
	if w.staysAway {
		wait.Until(ctx, time.Duration(w.rand.Int64N(int64(longestAbsence))), failurePause, w.traffic.stopping.Load)
	}
}

func (w *watcher) stream(ctx context.Context, node Node, watch *history.Watch) error {
	m, err := w.traffic.nodes.member(node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stay := time.Duration(w.rand.Int64N(int64(longestStream))) >> w.rand.IntN(3)
	if w.traffic.stopping.Load() {
		stay = longestStream // The last revisions may have no event for it, and then only an empty message tells of them.
	}
	defer time.AfterFunc(stay, cancel).Stop()
	request := &allotv1.WatchRequest{Space: w.space, AfterRevision: new(watch.Reached())}
	if w.subnet.IsValid() {
		request.Subnet = w.subnet.String()
	}
	// Not Follow, whose resuming would be judged in place of the nodes.
	stream, err := m.reader.Watch(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		message := history.Message{Node: node.Name, At: w.traffic.now(), Revision: stream.Msg().GetHeader().GetRevision()}
		for _, e := range stream.Msg().Events {
			if piece, ok := pieceOf(e); ok && w.space == reshapingName {
				message.Edits = append(message.Edits, history.Edit{Piece: piece, Gone: e.Type == allotv1.EventType_EVENT_TYPE_DELETED})
				continue
			}
			event := history.Event{Change: history.Change(e.Type), Record: allocationRecord(e.GetAllocation())}
			if claim := e.GetClaim(); claim != nil {
				event.Record = claimRecord(claim)
			}
			message.Events = append(message.Events, event)
		}
		watch.Messages = append(watch.Messages, message)
		w.reached.Store(message.Revision)
	}
	return stream.Err()
}

// finishWatches lets the lifecycle's watchers that have no filter reach a revision, and stops all. It returns the watches by space.
func (t *Traffic) finishWatches(ctx context.Context, revision uint64) map[string][]*history.Watch {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	for _, w := range t.watchers {
		if w.space == lifecycleName && !w.subnet.IsValid() {
			wait.Until(ctx, quietTimeout, readerPause, func() bool { return w.reached.Load() >= revision })
		}
	}
	t.stopWatchers()
	t.watching.Wait()
	watches := map[string][]*history.Watch{}
	for _, w := range t.watchers {
		watches[w.space] = append(watches[w.space], w.watches...)
	}
	return watches
}
