//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// TestIntegrationNeutron takes one deployment through its life, since a server is slow to start.
func TestIntegrationNeutron(t *testing.T) {
	t.Parallel()
	n := newNeutron(t)
	for _, stage := range []struct {
		name string
		run  func(*realNeutron)
	}{
		{"migration", neutronMigration},
		{"subnets and addresses", neutronAddresses},
		{"concurrent calls", neutronConcurrency},
		{"failed requests", neutronFailures},
		{"drift", neutronDrift},
		{"outage", neutronOutage},
	} {
		began := time.Now()
		stage.run(n)
		n.wantAgreement()
		t.Logf("%s: done in %.0f s", stage.name, time.Since(began).Seconds())
	}
}

const portAt = `"network_id": %q, "fixed_ips": [{"ip_address": %q}]`

// neutronMark labels what the driver has made.
var neutronMark = map[string]string{"neutron": "neutron"}

func (n *realNeutron) wantEqual(got, want string) {
	n.t.Helper()
	if got != want {
		n.t.Errorf("got %q, want %q", got, want)
	}
}

func neutronMigration(n *realNeutron) {
	n.serve("internal")
	// An empty database is more likely the wrong one than an empty cloud.
	_, err := n.allot.CreateSpace(n.ctx, &allotv1.CreateSpaceRequest{Name: "neutron-orphan", Labels: neutronMark})
	n.must(err)
	n.sync("--grace 0", 1, "--allow-empty")

	network, _ := n.newSubnet("10.1.0.0/24")
	n.create("port", portAt, network, "10.1.0.1")
	old := n.create("port", portAt, network, "10.1.0.2")

	n.serve("allot")
	n.refuse(http.StatusServiceUnavailable, "SubnetNotMigrated", "port", `"network_id": %q`, network)
	n.sync("--dry-run", 3, "allocate 10.1.0.2 to port "+old.ID, "3 to repair, 1 spared")
	n.sync("--grace 0", 0, "delete subnet orphan", "4 repaired")
	n.wantEqual(n.create("port", `"network_id": %q`, network).FixedIPs[0].Address, "10.1.0.3")
	n.remove("port", old.ID)
}

func neutronAddresses(n *realNeutron) {
	// It overlaps the migrated subnet.
	network, v4 := n.newSubnet("10.1.0.0/24")
	early := n.create("port", portAt+`, "mac_address": "fa:16:3e:00:00:01"`, network, "10.1.0.3")
	n.create("port", `"network_id": %q, "fixed_ips": [{"subnet_id": %q}, {"subnet_id": %[2]q}]`, network, v4)
	slaac := n.create("subnet", `"network_id": %q, "ip_version": 6, "cidr": "2001:db8::/64",
		"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"`, network)
	n.wantEqual(slaac.Gateway, "2001:db8::")
	n.wantText(fmt.Sprint(n.update("port", early.ID, `"name": "early"`)), "2001:db8::f816:3eff:fe00:1")
	n.wantText(fmt.Sprint(n.update("port", early.ID, `"mac_address": "fa:16:3e:00:00:02"`)), "2001:db8::f816:3eff:fe00:2")

	router := n.create("router", `"name": "r"`).ID
	plug := func(action, subnet string) {
		_, err := n.try(http.StatusOK, http.MethodPut, "routers/"+router+"/"+action+"_router_interface",
			fmt.Sprintf(`{"subnet_id": %q}`, subnet))
		n.must(err)
	}
	plug("add", v4)
	plug("add", slaac.ID)
	n.wantAgreement()
	plug("remove", slaac.ID)
	n.remove("subnet", slaac.ID) // whose addresses Neutron drops without releasing them

	network, small := n.newSubnet("10.2.0.0/24")
	n.update("subnet", small, `"gateway_ip": "10.2.0.254", "allocation_pools": [{"start": "10.2.0.11", "end": "10.2.0.12"}]`)
	n.update("subnet", small, `"name": "keeps its gateway"`)
	n.wantAgreement()
	n.create("port", `"network_id": %q`, network)
	n.create("port", `"network_id": %q`, network)
	n.refuse(http.StatusConflict, "IpAddressGenerationFailure", "port", `"network_id": %q`, network)
	n.update("subnet", small, `"gateway_ip": null, "allocation_pools": []`)
	n.refuse(http.StatusConflict, "IpAddressGenerationFailure", "port", `"network_id": %q`, network)
	n.create("port", portAt, network, "10.2.0.99")

	pool := n.create("subnetpool", `"name": "p", "prefixes": ["10.3.0.0/23"], "default_prefixlen": 24`).ID
	network = n.create("network", `"name": "pooled"`).ID
	const pooled = `"network_id": %q, "ip_version": 4, "subnetpool_id": %q`
	n.create("subnet", pooled+`, "cidr": "10.3.0.0/24"`, network, pool)
	n.wantEqual(n.create("subnet", pooled, network, pool).CIDR, "10.3.1.0/24")
	n.refuse(http.StatusInternalServerError, "SubnetAllocationError", "subnet", pooled, network, pool)
	n.wantAgreement()
	n.remove("network", network)
}

