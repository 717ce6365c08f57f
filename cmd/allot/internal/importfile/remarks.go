package importfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	maxDescriptionBytes = 4 << 10
	maxLabelValueBytes  = 1 << 10
	// maxJoinedBytes is the most that a cell of several lines may have to become one line.
	maxJoinedBytes = 120
	// maxOverflowLabels leaves a record room for others.
	maxOverflowLabels = 6
)

// readRemarks adds comments, and cells that are too long for a label, to the description. What that cannot hold goes on in labels.
func (r *row) readRemarks() {
	if r.explicit {
		return
	}
	field := r.resource.Descriptor().Fields().ByName("description")
	text := r.resource.Get(field).String()
	for _, i := range r.h.remarks {
		if remark := r.cell(i); remark != "" {
			text += "\n\n" + remark
			r.notes.add("columns that went into the description", r.h.titles[i])
		}
	}
	for _, i := range r.long {
		text += "\n\n" + r.h.titles[i] + ": " + r.cell(i)
		r.notes.add("columns whose long cells went into the description", r.h.titles[i])
	}
	if text == "" {
		return
	}
	text, rest := cutAt(asDescription(text), maxDescriptionBytes)
	r.resource.Set(field, protoreflect.ValueOfString(text))
	for part := 2; rest != ""; part++ {
		if part-1 > maxOverflowLabels {
			r.problem("its description and comments are over %d KiB, which is all that a record holds: shorten them, "+
				"or leave a column out with --map 'TITLE=ignore'", (maxDescriptionBytes+maxOverflowLabels*maxLabelValueBytes)>>10)
			return
		}
		text, rest = cutAt(rest, maxLabelValueBytes)
		r.label(fmt.Sprint("description-", part), oneLine(text))
		r.notes.add(`descriptions over 4 KiB go on in the labels "description-2" and so on`, "")
	}
}

// asDescription keeps line breaks and tabs, and no other control character.
func asDescription(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !slices.Contains([]rune{'\n', '\t'}, r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n")))
}

// cutAt parts a text between two characters, with at most limit bytes before.
func cutAt(text string, limit int) (before, after string) {
	for limit < len(text) && limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	limit = min(limit, len(text))
	return text[:limit], text[limit:]
}

var namedGateway = regexp.MustCompile(`(?i)\b(?:gateway|gw)\b(?: is)?[ :=]+([\da-f.:]+\w)`)

// mentionRemarks notes the addresses in a description. In that of a subnet, "gateway" and an address says what it seems to.
func (r *row) mentionRemarks(space string) {
	if r.explicit {
		return
	}
	text := r.resource.Interface().(interface{ GetDescription() string }).GetDescription()
	r.mentionAs(Mention{Remark: true}, space, text)
	if r.h.addresses {
		return
	}
	if match := namedGateway.FindStringSubmatch(text); match != nil {
		r.mentionAs(Mention{Remark: true, Gateway: true}, space, match[1])
	}
}
