package server

import (
	"context"
	"crypto/sha256"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

const defaultGrace = time.Minute

func (s handlers) Reconcile(ctx context.Context, req *pb.ReconcileRequest) (*pb.ReconcileResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.Filter{
		Labels: c.Labels("labels", req.GetLabels()), Subnet: c.Ref("subnet", req.GetSubnet()), Network: c.Name("network", req.GetNetwork()),
	}
	c.Check(len(req.GetLabels()) > 0, "labels", "is required: it says whose allocations the live list speaks for")
	op := &command.Reconcile{Grace: defaultGrace, DryRun: req.GetDryRun()}
	if req.GetGrace() != nil {
		op.Grace = c.Duration("grace", req.GetGrace(), convert.MaxDuration)
	}
	alive := make(map[string]bool, len(req.GetLive().GetOwners()))
	for _, owner := range req.GetLive().GetOwners() {
		alive[c.Text("live.owners", c.Require("live.owners", owner))] = true
	}
	c.ReserveReply(convert.MaxPageSize)
	asked := proto.CloneOf(req)
	asked.Tenant, asked.Space = "", ""
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(asked)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(wire)
	op.Request = digest[:]

	if err := c.Scan(ctx, call.Linearizable, func(v *query.View) (err *record.Error) {
		if req.GetLive() != nil {
			op.Candidates, op.More, err = v.LeakCandidates(filter, alive)
		}
		return err
	}); err != nil {
		return nil, err
	}
	var write call.WriteRequest = req
	if op.DryRun {
		write = keyed{} // It goes through the log, and must leave the requestId to the real call.
	}
	result, err := c.Write(ctx, write, op)
	if err != nil {
		return nil, err
	}
	if op.DryRun {
		due := new(command.Reconcile)
		for _, a := range result.Holdings.Allocations {
			due.Candidates = append(due.Candidates, query.LeakCandidate{Address: a.Address, Revision: a.Revision})
		}
		if _, err = c.Write(ctx, req, due); err != nil {
			return nil, err
		}
	}
	return &pb.ReconcileResponse{
		Header: c.Header, Released: c.FormatHoldings(result.Holdings), Spared: result.Spared, More: result.More,
	}, nil
}
