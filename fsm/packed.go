package fsm

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// Nearly all that a busy cluster encodes is a caller, an Allocate, a Release or holdings. CBOR
// by reflection would take a third of its time, so these are packed: each field in turn, as a
// varint or as bytes behind their length. One method per type both writes and reads it.

// packer appends fields to data or, if reading, takes them from its front.
type packer struct {
	data    []byte
	reading bool
	broken  bool
}

type packable interface{ pack(*packer) }

// unpack fills value from the start of data, and returns what follows.
func unpack(data []byte, value packable) (rest []byte, err error) {
	p := packer{data: data, reading: true}
	if value.pack(&p); p.broken {
		return nil, fmt.Errorf("is %w: a field is cut short or malformed", ErrDamaged)
	}
	return p.data, nil
}

func packNumber[T ~uint8 | ~uint16 | ~uint64 | ~int64](p *packer, value *T) {
	if !p.reading {
		p.data = binary.AppendUvarint(p.data, uint64(*value))
		return
	}
	number, width := binary.Uvarint(p.data)
	if *value = T(number); width <= 0 || uint64(*value) != number {
		p.data, p.broken = nil, true
		return
	}
	p.data = p.data[width:]
}

// length packs a count of things, each of which takes at least a byte.
func (p *packer) length(n int) int {
	count := uint64(n)
	if packNumber(p, &count); p.reading && count > uint64(len(p.data)) {
		p.data, p.broken = nil, true
		return 0
	}
	return int(count)
}

// bytes returns what it read, which aliases the data.
func (p *packer) bytes(value []byte) []byte {
	n := p.length(len(value))
	if !p.reading {
		p.data = append(p.data, value...)
		return nil
	}
	read := p.data[:n]
	p.data = p.data[n:]
	return read
}

func (p *packer) text(values ...*string) {
	for _, value := range values {
		if n := p.length(len(*value)); p.reading {
			*value, p.data = string(p.data[:n]), p.data[n:]
		} else {
			p.data = append(p.data, *value...)
		}
	}
}

// flags packs up to 64 booleans into one number.
func (p *packer) flags(values ...*bool) {
	var bits uint64
	for i, value := range values {
		if *value {
			bits |= 1 << i
		}
	}
	if packNumber(p, &bits); p.reading {
		for i, value := range values {
			*value = bits>>i&1 == 1
		}
		p.broken = p.broken || bits>>len(values) != 0
	}
}

func (p *packer) addr(value *netip.Addr) {
	var buffer [16]byte
	octets, _ := value.AppendBinary(buffer[:0]) // It cannot fail.
	if octets = p.bytes(octets); p.reading {
		*value, _ = netip.AddrFromSlice(octets)
		p.broken = p.broken || len(octets) != value.BitLen()/8
	}
}

func (p *packer) prefix(value *netip.Prefix) {
	addr, bits := value.Addr(), uint8(max(0, value.Bits()))
	p.addr(&addr)
	if packNumber(p, &bits); p.reading && addr.IsValid() {
		*value = netip.PrefixFrom(addr, int(bits))
		p.broken = p.broken || !value.IsValid()
	}
}

// packList makes room for what is to be read, and returns the list.
func packList[S ~[]T, T any](p *packer, list *S) S {
	if n := p.length(len(*list)); p.reading && n > 0 {
		*list = make(S, n)
	}
	return *list
}

// packRare leaves to CBOR what is seldom there.
func packRare[T any](p *packer, value **T) {
	var data []byte
	if *value != nil {
		data = encode(*value)
	}
	if data = p.bytes(data); len(data) > 0 {
		*value = new(T)
		p.broken = p.broken || decode(data, *value) != nil
	}
}

func (c *Caller) pack(p *packer) {
	p.text(&c.Tenant, &c.Space, &c.RequestID, &c.Actor)
	p.flags(&c.Admin, &c.Importing, &c.SkipDrivers)
	packNumber(p, &c.Token)
}

func (d *Details) packDetails(p *packer) {
	var mac []byte
	if d.MAC != (MAC{}) {
		mac = d.MAC[:]
	}
	if mac = p.bytes(mac); len(mac) > 0 {
		p.broken = p.broken || copy(d.MAC[:], mac) != len(mac)
	}
	p.text(&d.Hostname)
	for i := range packList(p, &d.Labels) {
		p.text(&d.Labels[i].Key, &d.Labels[i].Value)
	}
}

func (op *Allocate) pack(p *packer) {
	p.text(&op.Owner, &op.Interface, &op.Subnet.Name, &op.Network, &op.Host)
	p.flags(&op.AllowGateway, &op.Contiguous, &op.Floating, &op.Add)
	p.prefix(&op.Subnet.Prefix)
	p.addr(&op.Address)
	packNumber(p, &op.Count)
	packNumber(p, &op.Family)
	packNumber(p, &op.TTL)
	packNumber(p, &op.InUseFor)
	op.packDetails(p)
	for i := range packList(p, &op.Addresses) {
		p.addr(&op.Addresses[i])
	}
}

func (op *Release) pack(p *packer) {
	named := op.Interface != nil
	if p.flags(&op.Force, &op.EndCooling, &op.Unused, &named); named && p.reading {
		op.Interface = new(string)
	}
	if p.text(&op.Owner); named {
		p.text(op.Interface)
	}
	p.addr(&op.Address)
	packNumber(p, &op.IfRevision)
	packNumber(p, &op.Quarantine)
}

func (a *Allocation) pack(p *packer) {
	leased, handedOver := a.Lease != nil, a.Handover != nil
	if p.flags(&a.SoleFamily, &a.Floating, &leased, &a.AllowGateway, &handedOver); leased && p.reading {
		a.Lease = new(Lease)
	}
	packNumber(p, &a.Space)
	p.addr(&a.Address)
	p.text(&a.Tenant, &a.Owner, &a.Interface, &a.Host, &a.By)
	a.packDetails(p)
	packNumber(p, &a.Revision)
	packNumber(p, &a.Since)
	packNumber(p, &a.Created)
	packNumber(p, &a.Touched)
	packNumber(p, &a.InUseUntil)
	if packRare(p, &a.Target); leased {
		packNumber(p, &a.Lease.TTL)
		packNumber(p, &a.Lease.Deadline)
		packNumber(p, &a.Lease.Ends)
	}
	if handedOver {
		packRare(p, &a.Handover)
	}
}

// heldResult is a Result that has nothing but holdings.
type heldResult Result

// packedResult begins a packed heldResult. CBOR would begin with a map.
const packedResult = 1

func (r *heldResult) pack(p *packer) {
	packNumber(p, &r.Revision)
	p.flags(&r.Created)
	for i, a := range packList(p, &r.Holdings.Allocations) {
		if p.reading {
			a = new(Allocation)
			r.Holdings.Allocations[i] = a
		}
		a.pack(p)
	}
	for i := range packList(p, &r.Holdings.Links) {
		link := &r.Holdings.Links[i]
		p.text(&link.Subnet, &link.Network)
		p.prefix(&link.Prefix)
		p.addr(&link.Gateway)
		packRare(p, &link.Options)
	}
}
