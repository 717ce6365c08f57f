package server

import (
	"cmp"
	"context"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// progressInterval is the longest that a watch stays silent.
const progressInterval = 2 * time.Second

var eventKinds = map[pb.EventKind]query.Kinds{
	pb.EventKind_EVENT_KIND_ALLOCATION:  query.Allocations,
	pb.EventKind_EVENT_KIND_CLAIM:       query.Claims,
	pb.EventKind_EVENT_KIND_RESERVATION: query.Reservations,
	pb.EventKind_EVENT_KIND_SUBNET:      query.Subnets,
}

var eventTypes = map[record.ChangeType]pb.EventType{
	record.Created:  pb.EventType_EVENT_TYPE_CREATED,
	record.Updated:  pb.EventType_EVENT_TYPE_UPDATED,
	record.Renewed:  pb.EventType_EVENT_TYPE_RENEWED,
	record.Deleted:  pb.EventType_EVENT_TYPE_DELETED,
	record.Expired:  pb.EventType_EVENT_TYPE_EXPIRED,
	record.Admitted: pb.EventType_EVENT_TYPE_ADMITTED,
}

// watcher reads the node's latest events, or else its change log, at its caller's pace, so Apply never waits for it.
type watcher struct {
	*call.Call
	server   *Server
	filter   query.WatchFilter
	position uint64
	stream   func(*pb.WatchResponse) error
	lastSent time.Time
	// logRead is how far it has read the change log, and behind says that it stopped before the end.
	logRead changelog.Position
	behind  bool
	// logCall is the call in the tenant's default space, which no rename can take away.
	logCall *call.Call
	// names is nil until one of the request's has changed.
	names *pb.WatchNames
}

func (s handlers) Watch(ctx context.Context, req *pb.WatchRequest, stream *connect.ServerStream[pb.WatchResponse]) error {
	return serveStream(ctx, s.Server, req, stream, s.watch)
}

func (s handlers) watch(ctx context.Context, req *pb.WatchRequest, send func(*pb.WatchResponse) error) error {
	c := s.Begin(ctx, req)
	w := &watcher{Call: c, server: s.Server, stream: send, filter: query.WatchFilter{
		WatchNames: query.WatchNames{
			Space: c.Scope.Space, Subnet: c.Ref("subnet", req.GetSubnet()), Network: c.Name("network", req.GetNetwork()),
			Host: c.HostName("host", req.GetHost()),
		},
		Owner: c.Text("owner", req.GetOwner()), Labels: c.Labels("labels", req.GetLabels()), AllTenants: c.AllTenants(req.GetAllTenants()),
	}}
	for _, kind := range req.GetKinds() {
		if other := otherKinds[kind]; other != "" {
			w.addOtherKind(other)
			continue
		}
		c.Check(eventKinds[kind] != 0, "kinds", "%s is no kind; use one such as EVENT_KIND_ALLOCATION", kind)
		w.filter.Kinds |= eventKinds[kind]
	}
	w.logCall = new(*c)
	w.logCall.LeaveSpace()
	space, err := w.begin(ctx, req.AfterRevision)
	if err != nil {
		return err
	}
	return w.run(ctx, space)
}

// begin sets the position, and returns the id of the space.
func (w *watcher) begin(ctx context.Context, after *uint64) (space record.SpaceID, err error) {
	if after == nil {
		w.logRead = w.Backend.Node.Changes().End()
		err = w.View(ctx, new(pb.LookupRequest), func(v *query.View) *record.Error {
			w.position, space = v.Revision(), v.SpaceID
			return w.filter.Check(v)
		})
		return space, err
	}
	// What the filter names may be gone, and that is among the changes to come.
	w.position = *after
	asked := w.filter.WatchNames
	err = w.logCall.View(ctx, &pb.LookupRequest{MinRevision: *after}, func(v *query.View) *record.Error {
		if asked.Space == record.Default {
			return v.CheckSpace()
		}
		return nil
	})
	if err != nil || asked == (query.WatchNames{Space: record.Default}) || asked == (query.WatchNames{Space: record.Public}) {
		return 0, err
	}
	if space, err = w.findNames(ctx); w.filter.WatchNames != asked {
		w.tellNames(w.filter.WatchNames)
	}
	return space, err
}

// run ends only with an error.
func (w *watcher) run(ctx context.Context, space record.SpaceID) error {
	s := w.server
	subscription := s.calls.Machine.Subscribe(w.Scope, space, &w.filter)
	defer subscription.Close()
	for {
		changes, upTo, err := w.read(ctx, subscription)
		// After the changes were read, so that none from after a revocation is sent.
		if f := w.checkCredential(); f != nil {
			return f
		}
		if err != nil && len(changes) == 0 {
			return err
		}
		if err != nil {
			upTo = changes[len(changes)-1].Revision
		}
		if err := cmp.Or(w.deliver(changes, upTo), err); err != nil {
			return err
		}
		s.await(ctx, progressInterval-time.Since(w.lastSent), func(ctx context.Context) {
			if w.filter.OtherKinds != nil {
				w.awaitLog(ctx)
			} else {
				subscription.AwaitChange(ctx, w.position)
			}
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case s.stopping.Err() != nil:
			return apierr.New(connect.CodeUnavailable, record.ReasonShuttingDown,
				"node %s is stopping; resume after revision %d on another", s.calls.Node.Name(), w.position)
		}
	}
}

// read returns the next events, and the revision up to which none is left out. Events beside an error are the last before it.
func (w *watcher) read(ctx context.Context, subscription *fsm.Subscription) ([]query.Event, uint64, error) {
	if w.filter.OtherKinds == nil {
		changes, upTo, refusal := subscription.Changes(w.position)
		if refusal == nil {
			return changes, upTo, nil
		}
		if refusal.Reason != record.ReasonWatchTooOld || len(changes) > 0 {
			return changes, 0, apierr.Refused(refusal, nil)
		}
	}
	return w.readLog(ctx, subscription)
}

// checkCredential ends the watch unless its credential still stands for what it did at first.
// A role can be taken away, and a revoked secret can be given to another tenant's token.
func (w *watcher) checkCredential() *apierr.Error {
	now, f := w.server.identify(w.Origin.Request)
	if was := w.Origin.Identity; f == nil && (now.Tenant != was.Tenant || now.Role < was.Role || now.Limits.Key() != was.Limits.Key()) {
		return apierr.New(connect.CodeUnauthenticated, record.ReasonCredentialRefused,
			"the credential has lost the tenant, role or scope that it had when the watch began; watch again")
	}
	return f
}

// deliver sends changes, a message for each revision and for each member's, and moves on to upTo.
func (w *watcher) deliver(changes []query.Event, upTo uint64) error {
	if w.lastSent.IsZero() {
		if err := w.send(w.position, new(pb.WatchResponse)); err != nil {
			return err
		}
	}
	for len(changes) > 0 {
		count := 1
		for count < len(changes) && changes[count].Revision == changes[0].Revision && !ofMember(changes[count]) {
			count++
		}
		if err := w.sendRevision(changes[:count]); err != nil {
			return err
		}
		changes = changes[count:]
	}
	if w.position = upTo; time.Since(w.lastSent) >= progressInterval {
		return w.send(upTo, new(pb.WatchResponse))
	}
	return nil
}

func ofMember(e query.Event) bool {
	o, ok := e.Subject.(*query.Other)
	return ok && query.KindOf(o.Record) == "member"
}

// sendRevision counts a large message against the caller before it is made, since many may watch the same.
func (w *watcher) sendRevision(changes []query.Event) error {
	size := 0
	for _, change := range changes {
		size += call.EncodedPerByte * change.Bytes()
	}
	if size > call.SmallReplyBytes {
		ticket := w.Origin.Limiter.Open(w.Origin.Party)
		defer ticket.Close()
		if exceeded := ticket.Take(limit.Bytes, size); exceeded != nil {
			return apierr.Overloaded(exceeded)
		}
	}
	message := &pb.WatchResponse{Events: make([]*pb.Event, 0, len(changes))}
	for _, change := range changes {
		if r, ok := change.Subject.(*query.Renamed); ok {
			w.noteRename(message, r)
		} else {
			message.Events = append(message.Events, formatEvent(w.Call, change))
		}
	}
	return w.send(changes[0].Revision, message)
}

func (w *watcher) send(revision uint64, message *pb.WatchResponse) error {
	w.lastSent = time.Now()
	message.Header, message.Names = w.Backend.Header(revision, w.Backend.Node.Stale()), w.names
	return w.stream(message)
}

func formatEvent(c *call.Call, change query.Event) *pb.Event {
	event := &pb.Event{Type: eventTypes[change.Type], Time: convert.FormatTime(change.Wall), ChangedBy: change.Actor}
	switch subject := change.Subject.(type) {
	case *record.Allocation:
		event.Subject = &pb.Event_Allocation{Allocation: c.FormatAllocation(subject, change.Subnet)}
	case *record.Claim:
		event.Subject = &pb.Event_Claim{Claim: c.FormatClaim(record.ClaimStatus{Claim: subject})}
	case *record.Reservation:
		event.Subject = &pb.Event_Reservation{
			Reservation: c.FormatReservation(record.ReservationStatus{Reservation: subject, Subnet: change.Subnet.Name}),
		}
	case *query.SubnetStatus:
		event.Subject = &pb.Event_Subnet{Subnet: c.FormatSubnet(subject.Subnet, subject.Block)}
	case *query.Other:
		convert.SetOtherSubject(event, subject)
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
