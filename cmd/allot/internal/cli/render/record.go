package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// lineOrder has, for each message that needs it, the fields whose lines come first and, after "...", those that come last.
// All others stand between, in the schema's order.
var lineOrder = map[protoreflect.Name]string{
	"Allocation": "address leaving replaced_by replaces owner interface members mac hostname host labels inherited_labels " +
		"expire_time handover floating attached allow_gateway subnet network cidr gateway options",
	"Block":       "name cidrs parent driver",
	"Claim":       "owner interface network state host allocations expire_time ... labels",
	"Driver":      "name urls client remote_tenant remote_space has_token",
	"Region":      "name blocks cidrs urls",
	"Reservation": "... labels inherited_labels",
	"Subnet":      "name cidr block driver delegated_to gateway ranges exclude policy strategy cooldown network",
	"Tenant":      "... labels revision changed_by create_time addresses public_addresses resting_addresses state_bytes",
}

// lastLines end every record.
const lastLines = " tenant space assigned_to shared labels inherited_labels revision changed_by create_time"

// shownWhenZero are the fields whose zero does not mean "not set".
var shownWhenZero = strings.Fields(`revision has_token history_max_count
	addresses public_addresses resting_addresses state_bytes held pending releasing refused`)

// captions has the fields, and the words in fields, that are not shown as they are spelt.
var captions = map[string]string{
	"create_time": "Created", "expire_time": "Expires", "allocations": "Addresses", "dhcp_dynamic": "Dynamic DHCP",
	"has_token": "Token", "inherited_labels": "Inherited", "ca": "Own CA", "cluster_id": "Joined cluster", "contact_time": "Last contact",
	"report_time": "Time",
	"cidr":        "CIDR", "cidrs": "CIDRs", "dhcp": "DHCP", "dns": "DNS", "mac": "MAC", "mib": "MiB", "mtu": "MTU", "ntp": "NTP",
	"urls": "URLs",
	"vlan": "VLAN", "vni": "VNI",
}

// linePrefixes go before the captions of a message within a record, where those could be taken for another's.
var linePrefixes = map[string]string{"ipv4_growth": "IPv4", "ipv6_growth": "IPv6", "reported": "Reported"}

// uncapitalized leaves an abbreviation alone.
func uncapitalized(caption string) string {
	if unicode.IsUpper(rune(caption[1])) {
		return caption
	}
	return strings.ToLower(caption[:1]) + caption[1:]
}

// RecordField returns the field of a response that has its record: the one after the header.
func RecordField(response proto.Message) protoreflect.FieldDescriptor {
	return response.ProtoReflect().Descriptor().Fields().ByNumber(2)
}

// Records returns what a response is about: the records in its field after the header, or the one of several kinds that it has.
func Records(response proto.Message) (records []proto.Message) {
	message, f := response.ProtoReflect(), RecordField(response)
	if oneof := f.ContainingOneof(); oneof != nil {
		f = message.WhichOneof(oneof)
	}
	switch {
	case f == nil || f.Message() == nil || f.IsMap() || !message.Has(f):
	case f.IsList():
		for i, list := 0, message.Get(f).List(); i < list.Len(); i++ {
			records = append(records, list.Get(i).Message().Interface())
		}
	default:
		records = append(records, message.Get(f).Message().Interface())
	}
	return records
}

// Record shows the record in a response, a line for each field that has a value, and then its usage if the response has that.
func Record[Response proto.Message](response Response) Table {
	message := response.ProtoReflect()
	record := message.Get(RecordField(response)).Message()
	pairs := fieldLines(record, derived(record.Interface(), response))
	if usage := message.Descriptor().Fields().ByName("usage"); usage != nil && message.Has(usage) {
		pairs = append(pairs, fieldLines(message.Get(usage).Message(), derived(message.Get(usage).Message().Interface(), response))...)
	}
	return Properties(pairs...)
}

// derived returns the values that are shown in place of a record's own. An empty one hides its field.
func derived(record, response proto.Message) map[string]any {
	switch r := record.(type) {
	case *allotv1.Subnet, *allotv1.Block:
		return map[string]any{"prefix_length": ""}
	case *allotv1.BlockUsage:
		total := r.GetTotal()
		return map[string]any{
			"total": BlockCount(total, total), "carved": BlockCount(r.GetCarved(), total), "free": BlockCount(r.GetFree(), total),
		}
	case *allotv1.Driver:
		return map[string]any{"token": "", "ca": IfSet(r.GetCa() != "")}
	case *allotv1.Region:
		return map[string]any{"rooms": "", "ca": IfSet(r.GetCa() != "")}
	case *allotv1.Claim:
		return map[string]any{"allocations": Addresses(r.GetAllocations())}
	case *allotv1.Allocation:
		var attached []string
		lookup, _ := response.(*allotv1.LookupResponse)
		for _, f := range lookup.GetFloating() {
			attached = append(attached, inSpace(f.GetAddress(), f.GetSpace(), r.GetSpace()))
		}
		return map[string]any{
			"handover": r.GetHandover().GetEndTime(), "floating": Attachment(r), "attached": attached,
			"fixed_address": "", "fixed_space": "", "more_targets": "", "ttl": "",
		}
	}
	return nil
}

