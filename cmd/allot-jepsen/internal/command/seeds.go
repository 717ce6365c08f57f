package command

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/jepsen"
	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/report"
	"github.com/allot-ipam/allot/jepsen/rig"
)

func (o *options) runSeeds(cmd *cobra.Command, _ []string) error {
	if len(o.faults) > 0 && !cmd.Flags().Changed("mixed") {
		o.mixed = 0
	}
	if len(o.faults) == 0 {
		o.faults = faults.Names(o.privileged)
		if left := len(faults.Names(true)) - len(o.faults); left > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Without root, %d kinds of fault are left out.\n", left)
		}
	}
	if err := (faults.Schedule{Faults: o.faults, Mixed: o.mixed}).Check(o.privileged); err != nil {
		return err
	}
	binary := o.binary
	if binary == "" {
		dir, err := os.MkdirTemp("", "allot-jepsen")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if binary, err = rig.Build(cmd.Context(), dir, "-tags", faults.BuildTag); err != nil {
			return err
		}
	}

	began := time.Now()
	var total report.Counts
	var windows, failed int
	for i := range uint64(o.seeds) {
		schedule := faults.Schedule{Seed: o.seed + i, Faults: o.faults, Sample: o.sample, Mixed: o.mixed}
		name := fmt.Sprintf("seed-%d-nodes-%d", schedule.Seed, o.nodes)
		run, err := o.runOnce(cmd, name, faults.Config{Binary: binary, Secure: o.secure}, schedule, o.rerun(schedule))
		if err != nil {
			return err
		}
		total.Add(run.Counts())
		if windows += len(run.Windows); !run.Passed() {
			failed++
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "In all, in %v and %d fault windows: %s\n%d passed, %d failed\n",
		time.Since(began).Round(time.Second), windows, total, o.seeds-failed, failed)
	if failed > 0 {
		return errors.New("a run failed; see its report")
	}
	if total.Acknowledged < o.least {
		return fmt.Errorf("only %d calls were acknowledged, and %d are needed", total.Acknowledged, o.least)
	}
	return nil
}

func (o *options) rerun(s faults.Schedule) string {
	line := fmt.Sprintf("go run ./cmd/allot-jepsen --seed %d --nodes %d --callers %d --mixed %d", s.Seed, o.nodes, o.callers, s.Mixed)
	if o.greedy {
		line += " --greedy"
	}
	if names := strings.Join(s.Faults, ","); names != strings.Join(faults.Names(o.privileged), ",") {
		line += " --faults " + names
	}
	if o.binary != "" {
		line += " --binary " + o.binary
	}
	if s.Sample > 0 {
		line += fmt.Sprint(" --sample ", s.Sample)
	}
	if o.secure {
		line += " --secure"
	}
	if !o.privileged {
		line += " --unprivileged"
	}
	return line
}

// runOnce carries out one run and reports it. A run that passes leaves only its page.
func (o *options) runOnce(cmd *cobra.Command, name string, bed faults.Config, schedule faults.Schedule, rerun string) (*report.Run, error) {
	dir, err := filepath.Abs(filepath.Join(o.out, name))
	if err != nil {
		return nil, err
	}
	// A rare violation may never show again, so its evidence is not overwritten.
	if _, err := os.Stat(filepath.Join(dir, "nodes")); err == nil {
		dir += time.Now().Format("-20060102-150405")
	}
	bed.Dir, bed.Nodes, bed.Privileged = filepath.Join(dir, "nodes"), o.nodes, o.privileged
	progress := newProgress(name)
	run, err := jepsen.Run(cmd.Context(), jepsen.Config{
		Testbed: bed, Schedule: schedule, Callers: o.callers, Greedy: o.greedy, Progress: progress.show,
	})
	progress.clear()
	if err := errors.Join(err, cmd.Context().Err()); err != nil {
		return nil, err
	}
	run.Command = rerun
	run.WriteText(cmd.OutOrStdout())
	page, err := run.Save(dir)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "  report: %s\n", page)
	if run.Passed() {
		return run, os.RemoveAll(bed.Dir)
	}
	return run, run.SaveHistory(dir)
}

// progress keeps one line up to date on a terminal. Elsewhere it prints a line
// for each fault.
type progress struct {
	name     string
	began    time.Time
	terminal bool
	fault    string
}

func newProgress(name string) *progress {
	info, err := os.Stderr.Stat()
	return &progress{name: name, began: time.Now(), terminal: err == nil && info.Mode()&os.ModeCharDevice != 0}
}

func (p *progress) show(fault string, acknowledged int64) {
	line := fmt.Sprintf("%s  %4.0fs  %8d acknowledged  %s", p.name, time.Since(p.began).Seconds(), acknowledged, fault)
	if p.clear(); p.terminal {
		fmt.Fprint(os.Stderr, line)
	} else if fault != p.fault {
		fmt.Fprintln(os.Stderr, line)
	}
	p.fault = fault
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
