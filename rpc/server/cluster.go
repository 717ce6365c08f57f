package server

import (
	"context"
	"encoding/hex"
	"math"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) Status(ctx context.Context, req *pb.StatusRequest) (*pb.StatusResponse, error) {
	confirmed := req.GetConfirm() && s.Node.Confirm(ctx)
	var paused bool
	var memory *pb.MemoryUse
	var restore *pb.Restore
	if s.Node.HasCaughtUp() {
		_, _ = s.Node.ReadLocal(ctx) // Like any read, it shows the writes that this node has acknowledged.
		s.Machine.View(func(state *query.State) {
			if paused = state.Paused; call.OriginOf(ctx).Identity.Role == record.ClusterAdmin {
				memory, restore = formatMemory(state.MemoryUse()), convert.FormatRestore(state.LastRestore())
			}
		})
	}
	status := s.Node.Status(ctx)
	response := &pb.StatusResponse{
		Header:            s.CurrentHeader(),
		Leader:            status.Leader,
		Term:              status.Term,
		Ready:             s.unready() == "",
		Format:            uint32(status.Format),
		FailuresTolerated: int32(status.FailuresTolerated),
		Paused:            paused,
		Memory:            memory,
		Restore:           restore,
		ReplacedBy:        s.Node.ReplacedBy(),
		DiskShort:         s.Node.Stats().DiskShort,
	}
	if req.GetConfirm() {
		response.Confirmed, response.Header.Stale = confirmed, !confirmed
	}
	if confirmed { // The quorum's answer is later news than the survey.
		response.FailuresTolerated = max(0, response.FailuresTolerated)
	}
	for _, m := range status.Members {
		if call.OriginOf(ctx).Identity.Role != record.ClusterAdmin { // Others need only find a node.
			m.ID, m.RaftAddr, m.Version = "", "", ""
		}
		response.Members = append(response.Members, formatMember(m))
	}
	return response, nil
}

func formatMemory(u record.MemoryUse) *pb.MemoryUse {
	return &pb.MemoryUse{
		Budget: uint64(u.Budget), SuitedBudget: uint64(u.Suited), Records: uint64(u.Records), History: uint64(u.History),
		Outcomes: uint64(u.Outcomes),
	}
}

func formatMember(m cluster.Member) *pb.Member {
	return &pb.Member{
		Name: m.Name, Voter: m.Voter, Id: m.ID, Replica: m.Replica, Leader: m.Leader, Alive: m.Alive,
		Region: m.Region, Version: m.Version, ApiUrl: m.APIAddr, RaftAddress: m.RaftAddr, Demoted: m.Demoted, Leaving: m.Leaving,
		Format:    uint32(m.Format),
		Reachable: m.Reachable, Healthy: m.Healthy, Lag: uint32(min(m.Lag, math.MaxUint32)), RoundTrip: convert.FormatDuration(m.RoundTrip),
	}
}

func (s handlers) Init(ctx context.Context, _ *pb.InitRequest) (*pb.InitResponse, error) {
	if err := s.Node.Init(ctx); err != nil {
		return nil, err
	}
	return &pb.InitResponse{Header: s.WriteHeader()}, nil
}

func (s handlers) StateHash(ctx context.Context, req *pb.StateHashRequest) (*pb.StateHashResponse, error) {
	c := s.Begin(ctx, req)
	response := new(pb.StateHashResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		hash := v.Hash()
		response.Header, response.Hash, response.Revision = c.Header, hex.EncodeToString(hash[:]), v.Revision()
		return nil
	})
}

func (s handlers) Verify(ctx context.Context, _ *pb.VerifyRequest) (*pb.VerifyResponse, error) {
	if err := s.ConfirmToken(ctx); err != nil {
		return nil, err
	}
	digests, err := s.Node.Verify(ctx)
	if err != nil {
		return nil, err
	}
	response := &pb.VerifyResponse{Header: s.WriteHeader(), Consistent: true}
	for _, d := range digests {
		response.Members = append(response.Members, &pb.MemberHash{Name: d.Member, Hash: d.Hash, Revision: d.Revision, Problem: d.Problem})
		response.Consistent = response.Consistent && d.Hash != "" && d.Hash == digests[0].Hash
	}
	var violations []query.Violation
	violations, response.MoreViolations = s.Machine.Freeze().Violations(convert.MaxPageSize)
	for _, v := range violations {
		response.Violations = append(response.Violations, &pb.Violation{
			Reason: v.Reason, Tenant: v.Tenant, Space: v.Space, Message: v.Message,
		})
	}
	return response, nil
}

func (s handlers) GetSettings(ctx context.Context, req *pb.GetSettingsRequest) (*pb.GetSettingsResponse, error) {
	c := s.Begin(ctx, req)
	found, err := call.Fetch(ctx, c, req, func(v *query.View) (record.Settings, *record.Error) { return *v.Settings(), nil })
	return &pb.GetSettingsResponse{Header: c.Header, Settings: convert.FormatSettings(found)}, err
}

func (s handlers) UpdateSettings(ctx context.Context, req *pb.UpdateSettingsRequest) (*pb.UpdateSettingsResponse, error) {
	c, in := s.Begin(ctx, req), req.GetSettings()
	op := &command.UpdateSettings{Spec: c.Settings(in), Fields: c.Mask(in, req.GetUpdateMask()), IfRevision: req.GetIfRevision()}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.UpdateSettingsResponse{Header: c.Header, Settings: convert.FormatSettings(*result.Settings)}, nil
}

type memberRequest interface{ GetName() string }

func (s handlers) change(ctx context.Context, action cluster.Action, req memberRequest) (*pb.ResponseHeader, *pb.Member, error) {
	c, name := s.Begin(ctx, req), req.GetName()
	if c.Text("name", name); action != cluster.Transfer {
		c.Require("name", name)
	}
	if err := c.Ready(); err != nil {
		return nil, nil, err
	}
	if c.Origin.Identity.Token != 0 {
		if err := s.ConfirmToken(ctx); err != nil {
			return nil, nil, err
		}
	}
	member, err := s.Node.Change(cluster.WithOrigin(ctx, c.Who()), action, name)
	return s.WriteHeader(), formatMember(member), err
}

func (s handlers) RemoveMember(ctx context.Context, req *pb.RemoveMemberRequest) (*pb.RemoveMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Remove, req)
	return &pb.RemoveMemberResponse{Header: header, Member: member}, err
}

func (s handlers) AdmitMember(ctx context.Context, req *pb.AdmitMemberRequest) (*pb.AdmitMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Admit, req)
	return &pb.AdmitMemberResponse{Header: header, Member: member}, err
}

func (s handlers) DemoteMember(ctx context.Context, req *pb.DemoteMemberRequest) (*pb.DemoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Demote, req)
	return &pb.DemoteMemberResponse{Header: header, Member: member}, err
}

func (s handlers) PromoteMember(ctx context.Context, req *pb.PromoteMemberRequest) (*pb.PromoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Promote, req)
	return &pb.PromoteMemberResponse{Header: header, Member: member}, err
}

func (s handlers) TransferLeader(ctx context.Context, req *pb.TransferLeaderRequest) (*pb.TransferLeaderResponse, error) {
	header, member, err := s.change(ctx, cluster.Transfer, req)
	return &pb.TransferLeaderResponse{Header: header, Member: member}, err
}
