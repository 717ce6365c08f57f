package record

import (
	"cmp"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
)

// Holder is who holds addresses in a space.
type Holder struct {
	Tenant    string `cbor:"3,keyasint"`
	Owner     string `cbor:"4,keyasint"`
	Interface string `cbor:"5,keyasint,omitzero"`
}

func (h Holder) String() string {
	if h.Interface == "" {
		return fmt.Sprintf("owner %q", h.Owner)
	}
	return fmt.Sprintf("owner %q, interface %q", h.Owner, h.Interface)
}

func (h Holder) Compare(other Holder) int {
	return cmp.Or(strings.Compare(h.Owner, other.Owner), strings.Compare(h.Tenant, other.Tenant),
		strings.Compare(h.Interface, other.Interface))
}

// Is reports whether h is that owner's interface, where nil stands for any.
func (h Holder) Is(owner string, iface *string) bool {
	return h.Owner == owner && (iface == nil || *iface == h.Interface)
}

// MAC is a 48-bit hardware address. All zeros means none.
type MAC [6]byte

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// Family is 4 or 6, or zero for either.
type Family uint8

func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return 4
	}
	return 6
}

func (f Family) Includes(addr netip.Addr) bool { return f == 0 || f == FamilyOf(addr) }

// Details describe a holder without identifying it.
type Details struct {
	MAC      MAC    `cbor:"6,keyasint,omitzero" mask:"mac"`
	Hostname string `cbor:"7,keyasint,omitzero" mask:"hostname"`
	Labels   Labels `cbor:"8,keyasint,omitempty" mask:"labels"`
	Notes
}

// Allocation is an address and its holder.
type Allocation struct {
	Space   SpaceID    `cbor:"1,keyasint"`
	Address netip.Addr `cbor:"2,keyasint"`
	Holder
	Details
	Revision uint64 `cbor:"9,keyasint"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"10,keyasint"`
	// Since is the revision at which it was granted.
	Since uint64 `cbor:"11,keyasint"`
	Host  string `cbor:"12,keyasint,omitzero"`
	// SoleFamily says that it came from a network that had only this family then.
	SoleFamily bool `cbor:"13,keyasint,omitzero"`
	Floating   bool `cbor:"14,keyasint,omitzero"`
	// AllowGateway says that its holder is a router, so that it may be a subnet's gateway.
	AllowGateway bool `cbor:"21,keyasint,omitzero" since:"2"`
	// Lease is nil if it is permanent.
	Lease *Lease `cbor:"15,keyasint,omitzero"`
	// Target is nil unless it is floating and attached. It is the first of [Allocation.Targets].
	Target *Target `cbor:"16,keyasint,omitzero"`
	// Touched is the cluster time of its last change.
	Touched time.Duration `cbor:"17,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"18,keyasint,omitzero"`
	// InUseUntil is the cluster time until which its machine may use it, even after a release.
	InUseUntil time.Duration `cbor:"19,keyasint,omitzero"`
	// Handover is nil unless a machine with another MAC may still use it.
	Handover *Handover `cbor:"20,keyasint,omitzero" since:"2"`
	// Renumbering is nil unless it takes the place of another address, or another takes its place.
	Renumbering *Renumbering `cbor:"22,keyasint,omitzero" since:"2"`
	// Continues is set if an undo has brought it back, or it has changed space: see [Allocation.FirstGranted].
	Continues uint64 `cbor:"23,keyasint,omitzero" since:"2"`
	// Sharing is nil unless it has members, or several targets.
	Sharing *Sharing `cbor:"45,keyasint,omitzero" since:"2"`
}

// FirstGranted returns the revision at which its holder was given the address in the first place.
func (a *Allocation) FirstGranted() uint64 { return cmp.Or(a.Continues, a.Since) }

// Renumbering ties an address that is being left to the one that takes its place. Both have one, and one holder.
type Renumbering struct {
	Peer    netip.Addr `cbor:"1,keyasint"`
	Leaving bool       `cbor:"2,keyasint,omitzero"`
}

// Leaving and Arriving report which side of a renumbering it is.
func (a *Allocation) Leaving() bool  { return a.Renumbering != nil && a.Renumbering.Leaving }
func (a *Allocation) Arriving() bool { return a.Renumbering != nil && !a.Renumbering.Leaving }

func (a *Allocation) String() string { return fmt.Sprintf("%s (%s)", a.Address, a.Holder) }

func (a *Allocation) IsLease() bool { return a.Lease != nil }

