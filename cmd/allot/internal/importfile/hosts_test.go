package importfile

import "testing"

const hostsFile = `# The office
127.0.0.1	localhost
::1 ip6-localhost ip6-loopback
fe00::0 ip6-localnet
ff02::1 ip6-allnodes
fe80::1%lo0 localhost
255.255.255.255 broadcasthost
0.0.0.0 ads.example

10.0.0.5	a.example a # in the attic
  10.0.0.5 www.example. A
2001:db8::5 a.example
#10.0.0.6 gone
10.0.0.7
`

func TestHostsFile(t *testing.T) {
	expect(t, hostsFile, `
allocation{address:"10.0.0.5" owner:"a.example" interface:"10.0.0.5" hostname:"a.example" description:"in the attic"`+
		labels("aliases", "a www.example")+`}
allocation{address:"2001:db8::5" owner:"a.example" interface:"2001:db8::5" hostname:"a.example"}
allocation{address:"10.0.0.7" owner:"imported:10.0.0.7"}`, "of no network passed over: lines 2, 3", "same address: line 11")
	if r := readBytes([]byte(hostsFile), testOptions); r.Format != "hosts" || !r.Scattered {
		t.Errorf("format %q, scattered %v", r.Format, r.Scattered)
	}
	expectStop(t, "10.0.0.1 a\n10.0.0.2 b\n10.0.0.300 c\n", 3, "10.0.0.300")
	expectStop(t, "127.0.0.1 localhost\n", 0, "none gives a record")
}

func FuzzHosts(f *testing.F) { fuzzFormat(f, "hosts", hostsFile) }
