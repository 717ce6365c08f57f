// Package ownerlist reads a list of owners as people and their tools save one.
//
// Whoever is missing from the list loses their addresses. So input that could be read
// in two ways is refused with its line, and never guessed at.
package ownerlist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/allot-ipam/allot/cmd/allot/internal/delimited"
	"github.com/allot-ipam/allot/rpc/textfile"
)

// maxBytes keeps a wrong file from filling memory. One request takes far less.
const maxBytes = 64 << 20

// Read returns the owners in r.
//
// Without a column, it has one owner on each line, or a single line of them with
// separators, or a JSON array of strings. With one, it is a table that has that
// heading, or a JSON array of objects that have that key.
func Read(r io.Reader, encoding *textfile.Encoding, column string) ([]string, error) {
	limited := &io.LimitedReader{R: r, N: maxBytes + 1}
	text, err := textfile.Read(limited, encoding)
	if limited.N == 0 {
		return nil, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	} else if err != nil {
		return nil, err
	}
	switch trimmed := trim(text); {
	case trimmed == "":
		return nil, nil
	case trimmed[0] == '[' || trimmed[0] == '{':
		return readJSON(trimmed, column)
	case column != "":
		return readTable(text, column)
	}
	return readList(text, 1)
}

// trim removes spaces, and the invisible marks that pasting and joining files leave.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

var rounded = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)

// check refuses a name that has visibly been damaged on its way here.
func check(owner string) error {
	switch {
	case strings.ContainsFunc(owner, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }):
		return fmt.Errorf("%q has an invisible character in it: remove it, or turn off the colours of the program that wrote the list",
			owner)
	case strings.ContainsRune(owner, utf8.RuneError):
		return fmt.Errorf("%q has lost a character to a wrong encoding: make the list again", owner)
	case rounded.MatchString(owner):
		return fmt.Errorf("%q is a number that a spreadsheet has rounded: export the column as text", owner)
	case strings.ContainsAny(owner[:1], `'"`) || strings.HasPrefix(owner, `="`):
		return fmt.Errorf("%s has stray quotes: remove them, or give the list as a JSON array", owner)
	}
	return nil
}

// readJSON takes names exactly as they are written.
func readJSON(text, column string) ([]string, error) {
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, fmt.Errorf("it starts like JSON, but is not one whole array: %w", err)
	}
	var owners []string
	for i, item := range items {
		want := "a string; for objects, name their key with --column"
		if column != "" {
			var object map[string]json.RawMessage
			_ = json.Unmarshal(item, &object) // What is no object has no such key either.
			item, want = object[column], fmt.Sprintf("an object with a string under %q", column)
		}
		var owner string
		if json.Unmarshal(item, &owner) != nil || owner == "" || strings.ContainsRune(owner, utf8.RuneError) {
			return nil, fmt.Errorf("item %d of the array is not %s", i+1, want)
		}
		owners = append(owners, owner)
	}
	return owners, nil
}

// isComment leaves "#7" a name. If it was meant as a comment, nothing is lost.
func isComment(line string) bool {
	line = trim(line)
	return line == "#" || strings.HasPrefix(line, "#") && strings.ContainsFunc(line, unicode.IsSpace)
}

// readList is stricter than CSV: it knows every delimiter at once, and a space needs quotes,
// since it might be one too. It skips the lines above first.
func readList(text string, first int) (owners []string, _ error) {
	var rows, firstWide int
	for i, line := range strings.Split(text, "\n") {
		if i+1 < first || isComment(line) {
			continue
		}
		before := len(owners)
		for row := range delimited.Rows(trim(line), delimited.Delimiters) {
			for _, cell := range row.Cells {
				name := trim(cell)
				switch {
				case name == "":
					continue
				case row.OpenQuote || !strings.Contains(line, cell): // Doubled quotes may be two lines joined.
					return nil, fmt.Errorf("line %d: the quotes in %s do not pair up: mend them, or give the list as a JSON array",
						i+1, row.Text)
				case strings.ContainsFunc(name, unicode.IsSpace) && !strings.Contains(line, `"`+cell+`"`):
					return nil, fmt.Errorf("line %d: %q may be one owner or several: "+
						"put one on each line, in double quotes if it has a space; for a table, give --column", i+1, name)
				}
				if err := check(name); err != nil {
					return nil, fmt.Errorf("line %d: %w", i+1, err)
				}
				owners = append(owners, name)
			}
		}
		if rows += min(len(owners)-before, 1); len(owners)-before > 1 {
			firstWide = cmp.Or(firstWide, i+1)
		}
		if firstWide != 0 && rows > 1 {
			return nil, fmt.Errorf("line %d has several columns: name the one with the owners with --column, or put one owner on each line",
				firstWide)
		}
	}
	return owners, nil
}

