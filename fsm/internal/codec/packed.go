package codec

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// Nearly all that a busy cluster encodes is a caller, an Allocate, a Release or holdings. CBOR
// by reflection would take a third of its time, so these are packed: each field in turn, as a
// varint or as bytes behind their length. One method per type both writes and reads it.

// Packer appends fields to data or, if reading, takes them from its front.
type Packer struct {
	Data    []byte
	Reading bool
	Broken  bool
}

type Packable interface{ Pack(*Packer) }

// Unpack fills value from the start of data, and returns what follows.
func Unpack(data []byte, value Packable) (rest []byte, err error) {
	p := Packer{Data: data, Reading: true}
	if value.Pack(&p); p.Broken {
		return nil, fmt.Errorf("is %w: a field is cut short or malformed", ErrDamaged)
	}
	return p.Data, nil
}

func PackNumber[T ~uint8 | ~uint16 | ~uint64 | ~int64](p *Packer, value *T) {
	if !p.Reading {
		p.Data = binary.AppendUvarint(p.Data, uint64(*value))
		return
	}
	number, width := binary.Uvarint(p.Data)
	if *value = T(number); width <= 0 || uint64(*value) != number {
		p.Data, p.Broken = nil, true
		return
	}
	p.Data = p.Data[width:]
}

// length packs a count of things, each of which takes at least a byte.
func (p *Packer) length(n int) int {
	count := uint64(n)
	if PackNumber(p, &count); p.Reading && count > uint64(len(p.Data)) {
		p.Data, p.Broken = nil, true
		return 0
	}
	return int(count)
}

// Bytes returns what it read, which aliases the data.
func (p *Packer) Bytes(value []byte) []byte {
	n := p.length(len(value))
	if !p.Reading {
		p.Data = append(p.Data, value...)
		return nil
	}
	read := p.Data[:n]
	p.Data = p.Data[n:]
	return read
}

func (p *Packer) Text(values ...*string) {
	for _, value := range values {
		if n := p.length(len(*value)); p.Reading {
			*value, p.Data = string(p.Data[:n]), p.Data[n:]
		} else {
			p.Data = append(p.Data, *value...)
		}
	}
}

// Flags packs up to 64 booleans into one number.
func (p *Packer) Flags(values ...*bool) {
	var bits uint64
	for i, value := range values {
		if *value {
			bits |= 1 << i
		}
	}
	if PackNumber(p, &bits); p.Reading {
		for i, value := range values {
			*value = bits>>i&1 == 1
		}
		p.Broken = p.Broken || bits>>len(values) != 0
	}
}

func (p *Packer) Addr(value *netip.Addr) {
	var buffer [16]byte
	octets, _ := value.AppendBinary(buffer[:0]) // It cannot fail.
	if octets = p.Bytes(octets); p.Reading {
		*value, _ = netip.AddrFromSlice(octets)
		p.Broken = p.Broken || len(octets) != value.BitLen()/8
	}
}

func (p *Packer) Prefix(value *netip.Prefix) {
	addr, bits := value.Addr(), uint8(max(0, value.Bits()))
	p.Addr(&addr)
	if PackNumber(p, &bits); p.Reading && addr.IsValid() {
		*value = netip.PrefixFrom(addr, int(bits))
		p.Broken = p.Broken || !value.IsValid()
	}
}

// PackList makes room for what is to be read, and returns the list.
func PackList[S ~[]T, T any](p *Packer, list *S) S {
	if n := p.length(len(*list)); p.Reading && n > 0 {
		*list = make(S, n)
	}
	return *list
}

// CBOR packs what a pointer points at, which may gain fields.
func (p *Packer) CBOR(value any) {
	if p.Reading {
		p.Broken = Decode(p.Bytes(nil), value) != nil || p.Broken
	} else {
		p.Bytes(Encode(value))
	}
}

// PackRare leaves to CBOR what is seldom there.
func PackRare[T any](p *Packer, value **T) {
	var data []byte
	if *value != nil {
		data = Encode(*value)
	}
	if data = p.Bytes(data); len(data) > 0 {
		*value = new(T)
		p.Broken = p.Broken || Decode(data, *value) != nil
	}
}
