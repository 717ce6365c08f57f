package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// Action is something that an operator has the leader do.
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

	actionMark Action = "mark" // see verify.go
)

// The reasons of a [RefusalError].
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

type order struct {
	Action Action `json:"action"`
	// Member is a name or an id.
	Member string `json:"member,omitempty"`
	// Avoid is for a transfer to no member in particular: it is done unless this one leads.
	Avoid  string  `json:"avoid,omitempty"`
	Permit *permit `json:"permit,omitempty"`
}

type verdict struct {
	Refusal *RefusalError `json:"refusal,omitempty"`
	// Obstacle is set if the order is worth repeating.
	Obstacle string `json:"obstacle,omitempty"`
	// Member is the id of whom it concerned.
	Member string `json:"member,omitempty"`
	// Index is the entry of a mark, or one by which any other order was complete.
	Index uint64 `json:"index,omitempty"`
}

type pendingOrder struct {
	order
	reply func(verdict)
}

// Change has the leader act on a member, given by name or id, and returns that
// member. A Transfer to "" picks any fit voter. The error is a *RefusalError or an
// *UnavailableError. After the latter, the action has taken effect or never will, and
// Status says which once ReadLinearizable has succeeded. Only a Transfer that has begun may still end later.
func (n *Node) Change(ctx context.Context, action Action, member string) (Member, error) {
	o := order{Action: action, Member: member}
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
			o.Member = string(server.ID)
		}
		if _, leader := c.LeaderWithID(); member == "" {
			o.Avoid = string(leader)
		}
	}
	v, err := n.order(ctx, o)
	if err != nil {
		return Member{}, err
	}
	n.awaitVerdict(ctx, v)
	members := n.Status(ctx).Members
	if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == v.Member }); i >= 0 && action != Remove {
		return members[i], nil
	}
	return n.describe(v.Member).member(), nil
}

// awaitVerdict lets this node's status catch up with an order, unless it is the node that was
// removed. A read alone does not wait for Raft's configuration.
func (n *Node) awaitVerdict(ctx context.Context, v verdict) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	if n.ReadLinearizable(ctx) == nil {
		poll(ctx, func() bool { return n.consensus.Load().CommitIndex() >= v.Index || n.Stale() })
	}
}

func (n *Node) find(c *consensus, nameOrID string) (raft.Server, bool) {
	for _, server := range c.servers() {
		if string(server.ID) == nameOrID || n.nameOf(string(server.ID)) == nameOrID {
			return server, true
		}
	}
	return raft.Server{}, false
}

// order repeats an order, through changes of leader, until there is a verdict.
func (n *Node) order(ctx context.Context, o order) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	for sent := false; ; {
		routeChanged := n.routeChanged.next()
		r, err := n.currentRoute()
		var v verdict
		if err == nil && o.Action != actionMark {
			o.Permit, err = n.getPermit(ctx, r)
		}
		if err == nil {
			sent = true
			v, err = n.sendOrder(ctx, r, o)
		}
		switch {
		case err != nil:
		case v.Refusal != nil:
			return v, v.Refusal
		case v.Obstacle == "":
			return v, nil
		default:
			err = errors.New(v.Obstacle)
		}
		if n.awaitRetry(ctx, routeChanged, nil, err) != nil {
			if sent && o.Action != actionMark {
				<-ctx.Done() // A node that stops gives up early, while the permit is still good.
			}
			return v, &UnavailableError{MaybeApplied: sent, Cause: err}
		}
	}
}

func (n *Node) sendOrder(ctx context.Context, r *route, o order) (v verdict, err error) {
	if !r.local {
		err = n.ask(ctx, r.leader, kindOrder, o, &v)
		return v, err
	}
	return n.obey(ctx, o), nil
}

// obey hands an order to the leader's membership goroutine.
func (n *Node) obey(ctx context.Context, o order) verdict {
	r := n.route.Load()
	if r == nil || !r.local {
		return verdict{Obstacle: errNotLeader.Error()}
	}
	done := make(chan verdict, 1)
	select {
	case r.orders <- pendingOrder{order: o, reply: func(v verdict) { done <- v }}:
	case <-r.ctx.Done():
		return verdict{Obstacle: errNotLeader.Error()}
	case <-ctx.Done():
		return verdict{Obstacle: errNoAnswer.Error()}
	}
	select {
	case v := <-done:
		return v
	case <-ctx.Done():
		return verdict{Obstacle: errNoAnswer.Error()}
	}
}
