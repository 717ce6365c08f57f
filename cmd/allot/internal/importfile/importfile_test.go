package importfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/ianaindex"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/packed"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var testOptions = Options{Now: time.Unix(1_800_000_000, 0)}

type result struct {
	*File
	rows []Row
}

func collect(rows *[]Row) func(Place, packed.Record) {
	return func(at Place, record packed.Record) { *rows = append(*rows, Row{at, record.Unpack()}) }
}

func readBytes(data []byte, o Options) (r result) {
	r.File = Read("f", bytes.NewReader(data), o, collect(&r.rows))
	r.Finish(func(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, a.BitLen()/2).Masked() })
	return r
}

// expect takes a record on each line of want, in protobuf's text format.
func expect(t *testing.T, file, want string, notes ...string) {
	t.Helper()
	r := readBytes([]byte(file), testOptions)
	lines := strings.Split(strings.TrimSpace(want), "\n")
	if len(r.Problems) > 0 || len(r.rows) != len(lines) {
		t.Fatalf("problems %v; got %d records, want %d: %v", r.Problems, len(r.rows), len(lines), r.rows)
	}
	for i, line := range lines {
		record := new(allotv1.Record)
		if err := prototext.Unmarshal([]byte(line), record); err != nil {
			t.Fatal(err)
		}
		if !proto.Equal(record, r.rows[i].Record) {
			t.Errorf("got  %v\nwant %v", r.rows[i].Record, record)
		}
	}
	for _, note := range notes {
		if !strings.Contains(strings.Join(r.Notes(), "\n"), note) {
			t.Errorf("no note says %q: %q", note, r.Notes())
		}
	}
}

func labels(pairs ...string) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf(" labels{key:%q value:%q}", pair[0], pair[1])
	}
	return text
}

func TestSheetsAsPeopleSaveThem(t *testing.T) {
	const plain = "Name,CIDR,Site\nlan,10.0.0.0/24,Zürich\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(plain, ",", "\t"))) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, file := range map[string]string{
		"plain":               plain,
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":              string(wide),
		"decomposed":          strings.ReplaceAll(plain, "ü", "u\u0308"),
		"hint":                "sep=|\n" + strings.ReplaceAll(plain, ",", "|"),
		"title and total":     "Network, Berlin\n;;\nNAME;cidr;Site\nFirst floor;;\nlan;10.0.0.0/24;Zürich\nTotal;1;\n",
		"spaces":              " Site , Name,CIDR \n\n \"Zürich\" , lan\u00a0, 10.0.0.0 / 24\n",
		"netmask":             "Name,Network,Subnet Mask,Site\nlan,10.0.0.0,255.255.255.0,Zürich\n",
		"netmask in the cell": "Name,Subnet (CIDR),Site\nlan,10.0.0.0 255.255.255.0,Zürich\n",
		"length under CIDR":   "Subnet,Network,CIDR,Site\nlan,10.0.0.0,/24,Zürich\n",
		"pasted twice":        plain + plain,
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, file, `subnet{name:"lan" cidr:"10.0.0.0/24"`+labels("site", "Zürich")+`}`, "became labels: site")
		})
	}
}

func TestOwnersAndInterfaces(t *testing.T) {
	expect(t, `IP,Owner,Host,MAC Address,Status
10.0.0.1/24,web,,0200.5E10.0001,
2001:DB8::1,web,,02-00-5e-10-00-01,
10.0.0.2,web,,n/a,
10.0.0.3,,db,,
10.0.0.4,,,,
10.0.0.5,,,,Free
10.0.0.6,bob,,02 00 5e 10 00 06,Reserved`, `
allocation{address:"10.0.0.1" owner:"web" interface:"10.0.0.1" mac:"02:00:5e:10:00:01"}
allocation{address:"2001:db8::1" owner:"web" interface:"10.0.0.1" mac:"02:00:5e:10:00:01"}
allocation{address:"10.0.0.2" owner:"web" interface:"10.0.0.2"}
allocation{address:"10.0.0.3" owner:"db" hostname:"db"}
allocation{address:"10.0.0.4" owner:"imported:10.0.0.4"}
reservation{address:"10.0.0.6" mac:"02:00:5e:10:00:06"`+labels("owner", "bob", "status", "Reserved")+`}`,
		"free: line 7")
}

