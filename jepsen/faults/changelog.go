package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// segments returns the files of a node's change log that are not empty.
func segments(node *rig.Node) (files []span) {
	paths, _ := filepath.Glob(filepath.Join(node.DataDir, "changes", "*.changes"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			files = append(files, span{path, 0, info.Size()})
		}
	}
	return files
}

// damageChanges accepts no exit, since the state does not depend on the change log. The node must
// mend it from the others, which the end of the run shows.
func damageChanges(ctx context.Context, r *round) (activeFault, error) {
	node := r.anyNode()
	if !eventually(ctx, func() bool { return len(segments(node)) > 0 }) {
		return activeFault{targets: node.Name, lift: restart(), evidence: measured("it never wrote a change", false)}, nil
	}
	node.Kill()
	done, err := spoilOneOf(r.random, segments(node))
	return activeFault{targets: node.Name, lift: restart(node), evidence: measured(done, true)}, err
}

func spoilOneOf(random *rand.Rand, files []span) (string, error) {
	if len(files) == 0 {
		return "", fmt.Errorf("the change log has vanished: %w", os.ErrNotExist)
	}
	return shuffled(random, files)[0].corrupt(random, shuffled(random, []corruption{flip, truncate})[0])
}

// awaitTwoWholeLogs comes before a node's data is destroyed. A node serves while it still fetches its
// past, so a row of such faults could otherwise take the last copy.
func (b *Testbed) awaitTwoWholeLogs(ctx context.Context) {
	eventually(ctx, func() bool {
		whole := 0
		for _, node := range b.cluster.Nodes() {
			page, err := node.IPAM.ListChanges(ctx, &allotv1.ListChangesRequest{Name: "nothing"})
			if err == nil && !slices.ContainsFunc(page.Gaps, func(g *allotv1.Gap) bool { return g.Cause == "missing" }) {
				whole++
			}
		}
		return whole >= 2
	})
}

// LogsFull reports whether some node's change log is near its budget: a quarter of its own disk, or else 4 GiB.
func (b *Testbed) LogsFull() bool {
	return slices.ContainsFunc(b.cluster.Nodes(), func(node *rig.Node) bool {
		var bytes, budget int64 = 0, 4 << 30
		if b.disks[node] != nil {
			budget = diskBytes / 4
		}
		for _, file := range segments(node) {
			bytes += file.size
		}
		return bytes > budget*2/3
	})
}
