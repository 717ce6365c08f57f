//go:build integration

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var (
	clients      = flag.Int("clients", 10000, "how many clients perfdhcp plays, at most 60000")
	trialSeconds = flag.Int("trial-seconds", 3, "when a trial ends if not all clients have asked by then")
)

const (
	// Every server has this address, and leases this range for an hour.
	serverAddress, firstLeased, lastLeased = "10.77.0.1", "10.77.1.0", "10.77.255.250"
	// keptUp is the share of the offered rate that a server must reach to be offered more.
	keptUp = 0.9
	// bisections narrow a factor of two down to an eighth.
	bisections = 3
)

// contender is a DHCP server to be measured.
type contender struct {
	name      string
	firstRate int
	// start runs it with no leases, on a machine that it adds to the segment.
	start func(*site, segment)
}

// BenchmarkLeases finds the most new leases per second that each server gives, and then
// checks that allot-dhcp gives every client an address of its own. One pass is a whole
// measurement: run it with -benchtime 1x, and with -v to see the trials.
func BenchmarkLeases(b *testing.B) {
	for b.Loop() {
		allot := peak(b, contender{name: "allot-dhcp", firstRate: 1000, start: func(s *site, lan segment) { startAllot(s, lan) }})
		dnsmasq := peak(b, contender{name: "dnsmasq", firstRate: 200, start: startDnsmasq})
		kea := peak(b, contender{name: "Kea", firstRate: 2000, start: startKea})
		checkEveryClient(b, int(allot/2))

		b.ReportMetric(0, "ns/op")
		b.ReportMetric(allot, "allot-leases/s")
		b.ReportMetric(dnsmasq, "dnsmasq-leases/s")
		b.ReportMetric(kea, "kea-leases/s")
		b.Logf("allot-dhcp is %.2f× dnsmasq (target 5×) and %.2f× Kea (target 0.5×)", allot/dnsmasq, allot/kea)
	}
}

// startAllot has three nodes sync every lease to their disks.
func startAllot(s *site, lan segment) *cluster {
	c := s.cluster(3, &allotv1.Subnet{
		Name: "load", Cidr: "10.77.0.0/16", Network: "lan", Ranges: []string{firstLeased + "-" + lastLeased},
		Options: &allotv1.SubnetOptions{DhcpDynamic: true, DhcpLeaseTime: durationpb.New(time.Hour)},
	})
	c.server(lan, serverAddress+"/16").native()
	return c
}

// startDnsmasq spares it the ping before each offer, and the log.
func startDnsmasq(s *site, lan segment) {
	m := s.machine("dnsmasq")
	m.plug("eth0", lan, "", serverAddress+"/16")
	m.dnsmasq("/dev/null", "--port=0", "--no-ping", "--quiet-dhcp", "--dhcp-authoritative", "--dhcp-lease-max=65000",
		"--dhcp-range="+firstLeased+","+lastLeased+",255.255.0.0,1h")
}

// startKea gives it its fastest store, a lease file that it does not sync, and no log of leases.
func startKea(s *site, lan segment) {
	m := s.machine("kea")
	m.plug("eth0", lan, "", serverAddress+"/16")
	conf := m.write("kea.json", fmt.Sprintf(`{"Dhcp4": {
		"interfaces-config": {"interfaces": ["eth0"], "dhcp-socket-type": "udp"},
		"lease-database": {"type": "memfile", "name": %q, "lfc-interval": 0},
		"valid-lifetime": 3600,
		"subnet4": [{"id": 1, "subnet": "10.77.0.0/16", "pools": [{"pool": "%s-%s"}],
			"option-data": [{"name": "routers", "data": %q}]}],
		"loggers": [
			{"name": "kea-dhcp4", "severity": "WARN", "output_options": [{"output": "stdout"}]},
			{"name": "kea-dhcp4.dhcp4", "severity": "INFO", "output_options": [{"output": "stdout"}]}]}}`,
		m.path("leases.csv"), firstLeased, lastLeased, serverAddress))
	s.awaitOutput(m.start("env", "KEA_PIDFILE_DIR="+m.dir, "KEA_LOCKFILE_DIR="+m.dir, "kea-dhcp4", "-c", conf), "DHCP4_STARTED")
}

