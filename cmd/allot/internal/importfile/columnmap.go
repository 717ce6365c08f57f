package importfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// What a column can be said to be, besides one of ours.
const (
	asLabel   = "label"
	asNothing = "ignore"
)

// ColumnMap is the value of --map: what the columns are that have other titles than ours.
type ColumnMap struct {
	// meanings and unmet are by the folded title. unmet has it as typed, until a file has that column.
	meanings, unmet map[string]string
}

// Set takes "Their title=ours".
func (m *ColumnMap) Set(text string) error {
	at := strings.LastIndexByte(text, '=')
	if at < 0 || fold(text[:at]) == "" {
		return fmt.Errorf("write 'Their column=owner', with one of our columns, %s or %s after the '='", asLabel, asNothing)
	}
	theirs, ours := fold(text[:at]), foldTitle(text[at+1:])
	if !isKnownTitle(ours) && ours != asLabel && ours != asNothing {
		return fmt.Errorf("%s is none of our columns; name one such as address, cidr, owner, hostname, mac, gateway, ranges, exclude, "+
			"space, status, expires or description, or say %s or %s", quote(text[at+1:]), asLabel, asNothing)
	}
	if m.meanings == nil {
		m.meanings, m.unmet = map[string]string{}, map[string]string{}
	}
	if old := m.meanings[theirs]; old != "" && old != ours {
		return fmt.Errorf("%s is mapped twice; keep one", quote(text[:at]))
	}
	m.meanings[theirs], m.unmet[theirs] = ours, trim(text[:at])
	return nil
}

func (m *ColumnMap) String() string { return "" }
func (m *ColumnMap) Type() string   { return "title=column" }

// Unmet returns the titles that no file has had.
func (m *ColumnMap) Unmet() []string { return slices.Sorted(maps.Values(m.unmet)) }

// meaningOf returns "" for a title that is not mapped. It takes nil.
func (m *ColumnMap) meaningOf(title string) string {
	if m == nil || m.meanings == nil {
		return ""
	}
	delete(m.unmet, fold(title))
	return m.meanings[fold(title)]
}
