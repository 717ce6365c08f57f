package bind

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1/comments"
)

// Help has the descriptions of flags, by name.
type Help map[string]string

// commonHelp describes the fields that many requests have, and that the CLI treats in its own way.
var commonHelp = Help{
	"request-id":    "makes a repeat safe: for 60 seconds it gets the first outcome (default: a random one)",
	"consistency":   "local answers from one node's memory; linearizable confirms with a quorum first (default local)",
	"page-size":     "how many items to fetch in each call; all pages are shown (default 1000)",
	"page-token":    "start from this nextPageToken of an API response",
	"dry-run":       "print the changes that it would make, and make none",
	"add-labels":    "labels to set, keeping the others",
	"remove-labels": "the keys of labels to take off, keeping the others",
	"comment":       "why, for the change log",
	"if-revision":   "refuse unless the revision is still this one",
}

// LinearizableHelp describes --consistency where the default is linearizable.
const LinearizableHelp = "linearizable has every acknowledged write; local works without a quorum (default linearizable)"

const requiredMark = " (required)"

func commentOf(field protoreflect.FieldDescriptor) string {
	return comments.Of(string(field.FullName()))
}

// helpOf words a field's comment as a flag's help: its first sentence, and then its default or that it is required.
func helpOf(comment string) string {
	comment, required := strings.CutPrefix(strings.TrimPrefix(comment, "Input only. "), "Required: ")
	help := firstSentence(comment)
	if len(help) > 1 && !unicode.IsUpper(rune(help[1])) { // unlike "DNS"
		help = strings.ToLower(help[:1]) + help[1:]
	}
	if required {
		help += requiredMark
	} else if _, value, found := strings.Cut(comment, ". Default"); found {
		help += " (default" + firstSentence(value) + ")"
	}
	return strings.ReplaceAll(help, "`", "") // To pflag, a word in backquotes is the name of the value.
}

func firstSentence(text string) string {
	sentence, _, _ := strings.Cut(strings.TrimSuffix(text, "."), ". ")
	return sentence
}
