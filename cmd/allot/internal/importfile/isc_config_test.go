package importfile

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const iscConf = `# subnet 10.9.0.0 netmask 255.255.255.0 { }
option classless code 121 = array of { unsigned integer 8 };
option domain-name "Corp.example";
option domain-name-servers 10.0.0.53, ns.corp.example;
key "k" { algorithm hmac-sha256; secret "c2VjcmV0"; };
shared-network "First floor" {
  subnet 10.0.0.0 netmask 255.255.255.0 {
    option routers 10.0.0.254, 10.0.0.253;
    option classless 16, 10,5, 10,0,0,9, 0, 10,0,0,254;
    next-server 10.0.0.69;
    if option user-class = "a" { filename "a"; option routers 10.0.0.252; } else { filename "b"; }
    host gw { hardware ethernet 02:00:00:00:00:fe; fixed-address 10.0.0.254; }
  }
  pool { deny dynamic bootp clients; range 10.0.0.199 10.0.0.100; option interface-mtu 1400; }
  pool { allow members of "phones"; range 10.0.0.200 10.0.0.209; }
}
group {
  option domain-name-servers 10.1.0.53;
  SUBNET 10.1.0.0 NETMASK 255.255.255.0
  { range dynamic-bootp 10.1.0.10 10.1.0.19; deny unknown-clients; }
  host a { hardware ethernet 2:0:0:0:0:1; fixed-address 10.0.0.5, 10.1.0.5, 10.1.0.6; option host-name "printer"; }
  host b { option dhcp-client-identifier "b"; fixed-address 10.1.0.7; }
  host c { hardware ethernet 02:00:00:00:00:03; }
}
default-lease-time 7200; max-lease-time 600;
subnet6 fd00::/64 { range6 fd00::100/120; option dhcp6.name-servers fd00::53; prefix6 fd00:1:: fd00:1:0:f00:: /56; }
host d { host-identifier option dhcp6.client-id 0:3:0:1:2:0:0:0:0:4; fixed-address6 fd00::5; }
`

func TestISCConfig(t *testing.T) {
	const common = `search_domains:"corp.example" dhcp_dynamic:true dhcp_lease_time{seconds:600}`
	expect(t, iscConf, `
network{name:"First-floor"}
subnet{cidr:"10.0.0.0/24" network:"First-floor" gateway:"10.0.0.254" ranges:"10.0.0.100-10.0.0.199" exclude:["10.0.0.252","10.0.0.253"] `+
		`options{dns_servers:"10.0.0.53" mtu:1400 boot_server:"10.0.0.69" routes{destination:"10.5.0.0/16" via:"10.0.0.9"} `+common+`}}
reservation{address:"10.0.0.200-10.0.0.209" description:'DHCP pool for certain clients: allow members of "phones"'}
subnet{cidr:"10.1.0.0/24" gateway:"none" ranges:"10.1.0.0" options{dns_servers:"10.1.0.53" `+common+`}}
reservation{address:"10.1.0.10-10.1.0.19" description:"DHCP pool for certain clients: deny unknown-clients"}
subnet{cidr:"fd00::/64" gateway:"none" ranges:"fd00::100-fd00::1ff" `+
		`options{dns_servers:"fd00::53" dhcp_dynamic:true dhcp_lease_time{seconds:600}}}
subnet{cidr:"fd00:1::/52" gateway:"none" ranges:"fd00:1::" description:"Prefixes that DHCPv6 delegates"}
reservation{address:"10.0.0.5" mac:"02:00:00:00:00:01" hostname:"printer" description:"a"}
reservation{address:"10.1.0.5" mac:"02:00:00:00:00:01" hostname:"printer" description:"a"}
reservation{address:"10.1.0.6" description:"printer a"}
reservation{address:"10.1.0.7" owner:"dhcp:id:62" interface:"10.1.0.0/24" hostname:"b"}
reservation{address:"fd00::5" mac:"02:00:00:00:00:04" hostname:"d"}`,
		"ns.corp.example", "conditionals", "a router's address", "without a fixed address: line 23")
}

