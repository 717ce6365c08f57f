package server

import (
	"context"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) Allocate(ctx context.Context, req *pb.AllocateRequest) (*pb.AllocateResponse, error) {
	c := s.Begin(ctx, req)
	op := parseAllocate(c, req)
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return formatAllocate(c, op, result), nil
}

func parseAllocate(c *call.Call, req *pb.AllocateRequest) *command.Allocate {
	op := &command.Allocate{
		Owner:        c.Owner(req),
		Interface:    c.Text("interface", req.GetInterface()),
		Subnet:       c.Ref("subnet", req.GetSubnet()),
		Address:      c.Addr("address", req.GetAddress()),
		Details:      c.Details("", req),
		AllowGateway: req.GetAllowGateway(),
		Network:      c.Name("network", req.GetNetwork()),
		Family:       c.Family(req.GetFamily()),
		Host:         c.HostName("host", req.GetHost()),
		Contiguous:   req.GetContiguous(),
		TTL:          c.TTL("ttl", req.GetTtl()),
		Floating:     req.GetFloating(),
		Add:          req.GetAdd(),
		InUseFor:     c.Duration("inUseFor", req.GetInUseFor(), convert.MaxDuration),
		IfRevision:   req.GetIfRevision(),
		MACPool:      c.Name("macPool", req.GetMacPool()),
		Members:      c.Members("members", req.GetMembers()),
	}
	c.CheckUnicast(op.MAC)
	exact := req.GetAddress() != ""
	if op.Addresses = convert.List(&c.Parser, "addresses", req.GetAddresses(), 2*record.MaxCount, alloc.ParseAddr); len(op.Addresses) > 0 {
		c.Check(!exact && req.GetSubnet()+op.Network == "" && op.Family == 0 && req.GetCount() == 0 && !op.Contiguous,
			"addresses", "cannot be given together with subnet, network, address, count, family or contiguous")
		slices.SortFunc(op.Addresses, netip.Addr.Compare)
		op.Addresses, exact = slices.Compact(op.Addresses), true
	}
	c.Check(exact || req.GetSubnet() != "" || op.Network != "", "subnet", "is required, unless network or address is given")
	c.Check(req.GetSubnet() == "" || op.Network == "", "network", "cannot be given together with subnet; choose one")
	c.Check(exact || !op.AllowGateway, "allowGateway", "needs address: the gateway is never chosen automatically")
	c.Check(len(op.Addresses) > 0 || !op.Add, "add", "needs addresses")
	op.Count = c.Count(req.GetCount())
	c.ReserveReply(int(op.Count) + len(op.Addresses))
	c.Check(!exact || op.Count == 0, "count", "cannot be %d together with address, which names one", op.Count)
	return op
}

func formatAllocate(c *call.Call, op *command.Allocate, result *command.Result) *pb.AllocateResponse {
	response := &pb.AllocateResponse{Header: c.Header, Allocations: c.FormatHoldings(result.Holdings), Created: result.Created}
	if !result.Created {
		response.NotApplied = op.NotApplied(result.Holdings.Allocations)
	}
	return response
}

func (s handlers) Release(ctx context.Context, req *pb.ReleaseRequest) (*pb.ReleaseResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, parseRelease(c, req))
	if err != nil {
		return nil, err
	}
	return finishRelease(ctx, c, req, result)
}

func parseRelease(c *call.Call, req *pb.ReleaseRequest) command.Operation {
	op := &command.Release{
		Owner:      c.Text("owner", req.GetOwner()),
		Interface:  req.Interface,
		Address:    c.Addr("address", req.GetAddress()),
		Force:      req.GetForce(),
		IfRevision: req.GetIfRevision(),
		Unused:     req.GetUnused(),
		EndCooling: req.GetEndCooling(),
		Quarantine: c.Duration("quarantine", req.GetQuarantine(), convert.MaxDuration),
	}
	c.Text("interface", req.GetInterface())
	switch {
	case op.EndCooling:
		c.RequireRole(record.TenantAdmin, "endCooling")
		c.Check(req.GetAddress() != "" && *op == command.Release{Address: op.Address, EndCooling: true}, "endCooling",
			"takes address, and nothing else")
	case op.Force:
		c.Check(req.GetAddress() != "", "force", "needs address")
		c.Check(op.Owner == "" && op.Interface == nil, "force", "ignores the holder; leave out owner and interface, or force")
	default:
		c.Check(op.Owner != "", "owner", "is required; to release an address whoever holds it, set force")
	}
	return op
}

