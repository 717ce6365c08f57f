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
	// SniffedBytes is how far down a header can be and still decide the delimiter.
	SniffedBytes = 64 << 10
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
		for row := range Rows(text[:min(len(text), SniffedBytes)], delimiter) {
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
	return Stream(text, func() (string, bool) { return "", false }, delimiters)
}

// Stream is [Rows] for a text that goes on with what next returns, until that is false. Each piece but the last ends a line.
func Stream(text string, next func() (string, bool), delimiters string) iter.Seq[Row] {
	s := splitter{blanks: strings.Trim(" \t", delimiters)}
	for _, end := range []byte(delimiters + "\n") {
		s.ends[end] = true
	}
	return func(yield func(Row) bool) {
		row, rest := Row{Line: 1}, text
		if hint := hintLine.FindString(text); hint != "" {
			row.Line, rest = 2, text[len(hint):]
		}
		for more := true; more || rest != ""; {
			row = Row{Line: row.Line, Cells: row.Cells[:0]}
			after, unsure := s.cutRow(&row, rest)
			if more && (unsure || rest == "") {
				rest, more = extend(rest, next)
				continue
			}
			if !yield(row) {
				return
			}
			row.Line, rest = row.Line+1+strings.Count(row.Text, "\n"), after
		}
	}
}

// extend at least doubles a text, so that a row which goes on and on is split only a few times.
func extend(text string, next func() (string, bool)) (_ string, more bool) {
	pieces := []string{text}
	for added := 0; added <= len(text); added += len(pieces[len(pieces)-1]) {
		var piece string
		if piece, more = next(); !more {
			break
		}
		pieces = append(pieces, piece)
	}
	return strings.Join(pieces, ""), more
}

type splitter struct {
	blanks string
	ends   [256]bool
}

// cutRow fills row from the start of text. unsure says that more text could close one of its quotes.
func (s *splitter) cutRow(row *Row, text string) (rest string, unsure bool) {
	rest = text
	for more := true; more; {
		cell, after, closed, open := cutQuoted(rest, s.blanks)
		if unsure = unsure || open; !closed || after != "" && !s.ends[after[0]] {
			end := 0
			for end < len(rest) && !s.ends[rest[end]] {
				end++
			}
			cell, after = rest[:end], rest[end:]
			// `"big" server` is text, but `"big, server` has lost a quote.
			row.OpenQuote = row.OpenQuote || strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) && strings.Count(cell, `"`)%2 != 0
		}
		row.Cells, row.Text = append(row.Cells, cell), text[:len(text)-len(after)]
		more, rest = after != "" && after[0] != '\n', after[min(1, len(after)):]
	}
	return rest, unsure
}

// cutQuoted reads a cell in quotes, if text begins with one. open says that the text ends inside it.
func cutQuoted(text, blanks string) (cell, after string, closed, open bool) {
	inner, opened := strings.CutPrefix(strings.TrimLeft(text, blanks), `"`)
	for at := 0; opened; at += 2 {
		next := strings.IndexByte(inner[at:], '"')
		if next < 0 {
			break
		}
		if at += next; !strings.HasPrefix(inner[at:], `""`) {
			after = strings.TrimLeft(inner[at+1:], blanks)
			return strings.ReplaceAll(inner[:at], `""`, `"`), after, true, false
		}
	}
	return "", "", false, opened
}
