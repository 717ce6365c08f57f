package server

import (
	"context"
	"encoding/hex"
	"math"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// clusterService implements ClusterService.
type clusterService struct{ *Server }

func (s clusterService) Status(ctx context.Context, req *allotv1.StatusRequest) (*allotv1.StatusResponse, error) {
	confirmed := req.GetConfirm() && s.node.Confirm(ctx)
	var paused bool
	var memory *allotv1.MemoryUse
	if s.node.HasCaughtUp() {
		_, _ = s.node.ReadLocal(ctx) // Like any read, it shows the writes that this node has acknowledged.
		s.machine.View(func(state *fsm.State) {
			if paused = state.Paused; originOf(ctx).identity.Role == fsm.ClusterAdmin {
				memory = formatMemory(state.MemoryUse())
			}
		})
	}
	status := s.node.Status(ctx)
	response := &allotv1.StatusResponse{
		Header:            s.currentHeader(),
		Leader:            status.Leader,
		Term:              status.Term,
		Ready:             s.unready() == "",
		Format:            uint32(status.Format),
		FailuresTolerated: int32(status.FailuresTolerated),
		Paused:            paused,
		Memory:            memory,
		DiskShort:         s.node.Stats().DiskShort,
	}
	if req.GetConfirm() {
		response.Confirmed, response.Header.Stale = confirmed, !confirmed
	}
	if confirmed { // The quorum's answer is later news than the survey.
		response.FailuresTolerated = max(0, response.FailuresTolerated)
	}
	for _, m := range status.Members {
		if originOf(ctx).identity.Role != fsm.ClusterAdmin { // Others need only find a node.
			m.ID, m.RaftAddr, m.Version = "", "", ""
		}
		response.Members = append(response.Members, formatMember(m))
	}
	return response, nil
}

func formatMemory(u fsm.MemoryUse) *allotv1.MemoryUse {
	return &allotv1.MemoryUse{
		Budget: uint64(u.Budget), SuitedBudget: uint64(u.Suited), Records: uint64(u.Records), History: uint64(u.History), Outcomes: uint64(u.Outcomes),
	}
}

func formatMember(m cluster.Member) *allotv1.Member {
	return &allotv1.Member{
		Name: m.Name, Voter: m.Voter, Id: m.ID, Replica: m.Replica, Leader: m.Leader, Alive: m.Alive,
		Region: m.Region, Version: m.Version, ApiUrl: m.APIAddr, RaftAddress: m.RaftAddr, Demoted: m.Demoted, Leaving: m.Leaving, Format: uint32(m.Format),
		Reachable: m.Reachable, Healthy: m.Healthy, Lag: uint32(min(m.Lag, math.MaxUint32)), RoundTrip: formatDuration(m.RoundTrip),
	}
}

func (s clusterService) Init(ctx context.Context, _ *allotv1.InitRequest) (*allotv1.InitResponse, error) {
	if err := s.node.Init(ctx); err != nil {
		return nil, err
	}
	return &allotv1.InitResponse{Header: s.header(s.machine.Revision(), false)}, nil
}

func (s clusterService) StateHash(ctx context.Context, req *allotv1.StateHashRequest) (*allotv1.StateHashResponse, error) {
	c := s.begin(ctx, req)
	response := new(allotv1.StateHashResponse)
	if err := c.scan(ctx, req, func(state *fsm.View) *fsm.Error {
		hash := state.Hash()
		response.Hash, response.Revision = hex.EncodeToString(hash[:]), state.Revision()
		return nil
	}); err != nil {
		return nil, err
	}
	response.Header = c.header
	return response, nil
}

func (s clusterService) Verify(ctx context.Context, _ *allotv1.VerifyRequest) (*allotv1.VerifyResponse, error) {
	if err := s.confirmToken(ctx); err != nil {
		return nil, err
	}
	digests, err := s.node.Verify(ctx)
	if err != nil {
		return nil, err
	}
	response := &allotv1.VerifyResponse{Header: s.header(s.machine.Revision(), false), Consistent: true}
	for _, d := range digests {
		response.Members = append(response.Members, &allotv1.MemberHash{Name: d.Member, Hash: d.Hash, Revision: d.Revision, Problem: d.Problem})
		response.Consistent = response.Consistent && d.Hash != "" && d.Hash == digests[0].Hash
	}
	var violations []fsm.Violation
	violations, response.MoreViolations = s.machine.Freeze().Violations(maxPageSize)
	for _, v := range violations {
		response.Violations = append(response.Violations, &allotv1.Violation{Reason: v.Reason, Tenant: v.Tenant, Space: v.Space, Message: v.Message})
	}
	return response, nil
}

func (s clusterService) Resume(ctx context.Context, req *allotv1.ResumeRequest) (*allotv1.ResumeResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, new(fsm.Resume))
	if err != nil {
		return nil, err
	}
	return &allotv1.ResumeResponse{Header: c.header, Resumed: result.Created}, nil
}
