package importfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// readJoined returns the records of several files in a fixed order, and all that is said of them.
func readJoined(texts ...string) (records []string, said string) {
	var rows []Row
	var files []*File
	for i, text := range texts {
		files = append(files, Read(fmt.Sprint("f", i), strings.NewReader(text), testOptions, collect(&rows)))
	}
	Join(files...)
	for _, f := range files {
		f.Finish(func(netip.Addr) netip.Prefix { return netip.Prefix{} })
		said += fmt.Sprintln(f.Problems, f.Notes())
	}
	for _, row := range rows {
		records = append(records, strings.Join(strings.Fields(row.Record.String()), " "))
	}
	slices.Sort(records)
	return records, said
}

func expectStop(t *testing.T, file string, line int, cause string) {
	t.Helper()
	r := readBytes([]byte(file), testOptions)
	if len(r.Problems) != 1 || r.Problems[0].Line != line || !strings.Contains(r.Problems[0].Message, cause) {
		t.Errorf("%.60q: got %v, want %q on line %d", file, r.Problems, cause, line)
	}
}

func TestAnAddressNamedInSeveralFilesHasOneHolder(t *testing.T) {
	records, said := readJoined("a.example. A 10.0.0.5", "5.0.0.10.in-addr.arpa. PTR b.example.", "::1 localhost\n10.0.0.5 A.example")
	if len(records) != 1 || !strings.Contains(records[0], `hostname:"a.example"`) || !strings.Contains(records[0], `value:"b.example"`) ||
		strings.Contains(said, "none gives") {
		t.Error(records, said)
	}
}

func TestOtherFilesAreNotTakenForHostsZonesOrAWS(t *testing.T) {
	for _, start := range []string{
		"IP\tHost\n10.0.0.1\tgw\n10.0.0.2\tdb\n", "10.0.0.0/24 office\n", "10.0.0.1 gw\n10.0.0.2 db\n10.0.1.0/24 lab\n",
		"10.0.0.0 255.255.255.0 lan\n", "10.0.0.1,gw\n", "10.0.0.1\n10.0.0.2\n", "10.0.0.1\tgw\t02:00:5e:10:00:01\n",
		";;\nHosts in A block;;\nIP;Name;\n", "Site A 10.0.0.0/24\n", `{"format":"allot-export","version":1}` + "\n" + `{"VpcId":"vpc-1"}`,
		`{"subnets": [{"cidr": "10.0.0.0/24"}]}`, `[{"name": "subnet-1", "addressPrefix": "10.0.0.0/24"}]`,
	} {
		if source := sourceOf("", start); source != nil && slices.Contains([]string{"aws", "hosts", "zone"}, source.format) {
			t.Errorf("%q is taken for %s", start, source.format)
		}
	}
}
