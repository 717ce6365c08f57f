package importer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file says how each kind of record is imported, but for those of prefixes.go and cooldown.go.

// parseRecord returns what ensures the record. Only allocations are so many that it pays to parse them beforehand.
func (im *item) parseRecord(r *pb.Record) (ensure func() error) {
	if in := r.GetAllocation(); in != nil {
		return im.parseAllocation(in, im.TTL("ttl", cmp.Or(r.GetTtl(), in.GetTtl())))
	}
	return func() error { return im.ensureOther(r) }
}

func (im *item) ensureOther(r *pb.Record) error {
	if problem := onlyLogged(r); problem != "" {
		return apierr.Invalid("records", "%s", problem)
	}
	switch in := convert.Unwrap(r).(type) {
	case *pb.Allocation:
		return im.ensureCooldown(in, r)
	case *pb.Block:
		return im.ensureBlock(in)
	case *pb.Subnet:
		return im.ensureSubnet(in, r)
	case *pb.Reservation:
		return im.ensureReservation(in)
	case *pb.Claim:
		return im.ensureClaim(in, im.TTL("ttl", r.GetTtl()))
	case convert.Named:
		return im.ensureNamed(convert.KindOf(in), in)
	}
	return apierr.Invalid("records", "one is empty")
}

// onlyLogged says why a record of the change log is none to import, or returns "".
func onlyLogged(r *pb.Record) string {
	const only = "is only shown by the change log and cannot be imported; "
	switch r.GetKind().(type) {
	case *pb.Record_Driver:
		return "one is a driver, which " + only + "use `allot driver create`"
	case *pb.Record_Token:
		return "one is a token, which " + only + "use `allot token create`"
	case *pb.Record_Settings:
		return "one is the cluster's configuration, which " + only + "use `allot cluster settings update`"
	case *pb.Record_Member:
		return "one is a member, which " + only + "start a node with --join"
	case *pb.Record_Restore:
		return "one is the record of a restore, which " + only + "leave it out"
	}
	return ""
}

func (im *item) ensureNamed(kind convert.ExportedKind, in convert.Named) error {
	k := steps{
		find:      func(v *query.View) convert.Message { return kind.Find(&im.Formatter, v, in.GetName()) },
		canonical: func() convert.Message { return kind.Canonical(&im.Parser, &im.Formatter, in) },
		create:    func() error { return im.tryFor(in, kind.Put(&im.Parser, in, nil)) },
		update:    func(fields []string) error { return im.try(kind.Put(&im.Parser, in, fields)) },
	}
	switch in := in.(type) {
	case *pb.Host:
		k.adminOnly = true
	case *pb.Region:
		if k.adminOnly = true; len(in.GetUrls()) > 0 { // Whether plain http will do may be in the stored record. Each call checks that.
			_, err := driver.Dial(&record.Driver{URLs: in.GetUrls(), CA: in.GetCa(), Insecure: true})
			im.Check(err == nil, "region", "%v", err)
		}
	case *pb.Tenant:
		in.Name, k.adminOnly, k.builtIn = im.Scope.Tenant, true, true
	case *pb.Space:
		k.builtIn = in.GetName() == record.Default
		k.update = func(fields []string) error { return im.tryWithTenant(kind.Put(&im.Parser, in, fields)) }
	}
	return k.run(im, in)
}

// tryFor first makes the tenant, if something is assigned to it before it has done anything.
func (im *item) tryFor(m convert.Message, op command.Operation) error {
	if in, ok := m.(convert.Assignable); ok && in.GetAssignedTo() == im.Scope.Tenant && im.IsClusterAdmin() {
		return im.tryWithTenant(op)
	}
	return im.try(op)
}

// tryWithTenant gives the tenant a record if it has none, as its first write would.
func (im *item) tryWithTenant(op command.Operation) error {
	if err := im.try(&command.Update[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: im.Scope.Tenant}},
		OrCreate: true}); err != nil {
		return err
	}
	return im.try(op)
}

// ends reads an expiry as Unix nanoseconds, or zero for none.
func (im *item) ends(field string, at *timestamppb.Timestamp) (nanos int64, past bool) {
	if at == nil ||
		!im.Check(at.IsValid() && at.AsTime().Sub(im.now) <= convert.MaxDuration, field, "is more than ten years away; leave it out") {
		return 0, false
	}
	if past = !at.AsTime().After(im.now); !past {
		im.holdOnlyUntil(at.AsTime())
	}
	return at.AsTime().UnixNano(), past
}

