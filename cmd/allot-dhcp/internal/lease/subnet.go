package lease

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Subnet is the API's subnet, parsed. It is never changed. Its options leave out
// the addresses of the other family, which its protocol cannot carry.
type Subnet struct {
	Name   string
	Prefix netip.Prefix
	// Gateway is zero if there is none.
	Gateway              netip.Addr
	DNS, NTP             []netip.Addr
	Search               []string
	MTU                  uint16
	Routes               []Route
	BootServer, BootFile string
	// Dynamic says that unknown machines get leases.
	Dynamic bool

	network   string
	priority  int32
	created   time.Time
	selector  map[string]string
	ranges    []alloc.Range
	needsMAC  bool // its strategy derives addresses from MACs
	leaseTime time.Duration
}

// Route is a static route. Via is 0.0.0.0 for a destination on the link.
type Route struct {
	Destination netip.Prefix
	Via         netip.Addr
}

// ParseSubnet leaves out an option that is malformed.
func ParseSubnet(in *allotv1.Subnet) (*Subnet, error) {
	prefix, err := netip.ParsePrefix(in.GetCidr())
	if err != nil {
		return nil, fmt.Errorf("subnet %s: %w", in.GetName(), err)
	}
	options := in.GetOptions()
	n := &Subnet{
		Name: in.GetName(), Prefix: prefix, Search: options.GetSearchDomains(), MTU: uint16(options.GetMtu()),
		BootServer: options.GetBootServer(), BootFile: options.GetBootFile(),
		network: in.GetNetwork(), priority: in.GetPriority(), created: in.GetCreateTime().AsTime(), selector: in.GetHostSelector(),
		Dynamic: options.GetDhcpDynamic(), needsMAC: in.GetStrategy() == "eui64", leaseTime: options.GetDhcpLeaseTime().AsDuration(),
	}
	n.Gateway = n.ParseAddr(in.GetGateway()) // It may be "none".
	n.DNS, n.NTP = n.ofFamily(options.GetDnsServers()), n.ofFamily(options.GetNtpServers())
	for _, route := range options.GetRoutes() {
		destination, err := netip.ParsePrefix(route.GetDestination())
		via := n.ParseAddr(route.GetVia())
		if err == nil && n.sameFamily(destination.Addr()) && (via.IsValid() || route.GetVia() == "") {
			n.Routes = append(n.Routes, Route{Destination: destination, Via: cmp.Or(via, netip.IPv4Unspecified())})
		}
	}
	for _, text := range in.GetRanges() {
		r, err := alloc.ParseRange(text)
		if err != nil {
			return nil, fmt.Errorf("subnet %s: %w", n.Name, err)
		}
		n.ranges = append(n.ranges, r)
	}
	return n, nil
}

func (n *Subnet) sameFamily(addr netip.Addr) bool { return addr.Is4() == n.Prefix.Addr().Is4() }

// ParseAddr returns zero unless text is an address of n's family. It refuses zones, which may hold any text.
func (n *Subnet) ParseAddr(text string) netip.Addr {
	if addr, err := alloc.ParseAddr(text); err == nil && n.sameFamily(addr) {
		return addr
	}
	return netip.Addr{}
}

