package importfile

import (
	"encoding/binary"
	"regexp"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

var iscLeasesStart = regexp.MustCompile(`(?i)^(lease\s+[\d.]+\s*\{|authoring-byte-order\s+\S+-endian\s*;|server-duid\s+("|[0-9a-f]+:)|` +
	`ia-(na|ta|pd)\s+("|[0-9a-f]+:)|failover\s+peer\s+"[^"]*"\s+state\s*\{|(host|group)\s+\S+\s*\{\s*dynamic\s*;)`)

func isISCLeases(start string) bool {
	preamble := iscPreamble.FindString(start)
	return iscLeasesStart.MatchString(start[len(preamble):]) || preamble == start && strings.Contains(start, "dhcpd.leases(5)")
}

// readISCLeases reads a journal: the last entry for an address or a host counts.
func (s *recordSet) readISCLeases(text string) error {
	var order binary.ByteOrder = binary.LittleEndian
	var hosts []*iscStatement
	last := map[string]*iscStatement{}
	s.readISCStatements(s.at.File, text, func(st *iscStatement) {
		switch kind := st.word(0); kind {
		case "lease":
			s.readISCLease(st, &lease{})
		case "ia-na", "ia-ta", "ia-pd":
			s.readISCAssociation(st, order)
		case "authoring-byte-order":
			if st.word(1) == "big-endian" {
				order = binary.BigEndian
			}
		case "host":
			hosts, last[iscString(st.word(1))] = append(hosts, st), st
		case "server-duid", "failover", "group", "class", "subclass":
			s.notes.add("entries not used", kind)
		default:
			s.problem("%s begins no entry of dhcpd.leases: remove it or, for a configuration, add --format isc", quote(kind))
		}
	})
	conf := iscConfig{dhcpPlan: newDHCPPlan(s)}
	for _, st := range hosts {
		if last[iscString(st.word(1))] == st {
			conf.readHost(st, newDHCPScope(nil))
		}
	}
	if conf.addHosts(); len(s.leases)+len(s.rows)+len(s.Problems) == 0 {
		s.notes.add("it has no leases", "")
	}
	return nil
}

// readISCAssociation reads an IA. Its name is the IAID, in the byte order of the server's processor, and then the DUID.
func (f *File) readISCAssociation(st *iscStatement, order binary.ByteOrder) {
	const iaidBytes = 4
	id := f.iscOctets(st.word(0), cellAt(st.words, 1))
	if len(id) <= iaidBytes {
		f.problem("%s: %s is too short for an IAID and a DUID", st.word(0), quote(cellAt(st.words, 1)))
		return
	}
	for _, inner := range st.block {
		switch f.at = inner.Place; inner.word(0) {
		case "iaaddr":
			f.readISCLease(inner, &lease{iaid: order.Uint32(id), client: id[iaidBytes:], temporary: st.word(0) == "ia-ta"})
		case "iaprefix":
			f.passOver(delegatedPrefixes)
		}
	}
}

func (f *File) readISCLease(st *iscStatement, l *lease) {
	before := len(f.Problems)
	addr, err := alloc.ParseAddr(st.word(1))
	f.check("address", err)
	l.place, l.addr = st.Place, addr
	var starts time.Time
	state, reserved := "active", false // The oldest versions write no state.
	for _, inner := range st.block {
		switch f.at = inner.Place; inner.word(0) {
		case "starts":
			starts = f.iscTime(inner)
		case "ends":
			l.ends = f.iscTime(inner)
		case "max-life":
			l.length = time.Duration(f.number("max-life", inner.word(1), 32)) * time.Second
		case "binding":
			state = inner.word(2)
		case "abandoned":
			state = "abandoned"
		case "reserved":
			reserved = true
		case "hardware":
			l.hardwareType, l.hardware = f.iscHardware(inner)
		case "uid":
			l.client = f.iscOctets("uid", cellAt(inner.words, 1))
		case "client-hostname":
			l.hostname = strings.ToValidUTF8(iscString(cellAt(inner.words, 1)), "")
		}
	}
	if !starts.IsZero() && l.ends.After(starts) {
		l.length = l.ends.Sub(starts)
	}
	l.length = min(l.length, longestLease)
	switch f.at = st.Place; state {
	case "active", "bootp":
	case "reserved":
		reserved = true
	case "abandoned":
		l.unusable = state
	case "free", "backup", "expired", "released", "reset":
		l.skipReason = endedLeases
	default:
		f.problem("the binding state %s is not one that ISC DHCP is known to write", quote(state))
	}
	if reserved && l.unusable == "" {
		l.ends, l.skipReason = time.Time{}, ""
		f.noteRow("leases that are reserved for their clients, and so have no end")
	}
	f.keepLease(l, before)
}

// iscTime reads "never", which is zero, "epoch SECONDS", or a weekday, date and time in UTC.
func (f *File) iscTime(st *iscStatement) time.Time {
	switch st.word(1) {
	case "never":
		return time.Time{}
	case "epoch":
		return time.Unix(f.seconds(st.word(0), st.word(2)), 0)
	}
	text := strings.Join(st.from(2), " ")
	t, err := time.Parse("2006/1/2 15:4:5", strings.TrimSuffix(text, " UTC"))
	if err != nil || t.Year() < 1970 {
		f.problem("%s: %s is no time such as 2026/03/01 14:30:00, after a weekday's number", st.word(0), quote(text))
	}
	return t
}
