package importfile

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// dhcpPlan gathers what the configuration of a DHCP server declares, in any order, and then makes records of it.
type dhcpPlan struct {
	*recordSet
	subnets  []*dhcpSubnet
	byPrefix map[netip.Prefix]*dhcpSubnet
	pools    []dhcpPool
	hosts    []dhcpHost
	// routers has all that any client may be told of, and delegated the prefixes that routers are given.
	routers   []netip.Addr
	delegated []delegatedPrefix
}

type dhcpSubnet struct {
	Place
	prefix      netip.Prefix
	description string
	scope       *dhcpScope
	pools       []dhcpPool
	routers     []netip.Addr
}

type dhcpPool struct {
	Place
	span  alloc.Range
	scope *dhcpScope
}

type dhcpHost struct {
	Place
	addrs                    []netip.Addr
	hardwareType             byte
	hardware, clientID, duid []byte
	hostname, description    string
}

type delegatedPrefix struct {
	Place
	prefix netip.Prefix
}

const hostSettings = "hosts whose own options are not carried over"

func newDHCPPlan(s *recordSet) *dhcpPlan {
	return &dhcpPlan{recordSet: s, byPrefix: map[netip.Prefix]*dhcpSubnet{}}
}

func (p *dhcpPlan) addDHCPSubnet(cidr, description string, scope *dhcpScope) bool {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil || prefix.Addr().Is4In6() {
		p.problem("the subnet %s is no prefix such as 192.0.2.0/24", quote(cidr))
		return false
	}
	prefix = prefix.Masked() // Kea tells subnets apart by their host bits.
	if first := p.byPrefix[prefix]; first != nil {
		p.problem("%s is also on %s: join the two, or import each into a space of its own", prefix, first.relativeTo(p.at))
		return false
	}
	p.byPrefix[prefix] = &dhcpSubnet{Place: p.at, prefix: prefix, description: description, scope: scope}
	p.subnets = append(p.subnets, p.byPrefix[prefix])
	return true
}

// addPool takes "a", "a-b" or a CIDR.
func (p *dhcpPlan) addPool(text string, scope *dhcpScope) {
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix != prefix.Masked() { // The servers begin at the address.
		text = prefix.Addr().String() + "-" + alloc.RangeOf(prefix.Masked()).Last.String()
	}
	span, err := alloc.ParseRange(text)
	if p.check("range", err); err == nil {
		p.pools = append(p.pools, dhcpPool{p.at, span, scope})
	}
}

func (p *dhcpPlan) addDelegated(span alloc.Range) {
	for _, prefix := range netipx.IPRangeFrom(span.First, span.Last).Prefixes() {
		p.delegated = append(p.delegated, delegatedPrefix{p.at, prefix})
	}
}

func (p *dhcpPlan) addDelegatedPrefix(cidr string) {
	prefix, err := alloc.ParsePrefix(cidr)
	if p.check("delegated prefix", err); err == nil {
		p.addDelegated(alloc.RangeOf(prefix))
	}
}

func (p *dhcpPlan) addRouters(words []string) {
	p.routers = append(p.routers, p.addresses("routers", words)...)
}

