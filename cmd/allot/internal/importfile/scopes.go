package importfile

import (
	"cmp"
	"encoding/hex"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// scopeSet gathers what Windows and Infoblox spread over rows in any order: a subnet, its ranges, its options and its exclusions.
type scopeSet struct {
	all []*scope
	// byPrefix has them by space, and lengths are those of their prefixes.
	byPrefix map[netip.Prefix]map[string]*scope
	lengths  [129]bool
	// parts are added to their scopes at the end, and withheld become reserved ranges.
	parts    []scopePart
	withheld []withheldSpan
	routers  []scopeRouter
}

// scopeRouter lists routers that only some clients of the scope with an address are told.
type scopeRouter struct {
	at    Place
	space string
	addr  netip.Addr
	list  string
}

// scopeOptions are the texts of DHCPv4 options, by number. Those of DHCPv6 go by their counterparts.
type scopeOptions map[string]string

const (
	scopeRouters, scopeDNS, scopeDomain, scopeMTU, scopeNTP      = "3", "6", "15", "26", "42"
	scopeLeaseTime, scopeBootServer, scopeBootFile, scopeDomains = "51", "66", "67", "119"
)

const maxScopeDomains = 32

var (
	scopeOptions4 = []string{
		scopeRouters, scopeDNS, scopeDomain, scopeMTU, scopeNTP, scopeLeaseTime, scopeBootServer, scopeBootFile, scopeDomains,
	}
	scopeOptions6 = map[string]string{"23": scopeDNS, "24": scopeDomains, "31": scopeNTP, "59": scopeBootFile}
	scopeDNSName  = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]{1,63}\.?$`)
)

type scope struct {
	at      Place
	prefix  netip.Prefix
	subnet  *allotv1.Subnet
	hint    LoosePrefix
	options scopeOptions
	// ofParts and then inherited count where it has no option of its own.
	ofParts, inherited scopeOptions
	// limited says that it chooses only from its ranges, even if it has none.
	limited, dynamic bool
}

// scopePart is a range or some options of the scope that has an address.
type scopePart struct {
	at    Place
	space string
	// span has no Last unless it is a range. A closed range gives nothing, and a dynamic one gives leases.
	span            alloc.Range
	closed, dynamic bool
	options         scopeOptions
}

type withheldSpan struct {
	at         Place
	space, why string
	alloc.Range
}

func (s *recordSet) addScope(c *scope) {
	set, space := &s.scopes, c.subnet.GetSpace()
	if set.byPrefix == nil {
		set.byPrefix = map[netip.Prefix]map[string]*scope{}
	}
	if set.byPrefix[c.prefix] == nil {
		set.byPrefix[c.prefix] = map[string]*scope{}
	}
	c.at, c.hint.Holds = s.at, true
	set.all, set.byPrefix[c.prefix][space], set.lengths[c.prefix.Bits()] = append(set.all, c), c, true
}

// around returns the scopes that have an address, by space, the narrowest first.
func (set *scopeSet) around(addr netip.Addr) (found []map[string]*scope) {
	for bits := addr.BitLen(); bits >= 0; bits-- {
		if set.lengths[bits] {
			if spaces := set.byPrefix[netip.PrefixFrom(addr, bits).Masked()]; spaces != nil {
				found = append(found, spaces)
			}
		}
	}
	return found
}

func (set *scopeSet) find(space string, addr netip.Addr) *scope {
	for _, spaces := range set.around(addr) {
		if c := spaces[space]; c != nil {
			return c
		}
	}
	return nil
}

// withholdSpan keeps addresses from automatic choice. They may still have holders and reservations.
func (s *recordSet) withholdSpan(space, why string, span alloc.Range) {
	s.scopes.withheld = append(s.scopes.withheld, withheldSpan{s.at, space, fitDescription(why), span})
}

// withholdRouters keeps those that are not a gateway, and lie in the subnet of addr or in one that the file does not list.
func (s *recordSet) withholdRouters(space, routers string, addr netip.Addr) {
	c := s.scopes.find(space, addr)
	for _, router := range s.addressList("routers", routers) {
		if c == nil || c.prefix.Contains(router) && c.subnet.GetGateway() != router.String() {
			s.withholdSpan(space, "Router", alloc.Range{First: router, Last: router})
		}
	}
}

func (s *recordSet) spanBetween(first, last string) (span alloc.Range, ok bool) {
	span, err := alloc.ParseRange(first + "-" + last)
	s.check("the range", err)
	return span, err == nil
}

func listItems(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return isBlank(r) || strings.ContainsRune(`,;|"'{}`, r) })
}

