package lease

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/alloc"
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

	network   string
	priority  int32
	created   time.Time
	selector  map[string]string
	ranges    []alloc.Range
	dynamic   bool
	needsMAC  bool // its strategy derives addresses from MACs
	leaseTime time.Duration
}

// Route is a static route. Via is zero for a destination on the link.
type Route struct {
	Destination netip.Prefix
	Via         netip.Addr
}

func parseSubnet(in *allotv1.Subnet) (*Subnet, error) {
	prefix, err := netip.ParsePrefix(in.GetCidr())
	if err != nil {
		return nil, fmt.Errorf("subnet %s: %w", in.GetName(), err)
	}
	options := in.GetOptions()
	n := &Subnet{
		Name: in.GetName(), Prefix: prefix, Search: options.GetSearchDomains(), MTU: uint16(options.GetMtu()),
		BootServer: options.GetBootServer(), BootFile: options.GetBootFile(),
		network: in.GetNetwork(), priority: in.GetPriority(), created: in.GetCreateTime().AsTime(), selector: in.GetHostSelector(),
		dynamic: options.GetDhcpDynamic(), needsMAC: in.GetStrategy() == "eui64", leaseTime: options.GetDhcpLeaseTime().AsDuration(),
	}
	n.Gateway, _ = netip.ParseAddr(in.GetGateway()) // It may be "none".
	n.DNS, n.NTP = n.ofFamily(options.GetDnsServers()), n.ofFamily(options.GetNtpServers())
	for _, route := range options.GetRoutes() {
		destination, err := netip.ParsePrefix(route.GetDestination())
		via, _ := netip.ParseAddr(route.GetVia()) // It may be empty.
		if err == nil && n.sameFamily(destination.Addr()) && (!via.IsValid() || n.sameFamily(via)) {
			n.Routes = append(n.Routes, Route{Destination: destination, Via: via})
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

func (n *Subnet) ofFamily(texts []string) (addrs []netip.Addr) {
	for _, text := range texts {
		if addr, err := netip.ParseAddr(text); err == nil && n.sameFamily(addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// lends reports whether an unknown machine may ask for addr. The cluster would
// grant an exact request outside the ranges, which is for operators.
func (n *Subnet) lends(addr netip.Addr) bool {
	return n != nil && n.dynamic && !n.needsMAC &&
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

// plan indexes the subnets of a space, which never overlap.
type plan struct {
	byName    map[string]*Subnet
	byNetwork map[string]Segment
	byAddress []*Subnet
}

func (p *plan) position(addr netip.Addr) (int, bool) {
	return slices.BinarySearchFunc(p.byAddress, addr, func(n *Subnet, addr netip.Addr) int { return n.Prefix.Addr().Compare(addr) })
}

func (p *plan) containing(addr netip.Addr) *Subnet {
	i, found := p.position(addr)
	if !found {
		i--
	}
	if i < 0 || !p.byAddress[i].Prefix.Contains(addr) {
		return nil
	}
	return p.byAddress[i]
}

func (p *plan) put(n *Subnet) {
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

func (p *plan) remove(name string) {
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
func (p *plan) segment(link Link) (s Segment) {
	for _, name := range link.Names {
		if _, isNetwork := p.byNetwork[name]; isNetwork {
			s = p.extend(s, name, nil)
		} else if n := p.named(name); n != nil && !slices.Contains(s, n) {
			s = append(s, n)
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

func (p *plan) extend(s Segment, network string, selector map[string]string) Segment {
	before := s
	for _, n := range p.byNetwork[network] {
		if maps.Equal(n.selector, selector) && !slices.Contains(before, n) {
			s = append(s, n)
		}
	}
	return s
}

// named finds a subnet by its name or its CIDR.
func (p *plan) named(name string) *Subnet {
	if n := p.byName[name]; n != nil {
		return n
	}
	if prefix, err := netip.ParsePrefix(name); err == nil {
		if n := p.containing(prefix.Addr()); n != nil && n.Prefix == prefix {
			return n
		}
	}
	return nil
}
