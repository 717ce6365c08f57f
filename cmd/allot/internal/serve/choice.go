package serve

import (
	"fmt"
	"slices"
	"strings"
)

// choice is a flag that takes one of a few words, in any case.
type choice struct {
	value string
	words []string
}

// newChoice returns a choice whose default is the first word.
func newChoice(words ...string) choice { return choice{value: words[0], words: words} }

func (c *choice) String() string { return c.value }
func (*choice) Type() string     { return "string" }

func (c *choice) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(c.words, word) {
		return fmt.Errorf("use %s", strings.Join(c.words, " or "))
	}
	c.value = word
	return nil
}
