package tide

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

func holding(region string, kind Kind, cidr string, from, until time.Duration) Holding {
	return Holding{Region: region, Kind: kind, CIDR: netip.MustParsePrefix(cidr), From: from, Until: until}
}

// soundHistory has 10.0.1.0/26 pass from ams to sfo.
func soundHistory() *History {
	h := &History{
		Holdings: []Holding{
			holding("sfo", Prefix, "10.0.1.0/26", 30, 50), holding("sfo", Subnet, "10.0.1.16/28", 32, forever),
			holding("ams", Prefix, "10.0.1.0/26", 10, 20), holding("ams", Address, "10.0.1.2/32", 12, 18),
		},
		Grown: map[string]int{"ams": 1, "sfo": 1}, Shrunk: map[string]int{"ams": 1, "sfo": 1},
		Errors: map[string]int{"resource_exhausted/BLOCK_FULL": 3},
	}
	for _, after := range []string{"a cut", lastRelease} {
		a := newAudit(after)
		a.Delegated["ams"], a.Delegated["sfo"] = pieces("10.0.0.0/26"), pieces("10.0.0.128/25")
		a.Had["ams"], a.Had["sfo"] = pieces("10.0.0.0/26"), pieces("10.0.0.128/26", "10.0.0.192/26")
		a.Grown["sfo"], a.Subnets["sfo"], a.Subnets["ams"] = pieces("10.0.0.192/26"), pieces("10.0.0.208/28"), pieces("10.0.0.0/28")
		h.Audits = append(h.Audits, a)
	}
	for _, name := range faultNames() {
		h.Faults = append(h.Faults, Fault{Name: name, Evidence: "seen"})
	}
	return h
}

func TestJudge(t *testing.T) {
	const (
		apart, books, back = "Never in two regions", "Delegations agree", "Regions shrink back"
		moved, took, end   = "Prefixes moved", "Faults took hold", "Clusters recover"
	)
	add := func(held Holding) func(*History) { return func(h *History) { h.Holdings = append(h.Holdings, held) } }
	for _, test := range []struct {
		name, fails string
		spoil       func(*History)
	}{
		{"sound", "", func(*History) {}},
		{"an address again after its release", "", add(holding("ams", Address, "10.0.1.2/32", 19, 20))},
		{"an address in both", apart, add(holding("sfo", Address, "10.0.1.2/32", 13, 14))},
		{"an address twice in one", apart, add(holding("ams", Address, "10.0.1.2/32", 13, 14))},
		{"an address in the other's subnet", apart, add(holding("ams", Address, "10.0.1.20/32", 90, 91))},
		{"a subnet around the other's", apart, add(holding("ams", Subnet, "10.0.1.0/27", 90, 91))},
		{"an address that outlasts its prefix", apart, func(h *History) { h.Holdings[3].Until = 31 }},
		{"an empty prefix in both", apart, add(holding("ams", Prefix, "10.0.1.0/26", 25, 31))},
		{"a leak that is mended later", books, func(h *History) { h.Audits[0].Delegated["ams"] = pieces("10.0.0.0/25") }},
		{"a delegation to nobody", books, func(h *History) { h.Audits[1].Delegated[""] = pieces("10.0.1.0/26") }},
		{"a missing delegation", books, func(h *History) { delete(h.Audits[1].Delegated, "ams") }},
		{"delegations to the wrong regions", books, func(h *History) {
			d := h.Audits[1].Delegated
			d["ams"], d["sfo"] = d["sfo"], d["ams"]
		}},
		{"an empty prefix kept", back, func(h *History) { h.Audits[1].Subnets["sfo"] = pieces("10.0.0.128/28") }},
		{"a second subnet kept", back, func(h *History) { h.Audits[1].Subnets["ams"] = pieces("10.0.0.0/28", "10.0.0.16/28") }},
		{"no last audit", back, func(h *History) { h.Audits = h.Audits[:1] }},
		{"no growth", moved, func(h *History) { delete(h.Grown, "sfo") }},
		{"no shrinking", moved, func(h *History) { delete(h.Shrunk, "ams") }},
		{"no prefix used on both sides", moved, func(h *History) { h.Holdings = h.Holdings[:3] }},
		{"a fault left out", took, func(h *History) { h.Faults = h.Faults[1:] }},
		{"a fault without evidence", took, func(h *History) { h.Faults[len(h.Faults)-1].Evidence = "" }},
		{"a crash", end, func(h *History) { h.Trouble = "n1 ended by itself" }},
		{"an internal error", end, func(h *History) { h.Errors["internal"] = 1 }},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := soundHistory()
			test.spoil(h)
			for _, check := range Judge(h) {
				if failed := len(check.Problems) > 0; failed != (check.Name == test.fails) {
					t.Errorf("%s: failed is %v, with %q", check.Name, failed, check.Problems)
				}
			}
			if test.fails != "" && !slices.ContainsFunc(Judge(h), func(c Check) bool { return c.Name == test.fails }) {
				t.Errorf("there is no check %q", test.fails)
			}
		})
	}
}
