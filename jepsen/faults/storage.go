package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
)

func snapshotInstall(ctx context.Context, r *round) (activeFault, error) {
	node := r.longLogNode() // So that all the others soon compact their logs.
	installed := r.switches.meter(func(s switchReport) int64 { return s.Installed }, node)
	node.Kill()
	_, last := newestSnapshot(node) // Its log is empty if it has just installed one.
	if err := readLog(node, func(log logFile) error { last = max(last, log.lastIndex()); return nil }); err != nil {
		return activeFault{}, err
	}
	// Whoever leads when it returns must have dropped the entries that it lacks,
	// beyond the one batch that may already be on its way.
	const batch = 64
	for _, other := range r.cluster.Others(node) {
		// The log is compacted after a snapshot appears, but before the next one does.
		awaitSnapshotPast(ctx, other, awaitSnapshotPast(ctx, other, last+batch+trailingLogs+1))
	}
	return activeFault{
		targets: node.Name, lift: restart(node), evidence: counted("it installed %d snapshots from the leader", installed),
	}, nil
}

// awaitSnapshotPast returns the index of a node's newest snapshot, once that is past goal. A
// delayed link lets few entries through, so it waits for as long as snapshots keep coming.
func awaitSnapshotPast(ctx context.Context, node *rig.Node, goal uint64) (newest uint64) {
	for progress := true; progress && newest <= goal; {
		before := newest
		progress = eventually(ctx, func() bool { _, newest = newestSnapshot(node); return newest > before })
	}
	return newest
}

func wipe(ctx context.Context, r *round) (activeFault, error) {
	node := r.anyNode()
	before := memberID(ctx, node)
	return activeFault{
		targets: node.Name,
		lift:    restart(node),
		evidence: func(ctx context.Context) (string, bool) {
			after := memberID(ctx, node)
			return fmt.Sprintf("member %.8s came back as %.8s", before, after), before != "" && after != "" && after != before
		},
	}, node.Wipe()
}

// memberID is empty if the node does not say.
func memberID(ctx context.Context, node *rig.Node) string {
	status, _ := node.Status(ctx)
	for _, member := range status.GetMembers() {
		if member.Name == node.Name {
			return member.Id
		}
	}
	return ""
}

// diskFull expects the node to refuse writes or, if it is taken by surprise, to stop and say why.
// It must start again with its data once there is room.
func diskFull(ctx context.Context, r *round) (activeFault, error) {
	node := r.anyNode()
	d := r.disks[node]
	var err error
	short := false
	// Again and again, because the node frees space when it prunes a snapshot.
	stopped := eventually(ctx, func() bool {
		err = d.fill()
		status, _ := node.Status(ctx)
		short = status.GetDiskShort()
		return err != nil || short || !node.Up()
	})
	if err != nil {
		return activeFault{}, err
	}
	text := "it never ran out of space"
	if short {
		text = "it took no more writes"
		node.AllowExit(func(output string) bool { return strings.Contains(output, syscall.ENOSPC.Error()) })
		defer node.AllowExit(nil)
	} else if stopped {
		if text, err = expectExit(ctx, node, rig.ExitTransient, syscall.ENOSPC.Error()); err != nil {
			return activeFault{}, err
		}
	}
	node.Kill()
	return activeFault{targets: node.Name, evidence: measured(text, stopped), lift: func(ctx context.Context) error {
		if err := os.Remove(d.filler()); err != nil {
			return err
		}
		// Freed blocks are not given out again before the journal commits.
		if err := execute(ctx, "sync", "-f", d.dir); err != nil {
			return err
		}
		return start(ctx, node)
	}}, nil
}

// powerLoss cuts the power until that loses unsynced data: on a busy machine, the kernel
// may have just written everything back. The nodes must then start without complaint.
func powerLoss(ctx context.Context, r *round, nodes ...*rig.Node) (activeFault, error) {
	const cuts = 4
	for cut := 1; ; cut++ {
		lost, err := r.cutPower(ctx, nodes)
		if err != nil {
			return activeFault{}, err
		}
		if lost == len(nodes) || cut == cuts {
			text := fmt.Sprintf("in cut %d, %d of %d disks lost an unsynced file and kept a synced one", cut, lost, len(nodes))
			return activeFault{targets: namesOf(nodes...), lift: restart(nodes...), evidence: measured(text, lost == len(nodes))}, nil
		}
		if err := start(ctx, nodes...); err != nil {
			return activeFault{}, err
		}
	}
}

// cutPower proves itself with two files on each disk, written a while before the cut. The
// synced one must survive. It returns how many disks lost the other.
func (r *round) cutPower(ctx context.Context, nodes []*rig.Node) (lost int, err error) {
	token := rand.Text()
	synced := func(node *rig.Node) string { return filepath.Join(r.disks[node].dir, "synced") }
	unsynced := func(node *rig.Node) string { return filepath.Join(r.disks[node].dir, "unsynced") }
	for _, node := range nodes {
		if err := errors.Join(writeMarker(synced(node), token, os.O_SYNC), writeMarker(unsynced(node), token, 0)); err != nil {
			return 0, err
		}
	}
	wait.Sleep(ctx, stagger)
	if err := killAtOnce(nodes...); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		if err := r.disks[node].capture(ctx); err != nil {
			return 0, err
		}
	}
	for _, node := range nodes {
		if err := r.disks[node].revert(ctx); err != nil {
			return 0, err
		}
		if !holds(synced(node), token) {
			return 0, fmt.Errorf("the disk of %s lost a synced file, so this machine cannot simulate power loss", node.Name)
		}
		if !holds(unsynced(node), token) {
			lost++
		}
	}
	return lost, nil
}

func writeMarker(path, token string, flag int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(token)
	return errors.Join(err, file.Close())
}

func holds(path, token string) bool {
	text, err := os.ReadFile(path)
	return err == nil && string(text) == token
}

// expectExit accounts for a node that has ended by itself, and returns its exit message.
func expectExit(ctx context.Context, node *rig.Node, status int, cause string) (string, error) {
	exit := node.Wait(ctx)
	message, proper := exitMessage(node.Output(), cause)
	if rig.ExitStatus(exit) != status || !proper {
		return "", errors.Join(fmt.Errorf("%s should have failed with status %d and a plain message that says %q, but printed:\n%s",
			node.Name, status, cause, node.Output()), exit)
	}
	message = strings.ReplaceAll(message, node.DataDir, "DIR")
	message, _, _ = strings.Cut(message, "; ") // Advice follows.
	return fmt.Sprintf("it stopped with %q", message), nil
}

// exitMessage finds the last line that names the cause. A Go panic is never
// proper, whatever it says.
func exitMessage(output, cause string) (message string, proper bool) {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return "", false
		}
		if strings.Contains(line, cause) {
			message = strings.TrimSpace(line)
		}
	}
	return message, message != ""
}