func TestNetBox(t *testing.T) {
	expect(t, `Prefix,Status,Children,VRF,Utilization,Tenant,Scope,VLAN,Role,Description
10.0.0.0/8,Container,2,Global,1%,,,,,
10.1.0.0/16,Active,1,Global,1%,,,,,
10.1.1.0/24,Active,0,,0%,,,,,
10.1.0.0/16,Active,0,Red Net (65000:1),0%,,,,,`, `
block{name:"block-10-0-0-0_8" cidrs:"10.0.0.0/8"`+labels("status", "Container")+`}
subnet{cidr:"10.1.0.0/16"`+labels("status", "Active")+`}
subnet{cidr:"10.1.1.0/24"`+labels("status", "Active")+`}
space{name:"Red-Net"}
subnet{cidr:"10.1.0.0/16" space:"Red-Net"`+labels("status", "Active")+`}`, "not used: Children, Utilization", "65000:1")
	expect(t, "address,vrf,tenant,status,device,interface,dns_name,owner\n10.1.1.5/24,,,active,sw1,eth0,sw1.example,netops",
		`allocation{address:"10.1.1.5" owner:"sw1" interface:"eth0" hostname:"sw1.example"`+
			labels("status", "active", "device", "sw1", "owner", "netops")+`}`)
	expect(t, "start_address,end_address,status\n10.1.1.8/24,10.1.1.9/24,", `reservation{address:"10.1.1.8-10.1.1.9"}`)
}

func TestRowsOfOneVRRPAddressBecomeItsMembers(t *testing.T) {
	const sheet = "address,role,device,interface,dns_name,description\n" +
		"10.1.1.1/24,VRRP,r1,eth0,gw,first\n10.1.1.1/24,VRRP,r2,eth1,gw,second\n10.1.1.1/24,VRRP,r1,eth0,gw,first"
	expect(t, sheet, `allocation{address:"10.1.1.1" owner:"vrrp:10.1.1.1" hostname:"gw" `+
		`members{owner:"r1" interface:"eth0"} members{owner:"r2" interface:"eth1"}`+labels("role", "VRRP")+`}`, "shared address")
	if r := readBytes([]byte(strings.ReplaceAll(sheet, "VRRP", "Loopback")), testOptions); len(r.Problems) != 1 {
		t.Errorf("two devices with one loopback: got the problems %v", r.Problems)
	}
}

func TestPHPIPAM(t *testing.T) {
	const header = "ip address,ip state,description,hostname,mac,owner,device,port,note\n"
	expect(t, "10.0.0.0/24 - Office (vlan: 10)\n"+header+"10.0.0.5,,,pc,,,sw1,,\n\n10.0.1.0/24 - Lab\n"+header+"10.0.1.5,,,,,ann,,,\n", `
subnet{cidr:"10.0.0.0/24" description:"Office (vlan: 10)"}
allocation{address:"10.0.0.5" owner:"pc" hostname:"pc"`+labels("device", "sw1")+`}
subnet{cidr:"10.0.1.0/24" description:"Lab"}
allocation{address:"10.0.1.5" owner:"ann"}`, "title rows: 10.0.0.0/24, 10.0.1.0/24")
	expect(t, "Section,IP Address,Hostname,VRF,Subnet,Tag,Gateway\nHQ,10.0.0.1,gw,default,10.0.0.0/24,Used,Yes",
		`allocation{address:"10.0.0.1" owner:"gw" hostname:"gw"`+labels("section", "HQ", "tag", "Used", "gateway", "Yes")+`}
		subnet{cidr:"10.0.0.0/24" gateway:"10.0.0.1"}`)
	expect(t, "CIDR,Router,Range,DNS\n10.7.0.0/24,10.7.0.254,10.7.0.100-10.7.0.200,10.0.0.53",
		`subnet{cidr:"10.7.0.0/24" gateway:"10.7.0.254" ranges:"10.7.0.100-10.7.0.200" options:{dns_servers:"10.0.0.53"}}`)
	expect(t, "IP,Hostname,Status\n10.0.0.5,FREE,\n10.0.0.6,,Not in use\n10.0.0.7,web,",
		`allocation{address:"10.0.0.7" owner:"web" hostname:"web"}`)
}

