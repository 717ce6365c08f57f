package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (f *fixture) backUp(node *rig.Node, flags ...string) (file string) {
	f.t.Helper()
	file = filepath.Join(f.t.TempDir(), "allot.backup")
	f.cli(node, append([]string{"snapshot", "save", file}, flags...)...)
	return file
}

// restoreElsewhere returns a cluster of one node, whose addresses and seeds have nothing to do with the backup's.
func restoreElsewhere(t *testing.T, file string, flags ...string) (*fixture, *rig.Node) {
	t.Helper()
	f := newFixture(t, 0)
	node := f.add()
	f.cli(nil, append([]string{"snapshot", "restore", file, "--data-dir", node.DataDir, "--name", node.Name}, flags...)...)
	f.start(node)
	f.awaitHealthy()
	return f, node
}

// awaitReplaced waits until a node says so, and then tries a write.
func (f *fixture) awaitReplaced(node *rig.Node, by string) {
	f.t.Helper()
	f.must(node.AwaitStatus(f.ctx, func(s *allotv1.StatusResponse) error {
		if s.GetReplacedBy() != by || s.GetReady() {
			return fmt.Errorf("%s says %v", node.Name, s)
		}
		return nil
	}))
	_, err := node.IPAM.Allocate(f.ctx, ask("too-late"))
	if client.Reason(err) != allotv1.ReasonClusterReplaced || client.MaybeApplied(err) || !strings.Contains(err.Error(), by) {
		f.t.Errorf("a write to %s gave %v", node.Name, err)
	}
}

func TestAReplacedClusterHoldsBackItsSuccessorAndThenStopsWriting(t *testing.T) {
	t.Parallel()
	old := newFixture(t, 3)
	old.createSubnet("10.0.0.0/24", "")
	file := old.backUp(old.leader())
	lost := old.allocate(old.client(old.Nodes()...), ask("lost"))
	old.grow(old.Nodes(), 1) // The backup does not know where this one is.
	late := old.Nodes()[3]

	f, node := restoreElsewhere(t, file)
	f.wantText(f.refused("--server", node.URL, "cluster", "resume"), "OLD_CLUSTER_RUNNING", old.Nodes()[1].Raft, "--clone")
	old.allocate(old.client(old.Nodes()...), ask("still-in-charge"))

	kill(old.Nodes()...)
	f.cli(node, "cluster", "resume")
	if got := f.allocate(f.client(node), ask("new")); got == lost {
		t.Errorf("%s was given twice", got)
	}
	changes, err := node.IPAM.ListChanges(f.ctx, &allotv1.ListChangesRequest{Kind: "restore"})
	f.must(err)
	if c := changes.GetChanges(); len(c) != 1 || !c[0].GetBefore().GetRestore().GetPaused() || c[0].GetAfter().GetRestore().GetPaused() {
		t.Errorf("the change log has %v", c)
	}

	successor := f.status(node).Header.ClusterId
	old.start(old.Nodes()...)
	for _, n := range old.Nodes() {
		old.awaitReplaced(n, successor)
	}
	f.allocate(f.client(node), ask("unharmed"))
	kill(append(old.Nodes(), node)...)
	old.start(late)
	old.awaitReplaced(late, successor)
	old.wantText(late.Output(), "taking no writes", successor)

	// The way back is a recovery, which in turn must not run beside the successor.
	late.Kill()
	old.cli(nil, "cluster", "recover", "--data-dir", late.DataDir, "--yes")
	old.start(late)
	f.start(node)
	old.awaitVoters(late)
	f.awaitHealthy()
	old.must(rig.Await(old.ctx, func(context.Context) error {
		if s := old.status(late); s.ReplacedBy != "" || len(s.GetRestore().GetReplaces()) != 2 {
			return fmt.Errorf("the recovered node says %v", s)
		}
		return nil
	}))
	old.wantText(old.refused("--server", late.URL, "cluster", "resume"), "OLD_CLUSTER_RUNNING", successor)
}

