package server_test

import (
	"fmt"
	"testing"
)

func (a api) block(name string, cidrs ...string) {
	a.tb.Helper()
	a.ok("CreateBlock", `{"block": {"name": %q, "cidrs": %s}}`, name, jsonOf(cidrs))
}

func (a api) carve(name, block string, length int) reply {
	a.tb.Helper()
	return a.call("CreateSubnet", `{"subnet": {"name": %q, "block": %q, "prefixLength": %d}}`, name, block, length)
}

// subnet makes one with no gateway. More holds further fields, each after a comma.
func (a api) subnet(name, cidr, more string) reply {
	a.tb.Helper()
	return a.ok("CreateSubnet", `{"subnet": {"name": %q, "cidr": %q, "gateway": "none" %s}}`, name, cidr, more)
}

func TestCarvingTakesTheBestFitAndIsSafeToRepeat(t *testing.T) {
	a := startNode(t)
	a.block("mixed", "10.1.0.0/16", "192.168.1.0/24")
	a.ok("CreateSubnet", `{"subnet": {"name": "a", "block": "mixed", "prefixLength": 24}, "dryRun": true}`).
		has("subnet.cidr", "192.168.1.0/24", "header.revision", "1")
	a.carve("a", "mixed", 24).has("subnet.cidr", "192.168.1.0/24", "subnet.gateway", "192.168.1.1", "created", "true")
	a.carve("a", "mixed", 24).has("subnet.cidr", "192.168.1.0/24", "created", "false")
	a.carve("a", "mixed", 25).fails("already_exists", "NAME_TAKEN", "192.168.1.0/24")

	a.block("halves", "10.10.10.0/24", "10.10.11.0/24")
	a.carve("b", "halves", 23).has("subnet.cidr", "10.10.10.0/23")
	a.carve("c", "halves", 30).fails("resource_exhausted", "BLOCK_FULL", "halves")
}

func TestWhatLiesInABlockBelongsToIt(t *testing.T) {
	a := startNode(t)
	a.subnet("early", "192.0.2.0/24", "")
	a.block("inner", "192.0.0.0/16")
	a.block("four", "0.0.0.0/0")
	a.block("six", "::/0")
	a.ok("GetSubnet", `{"name": "early"}`).has("subnet.block", "inner")
	a.ok("GetBlock", `{"name": "inner"}`).has("block.parent", "four", "usage.carved", "256")
	a.ok("GetBlock", `{"name": "six"}`).has("usage.total", "340282366920938463463374607431768211456", "usage.carved", "0")
	a.ok("ListBlocks", `{"contains": "192.0.2.7"}`).has("blocks.*.name", "[four inner]")

	a.call("UpdateBlock", `{"block": {"name": "inner"}, "removeCidrs": ["192.0.0.0/17"]}`).fails("failed_precondition", "IN_USE", "early")
	a.ok("UpdateBlock",
		`{"block": {"name": "inner", "maxPrefixLength": 26}, "removeCidrs": ["192.0.128.0/17"], "addCidrs": ["10.0.0.0/8"]}`).
		has("block.cidrs", "[10.0.0.0/8 192.0.0.0/17]")
	a.carve("tiny", "inner", 30).fails("invalid_argument", "LENGTH_NOT_ALLOWED", "/26")
	a.call("DeleteBlock", `{"name": "inner"}`).fails("failed_precondition", "IN_USE", "early")
}

func TestFreeSpaceIsListedWithoutEnumeration(t *testing.T) {
	a := startNode(t)
	a.block("six", "2001:db8::/32")
	r := a.ok("ListFreePrefixes", `{"block": "six", "prefixLength": 64, "pageSize": 3}`).
		has("cidrs", "[2001:db8::/64 2001:db8:0:1::/64 2001:db8:0:2::/64]", "count", "4294967296")
	a.ok("ListFreePrefixes", `{"block": "six", "prefixLength": 64, "pageSize": 1, "pageToken": %q}`, r.get("nextPageToken")).
		has("cidrs", "[2001:db8:0:3::/64]")
}

