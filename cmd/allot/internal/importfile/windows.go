package importfile

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file reads the tables of Windows DHCP: those of PowerShell's Export-Csv, and of the console's "Export List".

// windowsIdle are the columns that say nothing of what is free, even where they have an address.
const windowsIdle = " pscomputername runspaceid psshowcomputername cimclass ciminstanceproperties cimsystemproperties serverip " +
	"dhcpserver server computername scopename type clienttype dnsregistration dnsrr napcapable napstatus napenable napprofile " +
	"probationends policyname activatepolicies delay maxbootpclients preference preferredlifetime t1 t2 networkaccessprotection " +
	"probationexpiration filterprofile policy scopeid prefix"

var (
	windowsRouterTitles = strings.Fields("router routers gateway defaultgateway option3 003router")

	windowsScopes = &tableSource{
		titles: [][]string{
			{"scopeid", "subnetmask"}, {"scopeid", "startaddress", "endaddress"}, {"prefix", "preferredlifetime", "t1"},
			{"prefix", "preference", "state"},
		},
		known: slices.Concat(windowsRouterTitles, strings.Fields("subnetmask prefixlength startaddress endaddress name description state "+
			"leaseduration validlifetime superscopename dnsservers dnsserver dns dnsdomain domainname"+windowsIdle)),
		read: func(s *recordSet, cell func(...string) string) {
			// Exclusions have the columns of a scope, but for these.
			if cell("subnetmask", "prefixlength", "name", "state", "leaseduration", "validlifetime") == "" &&
				!strings.Contains(cell("scopeid", "prefix"), "/") {
				s.readWindowsExclusion(cell, "Excluded from DHCP")
			} else {
				s.readWindowsScope(cell)
			}
		},
	}
	windowsExclusions6 = &tableSource{
		alone: [][]string{{"prefix", "startaddress", "endaddress"}},
		known: strings.Fields("prefix startaddress endaddress pscomputername runspaceid psshowcomputername"),
		read:  windowsScopes.read,
	}
	windowsClients = &tableSource{
		titles: [][]string{
			{"ipaddress", "addressstate", "clientid"},
			{"ipaddress", "addressstate", "scopeid"},
			{"ipaddress", "addressstate", "leaseexpirytime"},
			{"ipaddress", "clientid", "scopeid"},
			{"ipaddress", "clientid", "leaseexpirytime"},
			{"ipaddress", "clientduid"},
			{"clientipaddress", "leaseexpiration"},
			{"clientipv6address", "leaseexpiration"},
		},
		alone: [][]string{{"ipaddress", "clientid"}, {"ipaddress", "addressstate"}},
		known: strings.Fields("ipaddress clientipaddress clientipv6address addressstate clientid clientduid uniqueid macaddress mac iaid " +
			"addresstype name hostname description leaseexpirytime leaseexpiration" + windowsIdle),
		read: (*recordSet).readWindowsClient,
	}
	windowsOptions = &tableSource{
		titles: [][]string{{"optionid", "value"}},
		known:  strings.Fields("optionid value name vendorclass userclass subnetmask prefixlength reservedip" + windowsIdle),
		read:   (*recordSet).readWindowsOptionRow,
	}
	// windowsReservationList is the console's, whose rows are like "[192.0.2.9] printer".
	windowsReservationList = &tableSource{
		alone: [][]string{{"reservations"}},
		known: []string{"reservations"},
		read: func(s *recordSet, cell func(...string) string) {
			address, name, _ := strings.Cut(strings.TrimPrefix(cell("reservations"), "["), "]")
			addr, err := alloc.ParseAddr(address)
			if s.check("the reservation", err); err == nil {
				r := &allotv1.Reservation{Hostname: oneLine(trim(name))}
				s.reserveForClient(r, addr, nil)
				s.addReservation(r, addr)
			}
		},
	}
)

// timeSpan is .NET's: days, hours, minutes and seconds.
var timeSpan = regexp.MustCompile(`^(?:(\d{1,8})[.:])?(\d{1,2}):(\d\d):(\d\d)(?:\.\d+)?$`)

func windowsSeconds(text string) string {
	parts := timeSpan.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	var seconds int64
	for i, unit := range []int64{24 * 60 * 60, 60 * 60, 60, 1} {
		n, _ := strconv.ParseInt(parts[i+1], 10, 64) // The pattern has checked it, and what is empty is zero.
		seconds += n * unit
	}
	return strconv.FormatInt(seconds, 10)
}

// readWindowsScope returns nil after a problem.
func (s *recordSet) readWindowsScope(cell func(...string) string) *scope {
	id, mask := cell("scopeid", "prefix"), cell("subnetmask", "prefixlength")
	if mask == "" && !strings.Contains(id, "/") {
		if mask = "64"; !strings.Contains(id, ":") {
			s.problem("the scope %s has no SubnetMask: export that column too", quote(id))
			return nil
		}
	}
	prefix, err := parsePrefix(id, mask)
	if s.check("the scope", err); err != nil {
		return nil
	}
	c := &scope{
		prefix: prefix, limited: prefix.Addr().Is4(), dynamic: prefix.Addr().Is6(), options: scopeOptions{},
		subnet: &allotv1.Subnet{Name: cell("name", "scopename"), Description: fitDescription(cell("description"))},
	}
	for option, text := range map[string]string{
		scopeRouters: cell(windowsRouterTitles...), scopeDNS: cell("dnsservers", "dnsserver", "dns"),
		scopeDomain: cell("dnsdomain", "domainname"), scopeLeaseTime: windowsSeconds(cell("leaseduration", "validlifetime")),
	} {
		if text != "" {
			c.options[option] = text
		}
	}
	if cell("startaddress", "endaddress") != "" {
		if span, ok := s.spanBetween(cell("startaddress"), cell("endaddress")); ok {
			if !prefix.Contains(span.First) || !prefix.Contains(span.Last) {
				s.problem("the range %s reaches outside %s: correct one of them", span, prefix)
			}
			c.subnet.Ranges = []string{span.First.String() + "-" + span.Last.String()}
			c.dynamic = cell("scopeid") != ""
		}
	} else if c.limited {
		s.noteRow("scopes that choose no address, since their range is not given")
	}
	switch fold(cell("state")) {
	case "", "active":
	case "inactive":
		c.subnet.Draining = true
		s.noteRow("subnets that drain, since their scope is inactive")
	default:
		s.problem("the State %s is not known: write Active or Inactive", quote(cell("state")))
	}
	if name := cell("superscopename"); name != "" {
		c.subnet.Network = s.declareNetwork("", name, false)
	}
	s.addScope(c)
	return c
}

