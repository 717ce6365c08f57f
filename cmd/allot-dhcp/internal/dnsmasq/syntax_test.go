package dnsmasq

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// checkStaysData puts text in every field that a user sets, as a server that checked
// nothing would. Each file must then still fit a grammar that fixes which lines there
// are and in what order, and lets text vary only within one value.
func checkStaysData(t interface{ Fatalf(string, ...any) }, text string) {
	options := &allotv1.SubnetOptions{
		DnsServers: []string{text}, NtpServers: []string{text}, SearchDomains: []string{text, text, text, text, text},
		BootServer: text, BootFile: text, Routes: []*allotv1.Route{{Destination: text}, {Destination: "10.9.0.0/16", Via: text}},
	}
	r := render(mirrorOf(
		&allotv1.Subnet{Name: "4" + text, Cidr: "10.0.0.0/24", Network: text, Gateway: text, Options: options},
		&allotv1.Subnet{Name: "6" + text, Cidr: "fd00::/64", Options: options},
		&allotv1.Allocation{Subnet: "4" + text, Address: "10.0.0.2", Mac: mac1, Hostname: text, Owner: text},
		&allotv1.Allocation{Subnet: "6" + text, Address: "fd00::2", Mac: text},
	), testConfig("/d"), fullLeases)

	for file, grammar := range map[*bytes.Buffer]*regexp.Regexp{
		&r.conf: confGrammar, &r.hosts: hostsGrammar, &r.options: optionsGrammar, &r.names: namesGrammar,
	} {
		if !grammar.Match(file.Bytes()) {
			t.Fatalf("%q gave\n%s", text, file)
		}
		for line := range bytes.Lines(file.Bytes()) {
			if len(line) > 1024 {
				t.Fatalf("%q gave a line of %d bytes, which dnsmasq would read as two", text, len(line))
			}
		}
	}
}

func grammar(lines ...string) *regexp.Regexp {
	words := strings.NewReplacer(
		"NAME", `\w[\w.-]*`, "TEXT", `"([^"\\\x00-\x1f]|\\["\\])*"`, "IP4", `[0-9.]+`, "IP6", `\[[0-9a-f:.]+\]`,
		"V4", `tag:allot-10\.0\.0\.0,option`, "V6", `tag:allot-fd00__,option6`, ";", `\n`)
	return regexp.MustCompile(`\A#[^\n]*\n` + words.Replace(strings.Join(lines, "")) + `\z`)
}

var (
	confGrammar = grammar(`dhcp-hostsfile="/d/hosts";dhcp-optsfile="/d/options";addn-hosts="/d/names";`,
		`dhcp-range=set:allot-10.0.0.0,10.0.0.0,static,255.255.255.0;dhcp-ignore-names=tag:allot-10.0.0.0;`,
		`dhcp-range=set:allot-fd00__,fd00::,static,64;dhcp-ignore-names=tag:allot-fd00__;`)
	hostsGrammar   = grammar(mac1+`,id:\*,10.0.0.2,3600;`, `([0-9a-f:]{17},\[fd00::2\],3600;)?`)
	namesGrammar   = grammar(`(10.0.0.2 NAME( NAME)?;)?`)
	optionsGrammar = grammar(`(V4:dns-server,IP4;)?(V4:domain-search(,NAME){5};)?(V4:ntp-server,IP4;)?V4:router(,IP4)?;`,
		`(V4:classless-static-route(,IP4/\d+,IP4)+;)?(V4:server-ip-address,IP4;)?(V4:tftp-server,TEXT;)?(V4:bootfile-name,TEXT;)?`,
		`(V6:dns-server,IP6;)?(V6:domain-search(,NAME){5};)?(V6:ntp-server,IP6;)?(V6:bootfile-url,TEXT;)?`)
)

var fragments = []string{
	"vm", ".", ",", "\n", "\r", "\x00", "\x1f", " ", "\t", "#", `"`, `\`, "=", "\xff", "é", "ignore", "12h", "tag:x", "option:router",
	"tftp://", "10.0.0.7", "10.7.0.0/16", "fe80::1%",
	"fd00::7", mac2, strings.Repeat("a", 60) + ".", strings.Repeat(strings.Repeat("b", 60)+".", 3) + strings.Repeat("c", 60),
}

func TestTextStaysData(t *testing.T) {
	for _, a := range fragments {
		for _, b := range append([]string{""}, fragments...) {
			checkStaysData(t, a+b)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		checkStaysData(t, strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 8).Draw(t, "text"), ""))
	})
}

func FuzzTextStaysData(f *testing.F) {
	for _, fragment := range fragments {
		f.Add(fragment)
	}
	f.Fuzz(func(t *testing.T, text string) { checkStaysData(t, text) })
}
