package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreatePool(ctx context.Context, req *pb.CreatePoolRequest) (*pb.CreatePoolResponse, error) {
	r, err := createNamed(ctx, s, req, convert.Pools, req.GetPool())
	return &pb.CreatePoolResponse{Header: r.header, Pool: r.message, Created: r.changed}, err
}

func (s handlers) UpdatePool(ctx context.Context, req *pb.UpdatePoolRequest) (*pb.UpdatePoolResponse, error) {
	r, err := updateNamed(ctx, s, req, convert.Pools, req.GetPool())
	return &pb.UpdatePoolResponse{Header: r.header, Pool: r.message}, err
}

func (s handlers) DeletePool(ctx context.Context, req *pb.DeletePoolRequest) (*pb.DeletePoolResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Pools)
	return &pb.DeletePoolResponse{Header: r.header, Pool: r.message, Deleted: r.changed}, err
}

// GetPool scans, since the count of a large pool should hold up no write.
func (s handlers) GetPool(ctx context.Context, req *pb.GetPoolRequest) (*pb.GetPoolResponse, error) {
	c := s.Begin(ctx, req)
	name := c.RequiredName("name", req.GetName())
	var number uint64
	if req.GetNumber() != "" {
		number = convert.Parsed(&c.Parser, "number", req.GetNumber(), record.ParseNumber)
	}
	response := new(pb.GetPoolResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		found, err := v.GetPool(name)
		if err != nil {
			return err
		}
		response.Header, response.Pool, response.Usage = c.Header, c.FormatPool(found.Pool), convert.FormatPoolUsage(found.Usage)
		if req.GetNumber() == "" {
			return nil
		}
		holder, err := v.HolderOfNumber(found.Pool, number)
		response.Holder = convert.FormatNumberHolder(holder)
		return err
	})
}

func (s handlers) ListPools(ctx context.Context, req *pb.ListPoolsRequest) (*pb.ListPoolsResponse, error) {
	c := s.Begin(ctx, req)
	pg, wanted := namePage(c, req)
	response := &pb.ListPoolsResponse{Usage: map[string]*pb.PoolUsage{}}
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		found, more := v.ListPools(wanted)
		for _, p := range found {
			response.Pools, response.Usage[p.Name] = append(response.Pools, c.FormatPool(p.Pool)), convert.FormatPoolUsage(p.Usage)
		}
		if response.Header = c.Header; more {
			response.NextPageToken = pg.Token(found[len(found)-1].Name)
		}
		return nil
	})
}
