package importfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file reads what a row says of its use. A cell that could change which addresses are free is understood, or is a problem.

// Folded words.
var (
	freeWords      = strings.Fields("free available unused unassigned notinuse notused spare vacant unallocated")
	noAddressWords = strings.Fields("dhcp dhcpv6 slaac dynamic auto automatic tbd tba tbc none unknown viadhcp")
	containerWords = strings.Fields("container aggregate supernet summary")
	activeWords    = strings.Fields("active inuse used assigned allocated production prod live enabled up online ok deployed current " +
		"operational existing done yes true static dhcp")
	withheldWords = strings.Fields("reserved planned planning pending proposed future staged hold onhold donotuse blocked full")
	retiredWords  = strings.Fields("deprecated retired decommissioned decommissioning obsolete legacy inactive disabled down offline " +
		"deleted migrating old")
)

func isYes(text string) bool {
	yes, _ := parseBool(text)
	return yes || text == "✓" || text == "✔"
}

func isNo(text string) bool {
	yes, err := parseBool(text)
	return err == nil && !yes
}

func (r *row) hasNoAddress() bool {
	text := r.cell(r.h.key)
	return text == "" || text[0] > '9' && slices.Contains(noAddressWords, fold(text)) || text[0] < '0' && fold(text) == "" ||
		text[0] == '(' && slices.Contains(noAddressWords, fold(text))
}

// shortAddress is one of which only the last number is written, as in ".254" and "10.0.0.100-200".
var shortAddress = regexp.MustCompile(`(^\.|[\s,;]\.|[-–]\s*\.?)(\d{1,3})($|[\s,;]|\s*[-–])`)

// spellOut completes short addresses from the address before them, or else from the row's subnet if that is a /24 or less.
func (r *row) spellOut(text string) string {
	for range 2 { // The ends of a range share their dash.
		text = shortAddress.ReplaceAllStringFunc(text, func(short string) string {
			var base netip.Addr
			if before := addressesIn(text[:strings.Index(text, short)]); len(before) > 0 {
				base = before[len(before)-1]
			} else if prefix, err := parsePrefix(r.cell(r.h.key), r.cell(r.h.mask)); err == nil && prefix.Bits() >= 24 {
				base = prefix.Addr()
			}
			if !base.Is4() {
				return short
			}
			parts, octets := shortAddress.FindStringSubmatch(short), base.As4()
			return fmt.Sprintf("%s%d.%d.%d.%s%s", strings.TrimSuffix(parts[1], "."), octets[0], octets[1], octets[2], parts[2], parts[3])
		})
	}
	return text
}

// addressRange reads an address's cell as "a-b", however that is spelled.
func (r *row) addressRange() (alloc.Range, bool) {
	text := r.cell(r.h.key)
	if !strings.ContainsAny(text, "-–") {
		return alloc.Range{}, false
	}
	span, err := alloc.ParseRange(strings.Join(strings.Fields(strings.ReplaceAll(r.spellOut(text), "–", "-")), ""))
	return span, err == nil
}

func (r *row) isRange() bool {
	_, ok := r.addressRange()
	return ok
}

// namesAUser reports whether a row has a machine, or a subnet a name.
func (r *row) namesAUser() bool {
	for i, u := range r.h.uses {
		naming := slices.Contains(r.h.devices, i) ||
			u.column != nil && (u.column.field == "hostname" || u.column.field == "mac" || u.column.field == "name")
		if text := fold(r.cell(i)); naming && text != "" && !slices.ContainsFunc(freeWords, func(free string) bool {
			return strings.HasPrefix(text, free)
		}) {
			return true
		}
	}
	return false
}

// saysFree goes by a column of yes and no only if the row names no machine.
func (r *row) saysFree(status string) bool {
	if slices.Contains(freeWords, fold(status)) {
		return true
	}
	return r.h.flagsUse && (isYes(r.under("free", "available")) || isNo(r.under("inuse", "used", "allocated", "taken"))) &&
		r.under("owner")+r.under("hostname")+r.under("name")+r.under("mac")+r.under("macaddress") == ""
}

// isContainer knows NetBox's aggregates by their registry and their lack of a status.
func (r *row) isContainer(status string) bool {
	return slices.Contains(containerWords, fold(status)) || slices.Contains(containerWords, fold(r.under("type"))) ||
		r.h.status == none && r.h.has("rir") && !r.h.has("type")
}

