package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

const markedOwner = "an-owner-to-look-for"

// damageInPlace changes a letter of markedOwner wherever a file has it, as a disk would.
func (f *fixture) damageInPlace(path string) {
	f.t.Helper()
	content, err := os.ReadFile(path)
	f.must(err)
	spoiled := bytes.ReplaceAll(content, []byte(markedOwner), []byte("A"+markedOwner[1:]))
	if bytes.Equal(content, spoiled) {
		f.t.Fatalf("%s does not hold %s", path, markedOwner)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	f.must(err)
	defer file.Close()
	for i := range content {
		if content[i] != spoiled[i] {
			_, err := file.WriteAt(spoiled[i:i+1], int64(i))
			f.must(err)
		}
	}
}

func (f *fixture) wantDamageReported(node *rig.Node) {
	f.t.Helper()
	f.wantExit(node, rig.ExitDamaged, node.DataDir, "is damaged", "No restart mends")
	if output := node.Output(); strings.Contains(output, "panic") || strings.Contains(output, "goroutine ") {
		f.t.Errorf("%s panicked:\n%s", node.Name, output)
	}
}

func TestLogEntryDamagedBeforeARunningNodeAppliesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	victim := f.Nodes()[0]
	f.createSubnet("192.0.2.0/24", "")
	want := holders{f.allocate(f.client(f.Nodes()...), ask(markedOwner)): markedOwner}
	f.wantEverywhere(want)
	f.restartAlone(victim)

	f.damageInPlace(filepath.Join(victim.DataDir, "raft.db"))
	f.start(f.Others(victim)...)
	f.wantDamageReported(victim)
	f.wantOn(f.Others(victim), want)
	f.start(victim)
	f.wantDamageReported(victim)
}

func TestLogEntryDamagedBeforeARunningLeaderSendsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	leader := f.Nodes()[0]
	f.createSubnet("192.0.2.0/24", "")
	want := holders{f.allocate(f.client(leader), ask(markedOwner)): markedOwner}
	f.restartAlone(leader) // which empties its cache of entries
	// After this the log is at rest. A write during the damage would move the entry to another page.
	want[f.allocate(f.client(leader), ask("later"))] = "later"
	f.wantEverywhere(want)

	f.damageInPlace(filepath.Join(leader.DataDir, "raft.db"))
	f.start(f.add())
	f.wantDamageReported(leader)
}

func TestDamagedSnapshotHasTheStatusOfDamage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "--snapshot-threshold", "1")
	node := f.Nodes()[0]
	f.createSubnet("192.0.2.0/24", "")
	f.allocate(f.client(node), ask(markedOwner))
	f.awaitSnapshotWith(node, markedOwner)
	f.must(node.Stop(f.ctx))
	for _, path := range f.snapshotsWith(node, markedOwner) {
		f.damageInPlace(path)
	}
	f.start(node)
	f.wantDamageReported(node)
}

func (f *fixture) snapshotsWith(node *rig.Node, text string) (paths []string) {
	for _, name := range f.snapshots(node) {
		path := filepath.Join(node.DataDir, "snapshots", name, "state.bin")
		if content, err := os.ReadFile(path); err == nil && bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// awaitSnapshotWith returns once the database names a snapshot that holds text, as only such a one is read.
func (f *fixture) awaitSnapshotWith(node *rig.Node, text string) {
	f.t.Helper()
	f.must(rig.Await(f.ctx, func(context.Context) error {
		database, err := os.ReadFile(filepath.Join(node.DataDir, "raft.db"))
		for _, path := range f.snapshotsWith(node, text) {
			if bytes.Contains(database, []byte(filepath.Base(filepath.Dir(path)))) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("%s has no snapshot with %s", node.Name, text))
	}))
}

func TestWrongSettingsHaveTheStatusOfAnUnfitNode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	node, dir := f.Nodes()[0], t.TempDir()
	f.must(node.Stop(f.ctx))
	file := filepath.Join(dir, "allot.yml")
	f.must(os.WriteFile(file, []byte("colour: red\n"), 0o600))
	for message, args := range map[string][]string{
		"colour":                     {"--config", file},
		"cannot load the credential": {"--credentials", dir},
		"is not host:port":           {"--join", "nowhere"},
		"belongs to node":            {"--name", "another"},
		"is not empty":               {"--data-dir", dir},
		"is not a directory":         {"--data-dir", file},
		"cannot write backups":       {"--backup-dir", filepath.Join(file, "backups")},
	} {
		node.Args = args
		f.start(node)
		f.wantExit(node, rig.ExitUnfit, message)
	}
	if output, err := f.run(f.binary, "dev", "--nodes", "0"); rig.ExitStatus(err) != rig.ExitUnfit {
		t.Errorf("allot dev ended with %v:\n%s", err, output)
	}
}

func TestTheUnitRestartsAllButWhatNoRestartCures(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile(filepath.Join(repositoryRoot, ".release/deb/allot.service"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"Restart=on-failure", "StartLimitIntervalSec=0", fmt.Sprintf("RestartPreventExitStatus=%d %d", rig.ExitDamaged, rig.ExitUnfit),
	} {
		if !bytes.Contains(unit, []byte("\n"+line+"\n")) {
			t.Errorf("allot.service lacks the line %s", line)
		}
	}
}
