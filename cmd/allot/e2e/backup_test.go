package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// everyKind makes every kind of record, and everyListing shows them.
const (
	everyKind = `cluster settings update --history-max-age 365d
tenant create red --max-addresses 9 --label tier=gold
space create lab --label vrf=1
block create corp 10.0.0.0/16 --default-prefix-length 24
block create ams --parent corp --prefix-length 20
network create prod --label vlan=12
policy create infra --offset 2..4 --last-octet 255
host put h1 --label rack=1
subnet create web --block ams --prefix-length 24 --network prod --policy infra --cooldown 1d --dns-server 10.0.0.53
subnet create web6 2001:db8::/64 --network prod --host-selector rack=1
subnet create web 10.0.0.0/24 --tenant red
subnet create edge 203.0.113.0/24 --space public --shared
ip alloc web --owner vm --address 10.0.0.10 --mac 02:00:00:00:00:01 --hostname vm.example --label role=web
ip alloc web6 --owner job --ttl 1h
ip alloc web --owner gone --address 10.0.0.11
ip release --owner gone
ip alloc web --owner vm --tenant red
ip alloc edge --space public --owner site --floating
ip attach 203.0.113.2 10.0.0.10 --space public
reservation create 10.0.0.50 --owner db
claim create pending --network prod --bind-within 1h
claim create bound --network prod
claim bind bound --host h1`

	everyListing = `cluster settings get
tenant list
space list
block list
network list
policy list
host list
subnet list
subnet get web
subnet list --tenant red
subnet list --space public
ip list
ip list --tenant red
ip list --space public
ip lookup 10.0.0.10
ip history 10.0.0.11
reservation list
claim list`
)

// listings returns each listing's JSON, without its header.
func (f *fixture) listings(node *rig.Node) map[string]string {
	f.t.Helper()
	all := map[string]string{}
	for _, command := range strings.Split(everyListing, "\n") {
		var reply map[string]any
		output := f.cli(node, strings.Fields(command+" -o json --consistency linearizable")...)
		f.must(json.Unmarshal([]byte(output), &reply))
		delete(reply, "header")
		delete(reply, "gaps") // A restore leaves one in the change log.
		text, err := json.Marshal(reply)
		f.must(err)
		if all[command] = string(text); !strings.Contains(all[command][1:], "{") {
			f.t.Fatalf("%q shows no record: %s", command, text)
		}
	}
	return all
}

func TestBackupDestroyAndRestoreGivesIdenticalListings(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	nodes := f.Nodes()
	first, second, old := nodes[0], nodes[1], nodes[2]
	for command := range strings.Lines(everyKind) {
		f.cli(first, strings.Fields(command)...)
	}
	before := f.listings(first)
	file := filepath.Join(t.TempDir(), "allot.backup")
	f.cli(second, "snapshot", "save", file)
	lost, err := first.IPAM.Allocate(f.ctx, ask("after-the-backup"))
	f.must(err)

	old.Kill()
	f.must(first.Wipe())
	f.must(second.Wipe())
	output, err := f.run(f.binary, "snapshot", "restore", file, "--data-dir", first.DataDir, "--name", first.Name)
	f.must(err)
	f.wantText(output, lost.Header.ClusterId, "allot serve --name n1", "allot cluster resume")
	f.start(first, second)
	members := f.grow([]*rig.Node{first, second}, 1)
	for _, node := range []*rig.Node{first, members[2]} {
		for command, got := range f.listings(node) {
			if got != before[command] {
				t.Errorf("%q on %s\nbefore: %s\nafter:  %s", command, node.Name, before[command], got)
			}
		}
	}

	f.wantKeptOut(old, members)
	f.wantPausedUntilResumed(second, lost)
	f.cli(first, "cluster", "verify")
}

// wantKeptOut starts a node of the old cluster, which calls on the members' addresses.
func (f *fixture) wantKeptOut(old *rig.Node, members []*rig.Node) {
	f.t.Helper()
	f.start(old)
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if !strings.Contains(old.Output(), f.status(members[0]).Header.ClusterId) {
			return fmt.Errorf("%s has not said that it met another cluster:\n%s", old.Name, old.Output())
		}
		return nil
	}))
	f.must(old.AwaitListening(f.ctx))
	if status := f.status(old); status.Ready || status.Header.ClusterId == f.status(members[0]).Header.ClusterId {
		f.t.Errorf("the old node says %v", status)
	}
	f.awaitVoters(members...)
	f.wantText(f.refused("--server", members[0].URL, "cluster", "resume"), "OLD_CLUSTER_RUNNING", old.Raft)
	old.Kill()
}

