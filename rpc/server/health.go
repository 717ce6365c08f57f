package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
)

// unready says why this node should get no traffic, or "" if it should.
func (s *Server) unready() string {
	switch {
	case s.stopping.Err() != nil:
		return "shutting down"
	case s.calls.Node.ClusterID() == "":
		return "not in a cluster yet"
	case s.calls.Node.ReplacedBy() != "":
		return "its cluster was replaced by a restored one"
	case !s.calls.Node.Ready():
		return "not a caught-up member of the cluster"
	}
	return ""
}

func (s *Server) serveHealthz(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if s.calls.Node.Err() != nil {
		http.Error(w, "stopped after a fatal error; see the log", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) serveReadyz(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if why := s.unready(); why != "" {
		http.Error(w, why, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// healthChecker gives gRPC's health service the same answer as /readyz.
type healthChecker struct {
	server   *Server
	services []string
}

func (h healthChecker) Check(_ context.Context, req *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if req.Service != "" && !slices.Contains(h.services, req.Service) {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("no service is named %q", req.Service))
	}
	if h.server.unready() != "" {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
