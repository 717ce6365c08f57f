package query

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

func (v *View) delegatedPrefix(client string) string {
	sum := sha256.Sum256([]byte(v.Tenant + "\x00" + client))
	return fmt.Sprintf("delegated-%x-", sum[:6])
}

// DelegatedName lets a key find its subnet, and a client's subnets stand together.
func (v *View) DelegatedName(d record.Delegation) string {
	sum := sha256.Sum256([]byte(d.Key))
	return fmt.Sprintf("%s%x", v.delegatedPrefix(d.Client), sum[:8])
}

// DelegatedSubnet returns what a client's key holds, or nil.
func (v *View) DelegatedSubnet(d record.Delegation) *state.Subnet {
	if n := v.Subnets.Named(v.SpaceID, v.DelegatedName(d)); n != nil && n.Delegation == d && v.Sees(&n.Meta) {
		return n
	}
	return nil
}

// Delegated is what one key of a client holds.
type Delegated struct {
	record.GrantedRange
	Key string
	// Cursor is where a listing goes on after it.
	Cursor string
}

// ListDelegations returns a page of what a client holds, subnets first, and whether more follows.
func (v *View) ListDelegations(client, after string, limit int) (page []Delegated, more bool) {
	const subnets, addresses = "s", "a"
	return seq.Take(func(yield func(Delegated) bool) {
		lastKey, pastSubnets := strings.CutPrefix(after, addresses)
		if stem := v.delegatedPrefix(client); !pastSubnets {
			lastKey = ""
			for n := range v.Subnets.After(v.SpaceID, max(stem, strings.TrimPrefix(after, subnets))) {
				if !strings.HasPrefix(n.Name, stem) {
					break
				}
				held := Delegated{GrantedRange: record.PrefixRange(n.Prefix), Key: n.Delegation.Key, Cursor: subnets + n.Name}
				if n.Delegation.Client == client && v.Sees(&n.Meta) && !yield(held) {
					return
				}
			}
		}
		for a := range v.OwnedBy(v.SpaceID, v.HolderOf(record.DelegateOwner(client), lastKey)) {
			held := Delegated{GrantedRange: record.AddressRange(a.Address), Key: a.Interface, Cursor: addresses + a.Interface}
			if a.Interface != lastKey && !yield(held) {
				return
			}
		}
	}, limit)
}
