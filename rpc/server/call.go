package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/limit"
)

// catchUpTimeout is how long a read waits for its minRevision.
const catchUpTimeout = time.Second

type writeRequest interface {
	GetRequestId() string
}

type freshnessRequest interface {
	GetConsistency() allotv1.Consistency
	GetMinRevision() uint64
}

// call is one request being served. The handler parses with it, then calls one
// of write, view and scan, which first report any parsing error.
type call struct {
	parser
	server *Server
	origin *origin
	scope  fsm.Scope
	// header is set once the call has been carried out.
	header *allotv1.ResponseHeader
	// batch is nil unless the call is an operation of one.
	batch *batch

	lastOptions struct {
		from      *fsm.Options
		formatted *allotv1.SubnetOptions
	}
}

// begin reads the request's tenant and space, where it has such fields. The credential
// decides the tenant; a cluster admin who names another gets exactly that tenant's view.
func (s *Server) begin(ctx context.Context, req any) *call {
	o := originOf(ctx)
	c := &call{server: s, origin: o, scope: fsm.Scope{Tenant: o.identity.Tenant, Space: fsm.Default}}
	c.enterScope(req)
	return c
}

// enterScope overrides the call's tenant and space with those that req names.
func (c *call) enterScope(req any) {
	own := c.origin.identity.Tenant
	if req, ok := req.(interface{ GetTenant() string }); ok {
		c.scope.Tenant = c.nameOr("tenant", req.GetTenant(), c.scope.Tenant)
	}
	if req, ok := req.(interface{ GetSpace() string }); ok {
		c.scope.Space = c.nameOr("space", req.GetSpace(), c.scope.Space)
	}
	if c.scope.Tenant != own {
		c.needs(fsm.ClusterAdmin, "naming another tenant")
	}
	c.scope.Admin = c.scope.Tenant == own && c.origin.identity.Role == fsm.ClusterAdmin
}

// needs fails the call unless the caller has a role.
func (c *call) needs(role fsm.Role, what string) {
	c.failure = cmp.Or(c.failure, checkRole(&c.origin.identity, role, what))
}

// expect fails the call unless the node has room for a reply of that many items.
func (c *call) expect(items int) {
	if items > 1 && c.failure == nil {
		c.failure = c.origin.hold(limit.Bytes, items*bytesPerItem)
	}
}

// page also makes room for the reply.
func (c *call) page(list string, req pageRequest) page {
	pg := c.parser.page(list, req)
	c.expect(pg.size)
	return pg
}

func (s *Server) header(revision uint64, stale bool) *allotv1.ResponseHeader {
	return &allotv1.ResponseHeader{ClusterId: s.node.ClusterID(), Revision: revision, Node: s.node.Name(), Stale: stale}
}

// currentHeader describes the node's state. It has no revision while that may be lower than
// one that the node gave before it started.
func (s *Server) currentHeader() *allotv1.ResponseHeader {
	if !s.node.HasCaughtUp() {
		return s.header(0, true)
	}
	return s.header(s.machine.Revision(), s.node.Stale())
}

// stamp sets the header. In a batch it leaves out what the batch's own header says.
func (c *call) stamp(revision uint64, stale bool) {
	if c.batch != nil {
		c.header = &allotv1.ResponseHeader{Revision: revision, Stale: stale}
	} else {
		c.header = c.server.header(revision, stale)
	}
}

// write has the cluster commit and apply an operation.
func (c *call) write(ctx context.Context, req writeRequest, op fsm.Operation) (*fsm.Result, error) {
	command, err := c.command(req, op)
	if err != nil {
		return nil, err
	}
	run := c.commit
	if req, ok := req.(interface{ GetDryRun() bool }); ok && req.GetDryRun() {
		run = c.server.preview
	}
	return c.settle(run(ctx, command))
}

func (c *call) command(req writeRequest, op fsm.Operation) ([]byte, error) {
	caller := c.caller(req)
	if c.failure != nil {
		return nil, c.failure
	}
	if c.server.node.ClusterID() == "" {
		return nil, c.server.notInitialized()
	}
	return fsm.Command{Caller: caller, Operation: op}.Encode(), nil
}

func (c *call) caller(req writeRequest) fsm.Caller {
	caller := fsm.Caller{
		Scope: c.scope, Actor: c.origin.identity.Subject, Token: c.origin.identity.Token,
		RequestID: c.text("requestId", req.GetRequestId(), maxRequestIDBytes),
	}
	if caller.RequestID == "" {
		// Forwarding may send a command twice, so even this one needs an id.
		caller.RequestID = rand.Text()
	}
	return caller
}

// settle turns a refusal into an error.
func (c *call) settle(result *fsm.Result, err error) (*fsm.Result, error) {
	if err != nil {
		return nil, err
	}
	if c.stamp(result.Revision, false); result.Err != nil {
		return nil, refused(result.Err, c.header)
	}
	return result, nil
}

