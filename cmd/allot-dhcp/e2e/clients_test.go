//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// script stands in for the clients' own, which would rewrite the host's resolv.conf
// and hostname. It configures the interface, and records its environment as one line.
const script = `#!/bin/sh
export reason="${reason:-$1}"
configure() { ip -4 address flush dev eth0 && ip address add "$1" dev eth0 && ip route replace default via "$2"; }
case $reason in
BOUND) configure "$new_ip_address/$new_subnet_mask" "$new_routers" ;;
BOUND6) ip address replace "$new_ip6_address/64" dev eth0 ;;
bound) configure "$ip/$mask" "$router" ;;
esac
echo "$(env | tr '\n' '\t')" >>"$0.events"
`

// dhclientConf asks for every option, and repeats a lost request soon.
const dhclientConf = `
option classless-routes code 121 = array of unsigned integer 8;
option dhcp6.ntp code 56 = { unsigned integer 16, unsigned integer 16, ip6-address };
request subnet-mask, routers, domain-name-servers, domain-search, ntp-servers, interface-mtu, classless-routes,
	host-name, tftp-server-name, bootfile-name, dhcp6.name-servers, dhcp6.domain-search, dhcp6.ntp;
initial-interval 1;
backoff-cutoff 2;
`

// A program is a DHCP client.
type program struct {
	name string
	args func(m *machine, script string) []string
	// address is the variable that has the leased address.
	address string
	// The reasons for which it runs its script.
	bound         string
	renewed, lost []string
}

var (
	dhclient4 = &program{
		name: "dhclient4", args: dhclientArgs("-4"), address: "new_ip_address",
		bound: "BOUND", renewed: []string{"RENEW", "REBIND"}, lost: []string{"EXPIRE", "FAIL"},
	}
	dhclient6 = &program{
		name: "dhclient6", args: dhclientArgs("-6"), address: "new_ip6_address",
		bound: "BOUND6", renewed: []string{"RENEW6", "REBIND6"}, lost: []string{"EXPIRE6", "DEPREF6"},
	}
	udhcpc = &program{
		name: "udhcpc", address: "ip",
		bound: "bound", renewed: []string{"renew"}, lost: []string{"nak", "deconfig"},
		args: func(_ *machine, script string) []string {
			return strings.Fields("busybox udhcpc -f -i eth0 -t 0 -T 3 -O search -O mtu -O staticroutes -O tftp -O bootfile -s " + script)
		},
	}
)

func dhclientArgs(family string) func(*machine, string) []string {
	return func(m *machine, script string) []string {
		return []string{
			"dhclient", family, "-d", "--no-pid", "-sf", script,
			"-cf", m.write("dhclient.conf", dhclientConf), "-lf", m.write("dhclient.leases", ""), "eth0",
		}
	}
}

// event is the variables that a client gave its script.
type event map[string]string

// guest is a machine that runs a DHCP client.
type guest struct {
	*machine
	program *program
	process *process
	mac     string
	seen    int // events
}

func (s *site) guest(p *program, on segment, mac string) *guest {
	m := s.machine(p.name)
	m.plug("eth0", on, mac)
	return m.run(p, mac)
}

// beside starts another client on the same interface.
func (g *guest) beside(p *program) *guest {
	m := &machine{site: g.site, namespace: g.namespace, dir: g.path(p.name)}
	g.check(os.Mkdir(m.dir, 0o700))
	return m.run(p, g.mac)
}

func (m *machine) run(p *program, mac string) *guest {
	g := &guest{machine: m, program: p, mac: mac}
	// A child forked meanwhile would hold the script open for writing, and so keep it from running.
	g.succeed("install", "-m", "700", g.write("script.txt", script), g.path("script"))
	g.write("script.events", "")
	g.process = g.start(p.args(g.machine, g.path("script"))...)
	return g
}

func (g *guest) events() (events []event) {
	text, err := os.ReadFile(g.path("script.events"))
	g.check(err)
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		e := event{}
		for variable := range strings.SplitSeq(line, "\t") {
			name, value, _ := strings.Cut(variable, "=")
			e[name] = value
		}
		events = append(events, e)
	}
	return events
}

// next waits for an event with one of the reasons, after the one that it last returned.
func (g *guest) next(reasons ...string) (found event) {
	g.Helper()
	g.await(func(context.Context) error {
		for _, found = range g.events()[g.seen:] {
			if g.seen++; slices.Contains(reasons, found["reason"]) {
				return nil
			}
		}
		if g.process.Exited() {
			return fmt.Errorf("%s: %w", g.program.name, rig.ErrNotRunning)
		}
		return fmt.Errorf("%s of %s has not reported %v", g.program.name, g.mac, reasons)
	})
	return found
}

// bind waits for a lease, checks the variables that wants name, and returns its address.
func (g *guest) bind(wants ...event) string {
	g.Helper()
	got := g.next(g.program.bound)
	for _, want := range wants {
		for name, value := range want {
			if got[name] != value {
				g.Errorf("%s of %s: %s is %q; want %q", g.program.name, g.mac, name, got[name], value)
			}
		}
	}
	return got[g.program.address]
}

// renew waits for the lease to be extended, and fails if it is lost or changes first.
func (g *guest) renew(address string) event {
	g.Helper()
	got := g.next(slices.Concat(g.program.renewed, g.program.lost, []string{g.program.bound})...)
	if !slices.Contains(g.program.renewed, got["reason"]) || got[g.program.address] != address {
		g.Fatalf("%s of %s did not keep %s: %v", g.program.name, g.mac, address, got)
	}
	return got
}

// skipRenewals passes the events so far, which must all be renewals of address.
func (g *guest) skipRenewals(address string) {
	g.Helper()
	for g.seen < len(g.events()) {
		g.renew(address)
	}
}

// settle waits until the client's latest lease is as wanted: an address, and in IPv4 its mask and router.
func (g *guest) settle(want string) {
	g.Helper()
	g.await(func(context.Context) error {
		got := ""
		for _, e := range g.events() {
			if reason := e["reason"]; reason == g.program.bound || slices.Contains(g.program.renewed, reason) {
				got = fmt.Sprintln(e[g.program.address], e["new_subnet_mask"], e["subnet"], e["new_routers"], e["router"])
			}
		}
		if got = strings.Join(strings.Fields(got), " "); got != want {
			return fmt.Errorf("%s of %s has %q; want %q", g.program.name, g.mac, got, want)
		}
		return nil
	})
}
