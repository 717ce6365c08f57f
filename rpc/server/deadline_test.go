package server_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func TestACallersDeadlineIsNotTakenForAnOutage(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader, followers := c.Leader(), c.Followers()
	a := serve(t, followers[0])
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	c.Kill(leader)
	c.Kill(followers[1])
	clustertest.Await(t, "the loss of the leader", func() bool { return a.ok("ClusterService/Status", "{}").get("leader") == "" })

	const write, read = "WRITE_OUTCOME_NOT_APPLIED", "<nil>"
	hurried := func(method, body string) reply {
		return a.do(http.MethodPost, "/allot.v1."+method, strings.NewReader(body), "Connect-Timeout-Ms", "200")
	}
	for _, call := range []struct{ method, body, outcome string }{
		{"IpamService/Allocate", `{"subnet": "web", "owner": "vm"}`, write},
		{"IpamService/Allocate", `{"subnet": "web", "owner": "vm", "dryRun": true}`, write},
		{"IpamService/Batch", `{"operations": [{"release": {"owner": "vm"}}]}`, write},
		{"ClusterService/TransferLeader", `{}`, write},
		{"IpamService/ListSubnets", `{"consistency": "CONSISTENCY_LINEARIZABLE"}`, read},
		{"IpamService/ListSubnets", `{"minRevision": "999"}`, read},
	} {
		r := hurried(call.method, call.body).has("code", "deadline_exceeded")
		// On a stalled machine the deadline passes before the handler starts, and Connect answers by itself.
		if r.get("details") != "<nil>" {
			r.has("details.0.debug.reason", "DEADLINE_EXCEEDED", "details.0.debug.outcome", call.outcome)
		}
	}
	a.call("Allocate", `{"subnet": "web", "owner": "vm"}`).fails("unavailable", "NO_QUORUM", "no leader")
}

func TestAHangUpIsCountedAsCanceled(t *testing.T) {
	d := startDriven(t, "20s")
	ctx, hangUp := context.WithCancel(t.Context())
	d.on("/AllocateAddress", func(w http.ResponseWriter, _ *http.Request) {
		hangUp()
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	ipam := allotv1connect.NewIpamServiceClient(http.DefaultClient, d.url)
	_, err := ipam.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "far", Owner: "a"})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	counted := regexp.MustCompile(`allot_calls_total{code="(\w+)",method="Allocate",[^}]*} 1`)
	var match [][]byte
	clustertest.Await(t, "the call's end", func() bool {
		response, err := http.Get(d.url + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		scrape, _ := io.ReadAll(response.Body)
		match = counted.FindSubmatch(scrape)
		return match != nil
	})
	if code := string(match[1]); code != "canceled" {
		t.Errorf("it was counted as %s", code)
	}
}
