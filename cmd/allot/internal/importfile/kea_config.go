package importfile

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
)

var keaConfigStart = regexp.MustCompile(`^(\s|#.*|//.*|/\*(?s:.*?)\*/)*[{\[](?s:.*?)"Dhcp[46]"\s*:(\s|#.*|//.*|/\*(?s:.*?)\*/)*[{<]`)

// keaConfig reads the configuration of one of Kea's DHCP servers.
type keaConfig struct {
	*dhcpPlan
	// family is "4" or "6".
	family string
}

// readKeaConfig also takes the reply to the command config-get.
func (s *recordSet) readKeaConfig(text string) error {
	path := s.at.File
	s.beginPart(path)
	root, err := s.parseKea(text)
	if err != nil {
		return err
	}
	plan, found := newDHCPPlan(s), false
	for _, reply := range append(root.items, root) {
		for _, family := range []string{"4", "6"} {
			if server := cmp.Or(reply.field("arguments"), reply).field("Dhcp" + family); server != nil {
				found = true
				keaConfig{plan, family}.readServer(server)
			}
		}
	}
	if s.at = (Place{File: path}); !found {
		return errors.New(`it has neither "Dhcp4" nor "Dhcp6"`)
	}
	plan.addRecords()
	s.at = Place{File: path}
	return nil
}

// list refuses a field that is something else, which would otherwise pass for an empty one.
func (c keaConfig) list(v *keaValue, name string) []*keaValue {
	field := v.field(name)
	if field == nil {
		return nil
	}
	if field.fields != nil || field.scalar != "" {
		c.at = field.Place
		c.problem("%s must be a list, in square brackets", quote(name))
	}
	return field.items
}

func (c keaConfig) readServer(server *keaValue) {
	stores := append(c.list(server, "hosts-databases"), server.field("hosts-database"))
	for _, store := range append(stores, c.list(server.field("config-control"), "config-databases")...) {
		if store.text("type") != "" {
			c.at = store.Place
			c.problem("subnets or reservations are kept in a database, which an import cannot read: " +
				"add them to a copy of this file, as config-get and reservation-get-all give them, and remove this entry")
		}
	}
	global := c.scope(server, nil)
	for _, class := range c.list(server, "client-classes") {
		c.at = class.Place
		c.noteRow("classes, whose settings are not carried over")
		c.readOptions(class, newDHCPScope(nil))
		if class.text("name") == "DROP" {
			c.notes.add("clients in the class DROP will be served too", "")
		}
	}
	c.readSubnets(server, global)
	for _, network := range c.list(server, "shared-networks") {
		scope := c.scope(network, global)
		scope.network = c.declareNetwork("", network.text("name"), false)
		c.readSubnets(network, scope)
	}
	c.readReservations(server)
}

var keaConfigUsed = strings.Fields(`subnet4 subnet6 shared-networks subnet pools pool pd-pools reservations option-data option-def name id
	comment user-context client-class client-classes valid-lifetime next-server boot-file-name`)

// scope reads what the server, a shared network, a subnet and a pool may all set, and moves to its place.
func (c keaConfig) scope(v *keaValue, parent *dhcpScope) *dhcpScope {
	scope := newDHCPScope(parent)
	c.readOptions(v, scope)
	for _, name := range slices.Sorted(maps.Keys(v.fields)) {
		c.at = v.fields[name].Place
		setting := map[string]string{"valid-lifetime": "default-lease-time", "next-server": name, "boot-file-name": "filename"}[name]
		if text := v.text(name); setting != "" && text != "" {
			c.set(scope, setting, []string{text})
		} else if !slices.Contains(keaConfigUsed, name) {
			c.notes.add("parameters not used", quote(name))
		}
	}
	classes := strings.Fields(v.text("client-class"))
	if parent != nil { // The server's list defines classes, and any other admits them.
		for _, class := range c.list(v, "client-classes") {
			classes = append(classes, class.scalar)
		}
	}
	if len(classes) > 0 && !slices.Contains(classes, "ALL") && !slices.Contains(classes, "UNKNOWN") {
		scope.keptFor = "class " + strings.Join(classes, ", ")
	}
	c.at = v.Place
	return scope
}

func keaComment(v *keaValue) string {
	context := v.field("user-context")
	return cmp.Or(v.text("comment"), context.text("comment"), context.text("description"), context.text("name"))
}

func (c keaConfig) readSubnets(v *keaValue, around *dhcpScope) {
	for _, subnet := range c.list(v, "subnet"+c.family) {
		scope := c.scope(subnet, around)
		if !c.addDHCPSubnet(strings.TrimSpace(subnet.text("subnet")), keaComment(subnet), scope) {
			continue
		}
		for _, pool := range c.list(subnet, "pools") {
			inner := c.scope(pool, scope)
			c.addPool(strings.Join(strings.Fields(pool.text("pool")), ""), inner)
		}
		for _, pool := range c.list(subnet, "pd-pools") {
			c.at = pool.Place
			c.addDelegatedPrefix(pool.text("prefix") + "/" + pool.text("prefix-len"))
		}
		c.readReservations(subnet)
	}
}

