package importfile

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const (
	// maxGenerated is how many records a zone may have beyond its number of lines.
	maxGenerated     = 1 << 18
	maxGenerateBytes = 512
	// noOrigin stands for an origin that only the server's configuration has.
	noOrigin = "allot.invalid."
)

var (
	zoneStart = regexp.MustCompile(`(?i)^(?:[ \t]*(?:;.*)?\n)*(?:; <<>> DiG |\$(?:ORIGIN|TTL|GENERATE|INCLUDE)[ \t]|` +
		`[\w@*./-]*[ \t]+(?:\[AGE:\d+\][ \t]+)?(?:\d\w*[ \t]+)?(?:IN[ \t]+(?:\d\w*[ \t]+)?)?` +
		`(?:SOA[ \t]+\S+[ \t]+\S+\s+[(\d;]|SOA[ \t]+\S+[ \t]+[^\s(]+\(|SOA[ \t]*\(|` +
		`(?:A[ \t]+\d+\.\d+\.\d+\.\d+|AAAA[ \t]+[\da-f:]+|(?:NS|PTR|CNAME|MX[ \t]+\d+)[ \t]+[\w.-]+\.)[ \t]*(?:[;\n]|$)))`)
	// zoneAge is the time stamp that Windows gives a dynamic record.
	zoneAge = regexp.MustCompile(`\[AGE:\d+\]`)
	// privateType matches up to a type that some server has made up, or that dig adds. None has an address.
	privateType = regexp.MustCompile(`^([^\s;$]*[ \t]+(?:\d\w*[ \t]+)?(?:IN[ \t]+)?)(?:WINSR?|ALIAS|ANAME|ANY[ \t]+TSIG)[ \t]`)
	// windowsZone is the comment in which Windows names a zone.
	windowsZone = regexp.MustCompile(`(?m)^;\s+Database file \S+ for (?:Default zone scope in zone (\S+)\.|(\S+) zone\.)`)
	reverseZone = regexp.MustCompile(`(?i)(?:^|[._-])((?:\d{1,3}\.){1,3}in-addr\.arpa|(?:[\da-f]\.)+ip6\.arpa)`)
	digTransfer = regexp.MustCompile(`(?im)^; <<>> DiG .*\baxfr\b`)
	zoneError   = regexp.MustCompile(`^dns: | at line: \d+:\d+$`)
)

func (s *recordSet) readZone(text string) error {
	s.Scattered = true
	if text = s.plainZone(text); len(s.Problems) > 0 {
		return nil
	}
	rest := strings.NewReader(text)
	parser := dns.NewZoneParser(rest, noOrigin, "")
	parser.SetDefaultTTL(0)
	counted, most := 0, s.at.Line+maxGenerated
	s.at.Line = 1
	findLine := func() { // The parser takes a byte at a time, up to the end of a record's line.
		end := max(counted, len(text)-rest.Len()-1)
		s.at.Line, counted = s.at.Line+strings.Count(text[counted:end], "\n"), end
	}
	origin, records, starts := originOf(s.at.File, text), 0, 0
	for record, more := parser.Next(); more; record, more = parser.Next() {
		findLine()
		if records++; records > most {
			return fmt.Errorf("$GENERATE makes more than %d records, which is the limit; remove it, and reserve its range", maxGenerated)
		}
		if header := record.Header(); header.Rrtype == dns.TypeSOA {
			if starts++; !strings.HasSuffix(header.Name, noOrigin) {
				origin = header.Name
			}
		}
		if !s.readZoneRecord(record, origin, strings.TrimLeft(parser.Comment(), ";")) {
			return nil
		}
	}
	switch findLine(); {
	case parser.Err() != nil:
		cause, _ := cutAt(zoneError.ReplaceAllString(parser.Err().Error(), ""), maxJoinedBytes)
		s.problem("this is no record of a zone (%s): correct it, or remove it", oneLine(cause))
	case starts < 2 && digTransfer.MatchString(text):
		s.problem("the transfer failed or is cut short, since it does not end with the zone's SOA record: run dig again")
	case records == 0:
		s.passOver("it has no records")
	}
	return nil
}

