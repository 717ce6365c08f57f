package fsm

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// aimer draws changes to a live plan. It aims them at what a space has, since few would succeed otherwise.
type aimer struct {
	drawer
	scope query.Scope
	// subnets are in address order.
	subnets []record.Subnet
	blocks  []string
	held    []*record.Allocation
}

func (d drawer) aimAt(h *harness) aimer {
	a := aimer{drawer: d, scope: h.scope}
	if v, err := h.state.In(h.scope); err == nil {
		for _, family := range []string{"0.0.0.0/0", "::/0"} {
			for n := range v.SubnetsOverlapping(v.SpaceID, prefix(family)) {
				a.subnets = append(a.subnets, n.Subnet)
			}
		}
		for b := range v.Blocks.After(v.SpaceID, "") {
			a.blocks = append(a.blocks, b.Name)
		}
		a.held = slices.Collect(v.AllocationsOfSpace(v.SpaceID))
	}
	return a
}

func (a aimer) someSubnet() record.Subnet {
	if len(a.subnets) == 0 || a.oneIn(20) {
		return record.Subnet{Meta: record.Meta{Name: a.subnet().Name}, Prefix: a.prefix(2, 3, 4)}
	}
	return oneOf(a.drawer, a.subnets...)
}

func (a aimer) someBlock() string {
	return oneOf(a.drawer, slices.Concat([]string{a.block()}, a.blocks, a.blocks)...)
}

func (a aimer) liveChange() command.Operation {
	return oneOf(a.drawer, a.rename, a.split, a.split, a.merge, a.merge, a.merge, a.move, a.move, a.move)()
}

func (a aimer) rename() command.Operation {
	names := oneOf(a.drawer, [3]string{"subnet", a.someSubnet().Name, a.subnet().Name}, [3]string{"block", a.someBlock(), a.block()},
		[3]string{"network", a.network(), a.network()}, [3]string{"policy", a.policy(), a.policy()})
	return &command.Rename{Kind: names[0], Record: record.Ref{Name: names[1]}, NewName: names[2]}
}

func (a aimer) split() command.Operation {
	n := a.someSubnet()
	op := &command.SplitSubnet{Subnet: record.Ref{Name: n.Name}, Bits: uint8(n.Prefix.Bits() + oneOf(a.drawer, 1, 1, 1, 1, 2, 0))}
	if a.oneIn(3) {
		op.Names = []string{a.subnet().Name, oneOf(a.drawer, n.Name, a.subnet().Name)}
	}
	if op.NoGateways = a.oneIn(8); a.oneIn(5) {
		op.Gateways = []netip.Addr{a.addressIn(n.Prefix)}
	}
	return op
}

func (a aimer) addressIn(p netip.Prefix) netip.Addr {
	return oneOf(a.drawer, append(universe.where(p.Contains), a.address())...)
}

// merge takes all subnets of a prefix that is a little wider than one of them.
func (a aimer) merge() command.Operation {
	n := a.someSubnet()
	whole := must(n.Prefix.Addr().Prefix(n.Prefix.Bits() - oneOf(a.drawer, 1, 1, 2)))
	op := &command.MergeSubnets{Subnets: []record.Ref{{Name: n.Name}}}
	for _, other := range a.subnets {
		if other.Name != n.Name && whole.Overlaps(other.Prefix) {
			op.Subnets = append(op.Subnets, record.Ref{Name: other.Name})
		}
	}
	if len(op.Subnets) == 1 {
		op.Subnets = append(op.Subnets, record.Ref{Name: n.Name + "-2"})
	}
	assignIf(a.oneIn(2), &op.SettingsFrom, oneOf(a.drawer, op.Subnets...))
	assignIf(a.oneIn(3), &op.Spec.Name, oneOf(a.drawer, a.subnet(), op.Subnets[1]).Name)
	if a.oneIn(5) && len(a.subnets) > 0 {
		op.Fields, op.Spec.Gateway = []string{"gateway"}, oneOf(a.drawer, append(universe.where(n.Prefix.Contains), netip.Addr{})...)
	}
	return op
}

func (a aimer) move() command.Operation {
	to := command.Destination{Space: oneOf(a.drawer, "", "", record.Default, record.Public), Extend: !a.oneIn(4)}
	if to.Space == "" || a.oneIn(4) {
		to.Block = new(oneOf(a.drawer, "", a.someBlock(), a.someBlock()))
	}
	if a.oneIn(2) {
		return &command.MoveBlock{Name: a.someBlock(), Destination: to}
	}
	network := oneOf(a.drawer, nil, nil, new(""), new(a.network()))
	return &command.MoveSubnet{Subnet: record.Ref{Name: a.someSubnet().Name}, Destination: to, Network: network}
}

