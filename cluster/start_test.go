package cluster_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cluster"
)

func TestStartRefusesBadInputAndWritesNothing(t *testing.T) {
	t.Parallel()
	taken := listen(t).Addr().String()
	long := strings.Repeat("x", 63)
	for name, test := range map[string]struct {
		change func(*cluster.Config)
		want   string
	}{
		"Raft port in use":   {func(c *cluster.Config) { c.RaftAddr = taken }, "Raft listener cannot use " + taken},
		"gossip port in use": {func(c *cluster.Config) { c.GossipAddr = taken }, "gossip listener cannot use " + taken},
		"no Raft address":    {func(c *cluster.Config) { c.RaftAddr = "" }, "Raft address"},
		"no gossip address":  {func(c *cluster.Config) { c.GossipAddr = "" }, "gossip address"},
		"no name":            {func(c *cluster.Config) { c.Name = "" }, "no name"},
		"long name":          {func(c *cluster.Config) { c.Name = long + "x" }, "at most 63 bytes"},
		"seed without port":  {func(c *cluster.Config) { c.Join = []string{"127.0.0.1"} }, "not host:port"},
		"too much to advertise": {func(c *cluster.Config) {
			c.Name, c.Region, c.Version, c.APIAddr = long, long, long, long+long+long
		}, "too long to advertise"},
	} {
		t.Run(name, func(t *testing.T) {
			config := cluster.Config{Name: "n1", DataDir: filepath.Join(t.TempDir(), "data")}
			config.RaftAddr, config.GossipAddr = "127.0.0.1:0", "127.0.0.1:0"
			test.change(&config)
			mustNotStart(t, config, test.want)
			if _, err := os.Stat(config.DataDir); !os.IsNotExist(err) {
				t.Errorf("the data directory was made: %v", err)
			}
		})
	}
}

func TestStartRefusesAnotherNodesDirectory(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	n := c.Nodes[0]
	config := n.Config
	c.NewPorts(&config)
	mustNotStart(t, config, "locked")

	c.Stop(n)
	config = n.Config
	config.Name = "other"
	mustNotStart(t, config, `belongs to node "n1"`)
	c.Restart(n) // the refusal released the ports and the lock
	write(t, n, "still works")
}

func mustNotStart(t *testing.T, config cluster.Config, want string) {
	t.Helper()
	n, err := cluster.Start(config, newTickets())
	if err == nil {
		t.Fatalf("the node started, and stopped with %v", n.Shutdown(t.Context()))
	}
	if !strings.Contains(err.Error(), want) {
		t.Errorf("got %q, want it to mention %q", err, want)
	}
}
