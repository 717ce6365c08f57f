package importfile

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// lease is what a DHCP server knew of an address.
type lease struct {
	place        Place
	addr         netip.Addr
	hardwareType byte
	// client is a client identifier in IPv4, and a DUID in IPv6.
	hardware, client []byte
	iaid             uint32
	temporary        bool
	hostname         string
	// ends is zero for never, and length if it is not known.
	ends   time.Time
	length time.Duration
	// unusable, if set, is the server's word for an address that it found something unknown using.
	unusable string
	// skipReason, if set, is why the lease is not imported.
	skipReason string
}

// keepLease keeps a lease unless a problem has come up since before.
func (f *File) keepLease(l *lease, before int) {
	if len(f.Problems) == before {
		f.leases = append(f.leases, l)
	}
}

// endedLeases is the skipReason of a lease that is over. A file that has nothing else is no error.
const endedLeases = "ended leases passed over"

const (
	delegatedPrefixes = "delegated prefixes passed over"
	// longestLease is allot-dhcp's.
	longestLease = 365 * 24 * time.Hour
	// unusableFor is how long an import holds an abandoned or declined address.
	unusableFor = 24 * time.Hour
)

// emitLeases lets the last for an address win. Without its subnet, allot-dhcp will not renew a lease.
func (f *File) emitLeases(subnetOf func(netip.Addr) netip.Prefix) {
	last, macs := make(map[netip.Addr]int, len(f.leases)), map[string]bool{}
	for i := range f.leases {
		last[f.leases[i].addr] = i
	}
	for i := range f.leases {
		l := f.leases[i]
		switch f.at = l.place; {
		case last[l.addr] != i:
			f.noteRow("rows that a later one replaces")
		case l.unusable != "":
			f.emitUnusable(l)
		case l.skipReason == endedLeases || !l.ends.IsZero() && !l.ends.After(f.options.Now):
			f.noteRow(endedLeases)
		case l.skipReason != "":
			f.passOver(l.skipReason)
		default:
			f.emitLease(l, subnetOf(l.addr), macs)
		}
	}
}

// emitUnusable holds an address even if the server's own wait is over, since allot-dhcp does not ping before it offers one.
func (f *File) emitUnusable(l *lease) {
	f.noteRow(l.unusable + " addresses, which are held for a day since something unknown may be using them")
	f.emit(Row{f.at, &allotv1.Record{Ttl: durationpb.New(unusableFor), Kind: &allotv1.Record_Allocation{Allocation: &allotv1.Allocation{
		Address: l.addr.String(), Owner: apitext.UnknownOwner(l.unusable), Interface: l.addr.String(),
		ExpireTime: timestamppb.New(f.options.Now.Add(unusableFor)),
	}}}})
}

// emitLease must end an IPv6 lease's interface with the IAID as allot-dhcp does, or that will not renew the lease.
func (f *File) emitLease(l *lease, subnet netip.Prefix, macs map[string]bool) {
	a := &allotv1.Allocation{Address: l.addr.String(), Interface: subnet.String(), Hostname: oneLine(l.hostname)}
	if l.addr.Is4() {
		a.Owner = dhcpowner.OfIPv4(l.client, l.hardwareType, l.hardware)
	} else if len(l.client) > 0 {
		a.Owner = dhcpowner.ByDUID(l.client)
	}
	switch {
	case a.GetOwner() == "":
		a.Owner, a.Interface = apitext.UnknownOwner(a.GetAddress()), ""
		f.noteRow("leases that allot-dhcp will not renew, since they identify no client")
	case !subnet.IsValid():
		a.Interface = a.GetAddress()
		f.noteRow("leases that allot-dhcp will not renew, since their subnet is not known")
	case l.temporary:
		a.Interface = a.GetAddress()
		f.noteRow("temporary addresses, which are kept until they end but not renewed")
	case l.addr.Is6():
		a.Interface += fmt.Sprintf("/%08x", l.iaid)
	}
	// On a network a MAC belongs to one holder, and each of a machine's leases is another.
	if mac := dhcpowner.MAC(l.hardwareType, l.hardware); mac != "" && l.addr.Is4() && !macs[mac] {
		a.Mac, macs[mac] = mac, true
	} else if mac != "" {
		a.Labels = map[string]string{"mac": mac}
	}
	record := &allotv1.Record{Kind: &allotv1.Record_Allocation{Allocation: a}}
	if !l.ends.IsZero() {
		if a.ExpireTime = timestamppb.New(l.ends); l.length > 0 {
			record.Ttl = durationpb.New(l.length)
		}
	}
	f.emit(Row{f.at, record})
}

func (f *File) check(name string, err error) {
	if err != nil {
		f.problem("%s: %v", name, err)
	}
}

func (f *File) number(name, text string, bits int) uint64 {
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		f.problem("%s: %s is no whole number, or is too large", name, quote(text))
	}
	return n
}

// seconds reads a Unix time, within the years that a timestamp can hold.
func (f *File) seconds(name, text string) int64 { return int64(f.number(name, text, 37)) }

func (f *File) octets(name, text string) []byte {
	octets, err := hex.DecodeString(strings.ReplaceAll(text, ":", ""))
	if err != nil {
		f.problem("%s: %s is not bytes in hexadecimal", name, quote(text))
	}
	return octets
}