// plainZone returns a zone, line for line, without what the parser does not know. It leaves the last line current.
func (f *File) plainZone(text string) string {
	var plain strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "\u00a0", " ")) {
		f.at.Line++
		statement, _, _ := strings.Cut(line, ";")
		switch upper := strings.ToUpper(statement); {
		case strings.HasPrefix(upper, "$INCLUDE"):
			f.problem(`$INCLUDE is not followed: paste that file here, or import what "named-compilezone -o - ZONE FILE" prints`)
		case strings.HasPrefix(upper, "$GENERATE") && (len(statement) > maxGenerateBytes || strings.Contains(statement, "(")):
			f.problem("a $GENERATE must be one line of at most %d bytes, without brackets: shorten it", maxGenerateBytes)
		case strings.HasPrefix(upper, "$GENERATE"):
			f.noteRow("$GENERATE lines, all of whose addresses are held")
		}
		plain.WriteString(privateType.ReplaceAllString(zoneAge.ReplaceAllString(line, ""), "${1}TXT "))
	}
	return plain.String() + "\n"
}

// originOf returns the origin that a comment or a file's name leaves no doubt of, or "".
func originOf(path, text string) string {
	if match := windowsZone.FindStringSubmatch(text[:min(len(text), 1<<10)]); match != nil {
		return dns.Fqdn(match[1] + match[2])
	}
	if match := reverseZone.FindStringSubmatch(filepath.Base(path)); match != nil {
		return dns.Fqdn(match[1])
	}
	return ""
}

// readZoneRecord returns false after a problem that every further record would have too.
func (f *File) readZoneRecord(record dns.RR, origin, remark string) bool {
	complete := func(name string) string {
		relative, cut := strings.CutSuffix(name, noOrigin)
		if !cut {
			return name
		}
		if origin == "" {
			f.notes.add(`names are left without their domain, since no line such as "$ORIGIN example.com." gives it`, "")
		}
		return relative + origin
	}
	var ip []byte
	switch record := record.(type) {
	case *dns.A:
		ip = record.A
	case *dns.AAAA:
		ip = record.AAAA
	case *dns.PTR:
		return f.readPointer(strings.ToLower(complete(record.Hdr.Name)), complete(record.Ptr), remark)
	default:
		f.passed++
		f.notes.add("types of record passed over", dns.Type(record.Header().Rrtype).String())
		return true
	}
	if addr, ok := netip.AddrFromSlice(ip); ok {
		f.keepNames(addr.Unmap(), remark, complete(record.Header().Name))
	} else {
		f.problem("the record has no address: add it, or remove the line")
	}
	return true
}

func (f *File) readPointer(owner, name, remark string) bool {
	switch addr, ok := reversedAddr(owner); {
	case ok:
		f.keepNames(addr, remark, name)
	case strings.ContainsAny(owner, "_*"):
		f.passOver("PTR records of services and wildcards passed over")
	case strings.HasSuffix(owner, ".arpa."):
		f.problem("%s is not the name of one address: correct it, or the $ORIGIN above it", quote(owner))
	default:
		f.problem(`the network of the PTR record %s is not given: begin the file with a line such as "$ORIGIN 2.0.192.in-addr.arpa."`,
			quote(cmp.Or(strings.TrimSuffix(owner, "."), "@")))
		return false
	}
	return true
}

// reversedAddr also reads the names of a classless delegation, such as 5.0/25.2.0.192.in-addr.arpa.
func reversedAddr(name string) (netip.Addr, bool) {
	digits, is4 := strings.CutSuffix(name, ".in-addr.arpa.")
	digits, is6 := strings.CutSuffix(digits, ".ip6.arpa.")
	parts := strings.Split(digits, ".")
	slices.Reverse(parts)
	if is6 && len(parts) == 32 {
		octets, err := hex.DecodeString(strings.Join(parts, ""))
		addr, _ := netip.AddrFromSlice(octets)
		return addr.Unmap(), err == nil && len(octets) == 16
	}
	if len(parts) == 5 && strings.Trim(parts[3], "0123456789") != "" {
		parts = slices.Delete(parts, 3, 4)
	}
	addr, err := netip.ParseAddr(strings.Join(parts, "."))
	return addr, is4 && err == nil && addr.Is4()
}
