package state

import (
	"encoding/binary"
	"math/bits"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// An address key is a space and an address as bytes that sort as those do. It begins with a number: twice the space's id, and one
// more for IPv6. Below shortKeys that is one byte. Any other is as many bytes as it needs, behind one that says how many.
const shortKeys = 0xf8

// keyBuffer has room for any address key, and for most keys that end in one.
type keyBuffer [96]byte

// appendAddressKey takes the zero address for the start of a space.
func appendAddressKey(dst []byte, space record.SpaceID, addr netip.Addr) []byte {
	number := uint64(space) << 1
	if addr.Is6() {
		number++
	}
	if number < shortKeys {
		dst = append(dst, byte(number))
	} else {
		var all [8]byte
		binary.BigEndian.PutUint64(all[:], number)
		width := (bits.Len64(number) + 7) / 8
		dst = append(append(dst, byte(shortKeys-1+width)), all[8-width:]...)
	}
	switch octets := addr.As16(); {
	case addr.Is4():
		return append(dst, octets[12:]...)
	case addr.Is6():
		return append(dst, octets[:]...)
	}
	return dst
}

// parseAddressKey returns the zero address for what is no such key.
func parseAddressKey(key []byte) (record.SpaceID, netip.Addr) {
	if len(key) == 0 {
		return 0, netip.Addr{}
	}
	number, rest := uint64(key[0]), key[1:]
	if width := int(key[0]) - shortKeys + 1; width > 0 {
		if len(rest) < width || rest[0] == 0 || width == 1 && rest[0] < shortKeys {
			return 0, netip.Addr{}
		}
		var all [8]byte
		copy(all[8-width:], rest)
		number, rest = binary.BigEndian.Uint64(all[:]), rest[width:]
	}
	if addr, ok := netip.AddrFromSlice(rest); ok && addr.Is6() == (number&1 == 1) {
		return record.SpaceID(number >> 1), addr
	}
	return 0, netip.Addr{}
}
