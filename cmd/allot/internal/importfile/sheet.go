package importfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot/internal/delimited"
)

// sheet sorts the rows of one worksheet or text file into titles, headers and data.
type sheet struct {
	*recordSet
	// delimited says that a row longer than its header comes from a stray delimiter.
	delimited bool
	// ofInfoblox says that a worksheet has the rows of Infoblox's CSV.
	ofInfoblox bool
	header     *header
	headerAt   int
	// titled is the subnet that the last title row gave, until a row below it is read.
	titled   netip.Prefix
	titledAt int
	// tableSubnet is the subnet in which phpIPAM's current table lies.
	tableSubnet netip.Prefix
	// headed is the last subnet that any heading named.
	headed netip.Prefix
	// titleText is what the last title row says besides.
	titleText string
	// above are the rows before any header. If none comes, they may be a table themselves.
	above []lineOfCells
}

type lineOfCells struct {
	line  int
	cells []string
}

var (
	titlePrefix = regexp.MustCompile(`^[0-9A-Fa-f:.]+/\d+`)
	totalRow    = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|count)\b`)
	// mistyped is what may be a damaged address, and so must not pass for a heading.
	mistyped = regexp.MustCompile(`^[\d\s.,/]+$|\d+[.,]\w+[.,]\w+[.,/]\w|::|:\w+:\w+:`)
)

func (f *File) readDelimited(start string, next func() (string, bool)) *recordSet {
	s := sheet{recordSet: newRecordSet(f), delimited: true}
	for row := range delimited.Stream(start, next, f.sniff(start)) {
		if f.at.Line = row.Line; row.OpenQuote {
			f.problem("a quote opens a cell here and is not closed: close it, or remove it")
		} else {
			s.addRow(row.Cells)
		}
	}
	s.end()
	return s.recordSet
}

// sniff returns the delimiter that gives the best header or, where none gives any, a row with an address.
func (f *File) sniff(start string) string {
	headed := false
	delimiter := delimited.Sniff(start, func(cells []string) int {
		score := f.headerScore(cells)
		headed = headed || score > 0
		return score
	})
	if headed {
		return delimiter
	}
	return delimited.Sniff(start, func(cells []string) int { return min(1, 1+slices.IndexFunc(cells, looksLikeAddress)) })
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
	case s.ofInfoblox || !s.delimited && h == nil && filled > 1 && infobloxHeaderCell.MatchString(cells[0]):
		s.ofInfoblox, s.sawHeader, s.header = true, true, new(header)
		s.addInfobloxRow(cells)
	case isWindowsPool(cells):
		s.problem("the Address Pool of a Windows DHCP scope does not say its mask: export the scope with Export-DhcpServer")
	case s.startsTable(cells, filled):
		s.beginTable(s.newHeader(cells))
	case h == nil:
		s.above = append(s.above, lineOfCells{s.at.Line, slices.Clone(cells)})
	case h.source != nil:
		s.addSourceRow(cells, first, filled)
	case s.isHeading(cells, first, filled):
		s.readHeading(cells, first)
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

func (s *sheet) beginTable(h *header) {
	s.header, s.headerAt, s.sawHeader = h, s.at.Line, true
	for _, row := range s.above {
		s.at.Line = row.line
		s.readHeading(row.cells, slices.IndexFunc(row.cells, func(cell string) bool { return cell != "" }))
	}
	s.above, s.at.Line = nil, s.headerAt
}

// end follows the last row.
func (s *sheet) end() {
	line := s.at.Line
	if s.header == nil {
		s.readWithoutHeader()
	}
	s.addTitleSubnet()
	s.at.Line = line
}

// addSourceRow passes over a title, a remark or a total, as in any sheet.
func (s *sheet) addSourceRow(cells []string, first, filled int) {
	h := s.header
	if cells[first][0] == '#' || totalRow.MatchString(cells[first]) && first == 0 && !slices.ContainsFunc(cells, looksLikeAddress) ||
		filled == 1 && len(h.titles) > 1 && first == 0 && !looksLikeAddress(cells[0]) && !mistyped.MatchString(cells[0]) {
		s.noteRow("titles and remarks passed over")
		return
	}
	if s.fitsHeader(cells) {
		s.noteUnknownColumns(cells)
		h.source.read(s.recordSet, func(titles ...string) string {
			for _, title := range titles {
				if text := cleanCell(cellAt(cells, slices.Index(h.folded, title))); text != "" {
					return text
				}
			}
			return ""
		})
	}
}

func (s *sheet) noteUnknownColumns(cells []string) {
	h := s.header
	for i, title := range h.titles {
		if text := cellAt(cells, i); text != "" && h.source.known != nil && !slices.Contains(h.source.known, h.folded[i]) {
			if s.notes.add("columns not used", oneLine(title)); !h.mapped[i] {
				s.mention("", title, text)
			}
		}
	}
}

func (s *sheet) startsTable(cells []string, filled int) bool {
	h := s.header
	if h != nil && h.bound && looksLikeAddress(cellAt(cells, h.key)) {
		return false
	}
	known := s.headerScore(cells)
	switch {
	case known == 0:
		return false
	case h != nil && h.bound && h.source == nil && tableSourceOf(s.foldTitles(cells)) == vlanList:
		return false
	case h == nil || known > 1:
		return true
	case !h.bound && h.source == nil: // The last one was a title such as "Network", unless it was the better header.
		return s.headerScore(h.titles) == 1 && (filled > 1 || len(cells) >= len(h.titles))
	}
	return slices.Equal(cells, h.titles)
}

// isHeading recognises a heading, comment or total between the rows of a table.
func (s *sheet) isHeading(cells []string, first, filled int) bool {
	h, text := s.header, cells[first]
	switch {
	case h.phpIPAM && h.has("ipaddress") && filled == 1 && (titlePrefix.MatchString(text) || strings.EqualFold(text, "no hosts")):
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

func (s *sheet) fitsHeader(cells []string) bool {
	h := s.header
	if s.delimited && len(cells) > len(h.titles) &&
		slices.ContainsFunc(cells[len(h.titles):], func(cell string) bool { return cell != "" }) {
		s.problem("the row has %d cells, and the header on line %d has %d: put quotes around a cell that holds the delimiter",
			len(cells), s.headerAt, len(h.titles))
		return false
	}
	return true
}

func (s *sheet) addDataRow(cells []string) {
	if s.fitsHeader(cells) {
		s.addTitleSubnet()
		(&row{sheet: s, h: s.header, cells: cells}).read()
	}
}
