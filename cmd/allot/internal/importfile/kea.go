package importfile

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/textfile"
)

var (
	keaStart  = regexp.MustCompile(`^\s*address,(hwaddr,client_id|duid),valid_lifetime,expire,`)
	keaEscape = regexp.MustCompile(`&#x[0-9a-fA-F]{2}`)
)

// readKea first reads what Kea's clean-up has moved out of the file, oldest first.
func (s *recordSet) readKea(text string) error {
	path := s.at.File
	for _, suffix := range []string{".completed", ".2", ".1"} {
		if info, err := os.Stat(path + suffix); err == nil && info.Size() > maxListBytes {
			return fmt.Errorf("%s is larger than %d MiB, which is the limit; let Kea clean it up first", path+suffix, maxListBytes>>20)
		}
		data, err := os.ReadFile(path + suffix)
		if path == "-" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		s.at = Place{File: path + suffix}
		if err != nil {
			return err
		}
		earlier, err := textfile.Read(bytes.NewReader(data), &s.options.Encoding)
		if err != nil {
			return err
		}
		s.notes.add("earlier parts of the journal that were read too", path+suffix)
		if s.readKeaPart(path+suffix, earlier); suffix == ".completed" {
			break
		}
	}
	s.readKeaPart(path, text)
	return nil
}

// readKeaPart splits lines itself: Kea escapes commas, and quotes mean nothing to it.
func (f *File) readKeaPart(path, text string) {
	f.beginPart(path)
	var titles []string
	for line := range strings.Lines(text) {
		f.at.Line++
		switch cells := strings.Split(trim(line), ","); {
		case trim(line) == "":
		case keaStart.MatchString(trim(line)):
			titles = cells
		case titles == nil:
			f.problem(`this is not the header of a Kea lease file, which begins "address,hwaddr,client_id" or "address,duid"`)
			return
		case len(cells) != len(titles):
			f.problem("the row has %d cells, and the header has %d: copy the file again while Kea is stopped", len(cells), len(titles))
		default:
			f.readKeaLease(func(title string) string { return cellAt(cells, slices.Index(titles, title)) })
		}
	}
	for _, title := range titles {
		if !slices.Contains(keaUsed, title) {
			f.notes.add("columns not used", oneLine(title))
		}
	}
}

var keaUsed = strings.Fields("address hwaddr hwtype client_id duid iaid valid_lifetime expire hostname state lease_type")

// keaTable is a lease file that a spreadsheet has saved. As a plain sheet, its leases would get owners that allot-dhcp does not know.
var keaTable = &tableSource{
	titles: [][]string{{"address", "hwaddr", "validlifetime", "expire"}, {"address", "duid", "validlifetime", "expire"}},
	read: func(s *recordSet, cell func(...string) string) {
		s.notes.add("read as Kea's leases", "")
		s.readKeaLease(func(title string) string { return cell(fold(title)) })
	},
}

func (f *File) readKeaLease(cell func(title string) string) {
	before := len(f.Problems)
	addr, err := alloc.ParseAddr(cell("address"))
	f.check("address", err)
	lifetime := f.number("valid_lifetime", cell("valid_lifetime"), 32)
	leaseType := f.number("lease_type", cmp.Or(cell("lease_type"), "0"), 8)
	l := &lease{
		place: f.at, addr: addr, temporary: leaseType == 1,
		hardwareType: byte(f.number("hwtype", cmp.Or(cell("hwtype"), "1"), 16)),
		hardware:     f.octets("hwaddr", cell("hwaddr")),
		client:       f.octets("the client's identifier", cmp.Or(cell("client_id"), cell("duid"))),
		iaid:         uint32(f.number("iaid", cmp.Or(cell("iaid"), "0"), 32)),
		hostname: keaEscape.ReplaceAllStringFunc(trim(cell("hostname")), func(escape string) string {
			octet, _ := hex.DecodeString(escape[len("&#x"):]) // The pattern has checked it.
			return string(octet)
		}),
	}
	if !utf8.ValidString(l.hostname) {
		f.problem("hostname: the escapes in %s are not UTF-8: correct or remove it", quote(cell("hostname")))
	}
	if lifetime != math.MaxUint32 {
		l.ends, l.length = time.Unix(f.seconds("expire", cell("expire")), 0), time.Duration(lifetime)*time.Second
	}
	switch state := f.number("state", cmp.Or(cell("state"), "0"), 32); {
	case state > 4 || leaseType > 2:
		f.problem("state or lease_type: the number is not one that Kea is known to write")
	case lifetime == 0 || state == 2 || state == 3:
		l.skipReason = endedLeases
	case state == 1:
		l.unusable = "declined"
	case leaseType == 2:
		l.skipReason = delegatedPrefixes
	}
	f.keepLease(l, before)
}
