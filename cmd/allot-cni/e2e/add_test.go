package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestKeyIsNetworkContainerAndInterface(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.adds(input{container: "c1"}, "10.0.0.2/24")
	s.adds(input{container: "c1"}, "10.0.0.2/24")
	s.adds(input{container: "c1/net1"}, "10.0.0.3/24")
	s.adds(input{container: "c1", top: object{"name": "other"}}, "10.0.0.4/24")
	long := input{container: strings.Repeat("c", 2000)}
	s.adds(long, "10.0.0.5/24")
	s.ok("DEL", long)
	s.ok("DEL", input{container: "c1", args: "IP=malformed"})
	s.wantOwners("cni/pods/c1/net1", "cni/other/c1/eth0")
}

func TestRepeatedDelSparesTheNextHolder(t *testing.T) {
	s := newSite(t, lan("tiny", "10.0.0.0/30"))
	first := s.adds(input{container: "c1"}, "10.0.0.2/30")
	s.fails(100, "SUBNET_FULL", "ADD", input{container: "c2"})
	del := input{container: "c1", top: object{"prevResult": json.RawMessage(first.text)}}
	s.ok("DEL", del)
	s.adds(input{container: "c2"}, "10.0.0.2/30")
	s.ok("DEL", del)
	s.ok("DEL", input{container: "c9"})
	s.ok("DEL", input{container: "c2", ipam: object{"space": "missing"}})
	s.wantOwners("cni/pods/c2/eth0")
}

func TestSameContainerOnTwoNodes(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.ok("ADD", input{container: "c1"})
	twin := input{container: "c1", ipam: object{"node": "node-2"}}
	s.fails(102, "node-1", "ADD", twin)
	s.ok("DEL", twin)
	s.wantOwners("cni/pods/c1/eth0")
}

func TestResultInEveryVersion(t *testing.T) {
	s := newSite(t, dualStack()...)
	s.want("VERSION", s.ok("VERSION", input{}).text, `{"cniVersion":"1.1.0","supportedVersions":["0.3.0","0.3.1","0.4.0","1.0.0","1.1.0"]}`)
	const (
		v4 = `"address":"10.0.0.2/24","gateway":"10.0.0.1"`
		v6 = `"address":"fd00::2/64","gateway":"fd00::1"`
	)
	for _, version := range []string{"0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"} {
		want := `"ips":[{` + v4 + `},{` + v6 + `}]`
		if version < "1" {
			want = `"ips":[{"version":"4",` + v4 + `},{"version":"6",` + v6 + `}]`
		}
		out := s.ok("ADD", input{container: "c1", top: object{"cniVersion": version}})
		if out.CNIVersion != version || !strings.Contains(out.text, want) || strings.Contains(out.text, "interface") {
			t.Errorf("%s: got %s, want %s", version, out.text, want)
		}
	}
	s.fails(1, "incompatible", "ADD", input{container: "c1", top: object{"cniVersion": "0.2.0"}})
	s.want("an error's version", s.try("ADD", input{container: "c1", args: "IP=x", top: object{"cniVersion": "0.4.0"}}).CNIVersion, "0.4.0")
}

func TestRoutesAndDNS(t *testing.T) {
	subnets := dualStack()
	subnets[0].Options = &allotv1.SubnetOptions{
		DnsServers: []string{"10.0.0.53"}, SearchDomains: []string{"a.example"},
		Routes: []*allotv1.Route{{Destination: "10.9.0.0/16", Via: "10.0.0.9"}},
	}
	subnets[1].Options = &allotv1.SubnetOptions{DnsServers: []string{"fd00::53"}, SearchDomains: []string{"a.example"}}
	s := newSite(t, subnets...)
	wants := func(in input, routes, dns string) {
		t.Helper()
		var got struct{ Routes, DNS json.RawMessage }
		s.check(nil, json.Unmarshal([]byte(s.ok("ADD", in).text), &got))
		s.want("routes", string(got.Routes), routes)
		s.want("DNS", string(got.DNS), dns)
	}
	wants(input{container: "c1"},
		`[{"dst":"10.9.0.0/16","gw":"10.0.0.9"},{"dst":"0.0.0.0/0","gw":"10.0.0.1"},{"dst":"::/0","gw":"fd00::1"}]`,
		`{"nameservers":["10.0.0.53","fd00::53"],"search":["a.example"]}`)
	wants(input{container: "c2", ipam: object{
		"family": "ipv4", "routes": []object{{"dst": "0.0.0.0/0", "gw": "10.0.0.254"}, {"dst": "fd09::/64"}},
		"dns": object{"nameservers": []string{"10.0.0.54"}, "options": []string{"ndots:2"}},
	}},
		`[{"dst":"0.0.0.0/0","gw":"10.0.0.254"},{"dst":"10.9.0.0/16","gw":"10.0.0.9"}]`,
		`{"nameservers":["10.0.0.54"],"options":["ndots:2"],"search":["a.example"]}`)
	wants(input{container: "c3", ipam: object{"network": "", "subnet": "fd00::/64", "defaultRoute": false}},
		``, `{"nameservers":["fd00::53"],"search":["a.example"]}`)
}

