package server

import (
	"context"
	"crypto/sha256"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const defaultGrace = time.Minute

// logged hides a request's dryRun from [call.write], for an operation that has its own.
type logged struct{ writeRequest }

func (s ipamService) Reconcile(ctx context.Context, req *allotv1.ReconcileRequest) (*allotv1.ReconcileResponse, error) {
	c := s.begin(ctx, req)
	filter := fsm.Filter{Labels: c.labels("labels", req.GetLabels()), Subnet: c.ref("subnet", req.GetSubnet()), Network: c.name("network", req.GetNetwork())}
	c.check(len(req.GetLabels()) > 0, "labels", "is required: it says whose allocations the live list speaks for")
	op := &fsm.Reconcile{Grace: defaultGrace, DryRun: req.GetDryRun()}
	if req.GetGrace() != nil {
		op.Grace = c.duration("grace", req.GetGrace(), maxDuration)
	}
	alive := make(map[string]bool, len(req.GetLive().GetOwners()))
	for _, owner := range req.GetLive().GetOwners() {
		alive[c.text("live.owners", c.require("live.owners", owner), maxTextBytes)] = true
	}
	c.expect(maxPageSize)
	asked := proto.CloneOf(req)
	asked.Tenant, asked.Space = "", ""
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(asked)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(wire)
	op.Request = digest[:]

	fresh := &allotv1.LookupRequest{Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	if err := c.scan(ctx, fresh, func(v *fsm.View) (err *fsm.Error) {
		if req.GetLive() != nil {
			op.Suspects, op.More, err = v.Suspects(filter, alive)
		}
		return err
	}); err != nil {
		return nil, err
	}
	result, err := c.write(ctx, logged{req}, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.ReconcileResponse{Header: c.header, Released: c.formatHoldings(result.Holdings), Spared: result.Spared, More: result.More}, nil
}
