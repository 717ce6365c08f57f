package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm/record"
)

type Action string

// The actions on a member. Each succeeds at once if there is nothing left to do.
const (
	// Remove takes a member out for good.
	Remove Action = "remove"
	// Admit lets the certificate of a removed member join again.
	Admit Action = "admit"
	// Promote gives a demoted member its vote back.
	Promote Action = "promote"
	// Demote takes a member's vote away until it is promoted.
	Demote Action = "demote"
	// Transfer makes a voter the leader.
	Transfer Action = "transfer"

	actionCheckpoint Action = "mark" // see verify.go
)

const (
	ReasonNoSuchMember = "MEMBER_NOT_FOUND"
	ReasonQuorum       = "WOULD_LOSE_QUORUM"
	ReasonUnfit        = "MEMBER_UNFIT"
)

// RefusalError is the leader's answer to an action that it will not take.
type RefusalError struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (r *RefusalError) Error() string { return r.Message }

func refuse(reason, format string, args ...any) *RefusalError {
	return &RefusalError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

type adminRequest struct {
	Action Action `json:"action"`
	// Member is a name or an id.
	Member string `json:"member,omitempty"`
	// Avoid is for a transfer to no member in particular: it is done unless this one leads.
	Avoid  raft.ServerID `json:"avoid,omitempty"`
	Token  *fenceToken   `json:"permit,omitempty"`
	Origin record.Origin `json:"origin,omitzero"`
}

type adminReply struct {
	Refusal *RefusalError `json:"refusal,omitempty"`
	// Retry says what went wrong, if the request is worth repeating.
	Retry string `json:"obstacle,omitempty"`
	// Member is the id of whom it concerned.
	Member raft.ServerID `json:"member,omitempty"`
	// Index is the entry of a checkpoint, or one by which any other request was complete.
	Index uint64 `json:"index,omitempty"`
}

type pendingRequest struct {
	adminRequest
	done chan<- adminReply
}

// Change has the leader act on a member, given by name or id, and returns that
// member. A Transfer to "" picks any fit voter. The error is a *RefusalError or an
// *UnavailableError. After the latter, the action has taken effect or never will, and
// Status says which once ReadLinearizable has succeeded. Only a Transfer that has begun may still end later.
func (n *Node) Change(ctx context.Context, action Action, member string) (Member, error) {
	req := adminRequest{Action: action, Member: member}
	req.Origin, _ = ctx.Value(originKey{}).(record.Origin)
	if c := n.consensus.Load(); c != nil {
		// Ids make a repeat harmless: by then the name may be another node's, or nobody's.
		if err := n.ReadLinearizable(ctx); err != nil {
			return Member{}, err
		}
		if action == Admit {
			// An older leader would not say why it cannot.
			if err := n.requireFormat(certificateFormat); errors.Is(err, ErrCommandRefused) {
				return Member{}, err
			}
		} else if server, ok := n.find(c, member); ok {
			req.Member = string(server.ID)
		}
		if _, leader := c.LeaderWithID(); member == "" {
			req.Avoid = leader
		}
	}
	reply, err := n.sendAdmin(ctx, req)
	if err != nil {
		return Member{}, err
	}
	n.awaitChange(ctx, reply)
	members := n.Status(ctx).Members
	if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == string(reply.Member) }); i >= 0 && action != Remove {
		return members[i], nil
	}
	return memberOf(n.describe(reply.Member)), nil
}

// awaitChange lets this node's status catch up with a request, unless it is the node that was
// removed. A read alone does not wait for Raft's configuration.
func (n *Node) awaitChange(ctx context.Context, reply adminReply) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	if n.ReadLinearizable(ctx) == nil {
		wait.Poll(ctx, func() bool { return n.consensus.Load().CommitIndex() >= reply.Index || n.Stale() })
	}
}

func (n *Node) find(c *raftfix.Consensus, nameOrID string) (raft.Server, bool) {
	for _, server := range c.Servers() {
		if string(server.ID) == nameOrID || n.nameOf(server.ID) == nameOrID {
			return server, true
		}
	}
	return raft.Server{}, false
}