func (s *recordSet) addressList(column, text string) (list []netip.Addr) {
	for _, item := range listItems(text) {
		addr, err := alloc.ParseAddr(item)
		if s.check(column, err); err == nil {
			list = append(list, addr)
		}
	}
	return list
}

func fitDescription(text string) string {
	text, _ = cutAt(asDescription(text), maxDescriptionBytes)
	return text
}

// settleScopes adds the records of all that has been gathered.
func (s *recordSet) settleScopes() {
	here := s.at
	s.settleInfoblox()
	for _, part := range s.scopes.parts {
		s.at = part.at
		s.joinPart(part)
	}
	for _, c := range s.scopes.all {
		s.at = c.at
		s.setScopeOptions(c)
		if c.limited && len(c.subnet.GetRanges()) == 0 {
			ChooseNothing(c.subnet, c.prefix)
		}
		s.addSubnet(c.subnet, c.prefix, c.hint)
	}
	for _, part := range s.scopes.parts {
		s.at = part.at
		s.withholdRouters(part.space, part.options[scopeRouters], part.span.First)
	}
	for _, r := range s.scopes.routers {
		s.at = r.at
		s.withholdRouters(r.space, r.list, r.addr)
	}
	s.reserveWithheld()
	s.scopes, s.at = scopeSet{}, here
}

func (s *recordSet) joinPart(part scopePart) {
	c, isRange := s.scopes.find(part.space, part.span.First), part.span.Last.IsValid()
	switch {
	case c == nil && isRange && part.closed:
		s.withholdSpan(part.space, "DHCP range", part.span)
	case c == nil && isRange:
		s.Ranges = append(s.Ranges, DHCPRange{s.at, part.span, part.space, part.dynamic})
	case c == nil && part.options[scopeRouters] != "":
		s.mentionAs(Mention{Gateway: true}, part.space, firstWord(strings.Join(listItems(part.options[scopeRouters]), " ")))
	case c == nil:
		s.passOver("options passed over, since their subnet is not in the same file")
	case isRange && !c.prefix.Contains(part.span.Last):
		s.problem("the range %s reaches outside %s: correct one of them", part.span, c.prefix)
	case part.closed:
		c.limited = true
		s.noteRow("ranges that give nothing, since they are disabled or only for some clients")
	default:
		c.ofParts = mergedOptions(c.ofParts, part.options)
		if isRange {
			c.subnet.Ranges = append(c.subnet.Ranges, part.span.First.String()+"-"+part.span.Last.String())
			c.dynamic = c.dynamic || part.dynamic
		}
	}
}

// mergedOptions lets the first that has an option win.
func mergedOptions(layers ...scopeOptions) scopeOptions {
	merged := scopeOptions{}
	for _, layer := range slices.Backward(layers) {
		maps.Copy(merged, layer)
	}
	return merged
}