// readTable takes the first row that has the heading as the table's start, so that titles may stand above it.
func readTable(text, column string) (owners []string, _ error) {
	isHeading := func(cell string) bool { return strings.EqualFold(trim(cell), trim(column)) }
	delimiter := delimited.Sniff(text, func(cells []string) int { return min(slices.IndexFunc(cells, isHeading)+1, 1) })
	index, width := -1, 0
	for row := range delimited.Rows(text, delimiter) {
		switch cells, line := row.Cells, row.Line; {
		case index < 0:
			if index, width = slices.IndexFunc(cells, isHeading), len(cells); index == 0 && width == 1 {
				return readList(text, line+1) // A lone heading shows no delimiter.
			} else if index >= 0 && slices.ContainsFunc(cells[index+1:], isHeading) {
				return nil, fmt.Errorf("line %d has the heading %q twice: rename one", line, column)
			}
		case len(cells) == 1 && isComment(row.Text), isRule(row.Text), trim(strings.Join(cells, "")) == "":
		case row.OpenQuote:
			return nil, fmt.Errorf("line %d has a quote that is not closed: close it, or remove it", line)
		case len(cells) > width && trim(strings.Join(cells[width:], "")) != "":
			return nil, fmt.Errorf("line %d has %d cells under %d headings: put a cell that has %q in double quotes",
				line, len(cells), width, delimiter[0])
		case index >= len(cells) || trim(cells[index]) == "":
			return nil, fmt.Errorf("line %d has no owner in that column: fill it in, or remove the line", line)
		case strings.Contains(cells[index], `"`) && strings.Contains(row.Text, cells[index]): // It is not doubled.
			return nil, fmt.Errorf("line %d: %s has stray quotes: remove them, or give the list as a JSON array", line, cells[index])
		case len(cells) == 1 && strings.ContainsAny(cells[0], delimited.Delimiters):
			return nil, fmt.Errorf("line %d is not separated by %q as the headings are", line, delimiter[0])
		default:
			if err := check(trim(cells[index])); err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			owners = append(owners, trim(cells[index]))
		}
	}
	if index < 0 {
		return readAligned(strings.Split(text, "\n"), column, isHeading)
	}
	return owners, nil
}

// readAligned reads a table whose columns are set apart by spaces. A cell that is
// empty or has a space would shift the others, so a row must have a word for each
// heading, unless only its first word is needed.
func readAligned(lines []string, column string, isHeading func(string) bool) (owners []string, _ error) {
	head := slices.IndexFunc(lines, func(line string) bool {
		return !isComment(line) && slices.ContainsFunc(strings.Fields(line), isHeading)
	})
	if head < 0 {
		return nil, fmt.Errorf("no line has the heading %q", column)
	}
	index, width := slices.IndexFunc(strings.Fields(lines[head]), isHeading), len(strings.Fields(lines[head]))
	for i := head + 1; i < len(lines); i++ {
		words := strings.Fields(trim(lines[i]))
		if len(words) == 0 || isComment(lines[i]) || isRule(lines[i]) {
			continue
		}
		// Columns are at least two spaces apart, and the words of one cell are not.
		first, _, _ := strings.Cut(trim(lines[i]), "  ")
		if len(words) != width && (index > 0 || first != words[0]) {
			return nil, fmt.Errorf("line %d has %d words under the %d headings of line %d: save the table as CSV, or print only the owners",
				i+1, len(words), width, head+1)
		}
		if err := check(words[index]); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		owners = append(owners, words[index])
	}
	return owners, nil
}

// isRule reports whether line only draws a table's border.
func isRule(line string) bool {
	return strings.Contains(line, "--") && strings.Trim(line, "-+=|: \t") == ""
}
