package importfile

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// column is a field of a record, as a sheet has it. Reading and writing share this table.
type column struct {
	title string
	// field is in the resource, its options or the record. otherwise is tried next.
	field, otherwise protoreflect.Name
	// aliases are further titles, folded and parted by spaces.
	aliases string
	// spell checks a text, or an item of a list, and returns its canonical form.
	spell func(string) (string, error)
	// own columns have titles that mean other things in other people's sheets, so they
	// count only beside a Kind column.
	own bool
}

var (
	spaceColumn  = &column{title: "Space", field: "space", aliases: "addressspace"}
	labelsColumn = &column{title: "Labels", field: "labels"}

	nameColumn    = &column{title: "Name", field: "name", aliases: "subnetname networkname"}
	cidrColumn    = &column{title: "CIDR", field: "cidr", otherwise: "cidrs"}
	networkColumn = &column{title: "Network", field: "network"}

	addressColumn  = &column{title: "Address", field: "address"}
	subnetColumn   = &column{title: "Subnet", field: "subnet"}
	ownerColumn    = &column{title: "Owner", field: "owner", aliases: "holder"}
	hostnameColumn = &column{title: "Hostname", field: "hostname", aliases: "dnsname fqdn"}
	expiryColumn   = &column{title: "Expire time", field: "expire_time", aliases: "leaseexpires leaseexpiry leaseend"}
	ttlColumn      = &column{title: "TTL", field: "ttl", own: true}
)

var subnetColumns = []*column{
	spaceColumn, nameColumn, cidrColumn,
	{title: "Parent", field: "parent", otherwise: "block", own: true},
	{title: "Gateway", field: "gateway", aliases: "gw defaultgateway defaultgw gatewayip gatewayaddress", spell: spellGateway},
	networkColumn, labelsColumn,
	{title: "Ranges", field: "ranges", aliases: "dhcprange dhcppool allocationpools", spell: spellRange},
	{title: "Exclude", field: "exclude", aliases: "excluded exclusions", spell: spellRange},
	{title: "Strategy", field: "strategy", spell: func(text string) (string, error) { return strings.ToLower(text), nil }},
	{title: "Policy", field: "policy", own: true},
	{title: "Priority", field: "priority", own: true},
	{title: "Host selector", field: "host_selector"},
	{title: "Draining", field: "draining"},
	{title: "Use first and last", field: "use_first_and_last"},
	{title: "Cooldown", field: "cooldown"},
	{title: "DNS servers", field: "dns_servers", aliases: "dnsserver nameservers", spell: spellAddress},
	{title: "Search domains", field: "search_domains", aliases: "searchdomain"},
	{title: "NTP servers", field: "ntp_servers", aliases: "ntpserver", spell: spellAddress},
	{title: "MTU", field: "mtu"},
	{title: "Routes", field: "routes"},
	{title: "Boot server", field: "boot_server"},
	{title: "Boot file", field: "boot_file"},
	{title: "DHCP dynamic", field: "dhcp_dynamic"},
	{title: "DHCP lease time", field: "dhcp_lease_time"},
	{title: "Min prefix length", field: "min_prefix_length"},
	{title: "Default prefix length", field: "default_prefix_length"},
	{title: "Max prefix length", field: "max_prefix_length"},
	{title: "Tenant quota", field: "tenant_quota"},
	{title: "Assigned to", field: "assigned_to", own: true},
	{title: "Shared", field: "shared", own: true},
	{title: "Driver", field: "driver", own: true},
	{title: "Delegated to", field: "delegated_to", own: true},
	{title: "Delegation key", field: "delegation_key", own: true},
}

var addressColumns = []*column{
	spaceColumn, addressColumn, subnetColumn, ownerColumn,
	{title: "Interface", field: "interface", aliases: "iface nic"},
	{title: "MAC", field: "mac", aliases: "macaddress macaddr hwaddr hwaddress hardwareaddress physicaladdress ethernetaddress", spell: spellMAC},
	hostnameColumn, labelsColumn, expiryColumn, ttlColumn,
	{title: "Host", field: "host", own: true},
	{title: "Floating", field: "floating"},
	{title: "Fixed address", field: "fixed_address", spell: spellAddress, own: true},
	{title: "Fixed space", field: "fixed_space", own: true},
	{title: "Allow gateway", field: "allow_gateway"},
}

// Folded titles with a part of their own, each list in order of preference.
var (
	addressTitles = strings.Fields("ipaddress ip ipaddr ipv4address ipv4 ipv6address ipv6 ipadresse adresseip hostaddress hostip address ipaddresses")
	prefixTitles  = strings.Fields("cidr prefix subnet network networkaddress subnetaddress subnetcidr networkcidr cidrblock cidrs " +
		"ipprefix ipsubnet ipnetwork ipv4subnet ipv6subnet ipv4prefix ipv6prefix networkid netblock")
	maskTitles   = strings.Fields("mask netmask subnetmask networkmask prefixlength prefixlen masklength maskbits bits length")
	statusTitles = strings.Fields("status state ipstate")
	deviceTitles = strings.Fields("device virtualmachine vm devicename")
)

var subnetsByTitle, addressesByTitle = byTitle(subnetColumns), byTitle(addressColumns)

func byTitle(columns []*column) map[string]*column {
	index := map[string]*column{}
	for _, c := range columns {
		for _, title := range append(strings.Fields(c.aliases), fold(c.title)) {
			index[title] = c
		}
	}
	return index
}

// fold reduces a title to its letters and digits, in lower case.
func fold(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}

// resourceOf returns a record's resource, and its kind as the Kind column spells it.
func resourceOf(record *allotv1.Record) (protoreflect.Message, string) {
	m := record.ProtoReflect()
	field := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind"))
	if field == nil {
		return nil, ""
	}
	return m.Get(field).Message(), string(field.Name())
}

// locate finds the column's field, which is nil if this kind has none. With create, the
// message can be written to.
func (c *column) locate(record *allotv1.Record, resource protoreflect.Message, create bool) (protoreflect.Message, protoreflect.FieldDescriptor) {
	// These come first: an allocation has a ttl too, but that is only the input of an update.
	if c == ttlColumn && record.GetAllocation() != nil || c.field == "delegation_key" && record.GetSubnet() != nil {
		return record.ProtoReflect(), record.ProtoReflect().Descriptor().Fields().ByName(c.field)
	}
	fields := resource.Descriptor().Fields()
	for _, name := range []protoreflect.Name{c.field, c.otherwise} {
		if field := fields.ByName(name); field != nil {
			return resource, field
		}
	}
	if record.GetSubnet() == nil {
		return nil, nil
	}
	options := fields.ByName("options")
	field := options.Message().Fields().ByName(c.field)
	if create && field != nil {
		return resource.Mutable(options).Message(), field
	}
	return resource.Get(options).Message(), field
}