func (c *call) commit(ctx context.Context, command []byte) (*fsm.Result, error) {
	outcomes, err := c.propose(ctx, [][]byte{command})
	if err != nil {
		return nil, err
	}
	return c.server.conclude(ctx, outcomes[0], driverWait)
}

// conclude waits for any driver that a command needs.
func (s *Server) conclude(ctx context.Context, o outcome, wait time.Duration) (*fsm.Result, error) {
	if o.err != nil {
		return nil, o.err
	}
	return s.awaitDrivers(ctx, o.result, wait)
}

// preview tries a command on a copy of the state, as fresh as a linearizable read's.
func (s *Server) preview(ctx context.Context, command []byte) (*fsm.Result, error) {
	if err := s.confirmToken(ctx); err != nil {
		return nil, err
	}
	if err := s.node.RequireFormat(fsm.FormatOf(command)); err != nil {
		return nil, err
	}
	return s.machine.Preview(command, s.node.Format(), time.Now())
}

// confirmToken catches up with the leader, and refuses a token that was revoked by then. It is
// for what passes neither Apply nor a read, which both check for themselves.
func (s *Server) confirmToken(ctx context.Context) error {
	if err := s.node.ReadLinearizable(ctx); err != nil {
		return err
	}
	return s.begin(ctx, nil).checkStillValid()
}

// checkStillValid refuses a token that this node knows to be revoked.
func (c *call) checkStillValid() error {
	var refusal *fsm.Error
	if c.server.machine.View(func(now *fsm.State) { refusal = now.CheckToken(c.origin.identity.Token) }); refusal != nil {
		return refused(refusal, nil)
	}
	return nil
}

// view runs a query that touches only a few records.
func (c *call) view(ctx context.Context, req freshnessRequest, query func(*fsm.View) *fsm.Error) error {
	return c.read(ctx, req, c.server.machine.View, query)
}

// scan runs a query that may take long, on a frozen state.
func (c *call) scan(ctx context.Context, req freshnessRequest, query func(*fsm.View) *fsm.Error) error {
	return c.read(ctx, req, func(read func(*fsm.State)) { read(c.server.machine.Freeze()) }, query)
}

func (c *call) read(ctx context.Context, req freshnessRequest, open func(func(*fsm.State)), query func(*fsm.View) *fsm.Error) error {
	if c.failure != nil {
		return c.failure
	}
	catchUp := c.server.catchUp
	if c.batch != nil {
		catchUp = c.batch.catchUp
	}
	stale, err := catchUp(ctx, req)
	if err != nil {
		return err
	}
	var refusal *fsm.Error
	open(func(state *fsm.State) {
		c.stamp(state.Revision(), stale)
		if refusal = state.CheckToken(c.origin.identity.Token); refusal != nil {
			return
		}
		var view *fsm.View
		if view, refusal = state.In(c.scope); refusal == nil {
			refusal = query(view)
		}
	})
	if refusal != nil {
		return refused(refusal, c.header)
	}
	return nil
}

// catchUp waits until this node's state is as fresh as the request demands.
func (s *Server) catchUp(ctx context.Context, req freshnessRequest) (stale bool, err error) {
	if s.node.ClusterID() == "" {
		return false, s.notInitialized()
	}
	switch level := req.GetConsistency(); level {
	case allotv1.Consistency_CONSISTENCY_LINEARIZABLE:
		if err := s.node.ReadLinearizable(ctx); err != nil {
			return false, err
		}
		return false, s.awaitRevision(ctx, req.GetMinRevision())
	case allotv1.Consistency_CONSISTENCY_UNSPECIFIED, allotv1.Consistency_CONSISTENCY_LOCAL:
		if stale, err = s.node.ReadLocal(ctx); err != nil {
			return false, s.notCaughtUp()
		}
		return stale, s.awaitRevision(ctx, req.GetMinRevision())
	default:
		return false, invalid("consistency", "%d is no level; use CONSISTENCY_LOCAL or CONSISTENCY_LINEARIZABLE", level)
	}
}

func (s *Server) awaitRevision(ctx context.Context, revision uint64) error {
	if revision == 0 || s.machine.Revision() >= revision {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if s.machine.Await(ctx, func(state *fsm.State) bool { return state.Revision() >= revision }) != nil {
		return fail(connect.CodeUnavailable, "BEHIND", "node %s is at revision %d and has not reached minRevision %d; retry, or ask another node",
			s.node.Name(), s.machine.Revision(), revision)
	}
	return nil
}

func (s *Server) notCaughtUp() *failure {
	return fail(connect.CodeUnavailable, "NOT_CAUGHT_UP", "node %s has not caught up with its cluster since it started, so its answer could lack "+
		"what it had before; ask another node, or retry once a majority of the voters is running", s.node.Name())
}
