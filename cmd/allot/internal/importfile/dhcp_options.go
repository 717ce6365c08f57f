package importfile

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A dhcpScope is a part of a DHCP server's configuration, whose settings hold for those within it.
type dhcpScope struct {
	parent  *dhcpScope
	network string
	// settings go by ISC's names.
	settings map[string]*dhcpSetting
	// keptFor, if set, is the rule by which its pools serve only certain clients. No scope within can lift it.
	keptFor string
	// permits is nil outside a pool of dhcpd.conf.
	permits *iscPermits
}

type dhcpSetting struct {
	Place
	words []string
}

// maxSettingWords is more than an option can carry. Every subnet may inherit a copy.
const maxSettingWords = 512

var carriedSettings = strings.Fields(`routers domain-name-servers domain-name domain-search ntp-servers interface-mtu static-routes
	classless-static-route next-server tftp-server-name filename bootfile-name default-lease-time max-lease-time
	dhcp6.name-servers dhcp6.domain-search dhcp6.sntp-servers dhcp6.bootfile-url`)

func newDHCPScope(parent *dhcpScope) *dhcpScope {
	scope := &dhcpScope{parent: parent, settings: map[string]*dhcpSetting{}}
	if parent != nil {
		scope.network = parent.network
	}
	return scope
}

// set gives a setting its value. Without words, it has none, whatever the scopes around say.
func (p *dhcpPlan) set(scope *dhcpScope, name string, words []string) {
	const maxBytes = 8 * maxSettingWords
	switch {
	case name == "subnet-mask" || name == "broadcast-address": // They follow from the prefix.
		return
	case !slices.Contains(carriedSettings, name) && !strings.HasPrefix(name, "deny "):
		p.notes.add("options not carried over", quote(name))
		return
	case len(words) > maxSettingWords || len(strings.Join(words, "")) > maxBytes:
		p.problem("%s has more than %d values or %d bytes, which is the limit: shorten it", name, maxSettingWords, maxBytes)
		return
	case name == "routers":
		p.addRouters(words)
	}
	scope.settings[name] = &dhcpSetting{p.at, words}
}

func (scope *dhcpScope) get(name string) dhcpSetting {
	for ; scope != nil; scope = scope.parent {
		if setting := scope.settings[name]; setting != nil {
			return *setting
		}
	}
	return dhcpSetting{}
}

// within gives a pool of a shared network the settings of the subnet that one of its ranges lies in.
func (scope *dhcpScope) within(subnet *dhcpScope) *dhcpScope {
	moved := &dhcpScope{parent: subnet, settings: scope.settings}
	for around := scope; around != nil; around = around.parent {
		if around == subnet {
			return scope
		}
		moved.keptFor = cmp.Or(moved.keptFor, around.keptFor)
	}
	return moved
}

// restriction returns the rule that keeps strangers from the scope's pools, or "".
func (scope *dhcpScope) restriction() string {
	const longest = 200
	rule := cmp.Or(cellAt(scope.get("deny unknown clients").words, 0), cellAt(scope.get("deny booting").words, 0))
	for ; scope != nil; scope = scope.parent {
		rule = cmp.Or(rule, scope.keptFor)
	}
	return oneLine(strings.ToValidUTF8(rule[:min(len(rule), longest)], ""))
}

// optionReader reads the settings of one subnet.
type optionReader struct {
	*dhcpPlan
	subnet *dhcpSubnet
	pools  []*dhcpScope
}

// words returns a setting as all pools have it or, where they differ, as the subnet does. It moves to the setting's place.
func (r optionReader) words(name string) []string {
	setting := r.subnet.scope.get(name)
	if len(r.pools) > 0 {
		first := r.pools[0].get(name)
		if !slices.ContainsFunc(r.pools, func(pool *dhcpScope) bool { return !slices.Equal(pool.get(name).words, first.words) }) {
			setting = first
		} else if r.notes.add("options that differ among a subnet's pools, of which one value is kept", name); setting.words == nil {
			setting = first
		}
	}
	r.at = cmp.Or(setting.Place, r.subnet.Place)
	return setting.words
}

func (r optionReader) unusable(name, value string) {
	r.notes.add("values of options that allot cannot hand out, such as a server's name for its address", name+" "+quote(value))
}

// addrs returns those of the subnet's family.
func (r optionReader) addrs(name string) (texts []string) {
	for _, word := range r.words(name) {
		if addr, err := alloc.ParseAddr(word); err != nil || addr.Is4() != r.subnet.prefix.Addr().Is4() {
			r.unusable(name, word)
		} else if !addr.IsUnspecified() {
			texts = append(texts, addr.String())
		}
	}
	return texts
}

