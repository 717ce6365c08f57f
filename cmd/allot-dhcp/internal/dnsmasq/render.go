package dnsmasq

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
)

// The files in Config.Dir. dnsmasq reads confFile when it starts, and the others
// on SIGHUP too.
const (
	confFile    = "allot.conf"
	hostsFile   = "hosts"
	optionsFile = "options"
	namesFile   = "names"
)

// minLeaseTime is dnsmasq's own: it lengthens any shorter lease.
const minLeaseTime = 2 * time.Minute

// rendering is the text of the files, and what the operator should know about it.
// The same state and limits always give the same bytes.
type rendering struct {
	origin                      origin
	conf, hosts, options, names bytes.Buffer
	warnings                    []string
	// unmatched are the names in Config.Serve that stand for no subnet.
	unmatched []string
	// subnets are those served and bound the hosts that are due a line, both in address order.
	subnets []*subnet
	bound   []*host
	// uncovered counts those of bound that get at most half a lease.
	uncovered int
}

// subnet is one that is served.
type subnet struct {
	*lease.Subnet
	tag string
	// link is alike for the subnets that share one.
	link                        string
	leaseTime, margin, cooldown time.Duration
}

func (s *subnet) String() string { return "subnet " + s.Prefix.String() }

// host is an address that a machine may ask for, or that has a name, or both.
type host struct {
	subnet        *subnet
	addr          netip.Addr
	mac, hostname string
	reserved      bool // and not allocated
	leaving       bool
	replaces      netip.Addr
	since         time.Time
	owner, iface  string
	edited        uint64 // as in mirror.edits
}

func render(m *mirror, config Config, allowed leaseLimit) *rendering {
	r := &rendering{origin: m.origin}
	r.conf.WriteString("# Written by allot-dhcp, which overwrites any change.\n")
	for _, file := range []*bytes.Buffer{&r.hosts, &r.options, &r.names} {
		file.WriteString(m.origin.header())
	}
	for _, include := range [][2]string{{"dhcp-hostsfile", hostsFile}, {"dhcp-optsfile", optionsFile}, {"addn-hosts", namesFile}} {
		path, _ := quote(filepath.Join(config.Dir, include[1])) // Config.check has tried it.
		fmt.Fprintf(&r.conf, "%s=%s\n", include[0], path)
	}

	r.subnets = r.served(m, config)
	if len(m.subnets) == 0 {
		r.warn("%s has no subnet, so nothing is served; check --tenant and --space", m.origin)
	}
	for _, s := range r.subnets {
		r.subnetRange(s)
		r.subnetOptions(s)
	}
	// Until its restart, dnsmasq has the ranges from before a merge. Without their options it would name itself as the router.
	for _, tag := range slices.Sorted(maps.Keys(m.absorbed)) {
		if s := containing(r.subnets, m.absorbed[tag].Prefix.Addr()); s != nil && s.tag != tag {
			r.subnetOptions(&subnet{Subnet: m.absorbed[tag], tag: tag})
		}
	}
	hosts := hostsOf(m, r.subnets)
	chosen := choose(hosts)
	for _, h := range hosts {
		r.name(h, config.Domain)
		if chosen[h] {
			r.bound = append(r.bound, h)
		}
	}
	warned, moved := map[string]bool{"": true}, arrivals(r.bound, allowed)
	for _, h := range r.bound {
		leaseTime, warning := allowed(h)
		if leaseTime > 0 && (!h.leaving || !moved[h.station()]) {
			r.host(h, leaseTime)
		}
		if leaseTime <= h.subnet.leaseTime/2 {
			r.uncovered++
		}
		if !warned[warning] {
			r.warnings, warned[warning] = append(r.warnings, warning), true
		}
	}
	return r
}

func (r *rendering) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// station is a MAC on a link.
type station struct{ link, mac string }

func (h *host) station() station { return station{h.subnet.link, h.mac} }

// arrivals returns the machines that a renumbering has given a line. Their leaving addresses get none, so that dnsmasq refuses those.
func arrivals(hosts []*host, allowed leaseLimit) map[station]bool {
	moved := map[station]bool{}
	for _, h := range hosts {
		if h.replaces.IsValid() {
			if leaseTime, _ := allowed(h); leaseTime > 0 {
				moved[h.station()] = true
			}
		}
	}
	return moved
}

// served returns the subnets that config asks for, in address order.
func (r *rendering) served(m *mirror, config Config) (subnets []*subnet) {
	found := map[string]bool{}
	for name, s := range m.subnets {
		n, err := lease.ParseSubnet(s)
		if err != nil {
			continue
		}
		wanted := len(config.Serve) == 0
		for _, given := range config.Serve {
			onNetwork := given == s.GetNetwork() || m.names.Network(given) == s.GetNetwork()
			if given == name || onNetwork || m.names.Area(given).Overlaps(n.Prefix) {
				wanted, found[given] = true, true
			}
		}
		if wanted {
			leaseTime := max(cmp.Or(s.GetOptions().GetDhcpLeaseTime().AsDuration(), config.LeaseTime), minLeaseTime)
			subnets = append(subnets, &subnet{
				link:   fmt.Sprintf("%q %q", cmp.Or(s.GetNetwork(), s.GetCidr()), s.GetHostSelector()),
				Subnet: n, tag: tag(n.Prefix), cooldown: s.GetCooldown().AsDuration(),
				leaseTime: leaseTime, margin: margin(leaseTime, config.Interval),
			})
		}
	}
	for _, name := range config.Serve {
		if !found[name] {
			r.unmatched = append(r.unmatched, name)
			r.warn("no subnet is called %q, or is on a network of that name", name)
		}
	}
	slices.SortFunc(subnets, func(a, b *subnet) int { return a.Prefix.Compare(b.Prefix) })
	return subnets
}

