package fsm

import (
	"cmp"
	"net/netip"
)

// This file counts the bytes that records make a node keep, and charges them to tenants. The sizes
// are a little above what the heap shows. Apply depends on them, so they are part of the format.

// Footprint is what a tenant makes every node keep.
type Footprint struct {
	Bytes int64 `cbor:"1,keyasint,omitzero"`
	// Resting counts its addresses in a cooldown or a quarantine, or released while in use.
	Resting int64 `cbor:"2,keyasint,omitzero"`
}

// footprint has no tenant for what is the cluster's own.
type footprint struct {
	Footprint
	tenant string
	epoch  *byte
}

type spaceOwner struct {
	space  SpaceID
	tenant string
}

// FootprintOf returns zeros under format 1.
func (s *State) FootprintOf(tenant string) Footprint {
	if f := s.footprints.get(&footprint{tenant: tenant}); f != nil {
		return f.Footprint
	}
	return Footprint{}
}

func (s *State) charge(tenant string, bytes, resting int64) {
	f := s.footprints.get(&footprint{tenant: tenant})
	if f == nil || f.epoch != s.epoch {
		f = &footprint{Footprint: s.FootprintOf(tenant), tenant: tenant, epoch: s.epoch}
		s.footprints.put(f)
	}
	s.recordBytes += bytes
	f.Resting += resting
	if f.Bytes += bytes; f.Bytes == 0 {
		s.footprints.remove(f)
	}
}

// ownerOf returns the tenant that a named record is charged to.
func (s *State) ownerOf(m *Meta) string {
	if owner := s.spaceOwners.get(&spaceOwner{space: m.Space}); owner != nil && m.Space != publicSpace {
		return owner.tenant
	}
	return m.Tenant
}

func meterNamed[T any, P named[T]](s *State, r *T, sign int64) {
	s.charge(s.ownerOf(P(r).meta()), sign*P(r).bytes(), 0)
}

// installMeters gives one index of each kind of record its meter.
func (s *State) installMeters() {
	s.tenants.meter = func(s *State, n *Tenant, sign int64) {
		if meterNamed(s, n, sign); sign > 0 {
			s.spaceOwners.put(&spaceOwner{space: n.Home, tenant: n.Name})
		}
	}
	s.spaces.meter = func(s *State, space *Space, sign int64) {
		if meterNamed(s, space, sign); sign > 0 {
			s.spaceOwners.put(&spaceOwner{space: space.ID, tenant: s.ownerOf(&space.Meta)})
		}
	}
	s.hosts.meter, s.networks.meter, s.policies.meter = meterNamed[Host], meterNamed[Network], meterNamed[Policy]
	s.blocks.meter, s.subnetsByName.meter, s.drivers.meter = meterNamed[block], meterNamed[subnet], meterNamed[Driver]
	s.allocationsByAddr.meter = func(s *State, a *Allocation, sign int64) { s.charge(a.Tenant, sign*a.bytes(), 0) }
	s.reservationsByAddr.meter = func(s *State, r *Reservation, sign int64) { s.charge(r.Tenant, sign*r.bytes(), 0) }
	s.restsByAddr.meter = func(s *State, r *rest, sign int64) { s.charge(r.Tenant, sign*r.bytes(), sign) }
	s.claims.meter = func(s *State, c *Claim, sign int64) { s.charge(c.Tenant, sign*c.bytes(), 0) }
	s.tokensByDigest.meter = func(s *State, k *Token, sign int64) { s.charge(k.Tenant, sign*k.bytes(), 0) }
	// A grant can outlive its space, and so its owner.
	s.grantsByKey.meter = func(s *State, _ *Grant, sign int64) { s.charge("", sign*grantBytes, 0) }
	s.intents.meter = func(s *State, in *Intent, sign int64) {
		s.charge(cmp.Or(in.For, new(intentHolder)).Tenant, sign*in.bytes(), 0)
	}
	s.historyByAge.meter = func(s *State, e *Tenure, sign int64) { s.historyBytes += sign * e.Allocation.bytes() }
}

const (
	// holdingBytes has room for a record, its indexes, and a bitmap's chunk that it shares with no other.
	holdingBytes = 448
	grantBytes   = 384
	// spanBytes is a pool's share of each run of addresses.
	spanBytes = 40
	// pieceBytes is a block's share of each free prefix.
	pieceBytes = 160
)

// textBytes allows for the allocator's rounding.
func textBytes(texts ...string) (bytes int64) {
	for _, text := range texts {
		if text != "" {
			bytes += int64(8 + len(text) + len(text)/8)
		}
	}
	return bytes
}

// cutBytes is the most that a prefix can add to its block, by cutting that into free pieces.
func cutBytes(prefixes ...netip.Prefix) (bytes int64) {
	for _, p := range prefixes {
		bytes += pieceBytes * int64(p.Bits())
	}
	return bytes
}

func (l Labels) bytes() (bytes int64) {
	for _, label := range l {
		bytes += 40 + textBytes(label.Key, label.Value)
	}
	return bytes
}

func (d *Details) bytes() int64 { return textBytes(d.Hostname) + d.Labels.bytes() }

func (a *Allocation) bytes() int64 {
	return holdingBytes + textBytes(a.Owner, a.Interface, a.Host) + a.Details.bytes()
}

func (r *Reservation) bytes() int64 {
	return holdingBytes + textBytes(r.Owner, r.Interface) + r.Labels.bytes()
}
func (r *rest) bytes() int64  { return holdingBytes + textBytes(r.Owner, r.Interface) }
func (k *Token) bytes() int64 { return 256 + textBytes(k.Name) }

func (c *Claim) bytes() int64 {
	return holdingBytes + textBytes(c.Owner, c.Interface, c.Network, c.Host) + c.Details.bytes()
}

func (in *Intent) bytes() int64 {
	bytes := 256 + int64(len(in.Command))
	for _, a := range in.Asks {
		bytes += grantBytes + 32*int64(len(a.Want.Within))
	}
	return bytes
}

// bytes is all that a kind of record without fields of its own takes.
func (m *Meta) bytes() int64 { return 256 + textBytes(m.Name) + m.Labels.bytes() }

func (n *Tenant) bytes() int64 { return n.Meta.bytes() + 160*int64(len(n.BlockQuotas)) }
func (p *Policy) bytes() int64 {
	return p.Meta.bytes() + 24*int64(len(p.Offsets)) + int64(len(p.LastOctets))
}
func (d *Driver) bytes() int64 {
	return d.Meta.bytes() + textBytes(d.URLs...) + textBytes(d.Token, d.CA) + 256*maxRejections
}

func (b *Block) bytes() int64 { return 1024 + b.Meta.bytes() + 2*pieceBytes*int64(len(b.Prefixes)) }
func (b *block) bytes() int64 { return b.Block.bytes() + pieceBytes*int64(b.free.Len()) }

func (n *subnet) bytes() int64 {
	bytes := 1280 + n.Meta.bytes() + n.HostSelector.bytes() +
		64*int64(len(n.Ranges)+len(n.Exclude)) + spanBytes*int64(n.pool.Spans())
	if n.Options != nil {
		bytes += 256 + 2*int64(n.link.OptionBytes())
	}
	return bytes
}
