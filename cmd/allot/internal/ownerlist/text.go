package ownerlist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const separators = ",;\t|"

// isComment leaves "#7" a name. If it was meant as a comment, nothing is lost.
func isComment(line string) bool {
	line = trim(line)
	return line == "#" || strings.HasPrefix(line, "#") && strings.ContainsFunc(line, unicode.IsSpace)
}

func readList(text string) ([]string, error) {
	var owners []string
	var rows, firstWide int
	for i, line := range strings.Split(text, "\n") {
		if isComment(line) || i == 0 && len(trim(line)) <= len("sep=;") && strings.HasPrefix(line, "sep=") {
			continue
		}
		names, err := splitNames(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if len(names) > 0 {
			rows++
		}
		if len(names) > 1 && firstWide == 0 {
			firstWide = i + 1
		}
		if firstWide != 0 && rows > 1 {
			return nil, fmt.Errorf("line %d has several columns: name the one with the owners with --column, or put one owner on each line", firstWide)
		}
		owners = append(owners, names...)
	}
	return owners, nil
}

// splitNames is stricter than CSV: it knows every separator at once, and a space
// needs quotes, since it might be one too.
func splitNames(line string) ([]string, error) {
	var names []string
	for rest := trim(line); rest != ""; rest = trim(rest) {
		var name string
		switch end := strings.IndexAny(rest+",", separators); {
		case end == 0:
			rest = rest[1:]
			continue
		case rest[0] == '"':
			var closed bool
			name, rest, closed = strings.Cut(rest[1:], `"`)
			if !closed || strings.HasPrefix(rest, `"`) {
				return nil, fmt.Errorf("the quotes in %s do not pair up: mend them, or give the list as a JSON array", trim(line))
			}
		default:
			name, rest = rest[:end], rest[end:]
			if strings.ContainsFunc(trim(name), unicode.IsSpace) {
				return nil, fmt.Errorf("%q may be one owner or several: put one on each line, in double quotes if it has a space; for a table, give --column", trim(name))
			}
		}
		if name = trim(name); name == "" {
			continue
		}
		if err := check(name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// readTable takes the first line that has the heading as the table's start, so that
// titles may stand above it.
func readTable(text, column string) ([]string, error) {
	isHeading := func(cell string) bool { return strings.EqualFold(trim(cell), trim(column)) }
	lines := strings.Split(text, "\n")
	var wordy []int // lines that have the heading as a word, as a title may too
	for i, line := range lines {
		for _, separator := range separators {
			cells, err := newReader(line, separator).Read()
			// A lone heading shows no separator: read on as a plain list.
			if err == nil && len(cells) == 1 && isHeading(cells[0]) {
				return readList(strings.Repeat("\n", i+1) + strings.Join(lines[i+1:], "\n"))
			}
			if index := slices.IndexFunc(cells, isHeading); err == nil && index >= 0 {
				if slices.ContainsFunc(cells[index+1:], isHeading) {
					return nil, fmt.Errorf("line %d has the heading %q twice: rename one", i+1, column)
				}
				return readSeparated(lines, i, separator, index, len(cells))
			}
		}
		if !isComment(line) && slices.ContainsFunc(strings.Fields(line), isHeading) {
			wordy = append(wordy, i)
		}
	}
	if len(wordy) == 0 {
		return nil, fmt.Errorf("no line has the heading %q", column)
	}
	headings := strings.Fields(lines[wordy[0]])
	return readAligned(lines, wordy[0], slices.IndexFunc(headings, isHeading), len(headings))
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// readSeparated reads cell index of the rows below lines[head], which has width cells.
func readSeparated(lines []string, head int, separator rune, index, width int) ([]string, error) {
	rows := slices.Clone(lines)
	for i, line := range rows {
		if i <= head || isComment(line) && !strings.ContainsRune(line, separator) || isRule(line) {
			rows[i] = "" // which keeps the line numbers
		}
	}
	reader := newReader(strings.Join(rows, "\n"), separator)
	var owners []string
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return owners, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		switch {
		case trim(strings.Join(cells, "")) == "":
			continue
		case len(cells) > width && trim(strings.Join(cells[width:], "")) != "":
			return nil, fmt.Errorf("line %d has %d cells under %d headings: put a cell that has %q in double quotes", line, len(cells), width, separator)
		case index >= len(cells) || trim(cells[index]) == "":
			return nil, fmt.Errorf("line %d has no owner in that column: fill it in, or remove the line", line)
		case len(cells) == 1 && width > 1 && strings.ContainsAny(cells[0], separators):
			return nil, fmt.Errorf("line %d is not separated by %q as the headings are", line, separator)
		}
		if err := check(trim(cells[index])); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		owners = append(owners, trim(cells[index]))
	}
}

// readAligned reads a table whose columns are set apart by spaces. A cell that is
// empty or has a space would shift the others, so a row must have a word for each
// heading, unless only its first word is needed.
func readAligned(lines []string, head, index, width int) ([]string, error) {
	var owners []string
	for i := head + 1; i < len(lines); i++ {
		words := strings.Fields(trim(lines[i]))
		if len(words) == 0 || isComment(lines[i]) || isRule(lines[i]) {
			continue
		}
		// Columns are at least two spaces apart, and the words of one cell are not.
		first, _, _ := strings.Cut(trim(lines[i]), "  ")
		if len(words) != width && (index > 0 || first != words[0]) {
			return nil, fmt.Errorf("line %d has %d words under the %d headings of line %d: save the table as CSV, or print only the owners", i+1, len(words), width, head+1)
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
