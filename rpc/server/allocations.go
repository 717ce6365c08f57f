package server

import (
	"context"
	"net/netip"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) Allocate(ctx context.Context, req *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error) {
	c := s.begin(ctx, req)
	op := c.parseAllocate(req)
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return c.formatAllocate(op, result), nil
}

func (c *call) parseAllocate(req *allotv1.AllocateRequest) *fsm.Allocate {
	op := &fsm.Allocate{
		Owner:        c.owner(req),
		Interface:    c.text("interface", req.GetInterface(), maxTextBytes),
		Subnet:       c.ref("subnet", req.GetSubnet()),
		Address:      c.addr("address", req.GetAddress()),
		Details:      c.details("", req),
		AllowGateway: req.GetAllowGateway(),
		Network:      c.name("network", req.GetNetwork()),
		Family:       c.family(req.GetFamily()),
		Host:         c.hostName("host", req.GetHost()),
		Contiguous:   req.GetContiguous(),
		TTL:          c.ttl("ttl", req.GetTtl()),
		Floating:     req.GetFloating(),
		Add:          req.GetAdd(),
		InUseFor:     c.duration("inUseFor", req.GetInUseFor(), maxDuration),
	}
	exact := req.GetAddress() != ""
	if op.Addresses = list(&c.parser, "addresses", req.GetAddresses(), 2*fsm.MaxCount, alloc.ParseAddr); len(op.Addresses) > 0 {
		c.check(!exact && req.GetSubnet()+op.Network == "" && op.Family == 0 && req.GetCount() == 0 && !op.Contiguous,
			"addresses", "cannot be given together with subnet, network, address, count, family or contiguous")
		slices.SortFunc(op.Addresses, netip.Addr.Compare)
		op.Addresses, exact = slices.Compact(op.Addresses), true
	}
	c.check(exact || req.GetSubnet() != "" || op.Network != "", "subnet", "is required, unless network or address is given")
	c.check(req.GetSubnet() == "" || op.Network == "", "network", "cannot be given together with subnet; choose one")
	c.check(exact || !op.AllowGateway, "allowGateway", "needs address: the gateway is never chosen automatically")
	c.check(len(op.Addresses) > 0 || !op.Add, "add", "needs addresses")
	op.Count = c.count(req.GetCount())
	c.expect(int(op.Count) + len(op.Addresses))
	c.check(!exact || op.Count == 0, "count", "cannot be %d together with address, which names one", op.Count)
	return op
}

func (c *call) formatAllocate(op *fsm.Allocate, result *fsm.Result) *allotv1.AllocateResponse {
	response := &allotv1.AllocateResponse{Header: c.header, Allocations: c.formatHoldings(result.Holdings), Created: result.Created}
	if !result.Created {
		response.NotApplied = op.NotApplied(result.Holdings.Allocations)
	}
	return response
}

func (s ipamService) Release(ctx context.Context, req *allotv1.ReleaseRequest) (*allotv1.ReleaseResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, c.parseRelease(req))
	if err != nil {
		return nil, err
	}
	return c.finishRelease(ctx, req, result)
}

func (c *call) parseRelease(req *allotv1.ReleaseRequest) fsm.Operation {
	op := &fsm.Release{
		Owner:      c.text("owner", req.GetOwner(), maxTextBytes),
		Interface:  req.Interface,
		Address:    c.addr("address", req.GetAddress()),
		Force:      req.GetForce(),
		IfRevision: req.GetIfRevision(),
		Unused:     req.GetUnused(),
		EndCooling: req.GetEndCooling(),
		Quarantine: c.duration("quarantine", req.GetQuarantine(), maxDuration),
	}
	c.text("interface", req.GetInterface(), maxTextBytes)
	switch {
	case op.EndCooling:
		c.needs(fsm.TenantAdmin, "endCooling")
		c.check(req.GetAddress() != "" && *op == fsm.Release{Address: op.Address, EndCooling: true}, "endCooling", "takes address, and nothing else")
	case op.Force:
		c.check(req.GetAddress() != "", "force", "needs address")
		c.check(op.Owner == "" && op.Interface == nil, "force", "ignores the holder; leave out owner and interface, or force")
	default:
		c.check(op.Owner != "", "owner", "is required; to release an address whoever holds it, set force")
	}
	return op
}

// finishRelease releases the rest of a large owner.
func (c *call) finishRelease(ctx context.Context, req *allotv1.ReleaseRequest, first *fsm.Result) (*allotv1.ReleaseResponse, error) {
	response := &allotv1.ReleaseResponse{Released: c.formatHoldings(first.Holdings), CoolingEnded: first.CoolingEnded}
	var err error
	if first.More {
		err = c.writeInSteps(ctx, req, c.parseRelease(req), first, func(step *fsm.Result) {
			response.MoreReleased += uint64(len(step.Holdings.Allocations))
		})
	}
	response.Header = c.header
	return response, err
}

func (s ipamService) Renew(ctx context.Context, req *allotv1.RenewRequest) (*allotv1.RenewResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, c.parseRenew(req))
	if err != nil {
		return nil, err
	}
	return c.formatRenew(result), nil
}

