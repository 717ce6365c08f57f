// Package ownerlist reads a list of owners as people and their tools save one.
//
// Whoever is missing from the list loses their addresses. So input that could be read
// in two ways is refused with its line, and never guessed at.
package ownerlist

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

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