func TestProblemsNameLineAndCause(t *testing.T) {
	for file, want := range map[string]string{
		"":                       "0: it is empty",
		"\xd0\xcf\x11\xe0\xa1":   "0: it is a binary .xls",
		"PK\x03\x04":             "0: it is no .xlsx",
		"CIDR\n10.0.0.1/24":      "did you mean 10.0.0.0/24",
		"CIDR,Name\n10.0.0/24,":  `2: column "CIDR": invalid address`,
		"CIDR\n10.0.0.0":         "has no length",
		"IP\n010.0.0.1":          `2: column "IP": invalid address`,
		"IP,Owner\n,web":         "0: it has rows, but none gives a record",
		"IP,Subnet\n,10.0.0.0/8": "0: it has rows, but none gives a record",
		"IP,Note\n10.0.0.1,a,b":  "2: the row has 3 cells",

		"IP,Note\n10.0.0.1,\"a\n10.0.0.2,b":                  "2: a quote opens",
		"IP,Note\n10.0.0.1,\"a\nb\"\n10.0.0.1,c":             "4: 10.0.0.1 is also on line 2",
		"IPv4,IPv6\n10.0.0.1,2001:db8::1":                    "1: columns",
		"IP,MAC\n10.0.0.1,2.00E+11":                          "took for a number",
		"IP,Subnet\n10.0.0.1,10.1.0.0/24":                    "2: 10.0.0.1 is not in its subnet",
		"IP,Expire time\n10.0.0.1,01/02/2027":                "add --date-order dmy or mdy",
		"CIDR,Mask\n10.0.0.0/24,255.255.0.0":                 "the mask says /16",
		"CIDR,Mask\n10.0.0.0,0.0.0.255":                      "is no mask",
		"CIDR,VRF\n10.0.0.0/24,red\n10.0.1.0/24,RED":         "may or may not be one space",
		"CIDR,VRF\n10.0.0.0/24,a (1:1)\n10.0.1.0/24,a (1:2)": "may or may not be one space",
		kea4Header + "10.0.0.1,02:00":                        "2: the row has 2 cells",
		kea4Header + "10.0.0.1,,,60,1,1,0,0,a&#xfc,0,":       "2: hostname: the escapes",
		"I\x00P\x00":                         "1: the line is not UTF-8",
		"duid 00:01\nsoon 1 fd00::1 * 00:01": "2: expiry",
	} {
		problems := readBytes([]byte(file), testOptions).Problems
		if len(problems) != 1 || !strings.Contains(fmt.Sprintf("%d: %s", problems[0].Line, problems[0].Message), want) {
			t.Errorf("%q: got %v, want %q", file, problems, want)
		}
	}
}

func workbook(t testing.TB) []byte {
	t.Helper()
	file := excelize.NewFile()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"Nets", "Hosts"} {
		_, err := file.NewSheet(name)
		must(err)
	}
	must(file.SetSheetRow("Sheet1", "A1", &[]any{"Read me"}))
	must(file.SetSheetRow("Nets", "B3", &[]any{"VRF", "Network", "Prefix"}))
	must(file.SetSheetRow("Nets", "B4", &[]any{"red", "10.0.0.0", 24}))
	must(file.SetSheetRow("Nets", "C5", &[]any{"10.0.1.0", 25}))
	must(file.MergeCell("Nets", "B4", "B5"))
	must(file.SetSheetRow("Hosts", "A1", &[]any{"IP", "Owner"}))
	must(file.SetSheetRow("Hosts", "A2", &[]any{"10.0.0.5", "web"}))
	data, err := file.WriteToBuffer()
	must(err)
	return data.Bytes()
}

