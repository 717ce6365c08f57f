package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestArchiveOutlivesItsLeadersAndItsCluster(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "archive")
	f := newFixture(t, 3, "--backup-dir", dir, "--snapshot-threshold", "4", "--trailing-logs", "2")
	f.wantArchiveRestores(dir)
}

// wantArchiveRestores takes a cluster of three that write into one archive, and how the CLI names that.
func (f *fixture) wantArchiveRestores(archive ...string) {
	f.createSubnet("10.0.0.0/16", "")
	want, all := holders{}, f.client(f.Nodes()...)
	write := func(count int) {
		for range count {
			owner := fmt.Sprint("vm-", len(want))
			want[f.allocate(all, ask(owner))] = owner
		}
	}
	write(5)
	first := f.leader()
	first.Kill()
	write(5)
	middle, err := all.StateHash(f.ctx, &allotv1.StateHashRequest{Consistency: linearizable})
	f.must(err)
	earlier := maps.Clone(want)
	write(5)
	f.start(first)
	f.awaitHealthy()
	f.wantEverywhere(want)
	for _, node := range f.Nodes() {
		f.awaitMetrics(node, "allot_archive_lag_seconds 0", "allot_archive_refused 0")
	}
	for _, node := range f.Nodes() {
		f.must(node.Wipe())
	}

	command := func(args ...string) string { return f.cli(nil, slices.Concat(args, archive)...) }
	f.wantText(command("snapshot", "inspect"), "n1, n2, n3", "Covers:", "revisions 0 to 16", middle.Header.ClusterId)
	node := f.Nodes()[0]
	for _, moment := range []struct {
		until []string
		want  holders
	}{{nil, want}, {[]string{"--until", fmt.Sprint(middle.Header.Revision)}, earlier}} {
		f.must(node.Wipe())
		command(append([]string{"snapshot", "restore", "--data-dir", node.DataDir, "--name", node.Name}, moment.until...)...)
		f.start(node)
		f.awaitVoters(node)
		f.wantOn([]*rig.Node{node}, moment.want)
		changes, err := node.IPAM.ListChanges(f.ctx, &allotv1.ListChangesRequest{Owner: "vm-0"})
		if f.must(err); len(changes.Changes) != 1 {
			f.t.Errorf("the change log has %v of the first allocation", changes)
		}

		// It has its old flags, and so meets the archive of the cluster that it came from.
		f.awaitMetrics(node, "allot_archive_refused 1")
		f.must(rig.Await(f.ctx, func(context.Context) error {
			if !strings.Contains(node.Output(), "two clusters cannot write into one archive") {
				return errors.New("the node has not said why it archives nothing")
			}
			return nil
		}))
		f.cli(node, "ip", "alloc", "--owner", "goes-on", "--addresses", "10.0.9.9")
	}
}