func (c *call) parseRenew(req *allotv1.RenewRequest) fsm.Operation {
	c.text("interface", req.GetInterface(), maxTextBytes)
	return &fsm.Renew{
		Owner: c.owner(req), Interface: req.Interface, Address: c.addr("address", req.GetAddress()), TTL: c.ttl("ttl", req.GetTtl()),
		InUseFor: c.duration("inUseFor", req.GetInUseFor(), maxDuration),
	}
}

func (c *call) formatRenew(result *fsm.Result) *allotv1.RenewResponse {
	return &allotv1.RenewResponse{Header: c.header, Allocations: c.formatHoldings(result.Holdings)}
}

func (s ipamService) UpdateAllocation(ctx context.Context, req *allotv1.UpdateAllocationRequest) (*allotv1.UpdateAllocationResponse, error) {
	c, in := s.begin(ctx, req), req.GetAllocation()
	op := &fsm.UpdateAllocation{
		Owner:     c.text("allocation.owner", in.GetOwner(), maxTextBytes),
		Interface: c.text("allocation.interface", in.GetInterface(), maxTextBytes),
		Address:   c.addr("allocation.address", in.GetAddress()),
		Details:   c.details("allocation.", in), IfRevision: req.GetIfRevision(),
		TTL: c.ttl("allocation.ttl", in.GetTtl()), AllowGateway: in.GetAllowGateway(), Unused: req.GetUnused(),
		// The rest selects, or is output of an earlier call.
		Fields: c.mask(&allotv1.Allocation{
			Labels: in.GetLabels(), Hostname: in.GetHostname(), Mac: in.GetMac(), Ttl: in.GetTtl(), AllowGateway: in.GetAllowGateway(),
		}, req.GetUpdateMask()),
	}
	c.check(op.Owner != "" || in.GetAddress() != "", "allocation.address", "is required, unless owner is given")
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateAllocationResponse{Header: c.header, Allocations: c.formatHoldings(result.Holdings)}, nil
}

func (s ipamService) Lookup(ctx context.Context, req *allotv1.LookupRequest) (*allotv1.LookupResponse, error) {
	return s.begin(ctx, req).lookup(ctx, req)
}

func (c *call) lookup(ctx context.Context, req *allotv1.LookupRequest) (*allotv1.LookupResponse, error) {
	addr := c.address(req)
	var found fsm.Holdings
	var attached []fsm.Holdings
	if err := c.view(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		if found, err = v.Lookup(addr); err == nil {
			attached = v.Attached(found.Allocations[0])
		}
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.LookupResponse{Header: c.header, Allocation: c.formatHoldings(found)[0]}
	for _, h := range attached {
		floating := c.formatHoldings(h)[0]
		floating.Space = h.Allocations[0].Target.From
		response.Floating = append(response.Floating, floating)
	}
	return response, nil
}

func (s ipamService) ListAllocations(ctx context.Context, req *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
	c := s.begin(ctx, req)
	filter := fsm.Filter{
		Subnet:     c.ref("subnet", req.GetSubnet()),
		Within:     c.area("within", req.GetWithin()),
		Owner:      c.text("owner", req.GetOwner(), maxTextBytes),
		Hostname:   c.text("hostname", req.GetHostname(), maxTextBytes),
		Network:    c.name("network", req.GetNetwork()),
		Host:       c.hostName("host", req.GetHost()),
		MAC:        c.mac("mac", req.GetMac()),
		Labels:     c.labels("labels", req.GetLabels()),
		Floating:   req.GetFloating(),
		AllTenants: c.allTenants(req.GetAllTenants()),
	}
	pg := c.page("allocations", req)
	after := c.afterAddr(pg)
	var found fsm.Holdings
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, more, err = v.Allocations(filter, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListAllocationsResponse{Header: c.header, Allocations: c.formatHoldings(found)}
	if more {
		response.NextPageToken = pg.token(found.Allocations[len(found.Allocations)-1].Address.String())
	}
	return response, nil
}

func (c *call) allTenants(asked bool) bool {
	if asked && !c.scope.Admin && c.failure == nil {
		c.failure = fail(connect.CodePermissionDenied, "ADMIN_ONLY", "allTenants is for a cluster admin who names no other tenant")
	}
	return asked
}

func (p *parser) owner(req interface{ GetOwner() string }) string {
	return p.text("owner", p.require("owner", req.GetOwner()), maxTextBytes)
}

type detailed interface {
	GetMac() string
	GetHostname() string
	GetLabels() map[string]string
}

func (p *parser) details(prefix string, in detailed) fsm.Details {
	return fsm.Details{
		MAC:      p.mac(prefix+"mac", in.GetMac()),
		Hostname: p.text(prefix+"hostname", in.GetHostname(), maxTextBytes),
		Labels:   p.labels(prefix+"labels", in.GetLabels()),
	}
}

// count gives zero for one, so that both spellings make the same command.
func (p *parser) count(count uint32) uint16 {
	if count <= 1 || !p.check(count <= fsm.MaxCount, "count", "is %d, and the limit is %d", count, fsm.MaxCount) {
		return 0
	}
	return uint16(count)
}

func (p *parser) family(family allotv1.Family) fsm.Family {
	switch family {
	case allotv1.Family_FAMILY_IPV4:
		return 4
	case allotv1.Family_FAMILY_IPV6:
		return 6
	}
	p.check(family == allotv1.Family_FAMILY_UNSPECIFIED, "family", "%d is no family; use FAMILY_IPV4 or FAMILY_IPV6", family)
	return 0
}
