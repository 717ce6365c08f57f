package importfile

import (
	"strings"
	"testing"
)

const forwardZone = `; The office
$TTL 1h
$ORIGIN example.com.
@ IN SOA ns admin (
	1 2h 1h 1w 1h )
*.apps A 10.0.0.5
web IN A 10.0.0.5 ; in the attic
www CNAME web
	ALIAS elsewhere.example.
pc [AGE:3600000] 1200 AAAA 2001:db8::5
$GENERATE 8-9 dyn-$ A 10.0.0.$
`

func holding(addr, name, more string) string {
	return `allocation{address:"` + addr + `" owner:"` + name + `" hostname:"` + name + `"` + more + "}\n"
}

func TestForwardZone(t *testing.T) {
	expect(t, forwardZone,
		holding("10.0.0.5", "web.example.com", ` description:"in the attic"`+labels("aliases", "*.apps.example.com"))+
			holding("2001:db8::5", "pc.example.com", "")+holding("10.0.0.8", "dyn-8.example.com", "")+
			holding("10.0.0.9", "dyn-9.example.com", ""),
		"SOA, CNAME", "same address: line 7", "are held: line 11")
	expect(t, "@ SOA ns admin 1 2 3 4 5\nweb A 10.0.0.5", holding("10.0.0.5", "web", ""), "without their domain")
	expect(t, "example.com. SOA ns admin 1 2 3 4 5\nweb A 10.0.0.5", holding("10.0.0.5", "web.example.com", ""))
}

func TestReverseZone(t *testing.T) {
	expect(t, "$ORIGIN 0.0.10.IN-ADDR.ARPA.\n5 PTR a.example.\n6.0/25 PTR b.example.\nb._dns-sd._udp PTR example.\n"+
		"5"+strings.Repeat(".0", 23)+".8.b.d.0.1.0.0.2.ip6.arpa. PTR c.example.",
		holding("10.0.0.5", "a.example", "")+holding("10.0.0.6", "b.example", "")+holding("2001:db8::5", "c.example", ""), "services")
	var rows []Row
	f := Read("db.0.0.10.in-addr.arpa", strings.NewReader("5 IN PTR a.example.\n"), testOptions, collect(&rows))
	if Join(f); len(rows) != 1 || rows[0].Record.GetAllocation().GetAddress() != "10.0.0.5" {
		t.Error(rows, f.Problems)
	}
}

func TestZoneTransfer(t *testing.T) {
	const soa = "example.com.\t60\tIN\tSOA\tns.example.com. admin.example.com. 1 2 3 4 5\n"
	const start = "\n; <<>> DiG 9.18.1 <<>> axfr example.com\n;; global options: +cmd\n" + soa + "a.example.com.\t60\tIN\tA\t10.0.0.5\n"
	expect(t, start+soa+"key.\t0\tANY\tTSIG\thmac-sha256. 1 300 4 AAAA 1 NOERROR 0\n;; XFR size: 3 records\n",
		holding("10.0.0.5", "a.example.com", ""))
	expectStop(t, start, 6, "cut short")
}

func TestZonesThatStopAnImport(t *testing.T) {
	expectStop(t, "$TTL 60\n$INCLUDE more.zone\n", 2, "$INCLUDE is not followed")
	expectStop(t, "$TTL 60\n5 PTR a.example.\n6 PTR b.example.\n", 2, "$ORIGIN")
	expectStop(t, "$TTL 60\na A 10.0.0.1\nb A 10.0.0.300\nc A 10.0.0.3\n", 3, "10.0.0.300")
	expectStop(t, "$TTL 60\n"+strings.Repeat("$GENERATE 0-65535 a NS b\n", 5), 6, "the limit")
}

func FuzzZone(f *testing.F) {
	fuzzFormat(f, "zone", forwardZone, "$ORIGIN 0.0.10.in-addr.arpa.\n5 PTR a.")
}
