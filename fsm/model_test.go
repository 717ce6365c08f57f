package fsm

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// The model is the plan's rules over 96 addresses, by brute force. It borrows
// the record types as plain data, and none of the code that decides anything.

// set is addresses in ascending order.
type set []netip.Addr

var universe = slices.Concat(setOf(prefix("10.0.0.0/26")), setOf(prefix("2001:db8::/123")))

func setOf(prefixes ...netip.Prefix) (s set) {
	for _, p := range prefixes {
		for a := p.Addr(); p.Contains(a); a = a.Next() {
			s = append(s, a)
		}
	}
	slices.SortFunc(s, netip.Addr.Compare)
	return slices.Compact(s)
}

func (s set) where(keep func(netip.Addr) bool) set {
	return slices.Collect(seq.Filter(slices.Values(s), keep))
}

func (s set) has(a netip.Addr) bool {
	_, found := slices.BinarySearchFunc(s, a, netip.Addr.Compare)
	return found
}

func (s set) minus(o set) set   { return s.where(func(a netip.Addr) bool { return !o.has(a) }) }
func (s set) meets(o set) bool  { return slices.ContainsFunc(s, o.has) }
func (s set) within(o set) bool { return len(s.minus(o)) == 0 }

// pieces returns the fewest prefixes that make up s, lowest first.
func (s set) pieces() (pieces []netip.Prefix) {
	for len(s) > 0 {
		p := netip.PrefixFrom(s[0], s[0].BitLen())
		for wider := p; setOf(wider).within(s); wider = must(s[0].Prefix(p.Bits() - 1)) {
			p = wider
		}
		pieces, s = append(pieces, p), s.minus(setOf(p))
	}
	return pieces
}

// modelSpace is all that is in one space.
type modelSpace struct {
	blocks   map[string]*record.Block
	subnets  map[string]*record.Subnet
	policies map[string]*record.Policy
	networks map[string]*record.Network
	held     map[netip.Addr]record.Allocation
	// reserved has the former gateways of merged subnets.
	reserved map[netip.Addr]record.Holder
	// last is the address that each subnet chose last.
	last map[string]netip.Addr
}

func newModelSpace() *modelSpace {
	return &modelSpace{
		blocks: map[string]*record.Block{}, subnets: map[string]*record.Subnet{}, policies: map[string]*record.Policy{},
		networks: map[string]*record.Network{}, held: map[netip.Addr]record.Allocation{}, last: map[string]netip.Addr{},
		reserved: map[netip.Addr]record.Holder{},
	}
}

// model is a space as one caller meets it. Its methods that take an operation
// report whether that is accepted, and carry it out if so.
type model struct {
	*modelSpace
	query.Scope
	// step numbers the command, to tell what came first.
	step uint64
	// addresses and created are the result that it predicts.
	addresses set
	created   bool
	// unmodelled says that it cannot predict what would follow.
	unmodelled bool
}

func (m *model) apply(op command.Operation) bool {
	switch op := op.(type) {
	case *command.CreateBlock:
		return m.createBlock(op)
	case *command.UpdateBlock:
		return m.updateBlock(op)
	case *command.DeleteBlock:
		b := m.blocks[op.Name]
		return b == nil || !m.sees(b.Access) || m.edits(b.Access) && m.mayCarve(m.blocks[b.Parent]) &&
			setOf(b.Prefixes...).within(m.free(b)) && forget(m.blocks, op.Name)
	case *command.CreateSubnet:
		return m.createSubnet(op)
	case *command.UpdateSubnet:
		return m.updateSubnet(op)
	case *command.DeleteSubnet:
		n := m.subnets[op.Subnet.Name]
		return n == nil || !m.sees(n.Access) || m.edits(n.Access) && m.mayCarve(m.innermost(setOf(n.Prefix))) &&
			len(setOf(n.Prefix).where(m.isTaken)) == 0 && forget(m.subnets, n.Name) && forget(m.last, n.Name)
	case *command.Create[record.Network]:
		n := op.Spec
		n.Access = m.access(n.Access)
		if old := m.networks[n.Name]; old != nil {
			return old.Access == n.Access
		}
		return remember(m.networks, n.Name, &n)
	case *command.Delete[record.Network]:
		n := m.networks[op.Name]
		return n == nil || !m.sees(n.Access) || m.edits(n.Access) &&
			!m.anySubnet(func(s *record.Subnet) bool { return s.Network == op.Name }) && forget(m.networks, op.Name)
	case *command.Update[record.Policy]:
		return m.putPolicy(op.Spec)
	case *command.Delete[record.Policy]:
		p := m.policies[op.Name]
		return p == nil || !m.sees(p.Access) || m.edits(p.Access) &&
			!m.anySubnet(func(s *record.Subnet) bool { return s.Policy == op.Name }) && forget(m.policies, op.Name)
	case *command.TransferAddresses:
		return m.transfer(op)
	case *command.Renumber:
		return m.renumber(op)
	case *command.AddFamily:
		return m.addFamily(op)
	case *command.Allocate:
		return m.allocate(op)
	case *command.Release:
		return m.release(op)
	}
	panic("the model does not know this operation")
}

// remember and forget return true, so that they can end a chain of conditions.
func remember[T any](records map[string]T, name string, r T) bool {
	records[name] = r
	return true
}

func forget[T any](records map[string]T, name string) bool {
	delete(records, name)
	return true
}

func (m *model) confined() bool             { return m.Space == record.Public && !m.Admin }
func (m *model) edits(a record.Access) bool { return !m.confined() || a.Tenant == m.Tenant }
func (m *model) sees(a record.Access) bool  { return a.Shared || m.edits(a) }
func (m *model) uses(a record.Access) bool {
	return m.sees(a) && (a.Tenant == "" || a.Tenant == m.Tenant)
}

func (m *model) mayCarve(b *record.Block) bool { return !m.confined() || b != nil && m.uses(b.Access) }

// access is whom a new record is for.
func (m *model) access(asked record.Access) record.Access {
	if m.confined() {
		return record.Access{Tenant: m.Tenant}
	}
	return asked
}

func (s *modelSpace) isHeld(a netip.Addr) bool { return s.held[a].Owner != "" }

func (s *modelSpace) anySubnet(is func(*record.Subnet) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.subnets)), is)
}

func (s *modelSpace) isGateway(a netip.Addr) bool {
	return s.anySubnet(func(n *record.Subnet) bool { return n.Gateway == a })
}
