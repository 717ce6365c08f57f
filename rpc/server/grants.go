package server

import (
	"context"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// driverService lets this cluster be another's driver.
type driverService struct{ *Server }

// keyed is a request that its key makes safe to repeat, so it needs no requestId.
type keyed struct{}

func (keyed) GetRequestId() string { return "" }

func (p *parser) client(name string) string {
	return p.nameWithin("client", p.require("client", name), maxRequestIDBytes)
}

func (p *parser) delegation(req interface {
	GetClient() string
	GetKey() string
},
) fsm.Delegation {
	return fsm.Delegation{Client: p.client(req.GetClient()), Key: p.text("key", p.require("key", req.GetKey()), maxRequestIDBytes)}
}

// note returns a label that tells an operator what the client calls a grant.
func (p *parser) note(field, value string) fsm.Labels {
	if value == "" {
		return nil
	}
	return fsm.Labels{{Key: "client-" + field, Value: p.text(field, value, maxTextBytes)}}
}

func (s driverService) AllocateSubnet(ctx context.Context, req *allotv1.AllocateSubnetRequest) (*allotv1.AllocateSubnetResponse, error) {
	c := s.begin(ctx, req)
	op := &fsm.Delegate{
		To: c.delegation(req), Exact: c.prefix("cidr", req.GetCidr()), Within: c.prefixes("within", req.GetWithin()),
		Bits: c.bits("prefixLength", req.GetPrefixLength()), Labels: c.note("name", req.GetName()),
	}
	c.check((req.GetCidr() == "") != (op.Bits == 0), "cidr", "or prefixLength is required, but not both")
	c.check(req.GetCidr() != "" || len(op.Within) > 0, "within", "is required with prefixLength")
	result, err := c.write(ctx, keyed{}, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.AllocateSubnetResponse{Header: c.header, Cidr: result.Subnet.Prefix.String()}, nil
}

func (s driverService) ReleaseSubnet(ctx context.Context, req *allotv1.ReleaseSubnetRequest) (*allotv1.ReleaseSubnetResponse, error) {
	c := s.begin(ctx, req)
	_, err := c.write(ctx, keyed{}, &fsm.Undelegate{From: c.delegation(req)})
	return &allotv1.ReleaseSubnetResponse{Header: c.header}, err
}

func (s driverService) AllocateAddress(ctx context.Context, req *allotv1.AllocateAddressRequest) (*allotv1.AllocateAddressResponse, error) {
	c := s.begin(ctx, req)
	to, mac := c.delegation(req), c.mac("mac", req.GetMac())
	op := &fsm.Allocate{
		Owner: fsm.DelegateOwner(to.Client), Interface: to.Key, Subnet: fsm.Ref{Prefix: c.prefix("subnet", c.require("subnet", req.GetSubnet()))},
		Address: c.addr("address", req.GetAddress()), AllowGateway: req.GetAllowGateway(),
		// The MAC is left out: on a network it could belong to only one key.
		Details: fsm.Details{Hostname: c.text("hostname", req.GetHostname(), maxTextBytes), Labels: c.note("owner", req.GetOwner())},
	}
	if req.GetEui64() {
		var err error
		c.check(req.GetAddress() == "" && mac != fsm.MAC{}, "eui64", "needs mac, and no address")
		op.Address, err = alloc.EUI64(op.Subnet.Prefix, mac)
		c.check(err == nil, "eui64", "%v", err)
	}
	result, err := c.write(ctx, keyed{}, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.AllocateAddressResponse{Header: c.header, Address: result.Holdings.Allocations[0].Address.String()}, nil
}

func (s driverService) ReleaseAddress(ctx context.Context, req *allotv1.ReleaseAddressRequest) (*allotv1.ReleaseAddressResponse, error) {
	c := s.begin(ctx, req)
	from := c.delegation(req)
	_, err := c.write(ctx, keyed{}, &fsm.Release{Owner: fsm.DelegateOwner(from.Client), Interface: &from.Key})
	return &allotv1.ReleaseAddressResponse{Header: c.header}, err
}

func (s driverService) ListGrants(ctx context.Context, req *allotv1.ListGrantsRequest) (*allotv1.ListGrantsResponse, error) {
	c := s.begin(ctx, req)
	client, pg, response := c.client(req.GetClient()), c.page("grants", req), new(allotv1.ListGrantsResponse)
	latest := &allotv1.LookupRequest{Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	return response, c.scan(ctx, latest, func(v *fsm.View) *fsm.Error {
		found, more := v.Delegations(client, pg.after, pg.size)
		for _, d := range found {
			grant := &allotv1.Grant{Key: d.Key, Address: d.String()}
			if d.Subnet {
				grant.Address, grant.Cidr = "", d.String()
			}
			response.Grants = append(response.Grants, grant)
		}
		if response.Header = c.header; more {
			response.NextPageToken = pg.token(found[len(found)-1].Cursor)
		}
		return nil
	})
}
