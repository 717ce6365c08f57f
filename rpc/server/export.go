package server

import (
	"cmp"
	"context"
	"iter"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const exportPieceBytes = 64 << 10

func (s ipamService) Export(ctx context.Context, req *allotv1.ExportRequest, stream *connect.ServerStream[allotv1.ExportResponse]) error {
	return serveStream(ctx, s.Server, req, stream, s.export)
}

func (s ipamService) export(ctx context.Context, req *allotv1.ExportRequest, send func(*allotv1.ExportResponse) error) error {
	c := s.begin(ctx, req)
	req.Consistency = cmp.Or(req.GetConsistency(), allotv1.Consistency_CONSISTENCY_LINEARIZABLE)
	spaces := list(&c.parser, "spaces", req.GetSpaces(), maxRanges, func(name string) (string, error) { return c.name("spaces", name), nil })
	c.expect(maxPageSize)
	var items iter.Seq[fsm.Exported]
	clock := leaseClock{wall: time.Now()}
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		clock.state = v.State
		items, err = v.Export(spaces)
		return err
	}); err != nil {
		return err
	}
	piece, size := &allotv1.ExportResponse{Header: c.header, Tenant: c.scope.Tenant}, 0
	for item := range items {
		c.scope.Space = item.Space
		record := c.formatRecord(item, clock)
		if piece.Records, size = append(piece.Records, record), size+proto.Size(record); size < exportPieceBytes {
			continue
		}
		if err := c.checkStillValid(); err != nil {
			return err
		}
		if err := send(piece); err != nil {
			return err
		}
		piece.Records, size = nil, 0
	}
	return send(piece)
}

// leaseClock says when a lease will end. Cluster time stands still in an outage and in a backup,
// so a lease can outlast the time that it shows, and an import would take it for ended.
type leaseClock struct {
	state *fsm.State
	wall  time.Time
}

// leaseSlack is more than the committed time ever trails a working leader's clock. Within it, the
// shown time stands, so that exports of the same data are the same.
const leaseSlack = 15 * time.Second

func (k leaseClock) expiry(lease *fsm.Lease) *timestamppb.Timestamp {
	if lease != nil {
		if ends := k.wall.Add(k.state.Left(lease)); ends.Sub(time.Unix(0, lease.Ends)) > leaseSlack {
			return timestamppb.New(ends)
		}
	}
	return formatExpiry(lease)
}

func (c *call) formatRecord(item fsm.Exported, clock leaseClock) *allotv1.Record {
	out := new(allotv1.Record)
	switch r := item.Record.(type) {
	case *fsm.Host:
		out.Kind = &allotv1.Record_Host{Host: essence(formatHost(r))}
	case *fsm.Space:
		out.Kind = &allotv1.Record_Space{Space: essence(c.formatSpace(r))}
	case *fsm.Network:
		out.Kind = &allotv1.Record_Network{Network: essence(c.formatNetwork(r))}
	case *fsm.Policy:
		out.Kind = &allotv1.Record_Policy{Policy: essence(c.formatPolicy(r))}
	case *fsm.Block:
		out.Kind = &allotv1.Record_Block{Block: essence(c.formatBlock(r))}
	case *fsm.Subnet:
		out.Kind, out.DelegationKey = &allotv1.Record_Subnet{Subnet: essence(c.formatSubnet(r, ""))}, r.Delegation.Key
	case *fsm.Allocation:
		a := essence(c.formatAllocation(r, item.Link))
		if a.Subnet, out.Kind = item.Link.Subnet, (&allotv1.Record_Allocation{Allocation: a}); r.Lease != nil {
			out.Ttl, a.ExpireTime = formatDuration(r.Lease.TTL), clock.expiry(r.Lease)
		}
	case *fsm.Reservation:
		pin := essence(c.formatReservation(fsm.Pinned{Reservation: r}))
		pin.Subnet, out.Kind = item.Link.Subnet, &allotv1.Record_Reservation{Reservation: pin}
	case *fsm.Claim:
		claim := essence(c.formatClaim(fsm.ClaimStatus{Claim: r}))
		claim.ExpireTime = clock.expiry(r.Lease)
		out.Kind, out.Ttl = &allotv1.Record_Claim{Claim: claim}, formatDuration(r.TTL)
	case *fsm.Tenant:
		out.Kind = &allotv1.Record_Tenant{Tenant: essence(formatTenant(r, fsm.Tally{}, fsm.Footprint{}))}
	}
	return out
}

// derived lists the fields that follow from other records, by message, and under "" those of all.
var derived = map[protoreflect.Name][]protoreflect.Name{
	"":            {"revision", "create_time", "changed_by", "tenant"},
	"Subnet":      {"block", "prefix_length"},
	"Allocation":  {"subnet", "cidr", "gateway", "network", "options"},
	"Reservation": {"subnet"},
	"Claim":       {"allocations"},
	"Tenant":      {"addresses", "public_addresses", "resting_addresses", "state_bytes"},
}

// essence clears a resource's derived fields.
func essence[M proto.Message](resource M) M {
	m := resource.ProtoReflect()
	for _, kind := range []protoreflect.Name{"", m.Descriptor().Name()} {
		for _, name := range derived[kind] {
			if field := m.Descriptor().Fields().ByName(name); field != nil && m.Has(field) {
				m.Clear(field)
			}
		}
	}
	return resource
}