func TestPrivateSpacesOverlapFreely(t *testing.T) {
	a := startNode(t)
	for space, cidrs := range map[string][]string{"red": {"10.6.0.0/24", "10.6.1.0/24"}, "blue": {"10.6.0.0/24"}} {
		a.ok("CreateSpace", `{"name": %q}`, space)
		a.ok("CreateBlock", `{"space": %q, "block": {"name": "b", "cidrs": ["10.6.0.0/16"], "defaultPrefixLength": 24}}`, space)
		for i, cidr := range cidrs {
			a.ok("CreateSubnet", `{"space": %q, "subnet": {"name": "s%d", "block": "b"}}`, space, i).has("subnet.cidr", cidr)
		}
	}
	a.ok("ListSpaces", `{}`).has("spaces.*.name", "[blue default public red]")
	a.ok("ListSpaces", `{"tenant": "new"}`).has("spaces.*.name", "[default public]")
	a.call("DeleteSpace", `{"name": "red"}`).fails("failed_precondition", "IN_USE", "s0")
}

func TestPoliciesExcludeAndCanBeRelaxed(t *testing.T) {
	a := startNode(t)
	a.ok("CreatePolicy", `{"policy": {"name": "tail", "offsets": ["-3..-2"]}}`).has("policy.offsets", "[-3..-2]")
	a.call("CreatePolicy", `{"policy": {"name": "wrap", "offsets": ["-2..1"]}}`).fails("invalid_argument", "INVALID_FIELD", "never wraps")
	a.subnet("small", "10.1.0.0/29", `, "policy": "tail"`)
	a.ok("Allocate", `{"subnet": "small", "owner": "a", "count": 4}`).has("allocations.3.address", "10.1.0.4")
	a.call("Allocate", `{"owner": "b", "address": "10.1.0.5"}`).fails("failed_precondition", "ADDRESS_EXCLUDED", "small")
	a.call("UpdatePolicy", `{"policy": {"name": "tail", "offsets": ["1"]}}`).fails("failed_precondition", "WOULD_STRAND", "10.1.0.1")

	a.ok("CreatePolicy", `{"policy": {"name": "ends", "lastOctets": [255]}}`)
	a.subnet("wide", "10.0.0.0/23", `, "policy": "ends"`)
	a.call("Allocate", `{"owner": "b", "address": "10.0.0.255"}`).fails("failed_precondition", "ADDRESS_EXCLUDED", "wide")
	a.call("DeletePolicy", `{"name": "ends"}`).fails("failed_precondition", "IN_USE", "wide")
	a.ok("UpdatePolicy", `{"policy": {"name": "ends"}, "updateMask": "lastOctets"}`)
	a.ok("Allocate", `{"owner": "b", "address": "10.0.0.255"}`)
}

func TestCountSpansRangesUnlessContiguous(t *testing.T) {
	a := startNode(t)
	a.subnet("web", "10.0.0.0/24", `, "ranges": ["10.0.0.5-10.0.0.9", "10.0.0.15-10.0.0.20"]`)
	a.ok("Allocate",
		`{"subnet": "web", "owner": "a", "count": 6, "contiguous": true, "dryRun": true}`).has("allocations.0.address", "10.0.0.15")
	a.call("Allocate",
		`{"subnet": "web", "owner": "a", "count": 7, "contiguous": true}`).fails("resource_exhausted", "SUBNET_FULL", "in a row")
	a.ok("Allocate",
		`{"subnet": "web", "owner": "a", "count": 10}`).has("allocations.0.address", "10.0.0.5", "allocations.9.address", "10.0.0.19")
	a.call("Allocate", `{"subnet": "web", "owner": "b", "count": 2}`).fails("resource_exhausted", "SUBNET_FULL", "1 free")
	a.ok("GetSubnet", `{"name": "web"}`).has("usage.free", "1")
}

