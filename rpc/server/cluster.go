package server

import (
	"context"
	"encoding/hex"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// clusterService implements ClusterService.
type clusterService struct{ *Server }

func (s clusterService) Status(ctx context.Context, _ *allotv1.StatusRequest) (*allotv1.StatusResponse, error) {
	status := s.node.Status(ctx)
	response := &allotv1.StatusResponse{
		Header: s.header(s.machine.Revision(), s.node.Stale()),
		Leader: status.Leader,
		Term:   status.Term,
		Ready:  s.unready() == "",
	}
	for _, m := range status.Members {
		response.Members = append(response.Members, &allotv1.Member{
			Name: m.Name, Voter: m.Voter, Id: m.ID, Replica: m.Replica, Leader: m.Leader, Alive: m.Alive,
			Region: m.Region, Version: m.Version, ApiUrl: m.APIAddr, RaftAddress: m.RaftAddr,
		})
	}
	return response, nil
}

func (s clusterService) Init(ctx context.Context, _ *allotv1.InitRequest) (*allotv1.InitResponse, error) {
	if err := s.node.Init(ctx); err != nil {
		return nil, err
	}
	return &allotv1.InitResponse{Header: s.header(s.machine.Revision(), false)}, nil
}

func (s clusterService) StateHash(ctx context.Context, req *allotv1.StateHashRequest) (*allotv1.StateHashResponse, error) {
	c := s.begin(req)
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
