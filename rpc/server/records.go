package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file says how each kind of record is imported.

func (im *importer) ensure(r *allotv1.Record) error {
	switch kind := r.GetKind().(type) {
	case *allotv1.Record_Host:
		k := ensuringNamed(im, kind.Host, im.host, formatHost)
		k.adminOnly = true
		return k.run(im, kind.Host)
	case *allotv1.Record_Space:
		return im.ensureSpace(kind.Space)
	case *allotv1.Record_Network:
		return ensuringNamed(im, kind.Network, im.network, im.formatNetwork).run(im, kind.Network)
	case *allotv1.Record_Policy:
		return ensuringNamed(im, kind.Policy, im.policy, im.formatPolicy).run(im, kind.Policy)
	case *allotv1.Record_Block:
		return im.ensureBlock(kind.Block)
	case *allotv1.Record_Subnet:
		return im.ensureSubnet(kind.Subnet, r.GetDelegationKey())
	case *allotv1.Record_Allocation:
		ttl := im.ttl("ttl", cmp.Or(r.GetTtl(), kind.Allocation.GetTtl()))
		return im.ensureAllocation(kind.Allocation, ttl)
	case *allotv1.Record_Reservation:
		return im.ensureReservation(kind.Reservation)
	case *allotv1.Record_Claim:
		return im.ensureClaim(kind.Claim, im.ttl("ttl", r.GetTtl()))
	case *allotv1.Record_Tenant:
		return im.ensureTenant(kind.Tenant)
	}
	return invalid("records", "one is empty")
}

func ensuringNamed[T any, P fsm.Resource[T], M interface {
	importable
	GetName() string
}](im *importer, record M, parse func(M) T, format func(*T) M) ensuring[M] {
	return ensuring[M]{
		find: func(v *fsm.View) M {
			r, err := fsm.Get[T, P](v, record.GetName())
			return existing(r, err, format)
		},
		canonical: func(in M) M { return format(new(parse(in))) },
		create:    func(in M) error { return im.tryFor(in, &fsm.Update[T, P]{Spec: parse(in), OrCreate: true}) },
		update:    func(in M, fields []string) error { return im.try(&fsm.Update[T, P]{Spec: parse(in), Fields: fields}) },
	}
}

// tryFor first makes the tenant, if something is assigned to it before it has done anything.
func (im *importer) tryFor(record any, op fsm.Operation) error {
	if in, ok := record.(assignable); ok && in.GetAssignedTo() == im.scope.Tenant && im.isClusterAdmin() {
		return im.tryWithTenant(op)
	}
	return im.try(op)
}

// tryWithTenant gives the tenant a record if it has none, as its first write would.
func (im *importer) tryWithTenant(op fsm.Operation) error {
	if err := im.try(&fsm.Update[fsm.Tenant, *fsm.Tenant]{Spec: fsm.Tenant{Meta: fsm.Meta{Name: im.scope.Tenant}}, OrCreate: true}); err != nil {
		return err
	}
	return im.try(op)
}

func (im *importer) ensureTenant(in *allotv1.Tenant) error {
	in.Name = im.scope.Tenant
	k := ensuringNamed(im, in, im.tenant, func(r *fsm.Tenant) *allotv1.Tenant { return formatTenant(r, fsm.Tally{}, fsm.Footprint{}) })
	k.adminOnly, k.builtIn = true, true
	return k.run(im, in)
}

func (im *importer) ensureSpace(in *allotv1.Space) error {
	parse := func(in *allotv1.Space) fsm.Space { return fsm.Space{Meta: im.meta("space.", in)} }
	k := ensuringNamed(im, in, parse, im.formatSpace)
	k.builtIn = in.GetName() == fsm.Default
	k.update = func(in *allotv1.Space, fields []string) error {
		return im.tryWithTenant(&fsm.Update[fsm.Space, *fsm.Space]{Spec: parse(in), Fields: fields})
	}
	k.find = func(v *fsm.View) *allotv1.Space {
		r, err := v.SpaceNamed(in.GetName())
		return existing(r, err, im.formatSpace)
	}
	return k.run(im, in)
}

func (im *importer) ensureBlock(in *allotv1.Block) error {
	im.check(len(in.GetCidrs()) > 0, "block.cidrs", "is required")
	return ensuring[*allotv1.Block]{
		find: func(v *fsm.View) *allotv1.Block {
			b, err := v.Block(in.GetName())
			return existing(b.Block, err, im.formatBlock)
		},
		canonical: func(in *allotv1.Block) *allotv1.Block {
			b := im.block(in)
			if im.failure == nil {
				b.Prefixes = alloc.Merge(b.Prefixes, nil)
			}
			return im.formatBlock(&b)
		},
		create: func(in *allotv1.Block) error {
			return im.tryFor(in, &fsm.CreateBlock{Block: im.block(in), MaySetDriver: im.isClusterAdmin()})
		},
		update: func(in *allotv1.Block, fields []string) error {
			return im.try(&fsm.UpdateBlock{Block: im.block(in), Fields: fields, MaySetDriver: im.isClusterAdmin()})
		},
	}.run(im, in)
}

