package server

import (
	"context"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// This file has the calls by which a restored or recovered cluster returns to work.

// maxGone is as many regions as a restore waits for.
const maxGone = 1000

func (s handlers) Resume(ctx context.Context, req *pb.ResumeRequest) (*pb.ResumeResponse, error) {
	c, op := s.Begin(ctx, req), new(command.Resume)
	c.Check(len(req.GetGone()) <= maxGone, "gone", "may name at most %d regions", maxGone)
	for _, client := range req.GetGone() {
		op.Gone = append(op.Gone, c.Text("gone", client))
	}
	if err := c.Ready(); err != nil {
		return nil, err
	}
	if err := s.checkPredecessorsStopped(ctx); err != nil {
		return nil, err
	}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.ResumeResponse{Header: c.Header, Resumed: result.Created}, nil
}

func (s handlers) checkPredecessorsStopped(ctx context.Context) error {
	if err := s.ConfirmToken(ctx); err != nil { // A node that is behind may not know of the restore.
		return err
	}
	if r := s.Machine.LastRestore(); r == nil || !r.Paused {
		return nil
	}
	var names []string
	for _, old := range s.Node.SeekPredecessors(ctx) {
		names = append(names, fmt.Sprintf("%s of cluster %s at %s", old.Name, old.ClusterID, old.RaftAddr))
	}
	if len(names) == 0 {
		return ctx.Err() // Else the silence says nothing.
	}
	return apierr.New(connect.CodeFailedPrecondition, record.ReasonOldClusterRunning,
		"the cluster that this one replaces still runs, and would give out the same addresses: %s; stop those nodes, "+
			"or for a copy beside the original restore again with --clone", strings.Join(names, ", "))
}

func (s handlers) ConfirmGrants(ctx context.Context, req *pb.ConfirmGrantsRequest) (*pb.ConfirmGrantsResponse, error) {
	c := s.BeginForClient(ctx, req)
	_, err := c.Write(ctx, keyed{}, &command.ConfirmGrants{Client: c.Client(req.GetClient()), Restore: req.GetAwaitedSync()})
	return &pb.ConfirmGrantsResponse{Header: c.Header}, err
}

func (s handlers) ResumeTokens(ctx context.Context, req *pb.ResumeTokensRequest) (*pb.ResumeTokensResponse, error) {
	c, op := s.Begin(ctx, req), &command.ResumeTokens{AllTenants: req.GetAll() && req.GetTenant() == ""}
	if c.Check(req.GetAll() == (req.GetName() == ""), "name", "or all is required, but not both"); req.GetName() != "" {
		op.Name = c.RequiredName("name", req.GetName())
	}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	resumed := result.Count
	err = c.WriteInSteps(ctx, op, result, func(step *command.Result) { resumed += step.Count })
	return &pb.ResumeTokensResponse{Header: c.Header, Resumed: resumed}, err
}