func TestASubnetChangesWhileInUse(t *testing.T) {
	a := startNode(t)
	a.subnet("web", "10.7.3.0/24", `, "options": {"mtu": 1400, "dnsServers": ["10.0.0.53"]}`)
	a.subnet("neighbour", "10.7.2.128/25", "")
	a.ok("Allocate", `{"owner": "vm", "address": "10.7.3.10"}`).has("allocations.0.options.mtu", "1400")
	const grow = `{"subnet": {"name": "web", "prefixLength": 23}}`
	a.call("UpdateSubnet", grow).fails("already_exists", "OVERLAP", "neighbour")
	a.ok("DeleteSubnet", `{"name": "neighbour"}`)
	a.ok("UpdateSubnet", grow).has("subnet.cidr", "10.7.2.0/23")
	for _, edit := range []string{`"prefixLength": 24`, `"gateway": "10.7.3.10"`, `"exclude": ["10.7.3.0/28"]`} {
		a.call("UpdateSubnet",
			`{"subnet": {"name": "web", %s}}`, edit).fails("failed_precondition", "WOULD_STRAND", `10.7.3.10 (owner "vm")`)
	}
	a.call("UpdateSubnet", `{"subnet": {"name": "web"}, "updateMask": "revision"}`).fails("invalid_argument", "INVALID_FIELD", "revision")
	a.call("UpdateSubnet", `{"subnet": {"name": "web", "draining": true}, "ifRevision": 1}`).fails("aborted", "REVISION_MISMATCH", "web")
	r := a.ok("UpdateSubnet", `{"subnet": {"name": "web", "draining": true, "useFirstAndLast": true, "options": {"mtu": 9000}}}`)
	a.ok("UpdateSubnet", `{"subnet": %s}`, jsonOf(follow(r.body, []string{"subnet"}))).has("header.revision", r.get("header.revision"))
	a.ok("GetSubnet", `{"name": "web"}`).has("usage.total", "512", "usage.used", "1")
	a.ok("Allocate", `{"owner": "vm", "subnet": "web"}`).has("allocations.0.options.mtu", "9000",
		"allocations.0.options.dnsServers", "[10.0.0.53]")
	a.call("Allocate", `{"owner": "new", "subnet": "web"}`).fails("failed_precondition", "DRAINING", "web")
	a.call("DeleteSubnet", `{"name": "web"}`).fails("failed_precondition", "IN_USE", "vm")
}

func TestEUI64AndRandomStrategies(t *testing.T) {
	a := startNode(t)
	a.subnet("slaac", "2607:f0d0:1002:51::/64", `, "strategy": "eui64"`)
	a.ok("Allocate", `{"subnet": "slaac", "owner": "a", "mac": "aa:bb:cc:dd:ee:ff"}`).has("allocations.0.address",
		"2607:f0d0:1002:51:a8bb:ccff:fedd:eeff")
	a.call("Allocate", `{"subnet": "slaac", "owner": "b"}`).fails("invalid_argument", "MAC_REQUIRED", "mac")
	a.call("CreateSubnet",
		`{"subnet": {"name": "n", "cidr": "2001:db8::/65", "strategy": "eui64"}}`).fails("invalid_argument", "INVALID_SUBNET", "/64")

	a.subnet("scattered", "2001:db8::/64", `, "strategy": "random"`)
	a.ok("Allocate", `{"subnet": "scattered", "owner": "b", "count": 20}`)
	a.ok("ListAllocations", `{"within": "2001:db8::/96"}`).has("allocations", "[]")
}

