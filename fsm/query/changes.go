package query

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says whose a change is, and by which keys the change log finds it.

// place is what a record says of itself.
type place struct {
	space record.SpaceID
	// holder is set for what a tenant holds, and meta for what has a name.
	holder record.Holder
	meta   *record.Meta
	name   string
	// address is set for what is one, and prefixes for what has some.
	address  netip.Addr
	prefixes []netip.Prefix
	members  record.Members
}

// placeOf takes nil too.
func placeOf(r any) (p place) {
	switch r := r.(type) {
	case *record.Allocation:
		return place{space: r.Space, holder: r.Holder, address: r.Address, members: r.Members()}
	case *record.Reservation:
		if r.IsRange() {
			p.name = r.Extent()
		}
		return place{space: r.Space, holder: r.Holder, address: r.Address, name: p.name}
	case *record.Cooldown:
		return place{space: r.Space, holder: r.Holder, address: r.Address}
	case *record.Claim:
		return place{space: r.Space, holder: r.Holder, name: r.Owner}
	case *record.Token:
		if p.name = r.Name; r.Role < record.ClusterAdmin {
			p.holder.Tenant = r.Tenant
		}
	case *record.Member:
		p.name = r.Name
	case *record.Space:
		return place{meta: &r.Meta, name: r.Name}
	case *record.Subnet:
		return place{space: r.Space, meta: &r.Meta, name: r.Name, prefixes: []netip.Prefix{r.Prefix}}
	case *record.Block:
		return place{space: r.Space, meta: &r.Meta, name: r.Name, prefixes: r.Prefixes}
	case record.Named:
		return place{space: r.GetMeta().Space, meta: r.GetMeta(), name: r.GetMeta().Name}
	}
	return p
}

// NameOf returns the name of a record in the change log: its own, its address, or a claim's owner.
func NameOf(r any) string {
	p := placeOf(r)
	if p.address.IsValid() && p.name == "" {
		return p.address.String()
	}
	return p.name
}

// Locate fills in where the record of a change lies, and whose it is.
func (s *State) Locate(c *record.Change) {
	p := placeOf(c.Record())
	if space := s.SpaceWithID(p.space); space != nil {
		c.Space = space.Name
	}
	switch r := c.Record().(type) {
	case *record.Tenant:
		c.Tenant, c.TenantID = r.Name, r.DefaultSpace
		return
	case *record.Allocation, *record.Reservation:
		c.Subnet = s.SubnetContaining(p.space, p.address).Info
	case *record.Subnet:
		c.Block = s.BlockContaining(r.Space, r.Prefix).NameOrRoot()
		if was, ok := c.Before.(*record.Subnet); ok {
			c.Occupied = seq.First(s.AllocationsIn(was.Space, was.Prefix, was.Prefix.Addr())) != nil ||
				seq.First(s.ReservationsIn(was.Space, was.Prefix, was.Prefix.Addr())) != nil
		}
	}
	// What passes from one tenant to another, or to all, is the cluster's business.
	if was := placeOf(c.Before).meta; p.meta == nil {
		c.Tenant = p.holder.Tenant
	} else if was == nil || was.Access == p.meta.Access {
		c.Tenant = s.OwnerOf(p.meta)
	}
	if owner := s.Tenants.Named(0, c.Tenant); owner != nil {
		c.TenantID = owner.DefaultSpace
	}
}

// The keys are stored. The top two bits of one say whether the rest is an IPv4 address, the start of an
// IPv6 address, a revision that was undone, or a hash. Several things may share a key, so what is found must still be matched.
const (
	keyIPv6   = 1 << 62
	keyUndone = 2 << 62
	keyHashed = 3 << 62
)

// What a hashed key stands for.
const (
	byNothing       = 'a'
	byTenant        = 't'
	byPublicSpace   = 'p'
	byKind          = 'k'
	byName          = 'n'
	byOwner         = 'o'
	bySubject       = 's'
	byRequest       = 'r'
	byIPv6          = '6'
	byEnding        = 'e'
	byRenewal       = 'l'
	byTenantRenewal = 'm'
	byRename        = 'w'
)

// hashedKey is FNV-1a, which hash/fnv offers only with an allocation.
func hashedKey[T string | []byte](by byte, text T) uint64 {
	const prime = 1099511628211
	hash := (14695981039346656037 ^ uint64(by)) * prime
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * prime
	}
	return hash | keyHashed
}

func orderedKey(addr netip.Addr) uint64 {
	octets := addr.As16()
	if addr.Is4() {
		return uint64(binary.BigEndian.Uint32(octets[12:]))
	}
	return keyIPv6 | binary.BigEndian.Uint64(octets[:])>>2
}

func addressKey(addr netip.Addr) uint64 {
	if octets := addr.As16(); addr.Is6() {
		return hashedKey(byIPv6, octets[:])
	}
	return orderedKey(addr)
}