func (im *importer) ensureSubnet(in *allotv1.Subnet, delegationKey string) error {
	prefix := im.prefix("subnet.cidr", im.require("subnet.cidr", in.GetCidr()))
	parse := func(in *allotv1.Subnet) fsm.Subnet {
		n := im.subnet(in)
		n.Name = im.nameOr("subnet.name", in.GetName(), apitext.SubnetName(prefix))
		n.Delegation = fsm.Delegation{Client: in.GetDelegatedTo(), Key: delegationKey}
		return n
	}
	return ensuring[*allotv1.Subnet]{
		find: func(v *fsm.View) *allotv1.Subnet {
			n, err := v.Subnet(fsm.Ref{Prefix: prefix})
			return existing(n, err, func(n fsm.SubnetStatus) *allotv1.Subnet { return im.formatSubnet(n.Subnet, "") })
		},
		canonical: func(in *allotv1.Subnet) *allotv1.Subnet { return im.formatSubnet(new(parse(in)), "") },
		create: func(in *allotv1.Subnet) error {
			n := parse(in)
			if n.Delegation == (fsm.Delegation{}) {
				return im.tryFor(in, &fsm.CreateSubnet{Subnet: n, DefaultGateway: in.GetGateway() == "", MaySetDriver: im.isClusterAdmin()})
			}
			to := im.delegation(&allotv1.ReleaseSubnetRequest{Client: n.Delegation.Client, Key: n.Delegation.Key})
			// A delegation names no tenant: it is assigned to a caller who is no admin.
			im.scope.Admin = im.scope.Admin && in.GetAssignedTo() != im.scope.Tenant
			if err := im.try(&fsm.Delegate{To: to, Exact: prefix, Labels: n.Labels}); err != nil {
				return err
			}
			// Delegate takes a key that it knows for a retry, whatever the prefix.
			if view, refusal := im.scratch.In(im.scope); refusal == nil {
				if _, missing := view.Subnet(fsm.Ref{Prefix: prefix}); missing != nil {
					return fail(connect.CodeAlreadyExists, "DIFFERS", "client %q has another subnet under this delegationKey; release that first, or correct the record", to.Client)
				}
			}
			return nil
		},
		update: func(in *allotv1.Subnet, fields []string) error {
			return im.try(&fsm.UpdateSubnet{Subnet: fsm.Ref{Prefix: prefix}, Spec: parse(in), Fields: fields, MaySetDriver: im.isClusterAdmin()})
		},
	}.run(im, in)
}

// ends reads an expiry as Unix nanoseconds, or zero for none.
func (im *importer) ends(field string, at *timestamppb.Timestamp) (nanos int64, past bool) {
	if at == nil || !im.check(at.IsValid() && at.AsTime().Sub(im.now) <= maxDuration, field, "is more than ten years away; leave it out") {
		return 0, false
	}
	return at.AsTime().UnixNano(), !at.AsTime().After(im.now)
}

