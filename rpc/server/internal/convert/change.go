package convert

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// Moment reads a time as Unix nanoseconds, or zero for none.
func (p *Parser) Moment(field string, when *timestamppb.Timestamp) int64 {
	if when == nil {
		return 0
	}
	p.Check(when.IsValid() && when.GetSeconds() > 0 && when.AsTime().Year() < 2262, field, "must lie between the years 1970 and 2261")
	return when.AsTime().UnixNano()
}

func (p *Parser) ChangeFilter(in *pb.ListChangesRequest) query.ChangeFilter {
	f := query.ChangeFilter{
		Space: in.GetSpace(), Kind: strings.ToLower(p.Text("kind", in.GetKind())), Name: p.Text("name", in.GetName()),
		Owner: p.Text("owner", in.GetOwner()), Subject: p.TextWithin("subject", in.GetSubject(), MaxCommentBytes),
		RequestID: p.TextWithin("ofRequestId", in.GetOfRequestId(), MaxRequestIDBytes), Renewals: in.GetRenewals(),
	}
	if kinds := query.LoggedKinds(); f.Kind != "" && !slices.Contains(kinds, f.Kind) {
		p.Check(false, "kind", "%q is no kind of record; use one of %s", f.Kind, strings.Join(kinds, ", "))
	}
	if strings.Contains(in.GetAddress(), "/") {
		f.Within = Parsed(p, "address", in.GetAddress(), alloc.ParsePrefix)
	} else if addr := p.Addr("address", in.GetAddress()); addr.IsValid() {
		f.Within = netip.PrefixFrom(addr, addr.BitLen())
	}
	return f
}

// FormatChange shows the records as they were then, in their own tenant and space.
func FormatChange(c *record.Change) *pb.Change {
	c = query.AsShown(c)
	f := &Formatter{Scope: query.Scope{Tenant: c.Tenant, Space: c.Space}}
	return &pb.Change{
		Revision: c.Revision, Time: FormatTime(c.Wall), Subject: c.Actor, Source: c.Source, RequestId: c.RequestID, Comment: c.Comment,
		Kind: query.KindOf(c.Record()), Name: query.NameOf(c.Record()), Action: c.Type.String(), Tenant: c.Tenant, Space: c.Space,
		Before: f.formatChanged(c, c.Before), After: f.formatChanged(c, c.After), Undoes: c.Undoes, Operation: c.Operation.String(),
	}
}

// SetOtherSubject relies on an event's kinds being named as a record's are.
func SetOtherSubject(out *pb.Event, o *query.Other) {
	f := &Formatter{Scope: query.Scope{Tenant: o.Change.Tenant, Space: o.Change.Space}}
	copyKind(out, f.formatChanged(o.Change, o.Record))
}

// FormatRenamed relies on the response's kinds being named as a record's are.
func (f *Formatter) FormatRenamed(out *pb.RenameResponse, result *command.Result) {
	for _, r := range []any{
		result.Subnet, result.Block, result.Network, result.Policy, result.Pool, result.Space, result.Host, result.Driver,
	} {
		if !reflect.ValueOf(r).IsNil() {
			copyKind(out, f.formatChanged(&record.Change{Block: result.SubnetBlock}, r))
		}
	}
}

// copyKind sets the field of out that is named as the record's kind.
func copyKind(out proto.Message, r *pb.Record) {
	to, kind := out.ProtoReflect(), r.ProtoReflect().WhichOneof(recordKinds)
	to.Set(to.Descriptor().Fields().ByName(kind.Name()), r.ProtoReflect().Get(kind))
}

func (f *Formatter) formatChanged(c *record.Change, r any) *pb.Record {
	out := new(pb.Record)
	switch r := r.(type) {
	case nil:
		return nil
	case *record.Allocation:
		if wrap(out, f.FormatAllocation(r, c.Subnet.WithoutOptions())); r.Lease != nil {
			out.Ttl = FormatDuration(r.Lease.TTL)
		}
	case *record.Reservation:
		wrap(out, f.FormatReservation(record.ReservationStatus{Reservation: r, Subnet: c.Subnet.Name}))
	case *record.Claim:
		wrap(out, f.FormatClaim(record.ClaimStatus{Claim: r}))
	case *record.Subnet:
		wrap(out, f.FormatSubnet(r, c.Block))
	case *record.Block:
		wrap(out, f.FormatBlock(r))
	case *record.Driver:
		wrap(out, f.FormatDriver(r))
	case *record.Token:
		wrap(out, FormatToken(r))
	case *record.Settings:
		wrap(out, FormatSettings(*r))
	case *record.Restore:
		wrap(out, FormatRestore(r))
	case *record.Member:
		wrap(out, &pb.Member{
			Id: r.ID, Name: r.Name, Region: r.Region, Version: r.Version, ApiUrl: r.APIURL, RaftAddress: r.RaftAddress,
			Replica: r.Replica, Demoted: r.Demoted,
		})
	case *record.Cooldown:
		out.Kind = &pb.Record_Cooldown{Cooldown: &pb.Allocation{
			Address: r.Address.String(), Tenant: r.Tenant, Space: c.Space, Owner: r.Owner, Interface: r.Interface, Mac: FormatMAC(r.MAC),
		}}
	default:
		for _, k := range exportedKinds {
			if m := k.export(f, r); m != nil {
				wrap(out, m)
			}
		}
	}
	return out
}
