package importfile

import (
	"strings"
	"testing"
)

const keaConf = `// A comment, with a "quote.
{ "Dhcp4": { # another
  /* and "subnet4": [] */
  "valid-lifetime": 600,
  "option-data": [{"name": "domain-name-servers", "data": "10.0.0.53, 10.0.0.54"}, {"code": 3, "space": "vendor", "data": "x"},],
  "client-classes": [{"name": "phones", "option-data": [{"name": "routers", "data": "10.0.0.253"}]}],
  "reservations": [{"client-id": "'b'", "ip-address": "10.0.0.6"}, {"hw-address": "02:00:00:00:00:09", "hostname": "roams"}],
  "shared-networks": [{"name": "floor", "boot-file-name": "http://boot/#1", "subnet4": [{
    "subnet": "10.0.0.1/24", "user-context": {"comment": "Desks"},
    "option-data": [{"code": 3, "csv-format": false, "data": "0A0000FE"}, {"code": 121, "data": "10.5.0.0/16 - 10.0.0.9"}],
    "pools": [{"pool": "10.0.0.100 - 10.0.0.199"}, {"pool": "10.0.0.208/28", "client-class": "phones"}],
    "reservations": [
      {"hw-address": "02:00:00:00:00:01", "ip-address": "10.0.0.5", "hostname": "a"},
      {"circuit-id": "'port'", "ip-address": "10.0.0.7", "hostname": "c"}]}]}],
  "subnet4": [{"subnet": "10.1.0.0/24", "option-data": [{"name": "domain-name-servers", "never-send": true}]}]
},
"Dhcp6": {"subnet6": [{"subnet": "fd00::/64", "client-classes": ["KNOWN"], "pools": [{"pool": "fd00::100/120"}],
  "option-data": [{"name": "dns-servers", "data": "fd00::53"}],
  "pd-pools": [{"prefix": "fd00:1::", "prefix-len": 48, "delegated-len": 56}],
  "reservations": [{"duid": "00:04:09", "ip-addresses": ["fd00::5"], "prefixes": ["fd00:1:0:100::/56"]}]}]}}
`

func TestKeaConfig(t *testing.T) {
	expect(t, keaConf, `
network{name:"floor"}
subnet{cidr:"10.1.0.0/24" gateway:"none" ranges:"10.1.0.0" options{dhcp_lease_time{seconds:600}}}
subnet{cidr:"10.0.0.0/24" network:"floor" description:"Desks" gateway:"10.0.0.254" exclude:"10.0.0.253" ranges:"10.0.0.100-10.0.0.199" `+
		`options{dns_servers:["10.0.0.53","10.0.0.54"] boot_file:"http://boot/#1" routes{destination:"10.5.0.0/16" via:"10.0.0.9"} `+
		`dhcp_dynamic:true dhcp_lease_time{seconds:600}}}
reservation{address:"10.0.0.208-10.0.0.223" description:"DHCP pool for certain clients: class phones"}
subnet{cidr:"fd00::/64" gateway:"none" ranges:"fd00::" options{dns_servers:"fd00::53" dhcp_dynamic:true}}
reservation{address:"fd00::100-fd00::1ff" description:"DHCP pool for certain clients: class KNOWN"}
subnet{cidr:"fd00:1::/48" gateway:"none" ranges:"fd00:1::" description:"Prefixes that DHCPv6 delegates"}
reservation{address:"10.0.0.5" mac:"02:00:00:00:00:01" hostname:"a"}
reservation{address:"10.0.0.7" description:"c"}
reservation{address:"10.0.0.6" owner:"dhcp:id:62" interface:"10.0.0.0/24"}
reservation{address:"fd00::5" description:"(DUID 000409)"}`, "cannot recognise", "without a fixed address: line 7")
	expect(t, `[{"arguments": {"Dhcp4": {"subnet4": [{"subnet": "10.0.0.0/8", "client-class": "", "next-server": "0.0.0.0",
		"pools": [{"pool": "10.0.0.4/31"}]}]}}, "result": 0}]`,
		`subnet{cidr:"10.0.0.0/8" gateway:"none" ranges:"10.0.0.4-10.0.0.5" options{dhcp_dynamic:true}}`)
}

func TestKeaIncludes(t *testing.T) {
	files := map[string]string{
		"main":    `{"Dhcp4": {"subnet4": [<?include "subnets"?>,` + "\n" + `{"subnet": "10.1.0.0/24"}]}}`,
		"subnets": "// One.\n\n" + `{"subnet": "10.0.0.0/24"}, // Two commas.`,
	}
	r := readWithIncludes(t, files)
	if len(r.Problems) > 0 || len(r.rows) != 2 || !strings.HasSuffix(r.rows[0].String(), "subnets:3") ||
		!strings.HasSuffix(r.rows[1].String(), "main:2") {
		t.Errorf("got %v, %v", r.rows, r.Problems)
	}
	files["subnets"] = `<?include "subnets"?>`
	if r := readWithIncludes(t, files); len(r.Problems) != 1 || !strings.Contains(r.Problems[0].Message, "includes itself") {
		t.Errorf("got %v", r.Problems)
	}
}

func TestKeaConfigsThatAreRefused(t *testing.T) {
	expectRefusals(t, "kea-config", map[string]string{
		`{"Dhcp4": {` + "\n" + `"hosts-database": {"type": "mysql"}}}`: "2: subnets or reservations are kept in a database",
		`{"Dhcp4": {"subnet4": [],` + "\n" + `"subnet4": []}}`:         `2: "subnet4" is also on line 1`,
		`{"Dhcp4": {"subnet4": {"subnet": "10.0.0.0/8"}}}`:             "must be a list",

		"{\"Dhcp4\": {\n\"a\": 1\n\"b\": 2}}": "3: it is not JSON",
		`{"Dhcp4": {`:                         "the file ends",
		`{"Dhcp4": {}} {}`:                    "more follows",
		`{"Dhcp4": {}} /*`:                    "never closes",
		`{"DhcpDdns": {}}`:                    "neither",
		strings.Repeat("[", 40):               "nested more than 32",
	})
}

func FuzzKeaConfig(f *testing.F) { fuzzFormat(f, "kea-config", keaConf) }