func TestWorkbook(t *testing.T) {
	data := workbook(t)
	expect(t, string(data), `
space{name:"red"}
subnet{cidr:"10.0.0.0/24" space:"red"}
subnet{cidr:"10.0.1.0/25" space:"red"}
allocation{address:"10.0.0.5" owner:"web"}`, `"Sheet1"`)
	if row := readBytes(data, testOptions).rows[2]; row.File != "f[Nets]" || row.Line != 5 {
		t.Errorf("got %s:%d, want f[Nets]:5", row.File, row.Line)
	}
}

const (
	kea4Header = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state,user_context\n"
	kea4       = kea4Header + `10.0.0.1,02:00:00:00:00:01,,60,1800000060,1,0,0,,0,
10.0.0.2,02:00:00:00:00:02,01:02:00:00:00:00:02,60,1800000060,1,0,0,a&#x2cb,0,{ "a": 1 }
10.0.0.3,02:00:00:00:00:03,ff:01,4294967295,6094967295,1,0,0,,0,
10.0.0.4,,,60,1800000060,1,0,0,,1,
10.0.0.5,02:00:00:00:00:05,,60,1700000000,1,0,0,,0,
10.0.0.1,02:00:00:00:00:01,,0,1800000060,1,0,0,,0,
`
	kea6 = `address,duid,valid_lifetime,expire,subnet_id,pref_lifetime,lease_type,iaid,prefix_len,fqdn_fwd,fqdn_rev,hostname
fd00::1,00:03:01,60,1800000060,1,30,0,255,128,0,0,
fd00:1::,00:03:01,60,1800000060,1,30,2,255,56,0,0,
`
	dnsmasq = `0 02:00:00:00:00:01 10.0.0.1 pc *
600 20-0a:0b 10.0.0.2 * *
duid 00:01
1800000060 2199832424 fd00::1 * 00:03:01
vendorclass 10.0.0.1 61
`
)

func TestLeasesAreHeldAsTheDHCPServerWouldHoldThem(t *testing.T) {
	expect(t, kea4, `
allocation{address:"10.0.0.2" owner:"dhcp:02:00:00:00:00:02" interface:"10.0.0.0/16" mac:"02:00:00:00:00:02" `+
		`hostname:"a,b" expire_time{seconds:1800000060}} ttl{seconds:60}
allocation{address:"10.0.0.3" owner:"dhcp:id:ff01" interface:"10.0.0.0/16" mac:"02:00:00:00:00:03"}
allocation{address:"10.0.0.4" owner:"imported:declined" interface:"10.0.0.4" expire_time{seconds:1800086400}} ttl{seconds:86400}`,
		"declined", "ended leases passed over: lines 6, 7")
	expect(t, kea6, `allocation{address:"fd00::1" owner:"dhcp:duid:000301" interface:"fd00::/64/000000ff" `+
		`expire_time{seconds:1800000060}} ttl{seconds:60}`, "delegated")
	expect(t, dnsmasq, `
allocation{address:"10.0.0.1" owner:"dhcp:02:00:00:00:00:01" interface:"10.0.0.0/16" mac:"02:00:00:00:00:01" hostname:"pc"}
allocation{address:"10.0.0.2" owner:"dhcp:hw:200a0b" interface:"10.0.0.0/16" expire_time{seconds:1800000600}} ttl{seconds:600}
allocation{address:"fd00::1" owner:"dhcp:duid:000301" interface:"fd00::/64/831ec768" expire_time{seconds:1800000060}}`)
}

func TestKeaJournalIncludesItsEarlierParts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "leases")
	const current = kea4Header + "10.0.0.3,02:00:00:00:00:03,,0,1,1,0,0,,0,\n"
	if err := os.WriteFile(path+".2", []byte(kea4), 0o600); err != nil {
		t.Fatal(err)
	}
	var rows []Row
	file := Read(path, strings.NewReader(current), testOptions, collect(&rows))
	file.Finish(func(netip.Addr) netip.Prefix { return netip.Prefix{} })
	if len(file.Problems) > 0 || len(rows) != 2 || rows[0].File != path+".2" ||
		rows[0].Record.GetAllocation().GetInterface() != "10.0.0.2" {
		t.Errorf("got %v, %v", rows, file.Problems)
	}

	if err := os.WriteFile(path+".1", []byte(kea4Header+"\xfc"), 0o600); err != nil {
		t.Fatal(err)
	}
	problems := Read(path, strings.NewReader(current), testOptions, nil).Problems
	if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), path+".1:2: the line is not UTF-8") {
		t.Errorf("got %v", problems)
	}
}

