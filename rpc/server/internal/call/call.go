// Package call carries one request from its handler to the node and back. A [Call] knows who asks, and in which tenant and
// space. The handler parses with it, and then reads this node's state (read.go) or proposes a command (write.go). Freshness,
// revoked tokens, deferred commands and waits for drivers are dealt with here, so that no handler repeats them.
package call

import (
	"cmp"
	"context"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/limit"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// Call is one request being served. The handler parses with it, then calls one
// of Write, View and Scan, which first report any parsing error.
type Call struct {
	convert.Parser
	convert.Formatter
	Backend *Backend
	Origin  *Origin
	// Header is set once the call has been carried out.
	Header  *pb.ResponseHeader
	comment string
	// inSpace says that it reads in its scope's space, which is otherwise only a stand-in.
	inSpace bool
	// client is as in [command.Caller].
	client string
	// lastID is the request id of the last command that was encoded.
	lastID string
	// batch is nil unless the call is an operation of one.
	batch *batch
	// dryRun is nil unless the call's writes are only tried.
	dryRun *dryRun
}

// Begin reads the request's tenant and space, where it has such fields. The credential
// decides the tenant; a cluster admin who names another gets exactly that tenant's view.
func (b *Backend) Begin(ctx context.Context, req any) *Call {
	o := OriginOf(ctx)
	c := &Call{Backend: b, Origin: o}
	c.Scope = query.Scope{Tenant: o.Identity.Tenant, Space: record.Default, Limits: o.Identity.Limits}
	if o.Step != nil {
		o.Step.inherit(c, req)
	}
	c.EnterScope(req)
	return c
}

// EnterScope overrides the call's tenant, space and comment with those that req names.
func (c *Call) EnterScope(req any) {
	own := c.Origin.Identity.Tenant
	if req, ok := req.(interface{ GetTenant() string }); ok {
		c.Scope.Tenant = c.NameOr("tenant", req.GetTenant(), c.Scope.Tenant)
	}
	if req, ok := req.(interface{ GetSpace() string }); ok {
		c.Scope.Space, c.inSpace = c.NameOr("space", req.GetSpace(), c.Scope.Space), true
	}
	if req, ok := req.(interface{ GetComment() string }); ok && req.GetComment() != "" {
		c.comment = c.Paragraph("comment", req.GetComment(), convert.MaxCommentBytes)
	}
	if c.Scope.Tenant != own {
		c.RequireRole(record.ClusterAdmin, "naming another tenant")
	}
	c.Scope.Admin = c.Scope.Tenant == own && c.IsClusterAdmin()
}

// LeaveSpace is for a call that is not confined to the space that its request names.
func (c *Call) LeaveSpace() { c.Scope.Space, c.inSpace = record.Default, false }

// IsClusterAdmin is also true of one who acts as another tenant.
func (c *Call) IsClusterAdmin() bool { return c.Origin.Identity.Role == record.ClusterAdmin }

// RequireRole fails the call unless the caller has a role.
func (c *Call) RequireRole(role record.Role, what string) {
	c.Err = cmp.Or(c.Err, c.Origin.CheckRole(role, what))
}

// AllTenants checks that the caller may set that field.
func (c *Call) AllTenants(asked bool) bool {
	if asked && !c.Scope.Admin && c.Err == nil {
		c.Err = apierr.New(connect.CodePermissionDenied, record.ReasonAdminOnly,
			"allTenants is for a cluster admin who names no other tenant")
	}
	return asked
}

// Ready returns the first error of parsing, or else that of a node without a cluster.
func (c *Call) Ready() error {
	if f := cmp.Or(c.Err, c.Backend.RequireCluster()); f != nil {
		return f
	}
	return nil
}

// ReserveReply fails the call unless the node has room for a reply of that many items.
func (c *Call) ReserveReply(items int) {
	if items > 1 && c.Err == nil && !c.Origin.Step.answered() {
		c.Err = c.Origin.Take(limit.Bytes, items*bytesPerItem)
	}
}

// Page reads the paging fields of a request for the named list, and makes room for the reply.
func (c *Call) Page(list string, req convert.PageRequest) convert.Page {
	pg := c.ParsePage(list, req)
	c.ReserveReply(pg.Size)
	return pg
}

// SetHeader sets the header. In a batch it leaves out what the batch's own header says.
func (c *Call) SetHeader(revision uint64, stale bool) {
	if c.batch != nil {
		c.Header = &pb.ResponseHeader{Revision: revision, Stale: stale}
	} else {
		c.Header = c.Backend.Header(revision, stale)
	}
}

// CheckToken refuses a token that this node knows to be revoked.
func (c *Call) CheckToken() error {
	var refusal *record.Error
	if c.Backend.Machine.View(func(now *query.State) { refusal = now.CheckToken(c.Origin.Identity.Token) }); refusal != nil {
		return apierr.Refused(refusal, nil)
	}
	return nil
}

// Backend is what the calls to one node share.
type Backend struct {
	Node    *cluster.Node
	Machine *fsm.Machine
	Drivers *driver.Worker
	// deferred has the calls that wait to send deferred commands again.
	deferred TenantLocks
}

// RequireCluster refuses a call to a node that belongs to no cluster.
func (b *Backend) RequireCluster() *apierr.Error {
	if b.Node.ClusterID() != "" {
		return nil
	}
	return apierr.New(connect.CodeUnavailable, record.ReasonNotInitialized,
		"node %s is not in a cluster yet; let it join one, or run `allot cluster init` once to found one", b.Node.Name())
}

func (b *Backend) Header(revision uint64, stale bool) *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: b.Node.ClusterID(), Revision: revision, Node: b.Node.Name(), Stale: stale}
}

// WriteHeader is the header for a change that is no command of the state machine.
func (b *Backend) WriteHeader() *pb.ResponseHeader { return b.Header(b.Machine.Revision(), false) }

// CurrentHeader describes the node's state. It has no revision while that may be lower than
// one that the node gave before it started.
func (b *Backend) CurrentHeader() *pb.ResponseHeader {
	if !b.Node.HasCaughtUp() {
		return b.Header(0, true)
	}
	return b.Header(b.Machine.Revision(), b.Node.Stale())
}

// ConfirmToken catches up with the leader, and refuses a token that was revoked by then. It is
// for what passes neither Apply nor a read, which both check for themselves.
func (b *Backend) ConfirmToken(ctx context.Context) error {
	if err := b.Node.ReadLinearizable(ctx); err != nil {
		return err
	}
	return b.Begin(ctx, nil).CheckToken()
}
