//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/greedy"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// capped is three secured nodes with default settings and 1 GiB each, and a quiet tenant.
type capped struct {
	*rig.Cluster
	tb     testing.TB
	ctx    context.Context
	target greedy.Target
	quiet  *greedy.Tenant
	calls  int
}

// capMemory makes the kernel refuse a node more than 1 GiB.
func capMemory(node *rig.Node) {
	node.Wrap = []string{"sh", "-c", `ulimit -d 1048576 && exec "$@"`, "sh"}
}

// newCapped calls prepare, if it is not nil, before a node first starts.
func newCapped(tb testing.TB, prepare func(*rig.Node)) *capped {
	path, err := binary()
	ctx, cancel := context.WithTimeout(tb.Context(), 2*patience)
	c := &capped{Cluster: rig.New(rig.Config{Binary: path, Dir: tb.TempDir()}), tb: tb, ctx: ctx}
	c.must(err)
	c.must(c.Secure(ctx, 3))
	tb.Cleanup(func() {
		cancel()
		if err := c.Close(); err != nil {
			tb.Error(err)
		}
	})
	for range 3 {
		node, err := c.Add()
		c.must(err)
		if capMemory(node); prepare != nil {
			prepare(node)
		}
		c.must(node.Start())
		c.must(node.AwaitListening(ctx))
	}
	c.must(c.AwaitHealthy(ctx))
	admin, err := c.NewAdmin()
	c.must(err)
	tb.Cleanup(admin.Close)
	c.target = greedy.Target{Admin: admin, TLS: c.Access().TLS}
	c.quiet, err = c.target.NewTenant(ctx, "quiet", nil)
	c.must(err)
	tb.Cleanup(c.quiet.Close)
	c.must(c.quiet.AddSubnet(ctx, c.leader().URL))
	return c
}

func (c *capped) must(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
}

func (c *capped) leader() *rig.Node {
	node, err := c.AwaitLeader(c.ctx)
	c.must(err)
	return node
}

// prepare returns an abuse's strike, and the node to aim it at.
func (c *capped) prepare(ctx context.Context, name string, abuse greedy.Abuse) (greedy.Strike, *rig.Node) {
	node := c.leader()
	strike, err := abuse(ctx, c.target, name, node.URL)
	c.must(err)
	return strike, node
}

// callQuietly allocates and looks up once, with no retry.
func (c *capped) callQuietly(node *rig.Node) error {
	c.calls++
	api := c.quiet.At(node.URL)
	held, err := api.Allocate(c.ctx, &allotv1.AllocateRequest{Owner: fmt.Sprint(c.calls), Subnet: "web"})
	if err == nil {
		_, err = api.Lookup(c.ctx, &allotv1.LookupRequest{Address: held.GetAllocations()[0].GetAddress()})
	}
	return err
}

func (c *capped) procFile(node *rig.Node, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", node.PID(), name))
	c.must(err)
	return string(text)
}

// peakHeapMiB is the most that any node has had mapped for its own data, which is what the cap counts.
func (c *capped) peakHeapMiB() (peak int) {
	for _, node := range c.Nodes() {
		_, line, _ := strings.Cut(c.procFile(node, "status"), "VmData:")
		kib, err := strconv.Atoi(strings.Fields(line)[0])
		c.must(err)
		peak = max(peak, kib>>10)
	}
	return peak
}

// cpuTime is what all nodes have used.
func (c *capped) cpuTime() (total time.Duration) {
	for _, node := range c.Nodes() {
		for _, field := range strings.Fields(c.procFile(node, "stat"))[13:15] {
			ticks, err := strconv.Atoi(field)
			c.must(err)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}
