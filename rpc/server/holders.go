package server

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file has the calls that change who holds what, without a moment in which a holder has nothing.

func (s handlers) TransferAddresses(ctx context.Context, req *pb.TransferAddressesRequest) (*pb.TransferAddressesResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.TransferAddresses{
		Address: c.Addr("address", req.GetAddress()), Owner: c.Owner(req), Interface: req.Interface,
		ToTenant: c.Name("toTenant", req.GetToTenant()), ToOwner: c.Text("toOwner", req.GetToOwner()), ToInterface: req.ToInterface,
		Hostname: req.Hostname, Add: req.GetAdd(), IfRevision: req.GetIfRevision(),
	}
	c.Text("interface", req.GetInterface())
	c.Text("toInterface", req.GetToInterface())
	if c.Text("hostname", req.GetHostname()); req.Mac != nil {
		op.MAC = new(c.MAC("mac", req.GetMac()))
	}
	if op.ToTenant != "" && op.ToTenant != c.Scope.Tenant {
		c.RequireRole(record.ClusterAdmin, "toTenant")
	}
	c.Check(op.ToOwner != "" || op.ToInterface != nil || op.ToTenant != "", "toOwner", "is required, or else toInterface or toTenant")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.TransferAddressesResponse{
		Header: c.Header, Allocations: c.FormatHoldings(result.Holdings), Transferred: !result.Repeated, OtherCount: result.Count,
	}, nil
}

func (s handlers) Renumber(ctx context.Context, req *pb.RenumberRequest) (*pb.RenumberResponse, error) {
	c, response := s.Begin(ctx, req), new(pb.RenumberResponse)
	op := parseRenumber(c, req)
	err := writeForHolders(ctx, c, req, op, &op.After, func(step *command.Result) {
		for _, r := range step.Progress.Replacements {
			if response.Count++; len(response.Replacements) < command.MaxHoldersPerStep {
				response.Replacements = append(response.Replacements,
					&pb.Replacement{From: r.From.String(), To: r.To.String(), Owner: r.Owner, Interface: r.Interface})
			}
		}
		addSkipped(&response.Skipped, &response.SkippedCount, step.Progress)
	})
	response.Header = c.Header
	return response, err
}

func parseRenumber(c *call.Call, req *pb.RenumberRequest) *command.Renumber {
	op := &command.Renumber{
		Owner: c.Text("owner", req.GetOwner()), Interface: req.Interface, From: c.Ref("from", req.GetFrom()), To: c.Ref("to", req.GetTo()),
		KeepOffset: req.GetKeepOffset(), IfRevision: req.GetIfRevision(),
	}
	c.Text("interface", req.GetInterface())
	switch {
	case req.GetFinish():
		op.Stage = command.Finish
		c.Check(!req.GetAbort(), "abort", "cannot be given together with finish; choose one")
	case req.GetAbort():
		op.Stage = command.Abort
	default:
		c.Require("to", req.GetTo())
	}
	if op.Owner == "" {
		c.Check(req.GetFrom() != "", "owner", "is required, or else from")
		c.Check(op.Interface == nil && op.IfRevision == 0, "owner", "is required with interface or ifRevision")
		c.RequireRole(record.TenantAdmin, "renumbering a whole subnet")
		c.ReserveReply(convert.MaxPageSize)
	}
	return op
}

func (s handlers) AddFamily(ctx context.Context, req *pb.AddFamilyRequest) (*pb.AddFamilyResponse, error) {
	c, response := s.Begin(ctx, req), new(pb.AddFamilyResponse)
	op := &command.AddFamily{Network: c.RequiredName("network", req.GetNetwork()), Family: c.Family(req.GetFamily())}
	c.ReserveReply(command.MaxHoldersPerStep)
	err := writeForHolders(ctx, c, req, op, &op.After, func(step *command.Result) {
		for a, subnet := range step.Holdings.All() {
			if response.Count++; len(response.Allocations) < command.MaxHoldersPerStep {
				response.Allocations = append(response.Allocations, c.FormatAllocation(a, subnet.WithoutOptions()))
			}
		}
		addSkipped(&response.Skipped, &response.SkippedCount, step.Progress)
	})
	response.Header = c.Header
	return response, err
}

// writeForHolders carries out all steps of an operation, whose field after says where the next begins.
func writeForHolders(
	ctx context.Context, c *call.Call, req call.WriteRequest, op command.Operation, after *netip.Addr, each func(*command.Result),
) error {
	first, err := c.Write(ctx, req, op)
	if err != nil {
		return err
	}
	advance := func(step *command.Result) {
		*after = step.Progress.Last
		each(step)
	}
	advance(first)
	return c.WriteInSteps(ctx, op, first, advance)
}

var whySkipped = map[string]string{
	record.ReasonRenumbering:      "it is in another renumbering; finish or abort that first",
	record.ReasonInUse:            "it is in no renumbering, and stays; renumber again to take it along",
	record.ReasonDelegated:        "it was handed to a driver client; renumber it there",
	record.ReasonAddressIsGateway: "it is a gateway, or would be one; allocate the router's new address by itself",
	record.ReasonMACRequired:      "the new address is derived from a MAC, and its holder has none, or several addresses",
	record.ReasonMACInUse:         "another holder on the network has its MAC",
	record.ReasonNoSubnetForHost:  "no subnet of the other family serves its host",
	record.ReasonTooMany:          "its interface would hold too much",
}

func addSkipped(list *[]*pb.SkippedAddress, count *uint64, step *command.Progress) {
	*count += uint64(step.SkippedCount)
	for _, s := range step.Skipped[:min(len(step.Skipped), command.MaxSkipped-len(*list))] {
		*list = append(*list, &pb.SkippedAddress{
			Address: s.Address.String(), Owner: s.Owner, Interface: s.Interface, Reason: s.Reason,
			Message: cmp.Or(whySkipped[s.Reason], "the address that is meant for it is not free; allocate for it alone to see why"),
		})
	}
}