// AppendKeys appends those of a change. A renewal has none that any other change has but its space's, so
// that no search for an address or an owner wades through them.
func AppendKeys(keys []uint64, c *record.Change) []uint64 {
	p := placeOf(c.Record())
	if p.space == record.PublicSpace {
		keys = append(keys, hashedKey(byPublicSpace, ""))
	}
	if c.Type == record.Renewed {
		return append(keys, hashedKey(byRenewal, ""), hashedKey(byTenantRenewal, c.Tenant))
	}
	keys = append(keys, hashedKey(byNothing, ""), hashedKey(byTenant, c.Tenant))
	add := func(by byte, text string) {
		if text != "" {
			keys = append(keys, hashedKey(by, text))
		}
	}
	if c.Ending != 0 {
		keys = append(keys, hashedKey(byEnding, ""), historyKey(p.space, p.address))
	}
	add(bySubject, c.Actor)
	add(byRequest, c.RequestID)
	if c.Undoes != 0 {
		keys = append(keys, keyUndone|c.Undoes)
	}
	addPlace := func(p place) {
		add(byName, p.name)
		add(byOwner, p.holder.Owner)
		if p.address.IsValid() {
			if keys = append(keys, orderedKey(p.address)); p.address.Is6() {
				keys = append(keys, addressKey(p.address))
			}
		}
		for _, prefix := range p.prefixes {
			if keys = append(keys, orderedKey(prefix.Addr())); prefix.IsSingleIP() {
				keys = append(keys, addressKey(prefix.Addr()))
			}
		}
	}
	addPlace(p)
	for _, m := range record.NewMembers(p.members, placeOf(c.Before).members) {
		add(byOwner, m.Owner)
	}
	if _, common := c.Record().(*record.Allocation); !common {
		add(byKind, KindOf(c.Record()))
	}
	if c.Before != nil && c.After != nil {
		if was := placeOf(c.Before); was.name != p.name || was.holder != p.holder || !slices.Equal(was.prefixes, p.prefixes) {
			addPlace(was)
		}
		if r := RenameOf(c); r != nil {
			keys = append(keys, renameKey(r.Is.Space))
		}
	}
	return keys
}

// KeyRange is the keys from First to Last, both included.
type KeyRange = struct{ First, Last uint64 }

// UndoKeys returns the range in which each change has a key that reverses one of the revisions from first to last.
func UndoKeys(first, last uint64) []KeyRange {
	return []KeyRange{{First: keyUndone | first, Last: keyUndone | last}}
}

func only(keys ...uint64) (ranges []KeyRange) {
	for _, key := range keys {
		ranges = append(ranges, KeyRange{First: key, Last: key})
	}
	return ranges
}

// ChangeFilter narrows a list of changes. A zero field lets everything pass.
type ChangeFilter struct {
	// Within lets the addresses, subnets and blocks pass that lie in it.
	Within                                       netip.Prefix
	Space, Kind, Name, Owner, Subject, RequestID string
	// Renewals and Cooldowns are left out unless these are set, or Kind asks for cooldowns.
	Renewals, Cooldowns bool
}

// Keys returns ranges in which each change that passes has a key, among those that a scope sees.
func (f *ChangeFilter) Keys(scope Scope) []KeyRange {
	switch {
	case !f.Renewals:
		return f.keys(scope)
	case scope.Admin:
		return append(f.keys(scope), only(hashedKey(byRenewal, ""))...)
	}
	return append(f.keys(scope), only(hashedKey(byTenantRenewal, scope.Tenant))...)
}

func (f *ChangeFilter) keys(scope Scope) []KeyRange {
	switch named, err := netip.ParseAddr(f.Name); {
	case f.RequestID != "":
		return only(hashedKey(byRequest, f.RequestID))
	case f.Within.IsSingleIP():
		return only(addressKey(f.Within.Addr()))
	case err == nil:
		return only(hashedKey(byName, f.Name), addressKey(named))
	case f.Name != "":
		return only(hashedKey(byName, f.Name))
	case f.Owner != "":
		return only(hashedKey(byOwner, f.Owner))
	case f.Kind != "" && f.Kind != "allocation":
		return only(hashedKey(byKind, f.Kind))
	case f.Within.IsValid():
		return []KeyRange{{First: orderedKey(f.Within.Addr()), Last: orderedKey(alloc.RangeOf(f.Within).Last)}}
	case f.Subject != "":
		return only(hashedKey(bySubject, f.Subject))
	case !scope.Admin:
		return only(hashedKey(byTenant, scope.Tenant))
	}
	return only(hashedKey(byNothing, ""))
}

// Matches reports whether a change passes, by what its record was or by what it is.
func (f *ChangeFilter) Matches(c *record.Change) bool {
	is := func(wanted, found string) bool { return wanted == "" || wanted == found }
	_, cooldown := c.Record().(*record.Cooldown)
	return (f.Renewals || c.Type != record.Renewed) && (f.Cooldowns || f.Kind != "" || !cooldown) &&
		is(f.Kind, KindOf(c.Record())) && is(f.Space, c.Space) && is(f.Subject, c.Actor) && is(f.RequestID, c.RequestID) &&
		slices.ContainsFunc([]any{c.Before, c.After}, func(r any) bool {
			p := placeOf(r)
			return r != nil && (f.Name == "" || f.Name == NameOf(r)) && (is(f.Owner, p.holder.Owner) || p.members.Has(f.Owner, nil)) &&
				(!f.Within.IsValid() || f.Within.Contains(p.address) || slices.ContainsFunc(p.prefixes, func(prefix netip.Prefix) bool {
					return f.Within.Contains(prefix.Addr()) && f.Within.Bits() <= prefix.Bits()
				}))
		})
}

// SeesChange reports whether a change is the caller's own and within its limits, or the caller a cluster admin.
func (v *View) SeesChange(c *record.Change) bool { return v.ownsChange(c) && v.ReachesChange(c) }

func (v *View) ownsChange(c *record.Change) bool {
	if v.Admin || c.Tenant != v.Tenant {
		return v.Admin
	}
	own := v.Tenants.Named(0, v.Tenant)
	return own != nil && own.DefaultSpace == c.TenantID
}

// WatchKeys returns ranges in which each change has a key that a watcher of the view's space may get.
func (v *View) WatchKeys() []KeyRange {
	if v.SpaceID == record.PublicSpace {
		return append(v.RenameKeys(), only(hashedKey(byPublicSpace, ""))...)
	}
	return append(v.RenameKeys(), only(hashedKey(byTenant, v.Tenant), hashedKey(byTenantRenewal, v.Tenant))...)
}
