package query

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file says what a query means, and how well a record fits it.

// Fit is how well a record fits a query. The lower, the better.
type Fit uint8

const (
	// FitWhole is all of a text, or the very address, CIDR, MAC, label or number.
	FitWhole Fit = iota
	// FitFirstLabel is a text up to its first dot, as a host's short name is.
	FitFirstLabel
	// FitStart is the start of a text, a place in or around the addresses asked for, or what is inherited.
	FitStart
	// FitPart is any other part of a text.
	FitPart
	noFit
)

// Match is the best way in which a record fits.
type Match struct {
	Fit Fit
	// Field is such as "hostname".
	Field string
	// slack orders the matches of one fit: it is the bytes of a text, or the bits of a prefix, that were not asked for.
	slack int
}

var noMatch = Match{Fit: noFit}

func (m *Match) improve(fit Fit, field string, slack int) {
	if fit < m.Fit || fit == m.Fit && slack < m.slack {
		*m = Match{Fit: fit, Field: field, slack: slack}
	}
}

// terms are all the readings of a query. It is always a text, and may be more.
type terms struct {
	text string
	// exact is an address or a CIDR. areas are where the addresses that fit lie, in order.
	exact netip.Prefix
	areas []netip.Prefix
	mac   record.MAC
	// labelled says that text is a key=value.
	labelled  bool
	vlan, vni uint32
}

// fold drops what a search ignores: case, and a closing dot.
func fold(text string) string {
	if len(text) > 1 {
		text = strings.TrimSuffix(text, ".")
	}
	return strings.ToLower(text)
}

func readTerms(query string) terms {
	query = strings.TrimSpace(query)
	t := terms{text: fold(query), labelled: strings.Index(query, "=") > 0}
	if addr, err := netip.ParseAddr(t.text); err == nil {
		addr = addr.Unmap()
		t.exact = netip.PrefixFrom(addr, addr.BitLen())
	} else if prefix, err := netip.ParsePrefix(t.text); err == nil {
		t.exact = prefix.Masked()
	}
	if t.areas = areasStarting(query); t.areas == nil && t.exact.IsValid() {
		t.areas = []netip.Prefix{t.exact}
	}
	if mac, err := alloc.ParseMAC(t.text); err == nil {
		copy(t.mac[:], mac)
	}
	t.vlan, t.vni = numberAfter("vlan", t.text), numberAfter("vni", t.text)
	return t
}

// numberAfter reads "100", "vlan100", "vlan 100" and the like. It returns zero for anything else.
func numberAfter(word, text string) uint32 {
	if rest, ok := strings.CutPrefix(text, word); ok {
		text = strings.TrimLeft(rest, " =:-")
	}
	if number, err := strconv.ParseUint(text, 10, 32); err == nil {
		return uint32(number)
	}
	return 0
}

// areasStarting returns the addresses whose text starts so, if that is less than an address. "10.2" has 10.2, 10.20 and 10.200.
func areasStarting(text string) (areas []netip.Prefix) {
	separator, base, width, octets := ".", 10, 8, make([]byte, 4)
	if strings.Contains(text, ":") {
		separator, base, width, octets = ":", 16, 16, make([]byte, 16)
		if whole, ok := strings.CutSuffix(text, "::"); ok {
			text = whole + ":"
		}
	}
	groups := strings.Split(text, separator)
	last := len(groups) - 1
	if last == 0 || len(groups)*width > 8*len(octets) || len(groups)*width == 8*len(octets) && groups[last] != "" {
		return nil
	}
	put := func(group int, value uint64) netip.Addr {
		for i := range width / 8 {
			octets[(group+1)*width/8-1-i] = byte(value >> (8 * i))
		}
		addr, _ := netip.AddrFromSlice(octets)
		return addr
	}
	var value uint64
	for i, group := range groups {
		if i == last && group == "" {
			return []netip.Prefix{netip.PrefixFrom(put(i, 0), i*width)}
		}
		var err error
		if value, err = strconv.ParseUint(group, base, width); err != nil {
			return nil
		}
		put(i, value)
	}
	// Each further digit gives a run of values. Nothing follows a leading zero.
	for count := uint64(1); value < 1<<width && (value > 0 || count == 1); value, count = value*uint64(base), count*uint64(base) {
		if base == 16 {
			areas = append(areas, netip.PrefixFrom(put(last, value), len(groups)*width-4*len(areas)))
			continue
		}
		for one := value; one < min(value+count, 1<<width); one++ {
			areas = append(areas, netip.PrefixFrom(put(last, one), len(groups)*width))
		}
	}
	return areas
}

