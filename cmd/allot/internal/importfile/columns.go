package importfile

import (
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// column is a field of a record, as a sheet has it. Reading and writing share these.
type column struct {
	title string
	// field is in the resource, its options, its growth rule or the record.
	field protoreflect.Name
	// multiline keeps the line breaks of a cell in someone else's sheet.
	multiline bool
}

// The titles are in the order of an export, and each names its field. A field that is not listed gets
// a column after these, so a new one needs no edit here unless it belongs in one of the lists below.
var (
	subnetColumns = newColumns("Space, Name, CIDR, Parent, Gateway, Network, Labels, Ranges, Exclude, Strategy, Policy, Priority, "+
		"Host selector, Draining, Use first and last, Cooldown, DNS servers, Search domains, NTP servers, MTU, Routes, Boot server, "+
		"Boot file, DHCP dynamic, DHCP lease time, Min prefix length, Default prefix length, Max prefix length, Tenant quota, "+
		"Assigned to, Shared, Driver, Delegated to, Delegation key", &allotv1.Subnet{}, &allotv1.SubnetOptions{}, &allotv1.Block{},
		&allotv1.BlockGrowth{}).followedBy("Gateway assumed, Last chosen")
	addressColumns = newColumns("Space, Address, Subnet, Owner, Interface, MAC, Hostname, Labels, Expire time, TTL, Host, Floating, "+
		"Fixed address, Fixed space, Allow gateway", &allotv1.Allocation{}, &allotv1.Reservation{}).
		followedBy("Quarantine end time, In use end time")

	// columnlessFields get no column unless a title lists them: a server derives them, or they share another's.
	columnlessFields = strings.Fields("revision create_time changed_by tenant prefix_length cidr gateway network handover " +
		"options cidrs block inherited_labels growth reported gateway_assumed")
	// sharedColumns has the field that stands in for a column's own in the sheet's other kind.
	sharedColumns = map[protoreflect.Name]protoreflect.Name{"cidr": "cidrs", "parent": "block"}
	// exportOnlyFields have titles that mean other things in other people's sheets, so they count only beside a Kind column.
	exportOnlyFields = strings.Fields("parent policy priority assigned_to shared driver delegated_to delegation_key ttl host " +
		"vlan vlan_pool vni vni_pool fixed_address fixed_space members more_targets last_chosen quarantine_end_time in_use_end_time " +
		"gateway_assumed grown grown_cidrs grow_from grow_by keep_free grow_max shrink_after")
)

// aliases are further titles, folded. "Expiry date" and "Valid until" are none, since they are as often a warranty's.
var aliases = map[protoreflect.Name]string{
	"space":          "addressspace",
	"name":           "subnetname networkname",
	"gateway":        "gw defaultgateway defaultgw gatewayip gatewayaddress",
	"ranges":         "dhcprange dhcpranges dhcppool allocationpools",
	"exclude":        "excluded exclusion exclusions excludedaddresses excludedips",
	"dns_servers":    "dnsserver nameservers",
	"search_domains": "searchdomain",
	"ntp_servers":    "ntpserver",
	"owner":          "holder",
	"interface":      "iface nic",
	"mac":            "macaddress macaddr hwaddr hwaddress hardwareaddress physicaladdress ethernetaddress",
	"hostname":       "dnsname fqdn",
	"expire_time": "expires expiry expire expiration expiresat expireson expirytime expirationtime " +
		"leaseexpires leaseexpiry leaseexpiration leaseexpirytime leaseend leaseends",
}

type columnList []*column

func (l columnList) followedBy(titles string) []*column { return append(l, newColumns(titles)...) }

func newColumns(titles string, messages ...proto.Message) (columns columnList) {
	for title := range strings.SplitSeq(titles, ", ") {
		columns = append(columns, &column{title: title, field: protoreflect.Name(strings.ToLower(strings.ReplaceAll(title, " ", "_")))})
	}
	for _, message := range messages {
		fields := message.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			name := string(fields.Get(i).Name())
			if !slices.Contains(columnlessFields, name) &&
				!slices.ContainsFunc(columns, func(c *column) bool { return string(c.field) == name }) {
				title := strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
				columns = append(columns, &column{title: title, field: fields.Get(i).Name(), multiline: true})
			}
		}
	}
	return columns
}

// Folded titles with a part of their own, each list in order of preference.
var (
	addressTitles = strings.Fields("ipaddress ip ipaddr ipv4address ipv4 ipv6address ipv6 ipadresse adresseip hostaddress " +
		"hostip address ipaddresses")
	prefixTitles = strings.Fields("cidr prefix subnet network networkaddress subnetaddress subnetcidr networkcidr cidrblock cidrs " +
		"ipprefix ipsubnet ipnetwork ipv4subnet ipv6subnet ipv4prefix ipv6prefix networkid netblock")
	maskTitles   = strings.Fields("mask netmask subnetmask networkmask prefixlength prefixlen masklength maskbits bits length")
	statusTitles = strings.Fields("status state ipstate")
	deviceTitles = strings.Fields("device virtualmachine vm devicename")
)

var subnetsByTitle, addressesByTitle = byTitle(subnetColumns), byTitle(addressColumns)

func byTitle(columns []*column) map[string]*column {
	index := map[string]*column{}
	for _, c := range columns {
		for _, title := range append(strings.Fields(aliases[c.field]), fold(c.title)) {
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
	if a := record.GetAllocation(); a != nil {
		return a.ProtoReflect(), "allocation"
	}
	m := record.ProtoReflect()
	field := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind"))
	if field == nil {
		return nil, ""
	}
	return m.Get(field).Message(), string(field.Name())
}

// locate finds the column's field, which is nil if this kind has none. With create, the
// message can be written to.
func (c *column) locate(
	record *allotv1.Record, resource protoreflect.Message, create bool,
) (protoreflect.Message, protoreflect.FieldDescriptor) {
	// These come first: an allocation has a ttl too, but that is only the input of an update.
	if c.field == "ttl" && record.GetAllocation() != nil ||
		record.GetSubnet() != nil && (c.field == "delegation_key" || c.field == "last_chosen") ||
		record.GetCooldown() != nil && (c.field == "quarantine_end_time" || c.field == "in_use_end_time") {
		return record.ProtoReflect(), record.ProtoReflect().Descriptor().Fields().ByName(c.field)
	}
	fields := resource.Descriptor().Fields()
	for _, name := range []protoreflect.Name{c.field, sharedColumns[c.field]} {
		if field := fields.ByName(name); field != nil {
			return resource, field
		}
	}
	var group protoreflect.FieldDescriptor
	switch {
	case record.GetSubnet() != nil:
		group = fields.ByName("options")
	case record.GetBlock() != nil:
		group = fields.ByName("growth")
	default:
		return nil, nil
	}
	field := group.Message().Fields().ByName(c.field)
	if create && field != nil {
		return resource.Mutable(group).Message(), field
	}
	return resource.Get(group).Message(), field
}
