package faults

import (
	"context"
	"errors"
	"time"
)

// DestroyAll is the one fault that may lose acknowledged writes. So [Testbed.Run] leaves it out, and
// its caller ends the run with [Testbed.Destroy] and [Testbed.Restore].
const DestroyAll = "destroy-all"

// Destroy kills every node at once, and deletes their data. It returns when the last one had been stopped.
func (b *Testbed) Destroy() (struck time.Time, err error) {
	nodes := b.cluster.Nodes()
	for _, node := range nodes {
		err = errors.Join(err, node.Pause())
	}
	struck = time.Now()
	for _, node := range nodes {
		err = errors.Join(err, node.Wipe())
	}
	return struck, err
}

// Restore does as the runbook says, with the archive of a testbed that has [Config.Archive]. It registers
// no lost holder again, as an operator without an inventory could not.
func (b *Testbed) Restore(ctx context.Context) error {
	first := b.cluster.Nodes()[0]
	err := b.Rebuild(ctx, b.archive)
	if err == nil && b.cluster.Access().Token != "" {
		err = first.Run(ctx, "token", "resume", callersToken)
	}
	if err != nil {
		return err
	}
	return first.Run(ctx, "cluster", "resume")
}

// Rebuild makes a new cluster of the destroyed nodes from a backup or an archive, and leaves it paused.
func (b *Testbed) Rebuild(ctx context.Context, source string) error {
	nodes := b.cluster.Nodes()
	first := nodes[0]
	if err := first.Run(ctx, "snapshot", "restore", source, "--data-dir", first.DataDir, "--name", first.Name); err != nil {
		return err
	}
	if err := start(ctx, nodes...); err != nil {
		return err
	}
	if err := b.cluster.AwaitHealthy(ctx); err != nil {
		return err
	}
	status, err := first.Status(ctx)
	if err == nil && !status.Paused {
		return errors.New("the restored cluster has not paused automatic choice")
	}
	return err
}