var dnsName = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]{1,63}$`)

func (r optionReader) names(settings ...string) (names []string) {
	for _, setting := range settings {
		for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(r.words(setting), " "), ",", " ")) {
			if name = strings.ToLower(strings.TrimSuffix(name, ".")); !dnsName.MatchString(name) {
				r.unusable(setting, name)
			} else if !slices.Contains(names, name) && name != "0.0.0.0" {
				names = append(names, name)
			}
		}
	}
	return names
}

func (r optionReader) text(name string) string { return oneLine(strings.Join(r.words(name), ",")) }

// whole returns zero for none. ISC takes -1 for the largest.
func (r optionReader) whole(name string, bits int) uint64 {
	text := r.text(name)
	if text == "-1" || text == "infinite" {
		return 1<<bits - 1
	}
	n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, bits)
	if err != nil {
		r.unusable(name, text)
		return 0
	}
	return n
}

// setOptions sets the gateway too. pools are those whose settings count.
func (p *dhcpPlan) setOptions(subnet *allotv1.Subnet, n *dhcpSubnet, pools []*dhcpScope) {
	r, o := optionReader{p, n, pools}, &allotv1.SubnetOptions{DhcpDynamic: len(n.pools) > 0}
	if n.prefix.Addr().Is4() {
		subnet.Gateway = cmp.Or(cellAt(r.addrs("routers"), 0), subnet.GetGateway())
		o.DnsServers, o.NtpServers = r.addrs("domain-name-servers"), r.addrs("ntp-servers")
		o.SearchDomains, o.Mtu = r.names("domain-name", "domain-search"), uint32(r.whole("interface-mtu", 16))
		o.BootServer = cellAt(r.names("next-server", "tftp-server-name"), 0)
		o.BootFile = cmp.Or(r.text("filename"), r.text("bootfile-name"))
		o.Routes = slices.DeleteFunc(r.routes(), func(route *allotv1.Route) bool { // allot-dhcp adds that one.
			return route.GetDestination() == "0.0.0.0/0" && route.GetVia() == subnet.GetGateway()
		})
	} else {
		o.DnsServers, o.NtpServers = r.addrs("dhcp6.name-servers"), r.addrs("dhcp6.sntp-servers")
		o.SearchDomains, o.BootFile = r.names("dhcp6.domain-search"), r.text("dhcp6.bootfile-url")
	}
	seconds, most := r.whole("default-lease-time", 32), r.whole("max-lease-time", 32)
	if most > 0 {
		const iscDefault = 12 * 60 * 60
		seconds = min(cmp.Or(seconds, iscDefault), most)
	}
	if seconds > 0 {
		o.DhcpLeaseTime = durationpb.New(min(time.Duration(seconds)*time.Second, longestLease))
	}
	if proto.Size(o) > 0 {
		subnet.Options = o
	}
}

// routes reads classless ones, as "PREFIX - ROUTER" or as the option's bytes, or else the routes to hosts that they replace.
func (r optionReader) routes() (routes []*allotv1.Route) {
	name := "classless-static-route"
	words := r.words(name)
	text := strings.Join(words, " ")
	var pairs []string
	switch {
	case len(words) == 0:
		name = "static-routes"
		text = strings.Join(r.words(name), " ")
		pairs = strings.Fields(text)
	case strings.Contains(text, "/"):
		pairs = strings.Fields(strings.ReplaceAll(text, "-", " "))
	default:
		pairs = classlessPairs(strings.Fields(strings.ReplaceAll(text, ".", " ")))
	}
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(pair[0], "/") {
			pair[0] += "/32"
		}
		destination, err := netip.ParsePrefix(pair[0])
		via, errVia := netip.ParseAddr(cellAt(pair, 1))
		if err != nil || errVia != nil || !via.Is4() || !destination.Addr().Is4() {
			r.unusable(name, text)
			return nil
		}
		route := &allotv1.Route{Destination: destination.Masked().String()}
		if !via.IsUnspecified() {
			route.Via = via.String()
		}
		routes = append(routes, route)
	}
	return routes
}

// classlessPairs spells out the destinations and routers in the decimal bytes of option 121 (RFC 3442). What is malformed stays so.
func classlessPairs(octets []string) (pairs []string) {
	for len(octets) > 0 {
		bits, err := strconv.ParseUint(octets[0], 10, 8)
		router := 1 + int(bits+7)/8
		if err != nil || bits > 32 || len(octets) < router+4 {
			return append(pairs, octets[0])
		}
		destination := []string{"0", "0", "0", "0"}
		copy(destination, octets[1:router])
		pairs = append(pairs, strings.Join(destination, ".")+"/"+octets[0], strings.Join(octets[router:router+4], "."))
		octets = octets[router+4:]
	}
	return pairs
}