// probes returns what the index is asked for to find the allocations of each fit.
func (t *terms) probes() (probes [noFit]signature) {
	probes[FitWhole].addWhole(t.text)
	probes[FitFirstLabel].addWhole(t.text + ".")
	probes[FitStart].addRuns(t.text, true)
	probes[FitPart].addRuns(t.text, false)
	return probes
}

// eachText visits the texts by which an allocation is found. [searchedAlike] compares them too.
func eachText(a *record.Allocation, visit func(field, text string)) {
	visit("hostname", a.Hostname)
	visit("owner", a.Owner)
	visit("description", a.Description)
	for _, m := range a.Members() {
		visit("member", m.Owner)
	}
}

func (t *terms) matchText(m *Match, field, text string) {
	if text == "" {
		return
	}
	text = fold(text)
	switch at, slack := strings.Index(text, t.text), len(text)-len(t.text); {
	case at < 0:
	case slack == 0:
		m.improve(FitWhole, field, 0)
	case at == 0 && strings.IndexByte(text, '.') == len(t.text):
		m.improve(FitFirstLabel, field, 0)
	case at == 0:
		m.improve(FitStart, field, slack)
	default:
		m.improve(FitPart, field, slack)
	}
}

func (t *terms) matchMAC(m *Match, mac record.MAC) {
	if mac == t.mac && mac != (record.MAC{}) {
		m.improve(FitWhole, "mac", 0)
	}
}

func (t *terms) matchTags(m *Match, fit Fit, tags record.Tags) {
	if t.vlan != 0 && tags.VLAN == t.vlan {
		m.improve(fit, "vlan", 0)
	}
	if t.vni != 0 && tags.VNI == t.vni {
		m.improve(fit, "vni", 0)
	}
}

// matchPrefix puts the narrowest first of those that are around what was asked for, and the widest of those within.
func (t *terms) matchPrefix(m *Match, p netip.Prefix) {
	if p == t.exact {
		m.improve(FitWhole, "address", 0)
	} else if i := slices.IndexFunc(t.areas, p.Overlaps); i >= 0 {
		m.improve(FitStart, "address", max(p.Bits()-t.areas[i].Bits(), t.areas[i].Bits()-p.Bits()))
	}
}

func (t *terms) matchAddress(m *Match, addr netip.Addr) {
	if t.areas != nil {
		t.matchPrefix(m, netip.PrefixFrom(addr, addr.BitLen()))
	}
}

func (t *terms) matchReserved(m *Match, r *record.Reservation) {
	if !r.IsRange() {
		t.matchAddress(m, r.Address)
		return
	}
	overlaps := func(area netip.Prefix) bool {
		return area.Contains(r.Address) || r.Address.Less(area.Addr()) && !r.Last.Less(area.Addr())
	}
	if t.exact.IsValid() && alloc.RangeOf(t.exact) == r.Range() || strings.Contains(t.text, "-") && t.text == r.Extent() {
		m.improve(FitWhole, "address", 0)
	} else if slices.ContainsFunc(t.areas, overlaps) {
		m.improve(FitStart, "address", 0)
	}
}

func (t *terms) isLabel(label record.Label) bool { return fold(label.Key+"="+label.Value) == t.text }

// matchLabels calls lineage, which may be nil, only if the query is a label.
func (t *terms) matchLabels(m *Match, own record.Labels, lineage func() Lineage) {
	switch {
	case !t.labelled:
	case slices.ContainsFunc(own, t.isLabel):
		m.improve(FitWhole, "label", 0)
	case lineage != nil && t.inherits(own, lineage()):
		m.improve(FitStart, "inherited label", 0)
	}
}

func (t *terms) inherits(own record.Labels, l Lineage) bool {
	return slices.ContainsFunc(l, func(source LabelSource) bool {
		return slices.ContainsFunc(source.Labels, func(label record.Label) bool {
			return t.isLabel(label) && l.Match(own, record.Labels{label})
		})
	})
}

func (t *terms) matchAllocation(a *record.Allocation, lineage func() Lineage) Match {
	m := noMatch
	t.matchAddress(&m, a.Address)
	t.matchMAC(&m, a.MAC)
	eachText(a, func(field, text string) { t.matchText(&m, field, text) })
	t.matchLabels(&m, a.Labels, lineage)
	return m
}