func TestANetworkGivesEachFamilyOrNothing(t *testing.T) {
	a := startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "lan"}}`)
	a.subnet("spare", "10.0.1.0/24", `, "network": "lan", "priority": 1`)
	a.subnet("first", "10.0.0.0/32", `, "network": "lan"`)
	a.subnet("six", "2001:db8::/127", `, "network": "lan"`)
	const request = `{"network": "lan", "owner": %q}`
	a.ok("Allocate", request, "a").has("allocations.*.address", "[10.0.0.0 2001:db8::]")
	a.ok("Allocate", request, "b").has("allocations.*.address", "[10.0.1.1 2001:db8::1]")
	a.ok("Allocate", request, "b").has("created", "false")
	a.call("Allocate", request, "c").fails("resource_exhausted", "SUBNET_FULL", "IPv6")
	a.ok("Allocate", `{"network": "lan", "owner": "c", "family": "FAMILY_IPV4"}`).has("allocations.*.address", "[10.0.1.2]")
	a.call("Allocate", request, "c").fails("already_exists", "HOLDS_OTHER", "10.0.1.2")
	a.ok("ListAllocations", `{"network": "lan"}`).has("allocations.*.owner", "[a b c a b]")
}

func TestHostsGetTheirOwnRacksSubnet(t *testing.T) {
	a := startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "routed"}}`)
	for rack := range 3 {
		a.ok("PutHost", `{"host": {"name": "h%d", "labels": {"rack": "r%[1]d", "os": "linux"}}}`, rack)
	}
	for rack := range 2 {
		a.subnet(fmt.Sprint("rack", rack), fmt.Sprintf("10.0.%d.0/24", rack),
			fmt.Sprintf(`, "network": "routed", "hostSelector": {"rack": "r%d"}`, rack))
	}
	const request = `{"network": "routed", "owner": "vm", "host": %q}`
	a.call("Allocate", request, "").fails("failed_precondition", "NO_SUBNET_FOR_HOST", "name the host")
	a.call("Allocate", request, "h2").fails("failed_precondition", "NO_SUBNET_FOR_HOST", "h2")
	a.call("Allocate", request, "h9").fails("not_found", "HOST_NOT_FOUND", "h9")
	a.ok("Allocate", request, "h1").has("allocations.*.subnet", "[rack1]")
	a.subnet("six", "2001:db8::/64", `, "network": "routed", "hostSelector": {"rack": "r1"}`)
	a.ok("Allocate", request, "h1").has("allocations.*.subnet", "[rack1]", "created", "false")
	a.call("Allocate", `{"network": "routed", "owner": "half", "host": "h0"}`).fails("failed_precondition", "NO_SUBNET_FOR_HOST", "IPv6")
	a.ok("ListHosts", `{"labels": {"rack": "r1"}}`).has("hosts.*.name", "[h1]")
}

func TestSearch(t *testing.T) {
	a := startNode(t)
	a.subnet("web", "10.0.0.0/24", "")
	a.ok("Allocate", `{"subnet": "web", "owner": "a", "mac": "02:00:00:00:00:01", "hostname": "Alpha", "labels": {"app": "db"}}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "b", "mac": "02:00:00:00:00:02", "hostname": "beta", "count": 2}`)
	for filter, want := range map[string]string{
		`"mac": "0200.0000.0002"`: "[b b]", `"hostname": "ALPHA"`: "[a]", `"labels": {"app": "db"}`: "[a]",
		`"within": "10.0.0.0/31"`: "[a]", `"hostname": "beta", "owner": "a"`: "[]",
	} {
		a.ok("ListAllocations", `{%s}`, filter).has("allocations.*.owner", want)
	}
	a.ok("ListSubnets", `{"contains": "10.0.0.200"}`).has("subnets.*.name", "[web]")
}

func TestAResourceCannotNameAnotherSpaceThanItsRequest(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSpace", `{"name": "lab"}`)
	a.call("CreateSubnet",
		`{"subnet": {"name": "x", "cidr": "10.7.0.0/24", "space": "lab"}}`).fails("invalid_argument", "INVALID_FIELD", "subnet.space")
	a.call("CreateNetwork",
		`{"space": "lab", "network": {"name": "x", "space": "default"}}`).fails("invalid_argument", "INVALID_FIELD", "network.space")
	a.ok("CreateSubnet", `{"space": "lab", "subnet": {"name": "x", "cidr": "10.7.0.0/24", "space": "lab"}}`).has("subnet.space", "lab")
}