func TestRequestedAddresses(t *testing.T) {
	s := newSite(t, append(dualStack(), &allotv1.Subnet{Name: "elsewhere", Cidr: "10.1.0.0/24"})...)
	args := object{"cni": object{"ips": []string{"10.0.0.20/24"}}}
	s.adds(input{container: "c1", args: "IP=10.0.0.10"}, "10.0.0.10/24", "fd00::2/64")
	s.adds(input{container: "c2", args: "IP=10.0.0.10", top: object{"args": args}}, "10.0.0.20/24", "fd00::3/64")
	both := input{container: "c3", top: object{"args": args, "runtimeConfig": object{"ips": []string{"FD00::30/64", "10.0.0.30"}}}}
	s.adds(both, "10.0.0.30/24", "fd00::30/64")
	s.adds(both, "10.0.0.30/24", "fd00::30/64")

	s.fails(102, "HOLDS_OTHER", "ADD", input{container: "c1", args: "IP=10.0.0.11"})
	s.fails(101, "ADDRESS_TAKEN", "ADD", input{container: "c4", args: "IP=10.0.0.40,fd00::30"})
	s.fails(101, "GATEWAY", "ADD", input{container: "c4", args: "IP=10.0.0.1"})
	s.fails(101, "10.1.0.5", "ADD", input{container: "c4", args: "IP=10.1.0.5"})
	s.fails(101, "10.1.0.5", "ADD", input{container: "c4", args: "IP=10.1.0.5,fd00::40"})
	s.fails(101, "fd00::40", "ADD", input{container: "c4", args: "IP=10.0.0.40,fd00::40", ipam: object{"family": "ipv4"}})
	s.fails(101, "fd00::40", "ADD", input{container: "c4", args: "IP=10.0.0.40,fd00::40", ipam: object{"network": "", "subnet": "v4"}})
	s.fails(4, "CNI_ARGS", "ADD", input{container: "c4", args: "IP=10.0.0"})
	s.want("addresses held", len(s.allocations()), "6")
}

func TestPodLabels(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.ok("ADD", input{container: "c1", args: "IgnoreUnknown=1;K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web-0;K8S_POD_UID=u1;OTHER=x"})
	s.want("labels", s.allocations()[0].GetLabels(),
		"map[cni.container:c1 cni.network:pods cni.node:node-1 k8s.pod.name:web-0 k8s.pod.namespace:shop k8s.pod.uid:u1]")
}

func TestSubnetByHost(t *testing.T) {
	rack := lan("rack", "10.1.0.0/24")
	rack.HostSelector = map[string]string{"rack": "1"}
	s := newSite(t, rack, lan("rest", "10.2.0.0/24"))
	s.check(s.api.PutHost(t.Context(), &allotv1.PutHostRequest{Host: &allotv1.Host{Name: "in-rack", Labels: rack.GetHostSelector()}}))
	s.adds(input{container: "c1", ipam: object{"host": "in-rack"}}, "10.1.0.2/24")
	s.adds(input{container: "c2", ipam: object{"node": "in-rack"}}, "10.1.0.3/24")
	s.adds(input{container: "c3"}, "10.2.0.2/24")
	s.fails(7, "HOST_NOT_FOUND", "ADD", input{container: "c4", ipam: object{"host": "misspelt"}})
}

