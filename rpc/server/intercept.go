package server

import (
	"context"
	"net/http"
	"path"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// clusterIDHeader lets a caller pin the cluster that it means to talk to.
const clusterIDHeader = "Allot-Cluster-Id"

// interceptor does what every call needs before and after its handler.
func (s *Server) interceptor() connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (_ connect.AnyResponse, err error) {
			began := time.Now()
			defer func() { s.metrics.ObserveCall(req.Spec().Procedure, err, time.Since(began)) }()
			isWrite := req.Spec().IdempotencyLevel != connect.IdempotencyNoSideEffects
			if f := s.admit(req.Header(), req.Any()); f != nil {
				return nil, s.wireError(f, isWrite)
			}
			response, err := next(ctx, req)
			if err != nil {
				return nil, s.wireError(err, isWrite)
			}
			if isWrite {
				s.audit(ctx, req)
			}
			return response, nil
		}
	}
}

// audit logs who changed the plan, the tokens or the cluster. A record says who changed it
// last, but a deleted one cannot. Allocations have their history.
func (s *Server) audit(ctx context.Context, req connect.AnyRequest) {
	trial, _ := req.Any().(interface{ GetDryRun() bool })
	if rules[req.Spec().Procedure].role < fsm.TenantAdmin || trial != nil && trial.GetDryRun() {
		return
	}
	c := s.begin(ctx, req.Any())
	attrs := []any{"call", path.Base(req.Spec().Procedure), "actor", c.origin.identity.Subject, "tenant", c.scope.Tenant, "space", c.scope.Space}
	if message, ok := req.Any().(proto.Message); ok && message.ProtoReflect().Descriptor().Fields().Len() > 0 {
		// A request has the name, or has first the resource that does.
		m := message.ProtoReflect()
		if first := m.Descriptor().Fields().Get(0); first.Message() != nil && !first.IsList() {
			message = m.Get(first).Message().Interface()
		}
		if named, ok := message.(interface{ GetName() string }); ok {
			attrs = append(attrs, "name", named.GetName())
		}
	}
	s.log.Info("changed", attrs...)
}

func (s *Server) admit(header http.Header, request any) *failure {
	switch pinned, id := header.Get(clusterIDHeader), s.node.ClusterID(); {
	case pinned == "" || pinned == id:
	case id == "":
		return s.notInitialized()
	default:
		return fail(connect.CodeFailedPrecondition, "WRONG_CLUSTER",
			"node %s belongs to cluster %s, not %.64q; check the endpoints and the pinned id", s.node.Name(), id, pinned)
	}
	if batch, ok := request.(*allotv1.BatchRequest); ok {
		return checkKnown(batch.ProtoReflect()) // Each operation answers for itself.
	}
	if message, ok := request.(proto.Message); ok {
		return checkDecoded(message.ProtoReflect())
	}
	return nil
}

func (s *Server) notInitialized() *failure {
	return fail(connect.CodeUnavailable, "NOT_INITIALIZED",
		"node %s is not in a cluster yet; let it join one, or run `allot cluster init` once to found one", s.node.Name())
}
