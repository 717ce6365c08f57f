package importfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/allot/internal/delimited"
)

// sheet sorts the rows of one worksheet or text file into titles, headers and data.
type sheet struct {
	*recordSet
	// delimited says that a row longer than its header comes from a stray delimiter.
	delimited bool
	header    *header
	headerAt  int
	// titled is the subnet that the last title row gave, until a row below it is read.
	titled   netip.Prefix
	titledAt int
	// tableSubnet is the subnet in which phpIPAM's current table lies.
	tableSubnet netip.Prefix
}

var (
	titlePrefix = regexp.MustCompile(`^[0-9A-Fa-f:.]+/\d+`)
	totalRow    = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|count)\b`)
	// mistyped is what may be a damaged address, and so must not pass for a heading.
	mistyped = regexp.MustCompile(`^[\d\s.,/]+$|\d+[.,]\w+[.,]\w+[.,/]\w|::|:\w+:\w+:`)
)

func (f *File) readDelimited(start string, next func() (string, bool)) *recordSet {
	s := sheet{recordSet: newRecordSet(f), delimited: true}
	for row := range delimited.Stream(start, next, delimited.Sniff(start, headerScore)) {
		if f.at.Line = row.Line; row.OpenQuote {
			f.problem("a quote opens a cell here and is not closed: close it, or remove it")
		} else {
			s.addRow(row.Cells)
		}
	}
	return s.recordSet
}

func (s *sheet) addRow(cells []string) {
	first, filled := none, 0
	for i := range cells {
		if cells[i] = trim(cells[i]); cells[i] != "" {
			if filled++; first == none {
				first = i
			}
		}
	}
	h := s.header
	switch {
	case filled == 0:
	case s.startsTable(cells, filled):
		s.header, s.headerAt, s.sawHeader = newHeader(cells), s.at.Line, true
	case h == nil || s.isHeading(cells, first, filled):
		if prefix, err := alloc.ParsePrefix(titlePrefix.FindString(cells[first])); err == nil {
			s.titled, s.titledAt = prefix, s.at.Line
		}
		if h == nil && filled > 1 && slices.ContainsFunc(cells, looksLikeAddress) {
			s.noteRow("rows passed over, although they have addresses, since no header is above them")
		} else {
			s.noteRow("titles and remarks passed over")
		}
	default:
		if !h.bound {
			line := s.at.Line
			s.at.Line = s.headerAt
			h.bind(s.File, cells)
			s.at.Line = line
		}
		s.addDataRow(cells)
	}
}

func (s *sheet) startsTable(cells []string, filled int) bool {
	h := s.header
	if h != nil && h.bound && looksLikeAddress(cellAt(cells, h.key)) {
		return false
	}
	known := headerScore(cells)
	switch {
	case known == 0:
		return false
	case h == nil || known > 1:
		return true
	case !h.bound: // The last one was a title such as "Network", unless it was the better header.
		return headerScore(h.titles) == 1 && (filled > 1 || len(cells) >= len(h.titles))
	}
	return slices.Equal(cells, h.titles)
}

// isHeading recognises a heading, comment or total between the rows of a table.
func (s *sheet) isHeading(cells []string, first, filled int) bool {
	h, text := s.header, cells[first]
	switch {
	case h.phpIPAM && h.has("ipaddress") && filled == 1 && titlePrefix.MatchString(text):
		return true
	case h.bound && looksLikeAddress(cellAt(cells, h.key)):
		return false
	case text[0] == '#' && !strings.HasPrefix(text, "#REF") && !strings.HasPrefix(text, "#N/A") && !strings.HasPrefix(text, "#VALUE") ||
		totalRow.MatchString(text):
		return !slices.ContainsFunc(cells[first+1:], looksLikeAddress) || h.bound && h.key == first
	}
	leftmost := slices.IndexFunc(h.titles, func(title string) bool { return title != "" })
	return filled == 1 && first <= leftmost && !looksLikeAddress(text) && (!mistyped.MatchString(text) || strings.Count(text, " ") > 1)
}

func (s *sheet) addDataRow(cells []string) {
	h := s.header
	if s.delimited && len(cells) > len(h.titles) &&
		slices.ContainsFunc(cells[len(h.titles):], func(cell string) bool { return cell != "" }) {
		s.problem("the row has %d cells, and the header on line %d has %d: put quotes around a cell that holds the delimiter",
			len(cells), s.headerAt, len(h.titles))
		return
	}
	if s.titled.IsValid() && h.phpIPAM && h.addresses {
		s.tableSubnet = s.titled
		s.addTitleSubnet(s.titled, s.titledAt)
	}
	s.titled = netip.Prefix{}
	(&row{sheet: s, h: h, cells: cells}).read()
}
