package e2e

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	// patience bounds a whole test. Only one that fails waits this long.
	patience     = 90 * time.Second
	linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	subnet       = "web"
)

// holders maps addresses to their owners.
type holders map[string]string

// fixture is one test's cluster. Its helpers end the test when they fail.
type fixture struct {
	*rig.Cluster
	t      *testing.T
	ctx    context.Context
	binary string
}

// newFixture returns a healthy cluster of size nodes, which all get args.
func newFixture(t *testing.T, size int, args ...string) *fixture {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := cliBinary(); err != nil { // before the clock starts
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	f := &fixture{Cluster: rig.New(rig.Config{Binary: path, Dir: t.TempDir(), Args: args}), t: t, ctx: ctx, binary: path}
	t.Cleanup(func() {
		cancel()
		if err := f.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			f.showLogs()
		}
	})
	f.must(f.Grow(ctx, size))
	return f
}

func (f *fixture) showLogs() {
	const shown = 8 << 10
	for _, node := range f.Nodes() {
		if log, err := os.ReadFile(node.LogPath); err == nil {
			f.t.Logf("the end of %s's log:\n%s", node.Name, log[max(0, len(log)-shown):])
		}
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) textOf(path string) string {
	f.t.Helper()
	text, err := os.ReadFile(path)
	f.must(err)
	return string(text)
}

func (f *fixture) add() *rig.Node {
	f.t.Helper()
	node, err := f.Add()
	f.must(err)
	return node
}

func (f *fixture) start(nodes ...*rig.Node) {
	f.t.Helper()
	for _, node := range nodes {
		f.must(node.Start())
	}
}

func (f *fixture) awaitHealthy() {
	f.t.Helper()
	f.must(f.AwaitHealthy(f.ctx))
}

func kill(nodes ...*rig.Node) {
	for _, node := range nodes {
		node.Kill()
	}
}

func (f *fixture) leader() *rig.Node {
	f.t.Helper()
	leader, err := f.AwaitLeader(f.ctx)
	f.must(err)
	return leader
}

func (f *fixture) status(node *rig.Node) *allotv1.StatusResponse {
	f.t.Helper()
	status, err := node.Admin.Status(f.ctx, &allotv1.StatusRequest{})
	f.must(err)
	return status
}

// client returns a retrying client that tries nodes in the order given.
func (f *fixture) client(nodes ...*rig.Node) *client.Client {
	f.t.Helper()
	var endpoints []string
	for _, node := range nodes {
		endpoints = append(endpoints, node.URL)
	}
	return f.clientOf(endpoints...)
}

func (f *fixture) clientOf(endpoints ...string) *client.Client {
	f.t.Helper()
	c, err := client.New(client.Config{Endpoints: endpoints})
	f.must(err)
	f.t.Cleanup(c.Close)
	return c
}

// run runs a program to its end, and returns all that it printed.
func (f *fixture) run(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(f.ctx, program, args...)
	cmd.Env = rig.Environ()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (f *fixture) createSubnet(cidr, gateway string) {
	f.t.Helper()
	_, err := f.client(f.Nodes()...).CreateSubnet(f.ctx, &allotv1.CreateSubnetRequest{
		Subnet: &allotv1.Subnet{Name: subnet, Cidr: cidr, Gateway: gateway},
	})
	f.must(err)
}

func ask(owner string) *allotv1.AllocateRequest {
	return &allotv1.AllocateRequest{Subnet: subnet, Owner: owner}
}

// allocate returns the one address that request is given.
func (f *fixture) allocate(via *client.Client, request *allotv1.AllocateRequest) string {
	f.t.Helper()
	response, err := via.Allocate(f.ctx, request)
	f.must(err)
	if len(response.Allocations) != 1 {
		f.t.Fatalf("%s was given %v, want one address", request.Owner, response.Allocations)
	}
	return response.Allocations[0].Address
}

// wantEverywhere checks that every node has exactly these holders, and that all
// have the same state.
func (f *fixture) wantEverywhere(want holders) {
	f.t.Helper()
	f.wantOn(f.Nodes(), want)
}

func (f *fixture) wantOn(nodes []*rig.Node, want holders) {
	f.t.Helper()
	hashes := map[string][]string{}
	for _, node := range nodes {
		only := f.client(node)
		got := holders{}
		request := &allotv1.ListAllocationsRequest{Consistency: linearizable, PageSize: 1000}
		for allocation, err := range client.Items(f.ctx, only.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
			f.must(err)
			got[allocation.Address] = allocation.Owner
		}
		for address, owner := range want {
			if got[address] != owner {
				f.t.Fatalf("on %s, %s is held by %q, want %q", node.Name, address, got[address], owner)
			}
		}
		maps.DeleteFunc(got, func(address, _ string) bool { return want[address] != "" })
		if len(got) > 0 {
			f.t.Fatalf("%s has holders that no caller was told of: %v", node.Name, got)
		}
		state, err := only.StateHash(f.ctx, &allotv1.StateHashRequest{Consistency: linearizable})
		f.must(err)
		hashes[state.Hash] = append(hashes[state.Hash], node.Name)
	}
	if len(hashes) != 1 {
		f.t.Fatalf("the nodes' states differ: %v", hashes)
	}
}

// wantRefusal checks that err is a node's own answer, not a transport's.
func (f *fixture) wantRefusal(err error, code connect.Code) {
	f.t.Helper()
	if connect.CodeOf(err) != code || client.Reason(err) == "" {
		f.t.Errorf("got %v, want a node to refuse with %v", err, code)
	}
}

func (f *fixture) wantText(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// succeed runs a program that must exit 0. One that is missing fails the test.
func (f *fixture) succeed(program string, args ...string) string {
	f.t.Helper()
	output, err := f.run(program, args...)
	if err != nil {
		f.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return output
}
