package importfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
)

// hostName has a letter, which tells it from a mask or a number.
var hostName = regexp.MustCompile(`^[\d*._-]*\pL[\pL\pM\d._-]*$`)

func isNoHostName(word string) bool { return !hostName.MatchString(word) }

// isHostsFile wants an address and names on the first line that is no comment, and on most others.
func isHostsFile(start string) bool {
	var good, bad int
	for line := range strings.Lines(start) {
		entry, _, _ := strings.Cut(line, "#")
		switch words := strings.FieldsFunc(entry, isBlank); {
		case len(words) == 0:
		case strings.Contains(words[0], "/"):
			return false
		case len(words) > 1 && looksLikeAddress(words[0]) && !slices.ContainsFunc(words[1:], isNoHostName):
			good++
		case good == 0:
			return false
		default:
			bad++
		}
	}
	return good > bad
}

func (s *recordSet) readHosts(text string) error {
	s.Scattered = true
	for line := range strings.Lines(text) {
		s.at.Line++
		entry, remark, _ := strings.Cut(line, "#")
		words := strings.FieldsFunc(entry, isBlank)
		if len(words) == 0 {
			continue
		}
		addr, err := netip.ParseAddr(words[0])
		if err != nil {
			addr, err = alloc.ParseAddr(words[0])
		}
		if err != nil {
			s.problem(`%v; a line of a hosts file is an address and its names, or begins with "#"`, err)
			continue
		}
		if slices.ContainsFunc(words[1:], isNoHostName) {
			s.mention("", "", strings.Join(words[1:], " "))
			s.noteRow("words that are no names passed over")
		}
		s.keepNames(addr.Unmap(), strings.TrimLeft(remark, "#"), slices.DeleteFunc(words[1:], isNoHostName)...)
	}
	if len(s.names)+s.passed+len(s.Problems) == 0 {
		s.notes.add("it has only comments", "")
	}
	return nil
}
