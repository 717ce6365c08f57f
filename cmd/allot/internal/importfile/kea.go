package importfile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

var (
	keaStart  = regexp.MustCompile(`^\s*address,(hwaddr,client_id|duid),valid_lifetime,expire,`)
	keaEscape = regexp.MustCompile(`&#x[0-9a-fA-F]{2}`)
)

type journalFile struct{ path, text string }

// earlierJournals returns what Kea's clean-up has moved out of a lease file, oldest first.
func earlierJournals(path string) (files []journalFile, err error) {
	for _, suffix := range []string{".completed", ".2", ".1"} {
		data, err := os.ReadFile(path + suffix)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if files = append(files, journalFile{path + suffix, string(data)}); suffix == ".completed" {
			break
		}
	}
	return files, nil
}

// readKea splits lines itself: Kea escapes commas, and quotes mean nothing to it.
func (r *reader) readKea(files []journalFile) {
	var leases []lease
	for i, file := range files {
		if r.place = (place{file: file.path}); i < len(files)-1 {
			r.notes.add("earlier parts of the journal that were read too", file.path)
		}
		var titles []string
		for line := range strings.Lines(file.text) {
			r.line++
			if line = trim(line); line == "" {
				continue
			}
			cells := strings.Split(line, ",")
			if keaStart.MatchString(line) {
				titles = cells
			} else if titles == nil {
				r.problem(`this is not the header of a Kea lease file, which begins "address,hwaddr,client_id" or "address,duid"`)
				break
			} else if len(cells) != len(titles) {
				r.problem("the row has %d cells, and the header has %d: copy the file again while Kea is stopped", len(cells), len(titles))
			} else if l, ok := r.keaLease(func(title string) string { return cellAt(cells, slices.Index(titles, title)) }); ok {
				leases = append(leases, l)
			}
		}
		for _, title := range titles {
			if !slices.Contains(keaUsed, title) {
				r.notes.add("columns not used", oneLine(title))
			}
		}
	}
	r.addLeases(leases)
}

var keaUsed = strings.Fields("address hwaddr hwtype client_id duid iaid valid_lifetime expire hostname state lease_type")

func (r *reader) keaLease(cell func(title string) string) (lease, bool) {
	var f fields
	addr, err := alloc.ParseAddr(cell("address"))
	f.check("address", err)
	lifetime, leaseType := f.number("valid_lifetime", cell("valid_lifetime"), 32), f.number("lease_type", cmp.Or(cell("lease_type"), "0"), 8)
	l := lease{
		place: r.place, addr: addr, temporary: leaseType == 1,
		hardwareType: byte(f.number("hwtype", cmp.Or(cell("hwtype"), "1"), 16)),
		hardware:     f.octets("hwaddr", cell("hwaddr")),
		client:       f.octets("the client's identifier", cmp.Or(cell("client_id"), cell("duid"))),
		iaid:         uint32(f.number("iaid", cmp.Or(cell("iaid"), "0"), 32)),
		hostname: keaEscape.ReplaceAllStringFunc(cell("hostname"), func(escape string) string {
			octet, _ := hex.DecodeString(escape[len("&#x"):]) // The pattern has checked it.
			return string(octet)
		}),
	}
	if lifetime != math.MaxUint32 {
		l.ends, l.length = time.Unix(f.seconds("expire", cell("expire")), 0), time.Duration(lifetime)*time.Second
	}
	switch state := f.number("state", cmp.Or(cell("state"), "0"), 32); {
	case state > 4 || leaseType > 2:
		f.check("state or lease_type", errors.New("the number is not one that Kea is known to write"))
	case lifetime == 0 || state == 2 || state == 3:
		l.passOver = "ended leases passed over"
	case state == 1:
		l.passOver = "declined addresses passed over, which something unknown may be using"
	case leaseType == 2:
		l.passOver = "delegated prefixes passed over"
	}
	return l, f.sound(r)
}
