package importfile

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/alloc"
)

// This file reads addresses, masks and names as people type them.

const maxNameBytes = 63

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// isVisibleASCII is true of nearly every byte of a sheet, and spares decoding it.
func isVisibleASCII(c byte) bool { return '!' <= c && c <= '~' }

func trim(text string) string {
	if text == "" || isVisibleASCII(text[0]) && isVisibleASCII(text[len(text)-1]) {
		return text
	}
	return strings.TrimFunc(text, isBlank)
}

// oneLine replaces line breaks and other control characters, which no field may hold.
func oneLine(text string) string {
	plain := 0
	for plain < len(text) && (isVisibleASCII(text[plain]) || text[plain] == ' ') {
		plain++
	}
	if !strings.ContainsFunc(text[plain:], unicode.IsControl) {
		return text
	}
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// placeholders are what people and databases write in an empty cell.
var placeholders = []string{"-", "--", "–", "—", "n/a", "N/A", "#N/A", "NA", "NULL", "null", `\N`, "NoObject"}

var maxPlaceholderBytes = len(slices.MaxFunc(placeholders, func(a, b string) int { return len(a) - len(b) }))

// looksLikeAddress reports whether a cell begins with an IP address, even a misspelt one.
func looksLikeAddress(cell string) bool {
	cell = trim(unescapeFormula(trim(cell)))
	if end := strings.IndexAny(cell, "/ \u00a0"); end >= 0 {
		cell = cell[:end]
	}
	if strings.Count(cell, ".") == 3 && strings.Trim(cell, "0123456789.") == "" {
		return true
	}
	if !strings.Contains(cell, ":") {
		return false
	}
	_, err := netip.ParseAddr(cell)
	return err == nil
}

// addressesIn returns the addresses among the words of a text. A prefix is none.
func addressesIn(text string) (found []netip.Addr) {
	if strings.Count(text, ".") < 3 && strings.Count(text, ":") < 2 {
		return nil
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return isBlank(r) || strings.ContainsRune(",;-–()[]=|", r) }) {
		if prefix, err := netip.ParsePrefix(word); err == nil && (prefix != prefix.Masked() || prefix.IsSingleIP()) {
			found = append(found, prefix.Addr())
		} else if addr, err := alloc.ParseAddr(word); err == nil {
			found = append(found, addr)
		}
	}
	return found
}

func looksLikeMask(cell string) bool {
	_, err := parseMask(cell, 128)
	return err == nil || strings.HasPrefix(cell, "255.") && !strings.Contains(cell, "/")
}

// parseMask reads "24", "/24", "255.255.255.0", or one of the last two with the other in brackets.
func parseMask(text string, width int) (int, error) {
	if outer, inner, both := strings.Cut(text, "("); both && !strings.Contains(inner, "(") {
		a, errA := parseMask(outer, width)
		if b, errB := parseMask(strings.TrimSuffix(inner, ")"), width); errA == nil && errB == nil && a == b {
			return a, nil
		}
	}
	bare := trim(strings.TrimPrefix(trim(text), "/"))
	if mask, err := netip.ParseAddr(bare); err == nil && mask.BitLen() == width {
		if ones, bits := net.IPMask(mask.AsSlice()).Size(); bits != 0 {
			return ones, nil
		}
	} else if bits, err := strconv.ParseUint(zeroFraction.ReplaceAllString(bare, ""), 10, 8); err == nil && int(bits) <= width {
		return int(bits), nil
	}
	return 0, fmt.Errorf("%s is no mask for this address; write a length such as 24, or a netmask such as 255.255.255.0", quote(text))
}

