package tide

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// A Check is one verdict on a history. It has passed if it has no Problems.
type Check struct {
	Name, Summary string
	Problems      []string
}

// Judge returns every check of a history.
func Judge(h *History) []Check {
	held := slices.SortedFunc(slices.Values(h.Holdings), func(a, b Holding) int { return cmp.Compare(a.From, b.From) })
	return []Check{checkApart(held), checkBooks(h), checkShrunkBack(h), checkTides(h, held), checkFaults(h), checkEnd(h)}
}

// checkApart needs the holdings in the order of their starts.
func checkApart(held []Holding) Check {
	c := Check{Name: "Never in two regions"}
	var open []Holding
	counts := map[Kind]int{}
	for _, next := range held {
		counts[next.Kind]++
		open = slices.DeleteFunc(open, func(h Holding) bool { return h.Until < next.From })
		for _, h := range open {
			// In one region, what callers hold lies in the block's prefixes.
			if h.CIDR.Overlaps(next.CIDR) && (h.Region != next.Region || h.Kind != Prefix && next.Kind != Prefix) {
				c.Problems = append(c.Problems, fmt.Sprintf("%s, and %s", h, next))
			}
		}
		open = append(open, next)
	}
	c.Summary = fmt.Sprintf("%d addresses, %d subnets and %d spells of a prefix", counts[Address], counts[Subnet], counts[Prefix])
	return c
}

// differences lists what one side has and the other lacks.
func (a Audit) differences() (found []string) {
	for _, region := range slices.Sorted(maps.Keys(a.Delegated)) {
		for _, p := range without(a.Delegated[region], a.Had[region]) {
			found = append(found, fmt.Sprintf("after %s, %s has leaked: it is delegated to %s, which does not have it", a.After, p, region))
		}
	}
	for _, region := range slices.Sorted(maps.Keys(a.Had)) {
		for _, p := range without(a.Had[region], a.Delegated[region]) {
			found = append(found, fmt.Sprintf("after %s, %s is missing: %s has it without a delegation", a.After, p, region))
		}
	}
	return found
}

func without(these, those []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(these), func(p netip.Prefix) bool { return slices.Contains(those, p) })
}

func checkBooks(h *History) Check {
	c := Check{Name: "Delegations agree", Summary: fmt.Sprintf("%d audits", len(h.Audits))}
	for _, a := range h.Audits {
		c.Problems = append(c.Problems, a.differences()...)
	}
	return c
}

// excess lists what regions in which nothing is held should have given back. A network keeps its last subnet.
func (a Audit) excess() (found []string) {
	for _, region := range regionNames {
		subnets := a.Subnets[region]
		if len(subnets) > 1 {
			found = append(found, fmt.Sprintf("%s holds nothing, and keeps the subnets %v", region, subnets))
		}
		for _, p := range a.Grown[region] {
			if !slices.ContainsFunc(subnets, p.Overlaps) {
				found = append(found, fmt.Sprintf("%s holds nothing, and keeps the empty prefix %s", region, p))
			}
		}
	}
	return found
}

func checkShrunkBack(h *History) Check {
	c := Check{Name: "Regions shrink back", Problems: []string{"there was no audit after " + lastRelease}}
	if i := slices.IndexFunc(h.Audits, func(a Audit) bool { return a.After == lastRelease }); i >= 0 {
		c.Summary, c.Problems = "to one subnet each", h.Audits[i].excess()
	}
	return c
}

func checkTides(h *History, held []Holding) Check {
	c := Check{Name: "Prefixes moved"}
	var grown, shrunk, passed int
	for _, region := range regionNames {
		grown, shrunk = grown+h.Grown[region], shrunk+h.Shrunk[region]
		if h.Grown[region] == 0 {
			c.Problems = append(c.Problems, region+" never grew")
		}
		if h.Shrunk[region] == 0 {
			c.Problems = append(c.Problems, region+" never shrank")
		}
	}
	// Only a prefix that callers have used on both sides could have shown a conflict between them.
	user := map[netip.Prefix]string{}
	for _, next := range held {
		if p := pieceOf(next.CIDR); next.Kind != Prefix {
			if user[p] != "" && user[p] != next.Region {
				passed++
			}
			user[p] = next.Region
		}
	}
	if passed == 0 {
		c.Problems = append(c.Problems, "no prefix was used in one region and then in the other")
	}
	c.Summary = fmt.Sprintf("%d grown, %d given back, %d passed between regions", grown, shrunk, passed)
	return c
}

func pieceOf(p netip.Prefix) netip.Prefix { return netip.PrefixFrom(p.Addr(), pieceBits).Masked() }

func checkFaults(h *History) Check {
	c := Check{Name: "Faults took hold", Summary: fmt.Sprintf("%d faults", len(h.Faults))}
	for _, name := range faultNames() {
		if !slices.ContainsFunc(h.Faults, func(f Fault) bool { return f.Name == name && f.Evidence != "" }) {
			c.Problems = append(c.Problems, name+" did not happen")
		}
	}
	return c
}

func checkEnd(h *History) Check {
	c := Check{Name: "Clusters recover"}
	if h.Trouble != "" {
		c.Problems = []string{h.Trouble}
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(h.Errors)) {
		counts = append(counts, fmt.Sprint(h.Errors[name], " ", name))
		if code, _, _ := strings.Cut(name, "/"); slices.Contains([]string{"internal", "invalid_argument", "permission_denied"}, code) {
			c.Problems = append(c.Problems, "no fault explains the error "+name)
		}
	}
	c.Summary = "failed calls: " + cmp.Or(strings.Join(counts, ", "), "none")
	return c
}
