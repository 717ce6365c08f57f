package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// clusterIDHeader lets a caller pin the cluster that it means to talk to.
const clusterIDHeader = "Allot-Cluster-Id"

// interceptor does what every call needs before and after its handler.
func (s *Server) interceptor() connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (_ connect.AnyResponse, err error) {
			began := time.Now()
			defer func() { s.metrics.ObserveCall(req.Spec().Procedure, err, time.Since(began)) }()
			rule := rules[req.Spec().Procedure]
			request, _ := req.Any().(proto.Message)
			resource := rule.resourceIn(request)
			if f := cmp.Or(s.validate(req.Header(), request), rule.checkOneSpace(request, resource, record.Default)); f != nil {
				return nil, s.wireError(ctx, f, rule.write)
			}
			response, err := next(ctx, req)
			if err != nil {
				return nil, s.wireError(ctx, err, rule.write)
			}
			if rule.write && rule.role >= record.TenantAdmin && !call.IsDryRun(request) {
				s.audit(s.calls.Begin(ctx, request), req.Spec().Procedure, resource)
			}
			if reply, ok := response.Any().(proto.Message); ok {
				if f := call.OriginOf(ctx).ChargeReply(reply); f != nil {
					return nil, s.wireError(ctx, f, rule.write)
				}
			}
			return response, nil
		}
	}
}

// validate refuses a request that is meant for another cluster, or that did not decode in full.
func (s *Server) validate(header http.Header, request proto.Message) *apierr.Error {
	if pinned, id := header.Get(clusterIDHeader), s.calls.Node.ClusterID(); pinned != "" && pinned != id {
		return cmp.Or(s.calls.RequireCluster(), apierr.New(connect.CodeFailedPrecondition, record.ReasonWrongCluster,
			"node %s belongs to cluster %s, not %.64q; check the endpoints and the pinned id", s.calls.Node.Name(), id, pinned))
	}
	if _, ok := request.(operationList); ok {
		return checkKnown(request.ProtoReflect()) // Each operation answers for itself.
	}
	return checkDecoded(request.ProtoReflect())
}

// checkOneSpace refuses a resource that names another space than the one in which its request acts.
func (r rule) checkOneSpace(request, resource proto.Message, defaultSpace string) *apierr.Error {
	type inSpace interface{ GetSpace() string }
	outer, ok := request.(inSpace)
	if !ok {
		return nil
	}
	space := cmp.Or(outer.GetSpace(), defaultSpace)
	if inner, ok := resource.(inSpace); ok && cmp.Or(inner.GetSpace(), space) != space {
		return apierr.Invalid(r.resource.JSONName()+".space",
			"is %.64q, but the request acts in space %.64q; set the request's own space", inner.GetSpace(), space)
	}
	return nil
}

// audit logs who changed the plan, the tokens or the cluster. A record says who changed it
// last, but a deleted one cannot. Allocations have their history.
func (s *Server) audit(c *call.Call, procedure string, resource proto.Message) {
	attrs := []any{"call", path.Base(procedure), "actor", c.Origin.Identity.Subject, "tenant", c.Scope.Tenant, "space", c.Scope.Space}
	if resource, ok := resource.(interface{ GetName() string }); ok {
		attrs = append(attrs, "name", resource.GetName())
	}
	s.log.Info("changed", attrs...)
}

// wireError turns any error into what the caller gets. ctx is the call's.
func (s *Server) wireError(ctx context.Context, err error, isWrite bool) *connect.Error {
	f, detail := s.describe(ctx, err, isWrite)
	wire := connect.NewError(f.Code, errors.New(f.Text()))
	if packed, err := connect.NewErrorDetail(detail); err == nil {
		wire.AddDetail(packed)
	}
	return wire
}

func (s *Server) describe(ctx context.Context, err error, isWrite bool) (*apierr.Error, *pb.ErrorDetail) {
	f := apierr.BlameCaller(ctx, apierr.Classify(err))
	if f.Code == connect.CodeInternal {
		s.log.Error("call failed", "error", err)
	}
	detail := &pb.ErrorDetail{Reason: f.Reason, Header: f.Header, Step: f.Step, Explanation: convert.FormatExplanation(f.Explanation)}
	if detail.Header == nil {
		detail.Header = s.calls.CurrentHeader()
	}
	switch {
	case isWrite && f.MaybeApplied:
		detail.Outcome = pb.WriteOutcome_WRITE_OUTCOME_UNKNOWN
	case isWrite:
		detail.Outcome = pb.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED
	}
	return f, detail
}