// fieldLines returns captions and values for [Properties]. A message within message adds its own lines.
func fieldLines(message protoreflect.Message, derived map[string]any) (pairs []any) {
	for _, name := range orderedFields(message.Descriptor()) {
		f := message.Descriptor().Fields().ByName(protoreflect.Name(name))
		switch value, isDerived := derived[name]; {
		case isDerived:
			pairs = append(pairs, caption(name), value)
		case f == nil || !message.Has(f) && !slices.Contains(shownWhenZero, name):
		case name == "inherited_labels":
			pairs = append(pairs, caption(name), inheritance(message.Interface().(inheritor)))
		case name == "description":
			pairs = append(pairs, caption(name), paragraph(message.Get(f).String()))
		case f.Message() != nil && f.Cardinality() != protoreflect.Repeated && f.Message().FullName().Parent() != "google.protobuf":
			inner := fieldLines(message.Get(f).Message(), nil)
			for i := 0; i < len(inner) && linePrefixes[name] != ""; i += 2 {
				inner[i] = linePrefixes[name] + " " + uncapitalized(fmt.Sprint(inner[i]))
			}
			pairs = append(pairs, inner...)
		default:
			pairs = append(pairs, caption(name), cellValue(f, message.Get(f)))
		}
	}
	return pairs
}

// inheritance has a line for each inherited label.
func inheritance(record inheritor) paragraph {
	var lines []string
	for key, label := range record.GetInheritedLabels() {
		lines = append(lines, Cell(key+"="+label.GetValue())+" (from "+label.GetKind()+" "+Cell(label.GetName())+")")
	}
	slices.Sort(lines)
	return paragraph(strings.Join(lines, "\n"))
}

func orderedFields(message protoreflect.MessageDescriptor) []string {
	first, last, _ := strings.Cut(lineOrder[message.Name()], "...")
	names, tail := strings.Fields(first), strings.Fields(last+lastLines)
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for i := range message.Fields().Len() {
		if name := string(message.Fields().Get(i).Name()); !slices.Contains(tail, name) {
			add(name)
		}
	}
	for _, name := range tail {
		add(name)
	}
	return names
}

func caption(field string) string {
	if whole := captions[field]; whole != "" {
		return whole
	}
	words := strings.Split(field, "_")
	for i, word := range words {
		words[i] = cmp.Or(captions[word], word)
	}
	text := strings.Join(words, " ")
	return strings.ToUpper(text[:1]) + text[1:]
}

// cellValue converts a field's value to a type that [Cell] knows.
func cellValue(f protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch value := value.Interface().(type) {
	case protoreflect.Map:
		entries := map[string]string{}
		for key, entry := range value.Range {
			entries[key.String()] = entry.String()
		}
		return entries
	case protoreflect.List:
		var items []string
		for i := range value.Len() {
			items = append(items, Cell(cellValue(f, value.Get(i))))
		}
		return items
	case protoreflect.Message:
		return value.Interface()
	case protoreflect.EnumNumber:
		return Spell(f.Enum(), value)
	default:
		return value
	}
}

func Addresses(allocations []*allotv1.Allocation) (all []string) {
	for _, allocation := range allocations {
		all = append(all, allocation.GetAddress())
	}
	return all
}

// Attachment says where a floating address points, and is "" for any other.
func Attachment(a *allotv1.Allocation) string {
	switch {
	case !a.GetFloating():
		return ""
	case a.GetFixedAddress() == "":
		return "detached"
	}
	text := inSpace(a.GetFixedAddress(), a.GetFixedSpace(), a.GetSpace())
	for _, target := range a.GetMoreTargets() {
		text += "," + inSpace(target.GetAddress(), target.GetSpace(), a.GetSpace())
	}
	return text
}

// Member spells one as its flag takes it.
func Member(m *allotv1.Sharer) string {
	if m.GetInterface() == "" && !strings.Contains(m.GetOwner(), "=") {
		return m.GetOwner()
	}
	return m.GetOwner() + "=" + m.GetInterface()
}

// Members lists those who share an address.
func Members(a *allotv1.Allocation) string {
	var all []string
	for _, m := range a.GetMembers() {
		all = append(all, Member(m))
	}
	return strings.Join(all, ",")
}

// inSpace names an address's space if it is not the one at hand.
func inSpace(address, space, here string) string {
	if space == here {
		return address
	}
	return address + "@" + space
}
