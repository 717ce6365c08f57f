//go:build faults

package cluster_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
)

func TestTheFaultSwitchObeysItsSettingsAndReports(t *testing.T) {
	t.Parallel()
	c := start(t, 2, noElections)
	other, n, path := c.Nodes[0], c.Nodes[1], filepath.Join(t.TempDir(), "switch")
	c.Stop(n)
	settings := `{"Version": 7, "Disk": {"Chance": 1, "Least": 1, "Most": 1},
		"Peers": [{"Gossip": "` + other.GossipAddr() + `", "Out": {"Delay": 1}}]}`
	err := os.WriteFile(path, []byte(settings), 0o600)
	node, startErr := cluster.StartWithFaultSwitch(n.Config, n.Machine, path)
	if err := errors.Join(err, startErr); err != nil {
		t.Fatal(err)
	}
	n.Node = node
	write(t, n, "first")
	write(t, n, "second")
	clustertest.Await(t, "the report and the trail", func() bool {
		var report struct{ Version, Stalled, Delayed int }
		text, _ := os.ReadFile(path + ".report")
		trail, _ := os.ReadFile(path + ".trail")
		return json.Unmarshal(text, &report) == nil && report.Version == 7 && report.Stalled > 0 && report.Delayed > 0 && len(trail) > 0
	})
	c.Kill(n) // before the switch's directory is removed
}
