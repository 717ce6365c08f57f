// Package faults breaks a cluster of real allot processes on a seeded schedule,
// and measures that each fault took hold.
//
// A [Testbed] is the cluster and the means to hurt it. Without root it has signals,
// the nodes' files, and the switch that a binary built with [BuildTag] contains.
// After [Isolate], each node also has a network namespace and a disk of its own.
// Either way the nodes' URLs stay the same, and no fault cuts them off.
//
// A kind of fault is one row in catalog.go, which names its function and its victims.
// Where to look:
//
//	the schedule   catalog.go, plan.go, run.go, round.go, terms.go
//	the evidence   watch.go, applylog.go
//	the faults     process.go, network.go, clock.go, syncs.go, storm.go, storage.go, damage.go, changelog.go,
//	               membership.go, destroy.go
//	the means      switch.go, hosts.go, disk.go, admin.go, isolate_linux.go
package faults

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// BuildTag compiles the fault switch into allot. A testbed needs such a binary.
const BuildTag = "faults"

const (
	recoveryTimeout = time.Minute
	// Both are small, so that a few seconds of traffic compact the log.
	snapshotThreshold = 16
	trailingLogs      = 32
	// One node keeps a long log, so that others catch up from it while it leads.
	longTrailingLogs = 1 << 14
)

// Config describes a testbed.
type Config struct {
	// Binary is an allot program built with BuildTag. Dir is an existing, empty
	// directory for data and logs, which outlive the testbed.
	Binary, Dir string
	// Nodes is at least 3.
	Nodes int
	// Privileged is what Isolate returned.
	Privileged bool
	// Secure turns on TLS, encrypted gossip and authentication. See [Testbed.CallerAccess].
	Secure bool
	// Archive has the nodes keep one in Dir.
	Archive bool
	// Args are further flags for every node. They override the testbed's.
	Args []string
}

// Testbed is a cluster to inject faults into. Only Cluster may be called while
// another method runs.
type Testbed struct {
	cluster   *rig.Cluster
	archive   string // empty unless one is kept
	switches  *switches
	hashes    hashes
	applyLogs *applyLogs
	hosts     *hosts              // nil unless privileged
	disks     map[*rig.Node]*disk // empty unless privileged
	spare     *rig.Node           // nil before the first join, and excluded between joins
}

// NewTestbed returns once the cluster is healthy. The caller must Close it.
func NewTestbed(ctx context.Context, config Config) (*Testbed, error) {
	if config.Nodes < 3 {
		return nil, fmt.Errorf("a cluster of %d survives no fault: use 3 nodes or more", config.Nodes)
	}
	b := &Testbed{hashes: hashes{}, applyLogs: newApplyLogs(), disks: map[*rig.Node]*disk{}}
	if err := b.build(ctx, config); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if err := b.formCluster(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("form the cluster: %w", err), b.Close())
	}
	return b, nil
}

func (b *Testbed) build(ctx context.Context, config Config) (err error) {
	layout := rig.Config{Binary: config.Binary, Dir: config.Dir, Args: slices.Concat([]string{
		fmt.Sprint("--snapshot-threshold=", snapshotThreshold), fmt.Sprint("--trailing-logs=", trailingLogs),
	}, config.Args)}
	if config.Archive {
		b.archive = filepath.Join(config.Dir, "archive")
		layout.Args = append(layout.Args, "--backup-dir", b.archive)
	}
	if config.Privileged {
		if b.hosts, err = newHosts(ctx); err != nil {
			return err
		}
		if layout.Host = b.hosts.address; !config.Secure {
			layout.Args = append(layout.Args, "--insecure")
		}
	}
	b.cluster = rig.New(layout)
	if config.Secure {
		if err := b.cluster.Secure(ctx, config.Nodes+1); err != nil { // with the spare
			return err
		}
	}
	b.switches = &switches{cluster: b.cluster, dir: config.Dir}
	for range config.Nodes {
		if _, err := b.addNode(ctx); err != nil {
			return err
		}
	}
	long := b.longLogNode()
	long.Args = slices.Concat(long.Args, []string{fmt.Sprint("--trailing-logs=", longTrailingLogs)}, config.Args)
	return b.switches.publish(ctx)
}

func (b *Testbed) addNode(ctx context.Context) (*rig.Node, error) {
	node, err := b.cluster.Add()
	if err != nil {
		return nil, err
	}
	b.switches.attach(node)
	if b.hosts == nil {
		return node, nil
	}
	if err := b.hosts.attach(ctx, node); err != nil {
		return nil, err
	}
	d, err := newDisk(ctx, node.DataDir)
	if err != nil {
		return nil, err
	}
	b.disks[node], node.DataDir = d, filepath.Join(d.dir, "data")
	return node, nil
}

// longLogNode is the node that keeps longTrailingLogs. It is the first to lead.
func (b *Testbed) longLogNode() *rig.Node { return b.cluster.Nodes()[0] }

func (b *Testbed) formCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	nodes := b.cluster.Nodes()
	for _, node := range nodes {
		if err := start(ctx, node); err != nil {
			return err
		}
		if _, err := b.switches.report(node); err != nil {
			return fmt.Errorf("%s has no fault switch (%w): build allot with -tags %s", node.Name, err, BuildTag)
		}
	}
	if _, err := nodes[0].Admin.Init(ctx, &allotv1.InitRequest{}); err != nil {
		return err
	}
	_, err := b.awaitRecovery(ctx)
	return err
}

// awaitRecovery waits until all nodes are voters and each can reach a quorum. Status
// alone may still describe the time before a fault. It returns the number of
// nodes whose state it could compare with another's.
func (b *Testbed) awaitRecovery(ctx context.Context) (compared int, err error) {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	if err := b.cluster.AwaitHealthy(ctx); err != nil {
		return 0, err
	}
	return b.compareReplicas(ctx)
}

func (b *Testbed) Cluster() *rig.Cluster { return b.cluster }

// Close ends the nodes and frees their disks and network. It reports every
// process that ended unasked.
func (b *Testbed) Close() error {
	var errs []error
	if b.cluster != nil {
		errs = append(errs, b.cluster.Close())
	}
	for _, d := range b.disks {
		errs = append(errs, d.unmount(context.Background()))
	}
	if b.hosts != nil {
		errs = append(errs, b.hosts.close(context.Background()))
	}
	return errors.Join(errs...)
}

// start runs the nodes and waits until they answer, or have said that they were removed.
func start(ctx context.Context, nodes ...*rig.Node) error {
	for _, node := range nodes {
		if err := node.Start(); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := node.AwaitListening(ctx); err != nil && !node.ExitAllowed() {
			return err
		}
	}
	return nil
}

// execute runs a system program.
func execute(ctx context.Context, args ...string) error {
	_, err := outputOf(ctx, args...)
	return err
}

func outputOf(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}
