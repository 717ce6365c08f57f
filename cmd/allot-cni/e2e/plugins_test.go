//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	current "github.com/containernetworking/cni/pkg/types/100"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// pluginDirs are where Debian, Fedora and the upstream archives put the reference plugins.
var pluginDirs = []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}

// isolate gives this process a network of its own, which then plays the node.
const isolate = true

func (s *site) command(format string, args ...any) string {
	s.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		s.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

func TestIntegrationPlugins(t *testing.T) {
	suite.NeedIsolation(t)
	for i, each := range []struct{ plugin, version string }{
		{"bridge", "0.3.1"}, {"bridge", "1.0.0"}, {"ptp", "0.4.0"}, {"ptp", "1.0.0"},
	} {
		t.Run(each.plugin+"-"+each.version, func(t *testing.T) {
			t.Parallel()
			testPlugin(t, i+1, each.plugin, each.version)
		})
	}
}

// testPlugin keeps to links and prefixes that have its number.
func testPlugin(t *testing.T, number int, plugin, version string) {
	v4, v6 := fmt.Sprintf("10.88.%d.", number), fmt.Sprintf("fd88:%d::", number)
	routed := lan("v4", v4+"0/24")
	routed.Options = &allotv1.SubnetOptions{Routes: []*allotv1.Route{{Destination: "10.99.0.0/16", Via: v4 + "1"}}}
	s := newSite(t, routed, lan("v6", v6+"/64"))
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()

	text, err := json.Marshal(object{"cniVersion": version, "name": "pods", "plugins": []object{{
		"type": plugin, "bridge": fmt.Sprint("br", number), "isGateway": true, "capabilities": object{"ips": true}, "ipam": s.ipam,
	}}})
	s.check(nil, err)
	network, err := libcni.NetworkConfFromBytes(text)
	s.check(nil, err)
	runtime := libcni.NewCNIConfigWithCacheDir(append([]string{s.bin}, pluginDirs...), filepath.Join(s.dir, "cache"), nil)
	pod := func(name string, ips ...string) *libcni.RuntimeConf {
		name = fmt.Sprint(name, number)
		s.command("ip netns add %s", name)
		t.Cleanup(func() { s.command("ip netns delete %s", name) })
		return &libcni.RuntimeConf{ContainerID: name, NetNS: "/run/netns/" + name, IfName: "eth0", CapabilityArgs: object{"ips": ips}}
	}
	add := func(pod *libcni.RuntimeConf, want ...string) {
		added, err := runtime.AddNetworkList(ctx, network, pod)
		s.check(nil, err)
		result, err := current.GetResult(added)
		s.check(nil, err)
		var got []string
		for _, ip := range result.IPs {
			got = append(got, ip.Address.IP.String())
		}
		s.want("the addresses of "+pod.ContainerID, got, fmt.Sprint(want))
	}
	// IPv6 is silent until the links have finished duplicate address detection.
	ping := func(from *libcni.RuntimeConf, addresses ...string) {
		for _, address := range addresses {
			s.check(nil, rig.Await(ctx, func(ctx context.Context) error {
				if output, err := exec.CommandContext(ctx, "ip", "netns", "exec", from.ContainerID, "ping",
					"-c1", "-W1", address).CombinedOutput(); err != nil {
					return fmt.Errorf("ping %s: %w\n%s", address, err, output)
				}
				return nil
			}))
		}
	}
	s.command("ping -V")

	a, b := pod("a"), pod("b", v4+"50/24", v6+"50/64")
	add(a, v4+"2", v6+"2")
	add(b, v4+"50", v6+"50")
	ping(a, v4+"50", v6+"50")
	ping(b, v4+"2", v6+"2")
	routes := s.command("ip -n %s -4 route", a.ContainerID) + s.command("ip -n %s -6 route", a.ContainerID)
	for _, want := range []string{"default via " + v4 + "1", "default via " + v6 + "1", "10.99.0.0/16 via " + v4 + "1"} {
		if !strings.Contains(routes, want) {
			t.Errorf("the routes lack %q:\n%s", want, routes)
		}
	}

	rival := pod("c", v4+"50")
	if _, err := runtime.AddNetworkList(ctx, network, rival); err == nil || !strings.Contains(err.Error(), "ADDRESS_TAKEN") {
		t.Fatalf("asking for a held address gave %v", err)
	}
	s.check(nil, runtime.DelNetworkList(ctx, network, rival))
	s.want("addresses held", len(s.allocations()), "4")

	if version != "0.3.1" { // CHECK came with 0.4.0.
		s.check(nil, runtime.CheckNetworkList(ctx, network, b))
		s.check(s.api.Release(ctx, &allotv1.ReleaseRequest{Address: v6 + "50", Force: true}))
		if err := runtime.CheckNetworkList(ctx, network, b); err == nil || !strings.Contains(err.Error(), "does not hold") {
			t.Fatalf("CHECK of a lost address gave %v", err)
		}
	}
	for _, each := range []*libcni.RuntimeConf{a, b, a} {
		s.check(nil, runtime.DelNetworkList(ctx, network, each))
	}
	s.wantOwners()
}