// parseMasked reads an address whose mask follows it, stands in another cell, or is none.
func parseMasked(text, maskCell string) (addr netip.Addr, bits int, err error) {
	text, attached := trim(text), ""
	if end := strings.IndexFunc(text, func(r rune) bool { return r == '/' || isBlank(r) }); end > 0 {
		text, attached = text[:end], text[end:]
	}
	if addr, err = alloc.ParseAddr(text); err != nil {
		return addr, none, err
	}
	bits = none
	for _, mask := range []string{attached, maskCell} {
		if mask == "" {
			continue
		}
		length, err := parseMask(mask, addr.BitLen())
		if err != nil {
			return addr, none, err
		}
		if bits != none && bits != length {
			return addr, none, fmt.Errorf("it says /%d, but the mask says /%d; correct one", bits, length)
		}
		bits = length
	}
	return addr, bits, nil
}

func parsePrefix(text, maskCell string) (netip.Prefix, error) {
	addr, bits, err := parseMasked(text, maskCell)
	if err != nil {
		return netip.Prefix{}, err
	}
	if bits == none {
		return netip.Prefix{}, fmt.Errorf(`%s has no length; add one such as /24, or a column "Mask"`, addr)
	}
	return alloc.ParsePrefix(netip.PrefixFrom(addr, bits).String())
}

// normalize checks a field's text, or an item of its list, and returns its canonical form.
func normalize(field protoreflect.Name, text string) (string, error) {
	switch field {
	case "dns_servers", "ntp_servers", "last_chosen", "fixed_address", "via":
		addr, err := alloc.ParseAddr(text)
		return addr.String(), err
	case "gateway":
		if strings.EqualFold(text, "none") {
			return "none", nil
		}
		addr, _, err := parseMasked(text, "")
		return addr.String(), err
	case "ranges", "exclude":
		_, err := alloc.ParseRange(text)
		return text, err
	case "strategy":
		return strings.ToLower(text), nil
	case "mac":
		return normalizeMAC(text)
	}
	return text, nil
}

var scientific = regexp.MustCompile(`^\d[.,]\d+[eE]\+\d+$`)

// isCanonicalMAC reports whether text is like 02:00:5e:10:00:01.
func isCanonicalMAC(text string) bool {
	for i, c := range []byte(text) {
		if digit := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'; i%3 == 2 && c != ':' || i%3 != 2 && !digit {
			return false
		}
	}
	return len(text) == len("02:00:5e:10:00:01")
}

func normalizeMAC(text string) (string, error) {
	if isCanonicalMAC(text) {
		return text, nil
	}
	mac, err := alloc.ParseMAC(strings.Join(strings.Fields(strings.TrimPrefix(text, "0x")), ":"))
	if err != nil && scientific.MatchString(text) {
		return "", errors.New(quote(text) + " is a MAC that a spreadsheet took for a number; type it again, with colons")
	}
	return mac.String(), err
}

var distinguished = regexp.MustCompile(`^(.+?) \(([^()]*:[^()]*)\)$`)

// splitVRF reads NetBox's "name (rd)". The name is empty for the global table.
func splitVRF(text string) (name, rd string) {
	if parts := distinguished.FindStringSubmatch(text); parts != nil {
		return parts[1], parts[2]
	}
	if strings.EqualFold(text, "global") || strings.EqualFold(text, "default") || strings.EqualFold(text, "none") {
		return "", ""
	}
	return text, ""
}

// toName returns the nearest valid name, which is empty if no letter of the text can be in one.
func toName(text string) string {
	var name []byte
	gap := false
	for _, r := range norm.NFKD.String(text) {
		switch {
		case r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)), len(name) > 0 && !gap && strings.ContainsRune("._-", r):
			if gap && len(name) > 0 {
				name = append(name, '-')
			}
			name, gap = append(name, byte(r)), false
		case !unicode.Is(unicode.Mn, r):
			gap = true
		}
	}
	return string(name[:min(len(name), maxNameBytes)])
}

var nameOfPrefix = strings.NewReplacer(".", "-", ":", "-", "/", "_")

// BlockName is that of a block which is imported without one.
func BlockName(prefix netip.Prefix) string { return "block-" + nameOfPrefix.Replace(prefix.String()) }
