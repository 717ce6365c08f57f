package fsm

import (
	"fmt"
	"net/netip"
	"time"
)

// Options are what a subnet's holders need to configure an interface.
type Options struct {
	DNSServers    []netip.Addr  `cbor:"1,keyasint,omitempty"`
	SearchDomains []string      `cbor:"2,keyasint,omitempty"`
	NTPServers    []netip.Addr  `cbor:"3,keyasint,omitempty"`
	MTU           uint16        `cbor:"4,keyasint,omitzero"`
	Routes        []Route       `cbor:"5,keyasint,omitempty"`
	BootServer    string        `cbor:"6,keyasint,omitzero"`
	BootFile      string        `cbor:"7,keyasint,omitzero"`
	DHCPDynamic   bool          `cbor:"8,keyasint,omitzero"`
	DHCPLeaseTime time.Duration `cbor:"9,keyasint,omitzero"`
}

// Route is a static route. Via is zero for a destination on the link.
type Route struct {
	Destination netip.Prefix `cbor:"1,keyasint"`
	Via         netip.Addr   `cbor:"2,keyasint,omitzero"`
}

// check says why the options, which may be nil, do not suit a subnet.
func (o *Options) check(prefix netip.Prefix) error {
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

// patched returns a copy of o with one field of from, or false if there is no
// such field. Options with nothing set are nil.
func (o *Options) patched(from *Options, field string) (*Options, bool) {
	var next Options
	if o != nil {
		next = *o
	}
	if from == nil {
		from = new(Options)
	}
	switch field {
	case "options":
		next = *from
	case "options.dns_servers":
		next.DNSServers = from.DNSServers
	case "options.search_domains":
		next.SearchDomains = from.SearchDomains
	case "options.ntp_servers":
		next.NTPServers = from.NTPServers
	case "options.mtu":
		next.MTU = from.MTU
	case "options.routes":
		next.Routes = from.Routes
	case "options.boot_server":
		next.BootServer = from.BootServer
	case "options.boot_file":
		next.BootFile = from.BootFile
	case "options.dhcp_dynamic":
		next.DHCPDynamic = from.DHCPDynamic
	case "options.dhcp_lease_time":
		next.DHCPLeaseTime = from.DHCPLeaseTime
	default:
		return o, false
	}
	return next.OrNil(), true
}

// OrNil returns nil for options with nothing set.
func (o *Options) OrNil() *Options {
	if same(o, new(Options)) {
		return nil
	}
	return o
}
