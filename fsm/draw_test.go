package fsm

import (
	"math/big"
	"net/netip"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// drawer makes commands from so few names and addresses that they collide often.
type drawer struct{ *rapid.T }

// below is close to even, where rapid's own ranges favour their low end.
func (d drawer) below(n int) int {
	return int(rapid.Uint64().Draw(d.T, "choice") * 0x9e3779b97f4a7c15 >> 32 % uint64(n))
}

func oneOf[T any](d drawer, choices ...T) T { return choices[d.below(len(choices))] }

func (d drawer) oneIn(n int) bool    { return d.below(n) == n-1 }
func (d drawer) address() netip.Addr { return oneOf(d, universe...) }
func (d drawer) block() string       { return oneOf(d, "b1", "b2", "b3", "b4") }
func (d drawer) subnet() record.Ref  { return record.Ref{Name: oneOf(d, "s1", "s2", "s3", "s4", "s5")} }
func (d drawer) network() string     { return oneOf(d, "n1", "n1", "n2") }
func (d drawer) policy() string      { return oneOf(d, "p1", "p2") }
func (d drawer) owner() string       { return oneOf(d, "a", "b", "c", "d", "e", "f", "g", "h") }
func (d drawer) bits() uint8 {
	return oneOf[uint8](d, 27, 28, 29, 29, 30, 30, 31, 32, 124, 125, 126, 127)
}

// prefix has one of the numbers of host bits, as far as the universe allows.
func (d drawer) prefix(hostBits ...int) netip.Prefix {
	a := d.address()
	if bits := a.BitLen() - oneOf(d, hostBits...); a.Is4() || bits >= 123 {
		return must(a.Prefix(bits))
	}
	return must(a.Prefix(123))
}

func (d drawer) scope() query.Scope {
	return oneOf(d, query.Scope{Tenant: "red", Space: record.Default}, query.Scope{Tenant: "blue", Space: record.Default},
		query.Scope{Tenant: "red", Space: record.Public}, query.Scope{Tenant: "blue", Space: record.Public},
		query.Scope{Tenant: record.Default, Space: record.Public, Admin: true},
		query.Scope{Tenant: record.Default, Space: record.Public, Admin: true})
}

func (d drawer) meta(scope query.Scope, name string) record.Meta {
	if !scope.Admin || scope.Space != record.Public {
		return record.Meta{Name: name}
	}
	return record.Meta{
		Name: name, Access: oneOf(d, record.Access{Shared: true}, record.Access{Shared: true}, record.Access{Tenant: "red"},
			record.Access{}),
	}
}

// modelled returns an operation that the model can predict.
func (d drawer) modelled(scope query.Scope) command.Operation {
	return oneOf(d, d.blockEdit, d.blockEdit, d.subnetEdit, d.subnetEdit, d.subnetEdit, d.namedEdit, d.holding, d.holding, d.holding)(scope)
}

func (d drawer) blockEdit(scope query.Scope) command.Operation {
	b := record.Block{Meta: d.meta(scope, d.block()), MinBits: oneOf[uint8](d, 0, 0, 0, 0, 29, 125)}
	some := []netip.Prefix{d.prefix(2, 3, 4, 4, 5, 5, 6)}
	if d.oneIn(4) {
		some = append(some, d.prefix(1, 2, 3, 4))
	}
	switch d.below(8) {
	case 0, 1:
		b.Prefixes, b.Parent = some, oneOf(d, "", "", "", d.block())
		return &command.CreateBlock{Block: b}
	case 2, 3:
		b.Parent = d.block()
		return &command.CreateBlock{Block: b, Bits: d.bits()}
	case 4, 5:
		return &command.UpdateBlock{Block: b, Add: some}
	case 6:
		return &command.UpdateBlock{Block: b, Add: some[1:], Remove: []netip.Prefix{d.prefix(0, 2, 3, 4)}}
	}
	return &command.DeleteBlock{Name: b.Name}
}

func (d drawer) subnetEdit(scope query.Scope) command.Operation {
	ref := d.subnet()
	n := record.Subnet{
		Meta: d.meta(scope, ref.Name), Prefix: d.prefix(0, 1, 2, 2, 3, 3, 4), Strategy: oneOf(d, "next", "lowest"),
		Network: oneOf(d, "", d.network()), Policy: oneOf(d, "", "", d.policy()), Priority: oneOf[int32](d, 0, 0, -1, 1),
		Draining: d.oneIn(6), UseEnds: d.oneIn(6),
	}
	if d.oneIn(3) {
		n.Gateway = oneOf(d, d.address(), oneOf(d, setOf(n.Prefix)...))
	}
	switch d.below(10) {
	case 0, 1:
		return &command.CreateSubnet{Subnet: n, Block: oneOf(d, "", "", "", d.block()), DefaultGateway: d.oneIn(2)}
	case 2, 3:
		n.Prefix = netip.Prefix{}
		return &command.CreateSubnet{Subnet: n, Block: d.block(), Bits: d.bits(), DefaultGateway: d.oneIn(2)}
	case 4:
		return &command.DeleteSubnet{Subnet: ref}
	}
	fields := oneOf(d, []string{"prefix_length"}, []string{"prefix_length", "gateway"}, []string{"cidr"}, []string{"cidr", "gateway"},
		[]string{"gateway"}, []string{"policy"}, []string{"network"}, []string{"network", "priority"},
		[]string{"draining", "strategy"}, []string{"use_first_and_last"})
	return &command.UpdateSubnet{Subnet: ref, Spec: n, Fields: fields, Bits: d.bits(), DefaultGateway: d.oneIn(2)}
}

func (d drawer) namedEdit(scope query.Scope) command.Operation {
	switch d.below(6) {
	case 0, 1:
		return &command.Create[record.Network]{Spec: record.Network{Meta: d.meta(scope, d.network())}}
	case 2:
		return oneOf[command.Operation](d, &command.Delete[record.Network]{Name: d.network()},
			&command.Delete[record.Policy]{Name: d.policy()})
	}
	offsets := alloc.OffsetRange{Offset: oneOf[int64](d, 0, 3, 6, -1, -3, -12), Length: oneOf[uint64](d, 1, 3, 6)}
	return &command.Update[record.Policy]{OrCreate: true, Fields: []string{"offsets", "last_octets"}, Spec: record.Policy{
		Meta:       d.meta(scope, d.policy()),
		Offsets:    []alloc.OffsetRange{offsets}[:d.below(2)],
		LastOctets: []byte{byte(d.below(32)), byte(32 + d.below(32))}[:d.below(3)],
	}}
}

func (d drawer) holding(query.Scope) command.Operation {
	owner, count := d.owner(), oneOf[uint16](d, 0, 1, 2, 3, 5)
	switch d.below(11) {
	case 8:
		return &command.Allocate{Owner: owner, Addresses: []netip.Addr{d.address()}, Add: true, TTL: oneOf(d, 0, time.Hour)}
	case 0, 1:
		return &command.Allocate{Owner: owner, Subnet: d.subnet(), Count: count, TTL: oneOf(d, 0, time.Hour)}
	case 2, 3, 4:
		return &command.Allocate{Owner: owner, Network: d.network(), Count: count, Family: oneOf[record.Family](d, 0, 0, 0, 4, 6)}
	case 5, 6:
		return &command.Allocate{Owner: owner, Address: d.address(), Network: oneOf(d, "", "", d.network()), AllowGateway: d.oneIn(2)}
	case 7:
		return &command.Release{Owner: owner, Address: d.address(), Force: d.oneIn(2)}
	}
	return &command.Release{Owner: owner}
}

// operation returns any operation, also those that the model leaves out.
func (d drawer) operation(scope query.Scope) command.Operation {
	if d.oneIn(8) {
		return d.blindChange(scope)
	}
	if !d.oneIn(4) {
		return d.modelled(scope)
	}
	rack, tenant := record.Labels{{Key: "rack", Value: oneOf(d, "1", "2")}}, oneOf(d, "red", "blue")
	some := ranges(d.prefix(0, 1).String())
	return oneOf[command.Operation](d,
		&command.Update[record.Tenant]{
			Spec:   record.Tenant{Meta: record.Meta{Name: tenant}, MaxAddresses: new(uint64(d.below(20)))},
			Fields: []string{"labels"}, OrCreate: true,
		},
		&command.Delete[record.Tenant]{Name: tenant},
		d.holderChange(scope), d.holderChange(scope), d.holderChange(scope), d.holderChange(scope), d.holderChange(scope),
		&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}},
		&command.Delete[record.Space]{Name: "lab"},
		&command.Update[record.Host]{
			Spec: record.Host{Meta: record.Meta{Name: "h", Labels: rack}}, Fields: []string{"labels"}, OrCreate: true,
		},
		&command.Delete[record.Host]{Name: "h"},
		&command.UpdateBlock{
			Block: record.Block{Meta: record.Meta{Name: d.block()}, TenantQuota: big.NewInt(8)}, Fields: []string{"tenant_quota"},
		},
		&command.UpdateSubnet{
			Subnet: d.subnet(), Spec: record.Subnet{Strategy: "random", HostSelector: rack, Ranges: some, Exclude: some},
			Fields: []string{oneOf(d, "strategy", "host_selector", "ranges", "exclude")},
		},
		&command.Allocate{Owner: d.owner(), Network: d.network(), TTL: 20 * time.Second, Floating: d.oneIn(2)},
		&command.Allocate{Owner: d.owner(), Subnet: d.subnet(), Members: membersNamed(d.owner(), d.owner())},
		&command.Release{Owner: d.owner(), Quarantine: 30 * time.Second},
		&command.Allocate{Owner: d.owner(), Subnet: d.subnet(), InUseFor: time.Minute},
		&command.DeleteReservation{Address: d.address()},
		d.reservedRange(some[0].First, d.address()),
		&command.EndCooling{Tenant: tenant},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: d.owner()}}, Subnet: d.subnet()},
		&command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: d.owner()}, Network: d.network()}, BindWithin: time.Minute},
		&command.BindClaim{Owner: d.owner(), Host: "h"},
		&command.Allocate{Owner: d.owner(), Interface: "eth1", Subnet: d.subnet(), Count: 2, Contiguous: d.oneIn(2)},
		&command.Allocate{
			Owner: d.owner(), Network: d.network(), Host: "h", Details: record.Details{MAC: record.MAC{2}, Hostname: "vm", Labels: rack},
		},
		&command.Allocate{
			Owner: d.owner(), Addresses: []netip.Addr{d.address()}, Add: true,
			Details: record.Details{MAC: oneOf(d, record.MAC{}, record.MAC{2})},
			TTL:     oneOf(d, 0, 20*time.Second), InUseFor: oneOf(d, 0, 30*time.Second, time.Hour),
		},
		&command.UpdateAllocation{
			Owner: d.owner(), Details: record.Details{MAC: oneOf(d, record.MAC{2}, record.MAC{4}, record.MAC{6})}, Fields: []string{"mac"},
		},
		&command.UpdateAllocation{
			Owner: d.owner(), Details: record.Details{MAC: record.MAC{4}}, Fields: []string{"mac"}[:d.below(2)], Unused: true,
		},
	)
}
