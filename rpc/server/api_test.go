package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func TestAnAllocationComesBackInCanonicalForm(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "six", "cidr": "2001:0DB8::/64"}}`).
		has("subnet.cidr", "2001:db8::/64", "subnet.gateway", "2001:db8::1")
	const request = `{"subnet": "six", "owner": "a", "address": "2001:0DB8:0:0::00AB", "mac": "AA-BB-CC-00-00-01", "labels": {"k": "v"}}`
	a.ok("Allocate", request).has("created", "true", "allocations.0.address", "2001:db8::ab", "allocations.0.gateway", "2001:db8::1",
		"allocations.0.mac", "aa:bb:cc:00:00:01", "allocations.0.labels.k", "v", "header.revision", "2")
	a.ok("Allocate", request).has("created", "false", "header.revision", "2")
	a.call("Allocate", `{"subnet": "six", "owner": "b", "address": "2001:db8::ab"}`).
		fails("already_exists", "ADDRESS_TAKEN", `owner "a"`).has("details.0.debug.outcome", "WRITE_OUTCOME_NOT_APPLIED")
	a.ok("GetSubnet", `{"name": "2001:db8::/64"}`).has("usage.total", "18446744073709551615", "usage.used", "1", "usage.reserved", "1")
	a.do(http.MethodGet, "/allot.v1.IpamService/Lookup?encoding=json&message="+url.QueryEscape(`{"address": "2001:db8::ab"}`), nil).
		has("allocation.owner", "a")
}

func TestListsArePagedInAddressOrder(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "a", "cidr": "2001:db8::/64", "gateway": "none"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "b", "cidr": "10.0.1.0/24", "gateway": "none"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "c", "cidr": "10.0.0.0/24", "gateway": "none"}}`)
	for _, name := range []string{"a", "b", "c"} {
		a.ok("Allocate", `{"subnet": %q, "owner": "x", "interface": %[1]q}`, name)
		a.ok("Allocate", `{"subnet": %q, "owner": "y", "interface": %[1]q, "count": 2}`, name)
	}
	for _, c := range []struct{ method, filter, path, want string }{
		{"ListSubnets", ``, "subnets.*.name", "[c b] [a]"},
		{"ListAllocations", `"owner": "x",`, "allocations.*.address", "[10.0.0.1 10.0.1.1] [2001:db8::1]"},
		{"ListAllocations", `"subnet": "b",`, "allocations.*.address", "[10.0.1.1 10.0.1.2] [10.0.1.3]"},
		{"ListAllocations", `"subnet": "b", "owner": "y",`, "allocations.*.address", "[10.0.1.2 10.0.1.3]"},
		{"ListAllocations", ``, "allocations.*.subnet", "[c c] [c b] [b b] [a a] [a]"},
		{"ListAllocations", `"tenant": "other",`, "allocations.*.subnet", "[]"},
	} {
		var pages []string
		for token := ""; len(pages) == 0 || token != ""; {
			r := a.ok(c.method, `{%s "pageSize": 2, "pageToken": %q}`, c.filter, token)
			pages, token = append(pages, r.get(c.path)), r.get("nextPageToken")
		}
		if got := strings.Join(pages, " "); got != c.want {
			t.Errorf("%s {%s}: got %s, want %s", c.method, c.filter, got, c.want)
		}
	}
	token := a.ok("ListSubnets", `{"pageSize": 1}`).get("nextPageToken")
	a.call("ListAllocations", `{"pageToken": %q}`, token).fails("invalid_argument", "INVALID_FIELD", "pageToken")
}

func TestReadsAreAsFreshAsAsked(t *testing.T) {
	followers := startCluster(t, 3).Followers()
	one, other := serve(t, followers[0]), serve(t, followers[1])
	one.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	for i := range 20 {
		r := one.ok("Allocate", `{"subnet": "web", "owner": "vm-%d"}`, i)
		address := r.get("allocations.0.address")
		if i%2 == 0 {
			other.ok("Lookup", `{"address": %q, "consistency": "CONSISTENCY_LINEARIZABLE"}`, address)
		} else {
			other.ok("Lookup", `{"address": %q, "minRevision": %s}`, address, r.get("header.revision"))
		}
		one.ok("Lookup", `{"address": %q}`, address)
	}
	other.call("Lookup", `{"address": "10.0.0.2", "minRevision": 999}`).fails("unavailable", "BEHIND", "999")
}

func TestAPinnedClusterIDKeepsOtherClustersOut(t *testing.T) {
	a := startNode(t)
	id := a.ok("ClusterService/Status", `{}`).get("header.clusterId")
	const path = "/allot.v1.IpamService/ListSubnets"
	a.do(http.MethodPost, path, nil, "Allot-Cluster-Id", id).has("header.clusterId", id)
	a.do(http.MethodPost, path, nil, "Allot-Cluster-Id", "other").fails("failed_precondition", "WRONG_CLUSTER", id)
}

func TestANodeThatHasNotCaughtUpGivesNoBackup(t *testing.T) {
	c := startCluster(t, 2)
	for _, n := range c.Nodes {
		c.Kill(n)
	}
	c.Restart(c.Nodes[0])
	stream, err := allotv1connect.NewClusterServiceClient(http.DefaultClient, serve(t, c.Nodes[0]).url).
		SaveSnapshot(t.Context(), &allotv1.SaveSnapshotRequest{Consistency: allotv1.Consistency_CONSISTENCY_LOCAL})
	if err != nil || stream.Receive() || connect.CodeOf(stream.Err()) != connect.CodeUnavailable {
		t.Fatalf("got %v, %v", err, stream.Err())
	}
}
