package fsm

import (
	"fmt"
	"iter"

	"github.com/allot-ipam/allot/alloc"
)

// Policy is a reusable set of exclusions, relative to a subnet.
type Policy struct {
	Meta
	Offsets    []alloc.OffsetRange `cbor:"10,keyasint,omitempty"`
	LastOctets []byte              `cbor:"11,keyasint,omitempty"`
}

func (p *Policy) String() string                      { return fmt.Sprintf("policy %q", p.Name) }
func (*Policy) kind() string                          { return "policy" }
func (*Policy) inherit(*Policy)                       {}
func (p *Policy) report(r *Result)                    { r.Policy = p }
func (*Policy) home(v *View) (index[Policy], SpaceID) { return v.policies.index, v.space }

func (p *Policy) patchOwn(from *Policy, field string) bool {
	switch field {
	case "offsets":
		p.Offsets = from.Offsets
	case "last_octets":
		p.LastOctets = from.LastOctets
	default:
		return false
	}
	return true
}

// admit lays out afresh every subnet that names the policy.
func (p *Policy) admit(t *txn, old *Policy) (func(), *Error) {
	if old == nil || same(old.Offsets, p.Offsets) && same(old.LastOctets, p.LastOctets) {
		return nil, nil
	}
	work := 0
	for n := range p.subnets(t) {
		if work += n.layoutWork(p); work > maxPolicyWork && t.format > firstFormat {
			return nil, refuse(Invalid, "TOO_MANY",
				"%s would exclude too many runs of addresses in too many subnets for one change; use fewer offsets, or several policies", p)
		}
	}
	var changed []*subnet
	var growth int64
	shapes := new(alloc.Shapes)
	for n := range p.subnets(t) {
		if !t.edits(&n.Meta) {
			return nil, refuse(Denied, "ADMIN_ONLY", "%s also governs a subnet that is not tenant %q's; a cluster admin can change it", p, t.Tenant)
		}
		next, err := t.reshape(n, n.Subnet, p, shapes)
		if err == nil {
			growth += next.bytes() - n.bytes()
			err = t.checkBudget(growth)
		}
		if err != nil {
			return nil, err
		}
		changed = append(changed, next)
	}
	return func() {
		for _, n := range changed {
			t.putSubnet(n)
		}
	}, nil
}

func (p *Policy) retire(t *txn) (func(), *Error) {
	if n := first(p.subnets(t)); n != nil {
		return nil, refuse(Precondition, "IN_USE", "%s is named by %s; change that first", p, t.describe(n))
	}
	return nil, nil
}

func (p *Policy) subnets(t *txn) iter.Seq[*subnet] {
	return filter(visiting(t, t.subnetsByName.after(p.Space, "")), func(n *subnet) bool { return n.Policy == p.Name })
}
