package dnsmasq

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const mac1, mac2 = "02:00:00:00:00:01", "02:00:00:00:00:02"

func testConfig(dir string) Config {
	return Config{Dir: dir, Domain: "allot.internal", LeaseTime: time.Hour, Interval: time.Second}
}

func web() *allotv1.Subnet {
	return &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24", Gateway: "10.0.0.1", Network: "lan", Cooldown: durationpb.New(time.Hour)}
}

func mirrorOf(things ...any) *mirror {
	m := newMirror()
	for _, thing := range things {
		switch thing := thing.(type) {
		case *allotv1.Subnet:
			m.subnets[thing.GetName()] = thing
		case *allotv1.Allocation:
			m.allocations[thing.GetAddress()] = thing
		case *allotv1.Reservation:
			m.reservations[thing.GetAddress()] = thing
		}
	}
	return m
}

// lines leaves out the opening comment.
func lines(file *bytes.Buffer) []string {
	return strings.Split(strings.TrimSuffix(file.String(), "\n"), "\n")[1:]
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestFilesOfBothFamilies(t *testing.T) {
	v4 := web()
	v4.Options = &allotv1.SubnetOptions{
		DnsServers: []string{"10.0.0.53", "fd00::53"}, SearchDomains: []string{"a.example", "b.example"},
		NtpServers: []string{"10.0.0.123"}, Mtu: 1450, BootServer: "10.0.0.69", BootFile: `a,"b"\c`,
		Routes: []*allotv1.Route{{Destination: "10.9.0.0/16", Via: "10.0.0.9"}, {Destination: "10.8.0.0/16"}},
	}
	v6 := &allotv1.Subnet{Name: "web6", Cidr: "fd00::/64", Cooldown: v4.GetCooldown(), Options: &allotv1.SubnetOptions{
		DnsServers: v4.GetOptions().GetDnsServers(), DhcpLeaseTime: durationpb.New(time.Second),
	}}
	r := render(mirrorOf(v4, v6,
		&allotv1.Allocation{Subnet: "web", Address: "10.0.0.10", Mac: mac1, Hostname: "ignore"},
		&allotv1.Allocation{Subnet: "web", Address: "10.0.0.9", Hostname: "router.example.com"},
		&allotv1.Allocation{Subnet: "web6", Address: "fd00::2", Mac: mac1, Hostname: "vm"},
	), testConfig("/var/lib/allot-dhcp"), fullLeases)

	wantLines(t, lines(&r.conf),
		`dhcp-hostsfile="/var/lib/allot-dhcp/hosts"`, `dhcp-optsfile="/var/lib/allot-dhcp/options"`,
		`addn-hosts="/var/lib/allot-dhcp/names"`,
		"dhcp-range=set:allot-10.0.0.0,10.0.0.0,static,255.255.255.0", "dhcp-ignore-names=tag:allot-10.0.0.0",
		"dhcp-range=set:allot-fd00__,fd00::,static,64", "dhcp-ignore-names=tag:allot-fd00__")
	wantLines(t, lines(&r.hosts), mac1+",id:*,10.0.0.10,3600", mac1+",[fd00::2],120")
	const tag = "tag:allot-10.0.0.0,option:"
	wantLines(t, lines(&r.options),
		tag+"dns-server,10.0.0.53", tag+"domain-search,a.example,b.example", tag+"ntp-server,10.0.0.123", tag+"router,10.0.0.1",
		tag+"classless-static-route,10.9.0.0/16,10.0.0.9,10.8.0.0/16,0.0.0.0,0.0.0.0/0,10.0.0.1",
		tag+"mtu,1450", tag+"server-ip-address,10.0.0.69", tag+`tftp-server,"10.0.0.69"`, tag+`bootfile-name,"a,\"b\"\\c"`,
		"tag:allot-fd00__,option6:dns-server,[fd00::53]")
	wantLines(t, lines(&r.names), "10.0.0.9 router.example.com", "10.0.0.10 ignore.allot.internal ignore", "fd00::2 vm.allot.internal vm")
	wantLines(t, r.warnings)
}

func TestGateways(t *testing.T) {
	const tag = "tag:allot-10.0.0.0,option:"
	for gateway, want := range map[string][]string{
		"none":      {tag + "router"},
		"192.0.2.1": {tag + "router,192.0.2.1", tag + "classless-static-route,192.0.2.1/32,0.0.0.0,0.0.0.0/0,192.0.2.1"},
	} {
		s := web()
		s.Gateway = gateway
		wantLines(t, lines(&render(mirrorOf(s), testConfig("/d"), fullLeases).options), want...)
	}
}

func TestWhichAddressAMACGets(t *testing.T) {
	allocation := func(address, mac string, second int64) *allotv1.Allocation {
		return &allotv1.Allocation{Subnet: "web", Address: address, Mac: mac, CreateTime: &timestamppb.Timestamp{Seconds: second}}
	}
	reserved := &allotv1.Reservation{Subnet: "web", Address: "10.0.0.2", Mac: mac1}
	for name, c := range map[string]struct {
		things []any
		want   []string
	}{
		"a reservation":           {things: []any{reserved}, want: []string{mac1 + " 10.0.0.2"}},
		"an allocation before it": {things: []any{reserved, allocation("10.0.0.3", mac1, 5)}, want: []string{mac1 + " 10.0.0.3"}},
		"one MAC for an address":  {things: []any{reserved, allocation("10.0.0.2", mac2, 5)}, want: []string{mac2 + " 10.0.0.2"}},
		"the oldest": {
			things: []any{allocation("10.0.0.2", mac1, 6), allocation("10.0.0.3", mac1, 5)}, want: []string{mac1 + " 10.0.0.3"},
		},
		"then the lowest": {
			things: []any{allocation("10.0.0.10", mac1, 5), allocation("10.0.0.9", mac1, 5)}, want: []string{mac1 + " 10.0.0.9"},
		},
		"none during a handover": {things: []any{
			reserved, &allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Mac: mac1, Handover: &allotv1.Handover{Mac: mac2}},
		}},
		"no floating address": {things: []any{&allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Mac: mac1, Floating: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, line := range lines(&render(mirrorOf(append(c.things, web())...), testConfig("/d"), fullLeases).hosts) {
				fields := strings.Split(line, ",")
				got = append(got, fields[0]+" "+fields[len(fields)-2])
			}
			wantLines(t, got, c.want...)
		})
	}
}