// finishRelease releases the rest of a large owner.
func finishRelease(ctx context.Context, c *call.Call, req *pb.ReleaseRequest, first *command.Result) (*pb.ReleaseResponse, error) {
	response := &pb.ReleaseResponse{Released: c.FormatHoldings(first.Holdings), CoolingEnded: first.CoolingEnded}
	for _, addr := range first.Left {
		response.Left = append(response.Left, addr.String())
	}
	var err error
	if first.More {
		err = c.WriteInSteps(ctx, parseRelease(c, req), first, func(step *command.Result) {
			response.MoreReleased += uint64(len(step.Holdings.Allocations))
			response.MoreLeft += uint64(len(step.Left))
		})
	}
	response.Header = c.Header
	return response, err
}

func (s handlers) Renew(ctx context.Context, req *pb.RenewRequest) (*pb.RenewResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, parseRenew(c, req))
	if err != nil {
		return nil, err
	}
	return formatRenew(c, result), nil
}

func parseRenew(c *call.Call, req *pb.RenewRequest) command.Operation {
	c.Text("interface", req.GetInterface())
	return &command.Renew{
		Owner: c.Owner(req), Interface: req.Interface, Address: c.Addr("address", req.GetAddress()), TTL: c.TTL("ttl", req.GetTtl()),
		InUseFor: c.Duration("inUseFor", req.GetInUseFor(), convert.MaxDuration), IfRevision: req.GetIfRevision(),
	}
}

func formatRenew(c *call.Call, result *command.Result) *pb.RenewResponse {
	return &pb.RenewResponse{Header: c.Header, Allocations: c.FormatHoldings(result.Holdings)}
}

func (s handlers) UpdateAllocation(ctx context.Context, req *pb.UpdateAllocationRequest) (*pb.UpdateAllocationResponse, error) {
	c, in := s.Begin(ctx, req), req.GetAllocation()
	op := &command.UpdateAllocation{
		Owner:     c.Text("allocation.owner", in.GetOwner()),
		Interface: c.Text("allocation.interface", in.GetInterface()),
		Address:   c.Addr("allocation.address", in.GetAddress()),
		Details:   c.Details("allocation.", in), IfRevision: req.GetIfRevision(),
		TTL: c.TTL("allocation.ttl", in.GetTtl()), AllowGateway: in.GetAllowGateway(), Unused: req.GetUnused(),
		Fields: c.Mask(in, req.GetUpdateMask()), LabelEdit: c.LabelEdit(req), Members: c.Members("allocation.members", in.GetMembers()),
		MemberEdit: command.MemberEdit{
			AddMembers: c.Members("addMembers", req.GetAddMembers()), RemoveMembers: c.Members("removeMembers", req.GetRemoveMembers()),
		},
	}
	c.Check(op.Owner != "" || in.GetAddress() != "", "allocation.address", "is required, unless owner is given")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.UpdateAllocationResponse{Header: c.Header, Allocations: c.FormatHoldings(result.Holdings)}, nil
}

func (s handlers) Lookup(ctx context.Context, req *pb.LookupRequest) (*pb.LookupResponse, error) {
	return lookup(ctx, s.Begin(ctx, req), req)
}

func lookup(ctx context.Context, c *call.Call, req *pb.LookupRequest) (*pb.LookupResponse, error) {
	op := parseLookup(c, req)
	var found record.Holdings
	var attached []record.Holdings
	var inherited []query.InheritedLabel
	if err := c.View(ctx, req, func(v *query.View) (err *record.Error) {
		if found, attached, err = op.Read(v); err == nil {
			inherited = v.AddressLineages()(op.Address).Inherited(found.Allocations[0].Labels)
		}
		return err
	}); err != nil {
		return nil, err
	}
	response := formatLookup(c, found, attached)
	response.Allocation.InheritedLabels = convert.FormatInherited(inherited)
	return response, nil
}