// wantPausedUntilResumed follows the runbook on a cluster that has lost one allocation.
func (f *fixture) wantPausedUntilResumed(node *rig.Node, lost *allotv1.AllocateResponse) {
	f.t.Helper()
	if header := f.status(node).Header; header.ClusterId == lost.Header.ClusterId || header.Revision <= lost.Header.Revision {
		f.t.Errorf("the new cluster is %v, and the old one was %v", header, lost.Header)
	}
	f.wantText(f.cli(node, "cluster", "status"), "paused")
	f.wantText(f.refused("--server", node.URL, "ip", "alloc", subnet, "--owner", "new"), "ALLOCATION_PAUSED")
	f.wantText(f.refused("--server", node.URL, "--cluster-id", lost.Header.ClusterId, "ip", "list"), "WRONG_CLUSTER")

	live := lost.Allocations[0]
	f.wantText(f.cli(node, "ip", "alloc", "--owner", live.Owner, "--addresses", live.Address, "-o", "json"), `"created": true`)
	f.wantText(f.cli(node, "cluster", "resume"), "has resumed")
	if f.allocate(f.client(node), ask("new")) == live.Address {
		f.t.Errorf("%s was given out twice", live.Address)
	}
	if f.status(node).Paused {
		f.t.Error("the status still says paused")
	}
}

func TestDamagedBackupIsRefusedWithNothingTouched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	node, dir := f.Nodes()[0], t.TempDir()
	f.createSubnet("192.0.2.0/24", "")
	want := holders{f.allocate(f.client(node), ask("owner-a")): "owner-a"}
	file := filepath.Join(dir, "allot.backup")
	f.cli(node, "snapshot", "save", file)
	sound, err := os.ReadFile(file)
	f.must(err)
	f.must(node.Stop(f.ctx))

	for name, damaged := range map[string][]byte{
		"cut in half":     sound[:len(sound)/2],
		"one byte short":  sound[:len(sound)-1],
		"another owner":   []byte(strings.ReplaceAll(string(sound), "owner-a", "owner-b")),
		"with a line end": append(slices.Clone(sound), '\n'),
	} {
		f.must(os.WriteFile(file, damaged, 0o600))
		files, data := f.fingerprint(dir), f.fingerprint(node.DataDir)
		f.wantText(f.refused("snapshot", "inspect", file), "damaged")
		for _, target := range []string{filepath.Join(dir, "new"), node.DataDir} {
			f.wantText(f.refused("snapshot", "restore", file, "--data-dir", target, "--name", node.Name), "damaged")
		}
		if !maps.Equal(files, f.fingerprint(dir)) || !maps.Equal(data, f.fingerprint(node.DataDir)) {
			t.Errorf("%s: the refused restore changed a file", name)
		}
	}
	f.start(node)
	f.wantEverywhere(want)
}

func TestRecoveryFromOneSurvivor(t *testing.T) {
	t.Parallel()
	// So that the survivor's state is a snapshot and a log.
	f := newFixture(t, 3, "--snapshot-threshold", "4", "--trailing-logs", "2")
	f.createSubnet("10.0.0.0/16", "")
	leader := f.leader()
	survivor, other := f.Others(leader)[0], f.Others(leader)[1]
	via, want := f.client(leader), holders{}
	write := func() {
		owner := fmt.Sprint("vm-", len(want))
		want[f.allocate(via, ask(owner))] = owner
	}
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if write(); len(f.snapshots(survivor)) == 0 {
			return fmt.Errorf("%s has no snapshot", survivor.Name)
		}
		return nil
	}))
	write()
	f.wantEverywhere(want)

	survivor.Kill()
	lost, err := via.Allocate(f.ctx, ask("unknown-to-the-survivor"))
	f.must(err)
	kill(leader, other)

	type logEnd struct {
		LastTerm  uint64 `json:"lastTerm,string"`
		LastIndex uint64 `json:"lastIndex,string"`
	}
	examine := func(node *rig.Node) []uint64 {
		var end logEnd
		f.must(json.Unmarshal([]byte(f.cli(nil, "cluster", "recover", "--data-dir", node.DataDir, "--dry-run", "-o", "json")), &end))
		return []uint64{end.LastTerm, end.LastIndex}
	}
	if behind, ahead := examine(survivor), examine(other); slices.Compare(behind, ahead) >= 0 {
		t.Errorf("the log that lacks a write ends at %v, and one that has it at %v", behind, ahead)
	}

	f.cli(nil, "cluster", "recover", "--data-dir", survivor.DataDir, "--yes")
	f.must(leader.Wipe())
	f.start(survivor, leader)
	members := f.grow([]*rig.Node{survivor, leader}, 1)
	f.wantOn(members, want)
	f.wantKeptOut(other, members)
	f.wantPausedUntilResumed(leader, lost)

	// The new cluster bears the loss of the node that it came from.
	survivor.Kill()
	f.allocate(f.client(members[1:]...), ask("later"))
}
