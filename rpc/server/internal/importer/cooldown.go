package importer

import (
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// occupied are the reasons for which an address is kept from others without a cooldown.
var occupied = []string{record.ReasonAddressTaken, record.ReasonAddressReserved, record.ReasonAddressCooling}

// ensureCooldown leaves one that is there as it is, since its times move on by themselves.
func (im *item) ensureCooldown(in *pb.Allocation, r *pb.Record) error {
	op := &command.ImportCooldown{
		Address: im.Address(in), MAC: im.MAC("mac", in.GetMac()),
		Holder: record.Holder{Owner: im.Text("owner", in.GetOwner()), Interface: im.Text("interface", in.GetInterface())},
	}
	im.Check(in.GetExpireTime() != nil, "expireTime", "is required for a cooldown")
	var ended bool
	op.Ends, ended = im.ends("expireTime", in.GetExpireTime())
	op.QuarantineEnds, _ = im.ends("quarantineEndTime", r.GetQuarantineEndTime())
	op.InUseEnds, _ = im.ends("inUseEndTime", r.GetInUseEndTime())
	im.Check(max(op.QuarantineEnds, op.InUseEnds) <= max(op.Ends, 0), "expireTime",
		"is before quarantineEndTime or inUseEndTime; give the latest of the three")
	switch im.enterSpace(in); {
	case im.Err != nil:
		return im.Err
	case ended:
		return im.skip("it has ended")
	case im.inFirstFormat():
		return im.skip("the cluster takes no cooldowns until all its members are upgraded")
	}
	if v := im.view(); v != nil {
		if old := v.CooldownAt(v.SpaceID, op.Address); old != nil && old.Tenant == v.Tenant && v.ReachesRecord(old) {
			if im.result.Outcome = unchanged; im.now.Add(old.Until - v.Now + time.Minute).Before(time.Unix(0, op.Ends)) {
				im.warn("%s cools down already, and that ends sooner; end it first to import this one", op.Address)
			}
			return nil
		}
	}
	im.result.Outcome = created
	err := im.try(op)
	if err != nil && slices.Contains(occupied, apierr.Classify(err).Reason) {
		return im.skip(apierr.Classify(err).Message)
	}
	return err
}
