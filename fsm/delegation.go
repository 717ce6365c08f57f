package fsm

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
)

// This file has what a cluster needs to be another's driver. An address is granted as an
// allocation, and a prefix as a subnet that gives out nothing.

// Delegation is the client that a subnet was handed to, and its key there.
type Delegation struct {
	Client string `cbor:"1,keyasint"`
	Key    string `cbor:"2,keyasint"`
}

// DelegateOwner returns the owner of a client's addresses. Each one's interface is its key.
func DelegateOwner(client string) string { return "driver:" + client }

func (v *View) delegatedPrefix(client string) string {
	sum := sha256.Sum256([]byte(v.Tenant + "\x00" + client))
	return fmt.Sprintf("delegated-%x-", sum[:6])
}

// delegatedName lets a key find its subnet, and a client's subnets stand together.
func (v *View) delegatedName(d Delegation) string {
	sum := sha256.Sum256([]byte(d.Key))
	return fmt.Sprintf("%s%x", v.delegatedPrefix(d.Client), sum[:8])
}

func (v *View) delegated(d Delegation) *subnet {
	if n := v.subnetsByName.named(v.space, v.delegatedName(d)); n != nil && n.Delegation == d && v.sees(&n.Meta) {
		return n
	}
	return nil
}

func (n *subnet) checkNotDelegated(wayOut string) *Error {
	if n.Delegation == (Delegation{}) {
		return nil
	}
	return refuse(Precondition, "DELEGATED", "%s was handed to the driver client %q; %s", n, n.Delegation.Client, wayOut)
}

// Delegate ensures that a client's key holds a prefix of a block. It sets Result.Subnet.
type Delegate struct {
	To Delegation `cbor:"1,keyasint"`
	// Exact is zero for any prefix of Bits in Within.
	Exact  netip.Prefix   `cbor:"2,keyasint,omitzero"`
	Within []netip.Prefix `cbor:"3,keyasint,omitempty"`
	Bits   uint8          `cbor:"4,keyasint,omitzero"`
	Labels Labels         `cbor:"5,keyasint,omitempty"`
}

func (op *Delegate) apply(t *txn) *Error {
	if n := t.delegated(op.To); n != nil {
		return t.reportSubnet(n)
	}
	create := &CreateSubnet{Subnet: Subnet{
		Meta: Meta{Name: t.delegatedName(op.To), Labels: op.Labels}, Prefix: op.Exact, Strategy: "next", Delegation: op.To,
	}}
	areas := op.Within
	if op.Exact.IsValid() {
		areas = []netip.Prefix{op.Exact}
	}
	var err *Error
	for _, area := range areas {
		b := t.blockContaining(t.space, area)
		if b == nil || !t.sees(&b.Meta) {
			continue
		}
		create.Block, create.Bits, create.within = b.Name, op.Bits, area
		if err = create.apply(t); err == nil || err.Reason != "BLOCK_FULL" {
			return err
		}
	}
	if err == nil {
		err = t.blocks.missing(t.View, t.space, "that contains "+prefixList(areas))
	}
	return err
}

// checkDelegable refuses a prefix with addresses that machines or routers may still be using.
func (t *txn) checkDelegable(n *subnet) *Error {
	if n.Delegation == (Delegation{}) {
		return nil
	}
	if r := first(t.restsIn(t.space, n.Prefix)); r != nil {
		return t.cooling(r)
	}
	if other := first(t.routedFrom(t.space, n.Prefix)); other != nil {
		return t.excuse(refuse(Exists, "OVERLAP", "%s contains the gateway of %s; ask for another prefix", n.Prefix, t.describe(other)))
	}
	return nil
}

// Undelegate takes back what a client's key holds, if anything.
type Undelegate struct {
	From Delegation `cbor:"1,keyasint"`
}

func (op *Undelegate) apply(t *txn) *Error {
	if n := t.delegated(op.From); n != nil {
		return (&DeleteSubnet{Subnet: Ref{Name: n.Name}, Revoke: true}).apply(t)
	}
	return nil
}

// Delegated is what one key of a client holds.
type Delegated struct {
	Lot
	Key string
	// Cursor is where a listing goes on after it.
	Cursor string
}

// Delegations returns a page of what a client holds, subnets first, and whether more follows.
func (v *View) Delegations(client, after string, limit int) (page []Delegated, more bool) {
	const subnets, addresses = "s", "a"
	return take(func(yield func(Delegated) bool) {
		lastKey, pastSubnets := strings.CutPrefix(after, addresses)
		if stem := v.delegatedPrefix(client); !pastSubnets {
			lastKey = ""
			for n := range v.subnetsByName.after(v.space, max(stem, strings.TrimPrefix(after, subnets))) {
				if !strings.HasPrefix(n.Name, stem) {
					break
				}
				if n.Delegation.Client == client && v.sees(&n.Meta) &&
					!yield(Delegated{Lot: Lot{Prefix: n.Prefix, Subnet: true}, Key: n.Delegation.Key, Cursor: subnets + n.Name}) {
					return
				}
			}
		}
		from := &Allocation{Space: v.space, Holder: v.holder(DelegateOwner(client), lastKey)}
		v.allocationsByHolder.walk(from,
			func(a *Allocation) bool {
				return a.Space == from.Space && a.Owner == from.Owner && a.Tenant == from.Tenant
			},
			func(a *Allocation) bool {
				return a.Interface == lastKey || yield(Delegated{Lot: AddressLot(a.Address), Key: a.Interface, Cursor: addresses + a.Interface})
			})
	}, limit)
}
