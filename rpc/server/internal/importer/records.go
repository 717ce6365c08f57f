package importer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file says how each kind of record is imported.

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
	case *pb.Block:
		return im.ensureBlock(in)
	case *pb.Subnet:
		return im.ensureSubnet(in, r.GetDelegationKey())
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
	case *pb.Record_Cooldown:
		return "one is a cooldown, which " + only + "leave it out"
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

func (im *item) ensureBlock(in *pb.Block) error {
	im.Check(len(in.GetCidrs()) > 0, "block.cidrs", "is required")
	parse := func() record.Block {
		b := im.Block(in)
		b.Grown = im.Prefixes("block.grownCidrs", in.GetGrownCidrs())
		return b
	}
	return steps{
		find: func(v *query.View) convert.Message {
			if b, err := v.GetBlock(in.GetName()); err == nil {
				return im.FormatBlock(b.Block)
			}
			return nil
		},
		canonical: func() convert.Message {
			b := parse()
			if im.Err == nil {
				b.Prefixes = alloc.Merge(b.Prefixes, nil)
			}
			out := im.FormatBlock(&b)
			if out.Growth == nil { // The record need not name its parent.
				out.Growth = in.GetGrowth()
			}
			return out
		},
		create: func() error {
			return im.tryFor(in, &command.CreateBlock{Block: parse(), MaySetDriver: im.IsClusterAdmin()})
		},
		update: func(fields []string) error {
			return im.try(&command.UpdateBlock{Block: im.Block(in), Fields: fields, MaySetDriver: im.IsClusterAdmin()})
		},
	}.run(im, in)
}

func (im *item) ensureSubnet(in *pb.Subnet, delegationKey string) error {
	prefix := im.Prefix("subnet.cidr", im.Require("subnet.cidr", in.GetCidr()))
	parse := func() record.Subnet {
		n := im.Subnet(in)
		n.Name = im.NameOr("subnet.name", in.GetName(), apitext.SubnetName(prefix))
		n.Delegation = record.Delegation{Client: in.GetDelegatedTo(), Key: delegationKey}
		return n
	}
	return steps{
		find: func(v *query.View) convert.Message {
			if n, err := v.GetSubnet(record.Ref{Prefix: prefix}); err == nil {
				return im.FormatSubnet(n.Subnet, "")
			}
			return nil
		},
		canonical: func() convert.Message { return im.FormatSubnet(new(parse()), "") },
		create: func() error {
			n := parse()
			if n.Delegation == (record.Delegation{}) {
				return im.tryFor(in, &command.CreateSubnet{
					Subnet: n, DefaultGateway: in.GetGateway() == "", MaySetDriver: im.IsClusterAdmin(),
				})
			}
			to := im.Delegation(n.Delegation.Client, n.Delegation.Key)
			// A delegation names no tenant: it is assigned to a caller who is no admin.
			im.Scope.Admin = im.Scope.Admin && in.GetAssignedTo() != im.Scope.Tenant
			if err := im.try(&command.Delegate{To: to, Exact: prefix, Labels: n.Labels}); err != nil {
				return err
			}
			// Delegate takes a key that it knows for a retry, whatever the prefix.
			if view, refusal := im.scratch.In(im.Scope); refusal == nil {
				if _, missing := view.GetSubnet(record.Ref{Prefix: prefix}); missing != nil {
					return apierr.New(connect.CodeAlreadyExists, record.ReasonDiffers,
						"client %q has another subnet under this delegationKey; release that first, or correct the record", to.Client)
				}
			}
			return nil
		},
		update: func(fields []string) error {
			return im.try(&command.UpdateSubnet{
				Subnet: record.Ref{Prefix: prefix}, Spec: parse(), Fields: fields, MaySetDriver: im.IsClusterAdmin(),
			})
		},
	}.run(im, in)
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
			if (current.(*pb.Allocation).GetExpireTime() != nil) != (op.Ends != 0) {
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

func (im *item) ensureReservation(in *pb.Reservation) error {
	im.Require("reservation.address", in.GetAddress())
	spec := im.Reservation(in)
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
