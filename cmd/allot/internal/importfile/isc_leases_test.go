package importfile

import (
	"fmt"
	"strings"
	"testing"
)

const iscLeases = `# Written by a server.
authoring-byte-order little-endian;
server-duid "\000\001;}";
failover peer "pair" state { my state normal at 4 2027/01/14 00:00:00; }
lease 10.0.0.1 { ends never; binding state active; hardware ethernet 02:00:00:00:00:01; }
lease 10.0.0.2 {
  starts 5 2027/01/15 08:00:00;
  ends 5 2027/01/15 09:00:00;
  binding state active;
  next binding state free;
  hardware ethernet 2:0:0:0:0:2;
  uid "\377\"#\\";
  client-hostname "Ann's {pc}";
  on expiry { set x = "y"; }
}
lease 10.0.0.3 { ends epoch 1800000060; # a date
  hardware ethernet 02:00:00:00:00:03; uid 1:2:0:0:0:0:3; }
lease 10.0.0.4 { ends 4 2026/01/01 00:00:00; binding state abandoned; }
lease 10.0.0.5 { ends never; binding state backup; }
lease 10.0.0.6 { ends 4 2026/01/01 00:00:00; binding state free; reserved; hardware ethernet 02:00:00:00:00:06; }
lease 10.0.0.1 { ends never; binding state released; hardware ethernet 02:00:00:00:00:01; }
host kept { dynamic; hardware ethernet 02:00:00:00:00:07; fixed-address 10.0.0.7; }
host gone { dynamic; hardware ethernet 02:00:00:00:00:08; fixed-address 10.0.0.8; }
host gone { dynamic; deleted; }
ia-na "\001\002\003\004\000\004\011" { iaaddr fd00::1 { binding state active; max-life 60; ends epoch 1800000060; } }
ia-pd 1:2:3:4:0:4:9 { iaprefix fd00:1::/56 { binding state active; ends never; } }
`

func TestISCLeases(t *testing.T) {
	expect(t, iscLeases, `
reservation{address:"10.0.0.7" mac:"02:00:00:00:00:07" hostname:"kept"}
allocation{address:"10.0.0.2" owner:"dhcp:id:ff22235c" interface:"10.0.0.0/16" mac:"02:00:00:00:00:02" hostname:"Ann's {pc}" `+
		`expire_time{seconds:1800003600}} ttl{seconds:3600}
allocation{address:"10.0.0.3" owner:"dhcp:02:00:00:00:00:03" interface:"10.0.0.0/16" mac:"02:00:00:00:00:03" `+
		`expire_time{seconds:1800000060}}
allocation{address:"10.0.0.4" owner:"imported:abandoned" interface:"10.0.0.4" expire_time{seconds:1800086400}} ttl{seconds:86400}
allocation{address:"10.0.0.6" owner:"dhcp:02:00:00:00:00:06" interface:"10.0.0.0/16" mac:"02:00:00:00:00:06"}
allocation{address:"fd00::1" owner:"dhcp:duid:000409" interface:"fd00::/64/04030201" expire_time{seconds:1800000060}} ttl{seconds:60}`,
		"ended leases passed over: lines 19, 21", "delegated prefixes")
	expect(t, "authoring-byte-order big-endian;\nia-na 1:2:3:4:0:4:9 { iaaddr fd00::1 { ends never; } }",
		`allocation{address:"fd00::1" owner:"dhcp:duid:000409" interface:"fd00::/64/01020304"}`)
}

// expectRefusals wants of each file a first problem that has the text, which may begin with its line.
func expectRefusals(t *testing.T, format string, files map[string]string) {
	t.Helper()
	for file, want := range files {
		problems := readBytes([]byte(file), Options{Format: format, Now: testOptions.Now}).Problems
		if len(problems) == 0 || !strings.Contains(fmt.Sprintf("%d: %s", problems[0].Line, problems[0].Message), want) {
			t.Errorf("%q: got %v, want %q", file, problems, want)
		}
	}
}

func TestISCLeasesThatAreRefused(t *testing.T) {
	expectRefusals(t, "isc-leases", map[string]string{
		"\nlease 10.0.0.1 {\nends never;":             "2: the file ends inside",
		"lease 10.0.0.1 {\nends 1 01/02/2027 0:0:0;}": "2: ends:",
		"lease 10.0.0.1 { binding state new; }":       "1: the binding state",
		"lease 10.0.0.1 { ends never }":               "lacks its semicolon",
		"ia-na 1:2 { }":                               "too short",
		"subnet6 fd00::/64 { }":                       "--format isc",
		strings.Repeat("a {", 40):                     "nested more than 32",
	})
}

func FuzzISCLeases(f *testing.F) { fuzzFormat(f, "isc-leases", iscLeases) }
