package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestBlankNodeCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, "--snapshot-threshold", "8", "--trailing-logs", "2")
	f.createSubnet("2001:db8::/64", "")
	via := f.client(f.Nodes()...)

	// A node trims its log after a snapshot, so it surely has by the next one.
	want, seen := holders{}, map[*rig.Node][]string{}
	f.must(rig.Await(f.ctx, func(context.Context) (missing error) {
		owner := fmt.Sprint("vm-", len(want))
		want[f.allocate(via, ask(owner))] = owner
		for _, node := range f.Nodes() {
			for _, name := range f.snapshots(node) {
				if !slices.Contains(seen[node], name) {
					seen[node] = append(seen[node], name)
				}
			}
			if len(seen[node]) < 2 {
				missing = fmt.Errorf("%s has taken only the snapshots %v", node.Name, seen[node])
			}
		}
		return missing
	}))

	// It takes no snapshot of its own, so any that it has was sent to it.
	blank := f.add()
	blank.Args = []string{"--snapshot-threshold", "1000000"}
	f.start(blank)
	f.awaitHealthy()
	if len(f.snapshots(blank)) == 0 {
		t.Error("the blank node was sent no snapshot")
	}
	want[f.allocate(f.client(blank), ask("late"))] = "late"
	f.wantEverywhere(want)

	blank.Kill()
	f.start(blank)
	f.wantEverywhere(want)
}

// snapshots names a node's complete snapshots.
func (f *fixture) snapshots(node *rig.Node) (names []string) {
	f.t.Helper()
	entries, err := os.ReadDir(filepath.Join(node.DataDir, "snapshots"))
	f.must(err)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".tmp" {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestBlankNodesWaitForOneInit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	nodes := []*rig.Node{f.add(), f.add(), f.add()}
	f.start(nodes...)
	for _, node := range nodes {
		f.must(node.AwaitListening(f.ctx))
	}

	_, err := nodes[0].IPAM.Allocate(f.ctx, ask("early"))
	f.wantRefusal(err, connect.CodeUnavailable)
	for _, node := range nodes {
		if status := f.status(node); status.Header.ClusterId != "" || status.Ready {
			t.Fatalf("%s did not wait: %v", node.Name, status)
		}
		f.wantHTTP(node, "/healthz", http.StatusOK)
		f.wantHTTP(node, "/readyz", http.StatusServiceUnavailable)
	}

	if output, err := f.run(f.binary, "--server", nodes[1].URL, "cluster", "init"); err != nil {
		t.Fatalf("cluster init: %v\n%s", err, output)
	}
	f.awaitHealthy()
	id := f.status(nodes[1]).Header.ClusterId
	for _, node := range nodes {
		output, err := f.run(f.binary, "--server", node.URL, "cluster", "init")
		if err == nil {
			t.Errorf("%s took a second init", node.Name)
		}
		f.wantText(output, "already")
		if got := f.status(node).Header.ClusterId; got != id || got == "" {
			t.Errorf("%s is in cluster %q, want %q", node.Name, got, id)
		}
		f.wantHTTP(node, "/readyz", http.StatusOK)
	}
}

func (f *fixture) wantHTTP(node *rig.Node, path string, want int) {
	f.t.Helper()
	f.must(rig.Await(f.ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL+path, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != want {
			return fmt.Errorf("%s%s is %s, want %d", node.Name, path, response.Status, want)
		}
		return nil
	}))
}

func TestWipedFounderReplacesItsOldSelf(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.createSubnet("192.0.2.0/24", "")
	founder, witness := f.Nodes()[0], f.Nodes()[1]
	want := holders{f.allocate(f.client(founder), ask("before")): "before"}
	oldID := f.status(witness).Members[0].Id

	f.must(founder.Wipe())
	f.start(founder)
	f.must(witness.AwaitStatus(f.ctx, func(status *allotv1.StatusResponse) error {
		if slices.ContainsFunc(status.Members, func(m *allotv1.Member) bool { return m.Id == oldID }) {
			return fmt.Errorf("the old self is still a member: %v", status)
		}
		return nil
	}))
	f.awaitHealthy()

	// Without the witness, a write needs the new self's vote.
	witness.Kill()
	want[f.allocate(f.client(founder), ask("after"))] = "after"
	f.start(witness)
	f.wantEverywhere(want)
}

func TestReplicaTakesCallsButDoesNotVote(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.createSubnet("192.0.2.0/24", "")
	replica := f.add()
	replica.Args = []string{"--replica", "--region", "far"}
	f.start(replica)
	f.awaitHealthy()
	if member := f.status(replica).Members[1]; member.Voter || member.Region != "far" || member.ApiUrl != replica.URL {
		t.Errorf("the replica is listed as %v", member)
	}
	f.wantEverywhere(holders{f.allocate(f.client(replica), ask("a")): "a"})
}