// transaction has steps that other draws, and others that need the step before them.
func (a aimer) transaction(other func(query.Scope) command.Operation) *command.Transact {
	var ops []command.Operation
	for range 1 + a.below(3) {
		n, owner := a.someSubnet(), a.owner()
		ref := record.Ref{Name: n.Name}
		switch choice := a.below(8); {
		case choice == 0 && len(a.held) > 0:
			x := oneOf(a.drawer, a.held...).Address
			ops = append(ops, &command.Release{Address: x, Force: true}, &command.Allocate{Owner: owner, Address: x})
		case choice == 1:
			ops = append(ops, &command.Release{Owner: owner}, &command.Allocate{Owner: owner, Subnet: ref, Count: 2})
		case choice == 2:
			ops = append(ops, &command.SplitSubnet{Subnet: ref, Bits: uint8(n.Prefix.Bits() + 1)},
				&command.MergeSubnets{Subnets: []record.Ref{{Name: n.Name + "-2"}, ref}})
		case choice < 5:
			ops = append(ops, a.liveChange())
		default:
			ops = append(ops, other(a.scope))
			if _, nested := ops[len(ops)-1].(*command.Transact); nested {
				ops[len(ops)-1] = a.liveChange()
			}
		}
	}
	if a.oneIn(6) {
		ops = append(ops, &command.Allocate{Owner: "a", Subnet: record.Ref{Name: "none"}})
	}
	return transactIn(a.scope, ops...)
}

// filling makes a subnet that is large enough to split, a holder in one, or a block around one.
func (a aimer) filling(scope query.Scope) command.Operation {
	if len(a.subnets) > 0 && a.oneIn(4) {
		p := a.someSubnet().Prefix
		around := must(p.Addr().Prefix(max(p.Bits()-a.below(3), p.Addr().BitLen()-5)))
		return &command.CreateBlock{Block: record.Block{Meta: a.meta(scope, a.block()), Prefixes: []netip.Prefix{around}}}
	}
	if len(a.subnets) > 0 && !a.oneIn(3) {
		return &command.Allocate{Owner: a.owner(), Subnet: record.Ref{Name: a.someSubnet().Name}}
	}
	n := record.Subnet{
		Meta: a.meta(scope, a.subnet().Name), Prefix: a.prefix(3, 4, 4), Strategy: oneOf(a.drawer, "next", "lowest"),
		Policy: oneOf(a.drawer, "", a.policy()), Gateway: oneOf(a.drawer, a.address(), netip.Addr{}),
	}
	return &command.CreateSubnet{Subnet: n, DefaultGateway: !a.oneIn(4)}
}

// furnishing gives a subnet something that the model leaves out.
func (a aimer) furnishing(query.Scope) command.Operation {
	n, owner := a.someSubnet(), a.owner()
	ref, x, y := record.Ref{Name: n.Name}, a.addressIn(n.Prefix), a.addressIn(n.Prefix)
	if len(a.held) > 0 && a.oneIn(3) {
		x, y = oneOf(a.drawer, a.held...).Address, oneOf(a.drawer, a.held...).Address
	}
	some := []alloc.Range{{First: x, Last: oneOf(a.drawer, x, x.Next().Next())}}
	spec := record.Subnet{Ranges: some, Exclude: some, Cooldown: time.Hour, Network: a.network(), Gateway: x}
	field := oneOf(a.drawer, "ranges", "exclude", "cooldown", "network", "gateway")
	edit := &command.UpdateSubnet{Subnet: ref, Spec: spec, Fields: []string{field}}
	return oneOf[command.Operation](a.drawer, edit, edit,
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: owner}, Address: x}},
		a.reservedRange(x, y), a.reservedRange(x, y),
		&command.Allocate{Owner: owner, Address: oneOf(a.drawer, x, cmp.Or(n.Gateway, x)), AllowGateway: true},
		&command.Allocate{Owner: owner, Subnet: ref, Details: record.Details{MAC: record.MAC{2, byte(a.below(3))}}, TTL: time.Hour},
		&command.Allocate{Owner: "floats " + owner, Subnet: ref, Floating: true},
		&command.Attach{Address: x, Fixed: y, FixedSpace: a.scope.Space, Add: a.oneIn(2)},
		&command.UpdateAllocation{Address: x, MemberEdit: command.MemberEdit{AddMembers: membersNamed(owner, a.owner())}},
		&command.Release{Address: x, Force: true, Quarantine: oneOf(a.drawer, 0, time.Hour)},
		transactIn(a.scope, &command.CreateClaim{
			Spec: record.Claim{Holder: record.Holder{Owner: "pod " + owner}, Network: n.Network}, BindWithin: time.Hour,
		}, &command.BindClaim{Owner: "pod " + owner, Host: "h"}),
		&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true},
		a.blockEdit(a.scope),
	)
}

// blindChange knows no state, so it often begins with making the subnet that it changes.
func (d drawer) blindChange(scope query.Scope) command.Operation {
	a := aimer{drawer: d, scope: scope}
	if d.oneIn(2) {
		return oneOf(d, a.rename, a.rename, a.move, a.split, a.merge)()
	}
	create, _ := a.filling(scope).(*command.CreateSubnet)
	a.subnets = []record.Subnet{create.Subnet}
	all := transactIn(scope, create, a.filling(scope))
	all.Steps = append(all.Steps, a.transaction(d.modelled).Steps...)
	return all
}