// containing takes subnets in address order. The subnet that an allocation names is only the one that it was in at its last change.
func containing(subnets []*subnet, addr netip.Addr) *subnet {
	i, found := slices.BinarySearchFunc(subnets, addr, func(s *subnet, addr netip.Addr) int {
		if s.Prefix.Contains(addr) {
			return 0
		}
		return s.Prefix.Addr().Compare(addr)
	})
	if !found {
		return nil
	}
	return subnets[i]
}

// subnetRange lets dnsmasq answer on the subnet, but choose no address itself.
func (r *rendering) subnetRange(s *subnet) {
	switch first := s.Prefix.Addr(); {
	case first.Is4():
		fmt.Fprintf(&r.conf, "dhcp-range=set:%s,%s,static,%s\n", s.tag, first, net.IP(net.CIDRMask(s.Prefix.Bits(), 32)))
	case s.Prefix.Bits() >= 64:
		fmt.Fprintf(&r.conf, "dhcp-range=set:%s,%s,static,%d\n", s.tag, first, s.Prefix.Bits())
	default: // dnsmasq would refuse to start.
		r.warn("%s gets no DHCP: dnsmasq serves no IPv6 prefix shorter than /64", s)
	}
	// A name that a machine gives itself would enter DNS, and stay as long as its lease.
	fmt.Fprintf(&r.conf, "dhcp-ignore-names=tag:%s\n", s.tag)
	if s.Dynamic {
		r.warn("%s: unknown machines get no lease from dnsmasq, despite dhcpDynamic", s)
	}
}

// hostsOf returns one host for each held address of subnets, in address order.
func hostsOf(m *mirror, subnets []*subnet) (hosts []*host) {
	add := func(address, mac string, h host) {
		h.addr, _ = alloc.ParseAddr(address)
		if h.subnet = containing(subnets, h.addr); h.subnet == nil {
			return
		}
		if parsed, err := net.ParseMAC(mac); err == nil && len(parsed) == 6 {
			h.mac = parsed.String()
		}
		h.edited = m.edits[address]
		hosts = append(hosts, &h)
	}
	for address, a := range m.allocations {
		mac := cmp.Or(a.GetMac(), m.reservations[address].GetMac(), m.reservations[a.GetReplaces()].GetMac())
		// No interface asks for a floating address, which a router translates. In a handover, the
		// old MAC may have a lease, from this dnsmasq or another server.
		if a.GetFloating() || a.GetHandover() != nil {
			mac = ""
		}
		replaces, _ := netip.ParseAddr(a.GetReplaces())
		add(address, mac, host{
			leaving: a.GetLeaving(), replaces: replaces, hostname: a.GetHostname(), since: a.GetCreateTime().AsTime(),
			owner: a.GetOwner(), iface: a.GetInterface(),
		})
	}
	for address, r := range m.reservations {
		if m.allocations[address] == nil {
			add(address, r.GetMac(), host{reserved: true, since: r.GetCreateTime().AsTime()})
		}
	}
	slices.SortFunc(hosts, func(a, b *host) int { return a.addr.Compare(b.addr) })
	return hosts
}

// choose picks one address for each MAC in each subnet: an allocation before a
// reservation, then the oldest, so that a newcomer cannot renumber a running machine. A replacement
// within one subnet is picked beside the address that it replaces.
func choose(hosts []*host) map[*host]bool {
	type key struct {
		subnet *subnet
		mac    string
		beside bool
	}
	best := map[key]*host{}
	for _, h := range hosts {
		k := key{h.subnet, h.mac, h.subnet.Prefix.Contains(h.replaces)}
		if other := best[k]; h.mac != "" && (other == nil || h.preferredTo(other)) {
			best[k] = h
		}
	}
	chosen := make(map[*host]bool, len(best))
	for _, h := range best {
		chosen[h] = true
	}
	return chosen
}

func (h *host) preferredTo(other *host) bool {
	if h.reserved != other.reserved {
		return other.reserved
	}
	return h.since.Before(other.since)
}

// name writes the host's DNS names.
//
// dnsmasq copies an address's first name into its lease, and answers from there
// after the line is gone, unless that name is in a domain other than its own
// "domain" setting. So a bare name comes second.
func (r *rendering) name(h *host, domain string) {
	if h.hostname == "" {
		return
	}
	names := []string{strings.TrimSuffix(h.hostname, ".")}
	if !strings.Contains(names[0], ".") {
		names = []string{names[0] + "." + domain, names[0]}
	}
	if !isName(names[0]) {
		r.warn("%s: the hostname %q is left out: it is no DNS name", h.addr, h.hostname)
		return
	}
	fmt.Fprintf(&r.names, "%s %s\n", h.addr, strings.Join(names, " "))
}

// host binds the address to the MAC, and says no more. A hostname here would stay in
// DNS for as long as the lease, and "ignore", "infinite" or "12h" would be an
// instruction. With tags here, dnsmasq 2.90 does not survive a reload once it has
// used them.
func (r *rendering) host(h *host, leaseTime time.Duration) {
	id := ""
	if h.addr.Is4() {
		id = "id:*," // The MAC decides, whatever the client id.
	}
	fmt.Fprintf(&r.hosts, "%s,%s%s,%d\n", h.mac, id, literal(h.addr), leaseTime/time.Second)
}
