package server

import (
	"context"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// This file serves DriverService, which lets this cluster be another's driver.

// keyed is a request that its key makes safe to repeat, so it needs no requestId.
type keyed struct{}

func (keyed) GetRequestId() string { return "" }

// note returns a label that tells an operator what the client calls a grant.
func note(c *call.Call, field, value string) record.Labels {
	if value == "" {
		return nil
	}
	return record.Labels{{Key: "client-" + field, Value: c.Text(field, value)}}
}

func (s handlers) AllocateSubnet(ctx context.Context, req *pb.AllocateSubnetRequest) (*pb.AllocateSubnetResponse, error) {
	c := s.BeginForClient(ctx, req)
	op := &command.Delegate{
		To: c.Delegation(req.GetClient(), req.GetKey()), Exact: c.Prefix("cidr", req.GetCidr()),
		Within: c.Prefixes("within", req.GetWithin()),
		Bits:   c.Bits("prefixLength", req.GetPrefixLength()), Labels: note(c, "name", req.GetName()),
		AsRegion: c.Origin.Identity.Region() != "",
	}
	c.Check((req.GetCidr() == "") != (op.Bits == 0), "cidr", "or prefixLength is required, but not both")
	c.Check(req.GetCidr() != "" || len(op.Within) > 0, "within", "is required with prefixLength")
	result, err := c.Write(ctx, keyed{}, op)
	if err != nil {
		return nil, err
	}
	return &pb.AllocateSubnetResponse{Header: c.Header, Cidr: result.Subnet.Prefix.String()}, nil
}

func (s handlers) ReleaseSubnet(ctx context.Context, req *pb.ReleaseSubnetRequest) (*pb.ReleaseSubnetResponse, error) {
	c := s.BeginForClient(ctx, req)
	_, err := c.Write(ctx, keyed{}, &command.Undelegate{From: c.Delegation(req.GetClient(), req.GetKey())})
	return &pb.ReleaseSubnetResponse{Header: c.Header}, err
}

func (s handlers) AllocateAddress(ctx context.Context, req *pb.AllocateAddressRequest) (*pb.AllocateAddressResponse, error) {
	c := s.BeginForClient(ctx, req)
	to, mac := c.Delegation(req.GetClient(), req.GetKey()), c.MAC("mac", req.GetMac())
	op := &command.Allocate{
		Owner: record.DelegateOwner(to.Client), Interface: to.Key, Subnet: record.Ref{
			Prefix: c.Prefix("subnet", c.Require("subnet", req.GetSubnet())),
		},
		Address: c.Addr("address", req.GetAddress()), AllowGateway: req.GetAllowGateway(),
		// The MAC is left out: on a network it could belong to only one key.
		Details: record.Details{Hostname: c.Text("hostname", req.GetHostname()), Labels: note(c, "owner", req.GetOwner())},
	}
	if req.GetEui64() {
		var err error
		c.Check(req.GetAddress() == "" && mac != record.MAC{}, "eui64", "needs mac, and no address")
		op.Address, err = alloc.EUI64(op.Subnet.Prefix, mac)
		c.Check(err == nil, "eui64", "%v", err)
	}
	// A region's token could not release the address, so its syncs would never end.
	s.Machine.View(func(now *query.State) {
		if v, err := now.In(c.Scope); err == nil && c.Err == nil {
			if r := now.Regions.Named(v.SpaceID, to.Client); r != nil && r.Cluster != "" && now.OwnerView(&r.Meta).Tenant == v.Tenant {
				c.Err = apierr.New(connect.CodePermissionDenied, record.ReasonNotYours,
					"client %q is a region, which takes only prefixes; choose another name", to.Client)
			}
		}
	})
	result, err := c.Write(ctx, keyed{}, op)
	if err != nil {
		return nil, err
	}
	return &pb.AllocateAddressResponse{Header: c.Header, Address: result.Holdings.Allocations[0].Address.String()}, nil
}

func (s handlers) ReleaseAddress(ctx context.Context, req *pb.ReleaseAddressRequest) (*pb.ReleaseAddressResponse, error) {
	c := s.BeginForClient(ctx, req)
	from := c.Delegation(req.GetClient(), req.GetKey())
	_, err := c.Write(ctx, keyed{}, &command.Release{Owner: record.DelegateOwner(from.Client), Interface: &from.Key})
	return &pb.ReleaseAddressResponse{Header: c.Header}, err
}

func (s handlers) ListGrants(ctx context.Context, req *pb.ListGrantsRequest) (*pb.ListGrantsResponse, error) {
	c := s.BeginForClient(ctx, req)
	client, pg, response := c.Client(req.GetClient()), c.Page("grants", req), new(pb.ListGrantsResponse)
	scope := c.Scope
	c.LeaveSpace() // The name may be a former one.
	return response, c.Scan(ctx, call.Linearizable, func(now *query.View) *record.Error {
		scope.Space, _ = now.SpaceOfClient(scope, client)
		v, err := now.In(scope)
		if err == nil {
			err = v.CheckClient(client)
		}
		if err != nil {
			return err
		}
		found, more := v.ListDelegations(client, pg.After, pg.Size)
		for _, d := range found {
			grant := &pb.Grant{Key: d.Key, Address: d.String()}
			if d.Subnet {
				grant.Address, grant.Cidr = "", d.String()
			}
			response.Grants = append(response.Grants, grant)
		}
		if response.Header, response.AwaitedSync = c.Header, v.AwaitsSync(client); more {
			response.NextPageToken = pg.Token(found[len(found)-1].Cursor)
		}
		return nil
	})
}
