package importfile

import (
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

// isRange reports whether an address's cell is a range.
func (r *row) isRange() bool {
	if text := r.cell(r.h.key); strings.Contains(text, "-") {
		_, err := alloc.ParseRange(text)
		return err == nil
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
	tellingOfSubnet  = regexp.MustCompile(`exclu|reserv|gateway|^gw|donotuse|dhcp(range|pool|scope|start|end|from|to)|(static|ip)(range|pool)`)
	tellingOfAddress = regexp.MustCompile(`lease.*(expir|end|until)`)
)

// checkUnknown takes a cell of a column that is none of ours.
func (r *row) checkUnknown(i int, text string) {
	h := r.h
	if len(addressesIn(text)) > 0 {
		r.unknown = append(r.unknown, i)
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
		mapping(m.Column, "gateway") + " or =exclude, or keep it as text with --map " + mapping(m.Column, asLabel)
}
