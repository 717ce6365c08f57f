package importfile

import (
	"regexp"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
)

// longestLength tells an expiry from the lease length that a dnsmasq without a clock writes
// in its place. As a time, it is in 1980.
const longestLength = 10 * 365 * 24 * 60 * 60

var dnsmasqStart = regexp.MustCompile(`^\s*(duid [0-9a-fA-F:]+\s|\d+ +\S+ +[0-9a-fA-F]*[.:][0-9a-fA-F.:]+ +\S+ +[*0-9a-fA-F:]+\s*(\n|$))`)

func (s *recordSet) readDnsmasq(text string) error {
	for line := range strings.Lines(text) {
		s.at.Line++
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "duid":
		case words[0] == "agent-info" || words[0] == "vendorclass":
			s.noteRow("agent-info and vendorclass lines passed over")
		case len(words) != 5:
			s.problem("the line has %d words, and a lease has 5: expiry, MAC or IAID, address, hostname and client identifier", len(words))
		default:
			s.readDnsmasqLease(words)
		}
	}
	return nil
}

func (f *File) readDnsmasqLease(words []string) {
	before := len(f.Problems)
	addr, err := alloc.ParseAddr(words[2])
	f.check("address", err)
	l := &lease{place: f.at, addr: addr, hardwareType: dhcpowner.Ethernet}
	if expiry := f.seconds("expiry", words[0]); expiry > longestLength {
		l.ends = time.Unix(expiry, 0)
	} else if expiry > 0 {
		l.length = time.Duration(expiry) * time.Second
		l.ends = f.options.Now.Add(l.length)
		f.noteRow("leases with a length and no expiry, which run from now")
	}
	if kind, hardware, typed := strings.Cut(words[1], "-"); addr.Is6() {
		iaid, temporary := strings.CutPrefix(words[1], "T")
		l.iaid, l.temporary = uint32(f.number("IAID", iaid, 32)), temporary
	} else if typed && len(kind) == 2 {
		if octets := f.octets("hardware type", kind); len(octets) == 1 {
			l.hardwareType = octets[0]
		}
		l.hardware = f.octets("hardware address", hardware)
	} else {
		l.hardware = f.octets("MAC", words[1])
	}
	if words[3] != "*" {
		l.hostname = words[3]
	}
	if words[4] != "*" {
		l.client = f.octets("client identifier", words[4])
	}
	f.keepLease(l, before)
}