func TestServeNarrowsTheSpace(t *testing.T) {
	m := mirrorOf(web(), &allotv1.Subnet{Name: "db", Cidr: "10.1.0.0/24"},
		&allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Hostname: "web.example"},
		&allotv1.Allocation{Subnet: "db", Address: "10.1.0.2", Hostname: "db.example"})
	for _, name := range []string{"web", "lan", "10.0.0.0/24"} {
		config := testConfig("/d")
		config.Serve = []string{name, "typo"}
		r := render(m, config, fullLeases)
		wantLines(t, lines(&r.names), "10.0.0.2 web.example")
		wantLines(t, r.warnings, `no subnet is called "typo", or is on a network of that name`)
	}
}

func TestWarnings(t *testing.T) {
	long := strings.Repeat("a", 60) + ".example"
	for phrase, change := range map[string]func(*allotv1.Subnet){
		"shorter than /64":          func(s *allotv1.Subnet) { s.Cidr = "fd00::/48" },
		"despite dhcpDynamic":       func(s *allotv1.Subnet) { s.Options.DhcpDynamic = true },
		"bootfile-name is left out": func(s *allotv1.Subnet) { s.Options.BootFile = "a\nb" },
		"domain-search is left out": func(s *allotv1.Subnet) { s.Options.SearchDomains = slices.Repeat([]string{long}, 32) },
	} {
		s := web()
		s.Options = new(allotv1.SubnetOptions)
		change(s)
		if got := render(mirrorOf(s), testConfig("/d"), fullLeases).warnings; len(got) != 1 || !strings.Contains(got[0], phrase) {
			t.Errorf("got %q; want one warning with %q", got, phrase)
		}
	}
}

func TestBootOptionsSuitTheFamily(t *testing.T) {
	for _, c := range []struct {
		cidr, server, file string
		want               []string
	}{
		{cidr: "fd00::/64", file: "boot.efi"},
		{cidr: "fd00::/64", file: "tftp://b/c", want: []string{`tag:allot-fd00__,option6:bootfile-url,"tftp://b/c"`}},
		{cidr: "10.0.0.0/24", server: "fd00::69", want: []string{"tag:allot-10.0.0.0,option:router"}},
	} {
		s := &allotv1.Subnet{Name: "web", Cidr: c.cidr, Options: &allotv1.SubnetOptions{BootServer: c.server, BootFile: c.file}}
		wantLines(t, lines(&render(mirrorOf(s), testConfig("/d"), fullLeases).options), c.want...)
	}
}