func TestASelectorHoldsHoweverTheSubnetIsReached(t *testing.T) {
	rack := lan("rack", "10.1.0.0/24")
	rack.HostSelector = map[string]string{"rack": "1"}
	s := newSite(t, rack, lan("rest", "10.2.0.0/24"))
	s.check(s.api.PutHost(t.Context(), &allotv1.PutHostRequest{Host: &allotv1.Host{Name: "in-rack", Labels: rack.GetHostSelector()}}))
	s.check(s.api.PutHost(t.Context(), &allotv1.PutHostRequest{Host: &allotv1.Host{Name: "elsewhere"}}))
	for _, in := range []input{
		{args: "IP=10.1.0.5,10.1.0.6"}, {args: "IP=10.1.0.5,10.2.0.6"}, {args: "IP=10.1.0.5"},
		{ipam: object{"network": "", "subnet": "rack"}}, {args: "IP=10.1.0.5,10.1.0.6", ipam: object{"network": "", "subnet": "rack"}},
	} {
		from := func(node string) input {
			return input{container: "c1", args: in.args, ipam: merged(object{"node": node}, in.ipam)}
		}
		for _, node := range []string{"unregistered", "elsewhere"} {
			if in.args == "IP=10.1.0.5" {
				s.fails(101, "ADDRESS_OUTSIDE_SUBNET", "ADD", from(node))
			} else {
				s.fails(7, "NO_SUBNET_FOR_HOST", "ADD", from(node))
			}
		}
		s.wantOwners()
		s.ok("ADD", from("in-rack"))
		s.ok("DEL", from("in-rack"))
	}
	s.fails(50, "hostSelector", "STATUS", input{ipam: object{"network": "", "subnet": "rack"}})
	for range 2 {
		s.adds(input{container: "c2", args: "IP=10.2.0.8,10.2.0.9"}, "10.2.0.8/24", "10.2.0.9/24")
		s.adds(input{container: "c3", ipam: object{"network": "", "subnet": "rest"}}, "10.2.0.2/24")
	}
}

func TestCheck(t *testing.T) {
	s := newSite(t, dualStack()...)
	with := func(addresses ...string) input {
		var ips []object
		for _, address := range addresses {
			ips = append(ips, object{"address": address})
		}
		return input{container: "c1", top: object{"prevResult": object{"ips": ips}}}
	}
	whole := with(s.ok("ADD", input{container: "c1"}).addresses()...)
	s.ok("CHECK", whole)
	s.ok("CHECK", with("10.0.0.2/24", "fd00::2/64", "192.0.2.1/24"))
	s.fails(103, "10.0.0.2", "CHECK", with("10.0.0.3/24", "fd00::2/64"))
	s.fails(103, "fd00::2", "CHECK", with("10.0.0.2/24"))
	s.fails(7, "prevResult", "CHECK", input{container: "c1"})
	s.check(s.api.Release(t.Context(), &allotv1.ReleaseRequest{Address: "fd00::2", Force: true}))
	s.fails(103, "fd00::2", "CHECK", whole)
	s.ok("DEL", whole)
	s.fails(103, "no address", "CHECK", whole)
}

func TestAContainerStaysSoundWhileItsNetworkChanges(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	with := func(addresses ...string) input {
		var ips []object
		for _, address := range addresses {
			ips = append(ips, object{"address": address})
		}
		return input{container: "c1", top: object{"prevResult": object{"ips": ips}}}
	}
	s.adds(input{container: "c1"}, "10.0.0.2/24")
	for _, n := range []*allotv1.Subnet{lan("v6", "fd00::/64"), lan("new", "10.1.0.0/24")} {
		s.check(s.api.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{Subnet: n}))
	}
	s.check(s.api.AddFamily(t.Context(), &allotv1.AddFamilyRequest{Network: lan("", "").GetNetwork(), Family: allotv1.Family_FAMILY_IPV6}))
	s.check(s.api.Renumber(t.Context(), &allotv1.RenumberRequest{From: "v4", To: "new"}))
	s.ok("CHECK", with("10.0.0.2/24"))
	s.ok("CHECK", with("10.1.0.2/24", "fd00::2/64"))
	s.adds(input{container: "c1"}, "10.1.0.2/24", "fd00::2/64")
	s.check(s.api.Renumber(t.Context(), &allotv1.RenumberRequest{From: "v4", Finish: true}))
	s.fails(103, "10.1.0.2", "CHECK", with("10.0.0.2/24"))
	s.ok("DEL", with("10.0.0.2/24"))
	s.want("addresses held", len(s.allocations()), "0")
}

func TestTwoNodesWithOneContainerIDReleaseOnlyTheirOwnFamily(t *testing.T) {
	s := newSite(t, dualStack()...)
	s.adds(input{container: "c1", ipam: object{"family": "ipv4"}}, "10.0.0.2/24")
	other := input{container: "c1", ipam: object{"family": "ipv6", "node": "node-2"}}
	s.adds(other, "fd00::2/64")
	other.top = object{"prevResult": object{"ips": []object{{"address": "fd00::2/64"}}}}
	s.ok("DEL", other)
	s.want("addresses held", len(s.allocations()), "1")
	s.want("the address left", s.allocations()[0].GetAddress(), "10.0.0.2")
}
