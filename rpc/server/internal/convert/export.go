package convert

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// LeaseClock says when a lease will end. Cluster time stands still in an outage and in a backup,
// so a lease can outlast the time that it shows, and an import would take it for ended.
type LeaseClock struct {
	State *query.State
	Wall  time.Time
}

// leaseSlack is more than the committed time ever trails a working leader's clock. Within it, the
// shown time stands, so that exports of the same data are the same.
const leaseSlack = 15 * time.Second

func (k LeaseClock) expiry(lease *record.Lease) *timestamppb.Timestamp {
	if lease != nil {
		if ends := k.Wall.Add(k.State.Left(lease)); ends.Sub(time.Unix(0, lease.Ends)) > leaseSlack {
			return timestamppb.New(ends)
		}
	}
	return formatExpiry(lease)
}

// FormatRecord writes one record of an export.
func (f *Formatter) FormatRecord(item query.Exported, clock LeaseClock) *pb.Record {
	out := new(pb.Record)
	switch r := item.Record.(type) {
	case *record.Block:
		out.Kind = &pb.Record_Block{Block: ClearDerived(f.FormatBlock(r))}
	case *record.Subnet:
		out.Kind, out.DelegationKey = &pb.Record_Subnet{Subnet: ClearDerived(f.FormatSubnet(r, ""))}, r.Delegation.Key
		out.LastChosen = FormatAddr(item.Last)
	case *record.Cooldown:
		return f.formatCooldown(r, clock)
	case *record.Allocation:
		a := ClearDerived(f.FormatAllocation(r, item.Subnet))
		if a.Subnet, out.Kind = item.Subnet.Name, (&pb.Record_Allocation{Allocation: a}); r.Lease != nil {
			out.Ttl, a.ExpireTime = FormatDuration(r.Lease.TTL), clock.expiry(r.Lease)
		}
	case *record.Reservation:
		pin := ClearDerived(f.FormatReservation(record.ReservationStatus{Reservation: r}))
		pin.Subnet, out.Kind = item.Subnet.Name, &pb.Record_Reservation{Reservation: pin}
	case *record.Claim:
		claim := ClearDerived(f.FormatClaim(record.ClaimStatus{Claim: r}))
		claim.ExpireTime = clock.expiry(r.Lease)
		out.Kind, out.Ttl = &pb.Record_Claim{Claim: claim}, FormatDuration(r.TTL)
	default:
		for _, k := range exportedKinds {
			if m := k.export(f, r); m != nil {
				wrap(out, ClearDerived(m))
			}
		}
	}
	return out
}

func (f *Formatter) formatCooldown(c *record.Cooldown, clock LeaseClock) *pb.Record {
	ends := clock.expiry(&record.Lease{Deadline: c.Until, Ends: c.Ends})
	inWallTime := func(until time.Duration) *timestamppb.Timestamp {
		if until == 0 {
			return nil
		}
		return timestamppb.New(ends.AsTime().Add(until - c.Until))
	}
	return &pb.Record{
		Kind: &pb.Record_Cooldown{Cooldown: &pb.Allocation{
			Address: c.Address.String(), Space: f.Scope.Space, Owner: c.Owner, Interface: c.Interface, Mac: FormatMAC(c.MAC),
			ExpireTime: ends,
		}},
		QuarantineEndTime: inWallTime(c.QuarantineUntil), InUseEndTime: inWallTime(c.InUseUntil),
	}
}

var recordKinds = new(pb.Record).ProtoReflect().Descriptor().Oneofs().ByName("kind")

// wrap puts a message into the first field of a Record that has its type.
func wrap(out *pb.Record, m proto.Message) {
	for i := range recordKinds.Fields().Len() {
		if field := recordKinds.Fields().Get(i); field.Message() == m.ProtoReflect().Descriptor() {
			out.ProtoReflect().Set(field, protoreflect.ValueOfMessage(m.ProtoReflect()))
			return
		}
	}
}

// Unwrap returns the message in a Record, or nil.
func Unwrap(in *pb.Record) proto.Message {
	if field := in.ProtoReflect().WhichOneof(recordKinds); field != nil {
		return in.ProtoReflect().Get(field).Message().Interface()
	}
	return nil
}