func (c keaConfig) readReservations(v *keaValue) {
	for _, r := range c.list(v, "reservations") {
		c.readOptions(r, newDHCPScope(nil))
		if c.at = r.Place; len(c.list(r, "option-data")) > 0 || r.text("boot-file-name") != "" {
			c.noteRow(hostSettings)
		}
		h := dhcpHost{
			Place: r.Place, hostname: r.text("hostname"), description: keaComment(r), hardwareType: dhcpowner.Ethernet,
			hardware: c.identifier(r, "hw-address"), clientID: c.identifier(r, "client-id"), duid: c.identifier(r, "duid"),
		}
		addrs := strings.Fields(r.text("ip-address"))
		for _, addr := range c.list(r, "ip-addresses") {
			addrs = append(addrs, addr.scalar)
		}
		for _, prefix := range c.list(r, "prefixes") {
			c.addDelegatedPrefix(prefix.scalar)
		}
		h.addrs = slices.DeleteFunc(c.addresses("ip-address", addrs), netip.Addr.IsUnspecified)
		c.hosts = append(c.hosts, h)
	}
}

// identifier reads bytes in hexadecimal, or text in single quotes.
func (c keaConfig) identifier(v *keaValue, name string) []byte {
	text := strings.TrimSpace(v.text(name))
	if len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'' {
		return []byte(text[1 : len(text)-1])
	}
	return c.looseOctets(name, text)
}

// A keaOption is one that is carried over.
type keaOption struct {
	family, code, name, setting string
	// width is the size in bytes of each of its values, or zero for text.
	width int
}

var keaOptions = []keaOption{
	{"4", "3", "routers", "routers", 4},
	{"4", "6", "domain-name-servers", "domain-name-servers", 4},
	{"4", "15", "domain-name", "domain-name", 0},
	{"4", "26", "interface-mtu", "interface-mtu", 2},
	{"4", "33", "static-routes", "static-routes", 4},
	{"4", "42", "ntp-servers", "ntp-servers", 4},
	{"4", "66", "tftp-server-name", "tftp-server-name", 0},
	{"4", "67", "boot-file-name", "bootfile-name", 0},
	{"4", "119", "domain-search", "domain-search", 0},
	{"4", "121", "classless-static-route", "classless-static-route", 1},
	{"4", "121", "rfc3442-classless-static-routes", "classless-static-route", 1},
	{"6", "23", "dns-servers", "dhcp6.name-servers", 16},
	{"6", "24", "domain-search", "dhcp6.domain-search", 0},
	{"6", "31", "sntp-servers", "dhcp6.sntp-servers", 16},
	{"6", "59", "bootfile-url", "dhcp6.bootfile-url", 0},
}

func (c keaConfig) readOptions(v *keaValue, scope *dhcpScope) {
	for _, data := range c.list(v, "option-data") {
		c.at = data.Place
		name, code := strings.TrimSpace(data.text("name")), strings.TrimSpace(data.text("code"))
		i := slices.IndexFunc(keaOptions, func(o keaOption) bool { return o.family == c.family && (o.code == code || o.name == name) })
		switch space := data.text("space"); {
		case i < 0 || space != "" && space != "dhcp"+c.family:
			c.notes.add("options not carried over", quote(cmp.Or(name, code)))
		case data.text("never-send") == "true":
			c.set(scope, keaOptions[i].setting, nil)
		case len(c.list(data, "client-classes")) > 0:
			c.noteRow("options for certain classes, which are not carried over")
			c.set(newDHCPScope(nil), keaOptions[i].setting, c.values(data, keaOptions[i].width))
		default:
			c.set(scope, keaOptions[i].setting, c.values(data, keaOptions[i].width))
		}
	}
}

func (c keaConfig) values(data *keaValue, width int) (words []string) {
	if data.text("csv-format") != "false" {
		for word := range strings.SplitSeq(strings.ReplaceAll(data.text("data"), `\,`, ","), ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, word)
			}
		}
		return words
	}
	octets := c.identifier(data, "data")
	if width == 0 {
		return []string{strings.ToValidUTF8(string(octets), "")}
	}
	for value := range slices.Chunk(octets, width) {
		n := 0
		for _, octet := range value {
			n = n<<8 | int(octet)
		}
		if addr, ok := netip.AddrFromSlice(value); ok {
			words = append(words, addr.String())
		} else {
			words = append(words, strconv.Itoa(n))
		}
	}
	return words
}
