package command

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/mutants"
)

func (o *options) runMutants(cmd *cobra.Command, names []string) error {
	if len(names) == 0 {
		names = mutants.Names()
	}
	var chosen []mutants.Mutant
	for _, name := range names {
		m, err := mutants.Find(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, m)
		if err := (faults.Schedule{Faults: m.Faults}).Check(o.privileged); err != nil {
			return fmt.Errorf("mutant %s: %w", m.Name, err)
		}
	}
	var summary []string
	var escaped error
	for _, m := range chosen {
		catchers, took, err := o.hunt(cmd, m)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("%-18s %4.0fs  %s", m.Name, took.Seconds(), m.Defect)
		if len(catchers) == 0 {
			summary = append(summary, "ESCAPED  "+line)
			escaped = errors.New("a broken build passed the safety checks")
		} else {
			summary = append(summary, "CAUGHT   "+line+": "+strings.Join(catchers, ", "))
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", strings.Join(summary, "\n"))
	return escaped
}

// hunt returns the safety checks that a mutant fails, and how long that took once it was
// built. A run that merely goes badly, with too little traffic or a node that stays
// down, has caught nothing.
func (o *options) hunt(cmd *cobra.Command, m mutants.Mutant) (catchers []string, took time.Duration, err error) {
	dir, err := os.MkdirTemp("", "allot-mutant")
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	fmt.Fprintf(cmd.OutOrStdout(), "Mutant %s (%s). This run should fail.\n", m.Name, m.Defect)
	binary, err := m.Build(cmd.Context(), dir)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	rerun := fmt.Sprintf("go run ./cmd/allot-jepsen mutants %s --seed %d", m.Name, o.seed)
	schedule := faults.Schedule{Seed: o.seed, Faults: m.Faults}
	run, err := o.runOnce(cmd, "mutant-"+m.Name, faults.Config{Binary: binary, Args: m.Args}, schedule, rerun)
	if err != nil {
		return nil, 0, err
	}
	for _, check := range run.Failed() {
		if check.Unsafe() {
			catchers = append(catchers, check.Name)
		}
	}
	return catchers, time.Since(began), nil
}

func writeOverlay(cmd *cobra.Command, args []string) error {
	name, dir := args[0], args[1]
	m, err := mutants.Find(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path, err := m.Overlay(cmd.Context(), dir)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), path)
	return nil
}
