package faults

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestANormalBuildHasNoSwitch(t *testing.T) {
	t.Parallel()
	normal, tagged := build(t), build(t, "-tags", BuildTag)
	for binary, want := range map[string]bool{normal: false, tagged: true} {
		program, err := os.ReadFile(binary)
		check(t, err)
		for _, trace := range []string{switchVariable, "StartWithFaultSwitch", "internal/faultswitch"} {
			if got := bytes.Contains(program, []byte(trace)); got != want {
				t.Errorf("built with the tag: %t; contains %s: %t", want, trace, got)
			}
		}
	}
	_, err := NewTestbed(t.Context(), Config{Binary: normal, Dir: t.TempDir(), Nodes: 3})
	if err == nil || !strings.Contains(err.Error(), "-tags "+BuildTag) {
		t.Errorf("NewTestbed with a normal build = %v", err)
	}
}

func TestWithoutRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a cluster through faults")
	}
	t.Parallel()
	binary := build(t, "-tags", BuildTag)
	run := func(name string, test func(*testing.T, *Testbed)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTestbed(t, binary, false))
		})
	}
	run("storage faults take hold", func(t *testing.T, b *Testbed) {
		survive(t, b, Schedule{Seed: 1, Faults: []string{"snapshot-install", "log-flip", "snapshot-cut"}})
	})
	run("a log's last index is that of an entry", func(t *testing.T, b *Testbed) {
		node := b.Cluster().Nodes()[0]
		node.Kill()
		check(t, readLog(node, func(log logFile) error {
			if last := log.lastIndex(); last == 0 || last > 1<<20 {
				t.Errorf("a new cluster's log ends at %d", last)
			}
			return nil
		}))
		check(t, node.Start())
	})
	run("a fault that did nothing says so", func(t *testing.T, b *Testbed) {
		r := &round{Testbed: b, alone: true, term: 1 << 32}
		in, err := r.drop(t.Context(), "nobody", cut(nil, nil))
		check(t, err)
		check(t, in.lift(t.Context()))
		deposed, _ := mustElect(func(context.Context, *round) (activeFault, error) {
			return activeFault{evidence: measured("done", true)}, nil
		})(t.Context(), r)
		for _, in := range []activeFault{in, deposed} {
			if text, tookHold := in.evidence(t.Context()); tookHold {
				t.Errorf("took hold with %q", text)
			}
		}
	})
	run("a cluster that commits nothing makes no progress", func(t *testing.T, b *Testbed) {
		_, err := b.awaitRecovery(t.Context())
		check(t, err)
		if b.awaitProgress(t.Context(), time.Second) == nil {
			t.Error("progress without writes")
		}
	})
	run("a partition cuts gossip and outlasts a restart", partitionCutsGossip)
	run("latency applies in both directions", func(t *testing.T, b *Testbed) {
		const oneWay = 40 * time.Millisecond
		b.switches.shaping = func(_, _ *rig.Node) shape { return shape{Delay: oneWay} }
		check(t, b.switches.publish(t.Context()))
		var took time.Duration
		check(t, await(t, func(ctx context.Context) error {
			began := time.Now()
			_, err := b.Cluster().Nodes()[0].IPAM.Allocate(ctx, &allotv1.AllocateRequest{
				Subnet: "net", Owner: began.Format(time.RFC3339Nano),
			})
			took = time.Since(began)
			return err
		}))
		if took < 2*oneWay {
			t.Errorf("a write took %v, less than a round trip", took)
		}
	})
	run("a clock jump shows in the API", func(t *testing.T, b *Testbed) {
		in, err := jump(-1)(t.Context(), &round{Testbed: b, random: seeded(1)})
		check(t, err)
		check(t, await(t, func(ctx context.Context) error {
			reply, err := b.Cluster().Nodes()[0].IPAM.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "net", Owner: "a"})
			if err == nil && time.Since(reply.Allocations[0].CreateTime.AsTime()) < 2*time.Minute {
				t.Errorf("created at %v with clocks moved: %s", reply.Allocations[0].CreateTime.AsTime(), in.targets)
			}
			return err
		}))
	})
}

func partitionCutsGossip(t *testing.T, b *Testbed) {
	nodes := b.Cluster().Nodes()
	in, err := (&round{Testbed: b}).partition(t.Context(), nodes[:1], nodes[1:])
	check(t, err)
	apart := func(ctx context.Context) error {
		status, err := nodes[0].Admin.Status(ctx, &allotv1.StatusRequest{})
		for _, member := range status.GetMembers() {
			if member.Alive && member.Name != nodes[0].Name {
				return errors.New("it still hears " + member.Name)
			}
		}
		return err
	}
	check(t, await(t, apart))
	nodes[0].Kill()
	check(t, start(t.Context(), nodes[0]))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := nodes[0].IPAM.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "net", Owner: "a"}); err == nil {
		t.Error("a node that is cut off took a write")
	}
	check(t, apart(t.Context()))
	check(t, in.lift(t.Context()))
	_, err = b.awaitRecovery(t.Context())
	check(t, err)
}

func TestAPanicIsNoRefusal(t *testing.T) {
	for output, want := range map[string]bool{
		"serving\nError: DIR is damaged\n":                        true,
		"Error: address in use\n":                                 false,
		"panic: DIR is damaged\n\ngoroutine 1 [running]:\n":       false,
		"DIR is damaged\nfatal error: unexpected fault address\n": false,
	} {
		if _, proper := exitMessage(output, "damaged"); proper != want {
			t.Errorf("%q: proper = %t", output, proper)
		}
	}
}
