package convert

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// FormatExplanation returns nil for nil.
func FormatExplanation(e *record.Explanation) *pb.AddressExplanation {
	if e == nil {
		return nil
	}
	out := &pb.AddressExplanation{
		State: pb.AddressState(e.State), Subnet: e.Subnet, Block: e.Block, Policy: e.Policy, Rule: e.Rule, DelegatedTo: e.Client,
	}
	if e.InRegion {
		out.Region = e.Client
	}
	if e.Prefix.IsValid() {
		out.Cidr = e.Prefix.String()
	}
	if r := e.Reservation; r != nil {
		out.Reservation, out.Description = r.Extent(), r.Description
		out.Owner, out.Interface, out.Mac = r.Owner, r.Interface, FormatMAC(r.MAC)
	}
	if e.State == record.AddressCooling {
		out.CoolingUntil = timestamppb.New(time.Now().Add(e.Left).Truncate(time.Second).Add(time.Second))
	}
	return out
}
