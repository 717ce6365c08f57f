package importfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file reads the rows of a sheet that lie under no header.

var (
	prefixInText = regexp.MustCompile(`[0-9A-Fa-f]*[.:][0-9A-Fa-f:.]+/\d+`)
	gatewayWords = regexp.MustCompile(`(?i)\b(gateway|gw|router)\b`)
)

// readHeading takes a title, a remark or a total. It may name the subnet of the addresses below, and its gateway.
func (s *sheet) readHeading(cells []string, first int) {
	text := strings.Join(cells[first:], " ")
	s.noteRow("titles and remarks passed over")
	if prefix, err := alloc.ParsePrefix(prefixInText.FindString(text)); err == nil && !prefix.IsSingleIP() {
		s.addTitleSubnet()
		s.Masks[Located{Prefix: prefix}], s.headed = true, prefix
		if titlePrefix.MatchString(text) {
			s.titled, s.titledAt, s.titleText = prefix, s.at.Line, strings.Trim(text[len(titlePrefix.FindString(text)):], " -–")
		}
	}
	if at := gatewayWords.FindStringIndex(text); at != nil {
		if found := addressesIn(strings.TrimLeft(text[at[1]:], ": ")); len(found) > 0 && s.headed.Contains(found[0]) {
			s.noteRow("titles that give a subnet and its gateway")
			subnet := &allotv1.Subnet{Cidr: s.headed.String(), Gateway: found[0].String()}
			s.add(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}})
		}
	}
	if text[0] != '#' {
		s.mention("", "", text)
	}
}

// addTitleSubnet adds the subnet of the last title, if the table is phpIPAM's, which lists a subnet without hosts in no other way.
func (s *sheet) addTitleSubnet() {
	if h, line := s.header, s.at.Line; s.titled.IsValid() && h != nil && h.phpIPAM && h.has(addressTitles...) {
		s.notes.add("subnets taken from title rows", s.titled.String())
		s.tableSubnet, s.at.Line = s.titled, s.titledAt
		if _, listed := s.kept[identity{kind: "subnet", prefix: s.titled}]; !listed {
			s.addSubnet(&allotv1.Subnet{Description: s.titleText}, s.titled, LoosePrefix{})
		}
		s.at.Line = line
	}
	s.titled = netip.Prefix{}
}

// readWithoutHeader takes the rows for a table if they have their addresses in one column: a bare list, or one whose titles we do not know.
func (s *sheet) readWithoutHeader() {
	rows := s.above
	s.above = nil
	isData := func(row lineOfCells) bool { return slices.ContainsFunc(row.cells, looksLikeAddress) }
	start := slices.IndexFunc(rows, isData)
	if start < 0 {
		return
	}
	width, prefixes, addresses := 0, 0, 0
	key := slices.IndexFunc(rows[start].cells, looksLikeAddress)
	for i := range rows[start:] {
		row := &rows[start+i]
		if len(row.cells) == 1 && isData(*row) {
			row.cells = splitRemark(row.cells[0])
		}
		if prefix, err := parsePrefix(cellAt(row.cells, key), ""); err == nil && !prefix.IsSingleIP() {
			prefixes++
		} else if looksLikeAddress(cellAt(row.cells, key)) {
			addresses++
		}
		width = max(width, len(row.cells))
	}
	titles := make([]string, width)
	if above := rows[max(0, start-1)]; start > 0 && width > 1 && len(above.cells) >= len(rows[start].cells) && len(above.cells) > 1 {
		titles = append(slices.Clone(above.cells), titles[min(width, len(above.cells)):]...)
		rows, start = slices.Delete(rows, start-1, start), start-1
	} else if width == 2 && key == 0 && !looksLikeAddress(cellAt(rows[start].cells, 1)) {
		titles[1] = "Description"
	}
	s.at.Line = rows[start].line
	if prefixes+addresses < (len(rows)-start+1)/2 {
		s.problem("%v", errUnread("text with some addresses, but no table of them"))
		return
	}
	if looksLikeMask(cellAt(rows[start].cells, key+1)) && prefixes == 0 && strings.Contains(cellAt(rows[start].cells, key+1), ".") {
		s.problem("no title says whether column %s has subnets or addresses: add a header, or name it with --map 'TITLE=cidr' or =address",
			columnLetters(key))
		return
	}
	titles[key] = map[bool]string{true: "CIDR", false: "IP address"}[prefixes > addresses]
	s.notes.add("assumed: column "+columnLetters(key)+" has the "+map[bool]string{true: "subnets",
		false: "addresses"}[prefixes > addresses], "")
	s.above = rows[:start]
	s.beginTable(s.newHeader(titles))
	for _, row := range rows[start:] {
		s.at.Line = row.line
		s.addRow(row.cells)
	}
}

// splitRemark parts "10.0.0.0/24 # lab" into two cells.
func splitRemark(text string) []string {
	end := strings.IndexFunc(text, func(r rune) bool { return isBlank(r) || r == '#' })
	if end <= 0 || looksLikeMask(trim(text[end:])) {
		return []string{text}
	}
	return []string{text[:end], trim(strings.TrimLeft(trim(text[end:]), "#-–"))}
}