func (a *Allocation) Pack(p *codec.Packer) {
	leased, handedOver, noted, paired := a.Lease != nil, a.Handover != nil, a.Notes != Notes{}, a.Renumbering != nil
	continued := a.Continues != 0
	shared := a.Sharing != nil
	p.Flags(&a.SoleFamily, &a.Floating, &leased, &a.AllowGateway, &handedOver, &noted, &paired, &continued, &shared)
	if leased && p.Reading {
		a.Lease = new(Lease)
	}
	if !p.Paged {
		codec.PackNumber(p, &a.Space)
		p.Addr(&a.Address)
	}
	p.CommonText(&a.Tenant)
	p.Text(&a.Owner)
	p.CommonText(&a.Interface, &a.Host, &a.By)
	a.PackDetails(p, noted)
	codec.PackNumber(p, &a.Revision)
	codec.PackNumber(p, &a.Since)
	codec.PackNumber(p, &a.Created)
	codec.PackNumber(p, &a.Touched)
	codec.PackNumber(p, &a.InUseUntil)
	if codec.PackRare(p, &a.Target); leased {
		codec.PackNumber(p, &a.Lease.TTL)
		codec.PackNumber(p, &a.Lease.Deadline)
		codec.PackNumber(p, &a.Lease.Ends)
	}
	if handedOver {
		codec.PackRare(p, &a.Handover)
	}
	if paired {
		codec.PackRare(p, &a.Renumbering)
	}
	if continued {
		codec.PackNumber(p, &a.Continues)
	}
	if shared {
		codec.PackRare(p, &a.Sharing)
	}
}

// PackDetails packs the notes only if noted, which the caller has packed as a flag.
func (d *Details) PackDetails(p *codec.Packer, noted bool) {
	var mac []byte
	if d.MAC != (MAC{}) {
		mac = d.MAC[:]
	}
	if mac = p.Bytes(mac); len(mac) > 0 {
		p.Broken = p.Broken || copy(d.MAC[:], mac) != len(mac)
	}
	p.Text(&d.Hostname)
	for i := range codec.PackList(p, &d.Labels) {
		p.CommonText(&d.Labels[i].Key, &d.Labels[i].Value)
	}
	if noted {
		p.CBOR(&d.Notes)
	}
}

func CompareAddresses(a, b *Allocation) int { return a.Address.Compare(b.Address) }

// Lease is the term of an allocation that is not permanent.
type Lease struct {
	// TTL is the length that it was last given.
	TTL time.Duration `cbor:"1,keyasint"`
	// Deadline is in cluster time, and decides.
	Deadline time.Duration `cbor:"2,keyasint"`
	// Ends is wall time in Unix nanoseconds, and is only shown.
	Ends int64 `cbor:"3,keyasint"`
}

// Target is the fixed address that a floating one is attached to.
type Target struct {
	Space     SpaceID    `cbor:"1,keyasint"`
	SpaceName string     `cbor:"2,keyasint"`
	Address   netip.Addr `cbor:"3,keyasint"`
	// From names the floating address's own space.
	From string `cbor:"4,keyasint"`
}

// Handover says that an allocation's MAC was changed while a machine could still use the
// address, as under a DHCP lease. A DHCP server gives the new MAC no lease while it is there.
//
// The cluster refuses no renewal on its account, since only the server knows whether the two
// MACs are two machines: a client id may move from one to the other.
type Handover struct {
	// MAC is that machine's, and zero if the allocation had none.
	MAC MAC `cbor:"1,keyasint,omitzero"`
	// Until is in cluster time, and decides.
	Until time.Duration `cbor:"2,keyasint"`
	// Ends is wall time in Unix nanoseconds, and is only shown.
	Ends int64 `cbor:"3,keyasint"`
}

// MaxCount is the most addresses of one family that one Allocate may ask for.
const MaxCount = 1024

// SubnetInfo is what a holder needs to know of its subnet.
type SubnetInfo struct {
	Name    string       `cbor:"1,keyasint"`
	Prefix  netip.Prefix `cbor:"2,keyasint"`
	Gateway netip.Addr   `cbor:"3,keyasint,omitzero"`
	Network string       `cbor:"4,keyasint,omitzero"`
	Options *Options     `cbor:"5,keyasint,omitzero"`
}

func (l *SubnetInfo) Pack(p *codec.Packer) {
	p.Text(&l.Name, &l.Network)
	p.Prefix(&l.Prefix)
	p.Addr(&l.Gateway)
	codec.PackRare(p, &l.Options)
}

// OptionBytes is about the size of its options in a reply.
func (l *SubnetInfo) OptionBytes() int {
	o := l.Options
	if o == nil {
		return 0
	}
	return 24*(len(o.DNSServers)+len(o.NTPServers)+2*len(o.Routes)) + int(TextBytes(o.SearchDomains...)+TextBytes(o.BootServer, o.BootFile))
}

// WithoutOptions returns it or a copy, without options.
func (l *SubnetInfo) WithoutOptions() *SubnetInfo {
	if l.Options == nil {
		return l
	}
	return &SubnetInfo{Name: l.Name, Prefix: l.Prefix, Gateway: l.Gateway, Network: l.Network}
}

// Holdings are allocations of one space in address order, with their subnets as
// they were at the same revision.
type Holdings struct {
	Allocations []*Allocation `cbor:"1,keyasint,omitempty"`
	// Subnets has each of the allocations' subnets once, in address order too.
	Subnets []SubnetInfo `cbor:"2,keyasint,omitempty"`
}

// All yields each allocation with its subnet.
func (h Holdings) All() iter.Seq2[*Allocation, *SubnetInfo] {
	return func(yield func(*Allocation, *SubnetInfo) bool) {
		at := 0
		for _, a := range h.Allocations {
			if !h.Subnets[at].Prefix.Contains(a.Address) {
				at++
			}
			if !yield(a, &h.Subnets[at]) {
				return
			}
		}
	}
}
