// Package dhcpowner names the owners of DHCP leases. allot-dhcp renews an imported lease
// only because the importer has named its owner in the same way.
package dhcpowner

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
)

const (
	// Prefix marks the allocations that DHCP servers make, and may release.
	Prefix = "dhcp:"
	// Ethernet is the hardware type of a MAC.
	Ethernet = 1
	// maxPlainID is the longest identifier, in bytes, that an owner spells out.
	maxPlainID = 64
)

// MAC spells an Ethernet interface's address as the API does, and anything else as "".
func MAC[T ~uint8 | ~uint16](hardwareType T, address []byte) string {
	if hardwareType != Ethernet || len(address) != 6 || address[0]&1 != 0 || [6]byte(address) == [6]byte{} {
		return ""
	}
	return net.HardwareAddr(address).String()
}

// ByMAC names a machine that has no other identifier.
func ByMAC(mac string) string { return Prefix + mac }

// ByDUID names a DHCPv6 client.
func ByDUID(duid []byte) string { return byID("duid", duid) }

// OfIPv4 names a DHCPv4 client by its identifier, or else by its hardware address (RFC 2131, 4.2),
// or else not at all. An identifier that only repeats the MAC is the same as none, so that a boot
// loader and the system that it starts share a lease.
func OfIPv4(id []byte, hardwareType byte, hardware []byte) string {
	switch {
	case len(id) > 0 && MAC(id[0], id[1:]) != "":
		return ByMAC(MAC(id[0], id[1:]))
	case len(id) > 0:
		return byID("id", id)
	case MAC(hardwareType, hardware) != "":
		return ByMAC(MAC(hardwareType, hardware))
	case hardwareType != Ethernet && len(hardware) > 0:
		return byID("hw", append([]byte{hardwareType}, hardware...))
	}
	return ""
}

func byID(kind string, id []byte) string {
	if len(id) > maxPlainID {
		sum := sha256.Sum256(id)
		kind, id = kind+"-sha256", sum[:]
	}
	return Prefix + kind + ":" + hex.EncodeToString(id)
}