// neutronConcurrency runs six callers beside a sync, and kills allot's leader under them.
func neutronConcurrency(n *realNeutron) {
	shared, sharedSubnet := n.newSubnet("10.4.0.0/24")
	external := n.create("network", `"name": "external", "router:external": true`).ID
	n.create("subnet", `"network_id": %q, "ip_version": 4, "cidr": "203.0.113.0/24"`, external)
	router := n.create("router", `"external_gateway_info": {"network_id": %q}`, external).ID
	_, err := n.try(http.StatusOK, http.MethodPut, "routers/"+router+"/add_router_interface",
		fmt.Sprintf(`{"subnet_id": %q}`, sharedSubnet))
	n.must(err)
	pool := n.create("subnetpool", `"name": "p", "prefixes": ["10.5.0.0/16"], "default_prefixlen": 24`).ID

	leader := n.leader()
	killLeader := sync.OnceFunc(leader.Kill)
	var callers sync.WaitGroup
	callers.Go(func() { n.sync("", 0, "0 repaired", "0 failed") })
	for i := range 6 {
		callers.Go(func() {
			network := n.create("network", `"name": "own"`).ID
			// These collide on the pool's row, so Neutron retries their transactions.
			subnet := n.create("subnet", `"network_id": %q, "ip_version": 4, "subnetpool_id": %q`, network, pool)
			own := n.create("port", `"network_id": %q`, network)
			killLeader()
			port := n.create("port", `"network_id": %q`, shared)
			n.update("port", port.ID, `"fixed_ips": [{"ip_address": "10.4.0.%d"}]`, 100+i)
			floating := n.create("floatingip", `"floating_network_id": %q`, external)
			n.update("floatingip", floating.ID, `"port_id": %q`, port.ID)
			n.update("subnet", subnet.ID, `"gateway_ip": null`)
			if i%2 == 0 {
				n.remove("floatingip", floating.ID)
				n.remove("port", port.ID)
				n.remove("port", own.ID)
				n.remove("subnet", subnet.ID)
			}
		})
	}
	callers.Wait()
	n.start(leader)
	n.awaitHealthy()
}

