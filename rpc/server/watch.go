package server

import (
	"context"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/limit"
)

// progressInterval is the longest that a watch stays silent.
const progressInterval = 2 * time.Second

var eventKinds = map[allotv1.EventKind]fsm.Kinds{
	allotv1.EventKind_EVENT_KIND_ALLOCATION:  fsm.Allocations,
	allotv1.EventKind_EVENT_KIND_CLAIM:       fsm.Claims,
	allotv1.EventKind_EVENT_KIND_RESERVATION: fsm.Reservations,
	allotv1.EventKind_EVENT_KIND_SUBNET:      fsm.Subnets,
}

var eventTypes = map[fsm.ChangeType]allotv1.EventType{
	fsm.Created: allotv1.EventType_EVENT_TYPE_CREATED,
	fsm.Updated: allotv1.EventType_EVENT_TYPE_UPDATED,
	fsm.Renewed: allotv1.EventType_EVENT_TYPE_RENEWED,
	fsm.Deleted: allotv1.EventType_EVENT_TYPE_DELETED,
	fsm.Expired: allotv1.EventType_EVENT_TYPE_EXPIRED,
}

// watcher reads the node's journal at its caller's pace, so Apply never waits for it.
type watcher struct {
	*call
	filter   fsm.WatchFilter
	position uint64
	stream   func(*allotv1.WatchResponse) error
	lastSent time.Time
}

func (s ipamService) Watch(ctx context.Context, req *allotv1.WatchRequest, stream *connect.ServerStream[allotv1.WatchResponse]) error {
	return serveStream(ctx, s.Server, req, stream, s.watch)
}

func (s ipamService) watch(ctx context.Context, req *allotv1.WatchRequest, send func(*allotv1.WatchResponse) error) error {
	c := s.begin(ctx, req)
	w := &watcher{call: c, stream: send, filter: fsm.WatchFilter{
		Subnet: c.ref("subnet", req.GetSubnet()), Network: c.name("network", req.GetNetwork()),
		Owner: c.text("owner", req.GetOwner(), maxTextBytes), Host: c.hostName("host", req.GetHost()),
		Labels: c.labels("labels", req.GetLabels()), AllTenants: c.allTenants(req.GetAllTenants()),
	}}
	for _, kind := range req.GetKinds() {
		c.check(eventKinds[kind] != 0, "kinds", "%s is no kind; use one such as EVENT_KIND_ALLOCATION", kind)
		w.filter.Kinds |= eventKinds[kind]
	}
	err := c.view(ctx, &allotv1.LookupRequest{MinRevision: req.GetAfterRevision()}, func(v *fsm.View) *fsm.Error {
		if req.AfterRevision != nil {
			// What the filter names may be gone, and that is among the changes to come.
			w.position = req.GetAfterRevision()
			return nil
		}
		w.position = v.Revision()
		return w.filter.Check(v)
	})
	if err != nil {
		return err
	}
	return w.run(ctx)
}

// run ends only with an error.
func (w *watcher) run(ctx context.Context) error {
	s := w.server
	subscription := s.machine.Subscribe(w.scope, &w.filter)
	defer subscription.Close()
	for {
		changes, upTo, refusal := subscription.Changes(w.position)
		// After the changes were read, so that none from after a revocation is sent.
		if f := w.checkCredential(); f != nil {
			return f
		}
		if refusal != nil {
			return refused(refusal, nil)
		}
		if err := w.deliver(changes, upTo); err != nil {
			return err
		}
		s.await(ctx, progressInterval-time.Since(w.lastSent), func(ctx context.Context) { subscription.AwaitChange(ctx, w.position) })
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case s.stopping.Err() != nil:
			return fail(connect.CodeUnavailable, "SHUTTING_DOWN", "node %s is stopping; resume after revision %d on another", s.node.Name(), w.position)
		}
	}
}

// checkCredential ends the watch unless its credential still stands for what it did at first.
// A role can be taken away, and a revoked secret can be given to another tenant's token.
func (w *watcher) checkCredential() *failure {
	now, f := w.server.identify(w.origin.request)
	if was := w.origin.identity; f == nil && (now.Tenant != was.Tenant || now.Role < was.Role) {
		return fail(connect.CodeUnauthenticated, "CREDENTIAL_REFUSED", "the credential has lost the tenant or role that it had when the watch began; watch again")
	}
	return f
}

// deliver sends changes, a message for each revision, and moves on to upTo.
func (w *watcher) deliver(changes []fsm.Change, upTo uint64) error {
	if w.lastSent.IsZero() {
		if err := w.send(w.position, nil); err != nil {
			return err
		}
	}
	for len(changes) > 0 {
		count := 1
		for count < len(changes) && changes[count].Revision == changes[0].Revision {
			count++
		}
		if err := w.sendRevision(changes[:count]); err != nil {
			return err
		}
		changes = changes[count:]
	}
	if w.position = upTo; time.Since(w.lastSent) >= progressInterval {
		return w.send(upTo, nil)
	}
	return nil
}

// sendRevision counts a large message against the caller before it is made, since many may watch the same.
func (w *watcher) sendRevision(changes []fsm.Change) error {
	size := 0
	for _, change := range changes {
		size += encodedPerByte * change.Bytes()
	}
	if size > smallReplyBytes {
		ticket := w.origin.limiter.Open(w.origin.party)
		defer ticket.Close()
		if exceeded := ticket.Take(limit.Bytes, size); exceeded != nil {
			return overloaded(exceeded)
		}
	}
	events := make([]*allotv1.Event, len(changes))
	for i, change := range changes {
		events[i] = w.formatEvent(change)
	}
	return w.send(changes[0].Revision, events)
}

func (w *watcher) send(revision uint64, events []*allotv1.Event) error {
	w.lastSent = time.Now()
	return w.stream(&allotv1.WatchResponse{Header: w.server.header(revision, w.server.node.Stale()), Events: events})
}

func (c *call) formatEvent(change fsm.Change) *allotv1.Event {
	event := &allotv1.Event{Type: eventTypes[change.Type], Time: formatTime(change.Wall), ChangedBy: change.Actor}
	switch subject := change.Subject.(type) {
	case *fsm.Allocation:
		event.Subject = &allotv1.Event_Allocation{Allocation: c.formatAllocation(subject, change.Link)}
	case *fsm.Claim:
		event.Subject = &allotv1.Event_Claim{Claim: c.formatClaim(fsm.ClaimStatus{Claim: subject})}
	case *fsm.Reservation:
		event.Subject = &allotv1.Event_Reservation{Reservation: c.formatReservation(fsm.Pinned{Reservation: subject, Subnet: change.Link.Subnet})}
	case *fsm.SubnetStatus:
		event.Subject = &allotv1.Event_Subnet{Subnet: c.formatSubnet(subject.Subnet, subject.Block)}
	}
	return event
}

// await runs a wait that ends early when the time is up, the caller has gone or the server is stopping.
func (s *Server) await(ctx context.Context, most time.Duration, wait func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	wait(ctx)
}
