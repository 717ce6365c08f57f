package record

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
)

// Options are what a subnet's holders need to configure an interface.
type Options struct {
	DNSServers    []netip.Addr  `cbor:"1,keyasint,omitempty" mask:"dns_servers"`
	SearchDomains []string      `cbor:"2,keyasint,omitempty" mask:"search_domains"`
	NTPServers    []netip.Addr  `cbor:"3,keyasint,omitempty" mask:"ntp_servers"`
	MTU           uint16        `cbor:"4,keyasint,omitzero" mask:"mtu"`
	Routes        []Route       `cbor:"5,keyasint,omitempty" mask:"routes"`
	BootServer    string        `cbor:"6,keyasint,omitzero" mask:"boot_server"`
	BootFile      string        `cbor:"7,keyasint,omitzero" mask:"boot_file"`
	DHCPDynamic   bool          `cbor:"8,keyasint,omitzero" mask:"dhcp_dynamic"`
	DHCPLeaseTime time.Duration `cbor:"9,keyasint,omitzero" mask:"dhcp_lease_time"`
}

// Route is a static route. Via is zero for a destination on the link.
type Route struct {
	Destination netip.Prefix `cbor:"1,keyasint"`
	Via         netip.Addr   `cbor:"2,keyasint,omitzero"`
}

// Check says why the options, which may be nil, do not suit a subnet.
func (o *Options) Check(prefix netip.Prefix) error {
	if o == nil {
		return nil
	}
	least := uint16(1280)
	if prefix.Addr().Is4() {
		least = 68
	}
	if o.MTU != 0 && o.MTU < least {
		return fmt.Errorf("an MTU of %d is below this family's least, %d", o.MTU, least)
	}
	for _, r := range o.Routes {
		if r.Destination.Addr().Is4() != prefix.Addr().Is4() || r.Via.IsValid() && r.Via.Is4() != prefix.Addr().Is4() {
			return fmt.Errorf("the route to %s is not all of the subnet's family", r.Destination)
		}
	}
	return nil
}

// OrNil returns nil for options with nothing set.
func (o *Options) OrNil() *Options {
	if codec.Same(o, new(Options)) {
		return nil
	}
	return o
}
