package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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
				return nil, s.wireError(ctx, f, isWrite)
			}
			response, err := next(ctx, req)
			if err != nil {
				return nil, s.wireError(ctx, err, isWrite)
			}
			if isWrite {
				s.audit(ctx, req)
			}
			if reply, ok := response.Any().(proto.Message); ok {
				if f := holdReply(originOf(ctx).ticket, reply); f != nil {
					return nil, s.wireError(ctx, f, isWrite)
				}
			}
			return response, nil
		}
	}
}

// admit refuses a request that is meant for another cluster, or that did not decode in full.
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
		return cmp.Or(checkDecoded(message.ProtoReflect()), checkOneSpace(message))
	}
	return nil
}

// checkOneSpace refuses a resource that names another space than the one in which its request acts.
func checkOneSpace(request proto.Message) *failure {
	type inSpace interface{ GetSpace() string }
	outer, ok := request.(inSpace)
	if !ok {
		return nil
	}
	resource, field := resourceOf(request)
	space := cmp.Or(outer.GetSpace(), fsm.Default)
	if inner, ok := resource.(inSpace); ok && cmp.Or(inner.GetSpace(), space) != space {
		return invalid(field+".space", "is %.64q, but the request acts in space %.64q; set the request's own space", inner.GetSpace(), space)
	}
	return nil
}

// resourceOf returns the resource that a request carries, with the name of its field, or nil.
func resourceOf(request proto.Message) (resource proto.Message, field string) {
	message := request.ProtoReflect()
	first := message.Descriptor().Fields().ByNumber(1)
	if first == nil || first.Message() == nil || first.Cardinality() == protoreflect.Repeated {
		return nil, ""
	}
	return message.Get(first).Message().Interface(), first.JSONName()
}

func (s *Server) notInitialized() *failure {
	return fail(connect.CodeUnavailable, "NOT_INITIALIZED",
		"node %s is not in a cluster yet; let it join one, or run `allot cluster init` once to found one", s.node.Name())
}
