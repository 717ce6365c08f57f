package record

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
)

// Subnet is one prefix that holds addresses.
type Subnet struct {
	Meta
	// Tags are zero while it is on a network.
	Tags
	Prefix netip.Prefix `cbor:"10,keyasint,omitzero" mask:"cidr"`
	// Gateway is zero if there is none.
	Gateway      netip.Addr    `cbor:"11,keyasint,omitzero" mask:"gateway"`
	Ranges       []alloc.Range `cbor:"12,keyasint,omitempty" mask:"ranges"`
	Exclude      []alloc.Range `cbor:"13,keyasint,omitempty" mask:"exclude"`
	Strategy     string        `cbor:"14,keyasint,omitzero" mask:"strategy"`
	Policy       string        `cbor:"15,keyasint,omitzero" mask:"policy"`
	Network      string        `cbor:"16,keyasint,omitzero" mask:"network"`
	Priority     int32         `cbor:"17,keyasint,omitzero" mask:"priority"`
	HostSelector Labels        `cbor:"18,keyasint,omitempty" mask:"host_selector"`
	Draining     bool          `cbor:"19,keyasint,omitzero" mask:"draining"`
	UseEnds      bool          `cbor:"20,keyasint,omitzero" mask:"use_first_and_last"`
	Options      *Options      `cbor:"21,keyasint,omitzero" mask:"options"`
	// Since is the revision at which it was created.
	Since    uint64        `cbor:"22,keyasint,omitzero"`
	Cooldown time.Duration `cbor:"23,keyasint,omitzero" mask:"cooldown"`
	Driver   string        `cbor:"24,keyasint,omitzero" mask:"driver"`
	// Delegation is zero unless the subnet was handed to a client of this cluster as a driver.
	Delegation Delegation `cbor:"25,keyasint,omitzero"`
	// Doubts are the addresses that writes which a restore has lost may have taken. They are chosen last.
	Doubts []alloc.Doubt `cbor:"26,keyasint,omitzero" since:"2"`
	// Grown says that its network's rule may give it back.
	Grown bool `cbor:"27,keyasint,omitzero" since:"2" mask:"grown"`
	// GatewayAssumed says that an import made it without being told the gateway. It is updated together with that.
	GatewayAssumed bool `cbor:"28,keyasint,omitzero" since:"2"`
	// Step orders those that one import has created under one revision.
	Step uint32 `cbor:"29,keyasint,omitzero" since:"2"`
}

// MaxRanges bounds each of a subnet's Ranges and Exclude, and MaxRoutes its routes.
const (
	MaxRanges = 1024
	MaxRoutes = 64
)

// The strategies that have rules of their own. StrategyEUI64 derives the address from the holder's MAC.
const (
	StrategyEUI64  = "eui64"
	StrategyRandom = "random"
)

func (s *Subnet) String() string { return fmt.Sprintf("subnet %q (%s)", s.Name, s.Prefix) }

// CompareAge puts the older subnet first.
func (s *Subnet) CompareAge(other *Subnet) int {
	return cmp.Or(cmp.Compare(s.Since, other.Since), cmp.Compare(s.Step, other.Step))
}

func (s *Subnet) Layout(policy *Policy) alloc.Layout {
	layout := alloc.Layout{Prefix: s.Prefix, Gateway: s.Gateway, Ranges: s.Ranges, Exclude: s.Exclude, UseEnds: s.UseEnds}
	if s.Delegation != (Delegation{}) {
		layout.Exclude = []alloc.Range{alloc.RangeOf(s.Prefix)}
	}
	if policy != nil {
		layout.Offsets, layout.LastOctets = policy.Offsets, policy.LastOctets
	}
	return layout
}

// A delegation is what a cluster needs to be another's driver. An address is granted as an
// allocation, and a prefix as a subnet that gives out nothing.

// Delegation is the client that a subnet was handed to, and its key there.
type Delegation struct {
	Client string `cbor:"1,keyasint"`
	Key    string `cbor:"2,keyasint"`
}

// DelegateOwner returns the owner of a client's addresses. Each one's interface is its key.
func DelegateOwner(client string) string { return "driver:" + client }

// IsDelegated reports whether a is a grant to a client. Anyone may choose such an owner, but a grant always has a client and a key.
func (a *Allocation) IsDelegated() bool {
	client, ok := strings.CutPrefix(a.Owner, DelegateOwner(""))
	return ok && client != "" && a.Interface != ""
}

// Ref refers to a subnet by exactly one of its name and its prefix.
type Ref struct {
	Name   string       `cbor:"1,keyasint,omitzero"`
	Prefix netip.Prefix `cbor:"2,keyasint,omitzero"`
}

func (r Ref) String() string {
	if r.Prefix.IsValid() {
		return r.Prefix.String()
	}
	return fmt.Sprintf("%q", r.Name)
}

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
