package server

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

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
	detail := &pb.ErrorDetail{Reason: f.Reason, Header: f.Header}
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