// peak doubles the offered rate until the server falls behind, and then bisects. It
// returns the best rate of any trial.
func peak(b *testing.B, c contender) (best float64) {
	keepsUp := func(offered int) bool {
		s := newSite(b)
		defer s.close()
		lan := s.segment()
		c.start(s, lan)
		given := leases{}
		rate := s.perfdhcp(lan, given, offered, "-p", strconv.Itoa(*trialSeconds))
		b.Logf("%-10s offered %5d/s: gave %5.0f/s, %5d leases", c.name, offered, rate, len(given))
		best = max(best, rate)
		return rate >= keptUp*float64(offered)
	}
	low, high := 0, c.firstRate
	for misses := 0; misses < 2; { // One may be a hiccup of the machine's.
		if keepsUp(high) {
			low, high, misses = high, 2*high, 0
		} else {
			misses++
		}
	}
	for range bisections {
		if middle := (low + high) / 2; keepsUp(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	if best == 0 {
		b.Fatalf("%s gave no lease", c.name)
	}
	return best
}

// checkEveryClient compares the ACKs that perfdhcp saw with each other and with the
// cluster. perfdhcp repeats no lost packet, so the clients ask again until all have one.
func checkEveryClient(b *testing.B, rate int) {
	s := newSite(b)
	defer s.close()
	lan := s.segment()
	c := startAllot(s, lan)
	holders := leases{}
	for pass := 1; len(holders) < *clients; pass++ {
		if pass > 3 {
			b.Fatalf("only %d of %d clients got a lease", len(holders), *clients)
		}
		s.perfdhcp(lan, holders, max(rate/pass, 1), "-W", "1000000", "-d", "5")
	}

	held := map[string]bool{}
	request := &allotv1.ListAllocationsRequest{PageSize: 1000, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	for a, err := range client.Items(b.Context(), c.api.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		s.check(err)
		if mac := strings.ReplaceAll(a.GetMac(), ":", ""); holders[a.GetAddress()] == mac {
			held[mac] = true
		}
	}
	if len(held) != *clients || len(holders) != *clients {
		b.Fatalf("%d clients got %d addresses, and the cluster agrees on %d", *clients, len(holders), len(held))
	}
	b.Logf("%d clients got %d different addresses, each as the cluster has it", len(held), len(holders))
}

// leases has the MAC, in hex, that each address was given to. It is empty for dnsmasq,
// whose ACKs do not repeat the client id.
type leases map[string]string

var (
	reportPattern = regexp.MustCompile(`(?s)Rate: ([0-9.e+]+) .*Statistics for: REQUEST-ACK.*?received packets: ` +
		`(\d+).*Leases for REQUEST-ACK(.*)`)
	leasePattern = regexp.MustCompile(`(?m)^(?:01([0-9a-f]{12}))?,([0-9.]+),`)
)

// perfdhcp has the clients ask, from a new machine, and returns the whole exchanges per
// second. It adds each ACK to given, and fails if an address goes to a second client.
// perfdhcp's own check, -u, will not do: its last burst may pass -n and begin the clients
// again, and it counts a client that keeps its address.
func (s *site) perfdhcp(lan segment, given leases, offered int, args ...string) (rate float64) {
	m := s.machine("perfdhcp")
	m.plug("eth0", lan, "02:00:00:00:00:01", "10.77.0.2/16")
	count := strconv.Itoa(*clients)
	args = append([]string{
		"perfdhcp", "-4", "-g", "single", "-l", "eth0", "-x", "l", "-R", count, "-n", count, "-r", strconv.Itoa(offered),
	}, args...)
	p := m.start(append(args, serverAddress)...)
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	defer cancel()
	const someUnanswered = 3
	err := p.Wait(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != someUnanswered {
		s.check(err)
	}
	s.ip("-n %s link delete eth0", m.namespace) // The next one takes its addresses.

	report := reportPattern.FindStringSubmatch(p.output())
	if report == nil {
		s.Fatal("perfdhcp printed no report")
	}
	acks := leasePattern.FindAllStringSubmatch(report[3], -1)
	if strconv.Itoa(len(acks)) != report[2] {
		s.Fatalf("perfdhcp got %s ACKs, and lists %d", report[2], len(acks))
	}
	for _, ack := range acks {
		mac, address := ack[1], ack[2]
		if other, taken := given[address]; taken && other != mac {
			s.Fatalf("%s was given to both %s and %s", address, other, mac)
		}
		given[address] = mac
	}
	rate, err = strconv.ParseFloat(report[1], 64)
	s.check(err)
	return rate
}
