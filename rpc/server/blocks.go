package server

import (
	"context"
	"math/big"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreateBlock(ctx context.Context, req *allotv1.CreateBlockRequest) (*allotv1.CreateBlockResponse, error) {
	c, in := s.begin(ctx, req), req.GetBlock()
	op := &fsm.CreateBlock{Block: c.block(in), Bits: c.bits("block.prefixLength", in.GetPrefixLength()), MaySetDriver: c.isClusterAdmin()}
	c.check(len(in.GetCidrs()) > 0 || in.GetParent() != "", "block.cidrs", "is required, unless parent is given")
	c.check(len(in.GetCidrs()) == 0 || op.Bits == 0, "block.prefixLength", "cannot be given together with cidrs; choose one")
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateBlockResponse{Header: c.header, Block: c.formatBlock(result.Block), Created: result.Created}, nil
}

func (s ipamService) UpdateBlock(ctx context.Context, req *allotv1.UpdateBlockRequest) (*allotv1.UpdateBlockResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.UpdateBlock{
		Block: c.block(req.GetBlock()), Fields: c.mask(req.GetBlock(), req.GetUpdateMask(), "parent"), IfRevision: req.GetIfRevision(),
		Add: c.prefixes("addCidrs", req.GetAddCidrs()), Remove: c.prefixes("removeCidrs", req.GetRemoveCidrs()), MaySetDriver: c.isClusterAdmin(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateBlockResponse{Header: c.header, Block: c.formatBlock(result.Block)}, nil
}

func (s ipamService) DeleteBlock(ctx context.Context, req *allotv1.DeleteBlockRequest) (*allotv1.DeleteBlockResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.DeleteBlock{Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision()})
	if err != nil || result.Repeated {
		return &allotv1.DeleteBlockResponse{Header: c.header}, err
	}
	return &allotv1.DeleteBlockResponse{Header: c.header, Block: c.formatBlock(result.Block), Deleted: true}, nil
}

func (s ipamService) GetBlock(ctx context.Context, req *allotv1.GetBlockRequest) (*allotv1.GetBlockResponse, error) {
	c := s.begin(ctx, req)
	return getNamed(ctx, c, req, (*fsm.View).Block, func(_ *fsm.View, b fsm.BlockStatus) *allotv1.GetBlockResponse {
		return &allotv1.GetBlockResponse{Header: c.header, Block: c.formatBlock(b.Block), Usage: formatBlockUsage(b)}
	})
}

func (s ipamService) ListBlocks(ctx context.Context, req *allotv1.ListBlocksRequest) (*allotv1.ListBlocksResponse, error) {
	c := s.begin(ctx, req)
	pg, wanted := c.namePage(req)
	parent, containing := c.name("parent", req.GetParent()), c.area("contains", req.GetContains())
	response := &allotv1.ListBlocksResponse{Usage: map[string]*allotv1.BlockUsage{}}
	return response, c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		found, more, err := v.Blocks(wanted, parent, containing)
		response.Header = c.header
		for _, b := range found {
			response.Blocks = append(response.Blocks, c.formatBlock(b.Block))
			response.Usage[b.Name] = formatBlockUsage(b)
		}
		if more {
			response.NextPageToken = pg.token(found[len(found)-1].Name)
		}
		return err
	})
}

func (s ipamService) ListFreePrefixes(ctx context.Context, req *allotv1.ListFreePrefixesRequest) (*allotv1.ListFreePrefixesResponse, error) {
	c := s.begin(ctx, req)
	name, bits := c.name("block", c.require("block", req.GetBlock())), c.bits("prefixLength", req.GetPrefixLength())
	pg := c.page("free prefixes", req)
	after := c.afterAddr(pg)
	var found fsm.FreePrefixes
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, err = v.Free(name, int(bits), after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListFreePrefixesResponse{Header: c.header, Cidrs: formatAll(found.Prefixes), Count: found.Count.String()}
	if found.More {
		response.NextPageToken = pg.token(found.Prefixes[len(found.Prefixes)-1].Addr().String())
	}
	return response, nil
}

func (p *parser) prefixes(field string, values []string) []netip.Prefix {
	return list(p, field, values, maxRanges, alloc.ParsePrefix)
}

func (p *parser) block(in *allotv1.Block) fsm.Block {
	return fsm.Block{
		Meta:        p.meta("block.", in),
		Prefixes:    p.prefixes("block.cidrs", in.GetCidrs()),
		Parent:      p.name("block.parent", in.GetParent()),
		MinBits:     p.bits("block.minPrefixLength", in.GetMinPrefixLength()),
		DefaultBits: p.bits("block.defaultPrefixLength", in.GetDefaultPrefixLength()),
		MaxBits:     p.bits("block.maxPrefixLength", in.GetMaxPrefixLength()),
		TenantQuota: p.amount("block.tenantQuota", in.GetTenantQuota()),
		Driver:      p.name("block.driver", in.GetDriver()),
	}
}

func (c *call) formatBlock(b *fsm.Block) *allotv1.Block {
	out := &allotv1.Block{
		Name: b.Name, Cidrs: formatAll(b.Prefixes), Parent: b.Parent,
		MinPrefixLength: uint32(b.MinBits), DefaultPrefixLength: uint32(b.DefaultBits), MaxPrefixLength: uint32(b.MaxBits),
		Labels: b.Labels.Map(), Revision: b.Revision, CreateTime: formatTime(b.Created), ChangedBy: b.By,
		Space: c.scope.Space, AssignedTo: b.Tenant, Shared: b.Shared, Driver: b.Driver,
	}
	if b.TenantQuota != nil {
		out.TenantQuota = b.TenantQuota.String()
	}
	return out
}

func formatBlockUsage(b fsm.BlockStatus) *allotv1.BlockUsage {
	return &allotv1.BlockUsage{Total: b.Total.String(), Carved: new(big.Int).Sub(b.Total, b.Free).String(), Free: b.Free.String()}
}
