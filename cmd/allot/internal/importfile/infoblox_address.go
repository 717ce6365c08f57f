package importfile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// infobloxRanks orders the types that may name one address. The first decides what it becomes, and the others fill in.
var infobloxRanks = []string{"fixedaddress", "hostrecord", "hostaddress", "arecord", "aaaarecord", "ptrrecord"}

// infobloxHolder is what one row says of one address.
type infobloxHolder struct {
	at                       Place
	rank                     int
	space, name, description string
	addr                     netip.Addr
	client                   []byte
	labels                   map[string]string
	// viewless says that it is a DNS record, which names no network view.
	viewless bool
}

func (r infobloxRow) readHolder(kind string) {
	if fold(r.cell("addresstype")) == "prefix" {
		r.passOver("delegated prefixes passed over")
		return
	}
	h := infobloxHolder{
		at: r.at, rank: slices.Index(infobloxRanks, kind), space: r.space(),
		description: fitDescription(r.cell("comment")), labels: r.labels(),
	}
	addresses := r.cell("address", "ipaddress")
	switch kind {
	case "fixedaddress":
		h.name = r.cell("name", "ddnshostname")
	case "hostrecord":
		h.name, addresses = r.cell("fqdn"), r.cell("addresses")+","+r.cell("ipv6addresses")
	case "hostaddress":
		h.name = r.cell("parent")
	default:
		h.name, h.viewless = r.cell("dname", "fqdn"), r.cell("networkview") == ""
		if view, derived := strings.CutPrefix(r.cell("view"), "default."); derived && h.viewless { // So each network view's first is named.
			h.space, h.viewless = r.infobloxSpace(view), false
		}
		if kind == "ptrrecord" && addresses == "" {
			addresses = infobloxReversed(r.cell("fqdn"))
		}
	}
	h.name = oneLine(h.name)
	r.readClient(&h)
	before := len(r.Problems)
	found := r.addressList("the address", addresses)
	switch {
	case len(found) > 0 || len(r.Problems) > before:
	case kind == "hostrecord" || kind == "ptrrecord":
		r.passOver("rows passed over, since they have no address")
	default:
		r.problem("the row has no address: fill it in, or remove the row")
	}
	for i, addr := range found {
		one := h
		if one.addr = addr; i > 0 {
			one.client = nil
		}
		r.infoblox.holders = append(r.infoblox.holders, &one)
		if routers := r.cell("routers"); routers != "" && i == 0 {
			r.scopes.routers = append(r.scopes.routers, scopeRouter{r.at, h.space, addr, routers})
		}
	}
}

// infobloxReversed returns the IPv4 address of a name in a reverse zone, or "".
func infobloxReversed(name string) string {
	rest, reversed := strings.CutSuffix(strings.ToLower(strings.TrimSuffix(name, ".")), ".in-addr.arpa")
	octets := strings.Split(rest, ".")
	if slices.Reverse(octets); !reversed || len(octets) != 4 {
		return ""
	}
	return strings.Join(octets, ".")
}

// readClient finds whom DHCP gives the address to. What allot-dhcp cannot match, or must not, becomes a label.
func (r infobloxRow) readClient(h *infobloxHolder) {
	switch option := fold(r.cell("matchoption")); option {
	case "", "macaddress", "mac", "duid":
		if text := r.cell("macaddress"); text != "" && strings.Trim(text, "0:-") != "" {
			mac, err := normalizeMAC(text)
			r.check("mac_address", err)
			h.client = clientOctets(mac)
		} else {
			h.client = clientOctets(r.cell("duid", "ipv6duid"))
		}
	case "clientid", "clientidentifier":
		text := r.cell("dhcpclientidentifier")
		if h.client = clientOctets(text); h.client == nil {
			h.client = []byte(text)
		}
		if r.flag("prependzero") {
			h.client = append([]byte{0}, h.client...)
		}
	case "circuitid", "remoteid":
		h.labels[strings.TrimSuffix(option, "id")+"-id"], _ = cutAt(oneLine(r.cell(option)), maxLabelValueBytes)
	case "reserved":
	default:
		r.problem("the match_option %s is not known: write MAC_ADDRESS, CLIENT_ID, CIRCUIT_ID, REMOTE_ID, DUID or RESERVED",
			quote(r.cell("matchoption")))
	}
	if r.flag("disabled") {
		if mac := dhcpowner.MAC(uint8(dhcpowner.Ethernet), h.client); mac != "" {
			h.labels["mac"] = mac
		}
		h.client, h.labels["disabled"] = nil, "true"
		r.noteRow("disabled objects, whose addresses are kept, but not served")
	}
}

// placeRecord gives a DNS record the space of the network that it lies in.
func (s *recordSet) placeRecord(h *infobloxHolder) {
	around := s.scopes.around(h.addr)
	switch {
	case len(around) == 0:
		s.Scattered = true
	case s.scopes.find("", h.addr) != nil:
	case len(around) > 1 || len(around[0]) > 1:
		s.problem("%s lies in several network views, and a DNS record names none: add a column network_view", h.addr)
	default:
		for space := range around[0] {
			h.space = space
		}
	}
}

