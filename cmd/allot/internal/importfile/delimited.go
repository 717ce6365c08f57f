package importfile

import (
	"regexp"
	"strings"
)

// sniffedBytes is how far down a header can be and still decide the delimiter.
const sniffedBytes = 64 << 10

var separatorHint = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;|\t]*\n`)

func (r *reader) readDelimited(text string) {
	s := splitter{rest: text}
	if hint := separatorHint.FindStringSubmatch(text); hint != nil {
		s.rest, s.delimiter, s.line = text[len(hint[0]):], hint[1][0], 1
	} else {
		s.delimiter = sniffDelimiter(text[:min(len(text), sniffedBytes)])
	}
	book := newBook(r)
	sheet := sheet{book: book, delimited: true}
	for s.rest != "" {
		r.line = s.line + 1
		if cells, closed := s.next(); closed {
			sheet.take(cells)
		} else {
			r.problem("a quote opens a cell here and is not closed: close it, or remove it")
		}
	}
	book.finish()
}

// sniffDelimiter returns the delimiter that gives the best header.
func sniffDelimiter(text string) byte {
	best, most := byte(','), 0
	for _, delimiter := range []byte(",;\t|") {
		for s := (splitter{rest: text, delimiter: delimiter}); s.rest != ""; {
			cells, _ := s.next()
			if known := headerScore(cells); known > 0 {
				// A title such as "Network, Berlin" must not beat the header below it.
				if score := known<<10 + min(len(cells), 1<<9); score >= most && (score > most || delimiter == best) {
					best, most = delimiter, score
				}
			}
		}
	}
	return best
}

// splitter reads rows of delimited text. It stands in for encoding/csv, which either refuses
// `19" rack` and spaces around quotes or, when lazy, lets a stray quote swallow the rows below.
type splitter struct {
	rest      string
	delimiter byte
	// line counts the lines that were consumed.
	line  int
	cells []string
}

// next returns a row, which is valid until the next call.
func (s *splitter) next() (cells []string, closed bool) {
	s.cells, closed = s.cells[:0], true
	for {
		cell, end, quoted := s.quoted()
		if !quoted {
			for end = 0; end < len(s.rest) && s.rest[end] != s.delimiter && s.rest[end] != '\n'; {
				end++
			}
			cell = s.rest[:end]
			// `"big" server` is text, but `"big, server` has lost a quote.
			closed = closed && (!strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) || strings.Count(cell, `"`)%2 == 0)
		}
		s.line += strings.Count(s.rest[:end], "\n")
		s.cells = append(s.cells, cell)
		last := end == len(s.rest) || s.rest[end] == '\n'
		if s.rest = s.rest[min(end+1, len(s.rest)):]; last {
			s.line++
			return s.cells, closed
		}
	}
}

// quoted reads a cell in quotes, if a well-formed one comes next.
func (s *splitter) quoted() (cell string, end int, ok bool) {
	start := s.skipBlanks(0)
	if start == len(s.rest) || s.rest[start] != '"' {
		return "", 0, false
	}
	for at := start + 1; ; at += 2 {
		next := strings.IndexByte(s.rest[at:], '"')
		if next < 0 {
			return "", 0, false
		}
		if at += next; !strings.HasPrefix(s.rest[at:], `""`) {
			end = s.skipBlanks(at + 1)
			return strings.ReplaceAll(s.rest[start+1:at], `""`, `"`), end, end == len(s.rest) || s.rest[end] == s.delimiter || s.rest[end] == '\n'
		}
	}
}

func (s *splitter) skipBlanks(at int) int {
	for at < len(s.rest) && s.rest[at] != s.delimiter && (s.rest[at] == ' ' || s.rest[at] == '\t') {
		at++
	}
	return at
}
