package transfer

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestACooldownComesAfterTheHoldersAndBeforeTheQuotas(t *testing.T) {
	address := &allotv1.Allocation{Address: "10.0.0.5"}
	cooldown := &allotv1.Record{Kind: &allotv1.Record_Cooldown{Cooldown: address}, QuarantineEndTime: &timestamppb.Timestamp{Seconds: 1}}
	claim, tenant := rank(&allotv1.Record{Kind: &allotv1.Record_Claim{}}), rank(&allotv1.Record{Kind: &allotv1.Record_Tenant{}})
	if got := rank(cooldown); got/2 <= claim/2 || got/2 >= tenant/2 {
		t.Errorf("its rank is %d, a claim's %d and a tenant's %d", got, claim, tenant)
	}
	if identify(cooldown, "") == identify(&allotv1.Record{Kind: &allotv1.Record_Allocation{Allocation: address}}, "") {
		t.Error("it is taken for the allocation of its address")
	}
	later := &allotv1.Record{Kind: cooldown.GetKind(), QuarantineEndTime: &timestamppb.Timestamp{Seconds: 2}}
	if fields := contradictions(cooldown.ProtoReflect(), later.ProtoReflect()); fields != nil {
		t.Errorf("two exports of it differ in %q", fields)
	}
}