func (im *item) parseAllocation(in *pb.Allocation, ttl time.Duration) (ensure func() error) {
	op := &command.ImportAllocation{
		Address: im.Address(in), Holder: im.Holder(in), Details: im.Details("", in), Host: im.HostName("host", in.GetHost()),
		Floating: in.GetFloating(), TTL: ttl,
		AllowGateway: in.GetAllowGateway(), Renumbering: im.Renumbering(in), Members: im.Members("members", in.GetMembers()),
	}
	attach := &command.Attach{
		Address: op.Address, Fixed: im.Addr("fixedAddress", in.GetFixedAddress()),
		FixedSpace: im.NameOr("fixedSpace", in.GetFixedSpace(), record.Default), More: im.MoreTargets(in),
	}
	var expired bool
	op.Ends, expired = im.ends("expireTime", in.GetExpireTime())
	if ends, past := im.ends("handover.endTime", in.GetHandover().GetEndTime()); ends != 0 && !past {
		op.Handover = &record.Handover{MAC: im.MAC("handover.mac", in.GetHandover().GetMac()), Ends: ends}
	}
	im.Check(in.GetFixedSpace() == "" || in.GetFixedAddress() != "", "fixedSpace", "needs fixedAddress")
	if expired && im.Err == nil {
		return func() error { return im.skip("its lease has ended") }
	}
	if op.Ends == 0 && ttl > 0 {
		op.Ends = im.now.Add(ttl).UnixNano()
		im.holdOnlyUntil(im.now)
	}
	im.enterSpace(in)
	return func() error { return im.ensureAllocation(in, op, attach) }
}

func (im *item) ensureAllocation(in *pb.Allocation, op *command.ImportAllocation, attach *command.Attach) error {
	im.dropUnheldTargets(in, attach)
	create := func() error {
		if err := im.try(op); err != nil || !attach.Fixed.IsValid() {
			return err
		}
		return im.try(attach)
	}
	// For a free address there is nothing to compare.
	if v, refusal := im.scratch.In(im.Scope); im.Err == nil && refusal == nil && !v.IsHeld(v.SpaceID, op.Address) {
		im.result.Outcome = created
		return create()
	}
	anyHolder, taken := im.adoptHolder(in, op)
	if taken != nil {
		return taken
	}
	return steps{
		// Another holder's is not found, so that creating it says who has it.
		find: func(v *query.View) convert.Message {
			held, err := v.Lookup(op.Address)
			if err != nil || held.Allocations[0].Holder != (record.Holder{Tenant: im.Scope.Tenant, Owner: op.Owner,
				Interface: op.Interface}) {
				return nil
			}
			current := im.FormatHoldings(held)[0]
			current.Replaces, current.ReplacedBy = "", ""
			return current
		},
		canonical: func() convert.Message {
			out := proto.CloneOf(in) // Its other fields have only one spelling.
			out.Address, out.FixedAddress = convert.FormatAddr(op.Address), convert.FormatAddr(attach.Fixed)
			out.Mac, out.Description = convert.FormatMAC(op.MAC), op.Description
			out.Members, out.MoreTargets = convert.FormatMembers(op.Members), nil
			for _, fixed := range attach.More {
				out.MoreTargets = append(out.MoreTargets, &pb.FixedTarget{Address: convert.FormatAddr(fixed.Address), Space: fixed.Space})
			}
			out.Replaces, out.ReplacedBy = "", "" // Only a renumbering changes those of an address that is there.
			return out
		},
		// When a lease ends differs from one moment to the next. Whether it is one must agree.
		otherDifferences: func(current convert.Message) []string {
			if !anyHolder && (current.(*pb.Allocation).GetExpireTime() != nil) != (op.Ends != 0) {
				return []string{"ttl"}
			}
			return nil
		},
		create: create,
		update: func(fields []string) error {
			details := slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
				return strings.HasPrefix(field, "fixed_") || field == "more_targets"
			})
			update := &command.UpdateAllocation{
				Address: op.Address, Owner: op.Owner, Details: im.Details("", in), AllowGateway: op.AllowGateway, Fields: details,
				Members: op.Members,
			}
			if op.Ends != 0 && slices.Contains(fields, "ttl") {
				update.TTL = max(convert.MinTTL, time.Unix(0, op.Ends).Sub(im.now).Round(time.Second))
				im.holdOnlyUntil(im.now)
			}
			err := im.try(update)
			if err != nil || len(details) == len(fields) {
				return err
			}
			return im.try(attach)
		},
	}.run(im, in)
}

// ownAllocation returns nil unless the tenant holds the address.
func (im *item) ownAllocation(addr netip.Addr) *record.Allocation {
	if v := im.view(); v != nil && addr.IsValid() {
		if held, err := v.Lookup(addr); err == nil && held.Allocations[0].Tenant == im.Scope.Tenant {
			return held.Allocations[0]
		}
	}
	return nil
}

// adoptHolder lets a record that names nobody stand for whoever holds its address, and reports whether it does.
func (im *item) adoptHolder(in *pb.Allocation, op *command.ImportAllocation) (bool, error) {
	if op.Owner != apitext.UnknownOwner(op.Address.String()) && op.Owner != apitext.UnknownOwner(in.GetAddress()) {
		return false, nil
	}
	switch held := im.ownAllocation(op.Address); {
	case held == nil:
		return false, nil
	case im.request.GetUpdate():
		op.Owner, op.Interface, in.Owner, in.Interface = held.Owner, held.Interface, held.Owner, held.Interface
		return true, nil
	case held.Owner == op.Owner:
		return false, nil
	default:
		return false, apierr.New(connect.CodeAlreadyExists, record.ReasonAddressTaken,
			"%s is held by %s, and the record names no owner; set update to give that holder the record's details", op.Address, held.Holder)
	}
}

