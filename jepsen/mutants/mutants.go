// Package mutants builds allot with deliberate defects, to show that the harness
// would notice them. A defect is an edit that the compiler sees through an
// overlay, so the product's source holds no switch for it.
package mutants

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// Mutant is one defect.
type Mutant struct {
	Name, Defect string
	// Faults are those that bring the defect out.
	Faults []string
	// Args are further flags for the nodes.
	Args []string

	// In file, the only occurrence of old becomes new.
	file, old, new string
}

// All lists the defects.
func All() []Mutant {
	return []Mutant{
		{
			Name: "early-reply", Defect: "the leader replies before the entry is committed",
			Faults: []string{"isolate-leader", "kill-leader"},
			file:   "cluster/leader.go",
			old:    "b.finish(l.resultOf(future))",
			new:    "outcomes, err := l.node.fsm.machine.Apply(entry); b.finish(result{outcomes: outcomes, err: err}); l.resultOf(future)",
		},
		{
			Name: "no-fsync", Defect: "the log is not synced to disk",
			Faults: []string{"power-loss-all"},
			// A synced snapshot would only make the nodes refuse their logs as damaged.
			Args: []string{"--snapshot-threshold=1000000"},
			file: "cluster/store/database.go",
			old:  "raftboltdb.Options{Path: path,",
			new:  "raftboltdb.Options{NoSync: true, Path: path,",
		},
		{
			Name: "no-quorum-read", Defect: "a linearizable read asks no quorum",
			// A deposed leader soon finds out by itself, so a read has only a moment.
			Faults: slices.Repeat([]string{"pause-leader"}, 8),
			file:   "cluster/readindex.go",
			old:    "err := l.confirmTerm(asker);",
			new:    "err := error(nil);",
		},
		{
			Name: "no-request-id", Defect: "requestId is ignored",
			Faults: []string{"kill-leader", "pause-leader"},
			file:   "fsm/executor.go",
			old:    "x.remembered.Get(c.Key);",
			new:    "x.remembered.Get(retry.Key{});",
		},
		{
			Name: "lossy-snapshot", Defect: "a snapshot drops one holder in ten",
			Faults: []string{"snapshot-install", "kill-all"},
			file:   "fsm/internal/state/snapshot.go",
			old:    "if err = add(item);",
			new:    "if a, ok := any(item).(*record.Allocation); ok && a.Revision%10 == 0 { return rest, nil }; if err = add(item);",
		},
		{
			Name: "wall-clock-lease", Defect: "a lease ends when the wall clock says so",
			Faults: []string{"clock-forward", "clock-back"},
			file:   "fsm/command/timers.go",
			old:    "if fire == nil || due > s.Now {",
			new: "if a := s.FirstLease(); fire == nil || due > s.Now && (a == nil || a.Lease.Deadline != due || a.Lease.Ends > " +
				"t.wall) {",
		},
		{
			Name: "commit-past-append", Defect: "a follower commits entries that the append did not match",
			// The fork needs a sync to end within a few milliseconds of a retry. A run ends at the first.
			Faults: slices.Repeat([]string{"election-storm"}, 20),
			file:   "cluster/internal/raftfix/append.go",
			old:    "request.LeaderCommitIndex = min(request.LeaderCommitIndex, matched)",
			new:    "_ = matched",
		},
		{
			Name: "no-change-fetch", Defect: "a node does not fetch the changes that a snapshot skips",
			Faults: []string{"snapshot-install"},
			file:   "cluster/node.go",
			old:    "n.tasks.Go(n.fetchChanges)",
			new:    "",
		},
		{
			Name: "no-change-sync", Defect: "the change log is not synced before a snapshot",
			Faults: []string{"power-loss-all"},
			file:   "cluster/changes.go",
			old:    "err := r.log.Sync()",
			new:    "err := error(nil)",
		},
		{
			Name: "half-transaction", Defect: "a refused transaction keeps its earlier steps",
			Faults: []string{"kill-leader"},
			file:   "fsm/command/txn.go",
			old:    "if err != nil {\n\t\tt.Rollback(start)",
			new:    "if err != nil && err.Step == 0 {\n\t\tt.Rollback(start)",
		},
		{
			Name: "no-doubts", Defect: "a restored cluster chooses on from where the archive ends",
			Faults: []string{"kill-one", faults.DestroyAll},
			file:   "fsm/internal/state/reopen.go",
			old:    "next.castDoubts(end)",
			new:    "",
		},
	}
}

// withoutChangeLog is no defect to catch. The benchmark compares it with the real build.
func withoutChangeLog() Mutant {
	return Mutant{Name: "no-change-log", file: "cluster/node.go", old: "n.openChanges(n.config.changes)", new: "n.openChanges(nil)"}
}

// Find returns the defect of that name.
func Find(name string) (Mutant, error) {
	for _, m := range append(All(), withoutChangeLog()) {
		if m.Name == name {
			return m, nil
		}
	}
	return Mutant{}, fmt.Errorf("there is no mutant %q: choose from %s", name, strings.Join(Names(), ", "))
}

func Names() (names []string) {
	for _, m := range All() {
		names = append(names, m.Name)
	}
	return names
}

// apply returns the path of the file to edit, and its edited text.
func (m Mutant) apply(ctx context.Context) (path, text string, err error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", "", fmt.Errorf("find the checkout: %w", err)
	}
	path = filepath.Join(strings.TrimSpace(string(root)), m.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	if count := strings.Count(string(source), m.old); count != 1 {
		return "", "", fmt.Errorf("mutant %s: %s has %q %d times, not once; update the mutant", m.Name, m.file, m.old, count)
	}
	return path, strings.Replace(string(source), m.old, m.new, 1), nil
}

// Overlay writes the defect into dir, which must exist, and returns the path to
// give to the go command's -overlay flag.
func (m Mutant) Overlay(ctx context.Context, dir string) (path string, err error) {
	source, text, err := m.apply(ctx)
	if err != nil {
		return "", err
	}
	// The go command may run in another directory.
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	edited, overlay := filepath.Join(dir, "edited.txt"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {source: edited}})
	if err != nil {
		return "", err
	}
	return overlay, errors.Join(os.WriteFile(edited, []byte(text), 0o600), os.WriteFile(overlay, replace, 0o600))
}

// Build compiles the defective program into dir, and returns its path.
func (m Mutant) Build(ctx context.Context, dir string) (string, error) {
	overlay, err := m.Overlay(ctx, dir)
	if err != nil {
		return "", err
	}
	return rig.Build(ctx, dir, "-tags", faults.BuildTag, "-overlay", overlay)
}