func neutronFailures(n *realNeutron) {
	network, subnet := n.newSubnet("10.6.0.0/24")
	n.create("port", portAt, network, "10.6.0.10")
	port := n.create("port", portAt, network, "10.6.0.11")

	// Each of these is one transaction, and leaves nothing behind.
	n.refuse(http.StatusConflict, "IpAddressAlreadyAllocated", "port",
		`"network_id": %q, "fixed_ips": [{"ip_address": "10.6.0.20"}, {"ip_address": "10.6.0.10"}]`, network)
	const unknownGroup = `"security_groups": ["00000000-0000-4000-8000-000000000000"]`
	n.refuse(http.StatusNotFound, "SecurityGroupNotFound", "port", `"network_id": %q, `+unknownGroup, network)
	n.refuse(http.StatusBadRequest, "InvalidInput", "subnet", `"network_id": %q, "ip_version": 4, "cidr": "10.6.0.0/25"`, network)
	n.change(http.StatusConflict, http.MethodPut, "port", port.ID, `"fixed_ips": [{"ip_address": "10.6.0.10"}]`)
	n.change(http.StatusNotFound, http.MethodPut, "port", port.ID, `"fixed_ips": [{"ip_address": "10.6.0.21"}], `+unknownGroup)
	// A MAC in use fails late enough for Neutron to ask for the old address back.
	n.create("port", `"network_id": %q, "mac_address": "fa:16:3e:00:00:09"`, network)
	n.change(http.StatusConflict, http.MethodPut, "port", port.ID,
		fmt.Sprintf(`"fixed_ips": [{"subnet_id": %q, "ip_address": "10.6.0.22"}], "mac_address": "fa:16:3e:00:00:09"`, subnet))
	if strings.Contains(n.textOf(n.file("allot.log")), "IP allocation failed on external system") {
		n.t.Error("Neutron could not roll a release back")
	}
	n.wantAgreement()

	// A bulk create commits each port's addresses by themselves, and so leaks the first.
	const inBulk = `{"project_id": "p1", ` + portAt + `}`
	_, err := n.try(http.StatusConflict, http.MethodPost, "ports",
		fmt.Sprintf(`{"ports": [`+inBulk+`, `+inBulk+`]}`, network, "10.6.0.30", network, "10.6.0.10"))
	n.must(err)
	// So far it looks just like the address of a port that is about to commit.
	n.sync("", 0, "0 repaired, 1 spared")
	n.refuse(http.StatusConflict, "IpAddressAlreadyAllocated", "port", portAt, network, "10.6.0.30")
	n.sync("--grace 0", 0, "release 10.6.0.30", "1 repaired")
	n.create("port", portAt, network, "10.6.0.30")
}

// neutronDrift changes allot behind Neutron's back.
func neutronDrift(n *realNeutron) {
	network, subnet := n.newSubnet("10.7.0.0/24")
	space := "neutron-" + subnet
	hand := func(address, owner string, labels map[string]string) {
		_, err := n.allot.Release(n.ctx, &allotv1.ReleaseRequest{Space: space, Address: address, Force: true})
		n.must(err)
		if owner != "" {
			n.allocate(n.allot, &allotv1.AllocateRequest{Space: space, Address: address, Owner: owner, Labels: labels})
		}
	}

	hand("10.7.0.50", "printer", nil)
	n.change(http.StatusConflict, http.MethodDelete, "subnet", subnet, "")

	// allot offers an address that Neutron has, whose database makes it try again.
	n.create("port", portAt, network, "10.7.0.2")
	hand("10.7.0.2", "", nil)
	n.wantEqual(n.create("port", `"network_id": %q`, network).FixedIPs[0].Address, "10.7.0.3")

	hand("10.7.0.3", "a-port-that-is-gone", neutronMark)
	contested := n.create("port", portAt, network, "10.7.0.4")
	hand("10.7.0.4", "camera", nil)
	_, err := n.allot.UpdateSubnet(n.ctx, &allotv1.UpdateSubnetRequest{
		Space: space, Subnet: &allotv1.Subnet{Name: subnet}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"ranges"}},
	})
	n.must(err)

	repairs := []string{"allocate 10.7.0.2", "release 10.7.0.3", "allocate 10.7.0.3", "update subnet " + subnet, "by camera"}
	n.sync("--grace 0 --dry-run", 1, append(repairs, "4 to repair, 0 spared, 1 failed")...)
	n.sync("--grace 0", 1, append(repairs, "4 repaired, 0 spared, 1 failed")...)

	// Neither sync nor the driver frees what others hold.
	n.remove("port", contested.ID)
	for _, owner := range []string{"printer", "camera"} {
		freed, err := n.allot.Release(n.ctx, &allotv1.ReleaseRequest{Space: space, Owner: owner})
		if n.must(err); len(freed.Released) != 1 {
			n.t.Errorf("%s had lost its address", owner)
		}
	}
}

func neutronOutage(n *realNeutron) {
	network, _ := n.newSubnet("10.8.0.0/24")
	token := n.read(n.file("token"))
	n.must(os.WriteFile(n.file("token"), []byte(token[:len(token)/2]), 0o600))
	n.refuse(http.StatusServiceUnavailable, "IpamUnavailable", "port", `"network_id": %q`, network)
	n.must(os.WriteFile(n.file("token"), []byte(token), 0o600))

	kill(n.Nodes()...)
	n.refuse(http.StatusServiceUnavailable, "IpamUnavailable", "port", `"network_id": %q`, network)
	n.start(n.Nodes()...)
	n.awaitHealthy()
	n.create("port", `"network_id": %q`, network)
}
