package render

import (
	"bufio"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const (
	columnGap = 2
	// emojiStyle asks for the character before it to be drawn as an emoji, which is wide.
	emojiStyle = '\ufe0f'
)

// writeAligned pads cells to their columns as a terminal draws them; text/tabwriter counts code
// points. A row's last cell widens no column, so a sentence can stand among the rows.
func writeAligned(w io.Writer, rows [][]string) error {
	var widths []int
	for _, row := range rows {
		for i := range len(row) - 1 {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displayWidth(row[i]))
		}
	}
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	for _, row := range rows {
		for i, text := range row {
			if i < len(row)-1 {
				text += strings.Repeat(" ", widths[i]-displayWidth(text)+columnGap)
			}
			_, _ = out.WriteString(text)
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// displayWidth returns how many of a terminal's columns a printable text takes.
func displayWidth(text string) (total int) {
	last := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r == emojiStyle && last == 1:
			last, total = 2, total+1
			continue
		// A Hangul vowel or final consonant joins its syllable, as a mark joins its letter.
		case unicode.In(r, unicode.Mn, unicode.Me), '\u1160' <= r && r <= '\u11ff':
			continue
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			last = 2
		default:
			last = 1
		}
		total += last
	}
	return total
}
