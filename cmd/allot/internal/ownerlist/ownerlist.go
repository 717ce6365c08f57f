// Package ownerlist reads a list of owners as people and their tools save one.
//
// Whoever is missing from the list loses their addresses. So input that could be read
// in two ways is refused with its line, and never guessed at.
package ownerlist

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxBytes keeps a wrong file from filling memory. One request takes far less.
const maxBytes = 64 << 20

// Read returns the owners in r, which is UTF-8, or UTF-16 with a byte order mark.
//
// Without a column, it has one owner on each line, or a single line of them with
// separators, or a JSON array of strings. With one, it is a table that has that
// heading, or a JSON array of objects that have that key.
func Read(r io.Reader, column string) ([]string, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	}
	text, err := decode(content)
	if err != nil {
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
	return readList(text)
}

// decode returns UTF-8 in which every line ends with "\n".
func decode(content []byte) (string, error) {
	var order binary.ByteOrder
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) {
		order = binary.LittleEndian
	} else if bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		order = binary.BigEndian
	}
	text := string(content)
	if order != nil {
		if len(content)%2 != 0 {
			return "", errors.New("it is UTF-16 that ends in mid-character, so it may be cut short")
		}
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = order.Uint16(content[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	text = strings.TrimSuffix(text, "\x1a") // DOS's end of file
	if i := strings.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError }); i >= 0 {
		return "", fmt.Errorf("line %d is not UTF-8 text: save the list as UTF-8 text or CSV", 1+strings.Count(text[:i], "\n"))
	}
	return text, nil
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
		return fmt.Errorf("%q has an invisible character in it: remove it, or turn off the colours of the program that wrote the list", owner)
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
		if json.Unmarshal(item, &owner) != nil || owner == "" {
			return nil, fmt.Errorf("item %d of the array is not %s", i+1, want)
		}
		owners = append(owners, owner)
	}
	return owners, nil
}
