package record

import (
	"net/netip"
	"time"
)

// Cooldown keeps an address that nobody holds out of use for a while. It belongs to
// no subnet, so deleting and recreating one does not cut it short.
type Cooldown struct {
	Space   SpaceID    `cbor:"1,keyasint"`
	Address netip.Addr `cbor:"2,keyasint"`
	// Holder held it last. It is zero if that gives no right to it.
	Holder
	// Until is when it ends, in cluster time.
	Until time.Duration `cbor:"6,keyasint"`
	// QuarantineUntil is when its quarantine ends, before which not even Holder gets it.
	QuarantineUntil time.Duration `cbor:"7,keyasint,omitzero"`
	// InUseUntil is when the machine with MAC must have stopped using it. Until then, it
	// goes only to a request with that MAC.
	InUseUntil time.Duration `cbor:"8,keyasint,omitzero"`
	MAC        MAC           `cbor:"9,keyasint,omitzero"`
	// Ends is Until as wall time in Unix nanoseconds, for an export. It is zero for one that began under format 1.
	Ends int64 `cbor:"10,keyasint,omitzero" since:"2"`
}

// AvailableTo reports whether a client may have the address although it cools down.
func (c *Cooldown) AvailableTo(holder Holder, mac MAC, reserved bool, now time.Duration) bool {
	if c.InUseUntil > now && (mac != c.MAC || mac == MAC{} && holder != c.Holder) {
		return false
	}
	return c.QuarantineUntil <= now && (reserved || c.Owner != "" && c.Holder == holder)
}