// sendAdmin repeats a request, through changes of leader, until there is a final reply.
func (n *Node) sendAdmin(ctx context.Context, req adminRequest) (adminReply, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	for sent := false; ; {
		routeChanged := n.routeChanged.Next()
		r, err := n.currentRoute()
		var reply adminReply
		if err == nil && req.Action != actionCheckpoint {
			req.Token, err = n.getToken(ctx, r)
		}
		if err == nil {
			sent = true
			reply, err = ask(ctx, n, r.leader, wire.KindAdmin, n.serveAdmin, req)
		}
		switch {
		case err != nil:
		case reply.Refusal != nil:
			return reply, reply.Refusal
		case reply.Retry == "":
			return reply, nil
		default:
			err = errors.New(reply.Retry)
		}
		if n.awaitRetry(ctx, routeChanged, nil, err) != nil {
			if sent && req.Action != actionCheckpoint {
				<-ctx.Done() // A node that stops gives up early, while the token is still good.
			}
			return reply, &UnavailableError{MaybeApplied: sent, Cause: err}
		}
	}
}

// serveAdmin hands a request to the leader's membership goroutine.
func (n *Node) serveAdmin(ctx context.Context, req adminRequest) adminReply {
	l := n.leading()
	if l == nil {
		return adminReply{Retry: errNotLeader.Error()}
	}
	done := make(chan adminReply, 1)
	select {
	case l.requests <- pendingRequest{adminRequest: req, done: done}:
	case <-l.route.ctx.Done():
		return adminReply{Retry: errNotLeader.Error()}
	case <-ctx.Done():
		return adminReply{Retry: errNoAnswer.Error()}
	}
	select {
	case reply := <-done:
		return reply
	case <-ctx.Done():
		return adminReply{Retry: errNoAnswer.Error()}
	}
}

// A request whose sender has given up has taken effect by then, or never will:
//
//   - It carries a token from the leader, which runs out, by the leader's own clock, before the
//     sender's time does. Another term or another request also voids it.
//   - Linearizable reads wait for a request that is being committed. A later leader commits or
//     overwrites its entry before it serves a read. So no read misses a request that lands later.

var errRequestLate = errors.New("the order came too late, and was not carried out")

// fenceToken lets one request through the fence.
type fenceToken struct {
	Term uint64 `json:"term"`
	// Requests is how many the leader had taken in that term.
	Requests uint64 `json:"orders"`
	// Until counts from the start of the fence. The leader gives the present time, and the
	// sender adds what is left of its own once the token has arrived.
	Until time.Duration `json:"until"`
}

// fence guards the requests to one leader in one term.
type fence struct {
	term     uint64
	since    time.Time
	requests atomic.Uint64
	deciding atomic.Pointer[chan struct{}] // closed when the latest decision has been made
	// deadline is that of the request in hand, and only the membership goroutine touches it.
	deadline time.Time
}

func (f *fence) issue() *fenceToken {
	return &fenceToken{Term: f.term, Requests: f.requests.Load(), Until: time.Since(f.since)}
}

// take starts a request. One from a release that asks for no token is given the usual time.
func (f *fence) take(p *fenceToken, usual time.Duration) (inTime bool) {
	if p == nil {
		p = f.issue()
		p.Until += usual
	}
	f.deadline = f.since.Add(p.Until)
	return p.Term == f.term && !f.expired() && f.requests.CompareAndSwap(p.Requests, p.Requests+1)
}

func (f *fence) expired() bool { return !time.Now().Before(f.deadline) }

// decide runs the commits that give the request its effect, unless it is too late for them.
func (f *fence) decide(commit func() error) error {
	decided := make(chan struct{})
	defer close(decided)
	f.deciding.Store(&decided) // first, so that a read after the deadline sees it
	if f.expired() {
		return errRequestLate
	}
	return commit()
}

// awaitDecision returns once no request is being committed, or false if ctx ends first.
func (f *fence) awaitDecision(ctx context.Context) bool {
	decided := f.deciding.Load()
	return decided == nil || wait.For(ctx, *decided)
}

// getToken returns one that ends no later than ctx, or nil from a leader that issues none.
func (n *Node) getToken(ctx context.Context, r *route) (*fenceToken, error) {
	status, err := ask(ctx, n, r.leader, wire.KindStatus, n.ownStatus, struct{}{})
	if err != nil || status.Token == nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	status.Token.Until += time.Until(deadline)
	return status.Token, nil
}

// transferInTime is transferLead for a request, which must not begin after its deadline.
func (m *membership) transferInTime(successor raft.ServerID) error {
	ctx, cancel := context.WithDeadline(m.route.ctx, m.fence.deadline)
	defer cancel()
	return m.transferLead(ctx, successor)
}
