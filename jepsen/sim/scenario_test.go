package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// These tests aim at one thing each. Their times are simulated, and so the same on any machine.

// scenario gives play a healthy cluster with its subnets, on links of 1 ms.
func scenario(t *testing.T, configs []cluster.Config, play func(*testing.T, *traffic)) {
	bubble(t, func(t *testing.T, dir string) {
		w := newWorld(dir, configs...)
		defer w.close()
		w.network.impose(func(string, string) shape { return shape{delay: time.Millisecond} })
		calls := &traffic{world: w}
		if w.formCluster() && calls.createSubnets() {
			play(t, calls)
			calls.readFinalState()
		}
		if w.close(); w.violation != "" {
			report(t, w.violation, w.trace.text(w.violated))
		}
	})
}

// stride is the step of a sweep through moments. The race detector needs only a few of them.
func stride(step time.Duration) time.Duration {
	if testing.Short() {
		return 4 * step
	}
	return step
}

func (h *host) node() *cluster.Node { return h.process.Load().node }

func isolate(w *world, h *host, s shape) (heal func()) {
	return w.network.impose(across([]*host{h}, s, s))
}

// The new leader's first sync ends at every moment around its first retry to the old one.
func TestADeposedLeaderDropsItsTail(t *testing.T) {
	scenario(t, make([]cluster.Config, 3), func(_ *testing.T, w *traffic) {
		step := stride(time.Millisecond)
		for sync := 40 * time.Millisecond; sync < 110*time.Millisecond && w.awaitHealthy("after a round"); sync += step {
			old, elected := w.leader.Load(), w.newTerm()
			heal := isolate(w.world, old, shape{refuse: true})
			var lifts []func()
			for _, h := range w.hosts {
				lifts = append(lifts, h.disk.slow(slowness{share: 1, least: sync, most: sync}))
			}
			w.tasks.Go(func() { w.call(old, other) })
			<-elected
			time.Sleep(5 * time.Millisecond)
			heal()
			for _, lift := range lifts {
				lift()
			}
			time.Sleep(time.Second)
		}
	})
}

func TestAReplicaCatchesUpAtTheSpeedOfItsLink(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves 25 MB through each of two nodes, three times")
	}
	const entryBytes = 250 << 10
	for name, c := range map[string]struct {
		config   cluster.Config
		megabits int
		// Of the entries, a snapshot covers all but those in the log.
		entries, inLog int
	}{
		"from the log":    {megabits: 20, entries: 60, inLog: 60},
		"from both":       {megabits: 20, entries: 100, inLog: 40},
		"from a snapshot": {config: cluster.Config{SnapshotThreshold: 8, TrailingLogs: 1}, megabits: 2, entries: 100},
	} {
		t.Run(name, func(t *testing.T) {
			configs := []cluster.Config{c.config, c.config}
			configs[1].Replica = true
			scenario(t, configs, func(t *testing.T, w *traffic) {
				leader, replica := w.hosts[0], w.hosts[1]
				w.write(&call{verb: other, first: leader}, &command.CreateSubnet{
					Subnet: record.Subnet{Meta: record.Meta{Name: "big"}, Prefix: netip.MustParsePrefix("10.1.0.0/16")},
				})
				heal := isolate(w.world, replica, shape{refuse: true})
				for entry := range c.entries {
					if _, err := leader.node().ProposeFor(w.ctx, "", bulkyCommands(entry, entryBytes)); err != nil {
						t.Fatal(err)
					}
				}
				time.Sleep(2 * time.Minute) // Outcomes are forgotten, and a snapshot is taken.
				rate, installed, want := c.megabits*1e6/8, w.installs.Load(), leader.process.Load().Revision()
				isolate(w.world, replica, shape{rate: rate, delay: 5 * time.Millisecond})
				heal()
				size, installs := int64(c.inLog*entryBytes), int64(0)
				if c.inLog < c.entries {
					size, installs = size+snapshotBytes(t, leader.config.DataDir), 1
				}
				ideal := time.Duration(size) * time.Second / time.Duration(rate)
				if !await(w.ctx, ideal*5/4, func() bool { return replica.process.Load().Revision() >= want }) ||
					w.installs.Load()-installed != installs {
					t.Errorf("the link needs %v, and after a quarter more the replica has revision %d of %d, with %d installs",
						ideal, replica.process.Load().Revision(), want, w.installs.Load()-installed)
				}
			})
		})
	}
}