func (s *recordSet) addInfobloxHolders(holders []*infobloxHolder) {
	slices.SortStableFunc(holders, func(a, b *infobloxHolder) int { return cmp.Compare(a.rank, b.rank) })
	var merged []*infobloxHolder
	byAddress := map[Located]*infobloxHolder{}
	for _, h := range holders {
		if s.at = h.at; h.viewless {
			s.placeRecord(h)
		}
		key := Located{h.space, netip.PrefixFrom(h.addr, h.addr.BitLen())}
		if first := byAddress[key]; first != nil {
			s.mergeHolder(first, h)
		} else {
			h.labels = maps.Clone(h.labels)
			byAddress[key], merged = h, append(merged, h)
		}
	}
	owners := map[identity]string{}
	for _, h := range merged {
		if s.at = h.at; infobloxRanks[h.rank] == "fixedaddress" {
			r := &allotv1.Reservation{Space: h.space, Hostname: h.name, Description: h.description, Labels: h.labels}
			s.reserveForClient(r, h.addr, h.client)
			s.addReservation(r, h.addr)
			continue
		}
		a := &allotv1.Allocation{Space: h.space, Hostname: h.name, Description: h.description, Labels: h.labels}
		if mac := dhcpowner.MAC(uint8(dhcpowner.Ethernet), h.client); mac != "" {
			// On a network a MAC belongs to one holder.
			id := identity{space: h.space, name: mac}
			if c := s.scopes.find(h.space, h.addr); c != nil && c.subnet.GetNetwork() == "" {
				id.prefix = c.prefix
			}
			if owner, taken := owners[id]; taken && owner != h.name {
				a.Labels["mac"] = mac
			} else {
				a.Mac, owners[id] = mac, h.name
			}
		}
		s.addAllocation(a, h.addr)
	}
}

func (s *recordSet) mergeHolder(first, other *infobloxHolder) {
	if len(first.client) == 0 && first.labels["disabled"] == "" && first.rank > 0 {
		first.client = other.client
	}
	first.name, first.description = cmp.Or(first.name, other.name), cmp.Or(first.description, other.description)
	for key, value := range other.labels {
		if key != "disabled" {
			first.labels[key] = cmp.Or(first.labels[key], value)
		}
	}
	if aliases := strings.Fields(first.labels["aliases"]); other.name != "" && !strings.EqualFold(other.name, first.name) &&
		!slices.Contains(aliases, other.name) {
		if all := strings.Join(append(aliases, other.name), " "); len(all) <= maxLabelValueBytes {
			first.labels["aliases"] = all
		}
		s.noteRow(`further names of an address, which the label "aliases" keeps up to 1 KiB`)
	}
}

// infobloxList is "Export visible data" of a network's addresses. It calls the network's own used, and those of a reserved range unused.
var infobloxList = &tableSource{
	titles: [][]string{{"ipaddress", "status", "type", "usage", "leasestate"}, {"ipaddress", "status", "type", "usage", "discovernow"}},
	alone:  [][]string{{"ipaddress", "status", "type", "usage"}},
	known:  strings.Fields("ipaddress name macaddress status type usage leasestate comment site"),
	read: func(s *recordSet, cell func(...string) string) {
		addr, err := alloc.ParseAddr(cell("ipaddress"))
		if s.check("IP Address", err); err != nil {
			return
		}
		kind, free := fold(cell("type")), slices.Contains(freeWords, fold(cell("status")))
		name, _, _ := strings.Cut(oneLine(cell("name")), ",")
		client, description := clientOctets(cell("macaddress")), fitDescription(cell("comment"))
		var labels map[string]string
		if site := cell("site"); site != "" {
			labels = map[string]string{"site": oneLine(site)}
		}
		switch {
		case slices.Contains([]string{"network", "ipv4network", "ipv6network", "broadcast"}, kind):
			s.passOver("the addresses of a network itself passed over")
		case free && strings.Contains(kind, "range") || kind == "reservedrange" || kind == "dhcprange":
			s.withholdSpan("", cell("type"), alloc.Range{First: addr, Last: addr})
			s.noteRow("addresses of ranges, which became reserved ranges")
		case free:
			s.passOver("rows passed over, since their status says that they are free")
		case strings.Contains(kind, "fixed") || strings.Contains(kind, "reservation"):
			r := &allotv1.Reservation{Hostname: name, Description: description, Labels: labels}
			s.reserveForClient(r, addr, client)
			s.addReservation(r, addr)
		default:
			if strings.Contains(kind, "lease") {
				s.noteRow("leases that are held for good, since the list does not say when they end")
			}
			mac := dhcpowner.MAC(uint8(dhcpowner.Ethernet), client)
			s.addAllocation(&allotv1.Allocation{Hostname: name, Mac: mac, Description: description, Labels: labels}, addr)
		}
	},
}
