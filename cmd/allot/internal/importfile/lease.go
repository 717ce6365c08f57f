package importfile

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// lease is what a DHCP server knew of an address.
type lease struct {
	place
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
	// passOver, if set, is why the lease is not imported.
	passOver string
}

func (l *lease) mac() string {
	if l.hardwareType != dhcpowner.Ethernet {
		return ""
	}
	return dhcpowner.MAC(l.hardware)
}

// owner is empty if the lease does not identify its client.
func (l *lease) owner() string {
	switch {
	case !l.addr.Is6():
		return dhcpowner.OfIPv4(l.client, l.hardwareType, l.hardware)
	case len(l.client) > 0:
		return dhcpowner.ByDUID(l.client)
	}
	return ""
}

// addLeases takes leases in the order in which they were written. The last for an address wins.
func (r *reader) addLeases(leases []lease) {
	last, macs := make(map[netip.Addr]int, len(leases)), map[string]bool{}
	for i := range leases {
		last[leases[i].addr] = i
	}
	for i := range leases {
		l := &leases[i]
		switch r.place = l.place; {
		case last[l.addr] != i:
			r.noteRow("rows that a later one replaces")
		case l.passOver != "":
			r.noteRow(l.passOver)
		case !l.ends.IsZero() && !l.ends.After(r.Now):
			r.noteRow("ended leases passed over")
		default:
			r.addLease(l, macs)
		}
	}
}

// addLease must end an IPv6 lease's interface with the IAID as allot-dhcp does, or that will not renew the lease.
func (r *reader) addLease(l *lease, macs map[string]bool) {
	a := &allotv1.Allocation{Address: l.addr.String(), Owner: l.owner(), Hostname: oneLine(l.hostname)}
	if r.Subnet != nil {
		if prefix := r.Subnet("", l.addr); prefix.IsValid() {
			a.Interface = prefix.String()
		}
	}
	switch {
	case a.GetOwner() == "":
		a.Owner, a.Interface = defaultOwner+a.GetAddress(), ""
		r.noteRow("leases that allot-dhcp will not renew, since they identify no client")
	case a.GetInterface() == "":
		a.Interface = a.GetAddress()
		r.noteRow("leases that allot-dhcp will not renew, since their subnet is not known")
	case l.temporary:
		a.Interface = a.GetAddress()
		r.noteRow("temporary addresses, which are kept until they end but not renewed")
	case l.addr.Is6():
		a.Interface += fmt.Sprintf("/%08x", l.iaid)
	}
	// On a network a MAC belongs to one holder, and each of a machine's leases is another.
	if mac := l.mac(); mac != "" && l.addr.Is4() && !macs[mac] {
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
	r.add(record)
}

// fields reads the parts of a line, and keeps what is wrong with them.
type fields struct{ faults []error }

func (f *fields) check(name string, err error) {
	if err != nil {
		f.faults = append(f.faults, fmt.Errorf("%s: %w", name, err))
	}
}

func (f *fields) number(name, text string, bits int) uint64 {
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		f.check(name, errors.New(quote(text)+" is no whole number, or is too large"))
	}
	return n
}

// seconds reads a Unix time, within the years that a timestamp can hold.
func (f *fields) seconds(name, text string) int64 { return int64(f.number(name, text, 37)) }

func (f *fields) octets(name, text string) []byte {
	octets, err := hex.DecodeString(strings.ReplaceAll(text, ":", ""))
	if err != nil {
		f.check(name, errors.New(quote(text)+" is not bytes in hexadecimal"))
	}
	return octets
}

func (f *fields) sound(r *reader) bool {
	for _, err := range f.faults {
		r.problem("%v", err)
	}
	return len(f.faults) == 0
}