// addresses reads those that must not be left free.
func (p *dhcpPlan) addresses(name string, words []string) (addrs []netip.Addr) {
	for _, word := range words {
		addr, err := alloc.ParseAddr(word)
		if err != nil {
			p.problem("%s: %s is no address, and an import neither looks up names nor computes: write the address", name, quote(word))
			return nil
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

// subnetOf returns the smallest that contains an address, or nil.
func (p *dhcpPlan) subnetOf(addr netip.Addr) *dhcpSubnet {
	for bits := addr.BitLen(); bits >= 0; bits-- {
		if n := p.byPrefix[netip.PrefixFrom(addr, bits).Masked()]; n != nil {
			return n
		}
	}
	return nil
}

func (p *dhcpPlan) addRecords() {
	for _, pool := range p.pools {
		if n := p.subnetOf(pool.span.First); n != nil && n.prefix.Contains(pool.span.Last) {
			pool.scope = pool.scope.within(n.scope)
			n.pools = append(n.pools, pool)
		} else if len(p.Problems) == 0 {
			p.at = pool.Place
			p.problem("the range %s is not within one subnet of this configuration: correct it, or declare the subnet", pool.span)
		}
	}
	slices.SortFunc(p.routers, netip.Addr.Compare)
	p.routers = slices.Compact(p.routers)
	for _, router := range p.routers {
		if n := p.subnetOf(router); n != nil {
			n.routers = append(n.routers, router)
		}
	}
	for _, n := range p.subnets {
		p.addSubnetRecords(n)
	}
	p.addDelegations()
	if p.addHosts(); len(p.rows)+len(p.Problems) == 0 {
		p.at.Line = 0
		p.problem("it declares no subnet, and no host with an address")
	}
}

func (p *dhcpPlan) addSubnetRecords(n *dhcpSubnet) {
	subnet := &allotv1.Subnet{Description: n.description, Network: n.scope.network, Gateway: "none"}
	var open, all []*dhcpScope
	var kept []dhcpPool
	for _, pool := range n.pools {
		if all = append(all, pool.scope); pool.scope.restriction() != "" {
			kept = append(kept, pool)
			continue
		}
		open, subnet.Ranges = append(open, pool.scope), append(subnet.Ranges, pool.span.First.String()+"-"+pool.span.Last.String())
	}
	if p.at = n.Place; len(open) == 0 {
		open = all
		ChooseNothing(subnet, n.prefix)
	}
	p.setOptions(subnet, n, open)
	for _, router := range n.routers {
		if text := router.String(); text != subnet.GetGateway() {
			subnet.Exclude = append(subnet.Exclude, text)
		}
	}
	p.at = n.Place
	p.addSubnet(subnet, n.prefix, LoosePrefix{Holds: true})
	for _, pool := range kept {
		p.at = pool.Place
		p.noteRow("pools for certain clients only, which are kept from automatic choice: their leases are renewed, but none is added")
		if pool.span.First != pool.span.Last { // A single address might be a host's as well.
			p.addReservedRange(&allotv1.Reservation{Description: "DHCP pool for certain clients: " + pool.scope.restriction()}, pool.span)
		}
	}
}

// addDelegations keeps delegated prefixes from being carved or given.
func (p *dhcpPlan) addDelegations() {
	const description = "Prefixes that DHCPv6 delegates"
	slices.SortStableFunc(p.delegated, func(a, b delegatedPrefix) int { return a.prefix.Compare(b.prefix) })
	var last netip.Prefix
	for _, d := range p.delegated {
		if last.Overlaps(d.prefix) {
			continue
		}
		last, p.at = d.prefix, d.Place
		p.notes.add("prefixes for delegation, which are kept from automatic choice; allot-dhcp delegates none", d.prefix.String())
		if n := p.subnetOf(d.prefix.Addr()); n != nil && n.prefix.Bits() <= d.prefix.Bits() {
			p.addReservedRange(&allotv1.Reservation{Description: description}, alloc.RangeOf(d.prefix))
			continue
		}
		subnet := &allotv1.Subnet{Description: description, Gateway: "none"}
		ChooseNothing(subnet, d.prefix)
		p.addSubnet(subnet, d.prefix, LoosePrefix{Holds: true})
	}
}

func (p *dhcpPlan) addHosts() {
	type pin struct {
		client string
		subnet *dhcpSubnet
	}
	taken, pinned := map[netip.Addr]bool{}, map[pin]bool{}
	for _, h := range p.hosts {
		if p.at = h.Place; len(h.addrs) == 0 {
			p.noteRow("hosts without a fixed address")
		}
		for _, addr := range h.addrs {
			n := p.subnetOf(addr)
			if _, router := slices.BinarySearchFunc(p.routers, addr, netip.Addr.Compare); router && n != nil {
				p.noteRow("hosts at a router's address, which nobody is given")
				continue
			}
			if taken[addr] {
				p.noteRow("hosts at an address that an earlier one has, and keeps")
				continue
			}
			taken[addr], p.Scattered = true, p.Scattered || n == nil
			r := p.reservationOf(h, addr, n)
			if key := (pin{r.GetMac() + r.GetOwner(), n}); key.client != "" && n != nil && pinned[key] {
				p.noteRow("further addresses of a host in one subnet, which are kept from everybody")
				r.Mac, r.Owner, r.Interface = "", "", ""
			} else {
				pinned[key] = true
			}
			if r.GetMac()+r.GetOwner() == "" {
				r.Hostname, r.Description = "", strings.TrimSpace(r.GetHostname()+" "+r.GetDescription())
			}
			p.addReservation(r, addr)
		}
	}
}

// reservationOf names the client as allot-dhcp does: by its MAC, or else as the holder of a dynamic lease. n may be nil.
func (p *dhcpPlan) reservationOf(h dhcpHost, addr netip.Addr, n *dhcpSubnet) *allotv1.Reservation {
	r := &allotv1.Reservation{Hostname: oneLine(h.hostname), Description: h.description}
	r.Mac = cmp.Or(dhcpowner.MAC(h.hardwareType, h.hardware), macOfDUID(h.duid))
	if r.GetMac() == "" && len(h.clientID) > 0 {
		r.Mac = dhcpowner.MAC(h.clientID[0], h.clientID[1:])
	}
	owner := dhcpowner.OfIPv4(h.clientID, h.hardwareType, h.hardware)
	switch {
	case r.GetMac() != "":
	case addr.Is4() && owner != "" && n != nil:
		if r.Owner, r.Interface = owner, n.prefix.String(); len(n.pools) == 0 {
			p.noteRow("hosts without a MAC, which allot-dhcp serves only once their subnet has dhcpDynamic")
		}
	default:
		p.noteRow("hosts that allot-dhcp cannot recognise, whose addresses are kept from it: give each reservation a MAC")
		if len(h.duid) > 0 { // The holder of its lease includes the IAID, which a configuration does not have.
			r.Description = strings.TrimSpace(fmt.Sprintf("%s (DUID %x)", h.description, h.duid))
		}
	}
	return r
}

// macOfDUID returns the one in a DUID-LLT or a DUID-LL, or "".
func macOfDUID(duid []byte) string {
	switch {
	case len(duid) == 14 && bytes.HasPrefix(duid, []byte{0, 1, 0, dhcpowner.Ethernet}),
		len(duid) == 10 && bytes.HasPrefix(duid, []byte{0, 3, 0, dhcpowner.Ethernet}):
		return dhcpowner.MAC(byte(dhcpowner.Ethernet), duid[len(duid)-6:])
	}
	return ""
}
