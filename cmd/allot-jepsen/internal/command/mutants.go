package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/mutants"
)

func (o *options) runMutants(cmd *cobra.Command, names []string) error {
	chosen := slices.DeleteFunc(mutants.All(), func(m mutants.Mutant) bool { return len(names) > 0 && !slices.Contains(names, m.Name) })
	if len(chosen) < len(names) {
		return fmt.Errorf("not all of %v are mutants: choose from %s", names, mutantNames())
	}
	for _, m := range chosen {
		if err := (faults.Schedule{Faults: m.Faults}).Check(o.privileged); err != nil {
			return fmt.Errorf("mutant %s: %w", m.Name, err)
		}
	}
	var summary []string
	var escaped error
	for _, m := range chosen {
		catchers, err := o.hunt(cmd, m)
		if err != nil {
			return err
		}
		if len(catchers) == 0 {
			summary = append(summary, fmt.Sprintf("ESCAPED  %s", m.Defect))
			escaped = errors.New("a broken build passed the safety checks")
		} else {
			summary = append(summary, fmt.Sprintf("CAUGHT   %s: %s", m.Defect, strings.Join(catchers, ", ")))
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", strings.Join(summary, "\n"))
	return escaped
}

// hunt returns the safety checks that a mutant fails. A run that merely goes
// badly, with too little traffic or a node that stays down, has caught nothing.
func (o *options) hunt(cmd *cobra.Command, m mutants.Mutant) (catchers []string, err error) {
	dir, err := os.MkdirTemp("", "allot-mutant")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	fmt.Fprintf(cmd.OutOrStdout(), "Mutant %s (%s). This run should fail.\n", m.Name, m.Defect)
	binary, err := m.Build(cmd.Context(), dir)
	if err != nil {
		return nil, err
	}
	rerun := fmt.Sprintf("go run ./cmd/allot-jepsen mutants %s --seed %d", m.Name, o.seed)
	run, err := o.runOnce(cmd, "mutant-"+m.Name, faults.Config{Binary: binary, Args: m.Args}, faults.Schedule{Seed: o.seed, Faults: m.Faults}, rerun)
	if err != nil {
		return nil, err
	}
	for _, check := range run.Failed() {
		if check.Unsafe() {
			catchers = append(catchers, check.Name)
		}
	}
	return catchers, nil
}

func mutantNames() string {
	var names []string
	for _, m := range mutants.All() {
		names = append(names, m.Name)
	}
	return strings.Join(names, ", ")
}
