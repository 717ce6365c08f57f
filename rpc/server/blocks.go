package server

import (
	"context"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateBlock(ctx context.Context, req *pb.CreateBlockRequest) (*pb.CreateBlockResponse, error) {
	c, in := s.Begin(ctx, req), req.GetBlock()
	op := &command.CreateBlock{
		Block: c.Block(in), Bits: c.Bits("block.prefixLength", in.GetPrefixLength()), MaySetDriver: c.IsClusterAdmin(),
	}
	c.Check(len(in.GetCidrs()) > 0 || in.GetParent() != "" || in.GetGrowth().GetGrowFrom() != "",
		"block.cidrs", "is required, unless parent or growth.growFrom is given")
	c.Check(len(in.GetCidrs()) == 0 || op.Bits == 0, "block.prefixLength", "cannot be given together with cidrs; choose one")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.CreateBlockResponse{Header: c.Header, Block: c.FormatBlock(result.Block), Created: result.Created}, nil
}

func (s handlers) UpdateBlock(ctx context.Context, req *pb.UpdateBlockRequest) (*pb.UpdateBlockResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, &command.UpdateBlock{
		Block: c.Block(req.GetBlock()), Fields: c.Mask(req.GetBlock(), req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
		Add: c.Prefixes("addCidrs", req.GetAddCidrs()), Remove: c.Prefixes("removeCidrs", req.GetRemoveCidrs()),
		MaySetDriver: c.IsClusterAdmin(), LabelEdit: c.LabelEdit(req),
	})
	if err != nil {
		return nil, err
	}
	return &pb.UpdateBlockResponse{Header: c.Header, Block: c.FormatBlock(result.Block)}, nil
}

func (s handlers) DeleteBlock(ctx context.Context, req *pb.DeleteBlockRequest) (*pb.DeleteBlockResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, &command.DeleteBlock{
		Name: c.RequiredName("name", req.GetName()), IfRevision: req.GetIfRevision(), KeepContents: req.GetKeepContents(),
	})
	if err != nil || result.Repeated {
		return &pb.DeleteBlockResponse{Header: c.Header}, err
	}
	return &pb.DeleteBlockResponse{Header: c.Header, Block: c.FormatBlock(result.Block), Deleted: true}, nil
}

func (s handlers) GetBlock(ctx context.Context, req *pb.GetBlockRequest) (*pb.GetBlockResponse, error) {
	c := s.Begin(ctx, req)
	name := c.HostName("name", c.Require("name", req.GetName()))
	response := new(pb.GetBlockResponse)
	return response, c.View(ctx, req, func(v *query.View) *record.Error {
		b, err := v.GetBlock(name)
		if err == nil {
			response.Header, response.Block, response.Usage = c.Header, c.FormatBlockStatus(b), convert.FormatBlockUsage(b)
		}
		return err
	})
}

func (s handlers) ListBlocks(ctx context.Context, req *pb.ListBlocksRequest) (*pb.ListBlocksResponse, error) {
	c := s.Begin(ctx, req)
	pg, wanted := namePage(c, req)
	filter := query.BlockFilter{
		Parent: c.Name("parent", req.GetParent()), Contains: c.Area("contains", req.GetContains()), OwnLabels: req.GetOwnLabels(),
	}
	usage := map[string]*pb.BlockUsage{}
	blocks, next, err := call.FetchPage(ctx, c, req, pg,
		func(v *query.View) ([]query.BlockStatus, bool, *record.Error) {
			return v.ListBlocks(wanted, filter)
		},
		func(b query.BlockStatus) *pb.Block {
			usage[b.Name] = convert.FormatBlockUsage(b)
			return c.FormatBlockStatus(b)
		},
		func(b query.BlockStatus) string { return b.Name })
	return &pb.ListBlocksResponse{Header: c.Header, Blocks: blocks, Usage: usage, NextPageToken: next}, err
}

func (s handlers) ListFreePrefixes(ctx context.Context, req *pb.ListFreePrefixesRequest) (*pb.ListFreePrefixesResponse, error) {
	c := s.Begin(ctx, req)
	name, bits := c.RequiredName("block", req.GetBlock()), c.Bits("prefixLength", req.GetPrefixLength())
	pg := c.Page("free prefixes", req)
	after := c.AfterAddr(pg)
	var count string
	cidrs, next, err := call.FetchPage(ctx, c, req, pg, func(v *query.View) ([]netip.Prefix, bool, *record.Error) {
		found, err := v.ListFree(name, int(bits), after, pg.Size)
		count = found.Count.String()
		return found.Prefixes, found.More, err
	}, netip.Prefix.String, func(last netip.Prefix) string { return last.Addr().String() })
	return &pb.ListFreePrefixesResponse{Header: c.Header, Cidrs: cidrs, Count: count, NextPageToken: next}, err
}
