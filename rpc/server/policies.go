package server

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreatePolicy(ctx context.Context, req *allotv1.CreatePolicyRequest) (*allotv1.CreatePolicyResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Create[fsm.Policy, *fsm.Policy]{Spec: c.policy(req.GetPolicy())})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreatePolicyResponse{Header: c.header, Policy: c.formatPolicy(result.Policy), Created: !result.Repeated}, nil
}

func (s ipamService) UpdatePolicy(ctx context.Context, req *allotv1.UpdatePolicyRequest) (*allotv1.UpdatePolicyResponse, error) {
	c := s.begin(ctx, req)
	leave, err := s.policyEdits.enter(ctx, c.scope.Tenant)
	if err != nil {
		return nil, err
	}
	// It lays out all its subnets in one step, so the tenant's next such step waits for as long again.
	defer func(began time.Time) { time.AfterFunc(time.Since(began), leave) }(time.Now())
	result, err := c.write(ctx, req, &fsm.Update[fsm.Policy, *fsm.Policy]{
		Spec: c.policy(req.GetPolicy()), Fields: c.mask(req.GetPolicy(), req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdatePolicyResponse{Header: c.header, Policy: c.formatPolicy(result.Policy)}, nil
}

func (s ipamService) DeletePolicy(ctx context.Context, req *allotv1.DeletePolicyRequest) (*allotv1.DeletePolicyResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Policy, *fsm.Policy]{
		Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeletePolicyResponse{Header: c.header}, err
	}
	return &allotv1.DeletePolicyResponse{Header: c.header, Policy: c.formatPolicy(result.Policy), Deleted: true}, nil
}

func (s ipamService) GetPolicy(ctx context.Context, req *allotv1.GetPolicyRequest) (*allotv1.GetPolicyResponse, error) {
	c := s.begin(ctx, req)
	found, err := getNamed(ctx, c, req, fsm.Get[fsm.Policy], ignoringView(c.formatPolicy))
	return &allotv1.GetPolicyResponse{Header: c.header, Policy: found}, err
}

func (s ipamService) ListPolicies(ctx context.Context, req *allotv1.ListPoliciesRequest) (*allotv1.ListPoliciesResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, fsm.List[fsm.Policy], ignoringView(c.formatPolicy))
	return &allotv1.ListPoliciesResponse{Header: c.header, Policies: found, NextPageToken: next}, err
}

func (p *parser) policy(in *allotv1.Policy) fsm.Policy {
	out := fsm.Policy{Meta: p.meta("policy.", in), Offsets: list(p, "policy.offsets", in.GetOffsets(), maxRanges, parseOffsets)}
	for _, octet := range in.GetLastOctets() {
		p.check(octet <= 255, "policy.lastOctets", "%d is no octet; give 0 to 255", octet)
		out.LastOctets = append(out.LastOctets, byte(octet))
	}
	slices.Sort(out.LastOctets)
	out.LastOctets = slices.Compact(out.LastOctets)
	return out
}

// parseOffsets reads "a" or "a..b".
func parseOffsets(text string) (alloc.OffsetRange, error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseInt(strings.TrimSpace(from), 10, 64)
	last, err2 := strconv.ParseInt(strings.TrimSpace(to), 10, 64)
	switch {
	case err1 != nil || err2 != nil:
		return alloc.OffsetRange{}, fmt.Errorf("%q is no offset; write 5, 1..9 or -3..-2", text)
	case first > last || first < 0 && last >= 0:
		return alloc.OffsetRange{}, fmt.Errorf("%q must rise, and count from one end only; a range never wraps", text)
	}
	return alloc.OffsetRange{Offset: first, Length: uint64(last-first) + 1}, nil
}

func formatOffsets(r alloc.OffsetRange) string {
	if r.Length == 1 {
		return strconv.FormatInt(r.Offset, 10)
	}
	return fmt.Sprintf("%d..%d", r.Offset, r.Offset+int64(r.Length-1))
}

func (c *call) formatPolicy(r *fsm.Policy) *allotv1.Policy {
	out := &allotv1.Policy{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
		Space: c.scope.Space, AssignedTo: r.Tenant, Shared: r.Shared,
	}
	for _, offsets := range r.Offsets {
		out.Offsets = append(out.Offsets, formatOffsets(offsets))
	}
	for _, octet := range r.LastOctets {
		out.LastOctets = append(out.LastOctets, uint32(octet))
	}
	return out
}