func TestANamedEncoding(t *testing.T) {
	for encoding, c := range map[string]struct{ file, want string }{
		"windows-1252": {"IP;Owner\n10.0.0.1;Z\xfcrich \x80\n", "Zürich €"},
		"windows-1251": {
			`{"format":"allot-export","version":1}` + "\n{\"allocation\":{\"owner\":\"\xca\xe8\xbf\xe2\"}}\n" + `{"records":1}`, "Київ",
		},
		"shift_jis": {"IP|Owner\n10.0.0.1|\x83\x7c\n", "ポ"}, // Its second byte is the delimiter's.
	} {
		o := testOptions
		if r := readBytes([]byte(c.file), o); len(r.rows) > 0 || len(r.Problems) != 1 || r.Problems[0].Line != 2 ||
			!strings.Contains(r.Problems[0].Message, "--encoding") {
			t.Errorf("%s, not named: got %v, %v", encoding, r.rows, r.Problems)
		}
		var err error
		if o.Encoding.Codec, err = ianaindex.IANA.Encoding(encoding); err != nil {
			t.Fatal(err)
		}
		if r := readBytes([]byte(c.file), o); len(r.rows) != 1 || len(r.Problems) > 0 ||
			r.rows[0].Record.GetAllocation().GetOwner() != c.want {
			t.Errorf("%s: got %v, %v", encoding, r.rows, r.Problems)
		}
	}
}

func fuzzFormat(f *testing.F, format string, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := readBytes(data, Options{Format: format, Now: testOptions.Now})
		if len(r.rows)+len(r.Problems)+len(r.Notes()) == 0 && format != "dnsmasq" && r.Format != FormatJSONL {
			t.Error("nothing is said of the file")
		}
		for _, row := range r.rows {
			if _, err := proto.Marshal(row.Record); err != nil {
				t.Errorf("line %d cannot be sent: %v", row.Line, err)
			}
		}
	})
}

func FuzzSheet(f *testing.F) {
	fuzzFormat(f, "", "Kind,CIDR,Labels,Routes,MTU,Cooldown\nsubnet,10.0.0.0/8,\"a=\"\"b\"\"\",::/0=::1,1.500,1d\nblock,\"::/1, 8000::/1\"",
		"t\nIP;Subnet;MAC;VRF;Status\n10.0.0.1;10.0.0.0/8;0200.5e10.0001;a (1:1);reserved", "start_address,end_address\n::1,::3",
		"10.0.0.0/8\nip address,ip state\n10.0.0.1,Used", "Network,Mask\n10.0.0.0,8\n10.0.0.0,255.255.0.0")
}
func FuzzWorkbook(f *testing.F) { fuzzFormat(f, "xlsx", string(workbook(f))) }
func FuzzKea(f *testing.F)      { fuzzFormat(f, "kea", kea4, kea6) }
func FuzzDnsmasq(f *testing.F)  { fuzzFormat(f, "dnsmasq", dnsmasq) }

func TestKeaLeasesThatASpreadsheetHasSaved(t *testing.T) {
	const plain = "address,hwaddr,client_id,valid_lifetime,expire,hostname,state\n" +
		"10.0.0.5,02:00:00:00:00:05,,4294967295,0,printer,0\n10.0.0.6,02:00:00:00:00:06,,4294967295,0,released,3\n"
	for _, file := range []string{plain, strings.ReplaceAll(plain, ",", ";"), strings.ReplaceAll(plain, ",", "\t"), "Leases\n" + plain} {
		expect(t, file, `allocation{address:"10.0.0.5" owner:"dhcp:02:00:00:00:00:05" interface:"10.0.0.0/16" `+
			`mac:"02:00:00:00:00:05" hostname:"printer"}`)
	}
}
