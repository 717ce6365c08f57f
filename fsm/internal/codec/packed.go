package codec

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"unsafe"
)

// Nearly all that a busy cluster encodes is a caller, an Allocate, a Release or holdings. CBOR
// by reflection would take a third of its time, so these are packed: each field in turn, as a
// varint or as bytes behind their length. One method per type both writes and reads it.

// Packer appends fields to data or, if reading, takes them from its front.
type Packer struct {
	Data    []byte
	Reading bool
	Broken  bool
	// Paged is for a record in a page, which keeps its key apart, and the texts in Commons. Those are taken from the front too.
	Paged   bool
	Commons []string
	// Borrowing says that the texts that are read may lie in Data.
	Borrowing bool
}

type Packable interface{ Pack(*Packer) }

// Unpack fills value from the start of data, and returns what follows.
func Unpack(data []byte, value Packable) (rest []byte, err error) {
	p := Packer{Data: data, Reading: true}
	if value.Pack(&p); p.Broken {
		return nil, p.Err()
	}
	return p.Data, nil
}

// Err says whether it is broken.
func (p *Packer) Err() error {
	if p.Broken {
		return fmt.Errorf("is %w: a field is cut short or malformed", ErrDamaged)
	}
	return nil
}

// End is Err for a packer that should have read all its data.
func (p *Packer) End() error {
	if !p.Broken && len(p.Data) > 0 {
		return fmt.Errorf("is %w: %d bytes follow its end", ErrDamaged, len(p.Data))
	}
	return p.Err()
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

// Bytes returns what it read, which aliases the data.
func (p *Packer) Bytes(value []byte) []byte {
	if !p.Reading {
		p.Data = append(binary.AppendUvarint(p.Data, uint64(len(value))), value...)
		return nil
	}
	length, width := binary.Uvarint(p.Data)
	if width <= 0 || length > uint64(len(p.Data)-width) {
		p.Data, p.Broken = nil, true
		return nil
	}
	read := p.Data[width:][:length]
	p.Data = p.Data[width+len(read):]
	return read
}

func (p *Packer) Text(values ...*string) {
	if !p.Reading {
		data := p.Data
		for _, value := range values {
			data = append(binary.AppendUvarint(data, uint64(len(*value))), *value...)
		}
		p.Data = data
		return
	}
	for _, value := range values {
		switch text := p.Bytes(nil); {
		case len(text) == 0:
			*value = ""
		case p.Borrowing:
			*value = unsafe.String(&text[0], len(text)) //nolint:gosec // The caller has asked for that.
		default:
			*value = string(text)
		}
	}
}

// CommonText is Text for what many records have alike.
func (p *Packer) CommonText(values ...*string) {
	switch {
	case !p.Paged:
		p.Text(values...)
	case !p.Reading:
		for _, value := range values {
			p.Commons = append(p.Commons, *value)
		}
	case len(p.Commons) < len(values):
		p.Broken = true
	default:
		for i, value := range values {
			*value = p.Commons[i]
		}
		p.Commons = p.Commons[len(values):]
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
	count := uint64(len(*list))
	switch PackNumber(p, &count); {
	case !p.Reading || count == 0:
	case count > uint64(len(p.Data)+len(p.Commons)):
		p.Data, p.Broken = nil, true
	case count <= uint64(cap(*list)):
		*list = (*list)[:count]
	default:
		*list = make(S, count)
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