// dropUnheldTargets takes from a floating address the fixed ones that have no holder, as when their leases have ended.
func (im *item) dropUnheldTargets(in *pb.Allocation, attach *command.Attach) {
	if !attach.Fixed.IsValid() || !in.GetFloating() || im.Err != nil {
		return
	}
	all := append([]command.FixedRef{{Address: attach.Fixed, Space: attach.FixedSpace}}, attach.More...)
	kept := slices.DeleteFunc(slices.Clone(all), func(fixed command.FixedRef) bool {
		v, refusal := im.scratch.In(query.Scope{Tenant: im.Scope.Tenant, Space: fixed.Space, Limits: im.Scope.Limits})
		unheld := refusal == nil && v.ReachesAddress(v.SpaceID, fixed.Address) && !v.IsHeld(v.SpaceID, fixed.Address)
		if unheld {
			im.warn("it is not attached to %s, which has no holder", fixed.Address)
		}
		return unheld
	})
	if len(kept) == len(all) {
		return
	}
	*attach, in.FixedAddress, in.FixedSpace, in.MoreTargets = command.Attach{Address: attach.Address}, "", "", nil
	if len(kept) > 0 {
		attach.Fixed, attach.FixedSpace = kept[0].Address, kept[0].Space
		in.FixedAddress, in.FixedSpace = attach.Fixed.String(), attach.FixedSpace
	}
	for i := 1; i < len(kept); i++ {
		attach.More = append(attach.More, kept[i])
		in.MoreTargets = append(in.MoreTargets, &pb.FixedTarget{Address: kept[i].Address.String(), Space: kept[i].Space})
	}
}

// isKeptByRange reports whether a reservation is one address for nobody, in a wider range of the tenant's that is for nobody too.
func (im *item) isKeptByRange(spec *record.Reservation) bool {
	v := im.view()
	if v == nil || !spec.IsForNobody() || spec.Address != spec.Last {
		return false
	}
	r := v.RangeAt(v.SpaceID, spec.Address)
	return r != nil && r.Tenant == v.Tenant && r.IsForNobody() && r.Address != r.Last && v.ReachesRecord(r)
}

func (im *item) ensureReservation(in *pb.Reservation) error {
	im.Require("reservation.address", in.GetAddress())
	if in.GetHostname() != "" && im.inFirstFormat() {
		in.Hostname = ""
		im.warn("its hostname is left out, since the cluster keeps none until all its members are upgraded")
	}
	spec := im.Reservation(in)
	if im.enterSpace(in); im.isKeptByRange(&spec) {
		return im.skip("a reserved range keeps it from everybody already")
	}
	return steps{
		find: func(v *query.View) convert.Message {
			v.Admin = false // Another tenant's is not found, so that creating it says who has it.
			if found, err := v.FindReservation(spec.Address, spec.Last); err == nil && found.Reservation.Last == spec.Last {
				return im.FormatReservation(found)
			}
			return nil
		},
		canonical: func() convert.Message { return im.FormatReservation(record.ReservationStatus{Reservation: &spec}) },
		create:    func() error { return im.try(&command.CreateReservation{Spec: spec}) },
	}.run(im, in)
}

func (im *item) ensureClaim(in *pb.Claim, ttl time.Duration) error {
	op := &command.ImportClaim{Spec: im.Claim(in)}
	op.Spec.Count, op.Spec.TTL, op.Spec.Host = max(op.Spec.Count, 1), ttl, im.HostName("host", in.GetHost())
	var expired bool
	op.Ends, expired = im.ends("expireTime", in.GetExpireTime())
	if expired && im.Err == nil {
		return im.skip("it has lapsed")
	}
	op.Ends = cmp.Or(op.Ends, im.now.Add(convert.DefaultBindWithin).UnixNano())
	im.holdOnlyUntil(im.now)                         // A bound one depends on the leases of other calls too.
	in.State = pb.ClaimState_CLAIM_STATE_UNSPECIFIED // Its host says as much.
	return steps{
		find: func(v *query.View) convert.Message {
			if found, err := v.GetClaim(op.Spec.Owner, op.Spec.Interface); err == nil {
				return im.FormatClaim(record.ClaimStatus{Claim: found.Claim})
			}
			return nil
		},
		canonical: func() convert.Message { return im.FormatClaim(record.ClaimStatus{Claim: &op.Spec}) },
		create: func() error {
			err := im.try(op)
			// A bound claim ends with its leases, which were skipped if they have ended since the export.
			if err != nil && ttl > 0 && apierr.Classify(err).Reason == record.ReasonAddressNotHeld {
				return im.skip("its lease has ended")
			}
			return err
		},
	}.run(im, in)
}
