package importfile

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	shownLines = 5
	shownItems = 64
)

// noteList gathers remarks by topic, so that a million rows make one sentence.
type noteList []*topic

type topic struct {
	text  string
	count int
	shown []string
	// seen is nil in a topic that counts rows.
	seen map[string]bool
}

func (n *noteList) topic(text string) *topic {
	for _, t := range *n {
		if t.text == text {
			return t
		}
	}
	*n = append(*n, &topic{text: text})
	return (*n)[len(*n)-1]
}

// add lists an item under a topic, once. An empty item only raises the topic.
func (n *noteList) add(text, item string) {
	t := n.topic(text)
	if t.seen == nil {
		t.seen = map[string]bool{"": true}
	}
	if !t.seen[item] {
		t.seen[item] = true
		if t.count++; t.count <= shownItems {
			t.shown = append(t.shown, item)
		}
	}
}

func (n *noteList) countRow(text string, line int) {
	t := n.topic(text)
	if t.count++; t.count <= shownLines {
		t.shown = append(t.shown, strconv.Itoa(line))
	}
}

// Notes name the columns that became labels or were not used, and the rows passed over.
func (f *File) Notes() (all []string) {
	for _, t := range f.notes {
		list := strings.Join(t.shown, ", ")
		if more := t.count - len(t.shown); more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		switch {
		case t.count == 0:
			all = append(all, t.text)
		case t.seen != nil:
			all = append(all, t.text+": "+list)
		case t.count == 1:
			all = append(all, t.text+": line "+list)
		default:
			all = append(all, t.text+": lines "+list)
		}
	}
	return all
}

// quote keeps a message short, and free of control characters, whatever a cell holds.
func quote(text string) string {
	const limit = 80
	if len(text) > limit {
		return strconv.Quote(strings.ToValidUTF8(text[:limit], "")) + "..."
	}
	return strconv.Quote(text)
}