func TestAReplicaCatchesUpFromASnapshotWhileWritesGoOn(t *testing.T) {
	config := cluster.Config{SnapshotThreshold: 8, TrailingLogs: 1}
	configs := []cluster.Config{config, config}
	configs[1].Replica = true
	scenario(t, configs, func(t *testing.T, w *traffic) {
		leader, replica := w.hosts[0], w.hosts[1]
		w.write(&call{verb: other, first: leader}, &command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "big"}, Prefix: netip.MustParsePrefix("10.1.0.0/16")},
		})
		heal := isolate(w.world, replica, shape{refuse: true})
		for entry := range 8 {
			if _, err := leader.node().ProposeFor(w.ctx, "", bulkyCommands(entry, 250<<10)); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(2 * time.Minute)
		installed, want := w.installs.Load(), leader.process.Load().Revision()
		isolate(w.world, replica, shape{rate: 250_000, delay: 5 * time.Millisecond}) // A snapshot takes 8 s.
		heal()
		for entry := range 300 {
			if _, err := leader.node().ProposeFor(w.ctx, "", bulkyCommands(100+entry, 32)[:1]); err != nil {
				t.Fatal(err)
			}
			want++
			time.Sleep(100 * time.Millisecond)
		}
		if got, installs := replica.process.Load().Revision(), w.installs.Load()-installed; got < want-10 || installs != 1 {
			t.Errorf("the replica has revision %d of %d, after %d installs", got, want, installs)
		}
	})
}

func bulkyCommands(entry, size int) (commands [][]byte) {
	labels := record.NewLabels(map[string]string{"note": strings.Repeat("x", size/32)})
	for i := range 32 {
		name := fmt.Sprint(entry, "-", i)
		commands = append(commands, command.Command{
			Caller:    command.Caller{Scope: scope(), RequestID: name},
			Operation: &command.Allocate{Owner: name, Subnet: record.Ref{Name: "big"}, Details: record.Details{Labels: labels}},
		}.Encode())
	}
	return commands
}

// snapshotBytes is the size of the largest snapshot in a data directory.
func snapshotBytes(t *testing.T, dir string) (size int64) {
	paths, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "state.bin"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size = max(size, info.Size())
		}
	}
	if size < 20<<20 {
		t.Fatalf("the snapshot has only %d bytes", size)
	}
	return size
}

// The order is held up after every stretch of its way, in the network and at the leader's disk.
func TestAnOrderThatTimedOutHasTakenEffectOrNeverWill(t *testing.T) {
	for name, holdUp := range map[string]func(w *world, leader, via *host) (lift func()){
		"by the network": func(w *world, _, via *host) func() {
			return w.network.impose(across([]*host{via}, shape{delay: 300 * time.Millisecond}, shape{}))
		},
		"by the disk": func(_ *world, leader, _ *host) func() {
			return leader.disk.slow(slowness{share: 1, least: 300 * time.Millisecond, most: 300 * time.Millisecond})
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, make([]cluster.Config, 3), func(t *testing.T, w *traffic) {
				leader, via, target := w.hosts[0], w.hosts[1], w.hosts[2]
				timedOut := 0
				step := stride(500 * time.Microsecond)
				for after := time.Duration(0); after < 12*time.Millisecond && w.awaitHealthy("after a round"); after += step {
					lifts := make(chan func(), 1)
					time.AfterFunc(after, func() { lifts <- holdUp(w.world, leader, via) })
					ctx, cancel := context.WithTimeout(w.ctx, 100*time.Millisecond)
					_, err := via.node().Change(ctx, cluster.Demote, target.config.Name)
					cancel()
					if unavailable := new(cluster.UnavailableError); errors.As(err, &unavailable) && unavailable.MaybeApplied {
						timedOut++
					}
					(<-lifts)()
					atOnce := w.memberVia(leader, target).Demoted
					time.Sleep(5 * time.Second)
					if w.member(target).Demoted != atOnce {
						t.Fatalf("held up after %v, the order ended with %v, and took effect later", after, err)
					}
					w.retry(func() bool { return w.requestChange(cluster.Promote, target.config.Name) == nil })
				}
				if timedOut == 0 {
					t.Error("no order timed out on its way")
				}
			})
		})
	}
}

func TestAnOrderThroughANodeThatStopsDoesNothingAfterItsAnswer(t *testing.T) {
	scenario(t, make([]cluster.Config, 3), func(t *testing.T, w *traffic) {
		leader := w.leader.Load()
		others := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h == leader })
		via, target := others[0].node(), others[1]
		defer isolate(w.world, others[0], shape{delay: 100 * time.Millisecond})()
		// After a read and a permit, which take a round trip each, the order is on its way.
		time.AfterFunc(450*time.Millisecond, func() { _ = via.Shutdown(w.ctx) })
		_, err := via.Change(w.ctx, cluster.Demote, target.config.Name)
		demoted := w.memberVia(leader, target).Demoted
		if time.Sleep(5 * time.Second); err == nil || w.memberVia(leader, target).Demoted != demoted {
			t.Errorf("the order ended with %v, or took effect after that", err)
		}
	})
}
