package importfile

import (
	"net/netip"
	"strings"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// This file gives each address of hosts files and zones one holder, however many names it has.

const maxDNSNameBytes = 253

// A naming is a line that says that an address is in use. It may have no names.
type naming struct {
	at     Place
	addr   netip.Addr
	names  []string
	remark string
}

var (
	broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})
	// localNet is Debian's ip6-localnet.
	localNet = netip.AddrFrom16([16]byte{0xfe})
)

func (f *File) keepNames(addr netip.Addr, remark string, names ...string) {
	if addr.IsLoopback() || addr.IsMulticast() || addr.IsUnspecified() || addr.Zone() != "" || addr == broadcast || addr == localNet {
		f.passOver("loopback, multicast and other addresses of no network passed over")
		return
	}
	for i, name := range names {
		if names[i] = strings.TrimSuffix(name, "."); len(names[i]) > maxDNSNameBytes || oneLine(name) != name {
			f.problem("%s is no name: it has a control character, or more than %d bytes; correct it", quote(name), maxDNSNameBytes)
			return
		}
	}
	f.names = append(f.names, naming{f.at, addr, names, asDescription(remark)})
}

// addNamed adds each address where it first came up.
func addNamed(sets []*recordSet) {
	all := map[netip.Addr][]*naming{}
	for _, s := range sets {
		for i := range s.names {
			all[s.names[i].addr] = append(all[s.names[i].addr], &s.names[i])
		}
	}
	for _, s := range sets {
		for i := range s.names {
			n := &s.names[i]
			if s.at = n.at; all[n.addr][0] == n {
				s.addAllocation(s.holderOf(all[n.addr]), n.addr)
			} else {
				s.taken++
				s.noteRow("lines that joined an earlier one for the same address")
			}
		}
	}
}

// holderOf takes the first name that is no wildcard for the hostname.
func (f *File) holderOf(namings []*naming) *allotv1.Allocation {
	a := new(allotv1.Allocation)
	var aliases, remarks []string
	seenNames, seenRemarks := map[string]bool{"": true}, map[string]bool{"": true}
	for _, n := range namings {
		for _, name := range n.names {
			switch lower := strings.ToLower(name); {
			case seenNames[lower]:
			case a.GetHostname() == "" && name[0] != '*':
				a.Hostname, seenNames[lower] = name, true
			default:
				aliases, seenNames[lower] = append(aliases, name), true
			}
		}
		if !seenRemarks[n.remark] {
			remarks, seenRemarks[n.remark] = append(remarks, n.remark), true
		}
	}
	var rest string
	if a.Description, rest = cutAt(strings.Join(remarks, "\n"), maxDescriptionBytes); rest != "" {
		f.noteRow("comments cut at 4 KiB")
	}
	if list := strings.Join(aliases, " "); list != "" {
		if len(list) > maxLabelValueBytes {
			list = list[:strings.LastIndexByte(list[:maxLabelValueBytes+1], ' ')]
			f.noteRow("addresses with more than 1 KiB of names, whose last ones are left out")
		}
		a.Labels = map[string]string{"aliases": list}
		f.noteRow(`addresses with several names or a wildcard, which are in the label "aliases"`)
	}
	return a
}