// readUse follows a subnet's status, and the marks of NetBox and Nautobot.
func (r *row) readUse(subnet *allotv1.Subnet) (hint LoosePrefix) {
	switch status := fold(r.cell(r.h.status)); {
	case status == "" || slices.Contains(activeWords, status):
	case slices.Contains(withheldWords, status):
		hint.Withheld = true
	case slices.Contains(retiredWords, status):
		subnet.Draining = true
		r.noteRow("subnets that drain, since their status says that they are on the way out")
	case r.h.folded[r.h.status] != "state" || r.h.mapped[r.h.status]: // A state may be one of a country.
		r.problem("column %s: whether a subnet that is %s gives out addresses is not known: write active, reserved, deprecated or "+
			"container, or add --map %s to take all as active", quote(r.h.titles[r.h.status]), quote(r.cell(r.h.status)),
			mapping(r.h.titles[r.h.status], asLabel))
	}
	if isYes(r.under("markutilized")) {
		hint.Withheld = true
	}
	kind := fold(r.under("type"))
	if isYes(r.under("ispool")) || r.h.netBox && isYes(r.under("pool")) || r.h.nautobot && kind == "pool" {
		if subnet.UseFirstAndLast = true; subnet.GetGateway() == "" {
			subnet.Gateway = "none"
		}
		r.noteRow("pools, all of whose addresses are usable")
	}
	hint.Holds = r.h.nautobot && kind == "network"
	hint.VLAN = r.readVLAN()
	return hint
}

// Titles that say something of what is free, in a sheet of subnets and in one of addresses.
var (
	tellingOfSubnet = regexp.MustCompile(`exclu|reserv|gateway|^gw|donotuse|` +
		`dhcp(range|pool|scope|start|end|from|to)|(static|ip)(range|pool)`)
	// These do if their cells have lastOctets.
	tellingInShort   = regexp.MustCompile(`^(router|dhcp$|static|range|pool|vrrp|hsrp)`)
	lastOctets       = regexp.MustCompile(`^\.?\d{1,3}(\s*[-–]\s*\.?\d{1,3})?$`)
	tellingOfAddress = regexp.MustCompile(`lease.*(expir|end|until)`)
)

// checkUnknown takes a cell of a column that is none of ours.
func (r *row) checkUnknown(i int, text string) {
	h := r.h
	if len(addressesIn(text)) > 0 {
		r.unknown = append(r.unknown, i)
	}
	if !h.addresses && lastOctets.MatchString(text) && text != "0" && text != "1" && tellingInShort.MatchString(cellAt(h.folded, i)) {
		r.problem("column %s is not known, and %s may be a part of an address: say what it is, as with --map %s or =ranges, or keep it as "+
			"text with --map %s", quote(h.titles[i]), quote(text), mapping(h.titles[i], "gateway"), mapping(h.titles[i], asLabel))
		return
	}
	if i >= len(h.uses) || !h.uses[i].telling || isNo(text) || !strings.ContainsAny(text, "0123456789") && !isYes(text) ||
		len(addressesIn(text)) > 0 && !strings.ContainsAny(text, "-–") {
		return
	}
	h.uses[i].telling = false // Once is enough.
	ours := map[bool]string{true: "expires", false: "exclude"}[h.addresses]
	r.problem("column %s is not known, and %s may change which addresses are free: say what it is, as with --map %s, or keep it as text "+
		"with --map %s", quote(h.titles[i]), quote(text), mapping(h.titles[i], ours), mapping(h.titles[i], asLabel))
}

// mapping spells the value of --map for a shell.
func mapping(title, meaning string) string {
	return "'" + strings.ReplaceAll(oneLine(title[:min(len(title), 80)]), "'", "") + "=" + meaning + "'"
}

// Question says how to settle an address that a cell names, and that would be free.
func (m Mention) Question(address string) string {
	if m.Column == "" {
		return address + " stands outside the columns that were read, and would be free: give it a row of its own, or remove it"
	}
	return "column " + quote(m.Column) + " is not known, and its " + address + " would be free: say what the column is, as with --map " +
		mapping(m.Column, "exclude") + ", =gateway or =address, or keep it as text with --map " + mapping(m.Column, asLabel)
}
