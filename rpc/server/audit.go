package server

import (
	"context"
	"path"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
)

// audit logs who changed the plan, the tokens or the cluster. A record says who changed it
// last, but a deleted one cannot. Allocations have their history.
func (s *Server) audit(ctx context.Context, req connect.AnyRequest) {
	trial, _ := req.Any().(interface{ GetDryRun() bool })
	if rules[req.Spec().Procedure].role < fsm.TenantAdmin || trial != nil && trial.GetDryRun() {
		return
	}
	c := s.begin(ctx, req.Any())
	attrs := []any{"call", path.Base(req.Spec().Procedure), "actor", c.origin.identity.Subject, "tenant", c.scope.Tenant, "space", c.scope.Space}
	if message, ok := req.Any().(proto.Message); ok {
		if resource, _ := resourceOf(message); resource != nil {
			message = resource
		}
		if named, ok := message.(interface{ GetName() string }); ok {
			attrs = append(attrs, "name", named.GetName())
		}
	}
	s.log.Info("changed", attrs...)
}