func parseLookup(c *call.Call, req *pb.LookupRequest) *command.Lookup {
	return &command.Lookup{Address: c.Address(req), IfRevision: req.GetIfRevision()}
}

func formatLookup(c *call.Call, found record.Holdings, attached []record.Holdings) *pb.LookupResponse {
	response := &pb.LookupResponse{Header: c.Header, Allocation: c.FormatHoldings(found)[0]}
	for _, h := range attached {
		floating := c.FormatHoldings(h)[0]
		floating.Space = h.Allocations[0].Target.From
		response.Floating = append(response.Floating, floating)
	}
	return response
}

func (s handlers) ListAllocations(ctx context.Context, req *pb.ListAllocationsRequest) (*pb.ListAllocationsResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.Filter{
		Subnet:     c.Ref("subnet", req.GetSubnet()),
		Within:     c.Area("within", req.GetWithin()),
		Owner:      c.Text("owner", req.GetOwner()),
		Hostname:   c.Text("hostname", req.GetHostname()),
		Network:    c.Name("network", req.GetNetwork()),
		Host:       c.HostName("host", req.GetHost()),
		MAC:        c.MAC("mac", req.GetMac()),
		Labels:     c.Labels("labels", req.GetLabels()),
		Floating:   req.GetFloating(),
		AllTenants: c.AllTenants(req.GetAllTenants()),
		Block:      c.Name("block", req.GetBlock()),

		InheritLabels: req.GetInheritLabels(),
	}
	pg := c.Page("allocations", req)
	after := c.AfterAddr(pg)
	var found record.Holdings
	var more bool
	var lineageOf func(netip.Addr) query.Lineage
	if err := c.Scan(ctx, req, func(v *query.View) (err *record.Error) {
		found, more, err = v.ListAllocations(filter, after, pg.Size)
		lineageOf = v.AddressLineages() // The state is frozen, so it outlives the scan.
		return err
	}); err != nil {
		return nil, err
	}
	response := &pb.ListAllocationsResponse{Header: c.Header, Allocations: c.FormatHoldings(found)}
	if filter.InheritLabels {
		for i, a := range found.Allocations {
			response.Allocations[i].InheritedLabels = convert.FormatInherited(lineageOf(a.Address).Inherited(a.Labels))
		}
	}
	if more {
		response.NextPageToken = pg.Token(found.Allocations[len(found.Allocations)-1].Address.String())
	}
	return response, nil
}

func (s handlers) AttachFloating(ctx context.Context, req *pb.AttachFloatingRequest) (*pb.AttachFloatingResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, &command.Attach{
		Address:    c.Address(req),
		Fixed:      c.Addr("fixedAddress", c.Require("fixedAddress", req.GetFixedAddress())),
		FixedSpace: c.NameOr("fixedSpace", req.GetFixedSpace(), record.Default),
		IfRevision: req.GetIfRevision(),
		Add:        req.GetAdd(),
	})
	if err != nil {
		return nil, err
	}
	return &pb.AttachFloatingResponse{Header: c.Header, Allocation: c.FormatHoldings(result.Holdings)[0]}, nil
}

func (s handlers) DetachFloating(ctx context.Context, req *pb.DetachFloatingRequest) (*pb.DetachFloatingResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.Attach{Address: c.Address(req), Fixed: c.Addr("fixedAddress", req.GetFixedAddress()), IfRevision: req.GetIfRevision()}
	if op.Remove = op.Fixed.IsValid(); op.Remove {
		op.FixedSpace = c.NameOr("fixedSpace", req.GetFixedSpace(), record.Default)
	}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.DetachFloatingResponse{Header: c.Header, Allocation: c.FormatHoldings(result.Holdings)[0]}, nil
}