func (s *recordSet) setScopeOptions(c *scope) {
	above := mergedOptions(c.ofParts, c.inherited)
	routers := s.addressList("routers", c.options[scopeRouters])
	for _, router := range s.addressList("routers", above[scopeRouters]) {
		if c.prefix.Contains(router) {
			routers = append(routers, router)
		}
	}
	for i, router := range routers {
		if i == 0 {
			c.subnet.Gateway = router.String()
		} else if c.prefix.Contains(router) && router != routers[0] {
			s.withholdSpan(c.subnet.GetSpace(), "Router", alloc.Range{First: router, Last: router})
		}
	}
	all, out := mergedOptions(c.options, above), &allotv1.SubnetOptions{DhcpDynamic: c.dynamic}
	unfit := func(text string) { s.notes.add("option values that do not fit, and are not used", quote(text)) }
	servers := func(id string) (list []string) {
		for _, item := range listItems(all[id]) {
			if addr, err := alloc.ParseAddr(item); err != nil {
				unfit(item)
			} else if addr.Is4() == c.prefix.Addr().Is4() {
				list = append(list, addr.String())
			}
		}
		return list
	}
	out.DnsServers, out.NtpServers, out.BootFile = servers(scopeDNS), servers(scopeNTP), oneLine(all[scopeBootFile])
	for _, name := range listItems(strings.ToLower(all[scopeDomain] + " " + all[scopeDomains])) {
		if !scopeDNSName.MatchString(name) || len(out.GetSearchDomains()) == maxScopeDomains {
			unfit(name)
		} else if !slices.Contains(out.GetSearchDomains(), name) {
			out.SearchDomains = append(out.SearchDomains, name)
		}
	}
	if server := all[scopeBootServer]; scopeDNSName.MatchString(server) {
		out.BootServer = server
	} else if server != "" {
		unfit(server)
	}
	number := func(id string, least, most int64) int64 {
		n, err := parseWhole(all[id], least, most)
		if err != nil && all[id] != "" {
			unfit(all[id])
		}
		return n
	}
	out.Mtu = uint32(number(scopeMTU, 68, 1<<16-1))
	if seconds := number(scopeLeaseTime, 1, 366*24*60*60); seconds > 0 {
		out.DhcpLeaseTime = durationpb.New(time.Duration(seconds) * time.Second)
	}
	if proto.Size(out) > 0 {
		c.subnet.Options = out
	}
}

// reserveWithheld joins spans that overlap, as reserved ranges may not, and runs of single addresses.
func (s *recordSet) reserveWithheld() {
	spans := s.scopes.withheld
	slices.SortStableFunc(spans, func(a, b withheldSpan) int { return cmp.Or(cmp.Compare(a.space, b.space), a.First.Compare(b.First)) })
	for len(spans) > 0 {
		span := spans[0]
		for spans = spans[1:]; len(spans) > 0 && spans[0].space == span.space; spans = spans[1:] {
			next := spans[0]
			if !span.Contains(next.First) && (next.First != span.Last.Next() || next.First != next.Last || next.why != span.why) {
				break
			}
			if span.Last.Less(next.Last) {
				span.Last = next.Last
			}
		}
		s.at = span.at
		s.addReservedRange(&allotv1.Reservation{Space: span.space, Description: span.why}, span.Range)
	}
}

var octetMarks = strings.NewReplacer("-", "", ":", "", ".", "", " ", "")

// clientOctets reads an identifier in hexadecimal, with any separators. It is nil for other text.
func clientOctets(text string) []byte {
	octets, err := hex.DecodeString(octetMarks.Replace(text))
	if err != nil || len(octets) == 0 {
		return nil
	}
	return octets
}

// reserveForClient fills in whom a reservation is for: a MAC if the client's identifier or DUID has one, or else an owner.
func (s *recordSet) reserveForClient(r *allotv1.Reservation, addr netip.Addr, id []byte) {
	r.Mac = dhcpowner.MAC(uint8(dhcpowner.Ethernet), id)
	switch {
	case addr.Is4() && len(id) == 7 && id[0] == dhcpowner.Ethernet:
		r.Mac = dhcpowner.MAC(id[0], id[1:])
	case addr.Is6() && macOfDUID(id) != "":
		r.Mac = macOfDUID(id)
		s.noteRow("reserved for the MAC in their DUID")
	}
	switch {
	case r.GetMac() != "":
		return
	case !slices.ContainsFunc(id, func(octet byte) bool { return octet != 0 }):
		r.Owner = apitext.UnknownOwner(addr.String())
	case addr.Is4():
		r.Owner = dhcpowner.OfIPv4(id, 0, nil)
	default:
		r.Owner = dhcpowner.ByDUID(id)
	}
	s.noteRow("reservations without a MAC, which are kept, but which allot-dhcp does not serve")
}
