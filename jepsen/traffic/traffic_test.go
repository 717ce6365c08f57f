package traffic_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/jepsen/traffic"
	"github.com/allot-ipam/allot/jepsen/validation"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARealClusterPassesThroughTheLossOfItsLeader(t *testing.T) {
	const opsPerPhase = 5000
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	binary, err := rig.Build(ctx, t.TempDir())
	must(t, err)
	cluster := rig.New(rig.Config{Binary: binary, Dir: t.TempDir()})
	defer func() { must(t, cluster.Close()) }()
	must(t, cluster.Grow(ctx, 3))
	var nodes []traffic.Node
	for _, node := range cluster.Nodes() {
		nodes = append(nodes, traffic.Node{Name: node.Name, URL: node.URL})
	}

	running, err := traffic.Start(ctx, traffic.Config{Nodes: func() []traffic.Node { return nodes }, Seed: 1})
	must(t, err)
	phase := func() {
		goal := running.Acknowledged() + opsPerPhase
		must(t, rig.Await(ctx, func(context.Context) error {
			if count := running.Acknowledged(); count < goal {
				return fmt.Errorf("%d of %d operations are acknowledged", count, goal)
			}
			return nil
		}))
	}
	phase()
	leader, err := cluster.AwaitLeader(ctx)
	must(t, err)
	leader.Kill()
	phase()
	must(t, leader.Start())
	must(t, cluster.AwaitHealthy(ctx))
	h, err := running.Stop(ctx)
	must(t, err)

	for _, check := range validation.Validate(h, validation.Config{MinAcknowledged: 2 * opsPerPhase}) {
		t.Logf("%s: %s", check.Name, check.Summary)
		for _, violation := range check.Violations {
			t.Errorf("%s: %s", check.Name, violation)
		}
	}
}

func TestStartSaysWhyItCannotBegin(t *testing.T) {
	if _, err := traffic.Start(t.Context(), traffic.Config{}); err == nil {
		t.Error("traffic started without nodes")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := traffic.Start(ctx, traffic.Config{Nodes: func() []traffic.Node { return []traffic.Node{{Name: "n1", URL: "no address"}} }})
	if err == nil || !strings.Contains(err.Error(), "is not an address") {
		t.Errorf("Start = %v, want the bad address named", err)
	}
}
