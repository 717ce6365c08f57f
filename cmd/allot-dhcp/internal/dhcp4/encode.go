package dhcp4

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

const (
	// headerSize is the BOOTP header and the magic cookie.
	headerSize = 236 + 4
	// minMessage is BOOTP's size, below which some relays drop a message.
	minMessage = 300
)

// encode writes options in the order that the client asked for them (RFC 2132, 9.8), where
// the library would sort them. The type leads, the mask must precede the router (RFC 2132,
// 3.3), and the relay's information comes last (RFC 3046, 2.2).
func encode(reply *dhcpv4.DHCPv4, r *request) []byte {
	wanted := r.Options.Get(dhcpv4.OptionParameterRequestList)
	rank := func(code uint8) int {
		switch position := bytes.IndexByte(wanted, code); {
		case code == dhcpv4.OptionDHCPMessageType.Code():
			return -2
		case code == dhcpv4.OptionSubnetMask.Code():
			return -1
		case code == dhcpv4.OptionRelayAgentInformation.Code():
			return len(wanted) + 1
		case position >= 0:
			return position
		}
		return len(wanted)
	}
	codes := slices.SortedFunc(maps.Keys(reply.Options), func(a, b uint8) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})

	header := *reply
	header.Options = nil
	data := header.ToBytes()[:headerSize]
	for _, code := range codes {
		for part := range slices.Chunk(reply.Options[code], math.MaxUint8) { // RFC 3396
			data = append(append(data, code, byte(len(part))), part...)
		}
	}
	data = append(data, dhcpv4.OptionEnd.Code())
	return append(data, make([]byte, max(0, minMessage-len(data)))...)
}

// encodedSize allows for a long value's being split.
func encodedSize(value []byte) int { return len(value) + 2*((len(value)+254)/255) }
