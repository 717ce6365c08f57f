//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/greedy"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var abuses = []struct {
	name string
	greedy.Abuse
	// It strikes until it has seen an outcome so many times. A success is "".
	outcome string
	times   int
	// holds says that a strike leaves something open, and need not be repeated.
	holds bool
}{
	{name: "renew-batches", Abuse: greedy.RenewBatches, outcome: "OVERLOADED", times: 3000},
	{name: "idle-renewals", Abuse: greedy.IdleRenewals, times: 100},
	{name: "refused-batches", Abuse: greedy.RefusedBatches, outcome: "QUOTA_EXCEEDED", times: 480 * 20},
	{name: "long-cooldowns", Abuse: greedy.LongCooldowns, outcome: "QUOTA_EXCEEDED", times: 252},
	{name: "large-subnets", Abuse: greedy.LargeSubnets, outcome: "STATE_FULL", times: 1},
	{name: "policy-edits", Abuse: greedy.PolicyEdits(120), times: 2},
	{name: "wide-policy-edits", Abuse: greedy.PolicyEdits(64), outcome: "TOO_MANY", times: 2},
	{name: "idle-watchers", Abuse: greedy.IdleWatchers(1, 3000), times: 3000, holds: true},
	{name: "watches-of-seven", Abuse: greedy.IdleWatchers(7, 4096), outcome: "OVERLOADED", times: 7, holds: true},
	{name: "waits-of-nine", Abuse: greedy.ClaimWaits(9, 32768), outcome: "OVERLOADED", times: 9, holds: true},
	{name: "large-owners", Abuse: greedy.LargeOwners, times: 1},
}

func (c *capped) strikeUntil(strike greedy.Strike, node *rig.Node, outcome string, times int) {
	for seen := (greedy.Outcomes{}); seen[outcome] < times; {
		outcomes, err := strike(c.ctx, node.URL)
		if err != nil {
			c.tb.Fatalf("after %v: %v", seen, err)
		}
		for reason, count := range outcomes {
			seen[reason] += count
		}
	}
}

// wantServed checks that a quiet tenant and an admin get through at a node, each at the first try.
func (c *capped) wantServed(node *rig.Node) {
	c.must(c.callQuietly(node))
	ctx, hangUp := context.WithCancel(c.ctx)
	defer hangUp()
	stream, err := c.quiet.At(node.URL).Watch(ctx, &allotv1.WatchRequest{})
	c.must(err)
	if !stream.Receive() {
		c.must(stream.Err())
	}

	status, err := node.Admin.Status(c.ctx, &allotv1.StatusRequest{})
	if c.must(err); status.GetMemory().GetBudget() != 256<<20 {
		c.tb.Errorf("the memory is %v", status.GetMemory())
	}
	backup, err := node.Admin.SaveSnapshot(ctx, &allotv1.SaveSnapshotRequest{})
	if c.must(err); !backup.Receive() {
		c.must(backup.Err())
	}
}

func TestIntegrationNoAbuseTakesCappedNodesDownOrCrowdsOthersOut(t *testing.T) {
	for _, abuse := range abuses {
		t.Run(abuse.name, func(t *testing.T) {
			c := newCapped(t, nil)
			strike, node := c.prepare(c.ctx, "greedy", abuse.Abuse)
			c.strikeUntil(strike, node, abuse.outcome, abuse.times)
			c.wantServed(node)
			tenant := map[bool]string{false: "greedy", true: "greedy-0"}[abuse.holds]
			revoked, err := node.Auth.RevokeToken(c.ctx, &allotv1.RevokeTokenRequest{Tenant: tenant, Name: "app"})
			if !revoked.GetRevoked() {
				t.Errorf("the token was not revoked: %v", err)
			}
			if verdict, err := node.Admin.Verify(c.ctx, &allotv1.VerifyRequest{}); !verdict.GetConsistent() {
				t.Errorf("the nodes differ: %v, %v", verdict, err)
			}
			t.Logf("a node has mapped at most %d MiB", c.peakHeapMiB())
		})
	}
}

func TestIntegrationAnAdminEndsATenantsCooldownsInOneCall(t *testing.T) {
	c := newCapped(t, nil)
	strike, node := c.prepare(c.ctx, "greedy", greedy.LongCooldowns)
	for range 2 {
		c.strikeUntil(strike, node, "QUOTA_EXCEEDED", 1)
		if ended, err := c.target.Admin.EndCooling(c.ctx, &allotv1.EndCoolingRequest{Name: "greedy"}); ended.GetEnded() != 1 {
			t.Fatalf("got %v, %v", ended, err)
		}
	}
}