func TestAnOldNodeAtAnUnknownAddressIsFoundByGossip(t *testing.T) {
	t.Parallel()
	old := newFixture(t, 1)
	first := old.Nodes()[0]
	old.createSubnet("10.0.0.0/24", "")
	f, node := restoreElsewhere(t, old.backUp(first))
	first.Kill()

	moved := newFixture(t, 0).add()
	moved.Args = []string{"--data-dir", first.DataDir, "--join", node.Gossip}
	old.start(moved)
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if !strings.Contains(node.Output(), moved.Gossip) {
			return fmt.Errorf("%s has not heard of the old node", node.Name)
		}
		return nil
	}))
	f.wantText(f.refused("--server", node.URL, "cluster", "resume"), "OLD_CLUSTER_RUNNING", moved.Raft)
	moved.Kill()
	f.cli(node, "cluster", "resume")
	old.start(moved)
	old.awaitReplaced(moved, f.status(node).Header.ClusterId)
}

// newRegion returns a cluster that carves from a global one's block, under a client name.
func newRegion(t *testing.T, name string, global *rig.Node) (*fixture, *rig.Node) {
	t.Helper()
	f := newFixture(t, 1)
	node := f.Nodes()[0]
	f.cli(node, "driver", "create", "global", global.URL, "--client", name)
	f.cli(node, "block", "create", "all", "10.0.0.0/16", "--driver", "global")
	return f, node
}

func (f *fixture) carve(node *rig.Node, name string) (cidr string) {
	f.t.Helper()
	made, err := f.client(node).CreateSubnet(f.ctx, &allotv1.CreateSubnetRequest{
		Subnet: &allotv1.Subnet{Name: name, Block: "all", PrefixLength: 24},
	})
	f.must(err)
	return made.GetSubnet().GetCidr()
}

func TestARestoredGlobalClusterWaitsForItsRegions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	global := f.Nodes()[0]
	f.cli(global, "block", "create", "all", "10.0.0.0/16")
	_, eu := newRegion(t, "eu", global)
	_, us := newRegion(t, "us", global)
	given := []string{f.carve(eu, "a"), f.carve(us, "a")}
	file := f.backUp(global)
	given = append(given, f.carve(eu, "lost"), f.carve(us, "lost"))

	f.must(global.Wipe())
	f.wantText(f.succeed(f.binary, "snapshot", "restore", file, "--data-dir", global.DataDir, "--name", global.Name), "eu, us")
	f.start(global)
	f.awaitHealthy()
	resume := []string{"--server", global.URL, "cluster", "resume"}
	f.wantText(f.refused(resume...), "REGION_NOT_SYNCED", `"eu", "us"`)
	f.wantText(f.refused("--server", eu.URL, "driver", "sync", "global"), "missing")
	f.wantText(f.refused(append(resume, "--gone", "us")...), "REGION_NOT_SYNCED", `"eu"`)
	f.wantText(f.succeed(f.binary, "--server", eu.URL, "driver", "sync", "global", "--repair"), "no longer waits")
	f.wantText(f.cli(global, "cluster", "status"), "yet to sync: us.")
	f.cli(global, "cluster", "resume", "--gone", "us")

	for i := range 3 {
		if got := f.carve(eu, fmt.Sprint("new-", i)); slices.Contains(given, got) {
			t.Errorf("%s was given twice", got)
		}
	}
	f.cli(us, "driver", "sync", "global", "--repair")
}

func TestACloneLeavesTheOriginalAndItsGrantsAlone(t *testing.T) {
	t.Parallel()
	above := newFixture(t, 1)
	global := above.Nodes()[0]
	above.cli(global, "block", "create", "all", "10.0.0.0/16")
	production, original := newRegion(t, "eu", global)
	cidr := production.carve(original, "site")

	f, clone := restoreElsewhere(t, production.backUp(original), "--clone")
	f.cli(clone, "cluster", "resume")
	f.cli(clone, "subnet", "delete", "site")
	f.wantText(f.refused("--server", clone.URL, "driver", "sync", "global", "--repair"), "is a clone")
	f.wantText(f.refused("--server", clone.URL, "subnet", "create", "more", "--block", "all", "--prefix-length", "24"), "DRIVER_REFUSED")

	// They meet in gossip.
	original.Kill()
	original.Args = []string{"--join", clone.Gossip}
	production.start(original)
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if !strings.Contains(clone.Output(), original.Gossip) {
			return fmt.Errorf("the clone has not heard of the original")
		}
		return nil
	}))
	production.awaitHealthy()
	production.cli(original, "driver", "sync", "global")
	production.cli(original, "ip", "alloc", "site", "--owner", "vm")
	above.wantText(above.cli(global, "subnet", "list"), cidr)
	if r := f.status(clone).GetRestore(); !r.GetClone() || len(r.GetReplaces()) > 0 {
		t.Errorf("the clone says %v", r)
	}
}