func TestISCPoolsAreOpenOnlyIfTheyServeStrangers(t *testing.T) {
	for _, c := range []struct {
		around, inside string
		open           bool
	}{
		{open: true},
		{inside: "allow unknown-clients;", open: true},
		{inside: "deny known clients;", open: true},
		{around: "group { deny unknown-clients; }", open: true},
		{inside: "allow known-clients;"},
		{inside: "deny unknown clients;"},
		{inside: "deny all clients;"},
		{inside: "allow dynamic bootp clients;"},
		{around: "ignore unknown-clients;"},
		{around: "boot-unknown-clients off;"},
		{around: "if not known { deny booting; }"},
	} {
		r := readBytes([]byte("subnet 10.0.0.0 netmask 255.0.0.0 { pool { range 10.0.0.5 10.0.0.6;"+c.inside+"} }"+c.around), testOptions)
		if len(r.Problems) > 0 || (r.rows[0].Record.GetSubnet().GetRanges()[0] == "10.0.0.5-10.0.0.6") != c.open {
			t.Errorf("%+v: got %v, %v", c, r.rows, r.Problems)
		}
	}
}

func TestISCConfigsThatAreRefused(t *testing.T) {
	const subnet = "subnet 10.0.0.0 netmask 255.255.255.0 {\n"
	expectRefusals(t, "isc", map[string]string{
		subnet + "option routers gw.example; }":          "2: routers:",
		subnet + "range 10.0.0.5 10.0.1.5; }":            "2: the range",
		subnet + "ping-check on range 10.0.0.5; }":       "2: the statement",
		subnet + "if known { range 10.0.0.5; } }":        "in a conditional",
		subnet + "host a { fixed-address a.example; } }": "2: fixed-address:",
		subnet + "} }":                "closes nothing",
		`include "absent/hosts.cfg";`: "is not there",
		"authoritative;":              "declares no subnet",
	})
}

// readWithIncludes reads the file "main" of some in one directory.
func readWithIncludes(t *testing.T, files map[string]string) (r result) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.File = Read(filepath.Join(dir, "main"), strings.NewReader(files["main"]), testOptions, collect(&r.rows))
	r.Finish(func(netip.Addr) netip.Prefix { return netip.Prefix{} })
	return r
}

func TestISCIncludes(t *testing.T) {
	files := map[string]string{
		"main":  `include "absent.key"; subnet 10.0.0.0 netmask 255.0.0.0 { include "pools"; }`,
		"pools": `range 10.0.0.5; include "/absent/dhcp/hosts";`,
		"hosts": "\nhost a { fixed-address 10.0.0.9; }",
	}
	r := readWithIncludes(t, files)
	if len(r.Problems) > 0 || len(r.rows) != 2 || !r.rows[0].Record.GetSubnet().GetOptions().GetDhcpDynamic() ||
		!strings.HasSuffix(r.rows[1].String(), "hosts:2") {
		t.Errorf("got %v, %v", r.rows, r.Problems)
	}
	files["hosts"] = `include "hosts"; include "hosts";`
	if r := readWithIncludes(t, files); len(r.Problems) != 1 || !strings.Contains(r.Problems[0].Message, "includes itself") {
		t.Errorf("got %v", r.Problems)
	}
}

func TestASheetThatQuotesAConfigurationIsStillASheet(t *testing.T) {
	for _, file := range []string{
		"IP address;Description\n10.0.0.1;\"was:\nhost a { fixed-address 10.0.0.1; }\"",
		"IP,Description\n10.0.0.1,\"was:\nlease 10.0.0.1 { }\"",
	} {
		if r := readBytes([]byte(file), testOptions); r.Format != "csv" {
			t.Errorf("%q is read as %s", file, r.Format)
		}
	}
}

func FuzzISCConfig(f *testing.F) { fuzzFormat(f, "isc", iscConf) }