// readWindowsExclusion makes a reserved range, and not a subnet's exclude, since Windows allows reservations in one.
func (s *recordSet) readWindowsExclusion(cell func(...string) string, why string) {
	if span, ok := s.spanBetween(cell("startaddress"), cmp.Or(cell("endaddress"), cell("startaddress"))); ok {
		s.withholdSpan("", cmp.Or(cell("description"), why), span)
		s.noteRow("exclusions that became reserved ranges")
	}
}

// windowsClientID puts back the type that Windows cuts from an identifier made of an IAID and a DUID (RFC 4361).
func windowsClientID(text string, addr netip.Addr) []byte {
	id := clientOctets(text)
	if addr.Is4() && len(id) >= 14 && id[4] == 0 && id[5] >= 1 && id[5] <= 4 {
		return append([]byte{0xff}, id...)
	}
	return id
}

// readWindowsClient takes a lease or a reservation. A list of leases has both.
func (s *recordSet) readWindowsClient(cell func(...string) string) {
	before := len(s.Problems)
	addr, err := alloc.ParseAddr(cell("ipaddress", "clientipaddress", "clientipv6address"))
	if s.check("the address", err); err != nil {
		return
	}
	id := windowsClientID(cell("clientid", "clientduid", "uniqueid", "macaddress", "mac"), addr)
	name, state, end := oneLine(cell("hostname", "name")), fold(cell("addressstate")), cell("leaseexpirytime", "leaseexpiration")
	if strings.Contains(state, "reservation") || strings.HasPrefix(fold(end), "reserv") || state == "" && end == "" {
		r := &allotv1.Reservation{Hostname: name, Description: fitDescription(cell("description"))}
		s.reserveForClient(r, addr, id)
		s.addReservation(r, addr)
		return
	}
	l := &lease{place: s.at, addr: addr, hostname: name, temporary: fold(cell("addresstype", "type")) == "iata"}
	switch {
	case state == "declined" || name == "BAD_ADDRESS":
		l.hostname = ""
		s.noteRow("declined addresses, which are held until their lease ends")
	case state == "expired" || state == "released":
		l.skipReason = endedLeases
	case !slices.Contains([]string{"", "active", "offered", "inactive"}, state):
		s.problem("the AddressState %s is not known: write Active, Expired, Declined or ActiveReservation", quote(cell("addressstate")))
	case addr.Is4() && len(id) == 6:
		l.hardwareType, l.hardware = dhcpowner.Ethernet, id
	default:
		l.client = id
	}
	if iaid := cell("iaid"); iaid != "" {
		l.iaid = uint32(s.number("Iaid", iaid, 32))
	}
	switch {
	case l.skipReason != "":
	case end == "":
		s.noteRow("leases that never end, since no LeaseExpiryTime is given")
	default:
		s.readEnd("LeaseExpiryTime", end, func(t time.Time) { l.ends = t })
	}
	s.keepLease(l, before)
}

// readWindowsOption returns it if it is one that a subnet has. One for a class, a policy or a reservation is not.
func (s *recordSet) readWindowsOption(cell func(...string) string, value string, is6 bool) scopeOptions {
	number := strings.TrimLeft(cell("optionid"), "0")
	id := number
	if is6 {
		id = scopeOptions6[number]
	}
	if !slices.Contains(scopeOptions4, id) || cell("vendorclass") != "" || cell("userclass", "policyname") != "" && id != scopeRouters {
		s.notes.add("DHCP options not used", oneLine(number))
		return nil
	}
	if strings.HasPrefix(value, "System.") && strings.HasSuffix(value, "[]") {
		s.problem("Export-Csv wrote %s in place of the option's value: select @{n='Value';e={$_.Value -join ','}}, "+
			"or use Export-DhcpServer", quote(value))
		return nil
	}
	return scopeOptions{id: value}
}

func (s *recordSet) readWindowsOptionRow(cell func(...string) string) {
	id := cell("scopeid", "prefix")
	options := s.readWindowsOption(cell, cell("value"), strings.Contains(id, ":"))
	if options == nil {
		s.passed++
		return
	}
	if id == "" || cell("userclass", "policyname", "reservedip") != "" {
		for _, router := range s.addressList("Value", options[scopeRouters]) {
			s.withholdSpan("", "Router", alloc.Range{First: router, Last: router})
		}
		s.passOver("options that are not a whole scope's, of which only routers are kept, as reserved addresses")
		return
	}
	addr, _, err := parseMasked(id, "")
	if s.check("ScopeId", err); err == nil {
		s.scopes.parts = append(s.scopes.parts, scopePart{at: s.at, span: alloc.Range{First: addr}, options: options})
	}
}

// isWindowsPool recognises the row by which the console's "Address Pool" differs from a list of reserved ranges.
func isWindowsPool(cells []string) bool {
	return len(cells) > 2 && strings.EqualFold(cells[2], "Address range for distribution")
}
