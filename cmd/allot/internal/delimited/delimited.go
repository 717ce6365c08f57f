// Package delimited splits text into rows and cells, as people and spreadsheets write CSV.
//
// It stands in for encoding/csv, which either refuses `19" rack` and spaces around quotes or,
// when lazy, lets a stray quote swallow the rows below. Lines must end with "\n".
package delimited

import (
	"iter"
	"regexp"
	"strings"
)

const (
	// Delimiters are those that a table may have.
	Delimiters = ",;\t|"
	// sniffedBytes is how far down a header can be and still decide the delimiter.
	sniffedBytes = 64 << 10
)

// Row is valid until the next one is read.
type Row struct {
	// Line is where it begins, and Text is the row as written.
	Line  int
	Text  string
	Cells []string
	// OpenQuote says that a cell begins with a quote that is not closed.
	OpenQuote bool
}

// hintLine matches the first line by which Excel is told the delimiter.
var hintLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;|\t]*(\n|$)`)

// Sniff returns the delimiter that the text names, or else the one that gives the best header.
// score counts the titles that it knows in a row, and is zero for one that is no header.
func Sniff(text string, score func(cells []string) int) string {
	if hint := hintLine.FindStringSubmatch(text); hint != nil {
		return hint[1]
	}
	best, most := ",", 0
	for delimiter := range strings.SplitSeq(Delimiters, "") {
		for row := range Rows(text[:min(len(text), sniffedBytes)], delimiter) {
			// A title such as "Network, Berlin" must not beat the header below it.
			known := score(row.Cells)
			if total := known<<10 + min(len(row.Cells), 1<<9); known > 0 && total > most {
				best, most = delimiter, total
			}
		}
	}
	return best
}

// Rows yields all but a hint. Each byte of delimiters ends a cell.
func Rows(text, delimiters string) iter.Seq[Row] {
	ends := delimiters + "\n"
	blanks := strings.Trim(" \t", delimiters)
	return func(yield func(Row) bool) {
		row, rest := Row{Line: 1}, text
		if hint := hintLine.FindString(text); hint != "" {
			row.Line, rest = 2, text[len(hint):]
		}
		for rest != "" {
			start := rest
			for more := true; more; {
				cell, after, ok := cutQuoted(rest, blanks, ends)
				if !ok {
					end := strings.IndexAny(rest, ends)
					if end < 0 {
						end = len(rest)
					}
					cell, after = rest[:end], rest[end:]
					// `"big" server` is text, but `"big, server` has lost a quote.
					row.OpenQuote = row.OpenQuote || strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) && strings.Count(cell, `"`)%2 != 0
				}
				row.Cells, row.Text = append(row.Cells, cell), start[:len(start)-len(after)]
				more, rest = after != "" && after[0] != '\n', after[min(1, len(after)):]
			}
			if !yield(row) {
				return
			}
			row = Row{Line: row.Line + 1 + strings.Count(row.Text, "\n"), Cells: row.Cells[:0]}
		}
	}
}

// cutQuoted reads a cell in quotes, if text begins with a well-formed one.
func cutQuoted(text, blanks, ends string) (cell, after string, ok bool) {
	inner, opened := strings.CutPrefix(strings.TrimLeft(text, blanks), `"`)
	for at := 0; opened; at += 2 {
		next := strings.IndexByte(inner[at:], '"')
		if next < 0 {
			break
		}
		if at += next; !strings.HasPrefix(inner[at:], `""`) {
			after = strings.TrimLeft(inner[at+1:], blanks)
			return strings.ReplaceAll(inner[:at], `""`, `"`), after, after == "" || strings.Contains(ends, after[:1])
		}
	}
	return "", "", false
}