func TestIntegrationSmallDisksOutlastAFloodAndRecoverFromAShortage(t *testing.T) {
	c := newCapped(t, func(node *rig.Node) {
		if err := errors.Join(os.Mkdir(node.DataDir, 0o700), syscall.Mount("tmpfs", node.DataDir, "tmpfs", 0, "size=128m")); err != nil {
			t.Fatal(err)
		}
		mounted := node.DataDir
		t.Cleanup(func() { _ = syscall.Unmount(mounted, syscall.MNT_DETACH) })
		node.DataDir = filepath.Join(mounted, "data")
	})
	strike, leader := c.prepare(c.ctx, "greedy", greedy.RefusedBatches)
	var strikers sync.WaitGroup
	for range 3 {
		strikers.Go(func() {
			for logged := 0; logged < 25_000 && c.ctx.Err() == nil && leader.Up(); { // 570 MiB in all
				outcomes, _ := strike(c.ctx, leader.URL)
				logged += outcomes["QUOTA_EXCEEDED"]
			}
		})
	}
	strikers.Wait()
	awaitShort := func(want bool) {
		c.must(leader.AwaitStatus(c.ctx, func(status *allotv1.StatusResponse) error {
			if status.GetDiskShort() != want {
				return fmt.Errorf("diskShort is not %t", want)
			}
			return nil
		}))
	}
	awaitShort(false)

	var fs syscall.Statfs_t
	filler := filepath.Join(filepath.Dir(leader.DataDir), "filler")
	c.must(syscall.Statfs(leader.DataDir, &fs))
	c.must(os.WriteFile(filler, make([]byte, int64(fs.Bavail)*fs.Bsize-3<<20), 0o600))
	awaitShort(true)
	if err := c.callQuietly(leader); client.Reason(err) != "OVERLOADED" {
		t.Errorf("a write got %v", err)
	}
	c.must(os.Remove(filler))
	awaitShort(false)
	c.wantServed(leader)
}

func TestIntegrationADataDirectoryThatKilledTheFirstReleaseOpensUnderTheSameCap(t *testing.T) {
	old := buildFirstRelease(t)
	f := newFixture(t, 0)
	node := f.add()
	capMemory(node)
	limited := node.Wrap
	runInstead(node, old)
	node.Wrap = slices.Concat(limited, node.Wrap)
	f.start(node)
	f.awaitHealthy()
	strike, err := greedy.RenewBatches(f.ctx, greedy.Target{Admin: f.client(node)}, "greedy", node.URL)
	f.must(err)
	if _, err := strike(f.ctx, node.URL); err == nil || node.Wait(f.ctx) == nil {
		t.Fatalf("release 1.0 outlived the batch: %v", err)
	}
	f.wantText(node.Output(), "memory")

	node.Wrap = limited
	f.start(node)
	f.awaitHealthy()
	tenant, err := f.client(node).GetTenant(f.ctx, &allotv1.GetTenantRequest{Name: "greedy", Consistency: linearizable})
	if got := tenant.GetTenant().GetAddresses(); got != 480 {
		t.Errorf("it holds %d addresses: %v", got, err)
	}
	f.createSubnet("10.0.0.0/24", "")
}

// BenchmarkQuietTenant gives a quiet tenant's p99 during each abuse, and during an honest load that
// is paced to keep the nodes as busy. Each has a cluster of its own.
func BenchmarkQuietTenant(b *testing.B) {
	for _, abuse := range abuses {
		b.Run(abuse.name, func(b *testing.B) {
			abused, cores := quietDuring(b, abuse.Abuse, abuse.holds, 1000)
			honest, honestCores := quietDuring(b, greedy.HonestLoad, false, cores)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(abused, "p99-ms")
			b.ReportMetric(honest, "honest-p99-ms")
			b.ReportMetric(abused/honest, "ratio")
			b.ReportMetric(cores, "cores")
			b.ReportMetric(honestCores, "honest-cores")
		})
	}
}

// quietDuring has two callers strike for as long as the nodes use fewer cores than most.
func quietDuring(b *testing.B, abuse greedy.Abuse, holds bool, most float64) (p99Milliseconds, cores float64) {
	c := newCapped(b, nil)
	defer kill(c.Nodes()...)
	ctx, stop := context.WithCancel(c.ctx)
	var strikers sync.WaitGroup
	defer strikers.Wait()
	defer stop()
	strike, node := c.prepare(ctx, "load", abuse)
	if holds {
		_, err := strike(ctx, node.URL)
		c.must(err)
	}
	began, before := time.Now(), c.cpuTime()
	used := func() float64 { return (c.cpuTime() - before).Seconds() / time.Since(began).Seconds() }
	for range 2 {
		strikers.Go(func() {
			for !holds && ctx.Err() == nil {
				if used() > most {
					time.Sleep(time.Millisecond)
				} else {
					_, _ = strike(ctx, node.URL)
				}
			}
		})
	}
	var took []time.Duration
	for pace := time.Tick(5 * time.Millisecond); time.Since(began) < 8*time.Second; <-pace {
		start := time.Now()
		c.must(c.callQuietly(node))
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	return took[len(took)*99/100].Seconds() * 1000, used()
}