func (im *importer) ensureAllocation(in *allotv1.Allocation, ttl time.Duration) error {
	op := &fsm.ImportAllocation{
		Address: im.address(in), Holder: im.holder(in), Details: im.details("", in), Host: im.hostName("host", in.GetHost()), Floating: in.GetFloating(), TTL: ttl,
		AllowGateway: in.GetAllowGateway(),
	}
	attach := &fsm.Attach{Address: op.Address, Fixed: im.addr("fixedAddress", in.GetFixedAddress()), FixedSpace: im.nameOr("fixedSpace", in.GetFixedSpace(), fsm.Default)}
	var expired bool
	op.Ends, expired = im.ends("expireTime", in.GetExpireTime())
	if ends, past := im.ends("handover.endTime", in.GetHandover().GetEndTime()); ends != 0 && !past {
		op.Handover = &fsm.Handover{MAC: im.mac("handover.mac", in.GetHandover().GetMac()), Ends: ends}
	}
	im.check(in.GetFixedSpace() == "" || in.GetFixedAddress() != "", "fixedSpace", "needs fixedAddress")
	if expired && im.failure == nil {
		return im.skip("its lease has ended")
	}
	if op.Ends == 0 && ttl > 0 {
		op.Ends = im.now.Add(ttl).UnixNano()
	}
	return ensuring[*allotv1.Allocation]{
		// Another holder's is not found, so that creating it says who has it.
		find: func(v *fsm.View) *allotv1.Allocation {
			held, err := v.Lookup(op.Address)
			if err != nil || held.Allocations[0].Holder != (fsm.Holder{Tenant: im.scope.Tenant, Owner: op.Owner, Interface: op.Interface}) {
				return nil
			}
			return im.formatHoldings(held)[0]
		},
		canonical: func(in *allotv1.Allocation) *allotv1.Allocation {
			return &allotv1.Allocation{
				Address: formatAddr(op.Address), Owner: op.Owner, Interface: op.Interface, Mac: formatMAC(op.MAC), Hostname: op.Hostname, Host: op.Host,
				Floating: op.Floating, FixedAddress: formatAddr(attach.Fixed), FixedSpace: in.GetFixedSpace(), AllowGateway: op.AllowGateway,
			}
		},
		// When a lease ends differs from one moment to the next. Whether it is one must agree.
		unspoken: func(current *allotv1.Allocation) []string {
			if (current.GetExpireTime() != nil) != (op.Ends != 0) {
				return []string{"ttl"}
			}
			return nil
		},
		create: func(*allotv1.Allocation) error {
			if err := im.try(op); err != nil || !attach.Fixed.IsValid() {
				return err
			}
			return im.try(attach)
		},
		update: func(in *allotv1.Allocation, fields []string) error {
			details := slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return strings.HasPrefix(field, "fixed_") })
			update := &fsm.UpdateAllocation{
				Address: op.Address, Owner: op.Owner, Details: im.details("", in), AllowGateway: op.AllowGateway, Fields: details,
			}
			if op.Ends != 0 && slices.Contains(fields, "ttl") {
				update.TTL = max(minTTL, time.Unix(0, op.Ends).Sub(im.now).Round(time.Second))
			}
			err := im.try(update)
			if err != nil || len(details) == len(fields) {
				return err
			}
			return im.try(attach)
		},
	}.run(im, in)
}

func (im *importer) ensureReservation(in *allotv1.Reservation) error {
	im.require("reservation.address", in.GetAddress())
	spec := im.reservation(in)
	format := func(r *fsm.Reservation) *allotv1.Reservation { return im.formatReservation(fsm.Pinned{Reservation: r}) }
	return ensuring[*allotv1.Reservation]{
		find: func(v *fsm.View) *allotv1.Reservation {
			v.Admin = false // Another tenant's is not found, so that creating it says who has it.
			pinned, err := v.Reservation(spec.Address)
			return existing(pinned.Reservation, err, format)
		},
		canonical: func(*allotv1.Reservation) *allotv1.Reservation { return format(&spec) },
		create:    func(*allotv1.Reservation) error { return im.try(&fsm.CreateReservation{Spec: spec}) },
	}.run(im, in)
}

func (im *importer) ensureClaim(in *allotv1.Claim, ttl time.Duration) error {
	op := &fsm.ImportClaim{Spec: fsm.Claim{
		Holder: im.holder(in), Network: im.name("network", im.require("network", in.GetNetwork())), Details: im.details("", in),
		Family: im.family(in.GetFamily()), Count: max(im.count(in.GetCount()), 1), TTL: ttl, Host: im.hostName("host", in.GetHost()),
	}}
	var expired bool
	op.Ends, expired = im.ends("expireTime", in.GetExpireTime())
	if expired && im.failure == nil {
		return im.skip("it has lapsed")
	}
	op.Ends = cmp.Or(op.Ends, im.now.Add(defaultBindWithin).UnixNano())
	in.State = allotv1.ClaimState_CLAIM_STATE_UNSPECIFIED // Its host says as much.
	format := func(c *fsm.Claim) *allotv1.Claim { return im.formatClaim(fsm.ClaimStatus{Claim: c}) }
	return ensuring[*allotv1.Claim]{
		find: func(v *fsm.View) *allotv1.Claim {
			status, err := v.Claim(op.Spec.Owner, op.Spec.Interface)
			return existing(status.Claim, err, format)
		},
		canonical: func(*allotv1.Claim) *allotv1.Claim { return format(&op.Spec) },
		create: func(*allotv1.Claim) error {
			err := im.try(op)
			// A bound claim ends with its leases, which were skipped if they have ended since the export.
			if err != nil && ttl > 0 && classify(err).reason == "ADDRESS_NOT_HELD" {
				return im.skip("its lease has ended")
			}
			return err
		},
	}.run(im, in)
}