func TestARestoredRegionGivesNothingBackUntilItResumes(t *testing.T) {
	t.Parallel()
	above := newFixture(t, 1)
	global := above.Nodes()[0]
	above.cli(global, "block", "create", "all", "10.0.0.0/16")
	production, original := newRegion(t, "eu", global)
	cidr := production.carve(original, "site")

	f, restored := restoreElsewhere(t, production.backUp(original))
	f.cli(restored, "subnet", "delete", "site")
	f.cli(restored, "subnet", "create", "later", "10.0.200.0/24") // So its leader has looked at what it owes the driver.
	above.wantText(above.cli(global, "subnet", "list"), cidr, "10.0.200.0/24")

	original.Kill()
	f.cli(restored, "cluster", "resume")
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if strings.Contains(above.cli(global, "subnet", "list"), cidr) {
			return fmt.Errorf("%s has not been given back", cidr)
		}
		return nil
	}))
}

func TestTokensAreSuspendedAndTheAdminHasAWayIn(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"restore", "recover"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := newSecured(t, 1)
			node, dir := s.Nodes()[0], t.TempDir()
			as := func(tokenFile string, args ...string) []string {
				return append([]string{"--server", node.URL, "--ca-file", s.path("ca.pem"), "--token-file", tokenFile}, args...)
			}
			setup := s.path("admin.token")
			create := func(name string, flags ...string) string {
				file := filepath.Join(dir, name)
				s.must(os.WriteFile(file, []byte(s.cli(nil, as(setup, append([]string{"token", "create", name}, flags...)...)...)), 0o600))
				return file
			}
			ana, leaked := create("ana", "--role", "cluster-admin"), create("leaked", "--role", "reader")
			ci := create("ci", "--role", "reader", "--tenant", "red")
			s.cli(nil, as(ana, "token", "revoke", "setup")...)
			args := []string{"cluster", "recover", "--yes"}
			if how == "restore" {
				args = []string{"snapshot", "restore", s.backUp(nil, as(ana)...), "--name", node.Name}
				s.cli(nil, as(ana, "token", "revoke", "leaked")...)
				s.must(node.Wipe())
			}
			node.Kill()
			var outcome struct{ TokenFile string }
			s.must(json.Unmarshal([]byte(s.cli(nil, append(args, "--data-dir", node.DataDir, "-o", "json")...)), &outcome))
			rescue := outcome.TokenFile
			if info, err := os.Stat(rescue); err != nil || info.Mode().Perm() != 0o600 {
				t.Fatalf("the token's file is %v, %v", info, err)
			}
			s.secrets = append(s.secrets, strings.TrimSpace(s.read(rescue)))
			s.start(node)
			s.must(rig.Await(s.ctx, func(context.Context) error {
				_, err := s.run(s.binary, as(rescue, "cluster", "status")...)
				return err
			}))

			s.wantText(s.refused(as(setup, "whoami")...), "CREDENTIAL_REFUSED")
			for _, file := range []string{ana, leaked, ci} {
				s.wantText(s.refused(as(file, "whoami")...), "TOKEN_SUSPENDED", "allot token resume")
			}
			if list := s.cli(nil, as(rescue, "token", "list", "--all-tenants")...); strings.Count(list, "suspended") != 3 {
				t.Errorf("the list is\n%s", list)
			}
			s.refused(as(rescue, "token", "resume", "")...)
			s.wantText(s.cli(nil, as(rescue, "token", "resume", "ana")...), ": 1.")
			s.cli(nil, as(ana, "token", "revoke", "leaked")...)
			s.wantText(s.cli(nil, as(ana, "token", "resume")...), ": 1.")
			s.cli(nil, as(ci, "whoami")...)
			s.wantText(s.refused(as(leaked, "whoami")...), "CREDENTIAL_REFUSED")
		})
	}
}