func (n *Subnet) ofFamily(texts []string) (addrs []netip.Addr) {
	for _, text := range texts {
		if addr := n.ParseAddr(text); addr.IsValid() {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// ClasslessRoutes returns an IPv4 subnet's, or nil if the router option says it all. A client that
// takes them ignores that option (RFC 3442), so they include the default route.
func (n *Subnet) ClasslessRoutes() []Route {
	routes := slices.Clone(n.Routes)
	if n.Gateway.IsValid() && !n.Prefix.Contains(n.Gateway) {
		routes = slices.Insert(routes, 0, Route{Destination: netip.PrefixFrom(n.Gateway, 32), Via: netip.IPv4Unspecified()})
	}
	if len(routes) > 0 && n.Gateway.IsValid() && !slices.ContainsFunc(routes, func(r Route) bool { return r.Destination.Bits() == 0 }) {
		routes = append(routes, Route{Destination: netip.PrefixFrom(netip.IPv4Unspecified(), 0), Via: n.Gateway})
	}
	return routes
}

// inDynamicRange reports whether an unknown machine may ask for addr. The cluster would
// grant an exact request outside the ranges, which is for operators.
func (n *Subnet) inDynamicRange(addr netip.Addr) bool {
	return n != nil && n.Dynamic && !n.needsMAC &&
		(len(n.ranges) == 0 || slices.ContainsFunc(n.ranges, func(r alloc.Range) bool { return r.Contains(addr) }))
}

// Link says where a machine is.
type Link struct {
	// Names are the networks and subnets of the interface that its packet came in by.
	Names []string
	// Addr, if set, is an address on the machine's link, which may be another one.
	Addr netip.Addr
}

// Segment is the subnets of one link, in the order in which they are tried.
type Segment []*Subnet

// Containing returns nil if addr is not on the link.
func (s Segment) Containing(addr netip.Addr) *Subnet {
	for _, n := range s {
		if n.Prefix.Contains(addr) {
			return n
		}
	}
	return nil
}

// subnetIndex indexes the subnets of a space, which never overlap.
type subnetIndex struct {
	names     *listwatch.Names
	byName    map[string]*Subnet
	byNetwork map[string]Segment
	byAddress []*Subnet
}

func (p *subnetIndex) position(addr netip.Addr) (int, bool) {
	return slices.BinarySearchFunc(p.byAddress, addr, func(n *Subnet, addr netip.Addr) int { return n.Prefix.Addr().Compare(addr) })
}

func (p *subnetIndex) containing(addr netip.Addr) *Subnet {
	i, found := p.position(addr)
	if !found {
		i--
	}
	if i < 0 || !p.byAddress[i].Prefix.Contains(addr) {
		return nil
	}
	return p.byAddress[i]
}

func (p *subnetIndex) put(n *Subnet) {
	p.remove(n.Name)
	p.byName[n.Name] = n
	i, _ := p.position(n.Prefix.Addr())
	p.byAddress = slices.Insert(p.byAddress, i, n)
	if n.network != "" {
		i, _ := slices.BinarySearchFunc(p.byNetwork[n.network], n, func(a, b *Subnet) int {
			return cmp.Or(cmp.Compare(a.priority, b.priority), a.created.Compare(b.created), cmp.Compare(a.Name, b.Name))
		})
		p.byNetwork[n.network] = slices.Insert(p.byNetwork[n.network], i, n)
	}
}

func (p *subnetIndex) remove(name string) {
	old := p.byName[name]
	if old == nil {
		return
	}
	isOld := func(n *Subnet) bool { return n == old }
	delete(p.byName, name)
	p.byAddress = slices.DeleteFunc(p.byAddress, isOld)
	if p.byNetwork[old.network] = slices.DeleteFunc(p.byNetwork[old.network], isOld); len(p.byNetwork[old.network]) == 0 {
		delete(p.byNetwork, old.network)
	}
}

// segment returns a slice of the caller's own. The subnets of a network share a link
// if they have the same host selector: different ones mark a routed network's racks.
func (p *subnetIndex) segment(link Link) (s Segment) {
	for _, name := range link.Names {
		if network := cmp.Or(p.used(name), p.used(p.names.Network(name))); network != "" {
			s = p.extend(s, network, nil)
			continue
		}
		for _, n := range p.named(name) {
			if !slices.Contains(s, n) {
				s = append(s, n)
			}
		}
	}
	if !link.Addr.IsValid() || s.Containing(link.Addr) != nil {
		return s
	}
	if n := p.containing(link.Addr); n != nil {
		return p.extend(Segment{n}, n.network, n.selector)
	}
	return nil
}

// used returns a network's name if it has a subnet, and else "".
func (p *subnetIndex) used(network string) string {
	if len(p.byNetwork[network]) == 0 {
		return ""
	}
	return network
}

func (p *subnetIndex) extend(s Segment, network string, selector map[string]string) Segment {
	before := s
	for _, n := range p.byNetwork[network] {
		if maps.Equal(n.selector, selector) && !slices.Contains(before, n) {
			s = append(s, n)
		}
	}
	return s
}

// named returns the subnet of that name, and those that have the addresses of a CIDR or of what the name once stood for.
func (p *subnetIndex) named(name string) (s Segment) {
	if n := p.byName[name]; n != nil {
		s = append(s, n)
	}
	area := p.names.Area(name)
	if !area.IsValid() {
		return s
	}
	i, _ := p.position(area.Addr())
	if i > 0 && p.byAddress[i-1].Prefix.Overlaps(area) {
		i--
	}
	for ; i < len(p.byAddress) && p.byAddress[i].Prefix.Overlaps(area); i++ {
		s = append(s, p.byAddress[i])
	}
	return s
}
