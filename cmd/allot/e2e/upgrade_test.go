//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// firstRelease is the commit of release 1.0, which knows only command format 1.
const firstRelease = "7beee84"

// firstReleaseBinary builds it, beside the present program, the first time that a test needs it.
var firstReleaseBinary = sync.OnceValues(func() (string, error) {
	present, err := binary()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(present), "first")
	archive, program := dir+".tar", dir+".bin"
	for _, args := range [][]string{
		{"git", "-C", repositoryRoot, "archive", "--prefix", "first/", "--output", archive, firstRelease},
		{"tar", "-C", filepath.Dir(dir), "-xf", archive},
		// Its own packages are in no cache, and compile much faster without optimisation.
		{"go", "-C", dir, "build", "-buildvcs=false", "-gcflags=./...=-N -l -dwarf=false", "-ldflags=-w", "-o", program, "./cmd/allot"},
	} {
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("release 1.0 is built from commit %s, which a shallow clone lacks: %q: %w\n%s",
				firstRelease, args, err, output)
		}
	}
	return program, nil
})

func buildFirstRelease(t *testing.T) string {
	t.Helper()
	program, err := firstReleaseBinary()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// runInstead makes the node's next starts run another program than the fixture's.
func runInstead(node *rig.Node, program string) {
	node.Wrap = []string{"sh", "-c", `shift; exec "$0" "$@"`, program}
}

// upgrade is a cluster under load whose nodes change their release.
type upgrade struct {
	*fixture
	load *load
	// networks counts the writes that are made beside the load.
	networks int
}

func (u *upgrade) restart(node *rig.Node, program string) {
	u.t.Helper()
	u.must(node.Stop(u.ctx))
	u.load.awaitProgress()
	runInstead(node, program)
	u.start(node)
	u.awaitHealthy()
	u.load.awaitProgress()
}

// wantFormat has each node lead in turn, and take writes from every node, before it checks
// the format and the hashes.
func (u *upgrade) wantFormat(format uint32) {
	u.t.Helper()
	for _, leader := range u.Nodes() {
		u.must(rig.Await(u.ctx, func(ctx context.Context) error {
			_, err := leader.Admin.TransferLeader(ctx, &allotv1.TransferLeaderRequest{Name: leader.Name})
			return err
		}))
		for _, node := range u.Nodes() {
			u.createNetwork(node, u.newNetwork())
		}
	}
	for _, node := range u.Nodes() {
		// The node has applied whatever came before this write, as a rise of the format would have.
		revision := u.createNetwork(node, u.newNetwork()).Header.Revision
		_, err := u.client(node).StateHash(u.ctx, &allotv1.StateHashRequest{MinRevision: revision})
		u.must(err)
		if got := u.status(node).Format; got != format {
			u.t.Fatalf("%s uses format %d, want %d", node.Name, got, format)
		}
		u.must(rig.Await(u.ctx, func(ctx context.Context) error {
			verdict, err := node.Admin.Verify(ctx, &allotv1.VerifyRequest{})
			if err == nil && (!verdict.Consistent || len(verdict.Members) != len(u.Nodes())) {
				err = fmt.Errorf("%s found %v", node.Name, verdict)
			}
			return err
		}))
	}
}

// newNetwork returns a request that succeeds only once, unless it is known for a repeat.
func (u *upgrade) newNetwork() *allotv1.CreateNetworkRequest {
	u.networks++
	name := fmt.Sprint("net", u.networks)
	return &allotv1.CreateNetworkRequest{RequestId: name, Network: &allotv1.Network{Name: name, Labels: map[string]string{"made": "here"}}}
}

func (u *upgrade) createNetwork(via *rig.Node, request *allotv1.CreateNetworkRequest) *allotv1.CreateNetworkResponse {
	u.t.Helper()
	response, err := u.client(via).CreateNetwork(u.ctx, request)
	u.must(err)
	return response
}

func TestIntegrationUpgradeFromTheFirstReleaseUnderLoad(t *testing.T) {
	t.Parallel()
	old := buildFirstRelease(t)
	// Snapshots are frequent and the log is short, so that each release reads the other's.
	f := newFixture(t, 0, "--snapshot-threshold", "64", "--trailing-logs", "64")
	for range 3 {
		node := f.add()
		runInstead(node, old)
		f.start(node)
		f.must(node.AwaitListening(f.ctx))
	}
	f.awaitHealthy()
	f.createSubnet("10.0.0.0/8", "")
	u, nodes := &upgrade{fixture: f, load: f.startLoad()}, f.Nodes()
	u.load.awaitAllNodes()

	u.restart(nodes[0], f.binary)
	u.wantFormat(1)
	u.restart(nodes[1], f.binary)
	u.wantFormat(1)

	// The way back is open for as long as the format has not risen.
	u.restart(nodes[0], old)
	u.wantFormat(1)
	u.restart(nodes[0], f.binary)

	request := u.newNetwork()
	first := u.createNetwork(nodes[2], request)
	u.restart(nodes[2], f.binary)
	for _, node := range nodes {
		f.must(node.AwaitStatus(f.ctx, func(status *allotv1.StatusResponse) error {
			if status.Format != 2 {
				return fmt.Errorf("the format is %d", status.Format)
			}
			return nil
		}))
		if again := u.createNetwork(node, request); again.Header.Revision != first.Header.Revision ||
			!proto.Equal(again.Network, first.Network) {
			t.Errorf("1.0 answered %v, and %s answers the repeat with %v", first, node.Name, again)
		}
	}
	u.wantFormat(2)
	acknowledged := u.load.finish()

	for _, node := range nodes {
		f.must(node.Stop(f.ctx))
		runInstead(node, old)
		f.wantFailedStart(node, rig.ExitTransient, node.DataDir, node.DataDir,
			"written by a newer version of allot (format 2; this one reads format 1)")
		runInstead(node, f.binary)
		f.start(node)
		f.awaitHealthy()
	}
	f.wantEverywhere(acknowledged)
}
